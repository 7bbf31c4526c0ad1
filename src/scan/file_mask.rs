//! A mask that a file keeps for its frames.

use bytemuck::cast_slice;

use super::arrangement::{Arrangement, Placement};
use super::axis_order::{AxisKind, AxisOrder};
use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real, with_real};
use crate::error::{Error, Result, ensure};
use crate::geometry::{Axes, Span};
use crate::hdf5::file::Dataset;
use crate::hdf5::read::{Axis, Reader, Target};
use crate::limits::zeroed;
use crate::remedy::Remedy;

/// The upper bits of a NeXus mask only describe a pixel, as virtual for instance.
const MASKING_BITS: u32 = 0xffff;
/// NeXus's flag for a pixel that a user has masked. It stands for the flags of every other convention.
const USER_DEFINED: u32 = 1 << 8;

/// Whether some NeXus flags make a pixel invalid.
#[inline(always)]
pub fn is_flagged(flags: u32) -> bool {
    flags & MASKING_BITS != 0
}

/// Which of a mask's values make a pixel invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskRule {
    /// The values are the flags of NXdetector's `pixel_mask`.
    NexusFlags,
    AnyOfBits(u32),
    NotZero,
    Zero,
}

impl MaskRule {
    pub fn describe(self) -> String {
        match self {
            Self::NexusFlags => format!("any of the bits {MASKING_BITS:#x}"),
            Self::AnyOfBits(bits) => format!("any of the bits {bits:#x}"),
            Self::NotZero => "any value but 0".into(),
            Self::Zero => "the value 0".into(),
        }
    }

    /// A value of the mask as NeXus flags.
    #[inline(always)]
    fn flags<T: Real>(self, value: T) -> u32 {
        let is_zero = value == T::default();
        let bits = value.to_i128() as u32;
        let is_masked = match self {
            // A fraction or a NaN has no bits, and surely does not mean a good pixel.
            Self::NexusFlags if T::DTYPE.is_integer() || bits != 0 => return bits,
            Self::NexusFlags | Self::NotZero => !is_zero,
            Self::AnyOfBits(masking) => bits & masking != 0,
            Self::Zero => is_zero,
        };
        if is_masked { USER_DEFINED } else { 0 }
    }
}

/// A mask whose shape suits the frames.
#[derive(Clone)]
pub struct FileMask {
    pub dataset: Dataset,
    pub rule: MaskRule,
    /// Whether it has a plane for each frame of its series.
    pub is_per_frame: bool,
    order: AxisOrder,
    channel: u64,
}

impl FileMask {
    /// Works out the axes of a mask for so many frames. None if its shape does not suit them.
    ///
    /// A mask has the axes of the frames, with or without the frame axes and the channel axis. Or else it has the
    /// shape of a frame as it is read, after any axes that count planes.
    pub fn fit(dataset: &Dataset, rule: MaskRule, frames: Arrangement, count: u64) -> Option<Self> {
        let shape = dataset.shape();
        let kinds = frames.order.kinds();
        let without = |dropped: &[AxisKind]| -> Axes<usize> {
            (0..kinds.len()).filter(|&axis| !dropped.contains(&kinds[axis])).collect()
        };
        // The mask's last axes are these axes of the frames, and any before them count planes.
        let ending_in = |axes: Axes<usize>| {
            let leading = shape.len().checked_sub(axes.len())?;
            let agrees =
                |(&axis, &len): (&usize, &u64)| kinds[axis] == AxisKind::Frame || frames.shape[axis] == len;
            if !axes.iter().zip(&shape[leading..]).all(agrees) {
                return None;
            }
            let planes = std::iter::repeat_n(AxisKind::Frame, leading);
            AxisOrder::new(planes.chain(axes.iter().map(|&axis| kinds[axis])))
        };
        let is_as_read = shape.ends_with(&frames.order.frame_shape(frames.shape));
        let orders = [
            ending_in(without(&[])),
            ending_in(without(&[AxisKind::Channel])),
            ending_in(without(&[AxisKind::Frame])),
            ending_in(without(&[AxisKind::Frame, AxisKind::Channel])),
            is_as_read.then(|| AxisOrder::plain(shape.len())),
        ];
        let planes = |order: &AxisOrder| order.scan_shape(shape).into_iter().fold(1, u64::saturating_mul);
        let order =
            orders.into_iter().flatten().find(|order| planes(order) == 1 || planes(order) == count)?;
        let is_per_frame = planes(&order) != 1;
        Some(Self { dataset: dataset.clone(), rule, is_per_frame, order, channel: frames.channel })
    }

