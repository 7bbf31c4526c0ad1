//! What a frame was taken for.

use std::fmt;

use crate::hdf5::file::Dataset;

/// What some frames of a tomography scan or the like were taken for.
///
/// NeXus says so in `image_key`. Data Exchange and CXI keep the darks and the flats in datasets of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The images of the sample.
    Projections,
    /// The images without the beam.
    Darks,
    /// The images of the beam without the sample.
    Flats,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 3] = [Self::Projections, Self::Darks, Self::Flats];

    /// Its name, which [`Frames`](crate::Frames) parses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Projections => "projections",
            Self::Darks => "darks",
            Self::Flats => "flats",
        }
    }

    /// Its value in an `image_key`.
    pub(super) fn key(self) -> i64 {
        match self {
            Self::Projections => 0,
            Self::Flats => 1,
            Self::Darks => 2,
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How a file tells the roles of a series' frames.
pub enum Roles {
    /// This `image_key` has a value for each frame.
    Keyed(Dataset),
    /// Every frame is a projection, and the others are in datasets of their own.
    Apart { darks: Option<Dataset>, flats: Option<Dataset> },
}
