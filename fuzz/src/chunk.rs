//! One stored chunk and how it was encoded.
//!
//! ```text
//! u24 decoded bytes, u8 element size, u8 filters
//! per filter: u8 place in IDS, u8 parameters, and each as a u32
//! the stored bytes
//! ```

use h5frames::fuzzing::{self, Encoding, at_each_level};

use crate::exercise::Unmapped;

const IDS: [u16; 14] = [1, 2, 3, 4, 5, 6, 307, 32000, 32001, 32004, 32008, 32013, 32015, 32026];
/// Decoded chunks are shorter than this, which is four of zstd's largest blocks.
const TOTAL_LIMIT: usize = 1 << 19;

pub fn write(encoding: &Encoding, stored: &[u8]) -> Option<Vec<u8>> {
    if encoding.total >= TOTAL_LIMIT {
        return None;
    }
    let mut input = encoding.total.to_le_bytes()[..3].to_vec();
    input.extend([encoding.element_size as u8, encoding.filters.len() as u8]);
    for (id, parameters) in &encoding.filters {
        input.extend([IDS.iter().position(|known| known == id)? as u8, parameters.len() as u8]);
        input.extend(parameters.iter().flat_map(|parameter| parameter.to_le_bytes()));
    }
    Some([&input, stored].concat())
}

fn parse(input: &[u8]) -> Option<(Encoding, &[u8])> {
    let (&[low, middle, high, size, count], mut rest) = input.split_first_chunk()?;
    let filter = |_| {
        let &[id, count] = rest.split_off(..2)?.first_chunk()?;
        let parameters = rest.split_off(..4 * usize::from(count))?.as_chunks().0;
        Some((IDS[usize::from(id) % IDS.len()], parameters.iter().copied().map(u32::from_le_bytes).collect()))
    };
    let filters = (0..count % 5).map(filter).collect::<Option<_>>()?;
    let total = (u32::from_le_bytes([low, middle, high, 0]) as usize % TOTAL_LIMIT).max(1);
    Some((Encoding { filters, element_size: size.max(1).into(), total }, rest))
}

/// Decodes a chunk of one filter, or of any pipeline. The outcome depends neither on the vector level nor on
/// the bytes around the chunk and in the buffers, and a range of a sound chunk is a crop of the whole.
pub fn decode(input: &[u8], only: Option<u16>) {
    let Some((mut encoding, stored)) = parse(input) else { return };
    if let Some(id) = only {
        encoding.filters = vec![(id, encoding.filters.pop().unwrap_or_default().1)];
    }
    let (mut rng, total) = (crate::rng(input), encoding.total);
    let (padding, is_mapped) = (rng.usize(..1024), rng.bool());
    let decode = |ranges: &[_], dirt: u8| {
        let file = [stored, &vec![dirt; padding]].concat();
        let decoded = match is_mapped {
            true => fuzzing::decode(file, stored.len(), &encoding, ranges, dirt),
            false => fuzzing::decode(Unmapped(file.into()), stored.len(), &encoding, ranges, dirt),
        };
        decoded.map_err(|error| error.to_string())
    };
    let ranges = [(); 3].map(|()| rng.usize(..total)).map(|start| start..rng.usize(start..=total));
    let parts = at_each_level(|level| decode(&ranges, level.wrapping_neg()));
    if let Ok(whole) = decode(std::slice::from_ref(&(0..total)), 0x5a) {
        assert_eq!(parts, Ok(ranges.map(|range| whole[0][range].to_vec()).to_vec()));
    }
}

/// Decodes a `u16` length and a bare LZ4 block, and expects each vector kernel to judge as `lz4_flex` does.
pub fn lz4_block(input: &[u8]) {
    let Some((&len, block)) = input.split_first_chunk() else { return };
    let len = usize::from(u16::from_le_bytes(len));
    let planes = 1 << len.trailing_zeros().min(crate::rng(input).u32(..7));
    at_each_level(|level| fuzzing::lz4_block(block, len, len / planes, level.wrapping_neg()));
}
