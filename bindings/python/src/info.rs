//! Descriptions of a stack, as dictionaries with the keys of `h5frames info --json`.

use std::ffi::OsString;

use h5frames::{ErrorKind, FrameStack, Result};
use pyo3::prelude::*;

#[derive(IntoPyObject)]
pub struct Info {
    frames: u64,
    missing_frames: u64,
    planned_frames: Option<u64>,
    frame_shape: (u64, u64),
    dtype: &'static str,
    codecs: Vec<String>,
    stored_bytes: u64,
    compression_ratio: Option<f64>,
    channel: Option<String>,
    channels: Option<Vec<String>>,
    beam_center: Option<(f64, f64)>,
    distance_m: Option<f64>,
    wavelength_m: Option<f64>,
    pixel_size_m: Option<(f64, f64)>,
    mask: Option<Mask>,
    markers: String,
    sources: Vec<Origin>,
    missing: Vec<Fault>,
}

#[derive(IntoPyObject)]
enum Mask {
    Read { dataset: String, flagged_pixels: u64 },
    Unreadable { error: String },
}

#[derive(IntoPyObject)]
struct Origin {
    file: OsString,
    dataset: String,
    start: u64,
    stop: u64,
}

#[derive(IntoPyObject)]
pub struct Fault {
    start: u64,
    stop: u64,
    kind: &'static str,
    file: Option<OsString>,
    cause: String,
}

#[derive(IntoPyObject)]
pub struct Geometry {
    beam_center: Option<(f64, f64)>,
    distance_m: Option<f64>,
    wavelength_m: Option<f64>,
    pixel_size_m: Option<(f64, f64)>,
}

impl Info {
    pub fn of(stack: &FrameStack) -> Result<Self> {
        let info = stack.info()?;
        let Geometry { beam_center, distance_m, wavelength_m, pixel_size_m } = info.geometry.into();
        let (channel, channels) = info.channel.unzip();
        let origin = |origin: h5frames::Origin| Origin {
            file: origin.file.into(),
            dataset: origin.dataset,
            start: origin.frames.start,
            stop: origin.frames.end,
        };
        Ok(Self {
            frames: stack.len(),
            planned_frames: info.planned_frames,
            missing_frames: info.missing.iter().map(|fault| fault.frames.end - fault.frames.start).sum(),
            frame_shape: stack.frame_shape().into(),
            dtype: stack.dtype().name(),
            codecs: info.codecs,
            stored_bytes: info.stored_bytes,
            compression_ratio: info.compression_ratio,
            channel,
            channels,
            beam_center,
            distance_m,
            wavelength_m,
            pixel_size_m,
            mask: match info.mask {
                Ok(mask) => mask.map(|(dataset, flagged_pixels)| Mask::Read { dataset, flagged_pixels }),
                Err(error) => Some(Mask::Unreadable { error: error.to_string() }),
            },
            markers: info.markers,
            sources: info.origins.into_iter().map(origin).collect(),
            missing: info.missing.into_iter().map(Fault::from).collect(),
        })
    }
}

impl From<h5frames::Fault> for Fault {
    fn from(fault: h5frames::Fault) -> Self {
        Self {
            start: fault.frames.start,
            stop: fault.frames.end,
            kind: match fault.error.kind() {
                ErrorKind::Missing => "missing",
                ErrorKind::Damaged | ErrorKind::Changed => "damaged",
                _ => "unreadable",
            },
            file: fault.error.file().map(Into::into),
            cause: fault.error.reason().into(),
        }
    }
}

impl From<h5frames::Geometry> for Geometry {
    fn from(geometry: h5frames::Geometry) -> Self {
        Self {
            beam_center: geometry.beam_center.map(Into::into),
            distance_m: geometry.distance_m,
            wavelength_m: geometry.wavelength_m,
            pixel_size_m: geometry.pixel_size_m.map(Into::into),
        }
    }
}
