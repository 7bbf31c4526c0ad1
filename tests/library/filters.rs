//! Damaged chunks: a checksum catches the damage wherever it lies, and without one a window never meets it.

use std::ops::Range;

use h5frames::{Dataset, ErrorKind, OpenOptions, Result, Span};
use ndarray::{ArrayD, s};

use crate::common::fixtures;

/// A dataset of a fixture, with the file's bytes at hand to damage them.
struct Sample {
    file: Vec<u8>,
    path: &'static str,
    /// Where its first chunk lies in the file.
    chunk: Range<usize>,
}

impl Sample {
    fn new(name: &str, path: &'static str) -> Self {
        let file = std::fs::read(fixtures().join("filters").join(name)).unwrap();
        let mut sample = Self { file, path, chunk: 0..0 };
        let first = sample.dataset().chunks().unwrap().remove(0);
        sample.chunk = first.address as usize..(first.address + first.size) as usize;
        sample
    }

    fn dataset(&self) -> Dataset {
        OpenOptions::new().threads(1).open_storage(self.file.clone()).unwrap().dataset(self.path).unwrap()
    }

    fn stored(&mut self) -> &mut [u8] {
        &mut self.file[self.chunk.clone()]
    }

    /// Some whole rows of the first frame.
    fn rows(&self, rows: Range<u64>) -> Result<ArrayD<f64>> {
        let dataset = self.dataset();
        let span = |range: Range<u64>| Span { start: range.start, step: 1, count: range.end - range.start };
        dataset.read_slice(&[span(0..1), span(rows), span(0..dataset.shape()[2])])
    }

    /// Flips a bit in each of these stored bytes in turn, and reads only the first row.
    fn flip(&mut self, bytes: Range<usize>) -> Unnoticed {
        let whole: ArrayD<f64> = self.dataset().read().unwrap();
        let mut unnoticed = Unnoticed::default();
        for at in bytes {
            self.stored()[at] ^= 1 << (at % 8);
            match self.rows(0..1) {
                Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged, "{}: {error}", self.path),
                Ok(_) if self.dataset().read().is_ok_and(|read| whole == read) => unnoticed.harmless += 1,
                Ok(_) => unnoticed.harmful.push(at),
            }
            self.stored()[at] ^= 1 << (at % 8);
        }
        unnoticed
    }
}

/// The flips that gave no error.
#[derive(Debug, Default, PartialEq)]
struct Unnoticed {
    /// How many changed no value anywhere, as one in padding does.
    harmless: usize,
    /// Where the others were.
    harmful: Vec<usize>,
}

#[test]
fn a_flipped_bit_anywhere_under_a_checksum_fails_the_first_row() {
    // Adler-32 and Fletcher-32 are weak. The listed flips change values but not their sums, and libhdf5
    // accepts them too.
    let samples: [(_, &[usize]); _] = [
        ("deflate", &[]),
        ("shuffle_deflate", &[225]),
        ("bitshuffle_deflate", &[]),
        ("bzip2", &[]),
        ("zstd", &[]),
        ("fletcher32", &[]),
        ("fletcher32_lz4", &[773]),
        ("shuffle_fletcher32_lz4", &[]),
        ("bitshuffle_fletcher32", &[]),
    ];
    for (path, collisions) in samples {
        let mut sample = Sample::new("checksums.h5", path);
        let len = sample.chunk.len();
        let unnoticed = sample.flip(0..len);
        assert_eq!(unnoticed.harmful, collisions, "{path}");
        assert!(unnoticed.harmless < len / 10, "{path}: {unnoticed:?} of {len}");
    }
}

