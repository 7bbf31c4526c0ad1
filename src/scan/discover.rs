//! Finding the frames beneath a group: what the file declares, else a usual path, else what a [`Search`] finds.

use super::candidate::{Form, Look, Rank};
use super::conventions::{self, nexus};
use super::found::{Found, Stored};
use super::outline::Outline;
use super::search::Search;
use super::site::{MOST_DETECTORS, entries_on};
use super::way::Way;
use crate::error::{Error, ErrorKind, Result};
use crate::hdf5::file::Dataset;

/// A plotted stack with fewer pixels in a frame than this may well be a counter on a scan of three axes.
const FEWEST_CERTAIN_PIXELS: u64 = 128 * 128;

/// Finds the frames beneath the group at the end of a way.
pub fn discover(start: &Way, outline: &Outline) -> Result<Found> {
    let explain = |error| with_alternatives(error, start);
    let plot = nexus::default_plot(start)?;
    // A plot that a detector's stack beats must not come back by way of a usual path.
    let mut beaten = None;
    if let Some(found) = plot.signal().map_err(explain)? {
        match standing(&found, true, outline)? {
            Standing::Believed => return Ok(found),
            Standing::Beaten => beaten = found.id(),
            Standing::Weak => {}
        }
    }
    let usual = |way: &Way| -> Result<Option<Found>> {
        let Some(found) = conventions::usual_frames(way).map_err(explain)? else { return Ok(None) };
        let is_the_beaten_plot = beaten.is_some() && found.id() == beaten;
        let is_beaten = is_the_beaten_plot || standing(&found, false, outline)? == Standing::Beaten;
        Ok((!is_beaten).then_some(found))
    };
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

/// What becomes of a dataset that the file declares, or has at a usual path.
#[derive(PartialEq)]
enum Standing {
    Believed,
    /// It holds counters or spectra. That will do at a usual path, but a plot of them may lie beside better.
    Weak,
    /// A detector's stack beats it.
    Beaten,
}

/// The entry's detectors are asked only where there is a doubt, so that the usual file costs no more lookups.
fn standing(found: &Found, is_plotted: bool, outline: &Outline) -> Result<Standing> {
    let Stored::Dataset(dataset) = &found.store else { return Ok(Standing::Believed) };
    let Some(look) = Look::of(found.way.group(), dataset)? else { return Ok(Standing::Weak) };
    let [rows, columns] = look.frame_shape;
    let is_weak = matches!(look.form, Form::Thin | Form::Spectra);
    let may_be_a_map = look.form == Form::Image || rows.saturating_mul(columns) < FEWEST_CERTAIN_PIXELS;
    if (is_weak || is_plotted && may_be_a_map) && is_beaten(&found.way, dataset, look.form, outline)? {
        return Ok(Standing::Beaten);
    }
    Ok(if is_weak { Standing::Weak } else { Standing::Believed })
}

/// Whether a detector in the same entry has a stack of which a dataset is, or may be, only a plot.
fn is_beaten(way: &Way, dataset: &Dataset, form: Form, outline: &Outline) -> Result<bool> {
    let mut has_stack = false;
    let mut is_detectors = false;
    for entry in entries_on(way, outline)? {
        for listed in entry.detectors()?.iter().take(MOST_DETECTORS) {
            let Some(data) = listed.detector.data() else { continue };
            if data.stored.place.id() == dataset.stored.place.id() {
                is_detectors = true;
            } else if data.shape().len() > 2
                && let Some(look) = Look::of(&listed.detector.group, data)?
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
