//! The library calls that the keywords of a read stand for.

use std::path::PathBuf;

use h5frames::{Center, FrameStack, Frames, Result, Selection, Span};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

/// The fields of `_options.Request`.
#[derive(FromPyObject)]
pub struct Request<'py> {
    frames: FrameList<'py>,
    shard: [u64; 2],
    missing: Option<String>,
    roi: Option<[String; 2]>,
    size: Option<[u64; 2]>,
    center: Option<String>,
    dtype: Option<String>,
    bin: u64,
    sum_frames: u64,
    transpose: bool,
    flip_ud: bool,
    flip_lr: bool,
    sqrt: bool,
    fftshift: bool,
    cache: Option<PathBuf>,
    invalid: String,
    mask: Option<PyReadonlyArray2<'py, bool>>,
    file_mask: bool,
    markers: Option<bool>,
    threads: Option<usize>,
}

#[derive(FromPyObject)]
enum FrameList<'py> {
    Text(String),
    Numbers(PyReadonlyArray1<'py, u64>),
}

impl Request<'_> {
    pub fn select(self, stack: &FrameStack) -> Result<Selection> {
        let frames: Frames = match self.frames {
            FrameList::Text(text) => text.parse()?,
            FrameList::Numbers(numbers) => numbers.as_array().iter().copied().collect(),
        };
        let mut selection = stack
            .select()
            .frames(frames)
            .shard(self.shard[0], self.shard[1])
            .bin(self.bin)
            .sum_frames(self.sum_frames)
            .transpose(self.transpose)
            .flip_ud(self.flip_ud)
            .flip_lr(self.flip_lr)
            .sqrt(self.sqrt)
            .fftshift(self.fftshift)
            .invalid(self.invalid.parse()?)
            .file_mask(self.file_mask);
        if let Some([rows, columns]) = &self.roi {
            let [height, width] = stack.frame_shape();
            selection = selection.roi(span("rows", rows, height)?, span("columns", columns, width)?);
        }
        if let Some(size) = self.size {
            selection = selection.window(self.center.map_or(Ok(Center::Middle), |text| text.parse())?, size);
        }
        if let Some(missing) = self.missing {
            selection = selection.missing(missing.parse()?);
        }
        if let Some(dtype) = self.dtype {
            selection = selection.dtype(dtype.parse()?);
        }
        selection =
            self.mask.map(|mask| mask.as_array().to_owned()).into_iter().fold(selection, Selection::mask);
        selection = self.markers.into_iter().fold(selection, Selection::markers);
        selection = self.threads.into_iter().fold(selection, Selection::threads);
        Ok(self.cache.into_iter().fold(selection, Selection::cache))
    }
}

fn span(axis: &str, range: &str, len: u64) -> Result<Span> {
    let spans = range.parse::<Frames>().and_then(|range| range.spans(len));
    spans
        .map(|spans| spans[0])
        .map_err(|error| h5frames::Error::new(error.kind(), format!("{axis}: {}", error.reason())))
}
