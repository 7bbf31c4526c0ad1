//! From frames, rows and columns to the regions of a dataset that hold them.

use super::axis_order::{AxisKind, AxisOrder};
use crate::error::Result;
use crate::geometry::{Span, unravel};
use crate::hdf5::read::{Axis, Region};

/// Which pixels of each frame are read, and where they go in the output.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The rows and the columns.
    pub pixels: [Axis; 2],
    /// The output position of the first frame's first pixel, and how much further on each next frame is.
    pub at: u64,
    pub frame_stride: u64,
}

/// How frames lie in one dataset.
#[derive(Clone, Copy)]
pub struct Arrangement<'a> {
    pub order: &'a AxisOrder,
    pub shape: &'a [u64],
    /// The index that is picked on the channel axis, if there is one.
    pub channel: u64,
}

impl Arrangement<'_> {
    /// Gives the regions that hold some pixels of evenly spaced frames.
    pub fn regions(
        self,
        mut frames: Span,
        placement: Placement,
        mut emit: impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let Placement { pixels: [rows, columns], mut at, frame_stride } = placement;
        let single = |index| Axis { span: Span::single(index), stride: 0 };
        // Every axis but that of the channels is set below.
        let mut region = Region { axes: self.shape.iter().map(|_| single(self.channel)).collect(), at };
        region.axes[self.order.pixel_axes()[1]] = columns;
        let scan_shape = self.order.scan_shape(self.shape);
        let last_frame_axis = self.order.frame_axes().last();

        // Each turn takes the frames that differ only along the last frame axis.
        while frames.count > 0 {
            for (axis, index) in self.order.frame_axes().zip(unravel(frames.start, &scan_shape)) {
                region.axes[axis] = single(index);
            }
            let mut count = 1;
            if let Some(axis) = last_frame_axis {
                let along = Span { start: region.axes[axis].span.start, ..frames };
                count = along.below(self.shape[axis]);
                region.axes[axis] = Axis { span: along.part(0..count), stride: frame_stride };
            }
            self.emit_rows(&mut region, rows, at, &mut emit)?;
            if count == frames.count {
                break;
            }
            frames = frames.part(count..frames.count);
            at += count * frame_stride;
        }
        Ok(())
    }

    /// Completes a region with its rows, which are cut where one module ends and the next begins.
    fn emit_rows(
        self,
        region: &mut Region,
        rows: Axis,
        at: u64,
        emit: &mut impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let [row_axis, _] = self.order.pixel_axes();
        let Some(module_axis) = self.order.position(AxisKind::Module) else {
            region.axes[row_axis] = rows;
            region.at = at;
            return emit(region);
        };
        let height = self.shape[row_axis];
        let mut done = 0;
        while done < rows.span.count {
            let rest = rows.span.part(done..rows.span.count);
            let module = rest.start / height;
            let within = Span { start: rest.start % height, ..rest };
            let count = within.below(height);
            // Whole modules go in one region, so that a whole frame is surveyed as one.
            let modules = if count == height && rest.step == 1 { rest.count / height } else { 1 };
            region.axes[module_axis] =
                Axis { span: (module..module + modules).into(), stride: height * rows.stride };
            region.axes[row_axis] = Axis { span: within.part(0..count), stride: rows.stride };
            region.at = at + done * rows.stride;
            emit(region)?;
            done += modules * count;
        }
        Ok(())
    }
}
