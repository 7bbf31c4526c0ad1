//! The vector kernels, written once over [`Vector`](vector::Vector) and chosen at run time.
//!
//! Everything exported from here is safe to call with any input.
#![allow(unsafe_code)]

mod find;
mod lz4;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
mod tests;
mod transpose;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

pub use lz4::SLACK;
use vector::{Portable, Vector};

/// A set of instructions that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level(Instructions);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instructions {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// Work that is generic over the vector type. `run` is inlined into a function that enables its instructions.
trait Kernel {
    type Output;

    /// # Safety
    /// The processor must have the instructions of `V`.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

impl<R, F: FnOnce() -> R> Kernel for F {
    type Output = R;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> R {
        self()
    }
}

impl Level {
    pub const PORTABLE: Self = Self(Instructions::Portable);

    /// The levels that this processor has, from the slowest to the fastest.
    pub fn available() -> Vec<Self> {
        let levels = [
            Some(Instructions::Portable),
            #[cfg(target_arch = "x86_64")]
            x86::has_avx2().then_some(Instructions::Avx2),
            #[cfg(target_arch = "x86_64")]
            x86::has_avx512().then_some(Instructions::Avx512),
            #[cfg(target_arch = "aarch64")]
            std::arch::is_aarch64_feature_detected!("neon").then_some(Instructions::Neon),
        ];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// The fastest level, or the one that `H5FRAMES_SIMD` names if the processor has it.
    #[inline]
    pub fn current() -> Self {
        static CURRENT: LazyLock<Level> = LazyLock::new(|| {
            let (cap, levels) = (std::env::var("H5FRAMES_SIMD").unwrap_or_default(), Level::available());
            let named = levels.iter().find(|level| cap.eq_ignore_ascii_case(&format!("{:?}", level.0)));
            *named.or(levels.last()).unwrap_or(&Level::PORTABLE)
        });
        #[cfg(fuzzing)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *CURRENT
    }

    #[inline(always)]
    fn dispatch<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: A `Level` is only made for instructions that were detected.
        unsafe {
            match self.0 {
                Instructions::Portable => kernel.run::<Portable>(),
                #[cfg(target_arch = "x86_64")]
                Instructions::Avx2 => x86::with_avx2(kernel),
                #[cfg(target_arch = "x86_64")]
                Instructions::Avx512 => x86::with_avx512(kernel),
                #[cfg(target_arch = "aarch64")]
                Instructions::Neon => kernel.run::<neon::Neon>(),
            }
        }
    }
}

#[cfg(fuzzing)]
thread_local! {
    /// Lets a differential fuzz target choose the level of its own thread.
    pub static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// Runs plain loops that the compiler vectorises, compiled for the current level.
///
/// Whatever the body calls must be `#[inline(always)]`, or it is compiled for the baseline.
macro_rules! vectorised {
    ($body:expr) => {
        $crate::simd::run_inlined(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorised;

#[inline(always)]
pub fn run_inlined<R>(body: impl FnOnce() -> R) -> R {
    Level::current().dispatch(body)
}

/// Undoes the byte shuffle of a whole buffer. Bytes after the last whole element are copied.
pub fn unshuffle(input: &[u8], element_size: usize, out: &mut [u8]) {
    let whole = input.len() - input.len() % element_size;
    Level::current().unshuffle(&input[..whole], element_size, 0, &mut out[..whole]);
    out[whole..].copy_from_slice(&input[whole..]);
}

/// [`Level::untranspose`] for a block with all its planes.
pub fn untranspose(planes: &[u8], element_size: usize, first: usize, out: &mut [u8]) {
    Level::current().untranspose(planes, planes.len() / (8 * element_size), element_size, first, out);
}

/// Starts fetching a cache line. `at` may lie beyond `bytes`.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(bytes.as_ptr().wrapping_add(at).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (bytes, at);
}
