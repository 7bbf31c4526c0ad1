//! A request's frames, window and mask, worked out for one scan. None of this decodes a frame.

use std::sync::Arc;

use super::choices::Missing;
use super::fields::Request;
use super::frames::Frames;
use super::user_mask::UserMask;
use super::window::{Center, Side, pixel_in};
use crate::error::{Error, Result, bail, ensure, error};
use crate::geometry::Span;
use crate::limits::{product, within};
use crate::remedy::Remedy;
use crate::scan::{FrameList, Role, RoleFrames, Scan};

/// What every result of one request shares.
#[derive(Clone)]
pub struct Resolved {
    pub frames: Arc<FrameList>,
    pub window: [Side; 2],
    /// The pixel about which the window lies, if it was placed by one.
    pub center: Option<[u64; 2]>,
    pub mask: Option<UserMask>,
}

impl Request {
    /// The stored frames that are read: missing ones are skipped first, and then the shard is taken.
    pub(crate) fn resolve_frames(&self, scan: &Scan) -> Result<FrameList> {
        self.check()?;
        let mut frames = self.chosen_frames(scan)?;
        if self.missing == Missing::Skip {
            frames = scan.present(&frames, self.threads())?;
        }
        let group = self.sum_frames;
        ensure!(
            frames.len().is_multiple_of(group),
            Request,
            "{} frames cannot be summed in groups of {group}",
            frames.len()
        );
        let [shard, shards] = self.shard;
        let start = |shard: u64| {
            (u128::from(frames.len() / group) * u128::from(shard) / u128::from(shards)) as u64 * group
        };
        Ok(if shards == 1 { frames } else { frames.pick(Some(start(shard)..start(shard + 1))) })
    }

    /// The frames that `frames` names. A selection of darks or flats that lie apart has their scan by now.
    pub(crate) fn chosen_frames(&self, scan: &Scan) -> Result<FrameList> {
        let spans = |len| self.frames.spans(len).map_err(|error| about("frame", &error));
        let Some(role) = self.role(scan)? else { return Ok(spans(scan.len())?.into_iter().collect()) };
        let Some(RoleFrames::Among(all)) = scan.frames_of(role)? else {
            let remedy = Remedy::choose("frames", "takes frame numbers too");
            bail!(ObjectNotFound, [remedy], "the file marks no frames as {role}");
        };
        let positions: FrameList = spans(all.len())?.into_iter().collect();
        Ok(all.pick(positions.runs(0..positions.len())))
    }

    /// The role among whose frames `frames` counts. A scan that corrects itself is read for its projections.
    fn role(&self, scan: &Scan) -> Result<Option<Role>> {
        if self.frames == Frames::default()
            && self.corrects_itself()
            && scan.frames_of(Role::Projections)?.is_some()
        {
            return Ok(Some(Role::Projections));
        }
        Ok(self.frames.role())
    }

    /// The rows and the columns of the window before any binning. A centre that is given as a pixel is checked too.
    pub(crate) fn window_size(&self, scan: &Scan) -> Result<[u64; 2]> {
        let [rows, columns] = match self.size {
            Some(size) => size,
            None => self.rectangle(scan)?.map(|span| span.count),
        };
        within!(
            scan.context.access.limits,
            frame_pixels,
            product([rows, columns])?,
            "a window of {rows}x{columns} is huge"
        );
        ensure!(
            rows.is_multiple_of(self.bin) && columns.is_multiple_of(self.bin),
            Request,
            [Remedy::choose("size", "crops them about a centre"), Remedy::choose("roi", "to a rectangle")],
            "{rows}x{columns} pixels cannot be binned by {}",
            self.bin
        );
        if let Some(Center::At(pixel)) = self.center {
            pixel_in(pixel.map(|at| at as f64), scan.frame_shape, "centre")?;
        }
        Ok([rows, columns])
    }

    /// The rows and the columns that `roi` names, or else the whole frame's.
    fn rectangle(&self, scan: &Scan) -> Result<[Span; 2]> {
        let [rows, columns] = self.roi.unwrap_or([(..).into(); 2]);
        let [height, width] = scan.frame_shape;
        let explain = |axis: &'static str| {
            move |error: Error| about(axis, &error).with_remedy(Remedy::choose("size", "pads with zeros"))
        };
        Ok([rows.span(height).map_err(explain("rows:"))?, columns.span(width).map_err(explain("columns:"))?])
    }

    /// Works out the rest, given the frames. `find_center` is asked for the centre of mass if that is needed.
    pub(crate) fn resolve(
        &self,
        scan: &Scan,
        frames: Arc<FrameList>,
        find_center: impl FnOnce() -> Result<[u64; 2]>,
    ) -> Result<Resolved> {
        let size = self.window_size(scan)?;
        let shape = scan.frame_shape;
        let mask = match &self.mask {
            Some(mask) => Some(UserMask::load(mask, self.invert_mask, &self.access, scan)?),
            None => None,
        };
        if self.size.is_none() {
            return Ok(Resolved { frames, window: self.rectangle(scan)?.map(Side::of), center: None, mask });
        }
        let center = match self.center.unwrap_or_default() {
            Center::Middle => shape.map(|len| len / 2),
            Center::At(pixel) => pixel,
            Center::Beam => pixel_in(beam_center(scan)?, shape, "beam centre")?,
            Center::Auto => find_center()?,
        };
        let window = [0, 1].map(|axis| Side::about(center[axis], size[axis], shape[axis]));
        Ok(Resolved { frames, window, center: Some(center), mask })
    }
}

/// The same error, with a word before its cause that says what it is about.
fn about(subject: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("{subject} {}", error.reason()))
}

fn beam_center(scan: &Scan) -> Result<[f64; 2]> {
    scan.geometry()?.beam_center.ok_or_else(|| {
        error!(
            Request,
            [Remedy::choose("center", "takes a pixel"), Remedy::set("center", "auto", "finds one")],
            "the file has no beam centre"
        )
    })
}
