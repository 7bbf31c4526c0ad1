//! Putting rounded sums in the order of their frames, so that a result does not depend on the threads.
//!
//! The sums of one run are joined as they come, and the runs then take turns. So a run that is ahead of its turn
//! holds one set of sums, however many frames its chunks have.

use std::borrow::{BorrowMut, Cow};
use std::collections::BTreeMap;
use std::ops::Range;

/// The runs that are unfinished or ahead of their turn, for one stretch of rows. `S` is the type of their sums.
pub struct Turns<S: ToOwned + ?Sized> {
    /// The first frame of the run whose turn it is.
    next_frame: usize,
    /// The runs by their first frame.
    waiting: BTreeMap<usize, WaitingRun<S::Owned>>,
}

struct WaitingRun<S> {
    sums: S,
    /// The frame after its last.
    end: usize,
    is_complete: bool,
}

impl<S: ToOwned<Owned: BorrowMut<S>> + ?Sized> Turns<S> {
    pub fn new() -> Self {
        Self { next_frame: 0, waiting: BTreeMap::new() }
    }

    /// Takes the sums of the next frames of a run. `join` adds later sums to earlier ones.
    ///
    /// It returns the runs whose turn has now come, in order, each as its number of frames and its sums.
    pub fn take<'a>(
        &mut self,
        sums: &'a S,
        frames: &Range<usize>,
        run: &Range<usize>,
        join: impl FnOnce(&mut S, &S),
    ) -> Vec<(usize, Cow<'a, S>)> {
        let mut due = Vec::new();
        let is_complete = frames.end == run.end;
        if frames == run && run.start == self.next_frame {
            due.push((run.len(), Cow::Borrowed(sums)));
            self.next_frame = run.end;
        } else if let Some(waiting) = self.waiting.get_mut(&run.start) {
            join(waiting.sums.borrow_mut(), sums);
            waiting.is_complete = is_complete;
        } else {
            self.waiting.insert(run.start, WaitingRun { sums: sums.to_owned(), end: run.end, is_complete });
        }
        while let Some(first) = self.waiting.first_entry()
            && *first.key() == self.next_frame
            && first.get().is_complete
        {
            let WaitingRun { sums, end, .. } = first.remove();
            due.push((end - self.next_frame, Cow::Owned(sums)));
            self.next_frame = end;
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Joined text shows the order in which sums would be added.
    fn take(turns: &mut Turns<String>, text: &str, frames: Range<usize>, run: Range<usize>) -> Vec<String> {
        let text = text.to_owned();
        let due = turns.take(&text, &frames, &run, |earlier, later| earlier.push_str(later));
        due.iter().map(|(frames, text)| format!("{frames}:{text}")).collect()
    }

    #[test]
    fn runs_come_whole_and_in_order() {
        let turns = &mut Turns::new();
        assert!(take(turns, "f", 5..6, 5..6).is_empty());
        assert!(take(turns, "cd", 2..4, 2..5).is_empty());
        assert_eq!(take(turns, "ab", 0..2, 0..2), ["2:ab"]);
        assert_eq!(take(turns, "e", 4..5, 2..5), ["3:cde", "1:f"]);
        assert!(turns.waiting.is_empty());
    }

    #[test]
    fn a_long_run_waits_as_one_set_of_sums() {
        let turns = &mut Turns::new();
        for frame in 1..100 {
            take(turns, "x", frame..frame + 1, 1..100);
            assert_eq!(turns.waiting.len(), 1);
        }
    }
}
