//! Following virtual mappings down to the datasets that store the values.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::mapping::Overlap;
use super::region::Region;
use crate::dtype::Dtype;
use crate::error::{Error, Result, ensure, error};
use crate::executor;
use crate::geometry::Axes;
use crate::hdf5::file::{
    Dataset, Hyperslab, Indices, Mapping, STEPS_PER_NESTED_SOURCE, SourceDataset, Store, Virtual,
};
use crate::limits::within;
use crate::storage::MOST_IN_FLIGHT;

/// Looking at this many nodes of an index of mappings counts as one step against the limit.
const NODES_PER_STEP: u64 = 64;
/// The price of following a mapping doubles with each level of nesting, up to this many times.
const MOST_DOUBLINGS: u64 = 12;

/// What a region of a dataset turns out to be.
#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// Values that the dataset stores itself.
    Stored,
    /// The fill value of a virtual dataset. Stretches of later layers may cover some of it.
    Unmapped,
    /// The same, where a source should have been.
    Absent(&'a Error),
}

/// A region that is not virtual any more.
#[derive(Clone, Copy)]
pub struct Stretch<'a> {
    pub dataset: &'a Dataset,
    pub region: &'a Region,
    pub content: Content<'a>,
    /// The types of the virtual datasets on the way here, outermost first.
    pub via: &'a [Dtype],
    /// Where stretches overlap, the one with the higher layer wins.
    pub layer: u32,
}

pub type Emit<'a> = dyn FnMut(Stretch) -> Result<()> + 'a;

/// Turns regions into stretches for one worker.
#[derive(Default)]
pub struct Flattener {
    /// Sources that were absent when this worker last looked.
    absent: HashMap<usize, (Arc<SourceDataset>, Error)>,
    /// The types of the virtual datasets that it is inside, and how many of those there are.
    via: Vec<Dtype>,
    depth: u64,
    /// What the present region has cost so far.
    steps: u64,
    /// The datasets that it has come through since they were last taken, by their id.
    visited: HashMap<usize, Dataset>,
    last_visited: Option<Dataset>,
}

impl Flattener {
    /// Gives the stretches that make up a region, which must not be empty.
    pub fn flatten(&mut self, dataset: &Dataset, region: &Region, emit: &mut Emit) -> Result<()> {
        self.depth = 0;
        self.steps = 0;
        self.via.clear();
        self.descend(dataset, region, 0, emit).map(drop).map_err(|error| dataset.blame(error))
    }

    /// The datasets that it has come through since the last call. One may be left out if an earlier call gave it.
    pub fn take_visited(&mut self) -> Vec<Dataset> {
        self.visited.drain().map(|(_, dataset)| dataset).collect()
    }

    /// Gives the stretches of a region of any dataset, from `layer` up. Returns the first layer that it has not used.
    fn descend(&mut self, dataset: &Dataset, region: &Region, layer: u32, emit: &mut Emit) -> Result<u32> {
        if self.last_visited.as_ref().is_none_or(|last| last.id() != dataset.id()) {
            self.visited.entry(dataset.id()).or_insert_with(|| dataset.clone());
            self.last_visited = Some(dataset.clone());
        }
        let Store::Virtual(mappings) = &dataset.stored.store else {
            emit(Stretch { dataset, region, content: Content::Stored, via: &self.via, layer })?;
            return Ok(layer + 1);
        };
        within!(
            dataset.file().limits(),
            nesting,
            self.depth,
            "virtual datasets refer to each other in a circle or too deeply"
        );
        let outer_types = self.via.len();
        self.via.extend(dataset.datatype().dtype());
        self.depth += 1;
        let next = self.map(dataset, mappings, region, layer, emit)?;
        self.depth -= 1;
        self.via.truncate(outer_types);
        Ok(next)
    }

