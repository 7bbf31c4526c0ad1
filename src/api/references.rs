//! Finding the dark and the flat image of a selection. Only the window of a source is decoded.

use std::ffi::OsStr;

use bytemuck::{cast_slice, cast_slice_mut};

use super::selection::Selection;
use super::stack::FrameStack;
use crate::buffer::Values;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Result, bail, ensure};
use crate::geometry::Span;
use crate::reduce::Reduction;
use crate::request::{ArrayInput, Correction, Reference, Request, Side, is_array_file};
use crate::scan::{ScanOptions, Source};

impl Selection {
    /// Reads the images that the request names.
    pub(super) fn find_correction(&self, window: [Side; 2]) -> Result<Correction> {
        let find = |input: &Option<ArrayInput>, name: &str| {
            let image = input.as_ref().map(|input| self.reference_image(input, name, window));
            image.transpose().map_err(|error| error.with_note(format!("that is the {name} image")))
        };
        let dark = find(&self.request().dark, "dark")?;
        let flat = find(&self.request().flat, "flat")?;
        Correction::new(dark, flat, self.stack().dtype())
    }

    /// One image of the window in `float64`, with NaN where it is invalid.
    fn reference_image(&self, input: &ArrayInput, name: &str, window: [Side; 2]) -> Result<Values> {
        let inside = window.map(|side| side.inside);
        let image = match input.source() {
            Some(source) if Reference::is_auto(source) => self.mean_of(&self.own_frames(name)?, inside)?,
            Some(source) if !is_array_file(source) => self.mean_of(&self.open_reference(source)?, inside)?,
            _ => {
                let array = input.load(&self.request().access)?;
                mean_of_array(&array, self.stack().frame_shape(), inside)?
            }
        };
        padded(image, window)
    }

    fn own_frames(&self, name: &str) -> Result<Selection> {
        bail!(Request, "the scan has no {name} frames of its own")
    }

    /// A source is mostly laid out as the scan is. One that is not, such as a single image, is found on its own.
    fn open_reference(&self, source: &OsStr) -> Result<Selection> {
        let open = |scan: ScanOptions| {
            let request = Request { scan, ..self.request().for_reference() };
            FrameStack::open_for(&[source.to_owned()], request)
        };
        let mut alike = self.stack().request().scan.clone();
        if alike.datasets.len() > 1 || Source::parse(source).path.is_some() {
            alike.datasets.clear();
        }
        let stack = open(alike).or_else(|error| open(ScanOptions::default()).map_err(|_| error))?;
        Ok(stack.select())
    }

    /// The mean of some rows and columns of other frames, which may belong to another stack.
    fn mean_of(&self, frames: &Selection, inside: [Span; 2]) -> Result<Values> {
        let stack = frames.stack();
        let request = Request {
            frames: frames.request().frames.clone(),
            roi: Some(inside.map(Into::into)),
            ..self.request().for_reference()
        };
        let mean = || {
            let expected = self.stack().frame_shape();
            let found = stack.frame_shape();
            ensure!(
                found == expected,
                Request,
                "its frames have the shape {found:?}, but the scan's have {expected:?}"
            );
            let selection = self.observing(stack.select_with(request));
            ensure!(selection.shape()?[0] > 0, Request, "there are no frames to take the mean of");
            selection.reduce(Reduction::Mean)
        };
        mean().map_err(|error| stack.scan.blame(error))
    }
}

/// The mean of some rows and columns of the one or more images in an array. NaN is left out.
fn mean_of_array(array: &Values, frame_shape: [u64; 2], [rows, columns]: [Span; 2]) -> Result<Values> {
    let [height, width] = frame_shape.map(|len| len as usize);
    let shape = array.shape();
    ensure!(
        shape.ends_with(&[height, width]) && !shape.contains(&0),
        Request,
        "the array has the shape {shape:?}, but the frames have {frame_shape:?}"
    );
    ensure!(!array.dtype().is_complex(), Request, "the array holds complex numbers");

    let mut means = Values::zeroed(Dtype::F64, &[rows.count as usize, columns.count as usize])?;
    let mut outputs = cast_slice_mut::<u8, f64>(means.as_bytes_mut()).iter_mut();
    with_real!(array.dtype(), T => {
        let values = cast_slice::<u8, T>(array.as_bytes());
        for row in 0..rows.count {
            for (column, out) in (0..columns.count).zip(&mut outputs) {
                let first = rows.at(row) as usize * width + columns.at(column) as usize;
                *out = mean_of_numbers(values[first..].iter().step_by(height * width).map(|value| value.to_f64()));
            }
        }
    });
    Ok(means)
}

fn mean_of_numbers(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in values.filter(|value| !value.is_nan()) {
        sum += value;
        count += 1.0;
    }
    sum / count
}

/// Surrounds the part of a window that lies in the frame with NaN.
fn padded(inside: Values, [rows, columns]: [Side; 2]) -> Result<Values> {
    if !rows.is_padded() && !columns.is_padded() {
        return Ok(inside);
    }
    let mut image = Values::zeroed(Dtype::F64, &[rows.len as usize, columns.len as usize])?;
    let pixels = cast_slice_mut::<u8, f64>(image.as_bytes_mut());
    pixels.fill(f64::NAN);
    let from = cast_slice::<u8, f64>(inside.as_bytes()).chunks_exact(columns.inside.count as usize);
    let to = pixels.chunks_exact_mut(columns.len as usize).skip(rows.before as usize);
    for (from, to) in from.zip(to) {
        to[columns.before as usize..][..from.len()].copy_from_slice(from);
    }
    Ok(image)
}
