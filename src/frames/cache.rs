//! A folder of prepared frames, for repeated passes over a slow source.
//!
//! An entry is `NAME.npy`, `NAME.valid.npy` if validity is needed, and `NAME.key`. The name is a hash of the
//! request. The key repeats the request in full, and lists the state of every file that was opened or looked
//! for, and the arrays' checksums. Unless all of that still holds, the entry is built again.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::Job;
use super::list::FrameList;
use super::orientation::Orientation;
use super::tiling::Tiling;
use crate::atomic::AtomicFile;
use crate::dtype::Dtype;
use crate::error::{Error, Result, ensure};
use crate::npy;
use crate::storage::reach::path_from;
use crate::storage::{Extent, Pool, Source, Stamp, View};

/// Takes the next bytes of each array.
type Consume<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + Send + 'a;

/// The open arrays of an entry: the values, and perhaps their validity.
pub struct Entry {
    arrays: Vec<Array>,
    rows: usize,
}

struct Array {
    source: Source,
    /// Keeps the file open.
    _view: View,
    header: usize,
    row_bytes: usize,
}

impl Entry {
    /// Copies some rows of some frames of each array.
    pub fn read(
        &self,
        extents: &mut [Extent; 2],
        frames: impl Iterator<Item = u64>,
        rows: &Range<usize>,
        out: [&mut [u8]; 2],
    ) -> Result<()> {
        let views = self.arrays.iter().map(|array| array.source.view()).collect::<Result<Vec<_>>>()?;
        for (i, frame) in frames.enumerate() {
            for (j, (array, view)) in self.arrays.iter().zip(&views).enumerate() {
                let (start, len) = (
                    array.header + (frame as usize * self.rows + rows.start) * array.row_bytes,
                    rows.len() * array.row_bytes,
                );
                extents[j].point(view, start as u64, len as u64)?;
                extents[j].copy(0, &mut out[j][i * len..][..len])?;
            }
        }
        Ok(())
    }
}

/// Where one request's entry is, and what it must hold.
struct Slot {
    description: String,
    key: PathBuf,
    /// Each array's path, header and bytes per row.
    arrays: Vec<(PathBuf, Vec<u8>, usize)>,
    shape: [usize; 2],
}

impl Job {
    /// The same job, served from its entry in a folder.
    pub fn through_cache(self, folder: &Path) -> Result<Self> {
        let slot = Slot::of(&self, folder)?;
        let entry = slot.entry(&self, folder, |write| self.stream(write))?;
        let positions: FrameList = std::iter::once((0..self.len()).into()).collect();
        let mut job = self.restarted();
        (job.cached, job.shape, job.orientation) =
            (Some((entry.into(), positions.into())), slot.shape, Orientation::default());
        job.tracks_validity = job.needs.validity;
        job.tiling = Tiling::of(&job);
        Ok(job)
    }

    /// A centre that is found in this job's frames, as an entry of its own.
    pub fn cached_center(&self, folder: &Path, find: impl FnOnce() -> Result<[u64; 2]>) -> Result<[u64; 2]> {
        let (mut slot, mut center) = (Slot::of(self, folder)?, [0; 2]);
        slot.key.set_extension("center.key");
        slot.arrays = vec![(slot.key.with_extension("npy"), npy::header(Some(Dtype::U64), &[2]), 16)];
        let entry = slot.entry(self, folder, |write| write(bytemuck::bytes_of(&find()?), &[]))?;
        let out = [bytemuck::bytes_of_mut(&mut center), &mut []];
        entry.read(&mut Default::default(), 0..1, &(0..1), out).map(|()| center)
    }
}

impl Slot {
    fn of(job: &Job, folder: &Path) -> Result<Self> {
        let (stack, request) = (job.stack(), &job.selection.request);
        let mut hasher = DefaultHasher::new();
        for part in &stack.parts {
            let (series, file) = (&part.series, part.series.file.disk_path());
            ensure!(file.is_some(), Request, "only files on disk can be cached");
            let name =
                part.link().map(|link| link.name()).or(series.sample.as_ref().map(|dataset| dataset.path()));
            let data_file =
                part.opened().filter(|_| part.link().is_none()).map(|dataset| dataset.file().disk_path());
            (file, data_file, series.holder.path(), name, series.channel_name(), &part.frames)
                .hash(&mut hasher);
        }
        // These decide which files the names inside a file lead to.
        stack
            .context
            .options
            .permitted_folders(stack.parts[0].series.file.disk_path().unwrap_or(folder))?
            .hash(&mut hasher);
        job.frames.spans(0..job.frames.len()).for_each(|span| span.hash(&mut hasher));
        request.mask.hash(&mut hasher);
        let options = (
            job.window,
            job.bin,
            job.group,
            job.orientation,
            job.roots,
            job.dtype,
            job.zeroes_invalid,
            job.overwrite,
        );
        let rules = (job.needs.validity, request.missing, request.markers, request.uses_file_mask);
        let description =
            format!("h5frames {} {:016x} {options:?} {rules:?}", env!("CARGO_PKG_VERSION"), hasher.finish());
        description.hash(&mut hasher);

        let (stem, shape) =
            (folder.join(format!("{:016x}", hasher.finish())), job.orientation.shape(job.shape));
        let header = |dtype| npy::header(dtype, &[job.len(), shape[0] as u64, shape[1] as u64]);
        let mut arrays =
            vec![(stem.with_extension("npy"), header(Some(job.dtype)), shape[1] * job.dtype.size())];
        arrays.extend(job.needs.validity.then(|| (stem.with_extension("valid.npy"), header(None), shape[1])));
        Ok(Self { description, key: stem.with_extension("key"), arrays, shape })
    }

