//! Tests of the library's public interface. They are one crate, so that they are linked only once.

mod batches;
mod cache;
#[path = "../common/mod.rs"]
mod common;
mod datasets;
mod decoded_once;
mod distant;
mod files;
mod filters;
mod meaning;
mod naive;
mod overloads;
mod preparation;
mod reducers;
mod values;

use h5frames::{FrameStack, Span};

/// Opens a source in the fixtures folder.
fn open(source: &str) -> FrameStack {
    FrameStack::open(common::fixtures().join(source)).unwrap()
}

/// Some evenly spaced indices below `len`.
fn random_span(random: &mut fastrand::Rng, len: u64) -> Span {
    let (start, step) = (random.u64(..len), [1, 1, 1, 2, 3][random.usize(..5)]);
    Span { start, step, count: random.u64(1..=(len - start).div_ceil(step)) }
}

fn indices(span: Span) -> impl Iterator<Item = usize> {
    (0..span.count).map(move |i| (span.start + i * span.step) as usize)
}

/// Numbers of any real type as `f64`, by way of their text.
fn numbers(values: &h5frames::Values) -> Vec<f64> {
    match values.as_slice::<f32>() {
        Some(floats) => floats.iter().map(|&value| value.into()).collect(),
        None => values.texts().map(|text| text.parse().unwrap()).collect(),
    }
}
