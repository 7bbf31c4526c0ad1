//! Batches of frames, decoded ahead of the caller in bounded memory.

use std::marker::PhantomData;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, Weak};

use ndarray::{ArrayView3, ArrayViewMut3};

use super::job::Job;
use crate::buffer::{Buffer, Values};
use crate::dtype::{Dtype, Element};
use crate::error::{Result, ensure};
use crate::lock::lock;

/// How many batches wait for the caller, beside the one being decoded.
const AHEAD: usize = 1;
/// A buffer is kept for each of those, for the one being decoded and for the one that the caller has.
const MOST_SPARES: usize = AHEAD + 2;

/// The memory of batches that were dropped, which later ones reuse.
type Spares = Mutex<Vec<Buffer>>;

/// An iterator that decodes up to two batches ahead on other threads.
/// See [`Selection::batches`](crate::Selection::batches).
///
/// After an error it goes on with the next batch, unless [`retry`](Self::retry) is called. It can be dropped
/// at any time.
pub struct Batches<T> {
    current: Epoch,
    seed: Option<u64>,
    sample: Option<u64>,
    epoch: u64,
    /// The number of the next batch.
    next: u64,
    /// What the producer delivers, from the next batch on.
    ahead: Option<Mutex<Receiver<Result<Batch<()>>>>>,
    element: PhantomData<fn() -> T>,
}

/// How to make each batch of one epoch.
#[derive(Clone)]
struct Epoch {
    job: Job,
    /// How many frames a full batch has.
    len: u64,
    /// The positions of the frames, unless they are all in order.
    order: Option<Arc<[u64]>>,
    spares: Arc<Spares>,
}

impl Epoch {
    fn frames(&self) -> u64 {
        self.order.as_ref().map_or(self.job.plan.len(), |order| order.len() as u64)
    }

    /// How many batches it has.
    fn count(&self) -> u64 {
        self.frames().div_ceil(self.len)
    }

    fn make(&self, number: u64) -> Result<Batch<()>> {
        let first = number * self.len;
        let range = first..self.frames().min(first.saturating_add(self.len));
        let positions: Vec<u64> =
            range.map(|at| self.order.as_ref().map_or(at, |order| order[at as usize])).collect();
        let job = self.job.subset(&positions);
        let plan = &job.plan;
        let mut buffer = lock(&self.spares).pop().unwrap_or_default();
        job.read_into(buffer.resize(positions.len().saturating_mul(plan.output_bytes()))?, &mut [])?;
        let [rows, columns] = plan.output_shape();
        Ok(Batch {
            values: Values::new(plan.dtype, &[positions.len(), rows, columns], buffer),
            frame_numbers: plan.frame_numbers(),
            spares: Arc::downgrade(&self.spares),
            element: PhantomData,
        })
    }
}

impl<T> Batches<T> {
    pub(crate) fn new(job: Job, len: usize) -> Result<Self> {
        ensure!(len > 0, Request, "a batch needs at least one frame");
        let current = Epoch { job, len: len as u64, order: None, spares: Arc::default() };
        Ok(Self { current, seed: None, sample: None, epoch: 0, next: 0, ahead: None, element: PhantomData })
    }

    /// Takes the frames in a random order, which the seed and the epoch decide.
    #[must_use]
    pub fn shuffle(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self.set_epoch(self.epoch);
        self
    }

    /// Takes only `count` frames in each epoch: the first of the shuffled order, so a random sample of them.
    #[must_use]
    pub fn sample(mut self, count: u64, seed: u64) -> Self {
        self.sample = Some(count);
        self.shuffle(seed)
    }

    /// Starts the next epoch.
    pub fn restart(&mut self) {
        self.set_epoch(self.epoch.wrapping_add(1));
    }

