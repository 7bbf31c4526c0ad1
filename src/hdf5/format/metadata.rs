//! Fetching the blocks of one traversal, within a budget.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::read_at::ReadAt;
use super::superblock::Superblock;
use super::{Cursor, Widths, checksum};
use crate::error::{Result, bail, ensure, error};
use crate::limits::{Limits, within};

/// One traversal of a file's metadata.
pub struct Metadata<'a> {
    bytes: &'a dyn ReadAt,
    pub superblock: &'a Superblock,
    pub limits: &'a Limits,
    pub widths: Widths,
    spent: Cell<u64>,
}

impl<'a> Metadata<'a> {
    pub fn new(bytes: &'a dyn ReadAt, superblock: &'a Superblock, limits: &'a Limits) -> Self {
        Self { bytes, superblock, limits, widths: superblock.widths, spent: Cell::new(0) }
    }

    pub fn cursor<'b>(&self, rest: &'b [u8]) -> Cursor<'b> {
        Cursor { rest, widths: self.widths }
    }

    /// Counts bytes against the budget, which is what ends a traversal of blocks that share each other.
    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        within!(self.limits, metadata_bytes, self.spent.get(), "the metadata is huge or refers to itself");
        Ok(())
    }

    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    pub fn read(&self, address: u64, len: u64) -> Result<Cow<'a, [u8]>> {
        // A small block costs more than its bytes.
        self.spend(len.max(512))?;
        self.bytes.read_at(self.superblock.offset_of(address), len as usize)
    }

    /// Hints that `len` bytes at each of these addresses are about to be read.
    #[expect(dead_code)]
    pub fn prefetch(&self, addresses: impl IntoIterator<Item = u64>, len: u64) {
        let offsets = addresses.into_iter().map(|address| self.superblock.offset_of(address));
        let ranges: Vec<_> = offsets.map(|offset| offset..offset.saturating_add(len)).collect();
        self.bytes.prefetch(&ranges);
    }

    /// Reads a block that starts with a signature.
    pub fn signed(&self, signature: &str, address: u64, len: u64) -> Result<Cow<'a, [u8]>> {
        let block = self.read(address, len)?;
        ensure!(
            block.starts_with(signature.as_bytes()),
            Damaged,
            "there is no {signature} block at address {address}"
        );
        Ok(block)
    }

    /// Reads a block of `len` bytes that starts with a signature and is followed by its checksum.
    pub fn sealed(&self, signature: &str, address: u64, len: u64) -> Result<Cow<'a, [u8]>> {
        // A live writer may be half-way through the block.
        for attempt in 0..if self.superblock.is_live { 8 } else { 1 } {
            // Waiting for every block of a file that is simply damaged would take minutes.
            if attempt > 0 && self.superblock.bad_blocks.load(Relaxed) < 16 {
                std::thread::sleep(std::time::Duration::from_micros(100 << attempt));
            }
            let block = self.signed(signature, address, len.saturating_add(4))?;
            let block = if self.superblock.is_live { Cow::Owned(block.into_owned()) } else { block };
            if checksum::is_sealed(&block) {
                return Ok(block);
            }
        }
        self.superblock.bad_blocks.fetch_add(1, Relaxed);
        bail!(Damaged, "the metadata block at address {address} fails its checksum")
    }
}

/// The blocks of one tree or chain that have been entered. None is entered twice in a sound file.
#[derive(Default)]
pub struct Entered(BTreeSet<u64>);

impl Entered {
    pub fn add(&mut self, address: u64, what: &str) -> Result<()> {
        ensure!(
            self.0.insert(address),
            Damaged,
            "the {what} leads to address {address} twice, or in a circle"
        );
        Ok(())
    }
}

/// `base + count * size`, for values that came from a file.
pub fn offset(base: u64, count: u64, size: u64) -> Result<u64> {
    let sum = count.checked_mul(size).and_then(|bytes| bytes.checked_add(base));
    sum.ok_or_else(|| error!(Damaged, "an address or length overflows"))
}
