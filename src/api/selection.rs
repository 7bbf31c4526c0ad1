//! A request on a stack, and the way from it to a job.

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, OnceLock};

use super::stack::FrameStack;
use crate::dtype::{Dtype, Element, with_real};
use crate::engine::{Cache, Depth, Job, Means, Observer, Progress};
use crate::error::{Result, ensure, error};
use crate::lock::remembered;
use crate::reduce::{self, Measure, Outline, PlaneUse, Reducer};
use crate::remedy::Remedy;
use crate::request::{
    ChosenPixels, Correction, Frames, Images, Invalid, Plan, Purpose, Request, Resolved, Side, pixel_in,
};
use crate::scan::{FrameList, Role};

/// Some frames of a [`FrameStack`], a part of each, and how to prepare it.
///
/// Coordinates are 0-based, `[row, column]`, half-open and those of the stored frame. Whatever the order of
/// the calls, the steps are: crop, correct, bin and sum frames, transpose, flip, take the square root, shift, convert.
/// Nothing is checked until the selection is used.
///
/// A pixel is *invalid* outside the frame, in a filled-in missing frame, where no virtual mapping reaches,
/// where a mask flags it, and where it is NaN or a detector's marker. Anything that computes leaves it out.
///
/// ```
/// use h5frames::{Center, FrameStack};
///
/// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?;
/// let amplitudes = scan.select().window(Center::Beam, [256, 256]).bin(2).sqrt(true).fftshift(true);
/// assert_eq!(amplitudes.read::<f32>()?.dim(), (16, 128, 128));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Selection {
    /// The stack that it was made from.
    opened: FrameStack,
    /// The stack that holds its frames. That is the same one, unless they are darks or flats with their own.
    stack: FrameStack,
    request: Request,
    pub(super) observer: Option<Observer>,
    known: Arc<Known>,
}

/// What may take a pass over the files to work out, and is therefore shared by a selection's clones.
#[derive(Default)]
struct Known {
    frames: OnceLock<Arc<FrameList>>,
    resolved: OnceLock<Resolved>,
    chosen: OnceLock<Arc<ChosenPixels>>,
    correction: OnceLock<Correction>,
}

impl FrameStack {
    /// Starts a selection, of every whole frame.
    pub fn select(&self) -> Selection {
        self.select_with(self.request().clone())
    }

    /// Makes a selection of a request. Its options for opening files have no effect any more.
    pub fn select_with(&self, request: Request) -> Selection {
        let stack = self.holding(&request.frames);
        Selection { opened: self.clone(), stack, request, observer: None, known: Arc::default() }
    }

    /// Selects frames that have just come. The window, the masks and the correction are those of any `model`.
    pub(super) fn select_arrived(&self, frames: FrameList, model: Option<&Selection>) -> Result<Selection> {
        let spans = frames.spans(0..frames.len()).map(|(_, span)| span);
        let request =
            Request { frames: Frames::of_spans(&self.scan, spans), cache: None, ..self.request().clone() };
        let frames = Arc::new(frames);
        let mut known = Known { frames: frames.clone().into(), ..Known::default() };
        if let Some(model) = model {
            let resolved = Resolved { frames, ..model.resolved()?.clone() };
            let has_grown = self.scan.first_number() > 0 || self.len() != model.stack.len();
            let is_outgrown = has_grown && resolved.mask.as_ref().is_some_and(|mask| mask.is_per_frame);
            ensure!(
                !is_outgrown,
                Request,
                "the mask has a plane for each frame, but the scan has grown since"
            );
            known.resolved = resolved.into();
            known.chosen = model.known.chosen.clone();
            known.correction = model.known.correction.clone();
        }
        Ok(Selection { known: known.into(), ..self.select_with(request) })
    }

    /// Selects the whole of the projections, the darks or the flats. None if the file has none, or does not say.
    ///
    /// Of the stack's options only those for opening it apply. Darks and flats may be among the stack's frames, or in
    /// a dataset of their own.
    pub fn role(&self, role: Role) -> Result<Option<Selection>> {
        let Request { access, scan, missing, .. } = self.request().clone();
        let request = Request { access, scan, missing, frames: role.into(), ..Request::new() };
        let frames = self.scan.frames_of(role).map_err(|error| self.scan.blame(error))?;
        Ok(frames.map(|_| self.select_with(request)))
    }
}

/// The changes that reach beyond its request.
impl Selection {
    /// Makes a change that bears on which frames or pixels are read.
    pub(super) fn choose(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        Self { known: Arc::default(), ..self }
    }

