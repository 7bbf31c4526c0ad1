//! Numbers with units.

use super::fields;
use crate::error::Result;
use crate::hdf5::file::Group;

/// The Planck constant times the speed of light, in joule metres.
const PLANCK_TIMES_LIGHT: f64 = 6.626_070_15e-34 * 299_792_458.0;
const JOULES_PER_ELECTRONVOLT: f64 = 1.602_176_634e-19;

/// A field's number, and its `units` attribute.
#[derive(Clone, Debug)]
pub struct Quantity {
    pub value: f64,
    pub units: Option<String>,
}

impl Quantity {
    /// Reads the first of some fields that holds a number.
    pub fn read(group: &Group, paths: &[&str]) -> Result<Option<Self>> {
        for path in paths {
            if let Some(dataset) = fields::dataset(group, path)?
                && let Some(value) = fields::number(&dataset)?
            {
                let units = fields::text(dataset.attribute("units")?)?.filter(|units| !units.is_empty());
                return Ok(Some(Self { value, units }));
            }
        }
        Ok(None)
    }

    /// Gives it the units that a convention implies, unless it states its own.
    pub fn or_in(self, units: &str) -> Self {
        Self { units: self.units.or_else(|| Some(units.into())), ..self }
    }

    pub fn is_in_pixels(&self) -> bool {
        let units = self.units.as_deref().unwrap_or_default().to_lowercase();
        units.starts_with("pix") || units == "px"
    }

    /// How many of its units make a metre, if they are a length.
    pub fn per_metre(&self) -> Option<f64> {
        let units = self.units.as_ref()?.to_lowercase().replace("metre", "meter");
        // The replacement character stands for a micro sign or an ångström sign in Latin-1.
        Some(match units.strip_suffix('s').unwrap_or(&units) {
            "m" | "meter" => 1.0,
            "cm" | "centimeter" => 1e2,
            "mm" | "millimeter" => 1e3,
            "um" | "µm" | "μm" | "\u{fffd}m" | "micron" | "micrometer" => 1e6,
            "nm" | "nanometer" => 1e9,
            "a" | "å" | "ang" | "angstrom" | "angstroem" | "ångström" | "ångstrom" => 1e10,
            "\u{fffd}" | "\u{fffd}ngstr\u{fffd}m" => 1e10,
            "pm" | "picometer" => 1e12,
            _ => return None,
        })
    }

    /// Its value as a size in metres. Writers leave 0 or -1 in a size that was never set.
    pub fn size_m(&self) -> Option<f64> {
        positive(self.value / self.per_metre()?)
    }

    /// The wavelength in metres of a photon with this energy.
    pub fn photon_wavelength_m(&self) -> Option<f64> {
        // Millielectronvolts are left out, since they are the unit of neutrons.
        let joules = match self.units.as_ref()?.to_lowercase().as_str() {
            "j" | "joule" | "joules" => self.value,
            "ev" => self.value * JOULES_PER_ELECTRONVOLT,
            "kev" => self.value * 1e3 * JOULES_PER_ELECTRONVOLT,
            _ => return None,
        };
        positive(PLANCK_TIMES_LIGHT / joules)
    }
}

fn positive(value: f64) -> Option<f64> {
    (value.is_finite() && value > 0.0).then_some(value)
}
