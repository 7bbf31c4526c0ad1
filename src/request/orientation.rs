//! The eight orientations of a frame, and the FFT shift.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Orientation {
    pub transpose: bool,
    /// Whether the rows, and whether the columns, are reversed after the transpose.
    pub flips: [bool; 2],
    pub fftshift: bool,
}

impl Orientation {
    pub fn is_as_stored(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a band of rows stays a band at the same place.
    pub fn keeps_rows(&self) -> bool {
        !(self.transpose || self.flips[0] || self.fftshift)
    }

    /// The shape that a frame gets.
    pub fn shape(&self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        if self.transpose { [columns, rows] } else { [rows, columns] }
    }

    /// Where an index along one axis of the transposed frame ends up.
    pub fn moved(&self, axis: usize, index: usize, len: usize) -> usize {
        let flipped = if self.flips[axis] { len - 1 - index } else { index };
        let shifted = if self.fftshift { flipped + len / 2 } else { flipped };
        if shifted < len { shifted } else { shifted - len }
    }

    /// Where a pixel of a frame of this shape ends up, both in row-major positions.
    pub fn position(&self, position: usize, shape: [usize; 2]) -> usize {
        let [row, column] = self.shape([position / shape[1], position % shape[1]]);
        let [rows, columns] = self.shape(shape);
        self.moved(0, row, rows) * columns + self.moved(1, column, columns)
    }
}
