//! What a selection can be turned into.

use std::ffi::OsStr;

use ndarray::{Array2, Array3, ArrayViewMut3, Ix3};

use super::selection::Selection;
use crate::buffer::{self, Values, prepare_output};
use crate::dtype::{Dtype, Element, with_real};
use crate::engine::{Batches, Checkup, Depth, Job, Worker};
use crate::error::{Result, ensure, error};
use crate::executor::Holding;
use crate::limits::product;
use crate::reduce::{
    Band, Hits, Image, Measure, ReducedImage, Reduction, Rows, Sparse, SparseOptions, Stats,
};
use crate::request::{Frames, Invalid, Missing, Purpose, Request};
use crate::scan::Fault;

/// The results that keep every pixel.
impl Selection {
    fn dense_job(&self, dtype: Dtype, needs_validity: bool) -> Result<Job> {
        self.job(Purpose { dtype, needs_validity, computes: false }, Depth::Shallow)
    }

    /// Reads the frames into a new array of `(frames, rows, columns)`.
    pub fn read<T: Element>(&self) -> Result<Array3<T>> {
        let (frames, rows, columns) = self.dim()?;
        let mut array = buffer::array(Ix3(frames, rows, columns))?;
        self.read_into(array.view_mut())?;
        Ok(array)
    }

