//! The frames of one source, and how they lie in their datasets.

use std::sync::{Arc, OnceLock};

use super::channel::Channel;
use super::detector::{Detector, Entries};
use crate::error::{Result, error};
use crate::geometry::{Axes, Span, unravel};
use crate::hdf5::file::{Dataset, File, Group};
use crate::hdf5::read::{Axis, Region};

/// One source's frames, in one dataset or in a Dectris series, and the metadata that they share.
pub struct Series {
    /// The file that the user named.
    pub file: File,
    /// The group that holds the link or links to the frames.
    pub holder: Group,
    /// One of its datasets, unless all are absent.
    pub sample: Option<Dataset>,
    pub channel: Option<Channel>,
    detector: OnceLock<Detector>,
}

impl Series {
    pub fn new(
        file: &File,
        holder: Group,
        sample: Option<Dataset>,
        channel: Option<&str>,
    ) -> Result<Arc<Self>> {
        let channel = match &sample {
            Some(dataset) => Channel::of(&holder, dataset, channel).map_err(|error| dataset.blame(error))?,
            None => None,
        };
        Ok(Arc::new(Self { file: file.clone(), holder, sample, channel, detector: OnceLock::new() }))
    }
    pub fn detector(&self, entries: &Entries) -> Result<&Detector> {
        if let Some(detector) = self.detector.get() {
            return Ok(detector);
        }
        let detector = Detector::of(&self.holder, self.sample.as_ref(), entries)?;
        Ok(self.detector.get_or_init(|| detector))
    }

    pub fn channel_name(&self) -> Option<&str> {
        self.channel.as_ref().map(Channel::name)
    }

    /// The axes that number the frames.
    fn frame_axes(&self, dataset: &Dataset) -> impl DoubleEndedIterator<Item = usize> {
        (0..dataset.shape().len() - 2)
            .filter(|axis| self.channel.as_ref().is_none_or(|channel| channel.axis != *axis))
    }

    /// How many frames a dataset holds.
    pub fn frames_in(&self, dataset: &Dataset) -> u64 {
        self.frame_axes(dataset).map(|axis| dataset.shape()[axis]).product()
    }

    /// The lengths of the axes that number a dataset's frames.
    pub fn scan_shape(&self, dataset: &Dataset) -> Vec<u64> {
        self.frame_axes(dataset).map(|axis| dataset.shape()[axis]).collect()
    }

    /// Checks that a dataset holds frames, and gives their shape.
    pub fn frame_shape(&self, dataset: &Dataset) -> Result<[u64; 2]> {
        dataset.dtype()?;
        let shape = dataset.shape();
        let has_channel = self
            .channel
            .as_ref()
            .is_none_or(|channel| channel.axis + 2 < shape.len() && channel.index < shape[channel.axis]);
        let frame_shape = shape.last_chunk().filter(|frame| has_channel && !frame.contains(&0));
        frame_shape
            .copied()
            .ok_or_else(|| dataset.blame(error!(Request, "the shape {shape:?} is not that of frames")))
    }

    /// Gives the regions that hold evenly spaced frames of a dataset.
    ///
    /// The frames go `stride` apart from `at` on, and `pixels` are the two axes within a frame.
    pub fn regions(
        &self,
        dataset: &Dataset,
        mut frames: Span,
        mut at: u64,
        stride: u64,
        pixels: [Axis; 2],
        mut emit: impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let single =
            Axis { span: Span::single(self.channel.as_ref().map_or(0, |channel| channel.index)), stride: 0 };
        let axes: Axes<usize> = self.frame_axes(dataset).collect();
        let lens: Axes<u64> = axes.iter().map(|&axis| dataset.shape()[axis]).collect();
        let mut region = Region {
            axes: std::iter::repeat_n(single, dataset.shape().len() - 2).chain(pixels).collect(),
            at,
        };
        while frames.count > 0 {
            let mut count = 1;
            for (&axis, start) in axes.iter().zip(unravel(frames.start, &lens)) {
                region.axes[axis].span.start = start;
                if Some(&axis) == axes.last() {
                    count = Span { start, ..frames }.below(dataset.shape()[axis]);
                    region.axes[axis] = Axis { span: Span { start, ..frames }.part(0..count), stride };
                }
            }
            region.at = at;
            emit(&region)?;
            if count == frames.count {
                break;
            }
            frames = frames.part(count..frames.count);
            at += count * stride;
        }
        Ok(())
    }
}
