//! Reads a window of every frame with rust-hdf5 into a new array, and prints the seconds that it took.
//!
//! usage: peer THREADS ROW COLUMN ROWS COLUMNS u2|u4 OUT_TYPE, with one `FILE<tab>DATASET<tab>FRAMES` a line as input

use rust_hdf5::{H5File, H5Type};

struct Frame<'a> {
    file: &'a str,
    dataset: &'a str,
    index: u64,
}

fn read<S: H5Type + Copy + Default, T: Copy + Default + Send>(
    frames: &[Frame],
    threads: usize,
    window: [u64; 4],
    convert: fn(S) -> T,
) {
    let [row, column, rows, columns] = window;
    let (pixels, share) = ((rows * columns) as usize, frames.len().div_ceil(threads));
    let mut out = vec![T::default(); frames.len() * pixels];
    std::thread::scope(|scope| {
        for (frames, out) in frames.chunks(share).zip(out.chunks_mut(share * pixels)) {
            scope.spawn(move || {
                let (mut out, mut stored) = (out.chunks_mut(pixels), vec![S::default(); pixels]);
                for of_file in frames.chunk_by(|a, b| a.file == b.file) {
                    let file = H5File::open(of_file[0].file).expect("the file opens");
                    for of_dataset in of_file.chunk_by(|a, b| a.dataset == b.dataset) {
                        let dataset = file.dataset(of_dataset[0].dataset).expect("the dataset opens");
                        for (frame, out) in of_dataset.iter().zip(&mut out) {
                            dataset
                                .read_slice_into(
                                    &mut stored,
                                    &[frame.index, row, column],
                                    &[1, rows, columns],
                                )
                                .expect("the frame reads");
                            out.iter_mut().zip(&stored).for_each(|(out, value)| *out = convert(*value));
                        }
                    }
                }
            });
        }
    });
    std::hint::black_box(out);
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse::<u64>().expect("it is a number");
    let (threads, window) =
        (number(&arguments[0]) as usize, std::array::from_fn(|i| number(&arguments[1 + i])));
    let lines = std::io::read_to_string(std::io::stdin()).expect("the input is text");
    let mut frames = Vec::new();
    for fields in lines.lines().map(|line| line.split('\t').collect::<Vec<_>>()) {
        frames.extend((0..number(fields[2])).map(|index| Frame {
            file: fields[0],
            dataset: fields[1],
            index,
        }));
    }
    let start = std::time::Instant::now();
    match (&*arguments[5], &*arguments[6]) {
        ("u2", "float32") => read(&frames, threads, window, |value: u16| f32::from(value)),
        ("u2", _) => read(&frames, threads, window, |value: u16| value),
        _ => read(&frames, threads, window, |value: u32| value as f32),
    }
    println!("{}", start.elapsed().as_secs_f64());
}
