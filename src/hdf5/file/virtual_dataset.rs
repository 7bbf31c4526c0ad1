//! The mappings of a virtual dataset, indexed, with their sources opened on demand.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use super::group::Trail;
use super::hyperslab::{self, Hyperslab};
use super::{Dataset, File, Object};
use crate::error::{Error, Result, bail, ensure};
use crate::geometry::strides;
use crate::hdf5::format::dataspace::Dataspace;
use crate::hdf5::format::global_heap::{GlobalHeap, HeapId};
use crate::hdf5::format::selection::{Blocks, Selection};
use crate::hdf5::format::{Metadata, UNLIMITED, mapping, text};
use crate::limits::{product, within};
use crate::storage::reach::Referrer;

pub struct Virtual {
    /// In the order of the file: where two overlap, the later one wins.
    pub mappings: Vec<Mapping>,
    /// The first source of an unlimited mapping that was absent, which may be why the dataset is empty.
    pub absent: Option<Error>,
    /// A search tree of intervals in a sorted array: the middle of any stretch is its root.
    intervals: Vec<Interval>,
}

pub struct Mapping {
    pub origin: Arc<SourceDataset>,
    /// None selects the whole source, whatever its shape.
    pub source: Option<Vec<Hyperslab>>,
    pub target: Vec<Hyperslab>,
}

/// The row-major positions between which one part of one mapping's target lies.
struct Interval {
    first: u64,
    last: u64,
    /// The greatest `last` in the stretch of which this is the root.
    reach: u64,
    mapping: usize,
    part: usize,
}

/// A source dataset, shared by the mappings that name it.
pub struct SourceDataset {
    file: Vec<u8>,
    path: String,
    opened: OnceLock<Dataset>,
}

impl SourceDataset {
    pub fn opened(&self) -> Option<&Dataset> {
        self.opened.get()
    }

    /// A failure is not remembered, since the file may be there next time.
    pub fn open(&self, from: &File) -> Result<&Dataset> {
        self.open_along(from, &Trail::default())
    }

    fn open_along(&self, from: &File, trail: &Trail) -> Result<&Dataset> {
        if let Some(dataset) = self.opened() {
            return Ok(dataset);
        }
        let file =
            if self.file == b"." { from.clone() } else { from.linked(&self.file, Referrer::VirtualSource)? };
        trail.hops.set(0);
        match file.root()?.resolve(&self.path, trail)? {
            Object::Dataset(dataset) => Ok(self.opened.get_or_init(|| dataset)),
            _ => bail!(Damaged, "the virtual source {} is not a dataset", self.path),
        }
    }
}

impl Virtual {
    /// Parses the mappings. Unlimited ones set the shape, since the stored one is stale.
    pub(super) fn read(
        file: &File,
        metadata: &Metadata,
        id: Option<HeapId>,
        space: &mut Dataspace,
        trail: &Trail,
    ) -> Result<Self> {
        let mut heap = GlobalHeap::new(metadata);
        let stored =
            id.map(|id| mapping::parse(metadata.cursor(heap.get(id)?), metadata.limits)).transpose()?;
        let mut builder = Builder {
            file,
            metadata,
            trail,
            shape: &space.shape,
            origins: HashMap::new(),
            absent: None,
            mappings: Vec::new(),
        };
        let mut unlimited_axes = Vec::new();
        for stored in stored.unwrap_or_default() {
            match unlimited_axis(&stored.target) {
                None => {
                    let origin = builder.origin(&stored, 0)?;
                    builder.add(origin, &stored.source, &stored.target)?;
                }
                Some((axis, axes)) => {
                    unlimited_axes.push(axis);
                    builder.add_unlimited(&stored, axis, axes.to_vec())?;
                }
            }
        }
        let Builder { mappings, absent, .. } = builder;
        let parts = || mappings.iter().flat_map(|mapping| &mapping.target);
        ensure!(
            parts().all(|part| part.axes.len() == space.shape.len()),
            Damaged,
            "a virtual mapping has the wrong number of axes"
        );
        unlimited_axes.sort_unstable();
        unlimited_axes.dedup();
        for axis in unlimited_axes {
            ensure!(axis < space.shape.len(), Damaged, "a virtual mapping has the wrong number of axes");
            space.shape[axis] =
                parts().map(|part| part.axes[axis].last().saturating_add(1)).max().unwrap_or(0);
        }
        product(space.shape.iter().copied())?;
        let intervals =
            if space.shape.contains(&0) { Vec::new() } else { intervals(&mappings, &space.shape) };
        Ok(Self { mappings, absent, intervals })
    }

