//! What kind of detector took some frames, as far as their markers depend on it.

use super::fields::words;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DetectorKind {
    /// It counts photons or electrons, so a negative value or the highest of a type is no count.
    Counting,
    /// It integrates charge or light, or is of a make that is not known here. Its values stand for themselves.
    Other,
    /// The file names no detector at all.
    #[default]
    Unnamed,
}

/// What a file says of the values that its detector gives.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Detector {
    pub kind: DetectorKind,
    /// The highest and the lowest value that it can measure.
    pub saturation: Option<f64>,
    pub underload: Option<f64>,
}

#[rustfmt::skip]
const COUNTING: &[&str] = &[
    "dectris", "eiger", "pilatus", "mythen", "lambda", "medipix", "maxipix", "timepix", "merlin", "excalibur",
    "xpad", "imxpad", "hypix", "pixirad",
];
#[rustfmt::skip]
const INTEGRATING: &[&str] = &[
    "jungfrau", "agipd", "moench", "mönch", "gotthard", "lpd", "dssc", "cspad", "epix", "percival", "citius",
    "mpccd", "pnccd", "empad", "ccd", "cmos", "scmos", "pco", "pcoedge", "andor", "zyla", "orca", "hamamatsu",
    "basler", "frelon", "rayonix", "perkin", "varex", "dexela",
];
/// A make this short must be a whole word, so that `pcomp` is no `pco`.
const SHORT_MAKE: usize = 4;

impl Detector {
    /// Keeps only the limits that make sense.
    pub fn new(kind: DetectorKind, saturation: Option<f64>, underload: Option<f64>) -> Self {
        // Writers leave 0 or -1 in a saturation that was never set.
        let saturation = saturation.filter(|value| *value > 0.0);
        if saturation.zip(underload).is_some_and(|(highest, lowest)| lowest >= highest) {
            return Self { kind, saturation: None, underload: None };
        }
        Self { kind, saturation, underload }
    }
}

impl DetectorKind {
    /// Judges by what describes the detector, then by the paths to it, and then by the style of its metadata.
    ///
    /// A JUNGFRAU is written in the style of a Dectris, and is even sold by Dectris, so an integrating make wins.
    pub fn of(descriptions: &[String], paths: &[String], has_counting_style: bool) -> Self {
        let described: Vec<String> = descriptions.iter().flat_map(|text| words(text)).collect();
        // In a path, "lambda" is as likely to be a wavelength.
        let in_paths: Vec<String> =
            paths.iter().flat_map(|path| words(path)).filter(|word| !word.starts_with("lambda")).collect();
        for words in [described, in_paths] {
            if names_any(&words, INTEGRATING) {
                return Self::Other;
            }
            if names_any(&words, COUNTING) {
                return Self::Counting;
            }
        }
        if has_counting_style {
            return Self::Counting;
        }
        let is_a_name = |text: &String| !is_placeholder(text);
        if descriptions.iter().any(is_a_name) { Self::Other } else { Self::Unnamed }
    }
}

fn names_any(words: &[String], makes: &[&str]) -> bool {
    let names = |word: &str, make: &str| word == make || make.len() > SHORT_MAKE && word.starts_with(make);
    words.iter().any(|word| makes.iter().any(|make| names(word, make)))
}

/// Whether a description says no more than that there is a detector.
fn is_placeholder(text: &str) -> bool {
    const EMPTY_WORDS: [&str; 8] = ["detector", "detectorbase", "area", "pixel", "unknown", "none", "n", "a"];
    words(text).all(|word| EMPTY_WORDS.contains(&word.as_str()))
}

#[test]
fn an_integrating_make_wins_and_a_placeholder_names_nothing() {
    use DetectorKind::{Counting, Other, Unnamed};
    let table = [
        ("Dectris EIGER2 Si 9M", "/entry/data/data", false, Counting),
        ("DECTRIS JUNGFRAU 4M", "/entry/data/data", true, Other),
        ("", "/entry/instrument/AGIPD1M/data", true, Other),
        ("Eiger 4M", "/andor_test/data", false, Counting),
        ("DetectorBase", "/entry/pilatus3_100k/data", false, Counting),
        ("Lambda 750k", "/entry/data/data", false, Counting),
        ("", "/lambda_1/data", false, Unnamed),
        ("", "/entry/pcomp/data", false, Unnamed),
        ("Pixel", "/entry/data/data", false, Unnamed),
        ("Our own camera", "/entry/data/data", false, Other),
        ("Our own camera", "/entry/data/data", true, Counting),
    ];
    for (description, path, style, kind) in table {
        assert_eq!(
            DetectorKind::of(&[description.into()], &[path.into()], style),
            kind,
            "{description} {path}"
        );
    }
}
