//! The sink that keeps every pixel: into an array, into the caller's memory, or as a stream.

use std::ops::Range;

use ndarray::{Array3, ArrayViewMut3, Ix3};

use super::job::{Job, Needs};
use super::list::Frames;
use super::selection::Selection;
use super::tiling::{MOST_BYTES, Unit};
use super::worker::Worker;
use crate::buffer::{self, Buffer, Values, prepare_output};
use crate::dtype::{Dtype, Element};
use crate::error::{Result, ensure, error};
use crate::executor;

/// Threads that first touch the same huge page both clear one, so a unit of a large output spans several.
const FRESH_BYTES: u64 = 8 << 20;
/// The most that a stream holds so as to decode deep, tiled chunks only once.
const MOST_DEEP_BYTES: u64 = 1 << 30;

impl Selection {
    pub(super) fn dense_job(&self, dtype: Dtype, validity: bool) -> Result<Job> {
        Job::new(self, Needs { dtype: Some(dtype), validity, computes: false, depth: false })
    }

    /// Reads the frames into a new array of `(frames, rows, columns)`.
    pub fn read<T: Element>(&self) -> Result<Array3<T>> {
        let [frames, rows, columns] = self.shape()?.map(|len| len as usize);
        let mut array = buffer::array(Ix3(frames, rows, columns))?;
        self.read_into(array.view_mut())?;
        Ok(array)
    }

    /// Reads the frames into the caller's memory, which must have the [`shape`](Self::shape), in row-major order.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mut frames = ndarray::Array3::<f32>::zeros((16, 64, 64));
    /// scan.select().window([431, 566], [64, 64]).read_into(frames.view_mut())?;
    /// assert!(frames.sum() > 0.0);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn read_into<T: Element>(&self, out: ArrayViewMut3<T>) -> Result<()> {
        let shape = self.shape()?.map(|len| len as usize);
        ensure!(
            out.shape() == shape,
            Request,
            "the output has the shape {:?}, but the selection has {shape:?}",
            out.shape()
        );
        let out = out
            .into_slice()
            .ok_or_else(|| error!(Request, "the output is not contiguous in row-major order"))?;
        self.dense_job(T::DTYPE, false)?.read_into(bytemuck::cast_slice_mut(out), None)
    }

    /// Reads the frames as the [`output_dtype`](Self::output_dtype).
    pub fn read_values(&self) -> Result<Values> {
        let mut values = Values::zeroed(self.output_dtype(), &self.shape()?.map(|len| len as usize))?;
        self.read_into_bytes(values.as_bytes_mut(), None)?;
        Ok(values)
    }

    /// Reads the frames as the [`output_dtype`](Self::output_dtype) into the caller's aligned memory.
    ///
    /// `valid` gets one byte for each pixel: 1 if it is valid, and 0 if not.
    pub fn read_into_bytes(&self, out: &mut [u8], mut valid: Option<&mut [u8]>) -> Result<()> {
        let count = crate::limits::product(self.shape()?)?;
        prepare_output(out, self.output_dtype(), count)?;
        valid.as_deref_mut().map(|valid| prepare_output(valid, Dtype::U8, count)).transpose()?;
        self.dense_job(self.output_dtype(), valid.is_some())?.read_into(out, valid)
    }

    /// Passes the frames to `consume` in order, a few at a time in reused buffers, so that any scan fits in memory.
    ///
    /// It gets whole frames of the [`output_dtype`](Self::output_dtype) and, if `with_validity`, one byte for
    /// each pixel as in [`read_into_bytes`](Self::read_into_bytes).
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mut raw = Vec::new();
    /// scan.select().roi(0..10, 0..10).stream(false, |frames, _| Ok(raw.extend_from_slice(frames)))?;
    /// assert_eq!(raw.len(), 16 * 10 * 10 * 4);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn stream(
        &self,
        with_validity: bool,
        mut consume: impl FnMut(&[u8], &[u8]) -> Result<()> + Send,
    ) -> Result<()> {
        self.dense_job(self.output_dtype(), with_validity)?.stream(&mut consume)
    }
}

/// Some rows of one prepared frame. See [`Selection::for_each_band`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rows<'a> {
    /// The frame's position in the output.
    pub frame: u64,
    /// The row-major position in the frame of the first value.
    pub first: usize,
    /// Aligned values of the [`output_dtype`](Selection::output_dtype).
    pub values: &'a [u8],
    /// 1 for each valid value and 0 for the others, if that was asked for.
    pub valid: &'a [u8],
}

impl Selection {
    /// Passes each band of rows to `visit` while it is in cache, on any thread and in any order.
    ///
    /// This is for a reduction of your own. It does not transpose, flip or shift.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering};
    ///
    /// let (scan, valid) = (h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?, AtomicUsize::new(0));
    /// scan.select().roi(510..514, 0..10).for_each_band(true, |rows| {
    ///     valid.fetch_add(rows.valid.iter().filter(|&&flag| flag == 1).count(), Ordering::Relaxed);
    ///     Ok(())
    /// })?;
    /// assert_eq!(valid.into_inner(), 16 * 2 * 10, "the gap starts at row 512");
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn for_each_band(
        &self,
        with_validity: bool,
        visit: impl Fn(Rows) -> Result<()> + Sync,
    ) -> Result<()> {
        ensure!(
            self.request.orientation == Default::default(),
            Request,
            "bands cannot be transposed, flipped or shifted"
        );
        let job = self.dense_job(self.output_dtype(), with_validity)?;
        executor::for_each(job.threads(), job.split_units(), |worker: &mut Worker, unit| {
            worker.run(&job, &unit, &mut |band| {
                let (first, len) = (band.rows.start * job.shape[1], band.rows.len() * job.shape[1]);
                let mut valid = band.valid.chunks(len).filter(|_| with_validity);
                let mut frames = band.frames.zip(band.values.chunks(len * job.dtype.size()));
                frames.try_for_each(|(frame, values)| {
                    visit(Rows { frame, first, values, valid: valid.next().unwrap_or_default() })
                })
            })
        })
    }

