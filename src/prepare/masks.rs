//! The masks of a plan, joined and cut to its window.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::error::Result;
use crate::limits::zeroed;
use crate::lock::lock;
use crate::request::Plan;
use crate::scan::{Volume, is_flagged};
use crate::simd::vectorised;

/// For each pixel of the window, 1 unless it is masked or outside the frame. It is empty if there is no mask.
pub type Unmasked = Vec<u8>;

/// What the workers of one job share. A series' masks stay in memory for as long as a worker holds them.
#[derive(Default)]
pub struct Masks {
    /// The key is the address of the series. Each has a lock of its own, so that several can be read at once.
    by_series: Mutex<HashMap<usize, Arc<Mutex<Weak<Unmasked>>>>>,
}

impl Masks {
    /// The masks that hold for every frame of a volume's series. One worker reads them while the others wait.
    pub fn of(&self, plan: &Plan, volume: &Volume) -> Result<Arc<Unmasked>> {
        let slot = lock(&self.by_series).entry(Arc::as_ptr(&volume.series).addr()).or_default().clone();
        let mut slot = lock(&slot);
        if let Some(known) = slot.upgrade() {
            return Ok(known);
        }
        let unmasked = Arc::new(join(plan, volume)?);
        *slot = Arc::downgrade(&unmasked);
        Ok(unmasked)
    }
}

/// Reads the file's masks and the user's, but for those that have a plane for each frame.
fn join(plan: &Plan, volume: &Volume) -> Result<Unmasked> {
    let [rows, columns] = plan.window;
    let flags = if plan.uses_file_mask {
        plan.scan.mask_flags(volume, None, [rows.inside, columns.inside])?
    } else {
        None
    };
    let user_mask = plan.mask.as_ref().filter(|mask| !mask.is_per_frame);
    if flags.is_none() && user_mask.is_none() {
        return Ok(Unmasked::new());
    }
    let mut unmasked = zeroed((rows.len * columns.len) as usize)?;
    let width = columns.inside.count as usize;
    let inside =
        unmasked.chunks_mut(columns.len as usize).skip(rows.before as usize).take(rows.inside.count as usize);
    for (i, row) in inside.enumerate() {
        let row = &mut row[columns.before as usize..][..width];
        match &flags {
            Some(flags) => vectorised!(for (pixel, flags) in row.iter_mut().zip(&flags[i * width..]) {
                *pixel = u8::from(!is_flagged(*flags));
            }),
            None => row.fill(1),
        }
        if let Some(mask) = user_mask {
            for (pixel, is_masked) in
                row.iter_mut().zip(mask.row(0, rows.inside.at(i as u64), columns.inside))
            {
                *pixel &= u8::from(!is_masked);
            }
        }
    }
    Ok(unmasked)
}
