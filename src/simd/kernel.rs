//! The form in which work is handed to a set of instructions.

use super::vector::Vector;

/// Work that is generic over the vector type. `run` is inlined into a function that enables its instructions.
pub trait Kernel {
    type Output;

    /// # Safety
    /// The processor must have the instructions of `V`.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

/// A closure of plain loops ignores the vector type, and is compiled with its instructions all the same.
impl<R, F: FnOnce() -> R> Kernel for F {
    type Output = R;

    #[inline(always)]
    unsafe fn run<V: Vector>(self) -> R {
        self()
    }
}
