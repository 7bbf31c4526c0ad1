//! A reducer that makes one value of each frame with a closure.

use std::marker::PhantomData;
use std::ops::Range;

use super::band::{Band, Rows};
use super::reducer::{Outline, Pixel, Reducer};
use crate::error::Result;
use crate::limits::reserve;

/// Makes one `A` of each frame. It starts as the default, and the closure gets it with the frame's rows in order.
///
/// ```
/// use h5frames::{FrameStack, Rows, reduce::PerFrame};
///
/// let squares = PerFrame::new(|sum: &mut f64, rows: Rows<f64>| *sum += rows.values.iter().map(|v| v * v).sum::<f64>());
/// let sums = FrameStack::open("fixtures/eiger/scan_master.h5")?.select().frames(..3).run(squares)?;
/// assert_eq!(sums.len(), 3);
/// # Ok::<(), h5frames::Error>(())
/// ```
pub struct PerFrame<T, A, F> {
    add: F,
    types: PhantomData<fn(T) -> A>,
}

impl<T: Pixel, A: Default + Send, F: Fn(&mut A, Rows<T>) + Sync> PerFrame<T, A, F> {
    /// Wraps the closure.
    pub fn new(add: F) -> Self {
        Self { add, types: PhantomData }
    }
}

/// The entries of a band's frames, in a run's list that has one for each frame so far.
///
/// The band with their first rows adds them to the list.
pub fn entries_of<'a, A>(
    run: &'a mut Vec<A>,
    frames: usize,
    rows: &Range<usize>,
    new_entry: impl FnMut() -> A,
) -> &'a mut [A] {
    if rows.start == 0 {
        run.resize_with(run.len() + frames, new_entry);
    }
    let first = run.len() - frames;
    &mut run[first..]
}

impl<T: Pixel, A: Default + Send, F: Fn(&mut A, Rows<T>) + Sync> Reducer for PerFrame<T, A, F> {
    type Pixel = T;
    type Worker = ();
    type Partial = Vec<A>;
    type Total = Vec<A>;
    type Output = Vec<A>;

    fn start(&mut self, outline: &Outline) -> Result<Vec<A>> {
        let mut all = Vec::new();
        reserve(&mut all, outline.frames())?;
        Ok(all)
    }

    fn add(&self, (): &mut (), run: &mut Vec<A>, band: &Band<T>) -> Result<()> {
        let entries = entries_of(run, band.frames.len(), &band.rows, A::default);
        for (entry, rows) in entries.iter_mut().zip(band.each_frame()) {
            (self.add)(entry, rows);
        }
        Ok(())
    }

    fn merge(&self, all: &mut Vec<A>, run: Vec<A>) -> Result<()> {
        all.extend(run);
        Ok(())
    }

    /// Frames without pixels have had no band.
    fn finish(self, mut all: Vec<A>, outline: &Outline) -> Result<Vec<A>> {
        all.resize_with(outline.frames(), A::default);
        Ok(all)
    }
}
