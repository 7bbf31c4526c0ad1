//! Finding the frames beneath a group: what the file declares, else a usual path, else what a [`Search`] finds.

use super::candidate::{Form, Look, Rank};
use super::conventions::{self, nexus};
use super::found::{Found, Stored};
use super::outline::Outline;
use super::search::Search;
use super::site::{MOST_DETECTORS, detectors_in, entries_on};
use super::way::Way;
use crate::error::{Error, ErrorKind, Result};
use crate::hdf5::file::Dataset;

/// A plotted stack with fewer pixels in a frame than this may well be a counter on a scan of three axes.
const FEWEST_CERTAIN_PIXELS: u64 = 128 * 128;

pub fn discover(start: &Way, outline: &Outline) -> Result<Found> {
    let explain = |error| with_alternatives(error, start);
    let plot = nexus::default_plot(start)?;
    let declared = plot.signal().map_err(explain)?;
    if let Some(found) = believed(declared, true, outline)? {
        return Ok(found);
    }
    let usual = |way: &Way| believed(conventions::usual_frames(way).map_err(explain)?, false, outline);
    if let Some(found) = usual(&plot.way)? {
        return Ok(found);
    }
    // The default entry has the first say even if its plot is no image.
    if let Some(entry) = &plot.entry {
        if let Some(found) = usual(entry)? {
            return Ok(found);
        }
        let search = Search::beneath(entry)?;
        if search.best_rank() >= Some(Rank::Stack) {
            return search.choose();
        }
    }
    match usual(start)? {
        Some(found) => Ok(found),
        None => Search::beneath(start)?.choose(),
    }
}

/// Lists what can be read instead of frames whose file is absent. To take those unasked would hide the loss.
fn with_alternatives(error: Error, start: &Way) -> Error {
    if error.kind() != ErrorKind::FileNotFound {
        return error;
    }
    match Search::beneath(start) {
        Ok(search) => search.with_readable(error),
        Err(_) => error,
    }
}

/// Keeps what the file declares or has at a usual path, unless a detector's stack beats it.
fn believed(found: Option<Found>, is_signal: bool, outline: &Outline) -> Result<Option<Found>> {
    let Some(found) = found else { return Ok(None) };
    let Stored::Dataset(dataset) = &found.store else { return Ok(Some(found)) };
    let Some(look) = Look::of(found.way.group(), dataset)? else { return Ok(None) };
    let [rows, columns] = look.frame_shape;
    let is_in_doubt = match look.form {
        Form::Thin | Form::Spectra if is_signal => return Ok(None),
        Form::Thin | Form::Spectra | Form::Image => true,
        Form::Stack => is_signal && rows.saturating_mul(columns) < FEWEST_CERTAIN_PIXELS,
    };
    if is_in_doubt && is_beaten(&found.way, dataset, look.form, outline)? {
        return Ok(None);
    }
    Ok(Some(found))
}

/// Whether a detector in the same entry has a stack of which a dataset is, or may be, only a plot.
fn is_beaten(way: &Way, dataset: &Dataset, form: Form, outline: &Outline) -> Result<bool> {
    let mut has_stack = false;
    let mut is_detectors = false;
    for entry in entries_on(way, outline)? {
        for listed in detectors_in(&entry)?.iter().take(MOST_DETECTORS) {
            let Some(data) = listed.detector.data() else { continue };
            if data.stored.place.id() == dataset.stored.place.id() {
                is_detectors = true;
            } else if let Some(look) = Look::of(&listed.detector.group, data)?
                && look.form == Form::Stack
            {
                if *look.scan_shape == *dataset.shape() {
                    return Ok(true);
                }
                has_stack = true;
            }
        }
    }
    Ok(match form {
        Form::Thin | Form::Spectra => has_stack,
        Form::Image => has_stack && !is_detectors,
        Form::Stack => false,
    })
}
