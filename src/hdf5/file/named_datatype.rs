//! Types that are stored under a name.

use std::fmt;
use std::ops::Deref;

use super::place::Place;
use crate::hdf5::format::datatype::Datatype;

/// A [`Datatype`] that is an object of its own. Its attributes are those of its [`Object`](crate::Object).
#[derive(Clone, Debug)]
pub struct NamedDatatype {
    pub(super) place: Place,
    pub(super) datatype: Datatype,
}

impl Deref for NamedDatatype {
    type Target = Datatype;

    fn deref(&self) -> &Datatype {
        &self.datatype
    }
}

impl fmt::Display for NamedDatatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.datatype.fmt(f)
    }
}
