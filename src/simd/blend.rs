//! Overwriting some values of a slice in a vectorised loop.

use std::hint::black_box;

use crate::dtype::Real;

/// Chooses between a value and a stand-in, for a loop that stores the choice where the value was.
///
/// The compiler turns the plain choice into a masked store, which AMD's processors run several times slower than a
/// whole one. It cannot do that here, since it does not know that the kept value is unchanged.
#[derive(Clone, Copy)]
pub struct Blend<T> {
    /// No value is above this.
    ceiling: T,
}

impl<T: Real> Blend<T> {
    pub fn new() -> Self {
        Self { ceiling: black_box(T::from_f64(f64::INFINITY)) }
    }

    #[inline(always)]
    pub fn choose(self, keeps: bool, value: T, stand_in: T) -> T {
        let kept = if value > self.ceiling { self.ceiling } else { value };
        if keeps { kept } else { stand_in }
    }
}