    /// Reads the frames into the caller's memory, which must have the [`dim`](Self::dim), in row-major order.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mut frames = ndarray::Array3::<f32>::zeros((16, 64, 64));
    /// scan.select().window([431, 566], [64, 64]).read_into(frames.view_mut())?;
    /// assert!(frames.sum() > 0.0);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn read_into<T: Element>(&self, out: ArrayViewMut3<T>) -> Result<()> {
        let dim = self.dim()?;
        ensure!(
            out.dim() == dim,
            Request,
            "the output has the shape {:?}, but the selection has {dim:?}",
            out.dim()
        );
        let out = out
            .into_slice()
            .ok_or_else(|| error!(Request, "the output is not contiguous in row-major order"))?;
        self.dense_job(T::DTYPE, false)?.read_into(bytemuck::cast_slice_mut(out), &mut [])
    }

    /// Reads the frames as the [`output_dtype`](Self::output_dtype).
    pub fn read_values(&self) -> Result<Values> {
        let mut values = Values::zeroed(self.output_dtype(), &<[usize; 3]>::from(self.dim()?))?;
        self.read_into_bytes(values.as_bytes_mut(), None)?;
        Ok(values)
    }

    /// Reads the frames as the [`output_dtype`](Self::output_dtype) into the caller's aligned memory.
    ///
    /// `valid` gets one byte for each pixel: 1 if it is valid, and 0 if not. No byte of either is looked at before
    /// it has been written.
    pub fn read_into_bytes(&self, out: &mut [u8], mut valid: Option<&mut [u8]>) -> Result<()> {
        let count = product(self.shape()?)?;
        prepare_output(out, self.output_dtype(), count)?;
        if let Some(valid) = &mut valid {
            prepare_output(valid, Dtype::U8, count)?;
        }
        self.dense_job(self.output_dtype(), valid.is_some())?.read_into(out, valid.unwrap_or_default())
    }

    /// Passes the frames to `consume` in order, a few at a time in reused buffers, so that any scan fits in memory.
    ///
    /// It gets whole frames of the [`output_dtype`](Self::output_dtype) and, if `with_validity`, one byte for
    /// each pixel as in [`read_into_bytes`](Self::read_into_bytes). They count only if the call succeeds: a file that
    /// was overwritten meanwhile is an error at the end.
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
        self.dense_job(self.output_dtype(), with_validity)?.stream(with_validity, &mut consume)
    }

    /// Passes the frames to `visit` a few rows at a time while those are in cache, on any thread and in any order.
    ///
    /// The values are bytes of the [`output_dtype`](Self::output_dtype), and are not transposed, flipped or shifted.
    /// To compute something from them, a [`Reducer`](crate::reduce::Reducer) is easier.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering};
    ///
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let valid = AtomicUsize::new(0);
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
        self.refuse_orientation()?;
        self.refuse_chosen_pixels()?;
        let job = self.dense_job(self.output_dtype(), with_validity)?;
        job.with_pass(Holding::default(), |pass| {
            pass.for_each(
                job.split_units().map(|unit| (unit, ())),
                |reader, worker: &mut Worker, unit, ()| {
                    worker.run(reader, &job, &unit, &mut |mut band| {
                        band.valid = if with_validity { band.valid } else { &[] };
                        Band::of(band, job.plan.shape[1]).each_frame().try_for_each(&visit)
                    })
                },
            )
        })
    }

    /// Iterates over batches of `len` frames; the last may be shorter.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let windows = scan.select().window([431, 566], [64, 64]).invalid(h5frames::Invalid::Zero);
    /// let mut batches = windows.batches::<f32>(5)?.shuffle(7);
    /// for _epoch in 0..2 {
    ///     for batch in &mut batches {
    ///         let batch = batch?;
    ///         assert_eq!(batch.view().dim(), (batch.frame_numbers().len(), 64, 64));
    ///     }
    ///     batches.restart();
    /// }
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn batches<T: Element>(&self, len: usize) -> Result<Batches<T>> {
        Batches::new(self.dense_job(T::DTYPE, false)?, len)
    }

    /// The same in the [`output_dtype`](Self::output_dtype), which only [`Batch::values`](crate::Batch::values) can show.
    pub fn untyped_batches(&self, len: usize) -> Result<Batches<()>> {
        Batches::new(self.dense_job(self.output_dtype(), false)?, len)
    }

    /// Cuts the frames into blocks of about `bytes` of output that end between chunks, for separate workers.
    ///
    /// Each comes as its number of output frames and its stored frames.
    pub fn blocks(&self, bytes: u64) -> Result<Vec<(u64, Frames)>> {
        let purpose = Purpose { dtype: self.output_dtype(), needs_validity: false, computes: false };
        let Job { plan, tiling, .. } = self.uncached_job(purpose, Depth::Shallow)?;
        let frames_per_block = (bytes / plan.frame_bytes().max(1) as u64).max(1);
        let runs = tiling.runs_of(&plan, frames_per_block, u64::MAX);
        let stored =
            |run| Frames::of_spans(&plan.scan, plan.frames.spans(plan.stored(&run)).map(|(_, span)| span));
        Ok(runs.map(|run| (run.end - run.start, stored(run))).collect())
    }
}

/// The results that are computed from the frames. None depends on the number of threads.
impl Selection {
    /// Makes one image of the prepared frames.
    ///
    /// Here [`dtype`](Self::dtype) and [`invalid`](Self::invalid) apply to the image, in which a pixel is valid
    /// if it is in any frame.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let mean = scan.select().reduce(h5frames::Reduction::Mean)?.to_array::<f64>()?;
    /// assert!(mean[[520, 0]].is_nan(), "row 520 lies between the modules");
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn reduce(&self, reduction: Reduction) -> Result<Values> {
        Ok(self.image(reduction, false)?.values)
    }

    /// The same, and which pixels of the image are valid.
    pub fn reduce_with_validity(&self, reduction: Reduction) -> Result<(Values, Array2<bool>)> {
        self.image(reduction, true).map(|image| (image.values, image.valid))
    }

    fn image(&self, reduction: Reduction, with_validity: bool) -> Result<ReducedImage> {
        with_real!(self.exact_dtype(), T => {
            let image = Image::<T>::new(reduction);
            self.run(if with_validity { image } else { image.without_validity() })
        })
    }

