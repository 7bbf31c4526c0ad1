//! From stored bytes to a [`Column`], with whatever they point to in the global heap.
//!
//! Decoding follows the type, which is finite, and never follows a reference. So no heap can lead it in a circle.

use std::collections::HashMap;

use super::column::{ByteStrings, Column};
use super::packing;
use crate::buffer::Buffer;
use crate::error::{Result, ensure};
use crate::hdf5::file::File;
use crate::hdf5::format::datatype::{Class, Datatype, Member};
use crate::hdf5::format::global_heap::{GlobalHeap, HeapId};
use crate::hdf5::format::reference::{Encoding, ObjectReference};
use crate::hdf5::format::{Metadata, until_nul};
use crate::limits::{Limits, reserve, within};

/// What a string takes in a program's memory beyond its bytes.
const STRING_COST: u64 = size_of::<String>() as u64;
/// The same for a sequence or a reference.
const SEQUENCE_COST: u64 = 128;

/// How many bytes of a heap object that is used again count as one step. The unwritten values of a dataset all
/// share its fill value, and virtual mappings may repeat a source. The values of an attribute share nothing.
const DATASET_BYTES_PER_STEP: u64 = 64;
const ATTRIBUTE_BYTES_PER_STEP: u64 = 1;

/// One read, whose values may come from several files.
pub struct Decoder {
    /// The heap of each file, by the file's ID. The file is held so that no other can take its ID.
    heaps: HashMap<usize, (File, GlobalHeap)>,
    budget: Budget,
}

/// What one read has used so far.
struct Budget {
    limits: Limits,
    bytes_per_step: u64,
    /// The bytes that the decoded values take.
    memory: u64,
    /// The bytes of heap objects that had been used before.
    repeated_bytes: u64,
    /// What fetching the heaps has spent of the limit on metadata.
    metadata: u64,
}

impl Budget {
    #[inline]
    fn spend(&mut self, count: u64, size: u64) -> Result<()> {
        self.memory = self.memory.saturating_add(count.saturating_mul(size));
        within!(self.limits, chunk_bytes, self.memory, "the values take over {} bytes", self.memory);
        Ok(())
    }

    /// Fetches a heap object and pays for it.
    #[inline]
    fn take<'h>(&mut self, heap: &'h mut GlobalHeap, metadata: &Metadata, id: HeapId) -> Result<&'h [u8]> {
        let object = heap.take(metadata, id)?;
        let len = object.bytes.len() as u64;
        self.spend(len, 1)?;
        if object.is_repeated {
            self.repeated_bytes += len;
            let steps = self.repeated_bytes / self.bytes_per_step;
            within!(self.limits, steps, steps, "the values point to the same bytes again and again");
        }
        Ok(object.bytes)
    }
}

impl Decoder {
    pub fn for_dataset(limits: &Limits) -> Self {
        Self::new(limits, DATASET_BYTES_PER_STEP)
    }

    pub fn for_attribute(limits: &Limits) -> Self {
        Self::new(limits, ATTRIBUTE_BYTES_PER_STEP)
    }

    fn new(limits: &Limits, bytes_per_step: u64) -> Self {
        let budget = Budget { limits: *limits, bytes_per_step, memory: 0, repeated_bytes: 0, metadata: 0 };
        Self { heaps: HashMap::new(), budget }
    }

    /// Makes room in the budget for `count` values, before they are read. A type that is not read fails here.
    pub fn expect(&mut self, datatype: &Datatype, count: u64) -> Result<()> {
        self.budget.spend(count, cost(datatype)?)
    }

    /// Decodes values that have been expected, and were stored in this file.
    pub fn decode(&mut self, file: &File, datatype: &Datatype, stored: Buffer) -> Result<Column> {
        let values = stored.get::<u8>().chunks_exact(datatype.size);
        Ok(match &datatype.class {
            Class::FixedString { padding, .. } => {
                Column::Strings(fixed_strings(datatype, values.map(|value| padding.strip(value)))?)
            }
            Class::Opaque { tag } => Column::Opaque(fixed_strings(datatype, values)?, tag.clone()),
            Class::VariableString { .. } => Column::Strings(self.fetch(file, values, 1, until_nul)?),
            Class::Compound(members) => self.compounds(file, members, datatype.size, stored.get())?,
            Class::Array { shape, item } => {
                let mut column = self.decode(file, item, stored)?;
                for &len in shape.iter().rev() {
                    column = Column::Arrays { len, items: column.into() };
                }
                column
            }
            Class::Sequence(item) => self.sequences(file, item, values)?,
            Class::Reference(encoding) => self.references(file, *encoding, values)?,
            _ => Column::of_numbers(datatype, packing::numbers(datatype, stored)?),
        })
    }

