//! Types, described so that the Python half can make NumPy's of them.

use std::collections::BTreeMap;

use h5frames::{Dtype, Kind};
use pyo3::prelude::*;

#[pyclass(frozen, module = "h5frames._h5frames")]
pub struct Datatype(pub h5frames::Datatype);

#[pymethods]
impl Datatype {
    fn __str__(&self) -> String {
        self.0.to_string()
    }

    #[getter]
    fn kind(&self) -> &'static str {
        match self.0.kind() {
            Kind::Number(_) if self.0.complex_part() == Some(Dtype::F16) => "complex half",
            Kind::Number(_) => "number",
            Kind::Enumeration(..) => "enumeration",
            Kind::Boolean => "boolean",
            Kind::String { fixed_len: Some(_), .. } => "fixed string",
            Kind::String { fixed_len: None, .. } => "variable string",
            Kind::Opaque { .. } => "opaque",
            Kind::Compound => "compound",
            Kind::Array(..) => "array",
            Kind::Sequence(_) => "sequence",
            Kind::Reference { is_region: false } => "reference",
            Kind::Reference { is_region: true } => "region reference",
            _ => "unreadable",
        }
    }

    /// NumPy's name, if the values are numbers.
    #[getter]
    fn number(&self) -> Option<&'static str> {
        self.0.dtype().map(Dtype::name)
    }

    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    #[getter]
    fn is_utf8(&self) -> bool {
        matches!(self.0.kind(), Kind::String { is_utf8: true, .. })
    }

    /// The value that each of an enumeration's names stands for.
    #[getter]
    fn labels(&self) -> BTreeMap<&str, i128> {
        let Kind::Enumeration(_, labels) = self.0.kind() else { return BTreeMap::new() };
        labels.iter().map(|(value, name)| (name.as_str(), *value)).collect()
    }

    /// The NumPy type that an opaque type stands for, if h5py has noted one.
    #[getter]
    fn tagged_type(&self) -> Option<&str> {
        let Kind::Opaque { tag } = self.0.kind() else { return None };
        h5frames::numpy_type_in_tag(tag, self.0.size())
    }

    #[getter]
    fn fields(&self) -> Vec<(&str, Self)> {
        self.0.fields().map(|(name, datatype)| (name, Self(datatype.clone()))).collect()
    }

    /// The shape of an array type.
    #[getter]
    fn shape(&self) -> &[usize] {
        if let Kind::Array(shape, _) = self.0.kind() { shape } else { &[] }
    }

    /// The type of an array's or a sequence's items.
    #[getter]
    fn item(&self) -> Option<Self> {
        let (Kind::Array(_, item) | Kind::Sequence(item)) = self.0.kind() else { return None };
        Some(Self(item.clone()))
    }
}