    /// Does the same for a virtual dataset, through each mapping that reaches the region and is not hidden.
    fn map(
        &mut self,
        dataset: &Dataset,
        all: &Virtual,
        region: &Region,
        mut layer: u32,
        emit: &mut Emit,
    ) -> Result<u32> {
        let mut candidates = SmallVec::<[(usize, usize); 8]>::new();
        let nodes = all.index.find(region.axes.iter().map(|axis| axis.span), |part| candidates.push(part));
        candidates.sort_unstable();
        self.spend(dataset, 1 + nodes / NODES_PER_STEP)?;
        if self.depth == 1 && dataset.file().context().pool.distance.is_distant() {
            self.open_together(dataset, all, region, &candidates);
        }

        let is_disjoint = candidates.len() < 2 || all.index.is_disjoint();
        // Among mappings that may hide each other, halving the leading axes mostly ends in regions that one covers.
        let leading = &region.axes[..region.axes.len().saturating_sub(2)];
        let halved = leading.iter().position(|axis| axis.span.count > 1).filter(|_| !is_disjoint);
        let mut overlaps = SmallVec::<[_; 1]>::with_capacity(if is_disjoint { candidates.len() } else { 0 });
        // How many of the region's elements are known to be mapped.
        let mut covered = 0;
        // Later mappings hide earlier ones, so the search goes backwards until the region is covered.
        for &(mapping, part) in candidates.iter().rev() {
            let mapping = &all.mappings[mapping];
            let Some(overlap) = Overlap::of(region, &mapping.target[part]) else { continue };
            if let Some(axis) = halved
                && !overlaps.is_empty()
            {
                let count = region.axes[axis].span.count;
                let front = self.map(dataset, all, &region.part(axis, 0..count / 2), layer, emit)?;
                let back = self.map(dataset, all, &region.part(axis, count / 2..count), layer, emit)?;
                return Ok(front.max(back));
            }
            covered = overlap.len() + if is_disjoint { covered } else { 0 };
            overlaps.push((mapping, overlap));
            if covered == region.len() {
                break;
            }
        }
        if covered < region.len() {
            emit(Stretch { dataset, region, content: Content::Unmapped, via: &self.via, layer })?;
            layer += 1;
        }
        // Mappings in one layer share the work of decoding their chunks.
        let mut next = layer;
        for (mapping, overlap) in overlaps.iter().rev() {
            let own = if is_disjoint { layer } else { next };
            next = next.max(self.follow(dataset, mapping, overlap, own, emit)?);
        }
        Ok(next)
    }

    /// Does the same for what one mapping supplies of a region.
    fn follow(
        &mut self,
        dataset: &Dataset,
        mapping: &Mapping,
        overlap: &Overlap,
        layer: u32,
        emit: &mut Emit,
    ) -> Result<u32> {
        let is_only_part = mapping.target.len() == 1;
        let source = match self.open(dataset, &mapping.origin)? {
            Ok(source) => source,
            Err(reason) => {
                let content = Content::Absent(&reason);
                overlap.carry(&mapping.target, is_only_part, &mut |region| {
                    self.spend(dataset, 1)?;
                    emit(Stretch { dataset, region, content, via: &self.via, layer })
                })?;
                return Ok(layer + 1);
            }
        };
        let whole;
        let parts = match &mapping.source {
            Some(parts) => &parts[..],
            None => {
                whole = [whole_of(&source, &mapping.target)?];
                &whole
            }
        };
        let mut next = layer + 1;
        overlap.carry(parts, is_only_part, &mut |region| {
            // Real files nest a few levels at most, so the price doubles with each and ends deep branching early.
            self.spend(dataset, 1 << (self.depth - 1).min(MOST_DOUBLINGS))?;
            ensure!(
                region.axes.len() == source.shape().len(),
                Damaged,
                "a virtual mapping selects {} axes of {}",
                region.axes.len(),
                describe(&source)
            );
            // Whatever lies beyond the source's present shape is cut off, and is absent.
            let mut region = region.clone();
            for (axis, &len) in source.shape().iter().enumerate() {
                let span = region.axes[axis].span;
                let inside = span.below(len);
                if inside < span.count {
                    let region = &region.part(axis, inside..span.count);
                    let content = Content::Absent(&too_short(&source));
                    emit(Stretch { dataset, region, content, via: &self.via, layer })?;
                }
                if inside == 0 {
                    return Ok(());
                }
                region.axes[axis].span.count = inside;
            }
            next = next.max(self.descend(&source, &region, layer, emit)?);
            Ok(())
        })?;
        Ok(next)
    }