    fn compounds(&mut self, file: &File, members: &[Member], size: usize, stored: &[u8]) -> Result<Column> {
        let mut fields = Vec::new();
        for member in members {
            let column = self.decode(file, &member.datatype, packing::field(member, size, stored)?)?;
            fields.push((member.name.clone(), column));
        }
        Ok(Column::Compounds(fields))
    }

    fn sequences(&mut self, file: &File, item: &Datatype, values: Stored) -> Result<Column> {
        let ByteStrings { bytes, mut ends, .. } = self.fetch(file, values, item.size, |bytes| bytes)?;
        ends.iter_mut().for_each(|end| *end /= item.size);
        // Fetching has paid for the items' stored bytes already.
        self.budget.spend((bytes.len() / item.size) as u64, cost(item)? - item.size as u64)?;
        let stored = Buffer::copied(&bytes)?;
        drop(bytes);
        Ok(Column::Sequences { ends, items: self.decode(file, item, stored)?.into() })
    }

    /// Fetches the bytes of variable-length values, and keeps of each what `trim` leaves.
    fn fetch(
        &mut self,
        file: &File,
        values: Stored,
        item_size: usize,
        trim: impl Fn(&[u8]) -> &[u8],
    ) -> Result<ByteStrings> {
        self.with_heap(file, |metadata, heap, budget| {
            if file.context().pool.distance.is_distant() {
                // A damaged value is passed over here, and reported below.
                let parsed = values.clone().flat_map(|value| parse_variable(metadata, value));
                heap.prefetch(metadata, parsed.filter_map(|(_count, id)| id));
            }
            let mut fetched = ByteStrings::default();
            reserve(&mut fetched.ends, values.len())?;
            for value in values {
                let (count, id) = parse_variable(metadata, value)?;
                let len = count.saturating_mul(item_size);
                match id {
                    Some(id) if len > 0 => {
                        let object = budget.take(heap, metadata, id)?;
                        ensure!(
                            len <= object.len(),
                            Damaged,
                            "a value of {len} bytes is longer than its heap object"
                        );
                        fetched.push(trim(&object[..len]))?;
                    }
                    _ => fetched.push(&[])?,
                }
            }
            Ok(fetched)
        })
    }

    fn references(&mut self, file: &File, encoding: Encoding, values: Stored) -> Result<Column> {
        self.with_heap(file, |metadata, heap, budget| {
            let mut references = Vec::new();
            reserve(&mut references, values.len())?;
            for value in values {
                let heap = &mut *heap;
                references.push(ObjectReference::parse(metadata.cursor(value), encoding, |id| {
                    budget.take(heap, metadata, id)
                })?);
            }
            Ok(Column::References(references))
        })
    }

    /// Lends a file's heap. All the collections that one read fetches share one budget for metadata.
    fn with_heap<T>(
        &mut self,
        file: &File,
        work: impl FnOnce(&Metadata, &mut GlobalHeap, &mut Budget) -> Result<T>,
    ) -> Result<T> {
        let (_, heap) = self.heaps.entry(file.id()).or_insert_with(|| (file.clone(), GlobalHeap::default()));
        let budget = &mut self.budget;
        file.traverse(|metadata| {
            metadata.spend(budget.metadata)?;
            let outcome = work(metadata, heap, budget);
            budget.metadata = metadata.spent();
            outcome
        })
    }
}

/// The stored bytes of each value.
type Stored<'a> = std::slice::ChunksExact<'a, u8>;

/// A variable-length value is a count of items, and the heap object that holds them.
#[inline]
fn parse_variable(metadata: &Metadata, value: &[u8]) -> Result<(usize, Option<HeapId>)> {
    let mut cursor = metadata.cursor(value);
    Ok((cursor.u32()? as usize, HeapId::parse(&mut cursor)?))
}

fn fixed_strings<'a>(datatype: &Datatype, values: impl Iterator<Item = &'a [u8]>) -> Result<ByteStrings> {
    let mut strings = ByteStrings { fixed_len: Some(datatype.size), ..ByteStrings::default() };
    for value in values {
        strings.push(value)?;
    }
    Ok(strings)
}

/// The memory that one value takes, apart from what it points to. It is never less than the stored size.
fn cost(datatype: &Datatype) -> Result<u64> {
    let decoded = match &datatype.class {
        Class::FixedString { .. } | Class::Opaque { .. } => STRING_COST + datatype.size as u64,
        Class::VariableString { .. } => STRING_COST,
        Class::Compound(members) => members.iter().map(|member| cost(&member.datatype)).sum::<Result<_>>()?,
        Class::Array { item, .. } => (datatype.size / item.size) as u64 * cost(item)?,
        Class::Sequence(item) => cost(item).map(|_| SEQUENCE_COST)?,
        Class::Reference(_) => SEQUENCE_COST,
        _ => datatype.dtype().ok_or_else(|| datatype.not_numbers())?.size() as u64,
    };
    Ok(decoded.max(datatype.size as u64))
}
