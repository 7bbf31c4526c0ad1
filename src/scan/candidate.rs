//! How likely a dataset is to be the frames.

use super::axis_order::AxisOrder;
use super::conventions;
use super::fields;
use super::found::holds_images;
use crate::error::Result;
use crate::geometry::Axes;
use crate::hdf5::file::{Dataset, Group};

/// A table has at most this many columns, and a matrix at most this many rows too.
const TABLE_COLUMNS: u64 = 4;
/// A matrix, such as a rotation, has at least this many rows and columns.
const SMALLEST_MATRIX: u64 = 3;
/// A table has at least this many times as many rows as columns.
const TABLE_ELONGATION: u64 = 4;

/// What the axes of a dataset make of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Its frames would be one pixel high or wide. Counters are often stored so.
    Thin,
    /// The file says that it holds spectra or numbers.
    Spectra,
    Image,
    Stack,
}

/// A dataset as it would be read.
pub struct Look {
    pub form: Form,
    pub scan_shape: Axes<u64>,
    pub frame_shape: [u64; 2],
}

impl Look {
    /// None if the dataset cannot be read as images at all.
    pub fn of(holder: &Group, dataset: &Dataset) -> Result<Option<Self>> {
        if !holds_images(dataset) {
            return Ok(None);
        }
        let shape = dataset.shape();
        let stated = conventions::axes(holder, dataset)?;
        let order = stated.map_or_else(|| AxisOrder::plain(shape.len()), |stated| stated.order);
        let scan_shape = order.scan_shape(shape);
        let frame_shape = order.frame_shape(shape);
        let form = if frame_shape.iter().any(|&len| len < 2) {
            Form::Thin
        } else if conventions::nexus::is_spectra(holder, dataset)? {
            Form::Spectra
        } else if scan_shape.is_empty() {
            Form::Image
        } else {
            Form::Stack
        };
        Ok(Some(Self { form, scan_shape, frame_shape }))
    }

    /// Whether it has the shape of a counter, of a list of positions, or of some matrices.
    fn is_a_table(&self, dataset: &Dataset) -> bool {
        let [rows, columns] = self.frame_shape;
        let short = rows.min(columns);
        let long = rows.max(columns);
        let is_float = dataset.datatype().dtype().is_some_and(|dtype| dtype.kind() == 'f');
        let is_matrix = long == 1 || (is_float && short >= SMALLEST_MATRIX && long <= TABLE_COLUMNS);
        let is_list = short == 1 || (short <= TABLE_COLUMNS && long >= TABLE_ELONGATION * short);
        is_matrix || (self.scan_shape.is_empty() && is_list)
    }
}

/// What the file says of a dataset.
#[derive(Clone, Copy, Default)]
pub struct Claims {
    /// It is what its group plots.
    pub is_signal: bool,
    /// It is the `data` of an NXdetector.
    pub is_detectors: bool,
}

impl Claims {
    pub fn of(holder: &Group, name: &str, dataset: Option<&Dataset>) -> Result<Self> {
        let is_detectors = name == "data" && fields::class(holder)? == "NXdetector";
        let is_signal = match dataset {
            Some(dataset) => conventions::nexus::is_signal(holder, name, dataset)?,
            None => false,
        };
        Ok(Self { is_signal, is_detectors })
    }
}

/// Whether a dataset is never the frames unless the user names it.
pub fn is_auxiliary(
    holder: &Group,
    name: &str,
    dataset: &Dataset,
    look: &Look,
    claims: Claims,
) -> Result<bool> {
    if claims.is_signal || claims.is_detectors {
        return Ok(false);
    }
    Ok(look.is_a_table(dataset) || conventions::is_auxiliary(holder, name)?)
}

/// How likely a dataset is to be the frames. The later ranks are the likelier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Thin,
    Spectra,
    Image,
    Stack,
    SignalImage,
    /// A detector's `data` that cannot be opened ranks here too.
    DetectorImage,
    SignalStack,
    DetectorStack,
    PlottedDetectorStack,
}

impl Rank {
    pub fn of(form: Form, Claims { is_signal, is_detectors }: Claims) -> Self {
        match form {
            Form::Thin => Self::Thin,
            Form::Spectra => Self::Spectra,
            Form::Image if is_detectors => Self::DetectorImage,
            Form::Image if is_signal => Self::SignalImage,
            Form::Image => Self::Image,
            Form::Stack if is_detectors && is_signal => Self::PlottedDetectorStack,
            Form::Stack if is_detectors => Self::DetectorStack,
            Form::Stack if is_signal => Self::SignalStack,
            Form::Stack => Self::Stack,
        }
    }

    /// Why the only candidate of this rank is taken, when none is higher.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Thin => "it is one pixel high or wide, but there are no other images",
            Self::Spectra => "the file says that it holds spectra, but there are no images",
            Self::Image => "it is the only image",
            Self::Stack => "it is the only stack of images",
            Self::SignalImage | Self::SignalStack => "it is the signal of its group",
            Self::DetectorImage | Self::DetectorStack | Self::PlottedDetectorStack => {
                "it is a detector's data"
            }
        }
    }
}