#[test]
fn a_flipped_bit_in_the_last_zlib_block_of_blosc_fails_the_first_row() {
    for path in ["blosc_zlib", "blosc2_zlib"] {
        let mut sample = Sample::new("checksums.h5", path);
        let blocks = blosc_blocks(sample.stored());
        assert!(blocks.len() > 1);
        // A block of only zeros has no stream, and so no checksum.
        let end = blocks.iter().rfind(|block| block.stored.len() > 32).unwrap().stored.end;
        assert_eq!(sample.flip(end - 28..end - 4).harmful, [0; 0], "{path}");
        assert_eq!(sample.flip(end - 4..end), Unnoticed::default(), "{path}: the checksum itself");
    }
}

struct Block {
    /// Its compressed bytes in the stored chunk, without what is needed to find other blocks.
    stored: Range<usize>,
    /// Its place in the decoded chunk.
    decoded: Range<usize>,
}

/// The blocks of a bitshuffle or LZ4 chunk.
fn chained_blocks(chunk: &[u8]) -> Vec<Block> {
    let word = |at: usize| u32::from_be_bytes(chunk[at..at + 4].try_into().unwrap()) as usize;
    let mut blocks = Vec::new();
    let mut at = 12;
    for start in (0..word(4)).step_by(word(8)) {
        let end = at + 4 + word(at);
        blocks.push(Block { stored: at + 4..end, decoded: start..start + word(8) });
        at = end;
    }
    blocks
}

/// Where the first Blosc chunk starts: at once, or after the header of a Blosc2 frame.
fn blosc_start(stored: &[u8]) -> usize {
    if stored[2..].starts_with(b"b2frame") { stored[14].into() } else { 0 }
}

/// The blocks of a Blosc chunk that one thread wrote, and that are therefore in order.
fn blosc_blocks(stored: &[u8]) -> Vec<Block> {
    let start = blosc_start(stored);
    let chunk = &stored[start..];
    let word = |at: usize| u32::from_le_bytes(chunk[at..at + 4].try_into().unwrap()) as usize;
    let header_len = if chunk[0] > 2 { 32 } else { 16 };
    let block_len = word(8);
    let count = word(4).div_ceil(block_len);
    let position = |index: usize| if index < count { word(header_len + 4 * index) } else { word(12) };
    let block = |index| Block {
        stored: start + position(index)..start + position(index + 1),
        decoded: index * block_len..(index + 1) * block_len,
    };
    (0..count).map(block).collect()
}

#[test]
fn blocks_outside_the_window_are_not_decoded() {
    type FindBlocks = fn(&[u8]) -> Vec<Block>;
    let samples: [(_, _, FindBlocks); _] = [
        ("bitshuffle.h5", "many_blocks", chained_blocks),
        ("bitshuffle.h5", "many_blocks_zstd", chained_blocks),
        ("lz4.h5", "lz4_many_blocks", chained_blocks),
        ("blosc.h5", "blosc_blosclz_many_blocks", blosc_blocks),
        ("blosc.h5", "blosc_lz4_many_blocks", blosc_blocks),
        ("blosc.h5", "blosc_zstd_many_blocks", blosc_blocks),
    ];
    for (name, path, find_blocks) in samples {
        let mut sample = Sample::new(name, path);
        let dataset = sample.dataset();
        let row_len = dataset.shape()[2] as usize * dataset.datatype().size();
        let middle = dataset.shape()[1] / 2;
        let window = middle as usize * row_len..(middle as usize + 3) * row_len;
        let expected = sample.rows(middle..middle + 3).unwrap();

        for block in find_blocks(sample.stored()) {
            if block.decoded.end <= window.start || block.decoded.start >= window.end {
                sample.stored()[block.stored].fill(0x7f);
            }
        }
        assert_eq!(sample.rows(middle..middle + 3).unwrap(), expected, "{path}");
        // A part that is read again and again makes its chunk worth caching, which must change nothing.
        let reopened = sample.dataset();
        let pixel = [(0..1).into(), (middle..middle + 1).into(), (0..1).into()];
        for _ in 0..40 {
            assert_eq!(reopened.read_slice::<f64>(&pixel).unwrap()[[0, 0, 0]], expected[[0, 0, 0]], "{path}");
        }
        // The damage is real, on both sides of the window.
        let last = dataset.shape()[1] - 1;
        for row in [0, last] {
            assert_eq!(sample.rows(row..row + 1).unwrap_err().kind(), ErrorKind::Damaged, "{path}");
        }
    }
}

