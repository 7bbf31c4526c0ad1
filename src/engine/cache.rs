//! A folder of prepared frames, for repeated passes over a slow source.
//!
//! An entry is `NAME.npy`, `NAME.valid.npy` if validity is tracked, and `NAME.key`. The name is the plan's hash. The
//! key lists the arrays' checksums, and the state of every file that was opened or looked for. Unless all of that
//! still holds, the entry is built again.
//!
//! Any number of processes may do that at once. Each goes on with the arrays that it has checked or written itself,
//! whatever becomes of their names.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::cache_entry::{CacheEntry, CachedArray};
use super::dense::Consume;
use super::job::{Cached, Job};
use crate::atomic::AtomicFile;
use crate::dtype::Dtype;
use crate::error::{Error, Result, ensure};
use crate::npy;
use crate::request::Plan;
use crate::scan::FrameList;
use crate::storage::reach::path_from;
use crate::storage::{Pool, Stamp};
use crate::url::without_secrets;

/// How often the folder is made, if somebody keeps removing it.
const ATTEMPTS: usize = 3;

/// The cache in one folder.
pub struct Cache<'a>(pub &'a Path);

impl Cache<'_> {
    /// The same job, served from its entry.
    pub fn serve(&self, mut job: Job) -> Result<Job> {
        let filler = job.for_the_cache();
        let plan = &filler.plan;
        let [rows, columns] = plan.shape;
        let shape = [plan.len(), rows as u64, columns as u64];
        let mut arrays = vec![ArraySpec::new("npy", Some(plan.dtype), &shape)];
        if plan.tracks_validity {
            arrays.push(ArraySpec::new("valid.npy", None, &shape));
        }
        let slot = Slot::new(self.0, plan, "", arrays, rows)?;
        let entry = slot.entry(|write| filler.stream(plan.tracks_validity, write))?;
        job.cached =
            entry.map(|entry| Cached { entry: entry.into(), positions: FrameList::up_to(plan.len()).into() });
        Ok(job)
    }

    /// A centre that is found in a plan's frames, as an entry of its own.
    pub fn center(&self, plan: &Plan, find: impl Fn() -> Result<[u64; 2]>) -> Result<[u64; 2]> {
        let slot =
            Slot::new(self.0, plan, "center.", vec![ArraySpec::new("npy", Some(Dtype::U64), &[2])], 1)?;
        let entry = slot.entry(|write| write(bytemuck::bytes_of(&find()?), &[]))?;
        let Some(entry) = entry else { return find() };
        let mut center = [0; 2];
        let out = [bytemuck::bytes_of_mut(&mut center), &mut []];
        if entry.read(&mut Default::default(), 0..1, &(0..1), out).is_ok() { Ok(center) } else { find() }
    }
}

/// One array of an entry.
struct ArraySpec {
    extension: &'static str,
    header: Vec<u8>,
    row_bytes: usize,
}

impl ArraySpec {
    /// An array without a type holds booleans.
    fn new(extension: &'static str, dtype: Option<Dtype>, shape: &[u64]) -> Self {
        let row_bytes = shape[shape.len() - 1] as usize * dtype.map_or(1, Dtype::size);
        Self { extension, header: npy::header(dtype, shape), row_bytes }
    }

    fn open(&self, file: fs::File) -> Result<CachedArray> {
        CachedArray::new(file, self.header.len(), self.row_bytes)
    }
}

/// Where one plan's entry is, and what it must hold.
struct Slot<'a> {
    folder: &'a Path,
    pool: &'a Pool,
    /// What its files' names start with.
    stem: String,
    arrays: Vec<ArraySpec>,
    /// The rows of a frame.
    rows: usize,
}

