//! The frames of one source, and what its file says of them.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::arrangement::{Arrangement, Placement};
use super::axis_order::{AxisKind, AxisOrder};
use super::channel::{self, Channel};
use super::conventions::{self, StatedAxes};
use super::detector::Detector;
use super::file_mask::{self, FileMask, MaskRule};
use super::found::Found;
use super::geometry::Geometry;
use super::outline::Outline;
use super::site::Site;
use super::way::Way;
use crate::error::{Error, Result, ensure, error};
use crate::geometry::Span;
use crate::hdf5::file::{Dataset, File, Group};
use crate::hdf5::read::Region;
use crate::lock::remembered;
use crate::remedy::Remedy;

/// What the series of one scan share while they are opened, and after.
pub struct Opening {
    /// The axes and the channel that the user asks for.
    pub axes: Option<AxisOrder>,
    pub channel: Option<String>,
    pub outline: Outline,
}

/// One source's frames, in one dataset or in a Dectris series, and the metadata that they share.
pub struct Series {
    /// The file that the user named.
    pub file: File,
    /// The way to the group that holds the link or links to the frames, and the name of that link.
    pub way: Way,
    pub name: String,
    /// Why these are taken for the frames.
    pub reason: &'static str,
    /// One of its datasets, unless all are absent.
    pub sample: Option<Dataset>,
    pub axes: StatedAxes,
    pub channel: Option<Channel>,
    opening: Arc<Opening>,
    /// Whether it holds the darks or the flats of another series, whose site it has.
    is_beside: bool,
    // A plain read needs none of these, so each is worked out when it is first asked for.
    site: OnceLock<Site>,
    detector: OnceLock<Detector>,
    masks: OnceLock<Vec<FileMask>>,
}

impl Series {
    pub fn new(
        file: &File,
        found: &Found,
        sample: Option<Dataset>,
        opening: &Arc<Opening>,
    ) -> Result<Arc<Self>> {
        let mut series = Self {
            file: file.clone(),
            way: found.way.clone(),
            name: found.name.clone(),
            reason: found.reason,
            sample: sample.clone(),
            // Without a dataset to look at, the frames are taken to be a plain stack.
            axes: StatedAxes::usual(3),
            channel: None,
            opening: opening.clone(),
            is_beside: false,
            site: OnceLock::new(),
            detector: OnceLock::new(),
            masks: OnceLock::new(),
        };
        if let Some(dataset) = &sample {
            series.settle_axes(dataset).map_err(|error| dataset.blame(error))?;
        }
        Ok(Arc::new(series))
    }

    /// A series for the darks or the flats that go with this one. They have its axes, or are one frame of them.
    pub fn beside(&self, dataset: &Dataset) -> Result<Arc<Self>> {
        let rank = dataset.shape().len();
        let mut axes = self.axes.clone();
        if rank != axes.order.rank() {
            let within_a_frame = axes.order.kinds().iter().copied().filter(|kind| *kind != AxisKind::Frame);
            let frame_axes = rank.saturating_sub(within_a_frame.clone().count());
            let order =
                AxisOrder::new(std::iter::repeat_n(AxisKind::Frame, frame_axes).chain(within_a_frame));
            axes.order = order.ok_or_else(|| not_frames(dataset))?;
        } else if let Some(own) = conventions::axes(self.holder(), dataset)?
            && self.opening.axes.is_none()
            && own.order.position(AxisKind::Channel) == axes.order.position(AxisKind::Channel)
        {
            axes = own;
        }
        Ok(Arc::new(Self {
            file: self.file.clone(),
            way: self.way.clone(),
            name: self.name.clone(),
            reason: "it lies beside the projections",
            sample: Some(dataset.clone()),
            axes,
            channel: self.channel.clone(),
            opening: self.opening.clone(),
            is_beside: true,
            site: self.site()?.clone().into(),
            detector: OnceLock::new(),
            masks: OnceLock::new(),
        }))
    }

    /// Takes the axes from the user, else from the file, and picks the channel.
    fn settle_axes(&mut self, dataset: &Dataset) -> Result<()> {
        let shape = dataset.shape();
        dataset.dtype()?;
        if shape.len() < 2 {
            return Err(not_frames(dataset));
        }
        let stated = conventions::axes(self.holder(), dataset)?;
        self.axes = match (&self.opening.axes, stated) {
            (Some(order), stated) => {
                ensure!(
                    order.rank() == shape.len(),
                    Request,
                    [Remedy::choose("axes", "takes one letter for each")],
                    "the axes {order} do not suit the {} axes of the shape {shape:?}",
                    shape.len()
                );
                let stated = stated.filter(|stated| stated.order == *order);
                let channels = stated.map_or(&[][..], |stated| stated.channels);
                StatedAxes { order: order.clone(), channels, reason: "they were given" }
            }
            (None, stated) => {
                self.with_modules(stated.unwrap_or_else(|| StatedAxes::usual(shape.len())), shape)?
            }
        };
        let wanted = self.opening.channel.as_deref();
        if let Some(axis) = self.axes.order.position(AxisKind::Channel) {
            let names = channel::names(self.holder(), shape[axis], self.axes.channels)?;
            self.channel = Some(Channel::pick(self.holder(), axis, names, wanted)?);
        } else if let Some(wanted) = wanted {
            return Err(channel::no_axis(wanted));
        }
        Ok(())
    }

