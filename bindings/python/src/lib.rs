//! The native half of the Python package: the library's handles, with the GIL released around every call that
//! touches a file.
//!
//! The Python half, in `python/h5frames`, turns NumPy's and h5py's idioms into these calls, and `_h5frames.pyi`
//! there gives their types.

mod array;
mod basic_index;
mod batches;
mod column;
mod dataset;
mod datatype;
mod error;
mod follower;
mod group;
mod node;
mod opening;
mod projection;
mod record;
mod request;
mod selection;
mod stack;
mod store;
mod work;

#[pyo3::pymodule]
mod _h5frames {
    #[pymodule_export]
    use crate::{
        batches::Batches,
        column::Reference,
        dataset::Dataset,
        datatype::Datatype,
        follower::Follower,
        group::{Group, NamedDatatype, root_of},
        node::{Attribute, Node},
        opening::{expand, is_url, open_file, open_stack, without_secrets},
        projection::Projection,
        request::options,
        selection::Selection,
        stack::Stack,
        store::Answer,
        work::{is_busy, stop_fetching},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