    /// Lists, as (mapping, part), the target parts that may hold one of these row-major positions.
    pub fn find(&self, positions: &RangeInclusive<u64>, found: &mut impl FnMut(usize, usize)) {
        search(&self.intervals, positions, found);
    }
}

fn intervals(mappings: &[Mapping], shape: &[u64]) -> Vec<Interval> {
    let strides = strides(shape);
    let mut intervals = Vec::new();
    for (mapping, Mapping { target, .. }) in mappings.iter().enumerate() {
        for (part, Hyperslab { axes, .. }) in target.iter().enumerate() {
            let position = |end: fn(&super::Indices) -> u64| {
                (0..axes.len()).map(|i| end(&axes[i]).min(shape[i] - 1) * strides[i]).sum()
            };
            intervals.push(Interval {
                first: position(|axis| axis.first()),
                last: position(|axis| axis.last()),
                reach: 0,
                mapping,
                part,
            });
        }
    }
    intervals.sort_by_key(|interval| interval.first);
    fn set_reach(stretch: &mut [Interval]) -> u64 {
        let (left, [root, right @ ..]) = stretch.split_at_mut(stretch.len() / 2) else { return 0 };
        root.reach = root.last.max(set_reach(left)).max(set_reach(right));
        root.reach
    }
    set_reach(&mut intervals);
    intervals
}

fn search(stretch: &[Interval], positions: &RangeInclusive<u64>, found: &mut impl FnMut(usize, usize)) {
    let (left, [root, right @ ..]) = stretch.split_at(stretch.len() / 2) else { return };
    if root.reach >= *positions.start() {
        search(left, positions, found);
        if root.first <= *positions.end() {
            if root.last >= *positions.start() {
                found(root.mapping, root.part);
            }
            search(right, positions, found);
        }
    }
}

fn unlimited_axis(selection: &Selection) -> Option<(usize, &[Blocks])> {
    let Selection::Regular(axes) = selection else { return None };
    Some((axes.iter().position(|axis| axis.count == UNLIMITED || axis.block == UNLIMITED)?, axes))
}

struct Builder<'a> {
    file: &'a File,
    metadata: &'a Metadata<'a>,
    trail: &'a Trail,
    shape: &'a [u64],
    origins: HashMap<(Vec<u8>, Vec<u8>), Arc<SourceDataset>>,
    absent: Option<Error>,
    mappings: Vec<Mapping>,
}

