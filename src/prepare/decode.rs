//! The first step: decoding the window of some stored frames.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::frame_masks::FrameMasks;
use super::gather::ChosenOnly;
use super::masks::{Masks, Unmasked};
use super::pixels::Pixels;
use super::validity::{self, Met, Validity};
use crate::error::{Error, ErrorKind, Result};
use crate::hdf5::read::{Axis, Inspector, Locator, Presence, Reader, Target};
use crate::remedy::Remedy;
use crate::request::{Plan, Side};
use crate::scan::{Doubt, Placement, Series};

/// A list with an item for each frame of a band. Most bands have so few that it needs no allocation.
type PerFrame<T> = SmallVec<[T; 16]>;

/// One worker's means of decoding frames.
#[derive(Default)]
pub struct FrameDecoder {
    /// Which of the frames at the positions `surveyed` exist.
    pub(super) presence: Presence,
    pub(super) surveyed: Range<u64>,
    /// The masks of the series that were read last.
    pub(super) masks: Vec<(Arc<Series>, Arc<Unmasked>)>,
    frame_masks: FrameMasks,
}

impl FrameDecoder {
    /// Decodes what some prepared rows are made of, from the stored frames at some positions of the plan's list.
    pub fn decode(
        &mut self,
        reader: &mut Reader,
        plan: &Plan,
        masks: &Masks,
        positions: Range<u64>,
        rows: &Range<usize>,
        pixels: &mut Pixels,
    ) -> Result<()> {
        let frame_len = (stored_rows(plan, rows).len * plan.window[1].len) as usize;
        pixels.resize(
            plan.decoded,
            (positions.end - positions.start) as usize * frame_len,
            plan.tracks_validity,
        )?;
        let mut out: PerFrame<_> =
            pixels.values.get_mut().chunks_exact_mut(frame_len * plan.decoded.size()).collect();
        self.decode_in_place(reader, plan, masks, positions, rows, (&mut out, pixels.valid.get_mut()))
    }

    /// The same into one slice for each frame, and one slice of validity for them all.
    pub fn decode_in_place(
        &mut self,
        reader: &mut Reader,
        plan: &Plan,
        masks: &Masks,
        positions: Range<u64>,
        rows: &Range<usize>,
        (out, valid): (&mut [&mut [u8]], &mut [u8]),
    ) -> Result<()> {
        self.require(reader, plan, positions.clone())?;
        let columns = plan.window[1];
        let window_rows = stored_rows(plan, rows);
        let frame_len = (window_rows.len * columns.len) as usize;
        let first_pixel = rows.start * (plan.bin * columns.len) as usize;

        if validity::is_decided(plan) {
            self.load_masks(plan, masks, positions.clone())?;
        }
        let mut frame_masks = PerFrame::new();
        for share in plan.scan.shares(&plan.frames, positions.clone()) {
            let own = self.masks.iter().rfind(|(known, _)| Arc::ptr_eq(known, &share.volume.series));
            let mask = own.and_then(|(_, unmasked)| unmasked.get(first_pixel..first_pixel + frame_len));
            frame_masks.extend(std::iter::repeat_n(mask, share.frames.count as usize));
        }
        if validity::is_decided(plan) && FrameMasks::are_needed(plan, positions.clone())? {
            let joined = self.frame_masks.join(plan, positions.clone(), window_rows, &frame_masks)?;
            frame_masks = joined.chunks(frame_len).map(Some).collect();
        }

        let band =
            Band { plan, positions: positions.clone(), rows, presence: &self.presence, masks: &frame_masks };
        let (mut decoded, mut met) = band.decode(reader, out, valid)?;
        // The first such value of a scan may turn out to be a marker, and then the band is decoded again.
        if met.is_some_and(|met| met.doubt == Doubt::GapsUnknown) {
            reader.close_files();
            plan.scan.find_gaps()?;
            (decoded, met) = band.decode(reader, out, valid)?;
        }
        match met {
            // A plain read gives such a value as it is stored, unless its type cannot hold it.
            Some(met) if validity::is_decided(plan) || decoded.as_ref().is_err_and(is_misfit) => {
                Err(met.question().at_frame(plan.frames.at(positions.start + met.frame as u64)))
            }
            _ => decoded,
        }
    }

    /// Looks the frames up, and fails on a missing one unless the plan fills those in.
    pub(super) fn require(&mut self, reader: &mut Reader, plan: &Plan, positions: Range<u64>) -> Result<()> {
        if self.surveyed == positions {
            return Ok(());
        }
        self.surveyed = 0..0;
        plan.scan.survey(reader, &plan.frames, positions.clone(), &mut self.presence)?;
        if let Some(missing) = self.presence.missing().next().filter(|_| !plan.fills_missing) {
            let reason =
                self.presence.reason(missing.start).at_frame(plan.frames.at(positions.start + missing.start));
            return Err(reason
                .with_kind(ErrorKind::Missing)
                .with_note("the frame is missing")
                .with_remedy(Remedy::set("missing", "skip", "leaves it out"))
                .with_remedy(Remedy::set("missing", "fill", "fills it in")));
        }
        self.surveyed = positions;
        Ok(())
    }

