//! A selection made ready for one kind of result: checked, with its types and its tiling decided.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::cache::Entry;
use super::list::FrameList;
use super::orientation::Orientation;
use super::part::Series;
use super::selection::{Invalid, Progress, Request, Selection, Settled};
use super::stack::{Stack, is_flagged};
use super::tiling::{Tiling, Unit};
use super::window::Side;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::hdf5::read::MarkerRule;
use crate::limits::zeroed;
use crate::lock::lock;
use crate::remedy::Remedy;
use crate::simd::vectorised;

/// What the sink needs of the bands.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Needs {
    /// The type of their values; None for what suits sums.
    pub dtype: Option<Dtype>,
    pub validity: bool,
    /// The sink computes, so invalid pixels must add nothing. It also sees to the orientation itself.
    pub computes: bool,
    /// The sink is quicker with many frames in a band.
    pub depth: bool,
}

/// For each pixel of the window, 0 if it is masked or outside the frame, and 1 otherwise. Empty if all are 1.
pub type Keep = Vec<u8>;
type SharedKeep = Arc<Mutex<Weak<Keep>>>;

#[derive(Clone)]
pub struct Job {
    pub selection: Selection,
    pub needs: Needs,
    /// The stored frames: `group` of them for each output frame.
    pub frames: Arc<FrameList>,
    pub group: u64,
    pub bin: u64,
    pub window: [Side; 2],
    /// Of a binned frame, before its orientation.
    pub shape: [usize; 2],
    pub orientation: Orientation,
    /// The type that pixels are decoded into, that of square roots if they are taken, and that of the bands.
    pub decoded: Dtype,
    pub roots: Option<Dtype>,
    pub dtype: Dtype,
    pub zeroes_invalid: bool,
    pub tracks_validity: bool,
    /// What invalid pixels become at the end, if they are not that already.
    pub overwrite: Invalid,
    pub tiling: Tiling,
    /// With the position in it of each output frame.
    pub cached: Option<(Arc<Entry>, Arc<FrameList>)>,
    /// By series, for as long as a worker holds them.
    keeps: Arc<Mutex<HashMap<usize, SharedKeep>>>,
    done: Arc<AtomicU64>,
}

impl Request {
    pub fn sums(&self) -> bool {
        self.bin > 1 || self.sum_frames > 1
    }
}

impl Selection {
    /// The `[frames, rows, columns]` of what [`read`](Self::read) gives.
    pub fn shape(&self) -> Result<[u64; 3]> {
        let (Settled { frames, window, .. }, Request { bin, sum_frames, .. }) =
            (self.settle()?, &self.request);
        let divides = *bin > 0 && window.iter().all(|side| side.len.is_multiple_of(*bin));
        ensure!(
            divides,
            Request,
            [Remedy::choose("size", "crops them about a centre"), Remedy::choose("roi", "to a rectangle")],
            "{}x{} pixels cannot be binned by {bin}",
            window[0].len,
            window[1].len
        );
        let [rows, columns] = self.request.orientation.shape(window.map(|side| (side.len / bin) as usize));
        Ok([frames.len() / sum_frames, rows as u64, columns as u64])
    }

    /// The type of the output where a method does not name one.
    ///
    /// Unless [`dtype`](Self::dtype) sets it, that is the stack's type, or at least 32 bits for bins and
    /// summed frames, or a float for square roots and NaN.
    pub fn output_dtype(&self) -> Dtype {
        let (request, stored) = (&self.request, self.stack.dtype());
        let summed =
            Dtype::of(stored.kind(), stored.size().max(4)).filter(|_| request.sums()).unwrap_or(stored);
        request.dtype.unwrap_or(match request.invalid {
            _ if request.sqrt => Dtype::F32,
            Invalid::Nan if summed.is_integer() => summed.promoted(Dtype::F32).unwrap_or(Dtype::F64),
            _ => summed,
        })
    }
}

impl Job {
    pub fn new(selection: &Selection, needs: Needs) -> Result<Self> {
        let job = Self::uncached(selection, needs).map_err(|error| selection.blame(error))?;
        match &selection.cache {
            Some(folder) => job.through_cache(folder),
            None => Ok(job),
        }
    }

