//! A reduction of your own: prints how many pixels of each frame have at least so many counts.
//!
//! `cargo run --release --example hit_finder -- fixtures/eiger/scan_master.h5 300`

use h5frames::reduce::PerFrame;
use h5frames::{FrameStack, Rows};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, source, least] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: hit_finder SOURCE COUNTS".into());
    };
    let least: u32 = least.parse()?;
    let count_bright = PerFrame::new(|bright: &mut usize, rows: Rows<u32>| {
        *bright += rows.values.iter().filter(|&&counts| counts >= least).count();
    });
    for (frame, bright) in FrameStack::open(source)?.select().run(count_bright)?.iter().enumerate() {
        println!("{frame} {bright}");
    }
    Ok(())
}
