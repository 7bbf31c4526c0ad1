//! Values above a detector's `saturation_value` in the frames that a correction is made from.

use h5frames::Reference;

use crate::common::fixtures;
use crate::{numbers, open};

#[test]
fn kept_overloads_count_in_a_dark_image_too() {
    const SOURCE: &str = "meaning/extremes.h5::limits";
    // The second of its two frames has 301 here, and the detector saturates at 300.
    let pixel = open(SOURCE).select().roi(4..5, 1..2);
    let stored = pixel.read::<f64>().unwrap();
    let in_first_frame = stored[[0, 0, 0]];
    assert_eq!(stored[[1, 0, 0]], 301.0);

    for (keeps, expected) in [(false, in_first_frame), (true, (in_first_frame + 301.0) / 2.0)] {
        let corrected = pixel.clone().dark(Reference::file(fixtures().join(SOURCE))).keep_overloads(keeps);
        let dark = corrected.correction().unwrap().unwrap().dark.unwrap();
        assert_eq!(numbers(&dark), [expected]);
    }
}