    /// Makes the axis before the rows one of modules if the detector says so.
    ///
    /// Only a dataset with another frame axis before that one is worth the search for its detector.
    fn with_modules(&self, axes: StatedAxes, shape: &[u64]) -> Result<StatedAxes> {
        use AxisKind::{Column, Frame, Module, Row};
        if let [before @ .., Frame, Row, Column] = axes.order.kinds()
            && before.contains(&Frame)
            && let Some(order) = AxisOrder::new(before.iter().copied().chain([Module, Row, Column]))
            && let Some(reason) = conventions::modules(self.site()?, shape)?
        {
            return Ok(StatedAxes { order, reason, ..axes });
        }
        Ok(axes)
    }

    /// The group that holds the link or links to the frames.
    pub fn holder(&self) -> &Group {
        self.way.group()
    }

    pub fn site(&self) -> Result<&Site> {
        remembered(&self.site, || {
            Site::find(&self.way, &self.name, self.sample.as_ref(), &self.opening.outline)
        })
    }

    pub fn detector(&self) -> Result<Detector> {
        remembered(&self.detector, || conventions::detector(self.site()?, self.channel_name())).copied()
    }

    pub fn geometry(&self, frame_shape: [u64; 2]) -> Result<Geometry> {
        let mut geometry = conventions::geometry(self.site()?, frame_shape)?;
        // A place on the real detector is no pixel of modules that are merely stacked.
        if self.axes.order.position(AxisKind::Module).is_some() {
            geometry.beam_center = None;
        }
        Ok(geometry)
    }

    /// The masks that the file has for it, given the shape and the number of its frames.
    pub fn masks(&self, frame_shape: [u64; 2], count: u64) -> Result<&[FileMask]> {
        let find = || self.find_masks(frame_shape, count).map_err(file_mask::unreadable);
        remembered(&self.masks, find).map(Vec::as_slice)
    }

    fn find_masks(&self, frame_shape: [u64; 2], count: u64) -> Result<Vec<FileMask>> {
        let site = self.site()?;
        let without_sample = [count, frame_shape[0], frame_shape[1]];
        let shape = self.sample.as_ref().map_or(&without_sample[..], Dataset::shape);
        let frames = Arrangement { order: &self.axes.order, shape, channel: self.channel_index() };
        let mut masks = Vec::new();
        for (dataset, rule) in conventions::masks(site, self.channel_name())? {
            match FileMask::fit(&dataset, rule, frames, count) {
                // A plane for each projection says nothing of the darks and the flats.
                Some(mask) if mask.is_per_frame && self.is_beside => {}
                Some(mask) => masks.push(mask),
                // Writers put a single 0 where they have no mask.
                None if dataset.len() <= 1 || self.is_beside => {}
                // A detector that merely shares the entry may have taken other frames.
                None if !site.is_certain && rule == MaskRule::NexusFlags => {}
                None => {
                    let shape = dataset.shape();
                    return Err(dataset.blame(error!(
                        Request,
                        "the mask has the shape {shape:?}, but there are {count} frames of {frame_shape:?}"
                    )));
                }
            }
        }
        Ok(masks)
    }

    /// The modules, and the rows and the columns of one, if the modules have an axis of their own.
    pub fn module_shape(&self) -> Option<[u64; 3]> {
        let shape = self.sample.as_ref()?.shape();
        let [rows, columns] = self.axes.order.pixel_axes();
        Some([self.axes.order.position(AxisKind::Module)?, rows, columns].map(|axis| shape[axis]))
    }

    pub fn channel_name(&self) -> Option<&str> {
        self.channel.as_ref().map(Channel::name)
    }

    fn channel_index(&self) -> u64 {
        self.channel.as_ref().map_or(0, |channel| channel.index)
    }

    /// The axes of one of its datasets, or of one that stores a share of them. One of another rank has the usual.
    pub fn order_of(&self, dataset: &Dataset) -> Cow<'_, AxisOrder> {
        let rank = dataset.shape().len();
        if rank == self.axes.order.rank() {
            Cow::Borrowed(&self.axes.order)
        } else {
            Cow::Owned(AxisOrder::plain(rank))
        }
    }

    /// How many frames a dataset holds.
    pub fn frames_in(&self, dataset: &Dataset) -> u64 {
        self.order_of(dataset).frame_axes().map(|axis| dataset.shape()[axis]).fold(1, u64::saturating_mul)
    }

    /// The lengths of the axes that number a dataset's frames.
    pub fn scan_shape(&self, dataset: &Dataset) -> Vec<u64> {
        self.order_of(dataset).scan_shape(dataset.shape()).into_vec()
    }

    /// Checks that a dataset holds frames, and gives their shape.
    pub fn frame_shape(&self, dataset: &Dataset) -> Result<[u64; 2]> {
        dataset.dtype()?;
        let shape = dataset.shape();
        let order = self.order_of(dataset);
        let has_the_axes =
            shape.len() == self.axes.order.rank() || shape.len() >= 2 && self.axes.order.is_plain();
        if !has_the_axes {
            return Err(not_frames(dataset));
        }
        let lacks_channel =
            order.position(AxisKind::Channel).is_some_and(|axis| self.channel_index() >= shape[axis]);
        let frame_shape = order.frame_shape(shape);
        if lacks_channel || frame_shape.contains(&0) {
            return Err(not_frames(dataset));
        }
        Ok(frame_shape)
    }

    /// Gives the regions that hold some pixels of evenly spaced frames of a dataset.
    pub fn regions(
        &self,
        dataset: &Dataset,
        frames: Span,
        placement: Placement,
        emit: impl FnMut(&Region) -> Result<()>,
    ) -> Result<()> {
        let order = self.order_of(dataset);
        Arrangement { order: &order, shape: dataset.shape(), channel: self.channel_index() }
            .regions(frames, placement, emit)
    }
}

fn not_frames(dataset: &Dataset) -> Error {
    dataset.blame(error!(Request, "the shape {:?} is not that of frames", dataset.shape()))
}
