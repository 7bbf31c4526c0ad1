//! Looking for the gaps between a detector's modules in a scan's first frame.

use bytemuck::cast_slice;

use super::arrangement::Placement;
use super::frame_list::FrameList;
use super::joined::Scan;
use super::markers::Gaps;
use super::presence::SURVEYED;
use crate::buffer::Buffer;
use crate::dtype::{Real, with_real};
use crate::error::Result;
use crate::geometry::cut;
use crate::hdf5::read::{Axis, Presence, Reader, Target};
use crate::lock::lock;
use crate::remedy::Remedy;

/// How many pixels are decoded at a time.
const BAND_PIXELS: u64 = 1 << 20;

impl Scan {
    /// The gaps of the first frame that is not missing. It is decoded once, whatever is selected from the scan.
    pub fn find_gaps(&self) -> Result<Gaps> {
        let _others_wait = lock(&self.finding_gaps);
        if let Some(known) = self.gaps.get() {
            return Ok(*known);
        }
        let find = || match self.first_present()? {
            Some(frame) => self.gaps_in(frame).map_err(|error| error.at_frame(frame)),
            None => Ok(Gaps::default()),
        };
        let gaps = find().map_err(|error| {
            error
                .with_note("the first frame shows whether the highest value of the type marks gaps")
                .with_remedy(Remedy::choose("markers", "says so instead"))
        })?;
        Ok(*self.gaps.get_or_init(|| gaps))
    }

    fn first_present(&self) -> Result<Option<u64>> {
        let all = FrameList::up_to(self.len());
        let mut reader = Reader::default();
        let mut presence = Presence::default();
        let mut start = 0;
        // The stretches double, so that the usual scan opens no file but its first.
        while start < self.len() {
            let end = self.len().min(start + start.clamp(1, SURVEYED));
            self.survey(&mut reader, &all, start..end, &mut presence)?;
            if let Some(frame) = (start..end).find(|frame| !presence.is_missing((frame - start) as usize)) {
                return Ok(Some(frame));
            }
            start = end;
        }
        Ok(None)
    }

    fn gaps_in(&self, frame: u64) -> Result<Gaps> {
        let [height, width] = self.frame_shape;
        let all = FrameList::up_to(self.len());
        let mut lines =
            [Lines::new(u8::MAX.into(), self.frame_shape), Lines::new(u16::MAX.into(), self.frame_shape)];
        let mut reader = Reader::default();
        let mut values = Buffer::default();
        for rows in cut(0..height, (BAND_PIXELS / width).max(1)) {
            let len = ((rows.end - rows.start) * width) as usize;
            let pixels =
                [Axis { span: rows.into(), stride: width }, Axis { span: (0..width).into(), stride: 1 }];
            let placement = Placement { pixels, at: 0, frame_stride: len as u64 };
            let slices = &mut [values.resize(len * self.dtype.size())?];
            let mut target = Target { slices, slice_len: len, dtype: Some(self.dtype), inspector: None };
            self.for_each_region(&all, frame..frame + 1, placement, |volume, dataset, region| {
                reader.add(dataset, region, volume, &mut target)
            })?;
            reader.finish(&mut target, true)?;
            for lines in &mut lines {
                with_real!(self.dtype, T => lines.add(cast_slice::<u8, T>(values.get())));
            }
        }
        let [of_255, of_65535] = lines.map(|lines| lines.any_is_full());
        Ok(Gaps { of_255, of_65535 })
    }
}

/// Which rows and columns have held nothing but one value so far.
struct Lines {
    value: f64,
    frame_shape: [u64; 2],
    has_full_row: bool,
    /// None before the first row. Few columns are left after it, so the other rows cost next to nothing.
    full_columns: Option<Vec<usize>>,
}

impl Lines {
    fn new(value: f64, frame_shape: [u64; 2]) -> Self {
        Self { value, frame_shape, has_full_row: false, full_columns: None }
    }

    /// Looks at the next whole rows. A line of one pixel, as a strip detector has, shows nothing.
    fn add<T: Real>(&mut self, rows: &[T]) {
        let [height, width] = self.frame_shape;
        let has_the_value = |pixel: &T| pixel.to_f64() == self.value;
        for row in rows.chunks(width as usize) {
            self.has_full_row |= width > 1 && row.iter().all(has_the_value);
            match &mut self.full_columns {
                Some(columns) => columns.retain(|&column| has_the_value(&row[column])),
                None if height > 1 => {
                    self.full_columns =
                        Some((0..row.len()).filter(|&column| has_the_value(&row[column])).collect());
                }
                None => {}
            }
        }
    }

    fn any_is_full(&self) -> bool {
        self.has_full_row || self.full_columns.as_ref().is_some_and(|columns| !columns.is_empty())
    }
}
