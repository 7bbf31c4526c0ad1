//! Finding the dark and the flat image of a selection. Only the window of a source is decoded.

use std::ffi::OsStr;

use super::selection::Selection;
use super::stack::FrameStack;
use crate::error::{Result, ensure, error};
use crate::geometry::Span;
use crate::reduce::Reduction;
use crate::request::{ArrayInput, Correction, Reference, ReferenceImage, Request, Side, is_array_file};
use crate::scan::{Role, ScanOptions, Source};

impl Selection {
    /// Reads the images that the request names.
    pub(super) fn find_correction(&self, window: [Side; 2]) -> Result<Correction> {
        let inside = window.map(|side| side.inside);
        let find = |input: &Option<ArrayInput>, role: Role| {
            input.as_ref().map(|input| self.reference_image(input, role, inside)).transpose()
        };
        let request = self.request();
        let dark =
            find(&request.dark, Role::Darks).map_err(|error| error.with_note("so there is no dark image"))?;
        let flat =
            find(&request.flat, Role::Flats).map_err(|error| error.with_note("so there is no flat image"))?;
        Correction::new(dark.as_ref(), flat.as_ref(), window, self.stack().dtype())
    }

    fn reference_image(&self, input: &ArrayInput, role: Role, inside: [Span; 2]) -> Result<ReferenceImage> {
        match input.source() {
            Some(source) if Reference::is_auto(source) => {
                let own = self.opened().role(role)?;
                let own = own.ok_or_else(|| error!(Request, "the file marks no frames as {role}"))?;
                self.mean_of(&own, inside)
            }
            Some(source) if !is_array_file(source) => self.mean_of(&self.open_reference(source)?, inside),
            _ => ReferenceImage::new(input.load(&self.request().access)?, self.stack().frame_shape(), inside),
        }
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
    fn mean_of(&self, frames: &Selection, inside: [Span; 2]) -> Result<ReferenceImage> {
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
            let shape = inside.map(|span| span.count);
            let all_of_it = shape.map(|len| (0..len).into());
            ReferenceImage::new(selection.reduce(Reduction::Mean)?.into(), shape, all_of_it)
        };
        mean().map_err(|error| stack.scan.blame(error))
    }
}
