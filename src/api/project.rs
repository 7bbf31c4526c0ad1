//! Weighted sums of a selection's frames.

use super::selection::Selection;
use crate::buffer::Values;
use crate::dtype::{Dtype, with_real};
use crate::error::{Result, ensure};
use crate::reduce::{Project, Projection, Reduction, Weights};
use crate::request::{Center, Invalid, Numbers};

/// Weighted sums. Their bits depend on nothing but the frame and the weights.
impl Selection {
    /// Lays weights out for [`project`](Self::project), on this or any other selection with frames of the same shape.
    ///
    /// [`Reduction::Sum`] gives Σ w·v over the valid pixels. [`Reduction::Mean`] divides that by Σ w·norm over the
    /// same pixels, and is NaN where that is 0. The norm is an image, such as the solid angle, and is 1 by default.
    pub fn projection<'a>(
        &self,
        weights: impl Into<Weights<'a>>,
        op: Reduction,
        norm: Option<&Numbers>,
    ) -> Result<Projection> {
        self.refuse_geometry()?;
        let frame_shape = self.stack().frame_shape();
        Projection::new(&weights.into(), op, norm, frame_shape, self.request().threads(), &|center| {
            self.pixel_at(center)
        })
    }

    /// Makes a few numbers of each frame: an array of `(frames, K)`.
    ///
    /// Sums of integers under labels, rings or booleans are exact. Other sums are `float64`, and within a millionth
    /// of Σ |w·v|. Only the rows and columns that have weights are decoded.
    ///
    /// ```
    /// use h5frames::{Center, FrameStack, Reduction, Rings};
    ///
    /// let scan = FrameStack::open("fixtures/eiger/scan_master.h5")?.select();
    /// let rings = Rings::new([0.0, 40.0, 50.0, 90.0])?.about(Center::Beam);
    /// let counts = scan.project(&scan.projection(rings, Reduction::Sum, None)?)?.to_array::<u64>()?;
    /// assert_eq!(counts.shape(), [16, 3]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn project(&self, projection: &Projection) -> Result<Values> {
        self.refuse_geometry()?;
        projection.check_frame_shape(self.stack().frame_shape())?;
        let mut under_weights = self.narrowed_to(projection.bounds())?;
        // A mean leaves out the pixels that are valid in only some of the summed frames.
        if projection.is_mean() && self.request().sums() {
            under_weights = under_weights.invalid(Invalid::Zero);
        }
        let sums = with_real!(self.exact_dtype(), T => under_weights.run(Project::<T>::new(projection)))?;
        sums.converted(self.projected_dtype(projection))
    }

    /// The type of what [`project`](Self::project) gives, which [`dtype`](Self::dtype) can set.
    pub fn projected_dtype(&self, projection: &Projection) -> Dtype {
        self.request().dtype().unwrap_or(projection.dtype(self.exact_dtype()))
    }

    fn refuse_geometry(&self) -> Result<()> {
        let request = self.request();
        request.check()?;
        self.refuse_chosen_pixels()?;
        let reason = "weights are in the stored frame's coordinates";
        ensure!(
            request.roi.is_none() && request.size.is_none(),
            Request,
            "{reason}, so there can be no window"
        );
        ensure!(request.bin == 1, Request, "{reason}, so pixels cannot be binned");
        ensure!(
            request.orientation.is_as_stored(),
            Request,
            "{reason}, so frames cannot be transposed, flipped or shifted"
        );
        Ok(())
    }

    /// The pixel that a window about this centre would lie about.
    fn pixel_at(&self, center: Center) -> Result<[u64; 2]> {
        let window = self.clone().window(center, [1, 1]);
        Ok(window.center()?.expect("a window has a centre"))
    }
}
