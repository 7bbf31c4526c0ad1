//! Prints a virtual bright-field signal: each frame's counts within a radius of the centre of mass.
//!
//! `cargo run --release --example bright_field -- fixtures/eiger/scan_master.h5 56`

use h5frames::ndarray::Array2;
use h5frames::{Center, FrameStack};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, source, radius] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bright_field SOURCE RADIUS".into());
    };
    let (scan, radius) = (FrameStack::open(source)?, radius.parse::<u64>()?);
    let size = [2 * radius + 1; 2];
    let center = scan.select().window(Center::Auto, size).center()?.ok_or("there is no centre")?;

    let outside = Array2::from_shape_fn(scan.frame_shape().map(|len| len as usize), |(row, column)| {
        center[0].abs_diff(row as u64).pow(2) + center[1].abs_diff(column as u64).pow(2) > radius.pow(2)
    });
    let stats = scan.select().window(center, size).mask(outside).stats()?;
    for (frame, total) in stats.frame.iter().zip(stats.total.texts()) {
        println!("{frame} {total}");
    }
    Ok(())
}
