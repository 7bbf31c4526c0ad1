//! Reordering sparse entries by pixel, through a temporary file when they outgrow the memory budget.
//!
//! Entries come sorted by frame. Each run that fills the budget is sorted by pixel and spilled. The result is
//! then put together for one range of pixels at a time, from the matching stretch of every run.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::sparse_matrix::{Entries, SparseOptions};
use crate::buffer::Buffer;
use crate::dtype::Real;
use crate::error::Result;
use crate::limits::{reserve, zeroed};

/// Bounds on the entries of one run.
const SHORTEST_RUN: usize = 1 << 10;
const LONGEST_RUN: usize = 1 << 30;
/// A spilled run has a count for each pixel, so it gets at least one entry for every so many.
const MOST_PIXELS_PER_ENTRY: usize = 4;
/// A run is sorted a range of pixels at a time. A range has about this many entries, which stay in cache.
const SORTED_TOGETHER: usize = 1 << 15;
/// It has more where that would leave each frame fewer than this.
const LEAST_PER_FRAME: usize = 16;

/// Takes entries in the order of their frames, and gives them back in the order of their pixels.
pub struct Sorter<S> {
    options: SparseOptions,
    /// How many entries fit in memory, twice over for sorting.
    most: usize,
    /// The entries of the current run, and which of them each of its frames has.
    pixels: Vec<u32>,
    values: Vec<S>,
    frames: Vec<(u32, Range<usize>)>,
    /// How many entries each pixel has in the current run.
    counts: Vec<u32>,
    sorted: Sorted,
    spilled: Option<Spilled>,
}

/// The frames and the values of some entries, in the order of their pixels.
#[derive(Default)]
struct Sorted {
    frames: Buffer,
    values: Buffer,
}

/// Each run lies in the file as its counts, its frames and its values.
struct Spilled {
    file: File,
    runs: Vec<SpilledRun>,
    /// How many entries each pixel has in all of them.
    counts: Vec<u32>,
}

/// For each part of a run, the offset in the file of what has not been read back yet.
struct SpilledRun {
    counts: u64,
    frames: u64,
    values: u64,
}

impl<S: Real> Sorter<S> {
    pub fn new(pixels: usize, options: &SparseOptions) -> Result<Self> {
        let fitting = options.memory / (2 * (size_of::<u32>() + size_of::<S>()));
        Ok(Self {
            options: options.clone(),
            most: fitting.max(pixels / MOST_PIXELS_PER_ENTRY).clamp(SHORTEST_RUN, LONGEST_RUN),
            pixels: Vec::new(),
            values: Vec::new(),
            frames: Vec::new(),
            counts: zeroed(pixels)?,
            sorted: Sorted::default(),
            spilled: None,
        })
    }

    /// Adds the entries of the next frame, which are in the order of their pixels.
    pub fn add(&mut self, frame: u32, pixels: &[u32], values: &[S]) -> Result<()> {
        if pixels.is_empty() {
            return Ok(());
        }
        if self.pixels.len() + pixels.len() > self.most && !self.pixels.is_empty() {
            self.spill()?;
        }
        reserve(&mut self.frames, 1)?;
        reserve(&mut self.pixels, pixels.len())?;
        reserve(&mut self.values, pixels.len())?;
        self.frames.push((frame, self.pixels.len()..self.pixels.len() + pixels.len()));
        self.pixels.extend_from_slice(pixels);
        self.values.extend_from_slice(values);
        for &pixel in pixels {
            self.counts[pixel as usize] += 1;
        }
        Ok(())
    }