    /// The exact sum of the prepared frames, as a type that must hold it.
    pub fn sum<T: Element>(&self) -> Result<Array2<T>> {
        let image = self.clone().dtype(T::DTYPE).reduce(Reduction::Sum)?.to_array()?;
        Ok(image.into_dimensionality().expect("an image has two axes"))
    }

    /// Measures each prepared frame.
    ///
    /// ```
    /// let stats = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.select().stats()?;
    /// let [row, column] = stats.center_of_mass[0];
    /// assert!((row - 431.0).abs() < 10.0 && (column - 567.0).abs() < 10.0);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn stats(&self) -> Result<Stats> {
        with_real!(self.request().dtype().unwrap_or(self.exact_dtype()), T => self.run(Measure::<T>::new()))
    }

    /// Reads values that go with the frames, such as positions or a monitor, for the selected ones.
    ///
    /// `source` is `FILE::/path`, or a path that is read from each of the stack's files in turn. Either may be a
    /// pattern. Its leading axes hold one entry for each frame, and may end after the last selected one. The result is
    /// `[frames, values per frame]`; with [`sum_frames`](Self::sum_frames) it holds the mean of each group.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// assert_eq!(scan.select().frames(4..9).per_frame("/entry/sample/x")?.shape(), [5, 1]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn per_frame(&self, source: impl AsRef<OsStr>) -> Result<Values> {
        self.stack().scan.per_frame(source.as_ref(), self.frame_list()?, self.request().sum_frames as usize)
    }

    /// Finds the valid pixels above a threshold in each prepared frame. By default they get at least 32 bits.
    ///
    /// ```
    /// let scan = h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?;
    /// let hits = scan.select().sparse(&h5frames::SparseOptions::default())?;
    /// assert_eq!(hits.shape, [16, 1062 * 1028]);
    /// assert_eq!(hits.nnz() as u64, scan.select().stats()?.nonzero.iter().sum::<u64>());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn sparse(&self, options: &SparseOptions) -> Result<Sparse> {
        let [searched, kept] = self.sparse_dtypes();
        with_real!(searched, T => self.run(Hits::<T>::new(options).widening_to(kept)))
    }

    /// The same, with the entries passed on as they come.
    #[cfg(feature = "export")]
    pub(crate) fn stream_sparse(
        &self,
        options: &SparseOptions,
        entries: &mut crate::reduce::Entries,
    ) -> Result<crate::reduce::SparseOutline> {
        let [searched, kept] = self.sparse_dtypes();
        with_real!(searched, T => self.run(Hits::<T, _>::into_sink(options, entries).widening_to(kept)))
    }

    /// The type in which frames are searched, and the type of the entries.
    ///
    /// SciPy has no float16, and its products wrap around in a narrow type. No entry is NaN.
    fn sparse_dtypes(&self) -> [Dtype; 2] {
        match self.clone().invalid(Invalid::Keep).output_dtype() {
            Dtype::F16 => [Dtype::F32; 2],
            dtype if self.request().dtype().is_some() => [dtype; 2],
            dtype => [dtype, Dtype::of(dtype.kind(), dtype.size().max(size_of::<u32>())).unwrap_or(dtype)],
        }
    }

    /// Decodes the whole of each selected frame, and lists those that are missing or damaged.
    ///
    /// ```
    /// assert!(h5frames::FrameStack::open("fixtures/eiger/scan_master.h5")?.select().check()?.is_empty());
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn check(&self) -> Result<Vec<Fault>> {
        Ok(self.checkup()?.faults)
    }

    /// The same, and it also lists the frames that hold nothing but the fill value.
    pub fn checkup(&self) -> Result<Checkup> {
        let whole = self.with_request(Request {
            sum_frames: 1,
            missing: Missing::Error,
            dark: None,
            flat: None,
            ..self.request().unprepared()
        });
        let purpose = Purpose { dtype: self.stack().dtype(), needs_validity: false, computes: false };
        whole.uncached_job(purpose, Depth::Shallow)?.check()
    }
}