    /// Makes any other change.
    pub(super) fn prepare(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.request);
        self
    }

    /// Chooses the frames: by a range such as `2..10` or `5..`, by their numbers, by a [`Role`], or by [`Frames`] of any form.
    pub fn frames(self, frames: impl Into<Frames>) -> Self {
        let frames = frames.into();
        let stack = self.opened.holding(&frames);
        Self { stack, ..self }.choose(|request| request.frames = frames)
    }

    /// Hands over the [`correction`](Self::correction) of a selection with the same window and the same dark and
    /// flat images, so that it is not worked out again. Call this after the methods that choose frames and pixels.
    pub fn reusing(self, correction: Correction) -> Self {
        let known = Known { correction: correction.into(), ..Known::default() };
        Self { known: known.into(), ..self }
    }

    /// Calls a function after each unit of work and every few milliseconds of a long one, on any of the threads.
    ///
    /// It can cancel the work by breaking.
    pub fn on_progress(self, observer: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }
}

/// What follows from the options. Only [`center`](Self::center) and [`correction`](Self::correction) may decode.
impl Selection {
    /// The stack that it selects from.
    pub fn stack(&self) -> &FrameStack {
        &self.stack
    }

    /// Its options.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The `[frames, rows, columns]` of what [`read`](Self::read) gives.
    pub fn shape(&self) -> Result<[u64; 3]> {
        let scan = &self.stack.scan;
        let frames = self.frame_list()?.len() / self.request.sum_frames;
        self.request.check().map_err(|error| scan.blame(error))?;
        let size = self.request.window_size(scan).map_err(|error| scan.blame(error))?;
        if let Some(chosen) = self.chosen()? {
            return Ok([frames, 1, chosen.count() as u64]);
        }
        let [rows, columns] =
            self.request.orientation.shape(size.map(|len| (len / self.request.bin) as usize));
        Ok([frames, rows as u64, columns as u64])
    }

    /// The same as ndarray takes a shape.
    pub fn dim(&self) -> Result<(usize, usize, usize)> {
        Ok(self.shape()?.map(|len| len as usize).into())
    }

    /// The type of the output where a method does not name one.
    ///
    /// Unless [`dtype`](Self::dtype) sets it, that is the stack's type, or at least 32 bits for bins and
    /// summed frames, or a float for corrections, square roots and NaN.
    pub fn output_dtype(&self) -> Dtype {
        self.request.output_dtype(self.stack.dtype())
    }

    /// The type in which the prepared frames lose nothing, which suits a [`Reducer`] of any scan.
    pub fn exact_dtype(&self) -> Dtype {
        self.request.exact_dtype(self.stack.dtype())
    }

    /// The number in the stack of each output frame; with [`sum_frames`](Self::sum_frames), of its first.
    pub fn frame_numbers(&self) -> Result<Vec<u64>> {
        Ok(self.stack.scan.numbers_of(self.frame_list()?, self.request.sum_frames))
    }

    /// The pixel about which the [`window`](Self::window) lies, if there is one.
    pub fn center(&self) -> Result<Option<[u64; 2]>> {
        Ok(self.resolved()?.center)
    }

    /// What the [`dark`](Self::dark) and [`flat`](Self::flat) images come to within the window, if there are any.
    pub fn correction(&self) -> Result<Option<Correction>> {
        if !self.request.corrects() {
            return Ok(None);
        }
        let window = self.resolved()?.window;
        let work_out = || {
            let correction = remembered(&self.known.correction, || self.find_correction(window))?;
            let has_the_same_images = correction.dark.is_some() == self.request.dark.is_some()
                && correction.divisor.is_some() == self.request.flat.is_some();
            ensure!(has_the_same_images, Request, "the correction was made of other images");
            correction.check(window)?;
            Ok(Some(correction.clone()))
        };
        work_out().map_err(|error| self.stack.scan.blame(error))
    }

    /// Runs a reducer on the prepared frames, or a tuple of reducers in one pass. See [`reduce`](mod@crate::reduce).
    pub fn run<R: Reducer>(&self, reducer: R) -> Result<R::Output> {
        self.refuse_chosen_pixels()?;
        let needs = reducer.needs();
        if !needs.orients_itself {
            self.refuse_orientation()?;
        }
        let needs_validity = needs.validity || self.request.invalid == Invalid::Nan;
        let purpose = Purpose { dtype: R::Pixel::DTYPE, needs_validity, computes: true };
        let depth = match (needs.deep_bands, reducer.use_of_planes() == Some(PlaneUse::Adding)) {
            (true, true) => Depth::DeepPlanes,
            (true, false) => Depth::Deep,
            (false, _) => Depth::Shallow,
        };
        let job = self.job(purpose, depth)?;
        reduce::run(reducer, &Outline { job: &job, request: &self.request })
            .map_err(|error| self.stack.scan.blame(error))
    }