    /// Opens the sources of a region at the same time. Any failure but an absence is left to be met again.
    fn open_together(
        &mut self,
        dataset: &Dataset,
        all: &Virtual,
        region: &Region,
        candidates: &[(usize, usize)],
    ) {
        let mut closed: HashMap<usize, &Arc<SourceDataset>> = HashMap::new();
        for &(mapping, part) in candidates {
            let Mapping { origin, target, .. } = &all.mappings[mapping];
            let key = Arc::as_ptr(origin).addr();
            if origin.opened.get().is_none()
                && !self.absent.contains_key(&key)
                && Overlap::of(region, &target[part]).is_some()
            {
                closed.insert(key, origin);
            }
        }
        let open = |(key, origin): (usize, &Arc<SourceDataset>)| match origin.open(dataset.file()) {
            Err(reason) if reason.is_absence() => Ok(Some((key, (origin.clone(), reason)))),
            opened => opened.map(|_| None),
        };
        if closed.len() > 1
            && let Ok(absent) = executor::map(MOST_IN_FLIGHT, closed.into_iter(), open)
        {
            self.absent.extend(absent.into_iter().flatten());
        }
    }

    /// A mapping's source, or why it is absent.
    fn open(&mut self, dataset: &Dataset, origin: &Arc<SourceDataset>) -> Result<Result<Dataset>> {
        let key = Arc::as_ptr(origin).addr();
        if origin.opened.get().is_none() {
            if let Some((_, reason)) = self.absent.get(&key) {
                return Ok(Err(reason.clone()));
            }
            self.spend(dataset, if self.depth > 1 { STEPS_PER_NESTED_SOURCE } else { 0 })?;
        }
        let source = match origin.open(dataset.file()) {
            Err(reason) if reason.is_absence() => {
                self.absent.insert(key, (origin.clone(), reason.clone()));
                return Ok(Err(reason));
            }
            // The field that is read of the virtual dataset is read of its source too.
            opened => {
                dataset.field_names().iter().try_fold(opened?.clone(), |source, name| source.field(name))?
            }
        };
        let theirs = source.datatype();
        let own = dataset.datatype();
        // A reference would lead to some other object if it were taken for one from the virtual dataset's file.
        let is_misleading = own.has_references() && source.file().id() != dataset.file().id();
        let are_numbers = theirs.dtype().is_some() && own.dtype().is_some();
        let is_convertible = are_numbers || (own.accepts(theirs) && !is_misleading);
        ensure!(
            is_convertible,
            Unsupported,
            "the {theirs} values of {} are not read as virtual {own}",
            describe(&source)
        );
        Ok(Ok(source))
    }

    fn spend(&mut self, dataset: &Dataset, steps: u64) -> Result<()> {
        self.steps += steps;
        within!(dataset.file().limits(), steps, self.steps, "the virtual mappings branch very often");
        Ok(())
    }
}

fn too_short(source: &Dataset) -> Error {
    source.blame(error!(Missing, "the virtual source is too short: its shape is {:?}", source.shape()))
}

fn describe(dataset: &Dataset) -> String {
    format!("{}::{} {:?}", dataset.file().path().display(), dataset.path(), dataset.shape())
}

/// A whole source. It may hold more or fewer frames than are mapped, but not frames of another shape.
fn whole_of(source: &Dataset, target: &[Hyperslab]) -> Result<Hyperslab> {
    let len = Hyperslab::total_len(target);
    let mut shape = Axes::from_slice(source.shape());
    if source.len() != len {
        // Axes of length 1 make no difference to the order of the elements.
        let frame: Axes<u64> = shape.iter().skip(1).copied().filter(|&len| len != 1).collect();
        let mapped: Axes<u64> = target[0].axes.iter().map(Indices::len).filter(|&len| len != 1).collect();
        let agrees = !shape.is_empty() && target.len() == 1 && mapped.ends_with(&frame);
        ensure!(
            agrees,
            Damaged,
            "the virtual source {} does not suit its mapping of {mapped:?}",
            describe(source)
        );
        shape[0] = len / frame.iter().product::<u64>();
    }
    Ok(Hyperslab { axes: shape.iter().map(|&len| Indices::Even((0..len).into())).collect(), before: 0, len })
}
