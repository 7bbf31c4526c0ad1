//! The masks that have a plane for each frame. They may be as large as the frames, so they are read a band at a time.

use std::ops::Range;

use crate::buffer::Buffer;
use crate::error::Result;
use crate::geometry::Span;
use crate::hdf5::read::Reader;
use crate::request::{Plan, Side};
use crate::scan::is_flagged;

/// One worker's means of reading them.
#[derive(Default)]
pub struct FrameMasks {
    /// A reader for each mask of a series, so that each keeps its chunks open from one band to the next.
    readers: Vec<Reader<'static>>,
    values: Buffer,
    flags: Buffer,
    unmasked: Buffer,
}

impl FrameMasks {
    /// Whether any of the frames at some positions of the plan's list has such a mask.
    pub fn are_needed(plan: &Plan, positions: Range<u64>) -> Result<bool> {
        if plan.mask.as_ref().is_some_and(|mask| mask.is_per_frame) {
            return Ok(true);
        }
        for share in plan.scan.shares(&plan.frames, positions).filter(|_| plan.uses_file_mask) {
            if share.volume.masks(plan.scan.frame_shape)?.iter().any(|mask| mask.is_per_frame) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each pixel of a band of those frames, 1 unless it is masked. `fixed` has each frame's other masks.
    pub fn join(
        &mut self,
        plan: &Plan,
        positions: Range<u64>,
        rows: Side,
        fixed: &[Option<&[u8]>],
    ) -> Result<&[u8]> {
        let columns = plan.window[1];
        let frame_len = (rows.len * columns.len) as usize;
        let width = columns.inside.count as usize;
        let unmasked = self.unmasked.resize(fixed.len() * frame_len)?;
        for (unmasked, fixed) in unmasked.chunks_mut(frame_len).zip(fixed) {
            match fixed {
                Some(fixed) => unmasked.copy_from_slice(fixed),
                None => unmasked.fill(1),
            }
        }
        if rows.inside.count == 0 || width == 0 {
            return Ok(unmasked);
        }
        // This is where the stored pixels of one row of one frame are in the band.
        let inside = |frame: u64, row: u64| {
            let start =
                frame as usize * frame_len + ((rows.before + row) * columns.len + columns.before) as usize;
            start..start + width
        };

        for share in plan.scan.shares(&plan.frames, positions.clone()).filter(|_| plan.uses_file_mask) {
            let volume = share.volume;
            let planes = Span {
                start: share.frames.start + volume.frames.start - volume.series_frames.start,
                ..share.frames
            };
            let masks = volume.masks(plan.scan.frame_shape)?.iter().filter(|mask| mask.is_per_frame);
            for (number, mask) in masks.enumerate() {
                if number == self.readers.len() {
                    self.readers.push(Reader::default());
                }
                let flags =
                    self.flags.resize_as::<u32>((planes.count * rows.inside.count) as usize * width)?;
                let reader = &mut self.readers[number];
                let read = mask.read(reader, &mut self.values, planes, [rows.inside, columns.inside], flags);
                reader.close_files();
                read?;
                for (line, flags) in (0..).zip(flags.chunks(width)) {
                    let row = inside(share.before + line / rows.inside.count, line % rows.inside.count);
                    for (pixel, flags) in unmasked[row].iter_mut().zip(flags) {
                        *pixel &= u8::from(!is_flagged(*flags));
                    }
                }
            }
        }

        if let Some(mask) = plan.mask.as_ref().filter(|mask| mask.is_per_frame) {
            for (frame, plane) in (0..).zip(plan.frames.numbers(positions)) {
                for row in 0..rows.inside.count {
                    let masked = mask.row(plane, rows.inside.at(row), columns.inside);
                    for (pixel, is_masked) in unmasked[inside(frame, row)].iter_mut().zip(masked) {
                        *pixel &= u8::from(!is_masked);
                    }
                }
            }
        }
        Ok(unmasked)
    }
}
