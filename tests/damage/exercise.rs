//! Asks a file everything that a program can ask. Any answer will do, but a panic will not.
//!
//! The fuzz targets share this file.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fastrand::Rng;
use h5frames::*;

/// The name under which [`options`] serves the file that is being tried.
pub const INPUT: &str = "input.h5";

/// The most values that one read asks for.
const MOST_VALUES: u64 = 1 << 12;

const DTYPES: [Dtype; 13] = {
    use Dtype::*;
    [U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64, Complex64, Complex128]
};

pub type Files = BTreeMap<PathBuf, Arc<[u8]>>;

/// The HDF5 and raw files beneath a folder.
pub fn files_in(folder: &Path) -> Files {
    let mut files = Files::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_in(&path));
        } else if ["h5", "nxs", "cxi", "emd", "mat", "nc", "raw"]
            .iter()
            .any(|end| path.extension() == Some(end.as_ref()))
        {
            files.insert(path.clone(), std::fs::read(path).unwrap().into());
        }
    }
    files
}

/// Bytes that have to be copied out, as those of a file that is not mapped.
pub struct Unmapped(pub Arc<[u8]>);

impl Storage for Unmapped {
    fn size(&self) -> io::Result<u64> {
        self.0.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_exact_at(buffer, offset)
    }
}