    /// Fields end in NUL: the description, the checksums, and then each file's path and state.
    fn key(&self, checksums: &[u32], files: impl Iterator<Item = (PathBuf, Option<Stamp>)>) -> Vec<u8> {
        let mut key = format!("{}\0{checksums:?}\0", self.description).into_bytes();
        for (path, stamp) in files {
            key.extend([path.as_os_str().as_encoded_bytes(), format!("\0{stamp:?}\0").as_bytes()].concat());
        }
        key.extend(zlib_rs::crc32::crc32(0, &key).to_string().bytes());
        key
    }

    fn open(&self, job: &Job) -> Result<Entry> {
        let stored = std::fs::read(&self.key)?;
        let fields: Vec<_> = stored.split(|&byte| byte == 0).skip(2).collect();
        let files: Vec<_> = fields
            .chunks_exact(2)
            .map(|field| path_from(field[0]))
            .map(|path| (Stamp::of(&path).ok(), path))
            .collect();
        // A stack that was opened before its files changed must not get what they hold now.
        let history = job.stack().context.pool.history();
        let is_current =
            files.iter().all(|(stamp, path)| history.get(path).is_none_or(|known| known == stamp));

        let pool = Arc::new(Pool::new(job.stack().context.options.io, None));
        let (mut arrays, mut checksums, mut extent) = (Vec::new(), Vec::new(), Extent::default());
        for (path, header, row_bytes) in &self.arrays {
            let (source, view) = Source::open(&pool, path)?;
            extent.point(&view, 0, view.len())?;
            let checksum = crate::geometry::cut(0..view.len(), 1 << 20).try_fold(0, |sum, range| {
                let len = (range.end - range.start) as usize;
                extent.get(range.start as usize, len).map(|bytes| zlib_rs::crc32::crc32(sum, &bytes[..len]))
            });
            checksums.push(checksum?);
            arrays.push(Array { source, _view: view, header: header.len(), row_bytes: *row_bytes });
        }
        let is_intact = stored == self.key(&checksums, files.into_iter().map(|(stamp, path)| (path, stamp)));
        if !(is_current && is_intact) {
            return Err(Error::new(
                crate::ErrorKind::Changed,
                "the sources or the cache changed while the cache was built",
            )
            .in_file(&self.key));
        }
        Ok(Entry { arrays, rows: self.shape[0] })
    }

    /// Opens the entry, after `fill` has written it anew if that is needed.
    fn entry(
        &self,
        job: &Job,
        folder: &Path,
        fill: impl FnOnce(&mut Consume) -> Result<()>,
    ) -> Result<Entry> {
        self.open(job).or_else(|_| self.build(job, folder, fill).and_then(|()| self.open(job)))
    }

    fn build(&self, job: &Job, folder: &Path, fill: impl FnOnce(&mut Consume) -> Result<()>) -> Result<()> {
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        let mut files =
            self.arrays.iter().map(|(path, ..)| AtomicFile::create(path)).collect::<Result<Vec<_>>>()?;
        let mut checksums = vec![0; files.len()];
        let mut write = |parts: &[&[u8]]| -> Result<()> {
            for ((file, checksum), bytes) in files.iter_mut().zip(&mut checksums).zip(parts) {
                *checksum = zlib_rs::crc32::crc32(*checksum, bytes);
                file.write_all(bytes)?;
            }
            Ok(())
        };
        write(&self.arrays.iter().map(|(_, header, _)| &header[..]).collect::<Vec<_>>())?;
        fill(&mut |values, valid| write(&[values, valid]))?;
        let mut key = AtomicFile::create(&self.key)?;
        key.write_all(&self.key(&checksums, job.stack().context.pool.history().into_iter()))?;
        files.into_iter().chain([key]).try_for_each(AtomicFile::commit)
    }
}
