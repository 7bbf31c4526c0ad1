//! Values that go with the frames, such as positions or a monitor.

use std::ffi::OsStr;

use bytemuck::cast_slice_mut;

use super::frame_list::FrameList;
use super::joined::Scan;
use super::sources::Source;
use super::volume::Volume;
use crate::buffer::{Buffer, Values};
use crate::dtype::Dtype;
use crate::error::{Result, error};
use crate::hdf5::file::Dataset;

/// The most values that go with one frame.
const WIDEST: u64 = 1024;

impl Scan {
    /// Reads `[frames, values per frame]` for the frames of a list, or the mean of each `group` of them.
    pub fn per_frame(&self, source: &OsStr, frames: &FrameList, group: usize) -> Result<Values> {
        let datasets = self.per_frame_datasets(Source::parse(source))?;
        let mut dtype = datasets[0].0.dtype()?;
        let mut width = None;
        for (dataset, frames) in &datasets {
            let own = entry_width(dataset.shape(), *frames);
            if own.is_none_or(|own| own > WIDEST || *width.get_or_insert(own) != own) {
                let shape = dataset.shape();
                let error = error!(
                    Request,
                    "its shape is {shape:?}, which is not one short entry for each of the {frames} frames"
                );
                return Err(dataset.blame(error));
            }
            dtype = dtype.promoted(dataset.dtype()?).unwrap_or(Dtype::F64);
        }
        let width = width.unwrap_or(1) as usize;
        let dtype = if group > 1 { Dtype::F64 } else { dtype };

        let mut all = Buffer::default();
        for (dataset, _) in &datasets {
            all.extend(dataset.read_values(&[], Some(dtype))?.as_bytes())?;
        }
        let entry_bytes = width * dtype.size();
        let mut picked = Buffer::default();
        for frame in frames.numbers(0..frames.len()) {
            picked.extend(&all.get()[frame as usize * entry_bytes..][..entry_bytes])?;
        }
        let shape = [frames.len() as usize / group, width];
        if group == 1 { Ok(Values::new(dtype, &shape, picked)) } else { means(picked.get(), shape, group) }
    }

    /// The datasets that a source names, each with the number of frames that it is for.
    fn per_frame_datasets(&self, source: Source) -> Result<Vec<(Dataset, u64)>> {
        if let Some(path) = &source.path {
            return Ok(vec![(self.context.open(&source.file)?.dataset(path)?, self.len())]);
        }
        let path = source.file.to_string_lossy();
        let by_file = self.volumes.chunk_by(|a, b| a.series.file.id() == b.series.file.id());
        by_file
            .map(|volumes| {
                Ok((volumes[0].series.file.dataset(&path)?, volumes.iter().map(Volume::len).sum()))
            })
            .collect()
    }
}

/// How many values each frame has, if the leading axes of a shape hold exactly one entry for each.
fn entry_width(shape: &[u64], frames: u64) -> Option<u64> {
    let leading = (0..=shape.len()).find(|&axes| shape[..axes].iter().product::<u64>() == frames)?;
    Some(shape[leading..].iter().product())
}

/// The mean of each `group` consecutive rows.
fn means(rows: &[f64], shape: [usize; 2], group: usize) -> Result<Values> {
    let width = shape[1];
    let mut means = Values::zeroed(Dtype::F64, &shape)?;
    for (i, mean) in cast_slice_mut::<u8, f64>(means.as_bytes_mut()).iter_mut().enumerate() {
        let first = i / width * group * width + i % width;
        *mean = rows[first..].iter().step_by(width).take(group).sum::<f64>() / group as f64;
    }
    Ok(means)
}
