//! Reading a small rectangle of pixels, a tile, from several frames.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};

use super::kernel::Kernel;
use super::level::Level;
use super::vector::{PIECE, Vector};

/// How many frames are put side by side.
pub const LANES: usize = 16;
pub const TILE_ROWS: usize = 4;
/// The pixels of a tile's row are the bits of one `u64`.
pub const TILE_COLUMNS: usize = 64;
pub const TILE_PIXELS: usize = TILE_ROWS * TILE_COLUMNS;

const WORD: usize = size_of::<u32>();
const WORDS_IN_A_PIECE: usize = PIECE / WORD;

/// Where a tile lies in some values. A pixel's index is the sum of its frame's start, its row's start and its column.
pub struct TilePlace {
    pub frame_starts: [usize; LANES],
    pub row_starts: [usize; TILE_ROWS],
}

/// A row of a tile that is not all zero.
#[derive(Clone, Copy, Default)]
pub struct LitRow {
    /// Its position among the rows that were searched.
    pub number: usize,
    /// One bit for each pixel that is not zero.
    pub pixels: u64,
}

impl Level {
    /// Writes each pixel of a tile, in row-major order, as its converted values in all the frames.
    ///
    /// `T` has at most 32 bits. It panics if the tile does not lie inside `values`.
    #[inline(always)]
    pub fn side_by_side<T: Pod, L>(
        self,
        values: &[T],
        place: &TilePlace,
        convert: impl Fn(T) -> L,
        out: &mut [[L; LANES]; TILE_PIXELS],
    ) {
        self.dispatch(SideBySide { values, place, convert, out });
    }

    /// Searches the rows of tiles that begin at `starts`. It lists those that are not all zero, and returns how many.
    ///
    /// `found` must have room for them all.
    pub fn lit_rows<T: Pod + PartialEq>(self, values: &[T], starts: &[usize], found: &mut [LitRow]) -> usize {
        self.dispatch(LitRows { values, starts, found })
    }
}

struct SideBySide<'a, T, L, C> {
    values: &'a [T],
    place: &'a TilePlace,
    convert: C,
    out: &'a mut [[L; LANES]; TILE_PIXELS],
}

