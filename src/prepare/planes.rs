//! A band as the bit planes in which it is stored, for the results that can work on those.
//!
//! Only plain cases come this way. Whatever fails here is left to the usual way, which also words any real error.

use std::ops::Range;
use std::sync::Arc;

use super::decode::{FrameDecoder, placement};
use super::frame_masks::FrameMasks;
use super::masks::{Masks, Unmasked};
use super::validity::{self, PlaneRule};
use crate::bit_planes::BitPlanes;
use crate::error::Result;
use crate::hdf5::file::Dataset;
use crate::hdf5::read::{PlaneRun, Reader, SHORTEST_PLANE_RUN, not_as_planes};
use crate::request::Plan;

/// Whether a plan's prepared frames are the stored integers, with nothing but the invalid ones changed. One frame and
/// a dataset that stores some of it stand for the others.
pub fn suits_planes(plan: &Plan, frame: u64, leaf: &Dataset) -> bool {
    let is_prepared =
        plan.sums() || plan.roots.is_some() || plan.correction.is_some() || plan.chosen.is_some();
    let has_the_stored_type = plan.dtype == plan.scan.dtype && plan.dtype.is_integer();
    let columns = plan.window[1].inside;
    let has_long_runs = columns.step == 1
        && (columns.count >= SHORTEST_PLANE_RUN || columns.count == plan.scan.frame_shape[1]);
    let has_a_rule = || {
        let markers = validity::markers(plan, &plan.scan.volume_of(frame).series);
        markers.is_ok_and(|markers| PlaneRule::of(markers, plan.dtype, leaf).is_some())
    };
    plan.computes
        && !plan.tracks_validity
        && !is_prepared
        && has_the_stored_type
        && has_long_runs
        && has_a_rule()
}

/// The same rows of some frames of a plan that [suits planes](suits_planes), not yet decoded.
pub struct PlaneBand<'a, 'r> {
    pub frames: Range<usize>,
    pub rows: Range<usize>,
    pub(crate) plan: &'a Plan,
    pub(crate) masks: &'a Masks,
    pub(crate) reader: &'a mut Reader<'r>,
    pub(crate) decoder: &'a mut FrameDecoder,
}

/// Some neighbouring pixels of one frame.
pub struct PlaneBlock<'a> {
    pub planes: BitPlanes<'a>,
    /// Which of the planes' elements they are.
    pub elements: Range<usize>,
    /// Which of the band's frames they belong to, and where the first is in that frame's share of the band.
    pub frame: usize,
    pub position: usize,
    pub rule: PlaneRule,
}

/// The part of a mask that holds for every frame of a band.
pub struct BandMask {
    unmasked: Arc<Unmasked>,
    pixels: Range<usize>,
}

impl BandMask {
    /// 0 for each pixel that is masked. None if there is no mask.
    pub fn flags(&self) -> Option<&[u8]> {
        self.unmasked.get(self.pixels.clone())
    }
}

impl PlaneBand<'_, '_> {
    /// How many pixels each frame has in the band.
    pub(crate) fn frame_len(&self) -> usize {
        self.rows.len() * self.plan.shape[1]
    }

    /// Gives every block that is stored of the band. The caller applies the mask to what it has made of them.
    pub(crate) fn visit(&mut self, visit: &mut dyn FnMut(PlaneBlock) -> Result<()>) -> Result<BandMask> {
        let plan = self.plan;
        let positions = self.frames.start as u64..self.frames.end as u64;
        let mask = self.common_mask(&positions)?;
        let Some(placement) = placement(plan, &self.rows) else { return Ok(mask) };
        let frame_len = self.frame_len();
        plan.scan.for_each_region(&plan.frames, positions, placement, |volume, dataset, region| {
            let markers = validity::markers(plan, &plan.scan.volumes[volume].series)?;
            let mut latest: Option<(usize, PlaneRule)> = None;
            self.reader.visit_planes(
                dataset,
                region,
                plan.dtype,
                &mut |PlaneRun { dataset, planes, elements, at }| {
                    let rule = match latest {
                        Some((id, rule)) if id == dataset.id() => rule,
                        _ => PlaneRule::of(markers, plan.dtype, dataset).ok_or_else(not_as_planes)?,
                    };
                    latest = Some((dataset.id(), rule));
                    let position = at % frame_len;
                    // A block of a deep chunk may reach into the next frame.
                    if position + elements.len() > frame_len {
                        return Err(not_as_planes());
                    }
                    visit(PlaneBlock { planes, elements, frame: at / frame_len, position, rule })
                },
            )
        })?;
        Ok(mask)
    }

    /// Makes sure that the frames exist, and that one mask holds for them all.
    fn common_mask(&mut self, positions: &Range<u64>) -> Result<BandMask> {
        let plan = self.plan;
        let is_new = self.decoder.surveyed != *positions;
        if is_new {
            self.reader.close_chunks();
        }
        self.decoder.require(self.reader, plan, positions.clone())?;
        if self.decoder.presence.missing().next().is_some()
            || FrameMasks::are_needed(plan, positions.clone())?
        {
            return Err(not_as_planes());
        }
        self.decoder.load_masks(plan, self.masks, positions.clone())?;
        let first = self.rows.start * plan.shape[1];
        let of_series = |(_, unmasked): &(_, Arc<Unmasked>)| BandMask {
            unmasked: unmasked.clone(),
            pixels: first..first + self.frame_len(),
        };
        let mut masks = self.decoder.masks.iter().map(of_series);
        let mask = masks.next().ok_or_else(not_as_planes)?;
        if masks.all(|other| other.flags() == mask.flags()) { Ok(mask) } else { Err(not_as_planes()) }
    }
}
