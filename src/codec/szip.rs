//! Szip (filter 4): the decoded length as a little-endian `u32`, then Rice-coded samples (CCSDS 121.0-B).
//!
//! The parameters are an option mask, samples per block, bits per sample and samples per scanline. Each
//! scanline is padded to whole blocks and is one reference interval of the standard. Values of 32 or 64
//! bits are byte-shuffled over the whole chunk and coded as 8-bit samples.

use super::bits::{Bits, fill, require};
use crate::error::{Result, bail, ensure, error};
use crate::limits::zeroed;
use crate::simd;

// Bits of the option mask.
const BIG_ENDIAN: u32 = 16;
const NEAREST_NEIGHBOUR: u32 = 32;

/// Blocks in a segment, at whose end a run of zero blocks can stop.
const SEGMENT: usize = 64;
/// The code for a run of zero blocks that reaches the end of its segment.
const REST_OF_SEGMENT: usize = 4;

const MOST_SAMPLES_IN_BLOCK: u32 = 64;
const MOST_BLOCKS_IN_LINE: u32 = 4096;

pub fn decode(input: &[u8], parameters: &[u32], out: &mut [u8]) -> Result<usize> {
    let Some(&[options, block, width, line]) = parameters.first_chunk() else {
        bail!(Damaged, "the szip filter has too few parameters");
    };
    let is_valid_block = (2..=MOST_SAMPLES_IN_BLOCK).contains(&block) && block.is_multiple_of(2);
    ensure!(
        matches!(width, 1..=32 | 64) && is_valid_block && (1..=MOST_BLOCKS_IN_LINE * block).contains(&line),
        Damaged,
        "szip cannot have {width}-bit samples in blocks of {block} and scanlines of {line}"
    );
    let corrupt = || error!(Damaged, "the szip stream is corrupt or truncated");
    let (&len, stream) = input.split_first_chunk().ok_or_else(corrupt)?;
    let len = u32::from_le_bytes(len) as usize;
    let out = out.get_mut(..len).ok_or_else(|| error!(Damaged, "the szip data is longer than its chunk"))?;
    let size = width.div_ceil(8).next_power_of_two() as usize;
    ensure!(len.is_multiple_of(size), Damaged, "the szip data holds part of a sample");

    let coding = Coding { options, block: block as usize, width, line: line as usize };
    if width < 32 {
        coding.decode(stream, size, out).ok_or_else(corrupt)?;
    } else {
        let mut shuffled: Vec<u8> = zeroed(len)?;
        Coding { width: 8, ..coding }.decode(stream, 1, &mut shuffled).ok_or_else(corrupt)?;
        simd::unshuffle(&shuffled, size, out);
    }
    Ok(len)
}

struct Coding {
    options: u32,
    /// Samples in a block.
    block: usize,
    /// Bits per sample, below 32.
    width: u32,
    /// Samples in a scanline.
    line: usize,
}

impl Coding {
    /// Fills `out` with samples of `size` bytes.
    fn decode(&self, stream: &[u8], size: usize, out: &mut [u8]) -> Option<()> {
        let predicted = self.options & NEAREST_NEIGHBOUR != 0;
        let max = (1 << self.width) - 1;
        let mut bits = Bits::new(stream);
        let mut samples = vec![0; self.line.next_multiple_of(self.block)];
        for line in out.chunks_mut(self.line * size) {
            let wanted = line.len() / size;
            let mut at = 0;
            while at < wanted {
                at += self.read_blocks(&mut bits, &mut samples[at..], at, predicted && at == 0)?;
            }
            let samples = &mut samples[..wanted];
            require(samples.iter().fold(0, |all, sample| all | sample) <= max)?;
            if predicted {
                let mut previous = samples[0];
                for sample in &mut samples[1..] {
                    previous = unmap(previous, *sample, max);
                    *sample = previous;
                }
            }
            let mut samples = samples.iter().copied();
            fill(line, size, self.options & BIG_ENDIAN != 0, || samples.next())?;
        }
        Some(())
    }