    /// Cuts the frames into blocks of about `bytes` of output that end between chunks, for separate workers.
    ///
    /// Each comes as its number of output frames and its stored frames.
    pub fn blocks(&self, bytes: u64) -> Result<Vec<(u64, Frames)>> {
        let mut selection = self.clone();
        selection.cache = None;
        let job = selection.dense_job(self.output_dtype(), false)?;
        let runs = job.runs_of((bytes / job.frame_bytes().max(1) as u64).max(1), u64::MAX);
        Ok(runs
            .map(|run| (run.end - run.start, job.frames.frames(run.start * job.group..run.end * job.group)))
            .collect())
    }
}

/// Takes the next values and their validity.
type Consume<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + Send + 'a;

/// One slice for each frame of a unit.
type Slices<'a> = Vec<&'a mut [u8]>;

impl Job {
    pub fn frame_bytes(&self) -> usize {
        self.pixels() * self.dtype.size()
    }

    pub fn read_into<'a>(&self, mut out: &'a mut [u8], valid: Option<&'a mut [u8]>) -> Result<()> {
        let mut valid = valid.unwrap_or_default();
        let least =
            (FRESH_BYTES / self.frame_bytes().max(1) as u64).min(self.len() / (16 * self.threads() as u64));
        let (row, size) = (self.shape[1], self.dtype.size());
        let units = self.runs(least, u64::MAX).flat_map(move |run| {
            let frames = |all: &mut &'a mut [u8], len: usize| -> Slices<'a> {
                run.clone().map_while(|_| all.split_off_mut(..len)).collect()
            };
            let (mut out, mut valid) =
                (frames(&mut out, self.frame_bytes()), frames(&mut valid, self.pixels()));
            self.row_split(&run).map(move |rows| {
                let take = |frames: &mut Slices<'a>, len: usize| -> Slices<'a> {
                    frames.iter_mut().filter_map(|frame| frame.split_off_mut(..len)).collect()
                };
                (
                    take(&mut out, rows.len() * row * size),
                    take(&mut valid, rows.len() * row),
                    Unit { frames: run.clone(), rows },
                )
            })
        });
        executor::for_each(self.threads(), units, |worker, (mut out, mut valid, unit)| {
            self.write(worker, &unit, &mut out, &mut valid)
        })
    }

    pub fn stream(&self, consume: &mut Consume) -> Result<()> {
        let most = |bytes: u64| bytes / self.frame_bytes().max(1) as u64;
        let resize = |frames: &Range<u64>, (values, valid): &mut (Buffer, Buffer)| {
            let count = (frames.end - frames.start) as usize;
            valid.resize(if self.needs.validity { count * self.pixels() } else { 0 })?;
            values.resize(count * self.frame_bytes()).map(drop)
        };
        if self.tiling.is_tiled && self.tiling.depth > most(MOST_BYTES).max(1) {
            // All threads share one large buffer, each with its own rows.
            let mut buffers = Default::default();
            return self.runs(1, most(MOST_DEEP_BYTES)).try_for_each(|run| {
                resize(&run, &mut buffers)?;
                self.subset(&run.collect::<Vec<_>>())
                    .read_into(buffers.0.get_mut(), Some(buffers.1.get_mut()))?;
                consume(buffers.0.get(), buffers.1.get())
            });
        }
        let work = |worker: &mut Worker, unit: Unit, buffers: &mut (Buffer, Buffer)| {
            resize(&unit.frames, buffers)?;
            let mut out: Slices = buffers.0.get_mut().chunks_mut(self.frame_bytes()).collect();
            self.write(
                worker,
                &unit,
                &mut out,
                &mut buffers.1.get_mut().chunks_mut(self.pixels()).collect::<Slices>(),
            )
        };
        executor::in_order(self.threads(), self.units(most(MOST_BYTES)), work, |(values, valid)| {
            consume(values.get(), valid.get())
        })
    }

    /// Writes a unit's rows of each of its frames.
    fn write(
        &self,
        worker: &mut Worker,
        unit: &Unit,
        out: &mut [&mut [u8]],
        valid: &mut [&mut [u8]],
    ) -> Result<()> {
        if self.is_plain() {
            worker.frames.require(self, unit.frames.clone())?;
            worker.frames.read(self, unit.frames.clone(), &unit.rows, out, None)?;
            return self.advance(unit);
        }
        worker.run(self, unit, &mut |band| {
            let rows = band.rows.start - unit.rows.start..band.rows.end - unit.rows.start;
            let place = |from: &[u8], to: &mut [&mut [u8]], size: usize| {
                let frames = to.iter_mut().skip((band.frames.start - unit.frames.start) as usize);
                for (from, to) in from.chunks_exact(rows.len() * self.shape[1] * size).zip(frames) {
                    self.orientation.place(from, size, rows.clone(), [unit.rows.len(), self.shape[1]], to);
                }
            };
            place(band.values, out, self.dtype.size());
            place(band.valid, valid, 1);
            Ok(())
        })
    }
}
