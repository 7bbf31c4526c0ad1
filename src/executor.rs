//! Runs units of work on a rayon pool, and hands their results on in order.
//!
//! The pool lives for one call. So there is no global state, and a forked child can read too.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::error::{Error, Result, error};
use crate::limits::Limits;
use crate::lock::lock;

static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

const MOST_THREADS: usize = 1024;

/// Each thread after the first needs this much of a limited address space.
///
/// A thread's stack takes 2 MiB, and glibc reserves 64 MiB for its allocations, or twice that for a moment.
/// The rest is for its buffers and for the result.
const ADDRESS_SPACE_PER_THREAD: u64 = 256 << 20;

/// Besides one for each thread, this many results may wait for a slower one before them.
const MOST_SPARE_RESULTS: usize = 8;

/// How many threads to use when `wanted` are asked for; 0 asks for every core that the process may use.
pub fn threads(wanted: usize) -> usize {
    if wanted == 0 { *CORES } else { wanted.min(MOST_THREADS) }
}

/// How many threads may be started when `wanted` are.
///
/// Under a limit on memory there may be fewer. Threads that used it up would leave none for the small
/// allocations whose failure aborts a process.
pub fn affordable(wanted: usize) -> usize {
    if wanted > 0
        && let Some(limit) = memory_limit()
    {
        return wanted.min((limit / ADDRESS_SPACE_PER_THREAD) as usize);
    }
    wanted
}

/// The most that one thread holds so that deep chunks are decoded only once.
pub const MOST_HELD_BYTES: u64 = 1 << 30;

/// The memory that some work takes, which decides how many threads may do it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holding {
    pub by_each_thread: u64,
    /// The size of the result, if that stays in memory. The threads may together hold as much again.
    pub result: u64,
}

impl Holding {
    /// What [`in_order`] holds of results of this size, since as many may wait as are being made.
    pub fn in_order(result_bytes: u64) -> Self {
        Self { by_each_thread: result_bytes.saturating_mul(2), result: 0 }
    }

    /// The same, where each thread holds some more bytes.
    pub fn and(self, bytes: u64) -> Self {
        Self { by_each_thread: self.by_each_thread.saturating_add(bytes), ..self }
    }

    /// How many of the wanted threads fit in the limit. Two always do, unless they would hold a vast amount.
    pub fn threads(self, wanted: usize, limits: &Limits) -> usize {
        let fitting = limits.buffer_bytes.max(self.result) / self.by_each_thread.max(1);
        let least = if self.by_each_thread <= MOST_HELD_BYTES / 2 { 2 } else { 1 };
        wanted.min(fitting.max(least) as usize)
    }
}

/// The lower of the limits that `ulimit -v` and `ulimit -d` set, in bytes.
#[cfg(target_os = "linux")]
fn memory_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

#[cfg(not(target_os = "linux"))]
fn memory_limit() -> Option<u64> {
    None
}

/// Runs `work` on every unit, with one `W` for each thread.
pub fn for_each<U: Send, W: Default>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(&mut W, U) -> Result<()> + Sync,
) -> Result<()> {
    run(threads, &|_| usize::MAX, &mut units, &|worker, unit, ()| work(worker, unit), &mut |()| Ok(()))
}

/// Runs `work` on every unit to fill a reused `B`, and passes those to `consume` in the order of the units.
///
/// `how_many_fit` says how many results as large as one may be held at a time. The lowest answer so far counts.
/// Until there is a result, the answer for none does.
pub fn in_order<U: Send, W: Default, B: Default + Send>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(&mut W, U, &mut B) -> Result<()> + Sync,
    how_many_fit: impl Fn(Option<&B>) -> usize + Sync,
    mut consume: impl FnMut(&mut B) -> Result<()> + Send,
) -> Result<()> {
    let most_pending =
        |result: Option<&B>| how_many_fit(result).clamp(1, threads + threads.min(MOST_SPARE_RESULTS));
    run(threads, &most_pending, &mut units, &work, &mut consume)
}

/// Computes one value for each unit.
pub fn map<U: Send, R: Send>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(U) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    let work = |(): &mut (), unit, result: &mut Option<R>| {
        *result = Some(work(unit)?);
        Ok(())
    };
    run(threads, &|_| usize::MAX, &mut units, &work, &mut |result| {
        results.extend(result.take());
        Ok(())
    })?;
    Ok(results)
}

type Units<'a, U> = dyn Iterator<Item = U> + Send + 'a;
type Work<'a, W, U, B> = dyn Fn(&mut W, U, &mut B) -> Result<()> + Sync + 'a;
type MostPending<'a, B> = dyn Fn(Option<&B>) -> usize + Sync + 'a;
type Consume<'a, B> = dyn FnMut(&mut B) -> Result<()> + Send + 'a;

