//! SwissFEL, which keeps a JUNGFRAU's frames in `/data/JF..T..V../data`, and their mask in `meta` beside them.

use super::convention::{Clues, Convention, MaskPlace};
use crate::error::Result;
use crate::scan::fields;
use crate::scan::file_mask::MaskRule;
use crate::scan::site::Site;

pub struct SwissFel;

impl Convention for SwissFel {
    fn describe_detector(&self, site: &Site, _channel: Option<&str>, clues: &mut Clues) -> Result<()> {
        if is_jungfrau(site) {
            clues.descriptions.push("JUNGFRAU".into());
        }
        Ok(())
    }

    /// In this mask, true is a good pixel.
    fn masks(&self, site: &Site, _channel: Option<&str>) -> Result<Vec<MaskPlace>> {
        let Some(meta) = fields::group(site.holder(), "meta")? else { return Ok(Vec::new()) };
        // Another writer's mask in the same place may mean the opposite.
        if !is_jungfrau(site) && fields::text_at(&meta, "/general/detector_name")?.is_none() {
            return Ok(Vec::new());
        }
        Ok(vec![MaskPlace::new(&meta, "pixel_mask", MaskRule::Zero)])
    }
}

/// Whether the frames' group has a name such as `JF07T32V01`: a number, how many modules, and a version.
fn is_jungfrau(site: &Site) -> bool {
    fields::words(fields::last_name(site.holder().path())).eq(["jf", "t", "v"])
}
