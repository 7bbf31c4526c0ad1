//! A filter as a dataset lists it, and what a list of them says about the cost of a read.

use std::fmt;

use super::method::{Method, Needs};
use super::{bitshuffle, table};

/// One stage of a dataset's compression. It displays as its name.
///
/// ```
/// let frames = h5frames::File::open("fixtures/eiger/scan_data_000001.h5")?.dataset("entry/data/data")?;
/// let filter = &frames.filters()[0];
/// assert_eq!((filter.id(), filter.to_string()), (32008, "bitshuffle/lz4".into()));
/// # Ok::<(), h5frames::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub(crate) id: u16,
    pub(crate) stored_name: String,
    pub(crate) parameters: Vec<u32>,
}

impl Filter {
    /// The number under which The HDF Group has registered it.
    pub fn id(&self) -> u16 {
        self.id
    }

    /// Its `cd_values`.
    pub fn parameters(&self) -> &[u32] {
        &self.parameters
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(built_in) = table::find(self.id) {
            return f.write_str((built_in.name)(&self.parameters));
        }
        // Plugins follow their name with a semicolon and a web address.
        match self.stored_name.split(';').next() {
            None | Some("") => write!(f, "filter {}", self.id),
            Some(name) => write!(f, "filter {} ({name})", self.id),
        }
    }
}

/// Whether a part of a chunk costs much less than the whole.
pub fn is_seekable(filters: &[Filter]) -> bool {
    needs(filters) != Needs::Everything
}

/// Whether every chunk has the same stored size, since the filters only reorder bytes or add a checksum.
pub fn keeps_size(filters: &[Filter]) -> bool {
    let is_uncompressed =
        |filter: &Filter| matches!(&*filter.to_string(), "shuffle" | "fletcher32" | "bitshuffle");
    filters.iter().all(is_uncompressed)
}

/// Whether a decoder can be expected to give [bit planes](super::Decoder::planes).
pub fn has_bit_planes(filters: &[Filter]) -> bool {
    matches!(filters, [only] if only.id == bitshuffle::ID)
}

/// Whether an early part of the decoded chunk needs only the front of the stored bytes.
///
/// This is a forecast, good for deciding what to fetch ahead. A decoder may still ask for any stored byte.
pub fn is_read_from_the_front(filters: &[Filter]) -> bool {
    needs(filters) == Needs::Front
}

fn needs(filters: &[Filter]) -> Needs {
    match filters {
        [] => Needs::Front,
        [only] => match table::find(only.id).map(|built_in| built_in.method) {
            Some(Method::InParts(_, needs)) => needs(&only.parameters),
            _ => Needs::Everything,
        },
        _ => Needs::Everything,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_filter_of_blocks_is_read_from_the_front() {
        // Each row has the filters, whether they are seekable, and whether they are read from the front.
        type Stage = (u16, &'static [u32]);
        let rows: [(&[Stage], bool, bool); _] = [
            (&[], true, true),
            (&[(32008, &[])], true, true),
            (&[(32004, &[])], true, true),
            (&[(32001, &[2, 2, 4, 512, 5, 1, 1])], true, true),
            (&[(32001, &[2, 2, 4, 512, 5, 1, 4])], false, false),
            (&[(32026, &[1, 0, 2, 512, 5, 1, 0, 3, 1, 16, 16])], true, false),
            (&[(32026, &[1, 0, 2, 512, 5, 1, 0, 3, 4, 8, 8])], false, false),
            (&[(2, &[4])], true, false),
            (&[(1, &[4])], false, false),
            (&[(32008, &[]), (3, &[])], false, false),
            (&[(40_000, &[])], false, false),
        ];
        for (row, seekable, from_the_front) in rows {
            let filter = |&(id, parameters): &Stage| Filter {
                id,
                stored_name: String::new(),
                parameters: parameters.to_vec(),
            };
            let filters: Vec<_> = row.iter().map(filter).collect();
            assert_eq!(is_seekable(&filters), seekable, "{row:?}");
            assert_eq!(is_read_from_the_front(&filters), from_the_front, "{row:?}");
        }
    }
}
