//! A scan's frames as XDS wants them: 32-bit integers, negative where a pixel is not to be used.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use h5frames::{Dtype, Error, ErrorKind, File, FrameStack, Layout, Origin, Result};

/// XDS gets this for a pixel with no sensor or no usable count.
const ABSENT: i32 = -1;
/// XDS gets this for a pixel that is masked for any other reason, such as being dead or hot.
const DEFECTIVE: i32 = -2;

/// This bit of a NeXus mask marks a gap between sensors.
const GAP_BIT: u32 = 1;
/// Any of these bits masks a pixel. The higher ones only describe it.
const MASKING_BITS: u32 = 0xffff;

const CACHE_LINE: usize = 64;

/// Consecutive masked pixels, in row-major order, that become the same value.
#[derive(Debug, PartialEq)]
struct MaskedRun {
    pixels: Range<usize>,
    value: i32,
}

/// Writes a band's values, given with their validity, as integers.
pub type Conversion = fn(&[u8], &[u8], &mut [i32]);

pub struct Images {
    pub stack: FrameStack,
    /// A pixel's height and width are 0 if the file does not state them.
    pub pixel_size_m: [f64; 2],
    /// Keeping the mask as runs saves a pass over it for each frame.
    masked: Vec<MaskedRun>,
    /// Whether each frame has a mask of its own, which then takes the place of that.
    has_frame_masks: bool,
    /// Whether the library's own conversion to `int32` is expected to do; it saves a pass over each frame.
    converts_directly: AtomicBool,
}

impl Images {
    pub fn new(stack: FrameStack, uses_file_mask: bool) -> Result<Self> {
        let mut masked = Vec::new();
        if uses_file_mask && let Some(mask) = stack.pixel_mask()? {
            masked = masked_runs(mask.iter().copied());
        }
        let has_frame_masks = uses_file_mask && stack.has_frame_masks()?;
        let pixel_size_m = stack.geometry()?.pixel_size_m.unwrap_or_default();
        let converts_directly = AtomicBool::new(is_stored_as_u32(&stack));
        Ok(Self { stack, pixel_size_m, masked, has_frame_masks, converts_directly })
    }

    /// The function that converts this scan's pixels, or an error if they are not integers.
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
        let mut own_mask = None;
        if self.has_frame_masks {
            own_mask = Some(masked_runs(self.stack.pixel_mask_of(frame)?.into_iter().flatten()));
        }
        let masked = own_mask.as_ref().unwrap_or(&self.masked);
        // XDS judges overloads itself.
        let selection = self.stack.select().frames([frame]).file_mask(false).keep_overloads(true).threads(1);
        if self.converts_directly.load(Relaxed) {
            match selection.clone().dtype(Dtype::I32).read_into_bytes(bytemuck::cast_slice_mut(out), None) {
                // A count does not fit, and other frames will have such counts too.
                Err(error) if error.kind() == ErrorKind::Request => {
                    self.converts_directly.store(false, Relaxed)
                }
                Err(error) => return Err(error),
                Ok(()) => {
                    mask(masked, 0..out.len(), out);
                    return Ok(());
                }
            }
        }
        let out = Mutex::new(out);
        selection.for_each_band(true, |rows| {
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            let band = rows.first..rows.first + rows.valid.len();
            convert(rows.values, rows.valid, &mut out[band.clone()]);
            mask(masked, band, &mut out);
            Ok(())
        })
    }
}

/// Overwrites the masked pixels in one band of a frame.
fn mask(masked: &[MaskedRun], band: Range<usize>, frame: &mut [i32]) {
    let first = masked.partition_point(|run| run.pixels.end <= band.start);
    for run in masked[first..].iter().take_while(|run| run.pixels.start < band.end) {
        let start = run.pixels.start.max(band.start);
        let end = run.pixels.end.min(band.end);
        frame[start..end].fill(run.value);
    }
}

/// Whether every invalid pixel holds `u32::MAX`, which the library converts to -1.
///
/// A virtual dataset may have holes, or narrower sources whose markers would pass for counts. So would values
/// below an `underload_value`.
fn is_stored_as_u32(stack: &FrameStack) -> bool {
    let is_plain = |origin: &Origin| -> Result<bool> {
        let dataset = File::open(&origin.file)?.dataset(&origin.dataset)?;
        Ok(dataset.dtype()? == Dtype::U32 && dataset.layout() != Layout::Virtual)
    };
    stack.dtype() == Dtype::U32
        && stack.info().is_ok_and(|info| {
            info.missing.is_empty()
                && info.underload.is_none_or(|lowest| lowest <= 0.0)
                && info.origins.iter().all(|origin| is_plain(origin).unwrap_or(false))
        })
}

fn masked_runs(mask: impl IntoIterator<Item = u32>) -> Vec<MaskedRun> {
    let mut runs: Vec<MaskedRun> = Vec::new();
    for (pixel, flags) in mask.into_iter().enumerate() {
        if flags & MASKING_BITS == 0 {
            continue;
        }
        let value = if flags & GAP_BIT != 0 { ABSENT } else { DEFECTIVE };
        match runs.last_mut() {
            Some(run) if run.pixels.end == pixel && run.value == value => run.pixels.end += 1,
            _ => runs.push(MaskedRun { pixels: pixel..pixel + 1, value }),
        }
    }
    runs
}

fn convert<T: Pod + TryInto<i32>>(values: &[u8], valid: &[u8], out: &mut [i32]) {
    #[inline(always)]
    fn portable<T: Pod + TryInto<i32>>(values: &[T], valid: &[u8], out: &mut [i32]) {
        for ((value, valid), out) in values.iter().zip(valid).zip(out) {
            // A branch would keep this from vectorising. A validity of 0 sets every bit, which is `ABSENT`.
            *out = (*value).try_into().unwrap_or(ABSENT) | (i32::from(*valid) - 1);
        }
    }
    let values = bytemuck::cast_slice::<u8, T>(values);
    // Stores that straddle cache lines are slower, so the first few pixels go separately.
    let head = out.as_ptr().align_offset(CACHE_LINE).min(out.len());
    portable(values, valid, &mut out[..head]);
    let values = &values[head..];
    let valid = &valid[head..];
    let out = &mut out[head..];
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
fn the_gap_bit_wins_and_only_the_lower_16_bits_mask() {
    let mask = [0, 1, 3, 2, 16, 32, 1 << 15, 1 << 16, 1 << 31, 34, 1];
    let expected = [(1..3, -1), (3..7, -2), (9..10, -2), (10..11, -1)];
    assert_eq!(masked_runs(mask), expected.map(|(pixels, value)| MaskedRun { pixels, value }));
}
