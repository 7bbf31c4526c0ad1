//! Reading the part of a dataset that a region reference selects.

use super::assemble;
use super::column::Column;
use crate::buffer::Values;
use crate::error::{Result, ensure};
use crate::geometry::{Axes, Span, advance, strides};
use crate::hdf5::file::{Dataset, Hyperslab, Indices, Layout, hyperslab_parts};
use crate::hdf5::format::reference::ObjectReference;
use crate::hdf5::format::selection::Selection;
use crate::hdf5::read::{Axis, Region};
use crate::limits::{Limits, product, within};

impl Dataset {
    /// The shape of the part of it that a reference selects. Points and irregular selections have one axis.
    pub fn region_shape(&self, reference: &ObjectReference) -> Result<Vec<u64>> {
        let (selection, parts) = self.selected(reference).map_err(|error| self.blame(error))?;
        Ok(match (selection, &parts[..]) {
            (Selection::All, _) => self.shape().to_vec(),
            (_, []) => vec![0; self.shape().len().max(1)],
            (Selection::Regular(_) | Selection::Boxes { .. }, [only]) => {
                only.axes.iter().map(Indices::len).collect()
            }
            _ => vec![count(&parts)],
        })
    }

    /// Reads the part of it that a reference selects: points in their own order, and all else in row-major order.
    ///
    /// ```
    /// use h5frames::{File, Object, ObjectReference};
    ///
    /// let file = File::open("fixtures/types/structured_new.h5")?;
    /// let regions: Vec<ObjectReference> = file.dataset("regions")?.read_as()?;
    /// let Object::Dataset(image) = file.dereference(&regions[0])? else { panic!() };
    /// assert_eq!(image.region_shape(&regions[0])?, [2, 3]);
    /// assert_eq!(image.read_region(&regions[0])?.deserialize::<u16>()?, [8, 9, 10, 14, 15, 16]);
    /// # Ok::<(), h5frames::Error>(())
    /// ```
    pub fn read_region(&self, reference: &ObjectReference) -> Result<Column> {
        let read = || {
            let limits = self.file().limits();
            let (_, parts) = self.selected(reference)?;
            let count = count(&parts);
            let bytes = product([count, self.stored.datatype.size as u64])?;
            within!(limits, chunk_bytes, bytes, "the region holds {bytes} bytes");
            let mut regions = Vec::new();
            for part in &parts {
                add_regions(part, &mut regions, limits)?;
            }
            if let Some(dtype) = self.datatype().dtype() {
                let values = Values::new(dtype, &[count as usize], self.read_regions(&regions, Some(dtype))?);
                return Ok(Column::of_numbers(self.datatype(), values));
            }
            if self.layout() == Layout::Virtual {
                return assemble::read(self, &regions, count);
            }
            self.decode(count, || self.read_regions(&regions, None))
        };
        read().map_err(|error| self.blame(error))
    }

    /// A reference's selection, and its parts, which lie inside this dataset.
    fn selected(&self, reference: &ObjectReference) -> Result<(Selection, Vec<Hyperslab>)> {
        ensure!(reference.is_region(), Request, "the reference does not select a region");
        ensure!(reference.address == self.stored.place.address, Request, "the region is of another dataset");
        let selection = self.file().selection(reference)?;
        let parts = hyperslab_parts(&selection, self.shape(), self.file().limits())?;
        let lies_inside = |part: &Hyperslab| {
            part.axes.len() == self.shape().len()
                && part.axes.iter().zip(self.shape()).all(|(indices, &len)| indices.last() < len)
        };
        ensure!(parts.iter().all(lies_inside), OutOfRange, "the region leaves the shape {:?}", self.shape());
        Ok((selection, parts))
    }
}

/// How many elements the parts select together.
fn count(parts: &[Hyperslab]) -> u64 {
    parts.last().map_or(0, |last| last.before + last.len)
}

/// Cuts a part into regions, whose indices are evenly spaced along every axis.
fn add_regions(part: &Hyperslab, regions: &mut Vec<Region>, limits: &Limits) -> Result<()> {
    let strides = strides(&part.axes.iter().map(Indices::len).collect::<Axes<_>>());
    let runs = part.axes.iter().map(|indices| even_runs(indices, limits)).collect::<Result<Vec<_>>>()?;
    // Each region is one choice of a run along every axis.
    let mut choice = Axes::from_elem(0, runs.len());
    loop {
        within!(limits, sources, regions.len(), "the region has very many blocks");
        let mut region = Region { axes: Axes::new(), at: part.before };
        for (axis, &stride) in strides.iter().enumerate() {
            let Run { position, span } = runs[axis][choice[axis] as usize];
            region.axes.push(Axis { span, stride });
            region.at += position * stride;
        }
        regions.push(region);
        if !advance(&mut choice, |axis| runs[axis].len() as u64) {
            return Ok(());
        }
    }
}

/// Evenly spaced indices, and how many of their axis's selected indices precede them.
#[derive(Clone, Copy)]
struct Run {
    position: u64,
    span: Span,
}

/// Cuts the selected indices of one axis into runs.
fn even_runs(indices: &Indices, limits: &Limits) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    let mut position = 0;
    while position < indices.len() {
        within!(limits, sources, runs.len(), "the region has very many blocks");
        let span = indices.run_at(position);
        runs.push(Run { position, span });
        position += span.count;
    }
    Ok(runs)
}