    /// Reads one block, or a run of zero blocks, into `rest`, the scanline from sample `at` on. Returns the
    /// number of samples. With `reference`, the first is stored plainly.
    #[inline]
    fn read_blocks(
        &self,
        bits: &mut Bits<'_>,
        rest: &mut [u64],
        at: usize,
        reference: bool,
    ) -> Option<usize> {
        // Each block starts with the number of the option that coded it, in three to five bits.
        let option_width = self.width.next_power_of_two().ilog2().max(3);
        let option = bits.read(option_width)? as u32;
        let paired = option == 0 && bits.read(1)? == 1;
        if reference {
            rest[0] = bits.read(self.width)?;
        }
        let first = usize::from(reference);

        if paired {
            // The second extension codes (a, b) as b plus the triangular number of a + b.
            for pair in (0..self.block).step_by(2) {
                let mut b = bits.unary()?;
                let mut sum = 0;
                while b > sum {
                    sum += 1;
                    b -= sum;
                }
                if pair >= first {
                    rest[pair] = sum - b;
                }
                rest[pair + 1] = b;
            }
        } else if option == 0 {
            // The first option is a run of blocks that hold only zeros.
            let len = match usize::try_from(bits.unary()?).ok()? {
                run @ 0..REST_OF_SEGMENT => (run + 1) * self.block,
                REST_OF_SEGMENT => rest.len().min((SEGMENT - at / self.block % SEGMENT) * self.block),
                run => run.checked_mul(self.block)?,
            };
            rest.get_mut(first..len)?.fill(0);
            return Some(len);
        } else if option == (1 << option_width) - 1 {
            // The last option stores the samples as they are.
            for sample in &mut rest[first..self.block] {
                *sample = bits.read(self.width)?;
            }
        } else {
            // The high parts of all samples come first, in unary, and then their low bits.
            let samples = &mut rest[first..self.block];
            let low = option - 1;
            for sample in samples.iter_mut() {
                *sample = u64::from(u32::try_from(bits.unary()?).ok()?) << low;
            }
            if low > 0 {
                for sample in samples {
                    *sample |= bits.read(low)?;
                }
            }
        }
        Some(self.block)
    }
}

/// Undoes prediction. Codes count 0, -1, +1, -2, ... from the previous sample until they meet 0 or `max`,
/// and then go on along the side that is left.
#[inline]
fn unmap(previous: u64, code: u64, max: u64) -> u64 {
    if code <= 2 * previous.min(max - previous) {
        previous.wrapping_add((code >> 1) ^ (code & 1).wrapping_neg())
    } else if previous <= max / 2 {
        code
    } else {
        max - code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_padded_predicted_scanlines_from_libaec() {
        let chunk =
            b"\x78\x00\x00\x00\x10\x1f\x4c\xbc\x0a\x00\xfa\x6a\x48\xac\xb2\xc9\xaa\xaa\xf8\x46\x53\xa5\
            \x6d\x32\x49\xff\x08\xca\x00\x00\x00\x00\xfa\x10";
        let mut expected = [500; 60];
        expected[3] = 501;
        (0..20).for_each(|i| expected[20 + i] += (i * i) as u16);
        let mut out = [0xff; 120];
        assert_eq!(decode(chunk, &[177, 8, 16, 20], &mut out).unwrap(), 120);
        assert_eq!(out, expected.map(u16::to_be_bytes).as_flattened());
    }

    #[test]
    fn reads_shuffled_words_from_libaec() {
        let chunk =
            b"\x80\x00\x00\x00\x7e\xaa\x49\x22\x22\x23\x63\x63\x63\x75\x55\x55\x55\x54\x04\x8d\x15\x9e\
            \x26\xaf\x37\xbc\x10\x41";
        let mut out = [0xff; 128];
        assert_eq!(decode(chunk, &[141, 16, 32, 32], &mut out).unwrap(), 128);
        assert!(out.into_iter().eq((0..32).flat_map(u32::to_le_bytes)));
    }

    #[test]
    fn refuses_a_run_of_zeros_past_the_scanline() {
        assert!(decode(&[8, 0, 0, 0, 0, 0, 0, 1], &[4, 8, 8, 8], &mut [0; 8]).is_err());
    }
}
