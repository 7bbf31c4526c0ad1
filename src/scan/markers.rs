//! Which stored values a detector writes where it has no count.

use super::detector::{Detector, DetectorKind};
use crate::dtype::{Dtype, Real, with_real};
use crate::hdf5::file::Dataset;
use crate::hdf5::read::Unremarkable;

// These are the registered numbers of the filters that photon-counting detectors use.
const LZ4: u16 = 32004;
const BITSHUFFLE: u16 = 32008;

/// A rule for the markers of one series. NaN is always one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Markers {
    /// Nothing but NaN is a marker.
    Off,
    /// Every value that any detector uses as a marker is one, and so is any beyond this detector's limits.
    On(Detector),
    /// The detector decides, and else the gaps of the scan's first frame, if they have been looked for.
    ByFile(Detector, Option<Gaps>),
}

/// Whether a whole row or column of a scan's first frame holds 255, and 65535. No image of a sample does that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gaps {
    pub of_255: bool,
    pub of_65535: bool,
}

/// The values of one dataset that are counts.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// The lowest and the highest, where the values are integers.
    pub integers: Unremarkable,
    /// The lowest and the highest, where the values are floats.
    pub floats: [f64; 2],
    /// Why the highest of the type is a count only for now.
    pub doubt: Option<Doubt>,
}

/// Why it is not known whether 255 or 65535 is a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The first frame has not been looked at. That is worth doing only once such a value is met.
    GapsUnknown,
    /// It may be a dead pixel or a bright one, and only the user can say.
    Ambiguous,
}

impl Counts {
    pub const ALL: Self =
        Self { integers: Unremarkable::ALL, floats: [f64::NEG_INFINITY, f64::INFINITY], doubt: None };
}

impl Markers {
    /// The counts among the values of a dataset that stores them in this type.
    pub fn counts(self, stored: Dtype, leaf: Option<&Dataset>) -> Counts {
        let (Self::On(detector) | Self::ByFile(detector, _)) = self else { return Counts::ALL };
        let mut low = detector.underload.unwrap_or(f64::NEG_INFINITY);
        let high = detector.saturation.unwrap_or(f64::INFINITY);
        if self.marks_negatives(stored) {
            low = low.max(0.0);
        }
        if !stored.is_integer() {
            return Counts { floats: [low, high], ..Counts::ALL };
        }

        let highest = highest(stored);
        // A conversion from a float stops at the ends of the range, so an infinite bound stays no bound.
        let mut integers = Unremarkable { low: low.ceil() as i128, high: high.floor() as i128 };
        // An underload that no value of the type reaches cannot be meant for these values.
        if integers.low > highest {
            integers.low = i128::MIN;
        }
        let marked = self.marked_at_the_top(stored);
        if marked > 0 {
            integers.high = integers.high.min(highest - marked);
        }
        let doubt = match self {
            _ if integers.high < highest || !matches!(stored, Dtype::U8 | Dtype::U16) => None,
            Self::ByFile(_, None) => Some(Doubt::GapsUnknown),
            _ if detector.kind == DetectorKind::Unnamed && has_a_detectors_codec(leaf) => {
                Some(Doubt::Ambiguous)
            }
            _ => None,
        };
        Counts { integers, doubt, ..Counts::ALL }
    }

    /// The same rule for a detector that can measure any amount.
    pub fn without_saturation(mut self) -> Self {
        if let Self::On(detector) | Self::ByFile(detector, _) = &mut self {
            detector.saturation = None;
        }
        self
    }

    fn marks_negatives(self, stored: Dtype) -> bool {
        match self {
            Self::Off => false,
            Self::On(_) => true,
            Self::ByFile(detector, _) => {
                stored.is_integer() && detector.kind == DetectorKind::Counting && detector.underload.is_none()
            }
        }
    }

    /// How many of the highest values of an integer type are markers.
    fn marked_at_the_top(self, stored: Dtype) -> i128 {
        match (self, stored) {
            (Self::Off, _) => 0,
            (_, Dtype::U32 | Dtype::U64) => 2,
            (_, Dtype::I32) | (Self::On(_), Dtype::U8 | Dtype::U16) => 1,
            (Self::ByFile(detector, gaps), Dtype::U8 | Dtype::U16) => {
                let gaps = gaps.unwrap_or_default();
                let has_gaps = if stored == Dtype::U8 { gaps.of_255 } else { gaps.of_65535 };
                i128::from(has_gaps || detector.kind == DetectorKind::Counting)
            }
            _ => 0,
        }
    }

    /// Which values are markers and why, in words.
    pub fn describe(self, stored: Dtype, leaf: Option<&Dataset>) -> String {
        const COUNTING: &str = "the file names a photon-counting detector";
        let (Self::On(detector) | Self::ByFile(detector, _)) = self else { return "none".into() };
        let mut rules = Vec::new();
        if !stored.is_integer() {
            rules.push("NaN".to_owned());
        }
        if let Some(saturation) = detector.saturation {
            rules.push(format!("values above {saturation}, the saturation_value"));
        }
        if let Some(underload) = detector.underload {
            rules.push(format!("values below {underload}, the underload_value"));
        }
        if stored.kind() == 'i' && self.marks_negatives(stored) {
            rules.push(format!("negative values: {COUNTING}"));
        }
        if stored.is_integer() {
            let highest = highest(stored);
            let maximum = format!("{highest}, the maximum of {stored}");
            rules.extend(match (self.marked_at_the_top(stored), self.counts(stored, leaf).doubt) {
                (2, _) => Some(format!("{} and {maximum}", highest - 1)),
                (1, _) if stored == Dtype::I32 => Some(maximum),
                (1, _) if detector.kind == DetectorKind::Counting => Some(format!("{maximum}: {COUNTING}")),
                (1, _) => Some(format!("{maximum}: it fills a row or column of the first frame")),
                (_, Some(Doubt::GapsUnknown)) => {
                    Some(format!("{maximum}, if it fills a row or column of the first frame"))
                }
                (_, Some(Doubt::Ambiguous)) => Some(format!(
                    "undecided: the file names no detector, so computing stops at a {highest} unless markers are on or off"
                )),
                _ => None,
            });
        }
        if rules.is_empty() {
            return format!(
                "none: nothing shows that these {stored} values come from a photon-counting detector"
            );
        }
        rules.join("; ")
    }
}

fn highest(integer: Dtype) -> i128 {
    with_real!(integer, T => T::HIGHEST.to_i128())
}

/// Whether a dataset has the compression that photon-counting detectors write, though cameras may too.
fn has_a_detectors_codec(leaf: Option<&Dataset>) -> bool {
    leaf.is_some_and(|leaf| leaf.filters().iter().any(|filter| matches!(filter.id(), BITSHUFFLE | LZ4)))
}
