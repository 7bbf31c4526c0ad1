//! Values that go with the frames, such as positions or a monitor.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;

use super::frame_list::FrameList;
use super::joined::Scan;
use super::leads::{self, End};
use super::patterns::is_pattern;
use super::sources::{self, Source};
use super::volume::Volume;
use crate::buffer::{Buffer, Values};
use crate::dtype::Dtype;
use crate::error::{Error, Result, ensure, error};
use crate::geometry::{Span, unravel};
use crate::hdf5::file::{Dataset, File};
use crate::hdf5::read::{Axis, Lack, Reader, Region};
use crate::remedy::Remedy;
use crate::url::is_url;

/// The most values that go with one frame.
const WIDEST: u64 = 1024;

/// A dataset that a path or a pattern names, with the path that led to it.
type Match = (String, Dataset);

/// A dataset with an entry for each of some frames, or for the first few of them.
struct Column {
    dataset: Dataset,
    frames: Range<u64>,
    /// How many of its entries come before those of the frames.
    skipped: u64,
    /// How many entries it has in all.
    entries: u64,
    /// How many values an entry has.
    width: u64,
}

impl Scan {
    /// Reads `[frames, values per frame]` for the frames of a list, or the mean of each `group` of them.
    pub fn per_frame(&self, source: &OsStr, frames: &FrameList, group: usize) -> Result<Values> {
        let columns = self.columns(source)?;
        let width = columns[0].width;
        let mut dtype = columns[0].dataset.dtype()?;
        for column in &columns {
            if column.width != width {
                let error = error!(Request, "it has {} values for each frame, and not {width}", column.width);
                return Err(column.dataset.blame(error));
            }
            dtype = dtype.promoted(column.dataset.dtype()?).unwrap_or(Dtype::F64);
        }
        let dtype = if group > 1 { Dtype::F64 } else { dtype };

        let entry_bytes = width as usize * dtype.size();
        // Each column is read when it is first needed, and is kept with the number of its first entry.
        let mut read: Vec<Option<(u64, Values)>> = columns.iter().map(|_| None).collect();
        let spans = || frames.spans(0..frames.len()).map(|(_, span)| span);
        let lowest = spans().map(|span| span.start).min().unwrap_or(0);
        let highest = spans().map(|span| span.last()).max().unwrap_or(0);
        let mut picked = Buffer::default();
        for frame in frames.numbers(0..frames.len()) {
            let number = columns.partition_point(|column| column.frames.end <= frame);
            let column = &columns[number];
            let entry = column.entry_of(frame);
            if entry >= column.entries {
                return Err(column.ends_early(self.followed.is_some()).at_frame(frame));
            }
            let (first, values) = match &mut read[number] {
                Some(known) => known,
                unread => {
                    let last = column.entry_of(highest.min(column.frames.end - 1)).min(column.entries - 1);
                    self.refuse_unwritten(column, last)?;
                    let first = column.entry_of(lowest.max(column.frames.start));
                    unread.insert(column.read(first..last + 1, dtype)?)
                }
            };
            picked.extend(&values.as_bytes()[(entry - *first) as usize * entry_bytes..][..entry_bytes])?;
        }
        let shape = [frames.len() as usize / group, width as usize];
        if group == 1 { Ok(Values::new(dtype, &shape, picked)) } else { means(picked.get(), shape, group) }
    }

    /// Fails if a writer has made room for an entry in advance, and may not have filled it yet.
    fn refuse_unwritten(&self, column: &Column, entry: u64) -> Result<()> {
        let Some(followed) = &self.followed else { return Ok(()) };
        let dataset = &column.dataset;
        if column.entries <= column.entry_of(followed.whole.load(Relaxed)) || column.width == 0 {
            return Ok(());
        }
        let first_value = unravel(entry * column.width, dataset.shape());
        let region = Region {
            axes: first_value.iter().map(|&at| Axis { span: Span::single(at), stride: 0 }).collect(),
            at: 0,
        };
        let mut lacks = [Lack::Nothing];
        Reader::default().find_lacks(dataset, &region, &mut lacks)?;
        match lacks {
            [Lack::Nothing] => Ok(()),
            _ => Err(dataset.blame(error!(Missing, "its entry {entry} has not been written"))),
        }
    }

