//! Values of any type, handed to the Python half as NumPy arrays of their parts.

use h5frames::{ByteStrings, Column};
use numpy::{IntoPyArray, PyArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use crate::array;

#[pyclass(frozen, eq, hash, module = "h5frames._h5frames")]
#[derive(PartialEq, Hash)]
pub struct Reference(pub h5frames::ObjectReference);

#[pymethods]
impl Reference {
    #[new]
    fn null() -> Self {
        Self(h5frames::ObjectReference::default())
    }

    #[getter]
    fn is_null(&self) -> bool {
        self.0.is_null()
    }

    #[getter]
    fn is_region(&self) -> bool {
        self.0.is_region()
    }

    #[getter]
    fn attribute_name(&self) -> Option<String> {
        self.0.attribute_name()
    }
}

/// Translates a column. `_types.assemble` describes what each kind becomes.
pub fn parts(py: Python<'_>, column: Column) -> PyResult<Bound<'_, PyAny>> {
    Ok(match column {
        Column::Numbers(values) | Column::Enumerations(values, _) => array::of_values(py, values)?,
        Column::Booleans(flags) => flags.into_pyarray(py).into_any(),
        Column::Strings(strings) | Column::Opaque(strings, _) => match strings.fixed_len() {
            Some(len) => padded(py, &strings, len)?,
            None => {
                let objects = strings.iter().map(|string| PyBytes::new(py, string).into_any().unbind());
                objects.collect::<Vec<_>>().into_pyarray(py).into_any()
            }
        },
        Column::Compounds(fields) => {
            let fields = fields.into_iter().map(|(_, field)| parts(py, field));
            PyList::new(py, fields.collect::<PyResult<Vec<_>>>()?)?.into_any()
        }
        Column::Arrays { items, .. } => parts(py, *items)?,
        Column::Sequences { ends, items } => (ends, parts(py, *items)?).into_pyobject(py)?.into_any(),
        Column::References(references) => PyList::new(py, references.into_iter().map(Reference))?.into_any(),
        _ => return Err(PyTypeError::new_err("the values are of an unknown kind")),
    })
}

/// The strings one after another, each padded with NULs to `len` bytes.
fn padded<'py>(py: Python<'py>, strings: &ByteStrings, len: usize) -> PyResult<Bound<'py, PyAny>> {
    // NumPy allocates, so that a lack of memory is an exception.
    let bytes = py.import("numpy")?.call_method1("zeros", (strings.len() * len, "uint8"))?;
    let mut out = bytes.cast::<numpy::PyArray1<u8>>()?.try_readwrite()?;
    for (out, string) in out.as_slice_mut()?.chunks_exact_mut(len).zip(strings.iter()) {
        out[..string.len()].copy_from_slice(string);
    }
    Ok(bytes)
}
