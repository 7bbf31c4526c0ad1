//! The mappings of a virtual dataset, indexed, with their sources opened on demand.
//!
//! A source is a dataset, which may be virtual again. `D` stands for that type, which is defined above this file.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::hyperslab::{self, Hyperslab};
use super::mapping_index::MappingIndex;
use super::unlimited::{Endless, regular_count};
use crate::error::{Error, Result, ensure};
use crate::geometry::Axes;
use crate::hdf5::format::global_heap::{GlobalHeap, HeapId};
use crate::hdf5::format::selection::Selection;
use crate::hdf5::format::{Metadata, UNLIMITED, mapping, text};
use crate::limits::{product, within};

/// How many numbered sources are looked for at a time. This many absent ones in a row end the search.
const NUMBERS_AT_A_TIME: u64 = 64;
/// Within the stored shape the search goes on further, for up to this many.
const LONGEST_GAP: u64 = 4096;
/// What a byte of a name, and an axis of a selection, take in memory.
const NAME_BYTE_COST: u64 = 4;
const AXIS_COST: u64 = 48;
/// The rest of a part of a selection takes as much as this many axes.
const PART_COST_IN_AXES: usize = 2;
/// Looking for a source in vain takes about as long as parsing this many bytes.
const ABSENT_SOURCE_COST: u64 = 8 << 10;

/// The mappings of one virtual dataset. Unlimited ones have been replaced by as many finite ones as they now need.
pub struct Virtual<D> {
    /// In the order of the file: where two overlap, the later one wins.
    pub mappings: Vec<Mapping<D>>,
    /// Why the first absent source of an unlimited mapping is absent. That may be why the dataset is empty.
    pub absent: Option<Error>,
    pub index: MappingIndex,
}

/// The elements that `source` selects in another dataset appear where `target` does in the virtual one.
pub struct Mapping<D> {
    pub origin: Arc<SourceDataset<D>>,
    /// None selects the whole source, whatever its shape.
    pub source: Option<Vec<Hyperslab>>,
    pub target: Vec<Hyperslab>,
}

/// A source dataset, shared by the mappings that name it.
pub struct SourceDataset<D> {
    pub file: Vec<u8>,
    pub path: String,
    pub opened: OnceLock<D>,
}

/// Opens sources, and gives the shape of each or the reason why it is absent.
pub type Measure<'a, D> = dyn Fn(&[Arc<SourceDataset<D>>]) -> Result<Vec<Result<Axes<u64>>>> + 'a;

impl<D> Virtual<D> {
    /// Parses the mappings. Unlimited ones set the shape, since the stored one is stale.
    ///
    /// With `shows_losses`, every unlimited mapping reaches the end of the dataset, whatever its sources hold.
    pub(super) fn read(
        metadata: &Metadata,
        id: Option<HeapId>,
        shape: &mut [u64],
        shows_losses: bool,
        measure: &Measure<D>,
    ) -> Result<Self> {
        let mut heap = GlobalHeap::default();
        let stored = match id {
            Some(id) => mapping::parse(metadata.cursor(heap.get(metadata, id)?), metadata.limits)?,
            None => Vec::new(),
        };
        let mut builder = Builder {
            metadata,
            measure,
            shows_losses,
            shape: Axes::from_slice(shape),
            origins: HashMap::new(),
            absent: None,
            mappings: Vec::new(),
        };

        let counts = builder.count_unlimited(&stored)?;
        // How far the sources reach along each unlimited axis.
        let mut ends: HashMap<usize, u64> = HashMap::new();
        for (target, count) in counts.iter().flatten() {
            let end = ends.entry(target.axis).or_default();
            *end = target.end_of(*count)?.max(*end);
        }
        for (stored, count) in stored.iter().zip(counts) {
            match count {
                Some((target, _)) if shows_losses => {
                    builder.add_unlimited(stored, &target, target.count_below(ends[&target.axis]))?
                }
                Some((target, count)) => builder.add_unlimited(stored, &target, count)?,
                None => {
                    let origin = builder.origin(stored, 0)?;
                    builder.add(origin, &stored.source, &stored.target)?;
                }
            }
        }

        let Builder { mappings, absent, .. } = builder;
        let parts = || mappings.iter().flat_map(|mapping| &mapping.target);
        let suits =
            parts().all(|part| part.axes.len() == shape.len()) && ends.keys().all(|axis| *axis < shape.len());
        ensure!(suits, Damaged, "a virtual mapping has the wrong number of axes");
        for &axis in ends.keys() {
            shape[axis] = parts().map(|part| part.axes[axis].last().saturating_add(1)).max().unwrap_or(0);
        }
        product(shape.iter().copied())?;
        let index = MappingIndex::new(mappings.iter().map(|mapping| &mapping.target[..]), shape.len());
        Ok(Self { mappings, absent, index })
    }
}

/// The names of a source's file and of its dataset.
type SourceNames = (Vec<u8>, Vec<u8>);

struct Builder<'a, D> {
    metadata: &'a Metadata<'a>,
    measure: &'a Measure<'a, D>,
    shows_losses: bool,
    /// The shape that is stored.
    shape: Axes<u64>,
    origins: HashMap<SourceNames, Arc<SourceDataset<D>>>,
    absent: Option<Error>,
    mappings: Vec<Mapping<D>>,
}