    pub(crate) fn refuse_chosen_pixels(&self) -> Result<()> {
        ensure!(
            self.request.pixels.is_none(),
            Request,
            [Remedy::choose("mask", "leaves pixels out of other results")],
            "chosen pixels can only be read"
        );
        Ok(())
    }

    pub(super) fn refuse_orientation(&self) -> Result<()> {
        ensure!(
            self.request.orientation.is_as_stored(),
            Request,
            "bands cannot be transposed, flipped or shifted"
        );
        Ok(())
    }

    /// Another request on the same stack, with the same observer.
    pub(crate) fn with_request(&self, request: Request) -> Self {
        self.observing(self.opened.select_with(request))
    }

    /// Narrows a selection of whole frames to a rectangle of them. What it has worked out carries over.
    pub(super) fn narrowed_to(&self, rectangle: [Range<u64>; 2]) -> Result<Self> {
        let mut known = Known { frames: self.frame_list()?.clone().into(), ..Known::default() };
        if let Some(correction) = self.known.correction.get() {
            known.correction = correction.cropped(self.stack.frame_shape(), &rectangle)?.into();
        }
        let request = Request {
            roi: Some(rectangle.map(Into::into)),
            size: None,
            center: None,
            ..self.request.clone()
        };
        Ok(Self { request, known: Arc::new(known), ..self.clone() })
    }

    /// The stack that it was made from.
    pub(super) fn opened(&self) -> &FrameStack {
        &self.opened
    }

    /// Gives another selection this one's observer.
    pub(super) fn observing(&self, other: Self) -> Self {
        Self { observer: self.observer.clone(), ..other }
    }

    fn chosen(&self) -> Result<Option<&Arc<ChosenPixels>>> {
        let Some(mask) = &self.request.pixels else { return Ok(None) };
        let load = || ChosenPixels::load(mask, &self.request.access, self.stack.frame_shape()).map(Arc::new);
        remembered(&self.known.chosen, load).map(Some).map_err(|error| self.stack.scan.blame(error))
    }

    pub(super) fn frame_list(&self) -> Result<&Arc<FrameList>> {
        let scan = &self.stack.scan;
        remembered(&self.known.frames, || {
            self.request.resolve_frames(scan).map(Arc::new).map_err(|error| scan.blame(error))
        })
    }

    pub(crate) fn resolved(&self) -> Result<&Resolved> {
        let scan = &self.stack.scan;
        // The options that change without undoing what is known are checked here each time.
        self.shape()?;
        remembered(&self.known.resolved, || {
            let mut resolved = self
                .request
                .resolve(scan, self.frame_list()?.clone(), || self.center_of_mass())
                .map_err(|error| scan.blame(error))?;
            if let Some(chosen) = self.chosen()? {
                resolved.window = chosen.rectangle.map(Side::of);
            }
            Ok(resolved)
        })
    }

    /// The centre of mass of the whole of all the chosen frames, so that every shard gets the same.
    fn center_of_mass(&self) -> Result<[u64; 2]> {
        // The cache keeps the answer, and not the whole frames that it takes.
        let whole = self.with_request(Request {
            shard: [0, 1],
            sum_frames: 1,
            cache: None,
            ..self.request.unprepared()
        });
        let find = || {
            let stats = with_real!(whole.exact_dtype(), T => whole.run(Measure::<T>::new()))?;
            let mass = stats
                .overall_center()?
                .ok_or_else(|| error!(Request, "the frames hold no counts to find a centre in"))?;
            pixel_in(mass.map(f64::round_ties_even), self.stack.frame_shape(), "centre of mass")
        };
        let Some(folder) = &self.request.cache else { return find() };
        let purpose = Purpose { dtype: whole.exact_dtype(), needs_validity: true, computes: true };
        Cache(folder).center(&whole.plan(purpose)?, find)
    }

    fn plan(&self, purpose: Purpose) -> Result<Plan> {
        let scan = &self.stack.scan;
        let resolved = self.resolved()?;
        let images = Images { chosen: self.chosen()?.cloned(), correction: self.correction()? };
        Plan::new(scan, &self.request, resolved, images, purpose).map_err(|error| scan.blame(error))
    }

    pub(super) fn uncached_job(&self, purpose: Purpose, depth: Depth) -> Result<Job> {
        let means = Means { threads: self.request.threads(), observer: self.observer.clone() };
        Ok(Job::new(self.plan(purpose)?, depth, means))
    }

    pub(super) fn job(&self, purpose: Purpose, depth: Depth) -> Result<Job> {
        let job = self.uncached_job(purpose, depth)?;
        match &self.request.cache {
            Some(folder) => Cache(folder).serve(job),
            None => Ok(job),
        }
    }
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Selection")
            .field("stack", &self.stack)
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}
