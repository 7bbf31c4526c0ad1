//! The sources of a scan in their order, as patterns gain files.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::error::{Result, ensure, error};
use crate::hdf5::file::Context;
use crate::scan::sources::{self, Source};
use crate::url::is_url;

/// Files that are copied side by side arrive out of order, so a gap in their numbers is given this long to close.
const GAP_PATIENCE: Duration = Duration::from_secs(1);
/// Where the next name can be guessed, listing the folder takes at most one part in this many of the time.
const LISTING_RARITY: u32 = 100;

/// The sources that some names stand for, as far as they have appeared.
pub struct Queue {
    names: Vec<OsString>,
    datasets: Vec<String>,
    /// The last name, if it is a pattern of files. Only that one can gain files without disturbing the order.
    pattern: Option<PathBuf>,
    /// The sources that are known, but for those that have been read.
    pub known: VecDeque<Source>,
    /// How many sources have been known in all, and the last two.
    count: usize,
    last: Option<Source>,
    before_last: Option<Source>,
    /// Until then, guessing the next name stands in for listing the folder.
    next_listing: Instant,
    /// When a gap in the numbers after the last source was first seen.
    gap_seen: Option<Instant>,
}

impl Queue {
    pub fn new(names: Vec<OsString>, datasets: Vec<String>) -> Self {
        let last = names.last().map(Source::parse);
        Self {
            pattern: last.filter(Source::has_file_pattern).map(|last| last.file),
            names,
            datasets,
            known: VecDeque::new(),
            count: 0,
            last: None,
            before_last: None,
            next_listing: Instant::now(),
            gap_seen: None,
        }
    }

    /// Whether more sources may appear.
    pub fn may_grow(&self) -> bool {
        self.pattern.is_some()
    }

    /// The places on disk that change when the pattern gains a file.
    pub fn places(&self) -> Vec<PathBuf> {
        let newest_folder =
            self.last.as_ref().filter(|_| self.may_grow()).and_then(|last| last.file.parent());
        let places = self.pattern.as_deref().into_iter().chain(newest_folder);
        places.filter(|place| place.is_absolute()).map(Path::to_owned).collect()
    }

    /// Adds the sources that have appeared, until `wanted` are known. With `is_final` it waits for no gap.
    pub fn extend(&mut self, context: &Context, wanted: usize, is_final: bool) -> Result<()> {
        if self.count > 0 && !self.may_grow() {
            return Ok(());
        }
        // While the files are numbered 7, 8, 9, the next is found at a cost that does not grow with their number.
        let mut has_guessed = false;
        while self.known.len() < wanted
            && let Some(next) = self.guess().filter(|next| next.file.exists())
        {
            self.push(next);
            has_guessed = true;
        }
        let can_wait = self.guess().is_some() && (has_guessed || Instant::now() < self.next_listing);
        if self.known.len() >= wanted || can_wait && !is_final {
            return Ok(());
        }

        let start = Instant::now();
        let new = self.list_new(context)?;
        self.next_listing = Instant::now() + start.elapsed() * LISTING_RARITY;
        let is_first_listing = self.count == 0;
        for source in new {
            let is_after_gap = !is_first_listing && self.guess().is_some_and(|next| next != source);
            if is_after_gap && !is_final && self.gap_seen.get_or_insert(start).elapsed() < GAP_PATIENCE {
                break;
            }
            self.push(source);
        }
        Ok(())
    }

    /// The sources after the last that is known.
    fn list_new(&self, context: &Context) -> Result<Vec<Source>> {
        let mut all = sources::pair(context, &self.names, &self.datasets)?;
        let Some(last) = &self.last else { return Ok(all) };
        let place = all.iter().rposition(|source| source == last);
        let place = place.ok_or_else(|| error!(Changed, "the file has disappeared").in_file(&last.file))?;
        ensure!(
            place < self.count,
            Changed,
            "a file has appeared that belongs before {}, so the frames have come out of order",
            last.file.display()
        );
        Ok(all.split_off(place + 1))
    }

    fn push(&mut self, source: Source) {
        self.known.push_back(source.clone());
        self.before_last = self.last.replace(source);
        self.count += 1;
        self.gap_seen = None;
    }

    /// The next source, if the last two have consecutive numbers.
    fn guess(&self) -> Option<Source> {
        let last = self.last.as_ref()?;
        let is_counting = successor(&self.before_last.as_ref()?.file)? == last.file;
        let file = successor(&last.file)?;
        let pattern = glob::Pattern::new(self.pattern.as_ref()?.file_name()?.to_str()?).ok()?;
        let matches = pattern.matches(file.file_name()?.to_str()?);
        (is_counting && matches && !is_url(&file)).then(|| Source { file, path: last.path.clone() })
    }
}

/// The same name with one added to the last number before its extension.
fn successor(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    let end = name[..file.file_stem()?.len()].rfind(|letter: char| letter.is_ascii_digit())? + 1;
    let before = name[..end].trim_end_matches(|letter: char| letter.is_ascii_digit());
    let digits = &name[before.len()..end];
    let next = digits.parse::<u64>().ok()?.checked_add(1)?;
    Some(file.with_file_name(format!("{before}{next:0width$}{}", &name[end..], width = digits.len())))
}

#[test]
fn the_last_number_of_a_name_counts_on() {
    let next = |name: &str| successor(Path::new(name));
    assert_eq!(next("run3/é7_0099_master.h5"), Some("run3/é7_0100_master.h5".into()));
    assert_eq!(next("f9.h5"), Some("f10.h5".into()));
    assert_eq!(next("run3/frame.h5"), None);
}
