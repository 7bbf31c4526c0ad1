//! Threads for work that mostly waits, started only as they are needed.
//!
//! One is started whenever all the others are busy. So their number follows how long the work waits, and not the
//! number of cores.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, Scope};

use crate::lock::lock;

type Errand<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// Dropping it discards the errands that have not begun, and lets the threads end.
pub struct Errands<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    shared: Arc<Shared<'scope>>,
    threads: usize,
    most_threads: usize,
}

#[derive(Default)]
struct Shared<'scope> {
    queue: Mutex<Queue<'scope>>,
    has_work: Condvar,
}

#[derive(Default)]
struct Queue<'scope> {
    waiting: VecDeque<Errand<'scope>>,
    idle_threads: usize,
    is_closed: bool,
}

impl<'scope, 'env> Errands<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, most_threads: usize) -> Self {
        Self { scope, shared: Arc::default(), threads: 0, most_threads }
    }

    /// Has an errand run soon. Where threads are denied, it runs now.
    pub fn send(&mut self, errand: impl FnOnce() + Send + 'scope) {
        let needs_thread = {
            let queue = lock(&self.shared.queue);
            queue.waiting.len() >= queue.idle_threads
        };
        if needs_thread && self.threads < self.most_threads {
            let shared = self.shared.clone();
            match thread::Builder::new()
                .name("h5frames-fetch".into())
                .spawn_scoped(self.scope, move || shared.serve())
            {
                Ok(_) => self.threads += 1,
                Err(_) => self.most_threads = self.threads,
            }
        }
        if self.threads == 0 {
            return errand();
        }
        lock(&self.shared.queue).waiting.push_back(Box::new(errand));
        self.shared.has_work.notify_one();
    }
}

impl Shared<'_> {
    fn serve(&self) {
        // A panic goes on to the scope, but only once the other errands have had their turn.
        let mut panic = None;
        let mut queue = lock(&self.queue);
        while !queue.is_closed {
            if let Some(errand) = queue.waiting.pop_front() {
                drop(queue);
                panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(errand)).err().or(panic);
                queue = lock(&self.queue);
            } else {
                queue.idle_threads += 1;
                queue = self.has_work.wait(queue).unwrap_or_else(PoisonError::into_inner);
                queue.idle_threads -= 1;
            }
        }
        drop(queue);
        if let Some(panic) = panic {
            std::panic::resume_unwind(panic);
        }
    }
}

impl Drop for Errands<'_, '_> {
    fn drop(&mut self) {
        let mut queue = lock(&self.shared.queue);
        queue.is_closed = true;
        queue.waiting.clear();
        self.shared.has_work.notify_all();
    }
}

#[test]
fn errands_wait_side_by_side_or_else_run_at_once() {
    let all_are_waiting = std::sync::Barrier::new(9);
    let mut has_run = false;
    thread::scope(|scope| {
        let mut errands = Errands::new(scope, 8);
        for _ in 0..8 {
            errands.send(|| _ = all_are_waiting.wait());
        }
        all_are_waiting.wait();
        Errands::new(scope, 0).send(|| has_run = true);
    });
    assert!(has_run);
}