/// Gives a chunk the Fletcher-32 checksum of what it now holds.
fn reseal(chunk: &mut [u8]) {
    let (payload, checksum) = chunk.split_at_mut(chunk.len() - 4);
    let mut sums = [0, 0];
    for word in payload.chunks(2) {
        sums[0] = (sums[0] + 256 * u32::from(word[0]) + u32::from(*word.get(1).unwrap_or(&0))) % 65535;
        sums[1] = (sums[1] + sums[0]) % 65535;
    }
    checksum.copy_from_slice(&(sums[1] << 16 | sums[0]).to_le_bytes());
}

#[test]
fn a_window_beside_damage_under_a_right_checksum_reads_the_same_each_time() {
    let mut sample = Sample::new("checksums.h5", "bitshuffle_fletcher32");
    let expected = sample.rows(0..1).unwrap()[[0, 0, 0]];
    let second_block = chained_blocks(sample.stored()).remove(1);
    sample.stored()[second_block.stored].fill(0x7f);
    reseal(sample.stored());

    let dataset = sample.dataset();
    for _ in 0..40 {
        assert_eq!(dataset.read_slice::<f64>(&[(0..1).into(); 3]).unwrap()[[0, 0, 0]], expected);
    }
    assert_eq!(dataset.read::<f64>().unwrap_err().kind(), ErrorKind::Damaged);
}

/// Where the shapes of a Blosc2 array of three axes stand in its frame, as big-endian numbers.
const CHUNK_SHAPE: [usize; 3] = [0x91, 0x96, 0x9b];
const BLOCK_SHAPE: [usize; 3] = [0xa1, 0xa6, 0xab];

#[test]
fn blosc2_blocks_beside_the_window_are_not_decoded_either() {
    let mut sample = Sample::new("blosc2.h5", "many_blocks");
    let whole: ArrayD<f64> = sample.dataset().read().unwrap();
    let [_, height, width] = BLOCK_SHAPE.map(|at| usize::from(sample.stored()[at + 3]));
    let blocks_across = whole.shape()[2].div_ceil(width);
    assert!(blocks_across > 2);

    // Only the second block of the second row of blocks stays sound.
    for (index, block) in blosc_blocks(sample.stored()).into_iter().enumerate() {
        if index != blocks_across + 1 {
            sample.stored()[block.stored].fill(0x7f);
        }
    }
    let read = |top: usize, left: usize| {
        let span = |start: usize, count: usize| Span { start: start as u64, step: 1, count: count as u64 };
        sample.dataset().read_slice::<f64>(&[span(0, 1), span(top, height), span(left, width)])
    };
    let expected = whole.slice(s![.., height..2 * height, width..2 * width]).into_dyn();
    assert_eq!(read(height, width).unwrap(), expected);
    for (top, left) in [(height - 1, width), (height + 1, width), (height, width - 1), (height, width + 1)] {
        assert_eq!(read(top, left).unwrap_err().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn hostile_blosc2_shapes_are_refused_before_they_cost_memory() {
    for (places, len, complaint) in [
        (CHUNK_SHAPE, 1, "more than 4096 chunks"),
        (CHUNK_SHAPE, u32::MAX, "pads"),
        (BLOCK_SHAPE, u32::MAX, "pads"),
        (BLOCK_SHAPE, 0, "length of zero"),
    ] {
        let mut sample = Sample::new("blosc2.h5", "many_blocks");
        for at in places {
            sample.stored()[at..at + 4].copy_from_slice(&len.to_be_bytes());
        }
        let error = sample.rows(0..1).unwrap_err();
        assert!(error.reason().contains(complaint), "{error}");
    }
}
