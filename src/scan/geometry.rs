//! Where the detector stands. Each value is right or unknown.

use super::quantity::Quantity;

/// Where the detector stands, in SI units. What the file does not say, with its units, is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Geometry {
    /// As `[row, column]`, in pixels from the corner of the frame.
    pub beam_center: Option<[f64; 2]>,
    /// From the sample to the detector.
    pub distance_m: Option<f64>,
    /// Of the incident beam.
    pub wavelength_m: Option<f64>,
    /// As `[height, width]`.
    pub pixel_size_m: Option<[f64; 2]>,
}

/// What a detector's group states. Each pair is for the rows and then the columns.
pub struct Stated {
    pub center: Option<[Quantity; 2]>,
    pub pixel_size: Option<[Quantity; 2]>,
    pub distance: Option<Quantity>,
}

/// A pair, if it has both its values.
pub fn both<T>([first, second]: [Option<T>; 2]) -> Option<[T; 2]> {
    Some([first?, second?])
}

impl Geometry {
    /// Takes the values that are still unknown from what a group states.
    pub(super) fn fill_from(&mut self, stated: &Stated, frame_shape: [u64; 2]) {
        self.beam_center = self.beam_center.or(stated.beam_center(frame_shape));
        self.pixel_size_m = self.pixel_size_m.or(stated.pixel_size_m());
        self.distance_m = self.distance_m.or(stated.distance.as_ref().and_then(Quantity::size_m));
    }
}

impl Stated {
    fn pixel_size_m(&self) -> Option<[f64; 2]> {
        both(self.pixel_size.as_ref()?.each_ref().map(Quantity::size_m))
    }

    fn beam_center(&self, frame_shape: [u64; 2]) -> Option<[f64; 2]> {
        let center = self.center.as_ref()?;
        let values = center.each_ref().map(|axis| axis.value);
        if center.iter().all(|axis| axis.units.is_none()) {
            return (!self.suggests_a_length(values, frame_shape)).then_some(values);
        }
        if center.iter().all(|axis| axis.units.is_none() || axis.is_in_pixels()) {
            return Some(values);
        }
        let in_pixels = |axis: usize| {
            if center[axis].is_in_pixels() {
                return Some(values[axis]);
            }
            let pixels = values[axis] / center[axis].per_metre()? / self.pixel_size_m()?[axis];
            pixels.is_finite().then_some(pixels)
        };
        both([0, 1].map(in_pixels))
    }

    /// Whether a centre without units may be a length, in metres or in the units of a field beside it.
    ///
    /// Beside a pixel size of 0.172, a centre of 5.16 may be pixel 30. A centre of 500 would be pixel 2,907, so in a
    /// frame of 1,000 rows it is in pixels.
    fn suggests_a_length(&self, center: [f64; 2], frame_shape: [u64; 2]) -> bool {
        let is_in_frame =
            |at: [f64; 2]| (0..2).all(|axis| (0.0..=frame_shape[axis] as f64).contains(&at[axis]));
        if center == [0.0; 2] {
            return false;
        }
        if center.iter().all(|value| value.abs() < 1.0) {
            return true;
        }
        // These are the sizes that a pixel has in each of the units that the centre might be in.
        let mut sizes = Vec::new();
        if let Some(stated) = &self.pixel_size {
            sizes.push(stated.each_ref().map(|side| side.value));
        }
        if let Some(metres) = self.pixel_size_m() {
            sizes.push(metres);
            if let Some(per_metre) = self.distance.as_ref().and_then(Quantity::per_metre) {
                sizes.push(metres.map(|side| side * per_metre));
            }
        }
        sizes.into_iter().any(|size| {
            // Any centre that is divided by a size in microns lands in the frame, so that alone shows nothing.
            let is_telling = size[0] < 1.0 || !is_in_frame(center);
            is_telling && is_in_frame([center[0] / size[0], center[1] / size[1]])
        })
    }
}

#[test]
fn a_centre_without_units_is_in_pixels_only_where_nothing_suggests_a_length() {
    let quantity = |(value, units): (f64, &str)| Quantity {
        value,
        units: Some(units.to_owned()).filter(|units| !units.is_empty()),
    };
    let table = [
        ((500.0, ""), None, Some(500.0)),
        ((500.0, ""), Some((75e-6, "m")), Some(500.0)),
        ((500.0, ""), Some((0.172, "")), Some(500.0)),
        ((500.0, ""), Some((172.0, "um")), Some(500.0)),
        ((-40.0, ""), Some((0.172, "mm")), Some(-40.0)),
        ((5.16, ""), Some((0.172, "")), None),
        ((86.0, ""), Some((0.172, "mm")), None),
        ((86_000.0, ""), Some((172.0, "um")), None),
        ((0.04, ""), None, None),
        ((0.5, "pixels"), None, Some(0.5)),
        ((5.0, "mm"), Some((0.25, "mm")), Some(20.0)),
        ((5.0, "mm"), Some((0.25, "")), None),
        ((5.0, "degrees"), Some((0.25, "mm")), None),
    ];
    for (center, size, expected) in table {
        let stated = Stated {
            center: Some([center; 2].map(quantity)),
            pixel_size: size.map(|size| [size; 2].map(quantity)),
            distance: None,
        };
        assert_eq!(stated.beam_center([1000; 2]), expected.map(|at| [at; 2]), "{center:?} {size:?}");
    }
}
