//! Everything that decides the prepared frames of one result, and nothing else.

use std::ops::Range;
use std::sync::Arc;

use super::choices::{Invalid, Missing};
use super::chosen::ChosenPixels;
use super::correction::Correction;
use super::fields::Request;
use super::orientation::Orientation;
use super::resolved::Resolved;
use super::user_mask::UserMask;
use super::window::Side;
use crate::dtype::Dtype;
use crate::error::{Result, ensure};
use crate::remedy::Remedy;
use crate::scan::{FrameList, Scan};

/// What the prepared frames are for.
#[derive(Clone, Copy, Debug)]
pub struct Purpose {
    pub dtype: Dtype,
    /// Whether the result must be told which pixels are valid.
    pub needs_validity: bool,
    /// A result is computed from them, so invalid pixels must be 0. The result also sees to its own orientation.
    pub computes: bool,
}

/// What was made of the images that a request names, beside its mask.
pub struct Images {
    pub chosen: Option<Arc<ChosenPixels>>,
    pub correction: Option<Correction>,
}

/// All that a worker sees of a request. Its hash is the cache's key, so no field can be left out of that.
#[derive(Clone, Hash)]
pub struct Plan {
    pub scan: Arc<Scan>,
    /// The stored frames, of which `group` make one prepared frame.
    pub frames: Arc<FrameList>,
    pub group: u64,
    pub fills_missing: bool,
    pub window: [Side; 2],
    /// The only pixels that matter. The window is then their rectangle.
    pub chosen: Option<Arc<ChosenPixels>>,
    /// Whether the output holds those pixels alone, as one row. The cache keeps the whole rectangle.
    pub gathers: bool,
    pub correction: Option<Correction>,
    pub bin: u64,
    /// The shape of a prepared frame before its orientation.
    pub shape: [usize; 2],
    pub orientation: Orientation,
    /// The type that pixels are decoded into.
    pub decoded: Dtype,
    /// The type in which square roots are taken, if they are.
    pub roots: Option<Dtype>,
    /// The type of the prepared frames.
    pub dtype: Dtype,
    /// See [`Purpose::computes`].
    pub computes: bool,
    /// Whether invalid pixels become 0 as they are decoded.
    pub zeroes_invalid: bool,
    /// Whether each pixel's validity goes along with it.
    pub tracks_validity: bool,
    /// What invalid pixels become at the end, if they are not that already.
    pub overwrite: Invalid,
    /// Whether markers are on or off. None leaves that to the file.
    pub markers: Option<bool>,
    /// Whether values above the detector's `saturation_value` are valid.
    pub keeps_overloads: bool,
    pub uses_file_mask: bool,
    pub mask: Option<UserMask>,
}

impl Plan {
    pub fn new(
        scan: &Arc<Scan>,
        request: &Request,
        resolved: &Resolved,
        images: Images,
        purpose: Purpose,
    ) -> Result<Self> {
        let Purpose { dtype, needs_validity, computes } = purpose;
        let roots =
            request.sqrt.then(|| if dtype == Dtype::F64 { dtype } else { request.exact_dtype(scan.dtype) });
        let is_computed = request.sums() || request.sqrt;
        // Invalid pixels are 0 from the start, but a sum of some valid pixels or a root of a negative one is not.
        let overwrite = match request.invalid {
            Invalid::Nan if !computes => Invalid::Nan,
            Invalid::Zero | Invalid::Nan if is_computed => Invalid::Zero,
            _ => Invalid::Keep,
        };
        let zeroes_invalid = computes || is_computed || request.invalid != Invalid::Keep;
        let tracks_validity = needs_validity || overwrite != Invalid::Keep || request.corrects();
        let is_complex = scan.dtype.is_complex() || dtype.is_complex();
        ensure!(
            !(is_complex && (zeroes_invalid || tracks_validity)),
            Request,
            "complex frames can only be cropped and turned"
        );
        if overwrite == Invalid::Nan {
            Self::check_has_nan(dtype)?;
        }
        Ok(Self {
            scan: scan.clone(),
            frames: resolved.frames.clone(),
            group: request.sum_frames,
            fills_missing: request.missing == Missing::Fill,
            window: resolved.window,
            gathers: images.chosen.is_some(),
            chosen: images.chosen,
            correction: images.correction,
            bin: request.bin,
            shape: resolved.window.map(|side| (side.len / request.bin) as usize),
            orientation: if computes { Orientation::default() } else { request.orientation },
            decoded: if request.sums() || request.corrects() { scan.dtype } else { roots.unwrap_or(dtype) },
            roots,
            dtype,
            computes,
            zeroes_invalid,
            tracks_validity,
            overwrite,
            markers: request.markers,
            keeps_overloads: request.keep_overloads,
            uses_file_mask: !request.no_file_mask,
            mask: resolved.mask.clone(),
        })
    }