    /// Holds the masks of these frames' series, and lets go of any others.
    pub(super) fn load_masks(&mut self, plan: &Plan, masks: &Masks, positions: Range<u64>) -> Result<()> {
        // The masks that are in use are moved to the front.
        let mut used = 0;
        for share in plan.scan.shares(&plan.frames, positions) {
            let series = &share.volume.series;
            let at = self
                .masks
                .iter()
                .rposition(|(known, _)| Arc::ptr_eq(known, series))
                .unwrap_or(self.masks.len());
            if at == self.masks.len() {
                self.masks.push((series.clone(), masks.of(plan, share.volume)?));
            }
            if at >= used {
                self.masks.swap(at, used);
                used += 1;
            }
        }
        self.masks.truncate(used);
        Ok(())
    }
}

/// Whether decoding failed on a value that does not fit the type that was asked for.
fn is_misfit(error: &Error) -> bool {
    error.kind() == ErrorKind::Request
}

/// The same rows of some stored frames, which have been surveyed.
struct Band<'a> {
    plan: &'a Plan,
    positions: Range<u64>,
    rows: &'a Range<usize>,
    presence: &'a Presence,
    masks: &'a [Option<&'a [u8]>],
}

impl Band<'_> {
    /// Decodes it, and tells which doubtful value was met. That may be why the decoding failed, so both come back.
    fn decode(
        &self,
        reader: &mut Reader,
        out: &mut [&mut [u8]],
        valid: &mut [u8],
    ) -> Result<(Result<()>, Option<Met>)> {
        let Self { plan, rows, presence, .. } = *self;
        let band = stored_rows(plan, rows);
        let columns = plan.window[1];
        let mut markers = PerFrame::new();
        for share in plan.scan.shares(&plan.frames, self.positions.clone()) {
            markers.push((share.number, validity::markers(plan, &share.volume.series)?));
        }
        let mut validity =
            Validity::new(plan, &markers, self.masks, valid, (band.len * columns.len) as usize);

        // Nothing is decoded for the pixels outside the frame, or for a frame whose file is absent.
        let is_padded = band.is_padded() || columns.is_padded();
        for (frame, out) in out.iter_mut().enumerate() {
            if is_padded || presence.is_missing(frame) {
                out.fill(0);
                validity.invalidate(frame, &mut []);
            }
        }
        let inspector = &mut ChosenOnly::new(plan, rows, &mut validity);
        let decoded = decode_into(reader, plan, self.positions.clone(), rows, out, inspector);
        for (frame, out) in out.iter_mut().enumerate() {
            if presence.is_missing(frame) {
                validity.invalidate(frame, out);
            }
        }
        Ok((decoded, validity.met))
    }
}

/// The rows of the window that some prepared rows are made of.
fn stored_rows(plan: &Plan, rows: &Range<usize>) -> Side {
    plan.window[0].part(rows.start as u64 * plan.bin..rows.end as u64 * plan.bin)
}

/// Where the stored pixels of some prepared rows go. None if they all lie outside the frame.
pub(super) fn placement(plan: &Plan, rows: &Range<usize>) -> Option<Placement> {
    let rows = stored_rows(plan, rows);
    let columns = plan.window[1];
    (rows.inside.count > 0).then_some(Placement {
        pixels: [Axis { span: rows.inside, stride: columns.len }, Axis { span: columns.inside, stride: 1 }],
        at: rows.before * columns.len + columns.before,
        frame_stride: rows.len * columns.len,
    })
}

/// Decodes the pixels that are stored for frames that have been surveyed, and shows them to an inspector.
pub fn decode_into(
    reader: &mut Reader,
    plan: &Plan,
    positions: Range<u64>,
    rows: &Range<usize>,
    out: &mut [&mut [u8]],
    inspector: &mut dyn Inspector,
) -> Result<()> {
    let Some(placement) = placement(plan, rows) else { return Ok(()) };
    let slice_len = placement.frame_stride as usize;
    let mut target = Target { slices: out, slice_len, dtype: Some(plan.decoded), inspector: Some(inspector) };
    reader.fill_absent(plan.fills_missing);
    let added =
        plan.scan.for_each_region(&plan.frames, positions.clone(), placement, |volume, dataset, region| {
            reader.add(dataset, region, volume, &mut target)
        });
    let has_more_rows = rows.end < plan.shape[0];
    added.and_then(|()| reader.finish(&mut target, has_more_rows)).map_err(|error: Error| {
        error.at_frame(plan.frames.at(positions.start + reader.position() / placement.frame_stride))
    })
}

/// Lists the stored bytes that decoding some rows of some prepared frames will need.
pub fn locate(locator: &mut Locator, plan: &Plan, frames: &Range<u64>, rows: &Range<usize>) -> Result<()> {
    let Some(placement) = placement(plan, rows) else { return Ok(()) };
    let positions = plan.stored(frames);
    plan.scan.open_volumes(&plan.frames, positions.clone());
    plan.scan.for_each_region(&plan.frames, positions, placement, |_, dataset, region| {
        locator.add(dataset, region)
    })
}