/// Runs the units, of which at most `most_pending` are started but not yet consumed at any time.
fn run<U: Send, W: Default, B: Default + Send>(
    threads: usize,
    most_pending: &MostPending<B>,
    units: &mut Units<U>,
    work: &Work<W, U, B>,
    consume: &mut Consume<B>,
) -> Result<()> {
    // A look at the first units avoids starting threads that would find nothing to do.
    let first_units: Vec<U> = units.take(threads).collect();
    let extra_threads = affordable(first_units.len().saturating_sub(1));
    let mut units = first_units.into_iter().chain(units);

    let queue = Queue {
        state: Mutex::new(State {
            units: &mut units,
            consumed: 0,
            pending: VecDeque::new(),
            spare: Vec::new(),
            consume: Some(consume),
            failure: None,
            room: most_pending(None),
            is_room_measured: false,
        }),
        has_room: Condvar::new(),
        most_pending,
    };
    if extra_threads >= *CORES {
        // The idle threads of a pool spin, which costs more than the work where they outnumber the cores.
        thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, || queue.serve(work)).ok();
            let helpers: Vec<_> = (0..extra_threads).map_while(start).collect();
            queue.serve(work);
            helpers
                .into_iter()
                .try_for_each(|helper| helper.join())
                .unwrap_or_else(|panic| resume_unwind(panic));
        });
    } else if extra_threads > 0
        && let Ok(pool) = rayon::ThreadPoolBuilder::new().num_threads(extra_threads).build()
    {
        pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| queue.serve(work));
            queue.serve(work);
        });
    } else {
        // The caller also does all the work where the system denies it threads.
        queue.serve(work);
    }
    match lock(&queue.state).failure.take() {
        Some(failure) => Err(failure.error),
        None => Ok(()),
    }
}

/// What the threads of one call share.
struct Queue<'a, U, B> {
    state: Mutex<State<'a, U, B>>,
    /// Threads wait on this while too many units are pending.
    has_room: Condvar,
    most_pending: &'a MostPending<'a, B>,
}

struct State<'a, U, B> {
    /// These units are not started yet.
    units: &'a mut Units<'a, U>,
    /// How many results were consumed, which is also the number of the first pending unit.
    consumed: usize,
    /// Each unit that is started but not consumed has a place here, which is empty until its result is ready.
    pending: VecDeque<Option<B>>,
    /// Results that were consumed are kept, so that later units can reuse their memory.
    spare: Vec<B>,
    /// A thread takes this out while it consumes, so that no other does.
    consume: Option<&'a mut Consume<'a, B>>,
    failure: Option<Failure>,
    /// How many units may be pending.
    room: usize,
    /// Until the first result is there, `room` is a guess, which that result may raise. Later ones only lower it.
    is_room_measured: bool,
}

struct Failure {
    unit_number: usize,
    error: Error,
}

type Locked<'lock, 'a, U, B> = MutexGuard<'lock, State<'a, U, B>>;

impl<U, B> State<'_, U, B> {
    /// Keeps the error of the earliest unit, so that any number of threads report the same one.
    fn fail(&mut self, unit_number: usize, error: Error) {
        if self.failure.as_ref().is_none_or(|earliest| unit_number < earliest.unit_number) {
            self.failure = Some(Failure { unit_number, error });
        }
    }

    /// Takes the first pending result, if it is ready and no earlier unit has failed.
    fn take_next_result(&mut self) -> Option<B> {
        if self.failure.as_ref().is_some_and(|failure| failure.unit_number <= self.consumed) {
            return None;
        }
        self.pending.front_mut()?.take()
    }
}

