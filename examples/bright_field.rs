//! Prints a virtual bright-field signal: each frame's counts within a radius of the centre of mass.
//!
//! `cargo run --release --example bright_field -- fixtures/eiger/scan_master.h5 56`

use h5frames::{Center, FrameStack, Reduction, Rings};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, source, radius] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: bright_field SOURCE RADIUS".into());
    };
    let disc = Rings::new([0.0, radius.parse()?])?.about(Center::Auto);

    let frames = FrameStack::open(source)?.select();
    let projection = frames.projection(disc, Reduction::Sum, None)?;
    for (frame, total) in frames.project(&projection)?.texts().enumerate() {
        println!("{frame} {total}");
    }
    Ok(())
}
