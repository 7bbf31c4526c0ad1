//! Which instructions this processor has, and running a kernel with them.

use std::sync::LazyLock;

use super::kernel::Kernel;
#[cfg(target_arch = "aarch64")]
use super::neon;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::x86;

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

    pub(super) fn name(self) -> String {
        format!("{:?}", self.0)
    }

    /// The fastest level, or the one that `H5FRAMES_SIMD` names if the processor has it.
    #[inline]
    pub fn current() -> Self {
        static CURRENT: LazyLock<Level> = LazyLock::new(|| {
            let wanted = std::env::var("H5FRAMES_SIMD").unwrap_or_default();
            let levels = Level::available();
            let named = levels.iter().find(|level| wanted.eq_ignore_ascii_case(&level.name()));
            *named.or(levels.last()).unwrap_or(&Level::PORTABLE)
        });
        #[cfg(fuzzing)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        *CURRENT
    }

    /// Runs a kernel with the instructions of this level.
    #[inline(always)]
    pub(super) fn dispatch<K: Kernel>(self, kernel: K) -> K::Output {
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

/// What [`vectorised`] expands to.
#[inline(always)]
pub fn run_inlined<R>(body: impl FnOnce() -> R) -> R {
    Level::current().dispatch(body)
}