impl<'a, U, B: Default> Queue<'a, U, B> {
    /// Does one thread's share. However it ends, even by a panic, the others do not go on waiting for it.
    fn serve<W: Default>(&self, work: &Work<W, U, B>) {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.work_until_done(work)));
        if outcome.is_err() {
            lock(&self.state).fail(0, error!(Cancelled, "a thread panicked"));
        }
        self.has_room.notify_all();
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
    }

    fn work_until_done<W: Default>(&self, work: &Work<W, U, B>) {
        let mut worker = W::default();
        let mut state = lock(&self.state);
        loop {
            while state.failure.is_none() && state.pending.len() >= state.room {
                state = self.has_room.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
            if state.failure.is_some() {
                return;
            }
            let Some(unit) = state.units.next() else { return };
            let unit_number = state.consumed + state.pending.len();
            let mut result = state.spare.pop().unwrap_or_default();
            state.pending.push_back(None);

            drop(state);
            let outcome = work(&mut worker, unit, &mut result);
            let room = (self.most_pending)(Some(&result));
            state = lock(&self.state);

            if !state.is_room_measured && room > state.room {
                state.room = room;
                self.has_room.notify_all();
            }
            state.is_room_measured = true;
            state.room = state.room.min(room);
            let place = unit_number - state.consumed;
            match outcome {
                Ok(()) => state.pending[place] = Some(result),
                Err(error) => state.fail(unit_number, error),
            }
            state = self.consume_ready_results(state);
        }
    }

    /// Whichever thread finds the consumer idle feeds it all that is ready, while the others go on working.
    fn consume_ready_results<'lock>(
        &'lock self,
        mut state: Locked<'lock, 'a, U, B>,
    ) -> Locked<'lock, 'a, U, B> {
        let Some(consume) = state.consume.take() else { return state };
        while let Some(mut result) = state.take_next_result() {
            drop(state);
            let outcome = consume(&mut result);
            state = lock(&self.state);

            if let Err(error) = outcome {
                let unit_number = state.consumed;
                state.fail(unit_number, error);
            }
            if state.pending.len() >= state.room {
                self.has_room.notify_all();
            }
            state.pending.pop_front();
            state.consumed += 1;
            state.spare.push(result);
        }
        state.consume = Some(consume);
        state
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
    use std::time::{Duration, Instant};

    use super::*;
    use crate::error::bail;

    /// Holds a unit back until another has got somewhere, which fixes the order of two events.
    fn wait_for(flag: &AtomicBool) {
        let start = Instant::now();
        while !flag.load(SeqCst) {
            assert!(start.elapsed() < Duration::from_secs(60), "the other unit never ran");
            std::thread::yield_now();
        }
    }

    /// A worker that raises a flag when its thread leaves, by which time its failure is on record.
    #[derive(Default)]
    struct Leaver(Option<&'static AtomicBool>);

    impl Drop for Leaver {
        fn drop(&mut self) {
            if let Some(flag) = self.0 {
                flag.store(true, SeqCst);
            }
        }
    }

    #[test]
    fn results_come_in_order() {
        for threads in [1, 2, 7] {
            let squares = map(threads, 0..500, |unit| Ok(unit * unit)).unwrap();
            assert_eq!(squares, Vec::from_iter((0..500).map(|unit| unit * unit)));
        }
    }

    #[test]
    fn the_earliest_error_wins_although_a_later_one_comes_first() {
        static HAS_FAILED: AtomicBool = AtomicBool::new(false);
        let outcome = for_each(4, 0..100, |worker: &mut Leaver, unit| {
            match unit {
                3 => wait_for(&HAS_FAILED),
                5 => worker.0 = Some(&HAS_FAILED),
                _ => return Ok(()),
            }
            bail!(Damaged, "unit {unit}")
        });
        assert_eq!(outcome.unwrap_err().reason(), "unit 3");
    }

    #[test]
    fn an_earlier_error_of_the_consumer_wins_too() {
        static HAS_FAILED: AtomicBool = AtomicBool::new(false);
        let work = |worker: &mut Leaver, unit, (): &mut ()| -> Result<()> {
            if unit == 1 {
                worker.0 = Some(&HAS_FAILED);
                bail!(Damaged, "the work");
            }
            wait_for(&HAS_FAILED);
            Ok(())
        };
        let outcome = in_order(2, 0..2, work, |_| usize::MAX, |()| bail!(Io, "the consumer"));
        assert_eq!(outcome.unwrap_err().reason(), "the consumer");
    }

    #[test]
    fn an_error_ends_the_work_after_all_that_came_before_it() {
        for threads in [1, 4] {
            let work = |(): &mut (), unit, result: &mut usize| {
                if unit == 10 {
                    bail!(Damaged, "unit {unit}");
                }
                *result = unit;
                Ok(())
            };
            let mut consumed = Vec::new();
            let outcome = in_order(
                threads,
                0..,
                work,
                |_| usize::MAX,
                |&mut unit| {
                    consumed.push(unit);
                    Ok(())
                },
            );
            assert_eq!(outcome.unwrap_err().reason(), "unit 10");
            assert_eq!(consumed, Vec::from_iter(0..10));
        }
    }

    #[test]
    fn no_more_results_are_held_than_fit() {
        let held = AtomicUsize::new(0);
        let work = |(): &mut (), _, (): &mut ()| {
            assert!(held.fetch_add(1, SeqCst) < 3);
            Ok(())
        };
        let how_many_fit = |result: Option<&()>| if result.is_some() { 3 } else { 2 };
        let consume = |(): &mut ()| {
            std::thread::yield_now();
            held.fetch_sub(1, SeqCst);
            Ok(())
        };
        in_order(8, 0..500, work, how_many_fit, consume).unwrap();
    }

    /// The units never end, and the other threads wait for room behind the one that panics.
    #[test]
    fn a_panic_reaches_the_caller_and_leaves_no_thread_waiting() {
        for threads in [1, 4] {
            for panics_in_work in [true, false] {
                let started = AtomicUsize::new(0);
                let work = |(): &mut (), unit: usize, result: &mut usize| {
                    started.fetch_add(1, SeqCst);
                    if panics_in_work && unit == 2 {
                        panic!("on purpose");
                    }
                    *result = unit;
                    Ok(())
                };
                let consume = |&mut unit: &mut usize| if unit == 2 { panic!("on purpose") } else { Ok(()) };
                let outcome =
                    catch_unwind(AssertUnwindSafe(|| in_order(threads, 0.., work, |_| usize::MAX, consume)));
                assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&"on purpose"));
                assert!(
                    started.into_inner() <= 2 + 2 * threads,
                    "more units than may be pending were started"
                );
            }
        }
    }
}
