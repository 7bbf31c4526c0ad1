//! Every level that this processor has, against naive references.

use std::io::Write;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::level::Level;
use super::lz4::SLACK;

/// The levels to test. The first call says which ones this processor cannot run.
fn levels() -> Vec<Level> {
    static LEVELS: LazyLock<Vec<Level>> = LazyLock::new(|| {
        let available = Level::available();
        for name in ["Avx2", "Avx512", "Neon"] {
            if !available.iter().any(|level| level.name() == name) {
                // The test harness hides what `eprintln!` prints in a test that passes.
                let notice = format!("skipped: the {name} kernels, which this processor cannot run\n");
                std::io::stderr().write_all(notice.as_bytes()).unwrap();
            }
        }
        available
    });
    LEVELS.clone()
}

/// Bytes like bit planes: runs, short patterns, noise and far repeats.
fn compressible() -> impl Strategy<Value = Vec<u8>> {
    vec((vec(any::<u8>(), 1..80), 1..700usize, 0..4u8), 0..14).prop_map(|runs| {
        let mut bytes = Vec::new();
        for (pattern, len, kind) in runs {
            match kind {
                0 => bytes.extend(std::iter::repeat_n(0, len)),
                1 => bytes.extend(pattern),
                2 => bytes.extend(pattern.iter().cycle().take(len)),
                _ if bytes.len() < len => {}
                _ => (0..40 * pattern.len()).for_each(|_| bytes.push(bytes[bytes.len() - len])),
            }
        }
        // Often a whole number of planes, of which the last few are alike.
        if let Some(&period) = [1, 2, 16, 64].get(bytes.len() % 6).filter(|&&period| period <= bytes.len()) {
            (bytes.len()..bytes.len().next_multiple_of(64) + 640)
                .for_each(|at| bytes.push(bytes[at - period]));
        }
        bytes
    })
}

/// Decodes with every length of plane that suits, all of which must agree.
fn decode(level: Level, block: &[u8], len: usize, dirt: u8) -> Option<Vec<u8>> {
    let input = [block, &[dirt; SLACK]].concat();
    let with = |plane_len: usize| {
        let mut out = vec![dirt; len + SLACK];
        let held = level.lz4(&input, block.len(), &mut out, len, plane_len)?;
        Some((0..len).map(|at| out[if at < held { at } else { held - plane_len + at % plane_len }]).collect())
    };
    let whole = with(len);
    assert!([8, 16, 64, 100].into_iter().all(|plane_len| with(plane_len) == whole));
    whole
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn lz4_restores_what_lz4_flex_packed_whatever_the_scratch_holds(bytes in compressible(), dirt: u8) {
        let block = lz4_flex::block::compress(&bytes);
        for level in levels() {
            prop_assert_eq!(decode(level, &block, bytes.len(), dirt), Some(bytes.clone()), "{:?}", level);
        }
    }

    #[test]
    fn lz4_judges_damage_as_lz4_flex_does(bytes in compressible(), damage in vec(any::<(usize, u8)>(), 0..3), cut in 0..3usize, dirt: u8) {
        let mut block = lz4_flex::block::compress(&bytes);
        for (at, byte) in damage {
            let at = at % block.len();
            block[at] = byte;
        }
        block.truncate(block.len().saturating_sub(cut));
        let mut out = vec![0; bytes.len()];
        let want = (lz4_flex::block::decompress_into(&block, &mut out).ok() == Some(bytes.len())).then_some(out);
        for level in levels() {
            prop_assert_eq!(&decode(level, &block, bytes.len(), dirt), &want, "{:?}", level);
        }
    }

    #[test]
    fn find_equals_a_filter(values in vec(any::<u16>(), 0..9000), least: u16, shift in 0..12u32) {
        let passes = |value: u16| value <= least >> shift;
        let want: Vec<u32> = (7..).zip(&values).filter(|(_, value)| passes(**value)).map(|(at, _)| at).collect();
        for level in levels() {
            let mut found = Vec::new();
            level.find(&values, passes, 7, &mut found);
            prop_assert_eq!(&found, &want, "{:?}", level);
        }
    }

    #[test]
    fn transposes_equal_their_definitions(
        size in prop::sample::select(vec![1, 2, 3, 4, 8, 12]),
        groups in 1..200usize,
        noise in vec(any::<u8>(), 997),
        used_bytes in 1..9usize,
        ends: [usize; 2],
    ) {
        let count = 8 * groups;
        let gap = |element: usize| if noise[0] < 128 && element % 600 < 12 { 255 } else { 0 };
        let elements: Vec<u8> = (0..count * size).map(|i| if i % size < used_bytes { noise[i % 997] } else { gap(i / size) }).collect();
        let mut bit_planes = vec![0; count * size];
        let mut byte_planes = vec![0; count * size];
        for (i, j) in (0..count).flat_map(|i| (0..size).map(move |j| (i, j))) {
            byte_planes[j * count + i] = elements[i * size + j];
            for bit in 0..8 {
                bit_planes[(8 * j + bit) * groups + i / 8] |= (elements[i * size + j] >> bit & 1) << (i % 8);
            }
        }
        let [a, b] = ends.map(|end| end % (count + 1));
        for (level, range) in levels().into_iter().flat_map(|level| [(level, a.min(b)..a.max(b)), (level, 0..count)]) {
            let want = &elements[range.start * size..range.end * size];
            let mut out = vec![0xa5; want.len()];
            let held = groups * (8 * used_bytes + 1).min(8 * size);
            level.untranspose(&bit_planes[..held], groups, size, range.start, &mut out);
            prop_assert_eq!(&out, want, "bits at {:?}", level);
            out.fill(0x5a);
            level.unshuffle(&byte_planes, size, range.start, &mut out);
            prop_assert_eq!(&out, want, "bytes at {:?}", level);
        }
    }
}