    /// The datasets that a source names, in the order of their frames. There is at least one.
    fn columns(&self, source: &OsStr) -> Result<Vec<Column>> {
        let parsed = Source::parse(source);
        if let Some(path) = &parsed.path {
            let mut found = Vec::new();
            for source in sources::expand(&self.context, &[source.to_owned()])? {
                found.extend(matches(&self.context.open(&source.file)?, source.path_or_root())?);
            }
            let skipped = self.followed.as_ref().map(|followed| followed.first);
            return share_out(found, &self.volumes, parsed.has_file_pattern() || is_pattern(path), skipped);
        }
        ensure!(
            !is_url(&parsed.file),
            Request,
            "a URL of per-frame values needs their path, as in URL::/path"
        );
        // A name without `::` is a path in each of the scan's own files.
        let path = source.to_string_lossy();
        let mut columns = Vec::new();
        for volumes in self.volumes.chunk_by(|a, b| a.series.file.id() == b.series.file.id()) {
            let found = matches(&volumes[0].series.file, &path)?;
            columns.extend(share_out(found, volumes, is_pattern(&path), self.followed.as_ref().map(|_| 0))?);
        }
        Ok(columns)
    }
}

/// The datasets that a path or a pattern names in a file. There is at least one.
fn matches(file: &File, path: &str) -> Result<Vec<Match>> {
    let mut found = Vec::new();
    for lead in leads::expand(&file.root()?, path)? {
        if let Some(End::Dataset(way, name, dataset)) = lead.follow()? {
            found.push((way.path_of(&name), dataset));
        }
    }
    if found.is_empty() {
        return Err(leads::no_dataset(file, path));
    }
    Ok(found)
}

/// Says which frames of some volumes each dataset is for.
///
/// One dataset is for them all. The matches of a pattern go to the series that they lie beside. Otherwise they are
/// joined, and then they must have exactly one entry for each frame, since one too few would shift the rest.
///
/// For a scan that is being written, `skipped` counts the frames before these that the datasets are for as well.
fn share_out(
    found: Vec<Match>,
    volumes: &[Volume],
    is_pattern: bool,
    skipped: Option<u64>,
) -> Result<Vec<Column>> {
    let all = volumes[0].frames.start..volumes[volumes.len() - 1].frames.end;
    let series: Vec<&Volume> = volumes.chunk_by(Volume::is_of_same_series).map(|of_one| &of_one[0]).collect();
    if let [(_, only)] = &found[..]
        && (!is_pattern || series.len() == 1)
    {
        return Ok(vec![Column::new(only, all, &volumes[0], skipped)?]);
    }
    ensure!(
        skipped.is_none_or(|frames| frames == 0),
        Request,
        "while several files are followed, name one dataset for them all or a path in each"
    );
    if let Some(nearest) = nearest_of_each(&found, &series) {
        let column = |(volume, at): (&&Volume, usize)| {
            Column::new(&found[at].1, volume.series_frames.clone(), volume, skipped)
        };
        return series.iter().zip(nearest).map(column).collect();
    }

    let mut columns: Vec<Column> = Vec::new();
    let mut start = all.start;
    for (number, (_, dataset)) in found.iter().enumerate() {
        let paired = series.get(number).filter(|_| found.len() == series.len());
        let len = match paired {
            Some(volume) => volume.series_len(),
            None => dataset.shape().first().copied().unwrap_or(1),
        };
        let column =
            Column::new(dataset, start..start.saturating_add(len), paired.unwrap_or(&series[0]), None)?;
        start = start.saturating_add(column.entries);
        columns.push(column);
    }
    let entries = start - all.start;
    let frames = all.end - all.start;
    ensure!(
        entries == frames,
        Request,
        "the {} datasets that match have {entries} entries for {frames} frames",
        found.len()
    );
    Ok(columns)
}