impl<T: Pod, L, C: Fn(T) -> L> Kernel for SideBySide<'_, T, L, C> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self { values, place, convert, out } = self;
        let pixels_in_a_word = WORD / size_of::<T>();
        let frames_in_a_vector = V::WIDTH / WORD;
        for (row_start, out) in place.row_starts.iter().zip(out.as_chunks_mut::<TILE_COLUMNS>().0) {
            for first_frame in (0..LANES).step_by(frames_in_a_vector) {
                let mut rows: [&[u8]; LANES] = [&[]; LANES];
                for (row, frame_start) in
                    rows.iter_mut().zip(&place.frame_starts[first_frame..][..frames_in_a_vector])
                {
                    *row = cast_slice(&values[frame_start + row_start..][..TILE_COLUMNS]);
                }
                for (piece, out) in out.chunks_exact_mut(PIECE / size_of::<T>()).enumerate() {
                    // SAFETY: The caller vouches for the instructions, and a row has as many pixels as `out` had.
                    let vectors = unsafe { transposed_words::<V>(&rows, piece * PIECE) };
                    for (vector, out) in vectors.into_iter().zip(out.chunks_exact_mut(pixels_in_a_word)) {
                        let mut words = [0u32; LANES];
                        // SAFETY: No vector is wider than the array.
                        unsafe { vector.store(words.as_mut_ptr().cast()) };
                        for (pixel, out) in out.iter_mut().enumerate() {
                            for (out, word) in out[first_frame..][..frames_in_a_vector].iter_mut().zip(words)
                            {
                                let bytes = (word >> (8 * size_of::<T>() * pixel)).to_le_bytes();
                                *out = convert(pod_read_unaligned(&bytes[..size_of::<T>()]));
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Takes the piece at `at` from as many rows as a vector has words. Vector `i` gets word `i` of every piece.
///
/// # Safety
/// The processor must have the instructions of `V`, and each of those rows must have such a piece.
#[inline(always)]
unsafe fn transposed_words<V: Vector>(rows: &[&[u8]; LANES], at: usize) -> [V; WORDS_IN_A_PIECE] {
    // SAFETY: The caller vouches for the instructions and the memory.
    unsafe {
        let a = V::load_pieces(|piece| rows[WORDS_IN_A_PIECE * piece].as_ptr().add(at));
        let b = V::load_pieces(|piece| rows[WORDS_IN_A_PIECE * piece + 1].as_ptr().add(at));
        let c = V::load_pieces(|piece| rows[WORDS_IN_A_PIECE * piece + 2].as_ptr().add(at));
        let d = V::load_pieces(|piece| rows[WORDS_IN_A_PIECE * piece + 3].as_ptr().add(at));
        let [ac_first, ac_second] = a.zip_words(c);
        let [bd_first, bd_second] = b.zip_words(d);
        let [first, second] = ac_first.zip_words(bd_first);
        let [third, fourth] = ac_second.zip_words(bd_second);
        [first, second, third, fourth]
    }
}

struct LitRows<'a, T> {
    values: &'a [T],
    starts: &'a [usize],
    found: &'a mut [LitRow],
}

impl<T: Pod + PartialEq> Kernel for LitRows<'_, T> {
    type Output = usize;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> usize {
        let mut count = 0;
        for (number, &start) in self.starts.iter().enumerate() {
            let mut is_zero = [0u8; TILE_COLUMNS];
            for (flag, value) in is_zero.iter_mut().zip(&self.values[start..start + TILE_COLUMNS]) {
                *flag = if *value == T::zeroed() { 255 } else { 0 };
            }
            let mut zeros = 0;
            for (i, flags) in is_zero.chunks_exact(V::WIDTH).enumerate() {
                // SAFETY: The caller vouches for the instructions, and the chunk is a vector long.
                zeros |= unsafe { V::load(flags.as_ptr()).bits() } << (i * V::WIDTH);
            }
            // A processor cannot predict which rows are lit, so a dark one is written too, and then overwritten.
            self.found[count] = LitRow { number, pixels: !zeros };
            count += usize::from(zeros != u64::MAX);
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check<T: Pod + PartialEq + Into<u64>>(make: fn(u32) -> T) {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<T> = (0..9000).map(|_| make(random.u32(..) * u32::from(random.u8(..) < 3))).collect();
        let place = TilePlace {
            frame_starts: std::array::from_fn(|frame| 501 * frame),
            row_starts: std::array::from_fn(|row| 3 + 70 * row),
        };
        let starts: Vec<usize> = (0..8000).step_by(67).collect();
        let bits =
            |start: usize| (0..64).map(|at| u64::from(values[start + at].into() != 0) << at).sum::<u64>();
        let lit: Vec<_> =
            starts.iter().map(|&start| bits(start)).enumerate().filter(|row| row.1 != 0).collect();
        for level in Level::available() {
            let mut tile = [[0; LANES]; TILE_PIXELS];
            level.side_by_side(&values, &place, T::into, &mut tile);
            for (pixel, lanes) in tile.iter().enumerate() {
                let at = place.row_starts[pixel / TILE_COLUMNS] + pixel % TILE_COLUMNS;
                assert_eq!(*lanes, place.frame_starts.map(|start| values[start + at].into()), "{level:?}");
            }

            let mut found = vec![LitRow::default(); starts.len()];
            let count = level.lit_rows(&values, &starts, &mut found);
            let found: Vec<_> = found[..count].iter().map(|row| (row.number, row.pixels)).collect();
            assert_eq!(found, lit, "{level:?}");
        }
    }

    #[test]
    fn every_level_reads_tiles_as_plain_loops_do() {
        check(|number| number as u8);
        check(|number| number as u16);
        check(|number| number);
    }
}