    /// Refuses a type in which invalid pixels cannot become NaN.
    pub fn check_has_nan(dtype: Dtype) -> Result<()> {
        let remedy = Remedy::set("dtype", "float32", "has");
        ensure!(!dtype.is_integer(), Request, [remedy], "{dtype} has no NaN for invalid pixels");
        Ok(())
    }

    /// The number of prepared frames.
    pub fn len(&self) -> u64 {
        self.frames.len() / self.group
    }

    /// The pixels of a prepared frame.
    pub fn pixels(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    /// The bytes of a prepared frame.
    pub fn frame_bytes(&self) -> usize {
        self.pixels() * self.dtype.size()
    }

    /// The pixels that are taken out of the window, if the output does not hold all of it.
    pub fn gathered(&self) -> Option<&ChosenPixels> {
        self.chosen.as_deref().filter(|_| self.gathers)
    }

    /// The rows and the columns of a frame in the output.
    pub fn output_shape(&self) -> [usize; 2] {
        match self.gathered() {
            Some(chosen) => [1, chosen.count()],
            None => self.orientation.shape(self.shape),
        }
    }

    /// How many values some prepared rows give to the output.
    pub fn output_len(&self, rows: &Range<usize>) -> usize {
        match self.gathered() {
            Some(chosen) => chosen.positions_in(rows).len(),
            None => rows.len() * self.shape[1],
        }
    }

    /// The values of a frame in the output.
    pub fn output_pixels(&self) -> usize {
        self.output_len(&(0..self.shape[0]))
    }

    /// The bytes of a frame in the output.
    pub fn output_bytes(&self) -> usize {
        self.output_pixels() * self.dtype.size()
    }

    /// Whether pixels or frames are added up.
    pub fn sums(&self) -> bool {
        self.bin > 1 || self.group > 1
    }

    /// Whether frames can be decoded straight into the output.
    pub fn is_plain(&self) -> bool {
        !(self.computes || self.tracks_validity || self.has_later_steps())
    }

    /// Whether corrected frames can be written straight into the output.
    pub fn only_corrects(&self) -> bool {
        self.correction.is_some() && self.dtype == Dtype::F32 && !self.has_later_steps()
    }

    /// Whether pixels are changed or moved after they have been decoded and corrected.
    fn has_later_steps(&self) -> bool {
        self.sums() || self.roots.is_some() || !self.orientation.is_as_stored() || self.gathers
    }

    /// The positions in `frames` of the stored frames that make some prepared ones.
    pub fn stored(&self, frames: &Range<u64>) -> Range<u64> {
        frames.start * self.group..frames.end * self.group
    }

    /// The number in the scan of each prepared frame's first stored frame.
    pub fn frame_numbers(&self) -> Vec<u64> {
        self.scan.numbers_of(&self.frames, self.group)
    }

    /// The same plan for some of its prepared frames, in any order.
    pub fn subset(&self, positions: &[u64]) -> Self {
        let frames = self.frames.pick(positions.iter().map(|&at| self.stored(&(at..at + 1))));
        Self { frames: frames.into(), ..self.clone() }
    }
}
