//! Reordering sparse entries by pixel, through a temporary file when they outgrow the memory budget.
//!
//! Entries come sorted by frame. Each run that fills the budget is sorted by pixel and spilled. The result is
//! then put together for one range of pixels at a time, from the matching stretch of every run.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use bytemuck::{cast_slice, cast_slice_mut};

use super::sparse_matrix::{Entries, SparseOptions};
use crate::dtype::Real;
use crate::error::Result;
use crate::limits::{reserve, zeroed};

/// Bounds on the entries of one run, and on how many of them are read back at a time.
const SHORTEST_RUN: usize = 1 << 10;
const LONGEST_RUN: usize = 1 << 30;
const LEAST_READ_BACK: usize = 1 << 8;
const MOST_READ_BACK: usize = 1 << 16;

/// The pixel, the frame, and the bytes of the value.
type Entry = [u32; 4];

pub struct Sorter<S> {
    options: SparseOptions,
    /// How many entries fit in memory, twice over for sorting.
    most: usize,
    counts: Vec<u32>,
    run: Vec<Entry>,
    /// The temporary file, and for each run in it the entries that have not been read back.
    spilled: Option<(File, Vec<std::ops::Range<u64>>)>,
    values: std::marker::PhantomData<S>,
}

impl<S: Real> Sorter<S> {
    pub fn new(pixels: usize, options: &SparseOptions) -> Result<Self> {
        let most = (options.memory / (2 * size_of::<Entry>())).clamp(SHORTEST_RUN, LONGEST_RUN);
        Ok(Self {
            options: options.clone(),
            most,
            counts: zeroed(pixels)?,
            run: Vec::new(),
            spilled: None,
            values: std::marker::PhantomData,
        })
    }

    pub fn add(&mut self, frame: u32, pixels: &[u32], values: &[S]) -> Result<()> {
        if self.run.len() + pixels.len() > self.most && !self.run.is_empty() {
            self.spill()?;
        }
        reserve(&mut self.run, pixels.len())?;
        for (&pixel, value) in pixels.iter().zip(values) {
            let mut entry = [pixel, frame, 0, 0];
            cast_slice_mut(&mut entry[2..])[..size_of::<S>()].copy_from_slice(bytemuck::bytes_of(value));
            self.run.push(entry);
            self.counts[pixel as usize] += 1;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        // The sort is stable and quick on frames that are each in order already.
        self.run.sort_by_key(|entry| entry[0]);
        let (file, runs) = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert((self.options.spill_file()?, Vec::new())),
        };
        file.write_all(cast_slice(&self.run))?;
        let start = runs.last().map_or(0, |run| run.end);
        runs.push(start..start + self.run.len() as u64);
        self.run.clear();
        Ok(())
    }

    /// Passes the entries on, and returns how many each pixel has.
    pub fn finish(mut self, entries: &mut Entries) -> Result<Vec<u32>> {
        if self.spilled.is_some() {
            self.spill()?;
        }
        let mut first = 0;
        while first < self.counts.len() {
            // Where the next entry of each pixel of the range goes.
            let mut places = Vec::new();
            let mut len = 0;
            for &count in &self.counts[first..] {
                if self.spilled.is_some() && len > 0 && len + count as usize > self.most {
                    break;
                }
                places.push(len as u32);
                len += count as usize;
            }
            let end = first + places.len();
            let mut frames = zeroed::<u32>(len)?;
            let mut values = zeroed::<S>(len)?;
            let mut place = |run: &[Entry]| {
                for entry in run {
                    let at = &mut places[entry[0] as usize - first];
                    frames[*at as usize] = entry[1];
                    values[*at as usize] =
                        bytemuck::pod_read_unaligned(&cast_slice(&entry[2..])[..size_of::<S>()]);
                    *at += 1;
                }
            };
            match &mut self.spilled {
                None => place(&self.run),
                Some((file, runs)) => {
                    let block = (2 * len / runs.len()).clamp(LEAST_READ_BACK, MOST_READ_BACK) as u64;
                    for run in runs {
                        while !run.is_empty() {
                            self.run.resize(block.min(run.end - run.start) as usize, Entry::default());
                            file.seek(SeekFrom::Start(run.start * size_of::<Entry>() as u64))?;
                            file.read_exact(cast_slice_mut(&mut self.run))?;
                            let wanted = self.run.partition_point(|entry| (entry[0] as usize) < end);
                            place(&self.run[..wanted]);
                            run.start += wanted as u64;
                            if wanted < self.run.len() {
                                break;
                            }
                        }
                    }
                }
            }
            entries(cast_slice(&frames), cast_slice(&values))?;
            first = end;
        }
        Ok(self.counts)
    }
}
