//! Opening sources as one scan.

use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use super::discover::discover;
use super::found::Found;
use super::joined::Scan;
use super::leads::{self, End};
use super::outline::Outline;
use super::series::Opening;
use super::sources;
use super::volume::Volume;
use crate::error::Result;
use crate::executor;
use crate::hdf5::file::{Access, Context, File};
use crate::storage::MOST_IN_FLIGHT;

/// How many sources on near storage one thread opens at a time.
const OPENED_TOGETHER: usize = 32;

/// The options that say which of a file's values are the frames.
#[derive(Clone, Debug, Default, Hash)]
pub struct ScanOptions {
    /// Datasets, groups or patterns: one for all the files, several for one file, or one for each.
    pub datasets: Vec<String>,
    pub channel: Option<String>,
    /// A letter for each axis of the datasets.
    pub axes: Option<String>,
}

impl ScanOptions {
    pub(super) fn opening(&self) -> Result<Arc<Opening>> {
        let axes = self.axes.as_deref().map(str::parse).transpose()?;
        Ok(Arc::new(Opening { axes, channel: self.channel.clone(), outline: Outline::default() }))
    }
}

impl Scan {
    /// Opens the sources that some names stand for, and joins their frames in that order.
    pub fn open(names: &[OsString], access: Access, options: &ScanOptions) -> Result<Self> {
        let context = Context::new(Access { shows_losses: true, ..access });
        context.pool.opening(|| {
            let sources = sources::pair(&context, names, &options.datasets)?;
            let opening = options.opening()?;
            let volumes = in_parallel(&context, context.threads(), &sources, |source, threads| {
                volumes_at(&context.open(&source.file)?, source.path_or_root(), &opening, threads)
            })?;
            Self::of_volumes(&context, volumes, options)
        })
    }

    /// The same for a file that is open already.
    pub fn in_file(file: &File, options: &ScanOptions) -> Result<Self> {
        let file = file.with_access(Access { shows_losses: true, ..file.context().access.clone() })?;
        let everywhere = ["/".to_owned()];
        let opening = options.opening()?;
        let mut volumes = Vec::new();
        for path in if options.datasets.is_empty() { &everywhere[..] } else { &options.datasets } {
            volumes.extend(volumes_at(&file, path, &opening, file.context().threads())?);
        }
        Self::of_volumes(file.context(), volumes, options)
    }

    pub(super) fn of_volumes(
        context: &Arc<Context>,
        volumes: Vec<Volume>,
        options: &ScanOptions,
    ) -> Result<Self> {
        let scan =
            Self::join(context, volumes, BuildHasherDefault::<DefaultHasher>::new().hash_one(options))?;
        scan.refuse_repeats()?;
        Ok(scan)
    }
}

/// The volumes of each dataset or group that a path or a pattern names in a file. There is at least one.
///
/// `threads` is 0 where the caller is one of many threads already.
pub(super) fn volumes_at(
    file: &File,
    path: &str,
    opening: &Arc<Opening>,
    threads: usize,
) -> Result<Vec<Volume>> {
    let leads = leads::expand(&file.root()?, path)?;
    let volumes = in_parallel(file.context(), threads, &leads, |lead, threads| {
        let found = match lead.follow()? {
            Some(End::Dataset(way, name, dataset)) => Found::dataset(&way, &name, dataset, "it was named"),
            Some(End::Group(way)) => discover(&way, &opening.outline)?,
            _ => return Ok(Vec::new()),
        };
        Volume::all(file, &found, opening, threads)
    })?;
    if volumes.is_empty() {
        return Err(leads::no_dataset(file, path));
    }
    Ok(volumes)
}

/// Opens the volumes of each item, and tells `open` how many threads it may use in turn. That is 0 where the caller
/// is one of many threads already.
fn in_parallel<T: Sync>(
    context: &Context,
    threads: usize,
    items: &[T],
    open: impl Fn(&T, usize) -> Result<Vec<Volume>> + Sync,
) -> Result<Vec<Volume>> {
    // The first item shows how far away the storage is.
    let Some((first, rest)) = items.split_first() else { return Ok(Vec::new()) };
    let mut volumes = open(first, threads)?;

    let is_distant = context.pool.distance.is_distant();
    // Threads that wait take equal shares, since a share that is left over would take as long again.
    let together = if is_distant { rest.len().div_ceil(MOST_IN_FLIGHT).max(1) } else { OPENED_TOGETHER };
    // The threads go either to the items or, where those are few, to the files within each.
    let (own_threads, inner_threads) = match threads {
        0 => (1, 0),
        _ if rest.len() <= together => (1, threads),
        _ => (context.pool.waiting_threads(threads), 0),
    };
    let open_some =
        |items: &[T]| items.iter().map(|item| open(item, inner_threads)).collect::<Result<Vec<_>>>();
    for of_some_items in executor::map(own_threads, rest.chunks(together), open_some)? {
        volumes.extend(of_some_items.into_iter().flatten());
    }
    Ok(volumes)
}