impl Builder<'_> {
    fn origin(&mut self, stored: &mapping::Mapping, block: u64) -> Result<Arc<SourceDataset>> {
        self.metadata.spend(4 * (stored.file.len() + stored.dataset.len()) as u64)?;
        let names = (mapping::expand(&stored.file, block)?, mapping::expand(&stored.dataset, block)?);
        let new = |(file, path): &(Vec<u8>, Vec<u8>)| {
            SourceDataset { file: file.clone(), path: text(path), opened: OnceLock::new() }.into()
        };
        Ok(self.origins.entry(names).or_insert_with_key(new).clone())
    }

    fn add(&mut self, origin: Arc<SourceDataset>, source: &Selection, target: &Selection) -> Result<()> {
        let limits = self.metadata.limits;
        within!(limits, sources, self.mappings.len() + 1, "the virtual dataset has very many mappings");
        let target = hyperslab::parts(target, self.shape, limits)?;
        let source =
            (!matches!(source, Selection::All)).then(|| hyperslab::parts(source, &[], limits)).transpose()?;
        let len = |parts: &[Hyperslab]| parts.last().map_or(0, |part| part.before + part.len);
        ensure!(
            source.as_deref().is_none_or(|source| len(source) == len(&target)),
            Damaged,
            "a virtual mapping pairs selections of different sizes"
        );
        let axes: usize = target.iter().chain(source.iter().flatten()).map(|part| 2 + part.axes.len()).sum();
        self.metadata.spend(48 * axes as u64)?;
        self.mappings.push(Mapping { origin, source, target });
        Ok(())
    }

    /// Opens a source to see how much it holds; None if it is absent.
    fn probe(&mut self, origin: &SourceDataset) -> Result<Option<Dataset>> {
        let (trail, limits) = (self.trail, self.metadata.limits);
        within!(
            limits,
            nesting,
            trail.depth.get(),
            "virtual datasets refer to each other in a circle or too deeply"
        );
        trail.nested_opens.set(trail.nested_opens.get() + u64::from(trail.depth.get() > 0));
        within!(
            limits,
            steps,
            64 * trail.nested_opens.get(),
            "nested virtual datasets have very many sources"
        );
        trail.depth.set(trail.depth.get() + 1);
        let opened = origin.open_along(self.file, trail);
        trail.depth.set(trail.depth.get() - 1);
        match opened {
            Err(error) if error.is_absence() => {
                self.absent.get_or_insert(error);
                Ok(None)
            }
            opened => opened.cloned().map(Some),
        }
    }

    /// Adds finite mappings for what the sources of an unlimited one hold now.
    fn add_unlimited(
        &mut self,
        stored: &mapping::Mapping,
        axis: usize,
        mut target: Vec<Blocks>,
    ) -> Result<()> {
        let endless = target[axis];
        let first = self.origin(stored, 0)?;
        let Some((source_axis, source)) = unlimited_axis(&stored.source) else {
            let is_numbered = !Arc::ptr_eq(&first, &self.origin(stored, 1)?);
            ensure!(
                is_numbered && endless.block != UNLIMITED,
                Damaged,
                "an unlimited virtual mapping has a limited source"
            );
            for block in 0.. {
                let origin = self.origin(stored, block)?;
                let start = crate::hdf5::format::offset(endless.start, block, endless.stride)?;
                if self.probe(&origin)?.is_none() {
                    break;
                }
                target[axis] = Blocks { start, count: 1, ..endless };
                self.add(origin, &stored.source, &Selection::Regular(target.clone()))?;
            }
            return Ok(());
        };
        let mut source = source.to_vec();
        let endless_source = source[source_axis];
        let available = match self.probe(&first)? {
            Some(dataset) => {
                count_below(endless_source, dataset.shape().get(source_axis).copied().unwrap_or(0))
            }
            None => count_below(endless, self.shape.get(axis).copied().unwrap_or(0)),
        };
        // The two sides may have blocks of different sizes, so cut wherever either has a ragged end.
        let mut done = 0;
        while done < available {
            let count = regular_count([endless, endless_source], done, available - done);
            (target[axis], source[source_axis]) =
                (take(endless, done, count)?, take(endless_source, done, count)?);
            self.add(
                first.clone(),
                &Selection::Regular(source.clone()),
                &Selection::Regular(target.clone()),
            )?;
            done += count;
        }
        Ok(())
    }
}

/// The size of an endless pattern's blocks, if there are gaps between them.
fn gapped(endless: Blocks) -> Option<u64> {
    (endless.count == UNLIMITED && (1..endless.stride).contains(&endless.block)).then_some(endless.block)
}

/// How many of an endless pattern's indices are below a bound.
fn count_below(endless: Blocks, bound: u64) -> u64 {
    let distance = bound.saturating_sub(endless.start);
    gapped(endless)
        .map_or(distance, |block| distance / endless.stride * block + (distance % endless.stride).min(block))
}

/// How many of the `left` indices after the first `done` are whole blocks, or within one block, on both sides.
fn regular_count(sides: [Blocks; 2], done: u64, left: u64) -> u64 {
    let blocks = sides.map(gapped).into_iter().flatten();
    let largest = blocks.clone().max().unwrap_or(1);
    if left >= largest
        && blocks.clone().all(|block| largest.is_multiple_of(block) && done.is_multiple_of(block))
    {
        return left - left % largest;
    }
    blocks.filter(|&block| block > 1).map(|block| block - done % block).fold(left, u64::min)
}

/// The `count` indices of an endless pattern after the first `done`.
fn take(endless: Blocks, done: u64, count: u64) -> Result<Blocks> {
    let (block, stride) = gapped(endless).map_or((1, 1), |block| (block, endless.stride));
    let start =
        crate::hdf5::format::offset(endless.start, done / block, stride)?.saturating_add(done % block);
    Ok(Blocks { start, stride, count: count.div_ceil(block), block: block.min(count) })
}
