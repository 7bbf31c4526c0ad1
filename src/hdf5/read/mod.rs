//! From a selection to values. Dataset reads and frame reads both come this way:
//!
//! 1. [`flatten`] follows virtual mappings until each [`Region`] lies in a dataset that stores it.
//! 2. [`piece`] cuts those regions along the chunks.
//! 3. A [`Reader`] sorts them by chunk, [`chunk_reader`] decodes them, and [`convert`] writes them into a [`Target`].
//!
//! A [`Pass`] runs one reader on each thread, a unit of work at a time. On distant storage a [`Locator`] takes the
//! first two steps early, so that the bytes can be fetched [`ahead`] of the readers.

mod ahead;
mod arrays;
mod caching;
mod chunk_bytes;
mod chunk_reader;
mod convert;
mod crosswise;
mod dataset;
mod external;
mod filled;
mod flatten;
mod locator;
mod lookup;
mod mapping;
mod mover;
mod open_chunks;
mod pass;
mod picked;
mod piece;
mod planes;
mod presence;
mod reader;
mod region;
mod scatter;
mod slice;
mod stored;
mod target;
mod terms;
mod units;
mod written;

pub use convert::{cast, convert_stored, is_native};
pub use flatten::Content;
pub use locator::Locator;
pub use pass::Pass;
pub use planes::{PlaneRun, SHORTEST_PLANE_RUN, not_as_planes};
pub use presence::Presence;
pub use reader::Reader;
pub use region::{Axis, Region};
pub use stored::{Portion, Repacking};
pub use target::{Inspector, Origin, Run, Target, Unremarkable};
pub use units::{BYTES_PER_MAPPING, decoder_bytes};
pub use written::Lack;
