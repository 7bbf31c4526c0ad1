//! The times that `bench.sh` compares the bindings with: the same reads through the Rust API.

use std::time::Instant;

use h5frames::ndarray::Array3;
use h5frames::{Center, FrameStack, OpenOptions, Result};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, task, path, side, threads] = &arguments[..] else {
        return Err("usage: bench-rust read|frames SCAN SIDE THREADS".into());
    };
    let (side, threads) = (side.parse()?, threads.parse()?);
    let run = if task == "read" { read } else { frames };
    // The first run warms the process up.
    run(path, side, threads)?;
    let (seconds, check) = run(path, side, threads)?;
    println!("{seconds:.6} {check:.0}");
    Ok(())
}

/// Opens the scan and reads it into a new array. A side of 0 stands for whole frames.
///
/// With the time comes the sum of a sample of the pixels, which every binding must match.
fn read(path: &str, side: u64, threads: usize) -> Result<(f64, f64)> {
    let start = Instant::now();
    let mut selection = OpenOptions::new().threads(threads).open_stack([path])?.select();
    if side > 0 {
        selection = selection.window(Center::Middle, [side, side]);
    }
    let frames = selection.read::<f32>()?;
    drop(selection);
    let seconds = start.elapsed().as_secs_f64();
    let sample = frames.as_slice().unwrap_or_default().iter().rev().step_by(1009).take(1000);
    Ok((seconds, sample.map(|&value| f64::from(value)).sum()))
}

/// Reads each whole frame as `int32` as XDS does: one at a time on each thread, into that thread's buffer.
fn frames(path: &str, _: u64, threads: usize) -> Result<(f64, f64)> {
    let start = Instant::now();
    let scan = FrameStack::open(path)?;
    let ([rows, columns], len) = (scan.frame_shape().map(|len| len as usize), scan.len());
    let work = |first: u64| {
        let mut out = Array3::<i32>::zeros((1, rows, columns));
        (first..len)
            .step_by(threads)
            .try_for_each(|frame| scan.select().threads(1).frames([frame]).read_into(out.view_mut()))
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads as u64).map(|first| scope.spawn(move || work(first))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a read does not panic"))
    })?;
    drop(scan);
    Ok((start.elapsed().as_secs_f64(), len as f64))
}
