//! Runs units of work on a rayon pool, and hands their results on in order.
//!
//! The pool lives for one call. So there is no global state, and a forked child can read too.

use std::collections::VecDeque;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use crate::error::{Error, Result, error};
use crate::lock::lock;

/// How many threads to use when `wanted` are asked for; 0 asks for every core that the process may use.
pub fn threads(wanted: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    if wanted == 0 { *CORES } else { wanted.min(1024) }
}

/// Runs `work` on every unit, with one `W` for each thread.
pub fn for_each<U: Send, W: Default>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(&mut W, U) -> Result<()> + Sync,
) -> Result<()> {
    run(threads, usize::MAX, &mut units, &|worker, unit, ()| work(worker, unit), &mut |()| Ok(()))
}

/// Runs `work` on every unit to fill a reused `B`, and passes those to `consume` in the order of the units.
pub fn in_order<U: Send, W: Default, B: Default + Send>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(&mut W, U, &mut B) -> Result<()> + Sync,
    mut consume: impl FnMut(&mut B) -> Result<()> + Send,
) -> Result<()> {
    run(threads, threads + threads.min(8), &mut units, &work, &mut consume)
}

/// Computes one value for each unit.
pub fn map<U: Send, R: Send>(
    threads: usize,
    mut units: impl Iterator<Item = U> + Send,
    work: impl Fn(U) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    let work = |(): &mut (), unit, result: &mut Option<R>| work(unit).map(|value| *result = Some(value));
    run(threads, usize::MAX, &mut units, &work, &mut |result| {
        results.extend(result.take());
        Ok(())
    })?;
    Ok(results)
}

struct State<I, B, C> {
    units: I,
    consumed: usize,
    /// One for each unit that is started but not consumed.
    results: VecDeque<Option<B>>,
    free: Vec<B>,
    /// Absent while a thread is consuming.
    consume: Option<C>,
    /// That of the earliest unit, so that the same error is reported with any number of threads.
    failure: Option<(usize, Error)>,
}

impl<I, B, C> State<I, B, C> {
    fn fail(&mut self, number: usize, error: Error) {
        if self.failure.as_ref().is_none_or(|(earliest, _)| number < *earliest) {
            self.failure = Some((number, error));
        }
    }
}

/// At most `ahead` units are started but not yet consumed.
fn run<U: Send, W: Default, B: Default + Send>(
    threads: usize,
    ahead: usize,
    units: &mut (dyn Iterator<Item = U> + Send),
    work: &(dyn Fn(&mut W, U, &mut B) -> Result<()> + Sync),
    consume: &mut (dyn FnMut(&mut B) -> Result<()> + Send),
) -> Result<()> {
    let first: Vec<U> = units.take(threads).collect();
    let helpers = first.len().saturating_sub(1);
    let units: &mut (dyn Iterator<Item = U> + Send) = &mut first.into_iter().chain(units);

    let state = Mutex::new(State {
        units,
        consumed: 0,
        results: VecDeque::new(),
        free: Vec::new(),
        consume: Some(consume),
        failure: None,
    });
    let progress = Condvar::new();
    let take_turns = || {
        let mut worker = W::default();
        let mut guard = lock(&state);
        loop {
            let is_full =
                |state: &mut State<_, _, _>| state.failure.is_none() && state.results.len() >= ahead;
            guard = progress.wait_while(guard, is_full).unwrap_or_else(PoisonError::into_inner);
            let Some(unit) = guard.failure.is_none().then(|| guard.units.next()).flatten() else { return };
            let (number, mut result) =
                (guard.consumed + guard.results.len(), guard.free.pop().unwrap_or_default());
            guard.results.push_back(None);
            drop(guard);
            let outcome = work(&mut worker, unit, &mut result);
            guard = lock(&state);
            let at = number - guard.consumed;
            match outcome {
                Ok(()) => guard.results[at] = Some(result),
                Err(error) => guard.fail(number, error),
            }
            // Whoever finds the consumer idle feeds it all that is ready; the others carry on decoding.
            let Some(consume) = guard.consume.take() else { continue };
            while let (number, true) = (guard.consumed, guard.failure.is_none())
                && let Some(mut result) = guard.results.front_mut().and_then(Option::take)
            {
                drop(guard);
                let outcome = consume(&mut result);
                guard = lock(&state);
                outcome.unwrap_or_else(|error| guard.fail(number, error));
                if guard.results.len() >= ahead {
                    progress.notify_all();
                }
                guard.results.pop_front();
                guard.consumed += 1;
                guard.free.push(result);
            }
            guard.consume = Some(consume);
        }
    };
    // However a thread leaves, even by a panic in a callback, the others must not go on waiting for it.
    let take_turns = || {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&take_turns));
        if outcome.is_err() {
            lock(&state).fail(0, error!(Cancelled, "a thread panicked"));
        }
        progress.notify_all();
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    };
    // Where threads are denied, the caller does all the work.
    match (helpers > 0).then(|| rayon::ThreadPoolBuilder::new().num_threads(helpers).build()) {
        Some(Ok(pool)) => pool.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, _| take_turns());
            take_turns();
        }),
        _ => take_turns(),
    }
    lock(&state).failure.take().map_or(Ok(()), |(_, error)| Err(error))
}