    /// Moves the current run into `sorted`. Its counts stay.
    fn sort(&mut self) -> Result<()> {
        let frames = self.sorted.frames.resize_as::<u32>(self.pixels.len())?;
        let values = self.sorted.values.resize_as::<S>(self.pixels.len())?;
        let mut places = Vec::new();
        let mut done = 0;
        for range in ranges(&self.counts, SORTED_TOGETHER.max(LEAST_PER_FRAME * self.frames.len())) {
            done = find_places(&self.counts[range.clone()], done, &mut places)?;
            for (frame, left) in &mut self.frames {
                let entries = self.pixels[left.clone()].iter().zip(&self.values[left.clone()]);
                for (&pixel, &value) in entries.take_while(|(pixel, _)| (**pixel as usize) < range.end) {
                    let place = &mut places[pixel as usize - range.start];
                    frames[*place as usize] = *frame;
                    values[*place as usize] = value;
                    *place += 1;
                    left.start += 1;
                }
            }
        }
        self.pixels.clear();
        self.values.clear();
        self.frames.clear();
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.sort()?;
        let Spilled { file, runs, counts } = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert(Spilled {
                file: self.options.spill_file()?,
                runs: Vec::new(),
                counts: zeroed(self.counts.len())?,
            }),
        };
        let mut append = |bytes: &[u8]| -> Result<u64> {
            let start = file.stream_position()?;
            file.write_all(bytes)?;
            Ok(start)
        };
        runs.push(SpilledRun {
            counts: append(cast_slice(&self.counts))?,
            frames: append(self.sorted.frames.get())?,
            values: append(self.sorted.values.get())?,
        });
        for (total, count) in counts.iter_mut().zip(&mut self.counts) {
            *total += std::mem::take(count);
        }
        Ok(())
    }

    /// Passes the entries on, and returns how many each pixel has.
    pub fn finish(mut self, entries: &mut Entries) -> Result<Vec<u32>> {
        if self.spilled.is_some() {
            self.spill()?;
        }
        let Some(Spilled { mut file, mut runs, counts: totals }) = self.spilled.take() else {
            self.sort()?;
            entries(self.sorted.frames.get(), self.sorted.values.get())?;
            return Ok(self.counts);
        };
        let mut places = Vec::new();
        for range in ranges(&totals, self.most) {
            let len = find_places(&totals[range.clone()], 0, &mut places)? as usize;
            let frames = self.sorted.frames.resize_as::<u32>(len)?;
            let values = self.sorted.values.resize_as::<S>(len)?;
            for run in &mut runs {
                let counts = read_on(&mut file, &mut run.counts, range.len(), &mut self.counts)?;
                let len = counts.iter().sum::<u32>() as usize;
                let run_frames = read_on(&mut file, &mut run.frames, len, &mut self.pixels)?;
                let run_values = read_on(&mut file, &mut run.values, len, &mut self.values)?;
                let mut read = run_frames.iter().zip(run_values);
                for (place, &count) in places.iter_mut().zip(counts) {
                    for (&frame, &value) in read.by_ref().take(count as usize) {
                        frames[*place as usize] = frame;
                        values[*place as usize] = value;
                        *place += 1;
                    }
                }
            }
            entries(cast_slice(frames), cast_slice(values))?;
        }
        Ok(totals)
    }
}

/// Cuts the pixels into ranges of at most so many entries, or else of one pixel.
fn ranges(counts: &[u32], most: usize) -> impl Iterator<Item = Range<usize>> {
    let from = move |first: usize| {
        let mut entries = 0;
        let fitting = counts[first..].iter().take_while(|&&count| {
            entries += count as usize;
            entries <= most
        });
        (first < counts.len()).then(|| first..first + fitting.count().max(1))
    };
    std::iter::successors(from(0), move |range| from(range.end))
}

/// Lists where each pixel's entries start if the first's do at `next`. Returns where the last ones end.
fn find_places(counts: &[u32], mut next: u32, places: &mut Vec<u32>) -> Result<u32> {
    places.clear();
    reserve(places, counts.len())?;
    places.extend(counts.iter().map(|count| {
        next += count;
        next - count
    }));
    Ok(next)
}

/// Reads the next `len` items at an offset, and moves that past them.
fn read_on<'a, T: Pod>(
    file: &mut File,
    offset: &mut u64,
    len: usize,
    items: &'a mut Vec<T>,
) -> Result<&'a [T]> {
    reserve(items, len.saturating_sub(items.len()))?;
    items.resize(len, T::zeroed());
    file.seek(SeekFrom::Start(*offset))?;
    file.read_exact(cast_slice_mut(items))?;
    *offset += size_of_val(&items[..]) as u64;
    Ok(items)
}