    /// Starts a given epoch. The first is 0.
    pub fn set_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
        self.next = 0;
        self.ahead = None;
        self.current.job = self.current.job.restarted();
        self.current.order = self.seed.map(|seed| {
            let mut order: Vec<u64> = (0..self.current.job.plan.len()).collect();
            // The seed is scrambled first, so that one seed's epochs are not those of its neighbours.
            let scrambled = fastrand::Rng::with_seed(seed).u64(..);
            fastrand::Rng::with_seed(scrambled ^ epoch).shuffle(&mut order);
            order.truncate(self.sample.map_or(usize::MAX, |count| count as usize));
            order.into()
        });
    }

    /// Makes the last batch the next one again, to try it once more after an error.
    pub fn retry(&mut self) {
        self.next = self.next.saturating_sub(1);
        self.ahead = None;
    }

    /// Starts a producer, which ends after an error or when nobody listens. None where threads are denied.
    fn produce(&self) -> Option<Mutex<Receiver<Result<Batch<()>>>>> {
        let epoch = self.current.clone();
        let first = self.next;
        let (sender, receiver) = sync_channel(AHEAD);
        let producer = move || {
            for batch in (first..epoch.count()).map(|number| epoch.make(number)) {
                let has_failed = batch.is_err();
                if sender.send(batch).is_err() || has_failed {
                    return;
                }
            }
        };
        std::thread::Builder::new()
            .name("h5frames-batches".into())
            .spawn(producer)
            .ok()
            .map(|_| receiver.into())
    }
}

impl<T> Iterator for Batches<T> {
    type Item = Result<Batch<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.next >= self.current.count() {
            return None;
        }
        self.ahead = self.ahead.take().or_else(|| self.produce());
        // Without a producer, the caller's thread does the work.
        let batch = self
            .ahead
            .as_ref()
            .and_then(|ahead| lock(ahead).recv().ok())
            .unwrap_or_else(|| self.current.make(self.next));
        self.next += 1;
        if batch.is_err() {
            self.ahead = None;
        }
        Some(batch.map(Batch::typed))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = (self.current.count() - self.next) as usize;
        (left, Some(left))
    }
}

impl<T> ExactSizeIterator for Batches<T> {}

impl<T> std::fmt::Debug for Batches<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches")
            .field("epoch", &self.epoch)
            .field("left", &self.len())
            .finish_non_exhaustive()
    }
}

/// Some prepared frames. Their memory is reused only once the batch is dropped.
#[derive(Debug)]
pub struct Batch<T> {
    values: Values,
    frame_numbers: Vec<u64>,
    spares: Weak<Spares>,
    element: PhantomData<fn() -> T>,
}

impl<T> Batch<T> {
    /// The number in the stack of each of its frames.
    pub fn frame_numbers(&self) -> &[u64] {
        &self.frame_numbers
    }

    /// Its frames, as `[frames, rows, columns]`.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The same, to change them in place.
    pub fn values_mut(&mut self) -> &mut Values {
        &mut self.values
    }

    fn take_values(&mut self) -> Values {
        std::mem::replace(&mut self.values, Values::new(Dtype::U8, &[0], Buffer::default()))
    }

    fn typed<U>(mut self) -> Batch<U> {
        let frame_numbers = std::mem::take(&mut self.frame_numbers);
        let spares = std::mem::take(&mut self.spares);
        Batch { values: self.take_values(), frame_numbers, spares, element: PhantomData }
    }
}

impl<T: Element> Batch<T> {
    fn shape(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.values.shape()[axis])
    }

    /// Its frames as an array.
    pub fn view(&self) -> ArrayView3<'_, T> {
        ArrayView3::from_shape(self.shape(), bytemuck::cast_slice(self.values.as_bytes()))
            .expect("the batch has its own shape")
    }

    /// The same, to change them in place.
    pub fn view_mut(&mut self) -> ArrayViewMut3<'_, T> {
        ArrayViewMut3::from_shape(self.shape(), bytemuck::cast_slice_mut(self.values.as_bytes_mut()))
            .expect("the batch has its own shape")
    }
}

impl<T> Drop for Batch<T> {
    fn drop(&mut self) {
        if let Some(spares) = self.spares.upgrade()
            && let mut spares = lock(&spares)
            && spares.len() < MOST_SPARES
        {
            spares.push(self.take_values().into_buffer());
        }
    }
}