impl<D> Builder<'_, D> {
    /// The source that a mapping names for one of its blocks.
    fn origin(&mut self, stored: &mapping::Mapping, block: u64) -> Result<Arc<SourceDataset<D>>> {
        self.metadata.spend(NAME_BYTE_COST * (stored.file.len() + stored.dataset.len()) as u64)?;
        let names = (mapping::expand(&stored.file, block)?, mapping::expand(&stored.dataset, block)?);
        let new = |(file, path): &(Vec<u8>, Vec<u8>)| {
            SourceDataset { file: file.clone(), path: text(path), opened: OnceLock::new() }.into()
        };
        let origin = self.origins.entry(names).or_insert_with_key(new).clone();
        within!(
            self.metadata.limits,
            sources,
            self.origins.len(),
            "the virtual dataset has very many sources"
        );
        Ok(origin)
    }

    /// Adds a finite mapping.
    fn add(&mut self, origin: Arc<SourceDataset<D>>, source: &Selection, target: &Selection) -> Result<()> {
        let limits = self.metadata.limits;
        within!(limits, sources, self.mappings.len() + 1, "the virtual dataset has very many mappings");
        let target = hyperslab::parts(target, &self.shape, limits)?;
        let source = match source {
            Selection::All => None,
            selection => Some(hyperslab::parts(selection, &[], limits)?),
        };
        let len = Hyperslab::total_len(&target);
        let is_paired = source.as_deref().is_none_or(|source| Hyperslab::total_len(source) == len);
        ensure!(is_paired, Damaged, "a virtual mapping pairs selections of different sizes");
        let parts = target.iter().chain(source.iter().flatten());
        let axes: usize = parts.map(|part| PART_COST_IN_AXES + part.axes.len()).sum();
        self.metadata.spend(AXIS_COST * axes as u64)?;
        self.mappings.push(Mapping { origin, source, target });
        Ok(())
    }

    /// For each unlimited mapping, its target and how many indices along the endless axis its sources hold now.
    fn count_unlimited(&mut self, all: &[mapping::Mapping]) -> Result<Vec<Option<(Endless, u64)>>> {
        let is_growing = |stored: &&mapping::Mapping| {
            Endless::of(&stored.target).is_some() && Endless::of(&stored.source).is_some()
        };
        let growing =
            all.iter().filter(is_growing).map(|stored| self.origin(stored, 0)).collect::<Result<Vec<_>>>()?;
        // The loop below meets the growing sources in the same order.
        let mut shapes = (self.measure)(&growing)?.into_iter();
        let mut counts = Vec::new();
        for stored in all {
            let Some(target) = Endless::of(&stored.target) else {
                counts.push(None);
                continue;
            };
            let count = match Endless::of(&stored.source).and_then(|source| Some((source, shapes.next()?))) {
                Some((source, Ok(shape))) => source.count_below(shape.get(source.axis).copied().unwrap_or(0)),
                Some((_, Err(reason))) => {
                    self.absent.get_or_insert(reason);
                    target.count_below(self.stored_len(&target))
                }
                None => product([self.count_numbered(stored, &target)?, target.pattern().block])?,
            };
            counts.push(Some((target, count)));
        }
        Ok(counts)
    }

    /// The length of a target's endless axis in the stored shape.
    fn stored_len(&self, target: &Endless) -> u64 {
        self.shape.get(target.axis).copied().unwrap_or(0)
    }

    /// How many blocks a mapping with numbered sources has.
    ///
    /// They end at the first absent source or, where losses are shown, after the last present one.
    fn count_numbered(&mut self, stored: &mapping::Mapping, target: &Endless) -> Result<u64> {
        let is_numbered = !Arc::ptr_eq(&self.origin(stored, 0)?, &self.origin(stored, 1)?);
        let has_blocks = (1..UNLIMITED).contains(&target.pattern().block);
        ensure!(is_numbered && has_blocks, Damaged, "an unlimited virtual mapping has a limited source");
        let stored_blocks = target.blocks_below(self.stored_len(target));
        let mut count = 0;
        for first in (0..).step_by(NUMBERS_AT_A_TIME as usize) {
            let gap = first - count;
            if gap >= NUMBERS_AT_A_TIME && (first >= stored_blocks || gap >= LONGEST_GAP) {
                break;
            }
            let numbers = first..first + NUMBERS_AT_A_TIME;
            let origins =
                numbers.clone().map(|block| self.origin(stored, block)).collect::<Result<Vec<_>>>()?;
            for (block, shape) in numbers.zip((self.measure)(&origins)?) {
                match shape {
                    Ok(_) => count = block + 1,
                    Err(reason) => {
                        self.metadata.spend(ABSENT_SOURCE_COST)?;
                        self.absent.get_or_insert(reason);
                        if !self.shows_losses {
                            return Ok(count);
                        }
                    }
                }
            }
        }
        Ok(count)
    }

    /// Adds finite mappings for the first `count` indices of an unlimited one.
    fn add_unlimited(&mut self, stored: &mapping::Mapping, target: &Endless, count: u64) -> Result<()> {
        let Some(source) = Endless::of(&stored.source) else {
            for block in 0..count.div_ceil(target.pattern().block) {
                let origin = self.origin(stored, block)?;
                self.add(origin, &stored.source, &target.block(block)?)?;
            }
            return Ok(());
        };
        // The two sides may have blocks of different sizes, so cut wherever either has a ragged end.
        let origin = self.origin(stored, 0)?;
        let mut done = 0;
        while done < count {
            let len = regular_count([target, &source], done, count - done);
            self.add(origin.clone(), &source.take(done, len)?, &target.take(done, len)?)?;
            done += len;
        }
        Ok(())
    }
}
