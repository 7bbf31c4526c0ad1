//! Laying out weights that have a value for every pixel: images, stacks of them, and labels.

use std::ops::Range;

use super::layout::{Layout, Slabs};
use super::terms::{Gatherer, check_outputs};
use crate::error::{Result, bail, ensure};
use crate::request::Numbers;
use crate::simd::TILE_ROWS;

pub fn lay_out(array: &Numbers, frame_shape: [usize; 2], threads: usize) -> Result<Layout> {
    let shape = array.shape();
    ensure!(
        shape.len() <= 3 && shape.ends_with(&frame_shape),
        Request,
        "the weights have the shape {shape:?}, but need the frames' shape {frame_shape:?}, alone or after one more axis"
    );
    match *shape {
        [images, _, _] => of_stack(array, check_outputs(images as u64)?, frame_shape, threads),
        _ if array.is_integer() => of_label_image(array, frame_shape, threads),
        _ => of_stack(array, 1, frame_shape, threads),
    }
}

fn of_stack(array: &Numbers, images: usize, frame_shape: [usize; 2], threads: usize) -> Result<Layout> {
    let [rows, columns] = frame_shape;
    let slabs = Slabs::new(frame_shape, array.len(), usize::MAX);
    Layout::new(slabs, images, array.is_boolean(), threads, &|slab, gatherer| {
        let mut weights = vec![0.0; columns];
        for image in 0..images {
            for row in slabs.rows(slab) {
                array.copy_as_floats((image * rows + row) * columns, &mut weights);
                for (column, &weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
                    gatherer.add(image as u32, [row, column], weight)?;
                }
            }
        }
        Ok(())
    })
}

fn of_label_image(array: &Numbers, frame_shape: [usize; 2], threads: usize) -> Result<Layout> {
    let [lowest, highest] = array.extremes();
    if lowest < 0.0 {
        bail!(
            Request,
            "the label {lowest} is negative; labels count from 1, and 0 marks a pixel without one"
        );
    }
    let labels = check_outputs(highest as u64)?;
    of_labels(labels, frame_shape, threads, &|row, out| array.copy_as_floats(row * frame_shape[1], out))
}

/// Neighbours in a row that have the same label.
struct Run {
    label: u32,
    row: usize,
    columns: Range<usize>,
}

/// `read_row` writes the labels of a row, which are whole numbers from 0 to `labels`.
pub fn of_labels(
    labels: usize,
    frame_shape: [usize; 2],
    threads: usize,
    read_row: &(dyn Fn(usize, &mut [f64]) + Sync),
) -> Result<Layout> {
    let slabs = Slabs::new(frame_shape, frame_shape[0] * frame_shape[1], usize::MAX);
    Layout::new(slabs, labels, true, threads, &|slab, gatherer| {
        let mut row_labels = vec![0.0; frame_shape[1]];
        let mut runs = Vec::new();
        let rows = slabs.rows(slab);
        for first_row in rows.clone().step_by(TILE_ROWS) {
            for row in first_row..rows.end.min(first_row + TILE_ROWS) {
                read_row(row, &mut row_labels);
                find_runs(row, &row_labels, &mut runs);
            }
            gather_runs(&mut runs, gatherer)?;
        }
        Ok(())
    })
}

fn find_runs(row: usize, labels: &[f64], runs: &mut Vec<Run>) {
    let mut column = 0;
    for same in labels.chunk_by(|left, right| left == right) {
        let columns = column..column + same.len();
        column = columns.end;
        if same[0] != 0.0 {
            runs.push(Run { label: same[0] as u32, row, columns });
        }
    }
}

/// Hands on the runs of one strip by label, and empties the list.
fn gather_runs(runs: &mut Vec<Run>, gatherer: &mut Gatherer) -> Result<()> {
    runs.sort_by_key(|run| run.label);
    for Run { label, row, columns } in runs.drain(..) {
        for column in columns {
            gatherer.add(label - 1, [row, column], 1.0)?;
        }
    }
    Ok(())
}