    fn uncached(selection: &Selection, needs: Needs) -> Result<Self> {
        selection.shape()?;
        let (Settled { frames, window, .. }, request, stored) =
            (selection.settle()?, &selection.request, selection.stack.dtype());
        let root = if needs.dtype.or(request.dtype) == Some(Dtype::F64) { Dtype::F64 } else { Dtype::F32 };
        let roots = request.sqrt.then_some(root);
        let dtype = needs.dtype.or(roots).unwrap_or(if request.sums() { stored.wide() } else { stored });
        // Before any sums, invalid pixels are zero already; a sum of some valid ones is not.
        let overwrite = match request.invalid {
            Invalid::Nan if !needs.computes => Invalid::Nan,
            Invalid::Zero | Invalid::Nan if request.sums() || request.sqrt => Invalid::Zero,

            _ => Invalid::Keep,
        };
        let zeroes_invalid =
            needs.computes || request.sums() || request.sqrt || request.invalid != Invalid::Keep;
        let tracks_validity = needs.validity || overwrite != Invalid::Keep;
        let is_complex = stored.kind() == 'c' || dtype.kind() == 'c';
        ensure!(
            !(is_complex && (zeroes_invalid || tracks_validity)),
            Request,
            "complex frames can only be cropped and turned"
        );
        ensure!(
            overwrite != Invalid::Nan || !dtype.is_integer(),
            Request,
            [Remedy::set("dtype", "float32", "has")],
            "{dtype} has no NaN for invalid pixels"
        );
        if let Some(mask) = &request.mask {
            let (shape, frame_shape) = (mask.shape(), selection.stack.frame_shape());
            ensure!(
                shape == frame_shape.map(|len| len as usize),
                Request,
                "the mask has the shape {shape:?}, but the frames have {frame_shape:?}"
            );
        }
        let mut job = Self {
            selection: selection.clone(),
            needs,
            frames: frames.clone(),
            group: request.sum_frames,
            bin: request.bin,
            window: *window,
            shape: window.map(|side| (side.len / request.bin) as usize),
            orientation: if needs.computes { Orientation::default() } else { request.orientation },
            decoded: if request.sums() { stored } else { roots.unwrap_or(dtype) },
            roots,
            dtype,
            zeroes_invalid,
            tracks_validity,
            overwrite,
            tiling: Tiling::default(),
            cached: None,
            keeps: Arc::default(),
            done: Arc::default(),
        };
        job.tiling = Tiling::of(&job);
        Ok(job)
    }

    pub fn stack(&self) -> &Stack {
        &self.selection.stack.0
    }

    pub fn threads(&self) -> usize {
        self.selection.threads
    }

    /// The number of output frames.
    pub fn len(&self) -> u64 {
        self.frames.len() / self.group
    }

    pub fn pixels(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// Whether frames can be decoded straight into the output.
    pub fn is_plain(&self) -> bool {
        let is_prepared = self.selection.request.sums()
            || self.roots.is_some()
            || self.orientation != Orientation::default();
        !(self.needs.computes || is_prepared || self.tracks_validity || self.cached.is_some())
    }

    /// The same job for some of its output frames, in any order.
    pub fn subset(&self, positions: &[u64]) -> Self {
        let pick = |list: &FrameList, group: u64| {
            Arc::new(list.pick(positions.iter().map(|at| at * group..(at + 1) * group)))
        };
        let cached = self.cached.as_ref().map(|(entry, list)| (entry.clone(), pick(list, 1)));
        Self { frames: pick(&self.frames, self.group), cached, ..self.clone() }
    }

    /// The same job, with its progress counted from 0.
    pub fn restarted(&self) -> Self {
        Self { done: Arc::default(), ..self.clone() }
    }

    /// Reports a finished unit.
    pub fn advance(&self, unit: &Unit) -> Result<()> {
        let Some(observer) = &self.selection.observer else { return Ok(()) };
        let frames = if unit.rows.end == self.shape[0] {
            (unit.frames.end - unit.frames.start) * self.group
        } else {
            0
        };
        let bytes_per_frame = self.window[0].len * self.window[1].len * self.stack().dtype.size() as u64;
        let progress = Progress {
            done: self.done.fetch_add(frames, Relaxed) + frames,
            total: self.selection.settle()?.frames.len(),
            bytes_per_frame,
        };
        ensure!(observer(progress).is_continue(), Cancelled, "the read was cancelled");
        Ok(())
    }

    pub fn markers(&self, series: &Series) -> Result<MarkerRule> {
        let matters = self.zeroes_invalid
            || self.tracks_validity
            || !(self.decoded.holds(self.stack().dtype)
                || self.decoded.size() >= 4 && !self.decoded.is_integer());
        Ok(match self.selection.request.markers {
            Some(true) => MarkerRule::All,
            Some(false) => MarkerRule::None,
            None if matters && self.stack().detector(series)?.is_photon_counting => MarkerRule::All,
            None => MarkerRule::ByStorage,
        })
    }

    /// The masks of one series, joined and cut to the window. One worker reads them while the others wait.
    pub fn keep(&self, series: &Arc<Series>) -> Result<Arc<Keep>> {
        let slot = lock(&self.keeps).entry(Arc::as_ptr(series).addr()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(keep) = slot.upgrade() {
            return Ok(keep);
        }
        let (request, [rows, columns]) = (&self.selection.request, self.window);
        let flags = request
            .uses_file_mask
            .then(|| self.stack().mask_flags(series, [rows.inside, columns.inside]))
            .transpose()?
            .flatten();
        let mut keep = Keep::new();
        if flags.is_some() || request.mask.is_some() {
            keep = zeroed((rows.len * columns.len) as usize)?;
            let width = columns.inside.count as usize;
            for (i, row) in keep
                .chunks_mut(columns.len as usize)
                .skip(rows.before as usize)
                .take(rows.inside.count as usize)
                .enumerate()
            {
                let row = &mut row[columns.before as usize..][..width];
                match &flags {
                    Some(flags) => {
                        vectorised!(for (keep, flags) in row.iter_mut().zip(&flags[i * width..]) {
                            *keep = u8::from(!is_flagged(*flags));
                        })
                    }
                    None => row.fill(1),
                }
                if let Some(mask) = &request.mask {
                    let mask = mask.row(rows.inside.at(i as u64) as usize);
                    row.iter_mut()
                        .enumerate()
                        .for_each(|(j, keep)| *keep &= u8::from(!mask[columns.inside.at(j as u64) as usize]));
                }
            }
        }
        let keep = Arc::new(keep);
        *slot = Arc::downgrade(&keep);
        Ok(keep)
    }
}