impl<'a> Slot<'a> {
    fn new(
        folder: &'a Path,
        plan: &'a Plan,
        kind: &str,
        arrays: Vec<ArraySpec>,
        rows: usize,
    ) -> Result<Self> {
        let pool = &*plan.scan.context.pool;
        let has_names = plan.scan.volumes.iter().all(|volume| volume.series.file.stored().path().is_some());
        let history = pool.history();
        let shows_changes =
            history.iter().all(|(path, stamp)| pool.is_on_disk(path) || stamp.iter().all(Stamp::has_version));
        // An entry records the names of its files, for anyone who can read its folder.
        let has_secrets = history.keys().any(|path| without_secrets(path) != *path);
        ensure!(
            !has_secrets,
            Request,
            "a URL that has a user or a query cannot be cached, since it may be secret"
        );
        ensure!(
            has_names && shows_changes,
            Request,
            "only files that have a name and show when they change can be cached"
        );
        // Two hashes make a name long enough that no two plans share it.
        let hash = |half: u8| {
            let mut hasher = DefaultHasher::new();
            (half, env!("CARGO_PKG_VERSION"), plan).hash(&mut hasher);
            hasher.finish()
        };
        Ok(Self { folder, pool, stem: format!("{:016x}{:016x}.{kind}", hash(0), hash(1)), arrays, rows })
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}{extension}", self.stem))
    }

    /// Opens the entry, or has `fill` write it anew. None if its folder does not stay long enough.
    fn entry(&self, fill: impl FnOnce(&mut Consume) -> Result<()>) -> Result<Option<CacheEntry>> {
        if let Ok(entry) = self.open() {
            return Ok(Some(entry));
        }
        let mut drafts = self.create_drafts();
        for _ in 1..ATTEMPTS {
            drafts = drafts.or_else(|_| self.create_drafts());
        }
        match drafts {
            Ok(drafts) => self.build(drafts, fill),
            Err(error) if is_about_a_removed_folder(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The fields end in NUL: the name, the checksums, and then each file's path and state. Their own checksum follows.
    fn key(&self, checksums: &[u32], files: &BTreeMap<PathBuf, Option<Stamp>>) -> Vec<u8> {
        let mut key = format!("{}\0{checksums:?}\0", self.stem).into_bytes();
        for (path, stamp) in files {
            key.extend(path.as_os_str().as_encoded_bytes());
            key.extend(
                format!("\0{}\0", stamp.as_ref().map_or("absent".into(), Stamp::for_any_host)).bytes(),
            );
        }
        key.extend(zlib_rs::crc32::crc32(0, &key).to_string().bytes());
        key
    }

    /// Opens the entry. It fails unless the key still holds for the arrays and for the sources.
    fn open(&self) -> Result<CacheEntry> {
        let stored = fs::read(self.path("key"))?;
        // The paths and their states follow the name and the checksums.
        let fields: Vec<&[u8]> = stored.split(|&byte| byte == 0).skip(2).collect();
        let paths = fields.chunks_exact(2).map(|field| path_from(field[0]));
        let stamped = |path: PathBuf| self.pool.stamp_of(&path).map(|stamp| (path, stamp));
        let files: BTreeMap<_, _> =
            crate::executor::map(self.pool.waiting_threads(1), paths, stamped)?.into_iter().collect();
        // A stack that was opened before its files changed must not get what they hold now.
        let is_current =
            self.pool.history().iter().all(|(path, known)| files.get(path).is_none_or(|now| now == known));
        ensure!(is_current, Changed, "the sources have changed since they were opened");

        let open = |spec: &ArraySpec| spec.open(fs::File::open(self.path(spec.extension))?);
        let arrays = self.arrays.iter().map(open).collect::<Result<Vec<_>>>()?;
        let checksums = arrays.iter().map(CachedArray::checksum).collect::<Result<Vec<_>>>()?;
        ensure!(stored == self.key(&checksums, &files), Changed, "the entry is stale or damaged");
        Ok(CacheEntry { arrays, rows: self.rows })
    }

    fn create_drafts(&self) -> Result<Vec<AtomicFile>> {
        fs::create_dir_all(self.folder).map_err(|error| Error::from(error).in_file(self.folder))?;
        self.arrays.iter().map(|spec| AtomicFile::create(self.path(spec.extension))).collect()
    }

    /// Has `fill` write the drafts, and publishes them if that is safe. None if their folder is removed meanwhile.
    fn build(
        &self,
        mut drafts: Vec<AtomicFile>,
        fill: impl FnOnce(&mut Consume) -> Result<()>,
    ) -> Result<Option<CacheEntry>> {
        let start = Instant::now();
        let mut checksums = vec![0; drafts.len()];
        let mut write = |parts: &[&[u8]]| -> Result<()> {
            for ((draft, checksum), bytes) in drafts.iter_mut().zip(&mut checksums).zip(parts) {
                *checksum = zlib_rs::crc32::crc32(*checksum, bytes);
                draft.write_all(bytes)?;
            }
            Ok(())
        };
        let headers: Vec<&[u8]> = self.arrays.iter().map(|spec| &spec.header[..]).collect();
        match write(&headers).and_then(|()| fill(&mut |values, valid| write(&[values, valid]))) {
            Err(error)
                if error.file().is_some_and(|file| file.starts_with(self.folder))
                    && is_about_a_removed_folder(&error) =>
            {
                return Ok(None);
            }
            written => written?,
        }
        let open = |(spec, draft): (&ArraySpec, &AtomicFile)| spec.open(draft.as_file().try_clone()?);
        let arrays = self.arrays.iter().zip(&drafts).map(open).collect::<Result<Vec<_>>>()?;

        // A source that was written just before it was read could change again and keep its stamp.
        let files = self.pool.history();
        if files.values().flatten().all(|stamp| stamp.was_settled(start.elapsed())) {
            // A failure does no harm: this process has its arrays, and the next can build its own.
            let _ = self.publish(drafts, &self.key(&checksums, &files));
        }
        Ok(Some(CacheEntry { arrays, rows: self.rows }))
    }

    fn publish(&self, drafts: Vec<AtomicFile>, key: &[u8]) -> Result<()> {
        let mut key_file = AtomicFile::create(self.path("key"))?;
        key_file.write_all(key)?;
        drafts.into_iter().chain([key_file]).try_for_each(AtomicFile::commit)
    }
}

fn is_about_a_removed_folder(error: &Error) -> bool {
    use std::io::ErrorKind::{NotFound, StaleNetworkFileHandle};
    error.io_error().is_some_and(|error| matches!(error.kind(), NotFound | StaleNetworkFileHandle))
}
