//! A scan's frames as XDS wants them: 32-bit integers, negative where a pixel is not to be used.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use h5frames::{Dtype, Error, ErrorKind, File, FrameStack, Layout, Origin, Result};

/// A pixel with no sensor or no usable count.
const ABSENT: i32 = -1;
/// A dead, cold, hot or noisy pixel.
const DEFECTIVE: i32 = -2;

/// Writes a band's values, given with their validity, as integers.
pub type Conversion = fn(&[u8], &[u8], &mut [i32]);

pub struct Images {
    pub stack: FrameStack,
    /// As `[height, width]`; 0 if the file does not say.
    pub pixel_size_m: [f64; 2],
    /// The masked pixels in row-major order, with what they become. Runs save a pass over the mask.
    masked: Vec<(Range<usize>, i32)>,
    /// Whether the library's own conversion to `int32` is expected to do; it saves a pass over each frame.
    converts_directly: AtomicBool,
}

impl Images {
    pub fn new(stack: FrameStack) -> Result<Self> {
        let mask = stack.pixel_mask()?;
        let masked = runs(mask.as_ref().and_then(|mask| mask.as_slice()).unwrap_or_default());
        let pixel_size_m = stack.geometry()?.pixel_size_m.unwrap_or_default();
        Ok(Self { pixel_size_m, masked, converts_directly: is_stored_as_u32(&stack).into(), stack })
    }

    pub fn conversion(&self) -> Result<Conversion> {
        Ok(match self.stack.dtype() {
            Dtype::U8 => convert::<u8>,
            Dtype::I8 => convert::<i8>,
            Dtype::U16 => convert::<u16>,
            Dtype::I16 => convert::<i16>,
            Dtype::U32 => convert::<u32>,
            Dtype::I32 => convert::<i32>,
            Dtype::U64 => convert::<u64>,
            Dtype::I64 => convert::<i64>,
            other => {
                return Err(Error::new(ErrorKind::Unsupported, format!("XDS takes integers, not {other}")));
            }
        })
    }

    /// Reads a frame, counted from 0, on the calling thread: XDS has threads of its own.
    pub fn read(&self, frame: u64, convert: Conversion, out: &mut [i32]) -> Result<()> {
        let selection = self.stack.select().frames([frame]).file_mask(false).threads(1);
        if self.converts_directly.load(Relaxed) {
            match selection.clone().dtype(Dtype::I32).read_into_bytes(bytemuck::cast_slice_mut(out), None) {
                // A count does not fit, and other frames will have such counts too.
                Err(error) if error.kind() == ErrorKind::Request => {
                    self.converts_directly.store(false, Relaxed)
                }
                outcome => return outcome.map(|()| self.mask(0..out.len(), out)),
            }
        }
        let out = Mutex::new(out);
        selection.for_each_band(true, |rows| {
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            let band = rows.first..rows.first + rows.valid.len();
            convert(rows.values, rows.valid, &mut out[band.clone()]);
            self.mask(band, &mut out);
            Ok(())
        })
    }

    /// Overwrites the masked pixels in part of a frame.
    fn mask(&self, part: Range<usize>, frame: &mut [i32]) {
        let onward = &self.masked[self.masked.partition_point(|(run, _)| run.end <= part.start)..];
        for (run, value) in onward.iter().take_while(|(run, _)| run.start < part.end) {
            frame[run.start.max(part.start)..run.end.min(part.end)].fill(*value);
        }
    }
}

/// Whether every invalid pixel holds `u32::MAX`, which the library converts to -1.
///
/// A virtual dataset may have holes, or narrower sources whose markers would pass for counts.
fn is_stored_as_u32(stack: &FrameStack) -> bool {
    let is_plain = |origin: &Origin| -> Result<bool> {
        let dataset = File::open(&origin.file)?.dataset(&origin.dataset)?;
        Ok(dataset.dtype()? == Dtype::U32 && dataset.layout() != Layout::Virtual)
    };
    stack.dtype() == Dtype::U32
        && stack.info().is_ok_and(|info| {
            info.missing.is_empty() && info.origins.iter().all(|origin| is_plain(origin).unwrap_or(false))
        })
}

fn runs(mask: &[u32]) -> Vec<(Range<usize>, i32)> {
    let mut runs: Vec<(Range<usize>, i32)> = Vec::new();
    for (at, flags) in mask.iter().enumerate().filter(|(_, flags)| *flags & 0x1f != 0) {
        let value = if flags & 1 != 0 { ABSENT } else { DEFECTIVE };
        match runs.last_mut() {
            Some((run, same)) if (run.end, *same) == (at, value) => run.end += 1,
            _ => runs.push((at..at + 1, value)),
        }
    }
    runs
}

fn convert<T: Pod + TryInto<i32>>(values: &[u8], valid: &[u8], out: &mut [i32]) {
    #[inline(always)]
    fn portable<T: Pod + TryInto<i32>>(values: &[T], valid: &[u8], out: &mut [i32]) {
        for ((value, valid), out) in values.iter().zip(valid).zip(out) {
            // Without a branch, so that it vectorises: `ABSENT` has every bit set.
            *out = (*value).try_into().unwrap_or(ABSENT) | (i32::from(*valid) - 1);
        }
    }
    let values = bytemuck::cast_slice::<u8, T>(values);
    // Stores that straddle cache lines are slower, so the first few pixels go separately.
    let head = out.as_ptr().align_offset(64).min(out.len());
    portable(values, valid, &mut out[..head]);
    let (values, valid, out) = (&values[head..], &valid[head..], &mut out[head..]);
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512bw")]
        fn avx512<T: Pod + TryInto<i32>>(values: &[T], valid: &[u8], out: &mut [i32]) {
            portable(values, valid, out);
        }
        #[target_feature(enable = "avx2")]
        fn avx2<T: Pod + TryInto<i32>>(values: &[T], valid: &[u8], out: &mut [i32]) {
            portable(values, valid, out);
        }
        if is_x86_feature_detected!("avx512bw") {
            // SAFETY: The processor has these instructions.
            return unsafe { avx512(values, valid, out) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: The processor has these instructions.
            return unsafe { avx2(values, valid, out) };
        }
    }
    portable(values, valid, out);
}

#[test]
fn the_gap_bit_wins_and_bits_above_the_fifth_do_not_mask() {
    let mask = [0, 1, 3, 2, 4, 8, 16, 32, 1 << 31, 34, 1];
    assert_eq!(runs(&mask), [(1..3, -1), (3..7, -2), (9..10, -2), (10..11, -1)]);
}
