//! Which stored values a detector writes where it has no count.

use crate::dtype::{Dtype, Real, with_real};
use crate::hdf5::file::Dataset;
use crate::hdf5::read::Unremarkable;

const LZ4: u16 = 32004;
const BITSHUFFLE: u16 = 32008;

/// A rule for the markers of one series. NaN is always one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markers {
    None,
    /// The maximum of 32- and 64-bit unsigned types, and of smaller ones in a detector's compression.
    ByStorage,
    /// The maximum of any unsigned type, and negative values.
    All,
}

impl Markers {
    /// The integers that are counts, for values of this type in a dataset.
    pub fn counts(self, stored: Dtype, leaf: Option<&Dataset>) -> Unremarkable {
        let filters = leaf.map_or(&[][..], Dataset::filters);
        let is_a_detectors = filters.iter().any(|filter| matches!(filter.id(), BITSHUFFLE | LZ4));
        let highest = with_real!(stored, T => T::HIGHEST.to_i128());
        match (self, stored.kind()) {
            (Self::All, 'i') => Unremarkable { low: 0, high: highest },
            (Self::All, 'u') => Unremarkable { low: 0, high: highest - 1 },
            (Self::ByStorage, 'u') if stored.size() >= 4 || is_a_detectors => {
                Unremarkable { low: 0, high: highest - 1 }
            }
            _ => Unremarkable::ALL,
        }
    }

    /// Which values are markers and why, in words.
    pub fn describe(self, stored: Dtype, leaf: Option<&Dataset>) -> String {
        let counts = self.counts(stored, leaf);
        let maximum = || format!("{}, the maximum of {stored}", counts.high + 1);
        match stored.kind() {
            'f' | 'c' => "NaN".into(),
            _ if counts == Unremarkable::ALL => {
                format!("none: nothing shows that these {stored} values come from a photon-counting detector")
            }
            'i' => "negative values: the file names a photon-counting detector".into(),
            _ if stored.size() >= 4 => maximum(),
            _ if self == Self::All => format!("{}: the file names a photon-counting detector", maximum()),
            _ => format!("{}: the frames have a detector's compression", maximum()),
        }
    }
}
