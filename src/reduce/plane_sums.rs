//! Summing frames on their bit planes. The sums are planes too, and become values once for many frames.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::bit_planes::{BitPlanes, Bits, GROUP_BYTES, GROUP_WORDS, groups_of};
use crate::buffer::Buffer;
use crate::dtype::{Dtype, Real};
use crate::error::Result;
use crate::hdf5::read::not_as_planes;
use crate::limits::reserve;
use crate::prepare::{PlaneBand, PlaneBlock, overwrite};
use crate::request::Invalid;
use crate::simd::{Level, vectorised};

/// A sum has up to this many more bits than a pixel, which bounds the frames of a band.
const CARRY_PLANES: usize = 14;

type Plane = [u64; GROUP_WORDS];

/// One thread's sums over the frames of a band.
#[derive(Default)]
pub struct PlaneSums {
    /// The groups of a frame's share of the band, in the order in which they come. That must be the same for all.
    groups: Vec<GroupSum>,
    /// The planes of each group's sum, and one more that stays zero.
    planes: Vec<Plane>,
    planes_per_group: usize,
    /// How many groups each frame has had.
    groups_seen: Vec<usize>,
}

struct GroupSum {
    /// Which of the group's elements are in the band, and the position of the first in a frame's share of that.
    elements: Range<usize>,
    position: usize,
    /// The planes from this one up are zero.
    height: usize,
}

impl PlaneSums {
    /// Leaves the sum of each pixel's valid values in `sums`, as the type `A`.
    pub fn sum<A: Real>(&mut self, band: &mut PlaneBand, pixel: Dtype, sums: &mut Buffer) -> Result<()> {
        let depth = 8 * pixel.size();
        if band.frames.len() > 1 << CARRY_PLANES || depth + CARRY_PLANES > 8 * size_of::<A>() {
            return Err(not_as_planes());
        }
        self.clear(band.frames.len(), depth);
        let unmasked = band.visit(&mut |block| vectorised!(self.add(&block)))?;

        let sums = sums.resize_as::<A>(band.frame_len())?;
        if self.groups.iter().map(|group| group.elements.len()).sum::<usize>() < sums.len() {
            sums.fill(A::default());
        }
        for (group, planes) in self.groups.iter().zip(self.planes.chunks(self.planes_per_group)) {
            let out = cast_slice_mut(&mut sums[group.position..][..group.elements.len()]);
            let planes = cast_slice(&planes[..=group.height]);
            Level::current().untranspose(planes, GROUP_BYTES, size_of::<A>(), group.elements.start, out);
        }
        if let Some(unmasked) = unmasked.flags() {
            overwrite(cast_slice_mut(sums), A::DTYPE, unmasked, Invalid::Zero);
        }
        Ok(())
    }

    /// Gets ready for a band of so many frames, whose pixels have `depth` bits.
    fn clear(&mut self, frames: usize, depth: usize) {
        // This is an odd number, which spreads the low planes of the groups over all the sets of the cache.
        self.planes_per_group = depth + CARRY_PLANES + 1;
        for (group, planes) in self.groups.drain(..).zip(self.planes.chunks_mut(self.planes_per_group)) {
            planes[..group.height].fill(Bits::NONE.0);
        }
        self.groups_seen.clear();
        self.groups_seen.resize(frames, 0);
    }

    #[inline(always)]
    fn add(&mut self, block: &PlaneBlock) -> Result<()> {
        let mut position = block.position;
        for (group, elements) in groups_of(block.elements.clone()) {
            let number = self.groups_seen[block.frame];
            self.groups_seen[block.frame] += 1;
            if number == self.groups.len() {
                self.start_group(elements.clone(), position)?;
            }
            let sum = &mut self.groups[number];
            if sum.elements != elements || sum.position != position {
                return Err(not_as_planes());
            }
            let valid = block.rule.valid(&block.planes, group).ok_or_else(not_as_planes)?;
            let planes = &mut self.planes[number * self.planes_per_group..][..self.planes_per_group];
            sum.height = sum.height.max(add_group(planes, &block.planes, group, valid));
            position += elements.len();
        }
        Ok(())
    }

    #[cold]
    fn start_group(&mut self, elements: Range<usize>, position: usize) -> Result<()> {
        self.groups.push(GroupSum { elements, position, height: 0 });
        let more = (self.groups.len() * self.planes_per_group).saturating_sub(self.planes.len());
        reserve(&mut self.planes, more)?;
        self.planes.resize(self.planes.len() + more, Bits::NONE.0);
        Ok(())
    }
}

/// Adds the valid elements of one group to a sum, as a ripple-carry adder does. Returns how many planes that took.
#[inline(always)]
fn add_group(sum: &mut [Plane], planes: &BitPlanes, group: usize, valid: Bits) -> usize {
    let last = planes.held - 1;
    // The last plane mostly has nothing but markers.
    let mut height = if (planes.bits(last, group) & valid).any() { planes.depth } else { last };
    let mut carry = Bits::NONE;
    for (plane, sum) in sum[..height].iter_mut().enumerate() {
        let bits = planes.bits(plane.min(last), group) & valid;
        let before = Bits(*sum);
        *sum = (before ^ bits ^ carry).0;
        carry = before & bits | carry & (before ^ bits);
    }
    while carry.any() {
        let before = Bits(sum[height]);
        sum[height] = (before ^ carry).0;
        carry = carry & before;
        height += 1;
    }
    height
}