/// For each series, the match whose path shares the most with its own, if each has a different one.
fn nearest_of_each(found: &[Match], series: &[&Volume]) -> Option<Vec<usize>> {
    fn folders(path: &str) -> impl Iterator<Item = &str> {
        path.rmatch_indices('/').map(|(at, _)| &path[..at]).filter(|folder| !folder.is_empty())
    }
    // A folder that has several matches beneath it tells nothing.
    let mut only_match_in: HashMap<&str, Option<usize>> = HashMap::new();
    for (at, (path, _)) in found.iter().enumerate() {
        for folder in folders(path) {
            only_match_in.entry(folder).and_modify(|only| *only = None).or_insert(Some(at));
        }
    }
    let mut taken = HashSet::new();
    let nearest = |volume: &&Volume| {
        let path = volume.series.way.path_of("");
        let at = folders(&path).find_map(|folder| only_match_in.get(folder).copied())??;
        taken.insert(at).then_some(at)
    };
    series.iter().map(nearest).collect()
}

impl Column {
    /// Works out which axes of a dataset count its entries, for some frames that start in a volume.
    fn new(dataset: &Dataset, frames: Range<u64>, volume: &Volume, skipped: Option<u64>) -> Result<Self> {
        let shape = dataset.shape();
        let count = frames.end - frames.start;
        let product = |lens: &[u64]| lens.iter().copied().fold(1, u64::saturating_mul);
        // A dataset that grows with the frames may have any length, and has its entries along its first axis.
        let is_growing = skipped.is_some_and(|frames| frames > 0 || dataset.file().superblock().is_live);
        let exact = (0..=shape.len()).find(|&axes| !is_growing && product(&shape[..axes]) == count);
        // A raster scan that was ended early has fewer lines of the same length.
        let scan_shape = volume.opened().map(|frames| volume.series.scan_shape(frames)).unwrap_or_default();
        let line = scan_shape.get(1..).unwrap_or_default();
        let has_lines = shape.get(1..).is_some_and(|rest| rest.starts_with(line));
        let likeliest = if has_lines { 1 + line.len() } else { shape.len().min(1) };
        let axes = exact.unwrap_or(likeliest);
        let column = Self {
            dataset: dataset.clone(),
            frames,
            skipped: skipped.unwrap_or(0),
            entries: product(&shape[..axes]),
            width: product(&shape[axes..]),
        };
        // More entries than frames are those of other frames, and nothing says which of them belong to these.
        if column.entries > count && skipped.is_none() || column.width > WIDEST {
            let error = error!(
                Request,
                "its shape is {shape:?}, which is not one short entry for each of the {count} frames"
            );
            return Err(dataset.blame(error));
        }
        Ok(column)
    }

    fn entry_of(&self, frame: u64) -> u64 {
        self.skipped + frame.saturating_sub(self.frames.start)
    }

    /// Reads the whole rows that hold some entries, and says which entry is the first of them.
    fn read(&self, entries: Range<u64>, dtype: Dtype) -> Result<(u64, Values)> {
        let per_row = self.dataset.shape().first().map_or(0, |&rows| self.entries / rows.max(1));
        if per_row == 0 || self.entries == 1 {
            return Ok((0, self.dataset.read_values(&[], Some(dtype))?));
        }
        let rows = entries.start / per_row..entries.end.div_ceil(per_row);
        Ok((rows.start * per_row, self.dataset.read_values(&[rows.into()], Some(dtype))?))
    }

    /// The error for a frame that comes after its last entry.
    fn ends_early(&self, may_grow: bool) -> Error {
        if may_grow {
            return self.dataset.blame(error!(Missing, "it has only {} entries", self.entries));
        }
        self.dataset.blame(error!(
            Request,
            [Remedy::choose("frames", "keeps to those that have one")],
            "its shape is {:?}, so it has an entry for only {} of the {} frames",
            self.dataset.shape(),
            self.entries,
            self.frames.end - self.frames.start
        ))
    }
}

/// The mean of each `group` consecutive rows.
fn means(rows: &[f64], shape: [usize; 2], group: usize) -> Result<Values> {
    let width = shape[1];
    let mut means = Values::zeroed(Dtype::F64, &shape)?;
    for (i, mean) in cast_slice_mut::<u8, f64>(means.as_bytes_mut()).iter_mut().enumerate() {
        let first = i / width * group * width + i % width;
        *mean = rows[first..].iter().step_by(width).take(group).sum::<f64>() / group as f64;
    }
    Ok(means)
}