    /// Some rows and columns of one plane, as NeXus flags.
    pub fn plane(&self, plane: u64, pixels: [Span; 2]) -> Result<Vec<u32>> {
        let len = (pixels[0].count * pixels[1].count) as usize;
        if self.is_per_frame || !self.order.is_plain() {
            let mut flags = zeroed(len)?;
            self.read(
                &mut Reader::default(),
                &mut Buffer::default(),
                Span::single(plane),
                pixels,
                &mut flags,
            )?;
            return Ok(flags);
        }
        // The usual mask is large, so it is worth the threads and the fetching ahead of a dataset's own read.
        let leading = std::iter::repeat_n(Span::single(0), self.order.rank() - 2);
        let spans: Vec<Span> = leading.chain(pixels).collect();
        let dtype = self.dtype()?;
        if dtype == Dtype::U32 && self.rule == MaskRule::NexusFlags {
            return Ok(self.dataset.read_slice(&spans).map_err(unreadable)?.into_raw_vec_and_offset().0);
        }
        let values = self.dataset.read_values(&spans, Some(dtype)).map_err(unreadable)?;
        let mut flags = zeroed(len)?;
        self.convert(values.as_bytes(), dtype, &mut flags);
        Ok(flags)
    }

    /// Reads some rows and columns of evenly spaced planes into `flags`, by way of `values`.
    ///
    /// The reader keeps its chunks open, since the next rows or planes are likely to be in them too.
    pub fn read(
        &self,
        reader: &mut Reader,
        values: &mut Buffer,
        planes: Span,
        [rows, columns]: [Span; 2],
        flags: &mut [u32],
    ) -> Result<()> {
        let dtype = self.dtype()?;
        let placement = Placement {
            pixels: [Axis { span: rows, stride: columns.count }, Axis { span: columns, stride: 1 }],
            at: 0,
            frame_stride: rows.count * columns.count,
        };
        let slices = &mut [values.resize(flags.len() * dtype.size())?];
        let mut target = Target { slices, slice_len: flags.len(), dtype: Some(dtype), inspector: None };
        Arrangement { order: &self.order, shape: self.dataset.shape(), channel: self.channel }
            .regions(planes, placement, |region| reader.add(&self.dataset, region, 0, &mut target))
            .and_then(|()| reader.finish(&mut target, true))
            .map_err(unreadable)?;
        self.convert(values.get(), dtype, flags);
        Ok(())
    }

    fn dtype(&self) -> Result<Dtype> {
        let real = || {
            let dtype = self.dataset.dtype()?;
            ensure!(!dtype.is_complex(), Request, "{} holds complex numbers", self.dataset.path());
            Ok(dtype)
        };
        real().map_err(unreadable)
    }

    fn convert(&self, values: &[u8], dtype: Dtype, flags: &mut [u32]) {
        let rule = self.rule;
        with_real!(dtype, T => {
            for (flags, value) in flags.iter_mut().zip(cast_slice::<u8, T>(values)) {
                *flags = rule.flags(*value);
            }
        });
    }
}

/// Says that an error is about a file's mask, and how to do without that.
pub fn unreadable(error: Error) -> Error {
    error.with_note("that is the pixel mask").with_remedy(Remedy::switch("no_file_mask", "does without it"))
}
