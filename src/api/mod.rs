//! The handles that Rust code uses: thin builders over a request, and a method for each result.

mod follower;
mod open_options;
mod project;
mod references;
mod results;
mod scan_shape;
mod selection;
mod selection_options;
mod stack;

pub use follower::{Arrival, Follower};
pub use open_options::OpenOptions;
pub use selection::Selection;
pub use stack::FrameStack;
