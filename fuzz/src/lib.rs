//! The bodies of the fuzz targets, and the formats of their inputs.
//!
//! Every choice that a target makes comes from a hash of its input, so one input always does the same.

pub mod chunk;
pub mod excerpt;
#[path = "../../tests/damage/exercise.rs"]
pub mod exercise;
pub mod storage;
pub mod user_input;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use exercise::{Files, INPUT, note, span};
use fastrand::Rng;
use h5frames::fuzzing::at_each_level;
use h5frames::reduce::{Hits, Image, Pixel};
use h5frames::{
    Dtype, FrameStack, Object, OpenOptions, Reduction, Result, Selection, Span, Sparse, SparseOptions, Values,
};

pub static FIXTURES: LazyLock<Files> = LazyLock::new(|| exercise::files_in(&fixtures_folder()));

pub fn fixtures_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("fixtures")
}

/// What is done with the object at a path.
pub type Action = fn(&OpenOptions, &str, &mut Rng) -> Result<()>;

fn rng(input: &[u8]) -> Rng {
    Rng::with_seed(exercise::hash(input))
}

pub fn file(input: &[u8]) {
    let rng = &mut rng(input);
    note(exercise::file(&exercise::options(input, &FIXTURES, rng), rng));
}

/// Acts on the object that an [`excerpt`] names.
pub fn object(input: &[u8], action: Action) {
    let (rng, (path, file)) = (&mut rng(input), excerpt::parse(input));
    note(action(&exercise::options(&file, &FIXTURES, rng), &path, rng));
}

pub fn links_and_attributes(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    match options.open(INPUT)?.root()?.get(path)? {
        Object::Dataset(dataset) => exercise::attributes(dataset.attributes(), rng),
        Object::Group(group) => {
            exercise::attributes(group.attributes(), rng);
            if let Some(link) = rng.choice(group.links()?) {
                group.link(link.name())?;
            }
        }
        _ => {}
    }
    Ok(())
}

pub fn chunks(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    let dataset = options.open(INPUT)?.dataset(path)?;
    let spans: Vec<_> = dataset.shape().iter().map(|&len| span(len, 1, rng)).collect();
    note(dataset.read_values(&spans, None));
    dataset.chunks()?.last().map_or(Ok(()), |chunk| dataset.with_chunk(chunk, |_| ()))
}

pub fn values(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    options.open(INPUT)?.dataset(path).map(|dataset| exercise::dataset(&dataset, rng))
}

pub fn columns(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    let dataset = options.open(INPUT)?.dataset(path)?;
    exercise::dataset(&dataset, rng);
    exercise::attributes(dataset.attributes(), rng);
    note(dataset.virtual_sources());
    dataset.dimensions().map(drop)
}

fn stack(options: &OpenOptions, path: &str) -> Result<FrameStack> {
    options.clone().dataset(path).open_stack([INPUT])
}

/// Each vector level gives the same values or the same error.
pub fn levels(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    let stack = stack(options, path)?;
    drop(at_each_level(|_| exercise::frames(&stack, &mut rng.clone())));
    Ok(())
}

/// Finds the frames beneath a path as a file's convention has them, or under some axes.
pub fn conventions(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    let mut options = if path.is_empty() { options.clone() } else { options.clone().dataset(path) };
    if rng.u8(..8) == 0 {
        let mut letters: Vec<char> = "yx".chars().chain("fmcf".chars().take(rng.usize(..5))).collect();
        rng.shuffle(&mut letters);
        options = options.axes(String::from_iter(letters));
    }
    if rng.u8(..8) == 0 {
        options = options.channel(rng.u8(..3).to_string());
    }
    exercise::scan(&options.open_stack([INPUT])?, rng)
}

/// Sums and hits are the same on bit planes as on values, which is what any pair of reducers gets.
pub fn planes(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    fn compare<T: Pixel>(selection: &Selection, options: &SparseOptions) -> Result<()> {
        let sum = || Image::<T>::new(Reduction::Sum).without_validity();
        let hits = || Hits::<T>::new(options);
        let (image, found) = selection.run((sum(), hits()))?;
        assert_eq!(selection.run(sum()).unwrap().values.as_bytes(), image.values.as_bytes());
        let bytes = |all: Sparse| [all.indptr, all.indices, all.data].map(|part| part.as_bytes().to_vec());
        assert_eq!(bytes(selection.run(hits()).unwrap()), bytes(found));
        Ok(())
    }
    let stack = stack(options, path)?;
    let mut selection = stack.select().frames(span(stack.len(), 8, rng));
    if rng.bool() {
        selection = selection.markers(rng.bool());
    }
    if rng.bool() {
        selection = selection.roi(rng.u64(..2).., rng.u64(..3)..);
    }
    let mut options = SparseOptions::default();
    options.threshold = rng.i8(-1..3).into();
    match stack.dtype() {
        Dtype::U8 => compare::<u8>(&selection, &options),
        Dtype::U16 => compare::<u16>(&selection, &options),
        Dtype::U32 => compare::<u32>(&selection, &options),
        _ => compare::<i32>(&selection, &options),
    }
}

/// If the whole can be read, then so can a slice or a window, and it is a crop of the whole.
pub fn window(options: &OpenOptions, path: &str, rng: &mut Rng) -> Result<()> {
    let dataset = options.open(INPUT)?.dataset(path)?;
    if dataset.shape().iter().product::<u64>() > 1 << 16 {
        return Ok(());
    }
    let whole = dataset.read_values(&[], None)?;
    let spans: Vec<_> = dataset.shape().iter().map(|&len| span(len, 32, rng)).collect();
    assert_crop(&whole, &spans, &dataset.read_values(&spans, None).unwrap());

    let all = stack(options, path)?.select().missing(h5frames::Missing::Fill);
    let whole = all.read_values()?;
    let spans = [0, 1, 2].map(|axis| span(whole.shape()[axis] as u64, 32, rng));
    if spans[0].count > 0 {
        assert_crop(&whole, &spans, &all.frames(spans[0]).roi(spans[1], spans[2]).read_values().unwrap());
    }
    Ok(())
}

fn assert_crop(whole: &Values, spans: &[Span], part: &Values) {
    let size = whole.dtype().size();
    for (position, value) in part.as_bytes().chunks(size).enumerate() {
        let (mut rest, mut at, mut stride) = (position as u64, 0, size);
        for (span, len) in spans.iter().zip(whole.shape()).rev() {
            at += (span.start + rest % span.count * span.step) as usize * stride;
            (rest, stride) = (rest / span.count, stride * len);
        }
        assert_eq!(value, &whole.as_bytes()[at..at + size], "value {position} of {spans:?}");
    }
}
