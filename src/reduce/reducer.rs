//! The trait that every computed result implements.

use std::ops::Range;

use super::band::Band;
use crate::dtype::Real;
use crate::engine::Job;
use crate::error::Result;
use crate::hdf5::read::not_as_planes;
use crate::prepare::PlaneBand;
use crate::request::Request;

/// A type that a reducer can get its pixels in: the integers, `f16`, `f32` and `f64`.
pub trait Pixel: Real {}

impl<T: Real> Pixel for T {}

/// A result that is computed from prepared frames. See [the module](super) for an example.
///
/// The frames are cut into runs, which go to the threads. Each run's bands are [added](Self::add) to a new
/// [`Partial`](Self::Partial), and those are [merged](Self::merge) in the order of the frames.
pub trait Reducer: Sync {
    /// The type that the frames are converted to. A value that does not fit is an error.
    type Pixel: Pixel;
    /// What each thread keeps from one band to the next, such as a buffer.
    type Worker: Default;
    /// What is made of one run of frames.
    type Partial: Default + Send;
    /// What is made of all the runs so far.
    type Total: Send;
    /// The result.
    type Output;

    /// What it needs of the bands.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Gets ready, before any band.
    fn start(&mut self, outline: &Outline) -> Result<Self::Total>;

    /// The rows of a prepared frame that it looks at, if those are not all. Others may then be left out of the bands.
    ///
    /// It is asked after [`start`](Self::start).
    fn wanted_rows(&self) -> Option<Vec<Range<usize>>> {
        None
    }

    /// Takes one band, on any thread. A run's bands come in order: all the rows of some frames, then the next frames.
    fn add(
        &self,
        worker: &mut Self::Worker,
        partial: &mut Self::Partial,
        band: &Band<Self::Pixel>,
    ) -> Result<()>;

    /// The memory that a run has taken, for a reducer whose runs can be large. Fewer large ones are held at a time.
    fn bytes_of(&self, _partial: &Self::Partial) -> Option<usize> {
        None
    }

    /// What [`add_planes`](Self::add_planes) does, if it is worth offering bands to.
    #[doc(hidden)]
    fn use_of_planes(&self) -> Option<PlaneUse> {
        None
    }

    /// Takes a band as bit planes. If that fails it must have added nothing, and then gets the band as values.
    #[doc(hidden)]
    fn add_planes(&self, _: &mut Self::Worker, _: &mut Self::Partial, _: &mut PlaneBand) -> Result<()> {
        Err(not_as_planes())
    }

    /// Takes the next run. No two calls overlap.
    fn merge(&self, total: &mut Self::Total, partial: Self::Partial) -> Result<()>;

    /// Makes the result, after the last run.
    fn finish(self, total: Self::Total, outline: &Outline) -> Result<Self::Output>;
}

/// What a reducer does with bit planes, which decides the shape of its bands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlaneUse {
    /// It sums them over the frames.
    Adding,
    /// It finds the few pixels that have counts.
    Searching,
}

/// What a reducer needs of the bands. The defaults are right for any, and the others are only quicker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// Whether it looks at [`Band::valid`]. Default: true.
    pub validity: bool,
    /// Whether each run must have all the rows of its frames. Otherwise threads may share a frame. Default: true.
    pub whole_frames: bool,
    /// Whether it is quicker with few rows of many frames in a band. Default: false.
    pub deep_bands: bool,
    /// Bands are never transposed, flipped or shifted, so a selection that asks for that is refused, unless the
    /// reducer sees to it itself.
    pub(crate) orients_itself: bool,
}

impl Default for Needs {
    fn default() -> Self {
        Self { validity: true, whole_frames: true, deep_bands: false, orients_itself: false }
    }
}

impl Needs {
    /// What satisfies two reducers at once.
    pub(super) fn and(self, other: Self) -> Self {
        Self {
            validity: self.validity || other.validity,
            whole_frames: self.whole_frames || other.whole_frames,
            deep_bands: self.deep_bands || other.deep_bands,
            orients_itself: self.orients_itself && other.orients_itself,
        }
    }
}

/// The frames that a reducer is going to get.
pub struct Outline<'a> {
    pub(crate) job: &'a Job,
    pub(crate) request: &'a Request,
}

impl Outline<'_> {
    /// How many prepared frames there are.
    pub fn frames(&self) -> usize {
        self.job.plan.len() as usize
    }

    /// The `[rows, columns]` of each.
    pub fn frame_shape(&self) -> [usize; 2] {
        self.job.plan.shape
    }
}
