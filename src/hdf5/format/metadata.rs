//! Fetching the blocks of one traversal, within a budget.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::checksum::{self, CHECKSUM_LEN};
use super::cursor::{Cursor, Widths};
use super::patience::patiently;
use super::read_at::ReadAt;
use super::superblock::Superblock;
use crate::error::{Result, ensure};
use crate::limits::{Limits, within};

/// Most blocks start with four letters that say what they are.
pub const SIGNATURE_LEN: usize = 4;

/// A small block costs more than its bytes, so each read spends at least this much of the budget.
const LEAST_READ_COST: u64 = 512;

/// After this many bad blocks the file is taken to be damaged, since pausing for each would take minutes.
const MOST_AWAITED_BLOCKS: u64 = 4;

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

    /// How much of the budget has been used.
    pub fn spent(&self) -> u64 {
        self.spent.get()
    }

    /// Reads `len` bytes of metadata, from the cache image if it has them and otherwise from their address.
    pub fn read(&self, address: u64, len: u64) -> Result<Cow<'a, [u8]>> {
        self.spend(len.max(LEAST_READ_COST))?;
        let image = &self.superblock.cache_image;
        if let Some(cached) = image.get(address, len) {
            return Ok(cached.into());
        }
        let mut block = self.bytes.read_at(self.superblock.offset_of(address), len as usize)?;
        image.overlay(address, &mut block);
        Ok(block)
    }

    /// Hints that `len` bytes at each of these addresses are about to be read.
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

    /// Reads a block of `len` bytes that starts with a signature, and the checksum that follows it.
    pub fn sealed(&self, signature: &str, address: u64, len: u64) -> Result<Cow<'a, [u8]>> {
        let Superblock { is_live, bad_blocks, .. } = self.superblock;
        let attempt = || {
            let mut block = self.signed(signature, address, len.saturating_add(CHECKSUM_LEN as u64))?;
            if *is_live {
                // Mapped bytes could change again after they have been verified.
                block = Cow::Owned(block.into_owned());
            }
            ensure!(
                checksum::is_sealed(&block),
                Damaged,
                "the metadata block at address {address} fails its checksum"
            );
            Ok(block)
        };
        let is_worth_waiting = *is_live && bad_blocks.load(Relaxed) < MOST_AWAITED_BLOCKS;
        let block = if is_worth_waiting { patiently(self.bytes, attempt) } else { attempt() };
        block.inspect_err(|_| _ = bad_blocks.fetch_add(1, Relaxed))
    }
}

/// The blocks of one tree or chain that have been entered. None is entered twice in a sound file.
#[derive(Default)]
pub struct Entered(BTreeSet<u64>);

impl Entered {
    /// Notes a block, and refuses one that has been entered already. `what` names the structure in the error.
    pub fn add(&mut self, address: u64, what: &str) -> Result<()> {
        ensure!(
            self.0.insert(address),
            Damaged,
            "the {what} leads to address {address} twice, or in a circle"
        );
        Ok(())
    }
}