/// One thread and small limits. Names lead to the `others`; those that do not end in `.h5` lead to `input`.
pub fn options(input: &[u8], others: &'static Files, rng: &mut Rng) -> OpenOptions {
    let mut limits = Limits::default();
    (limits.frame_pixels, limits.frames, limits.chunk_bytes) = (1 << 16, 1 << 10, 1 << 18);
    (limits.fill_bytes, limits.metadata_bytes, limits.steps) = (1 << 14, 1 << 19, 1 << 11);
    (limits.sources, limits.nesting, limits.link_hops) = (1 << 7, 6, 6);
    limits.weighted_sums = 1 << 16;
    let (input, is_mapped) = (Arc::<[u8]>::from(input), rng.bool());
    let opener = move |path: &Path| -> io::Result<Box<dyn Storage>> {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let other = || others.iter().find(|(known, _)| known.as_os_str().as_encoded_bytes().ends_with(name));
        let bytes = match (name != INPUT.as_bytes()).then(other) {
            Some(Some((_, bytes))) => bytes.clone(),
            Some(None) if name.ends_with(b".h5") => return Err(io::ErrorKind::NotFound.into()),
            _ => input.clone(),
        };
        Ok(if is_mapped { Box::new(bytes) } else { Box::new(Unmapped(bytes)) })
    };
    let missing = pick(rng, [Missing::Error, Missing::Skip, Missing::Fill]);
    OpenOptions::new().threads(1).limits(limits).missing(missing).opener(opener)
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// Formats an error, and forgets the rest.
pub fn note<T>(outcome: Result<T>) -> Option<T> {
    outcome.map_err(|error| error.to_string()).ok()
}

/// Lists the file and reads some of its objects, or reads it as a stack. A run is short, so that there can be many.
pub fn file(options: &OpenOptions, rng: &mut Rng) -> Result<()> {
    if rng.u8(..3) == 0 {
        return scan(&options.open_stack([INPUT])?, rng);
    }
    let mut object = Object::Group(options.open(INPUT)?.root()?);
    if let (Object::Group(root), 0) = (&object, rng.u8(..16)) {
        let mut left = 100;
        return root.walk(|entry| {
            note(entry.object);
            left -= 1;
            if left == 0 { Err(Error::new(ErrorKind::Cancelled, "enough")) } else { Ok(()) }
        });
    }
    for _ in 0..8 {
        let Object::Group(group) = &object else { break };
        if rng.u8(..4) == 0 {
            attributes(group.attributes(), rng);
        }
        let Some(link) = rng.choice(group.links()?) else { break };
        object = group.get(link.name())?;
    }
    let Object::Dataset(found) = object else { return Ok(()) };
    if found.shape().len() > 1 && rng.bool() {
        let stack = options.clone().dataset(found.path()).open_stack([found.file().path()])?;
        drop(frames(&stack, rng));
        return Ok(());
    }
    note(found.chunks());
    attributes(found.attributes(), rng);
    dataset(&found, rng);
    Ok(())
}

/// Asks a stack one thing that its files say of it, or reads some of its frames.
pub fn scan(stack: &FrameStack, rng: &mut Rng) -> Result<()> {
    stack.scan_shapes();
    match rng.u8(..10) {
        0 => stack.info().map(drop),
        1 => stack.geometry().map(drop),
        2 => stack.mask().and_then(|_| stack.pixel_mask_of(rng.u64(..=stack.len()))).map(drop),
        3 => stack
            .role(pick(rng, [Role::Projections, Role::Darks, Role::Flats]))?
            .map_or(Ok(()), |role| role.shape().map(drop)),
        4 => stack.select().per_frame(pick(rng, ["/entry/sample/x", "/*/*/rotation_angle", "/*"])).map(drop),
        _ => {
            drop(frames(stack, rng));
            Ok(())
        }
    }
}

pub fn attributes(all: Result<Vec<Attribute>>, rng: &mut Rng) {
    for attribute in note(all).unwrap_or_default().iter().take(32) {
        note(attribute.read_values(dtype(rng)));
        if let Some(values) = note(attribute.read_column()) {
            column(&values, attribute.file());
        }
    }
}

const MOST_PACKED_BYTES: usize = 1 << 22;

fn dtype(rng: &mut Rng) -> Option<Dtype> {
    rng.bool().then(|| pick(rng, DTYPES))
}

/// At most `most` evenly spaced indices below `len`.
pub fn span(len: u64, most: u64, rng: &mut Rng) -> Span {
    if len == 0 || rng.bool() {
        return (0..len.min(most)).into();
    }
    let (start, far) = (rng.u64(..len), rng.u64(1..=len));
    let step = pick(rng, [1, 1, 2, 3, far]);
    Span { start, step, count: rng.u64(1..=(len - start).div_ceil(step).min(most)) }
}

/// Reads a slice of a dataset, or of each of its fields.
pub fn dataset(dataset: &Dataset, rng: &mut Rng) {
    let mut left = MOST_VALUES;
    let mut axis = |&len| {
        let span = span(len, left, rng);
        left /= span.count.max(1);
        span
    };
    let mut spans: Vec<_> = dataset.shape().iter().rev().map(&mut axis).collect();
    spans.reverse();
    if dataset.datatype().dtype().is_none() {
        if let Some(values) = note(dataset.read_column(&spans)) {
            column(&values, dataset.file());
        }
        let count = spans.iter().map(|span| span.count as usize).product::<usize>();
        if let Some(bytes @ ..MOST_PACKED_BYTES) =
            dataset.packed_size().map(|size| size.saturating_mul(count))
        {
            note(
                dataset.read_packed_into(&spans, &mut vec![0; bytes], || std::ops::ControlFlow::Continue(())),
            );
        }
        note(dataset.fill_value());
    } else if let (Some((first, others)), 0) = (spans.split_first(), rng.u8(..8)) {
        let indices = [first.start + first.step, first.start, first.start];
        let mut out = vec![0f64; 3 * others.iter().map(|span| span.count as usize).product::<usize>()];
        let out = bytemuck::cast_slice_mut(&mut out);
        note(dataset.read_picked_into_bytes(&indices, others, Dtype::F64, out, || {
            std::ops::ControlFlow::Continue(())
        }));
    } else if let Some(values) = note(dataset.read_values(&spans, dtype(rng))) {
        values.texts().next();
    }
    for (name, _) in dataset.datatype().fields().take(8) {
        self::dataset(&dataset.field(name).unwrap(), rng);
    }
}

/// Follows the first references among some values, and reads their regions.
fn column(values: &Column, file: &File) {
    match values {
        Column::Compounds(fields) => fields.iter().take(8).for_each(|(_, field)| column(field, file)),
        Column::Arrays { items, .. } | Column::Sequences { items, .. } => column(items, file),
        Column::References(references) => {
            for reference in references.iter().take(8) {
                note(file.describe(reference));
                if let Some(Object::Dataset(dataset)) = note(file.dereference(reference)) {
                    note(dataset.read_region(reference));
                }
            }
        }
        _ => {}
    }
}

/// A digest of a result, or the message of an error.
pub type Outcome = std::result::Result<String, String>;

/// Prepares some frames in some way, and makes some result of them.
pub fn frames(stack: &FrameStack, rng: &mut Rng) -> Outcome {
    let [rows, columns] = stack.frame_shape();
    let mut selection = stack.select().frames(span(stack.len(), 8, rng));
    let center = Center::At([rng.u64(..rows), rng.u64(..columns)]);
    let center = pick(rng, [center, center, Center::Middle, Center::Beam, Center::Auto]);
    selection = match rng.u8(..4) {
        0 => selection.roi(span(rows, 64, rng), span(columns, 64, rng)),
        1 | 2 => selection.window(center, [6 * rng.u64(1..8), 6 * rng.u64(1..8)]),
        _ => selection,
    };
    for _ in 0..rng.u8(..4) {
        selection = match rng.u8(..14) {
            0 => selection.dtype(pick(rng, DTYPES)),
            1 => selection.bin(rng.u64(2..4)),
            2 => selection.sum_frames(2),
            3 => selection.transpose(true),
            4 => selection.flip_ud(true),
            5 => selection.flip_lr(true),
            6 => selection.fftshift(true),
            7 => selection.sqrt(true),
            8 => selection.invalid(pick(rng, [Invalid::Zero, Invalid::Nan])),
            9 => selection.markers(rng.bool()),
            10 => selection.shard(1, 2),
            11 => selection.dark(Reference::auto()),
            12 => selection.flat(Reference::auto()),
            _ => selection.file_mask(false),
        };
    }
    result(&selection, rng)
}

pub fn result(selection: &Selection, rng: &mut Rng) -> Outcome {
    let outcome = match rng.u8(..7) {
        0 => selection
            .reduce(pick(rng, [Reduction::Sum, Reduction::Mean, Reduction::Max, Reduction::Variance]))
            .map(digest),
        4 => Rings::new([0.0, 3.0, 9.0])
            .and_then(|rings| {
                selection.project(&selection.projection(
                    rings,
                    pick(rng, [Reduction::Sum, Reduction::Mean]),
                    None,
                )?)
            })
            .map(digest),
        1 => selection.stats().map(|stats| format!("{stats:?} {}", digest_of([&stats.total, &stats.max]))),
        2 => selection.check().map(|faults| format!("{faults:?}")),
        3 => {
            let mut options = SparseOptions::default();
            options.by_pixel = rng.bool();
            selection.sparse(&options).map(|found| digest_of([&found.indptr, &found.indices, &found.data]))
        }
        _ => selection.read_values().map(digest),
    };
    outcome.map_err(|error| error.to_string())
}

fn digest(values: Values) -> String {
    digest_of([&values])
}

fn digest_of<const N: usize>(all: [&Values; N]) -> String {
    format!("{:x?}", all.map(|values| hash(values.as_bytes())))
}

pub fn hash(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words =
        words.iter().map(|word| u64::from_le_bytes(*word)).chain(rest.iter().map(|&byte| byte.into()));
    words.fold(0, |hash, word| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
