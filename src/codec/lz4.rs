//! LZ4 (filter 32004): a [chain](super::chain) of LZ4 blocks. One that would not shrink is stored raw.

use super::chain::{Chain, Header, Layout, Packing};
use super::input::Input;
use super::method::{Context, PartDecoder};
use crate::error::{Result, ensure};

pub fn decoder() -> Box<dyn PartDecoder> {
    Box::new(Chain::new(layout))
}

fn layout(input: &mut Input, context: &Context) -> Result<Layout> {
    let Header { total, block_len } = Header::read(input)?;
    ensure!(block_len > 0, Damaged, "the LZ4 block size is 0");
    context.check_claim("lz4", total)?;
    Ok(Layout { total, in_blocks: total, block_len, packing: Packing::Lz4OrRaw, transposed: None })
}
