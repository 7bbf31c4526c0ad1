//! Looking at every dataset beneath a group for the one that is likeliest to be the frames.

use std::collections::{HashMap, HashSet};

use super::candidate::{Claims, Form, Look, Rank, is_auxiliary};
use super::fields::{self, abridged};
use super::found::Found;
use super::outline::ObjectId;
use super::way::Way;
use crate::error::{Error, ErrorKind, Result, error};
use crate::hdf5::file::{Dataset, Entry, File, Group, Object};
use crate::limits::within;
use crate::remedy::Remedy;

/// How many datasets an error lists.
const MOST_LISTED: usize = 12;

struct Candidate {
    /// The path from where the search started to the holder, with a slash at its end unless it is empty.
    folder: String,
    holder: Group,
    name: String,
    dataset: Dataset,
    look: Look,
    claims: Claims,
}

impl Candidate {
    fn rank(&self) -> Rank {
        Rank::of(self.look.form, self.claims)
    }
}

/// What there is beneath a group.
pub struct Search {
    start: Way,
    candidates: Vec<Candidate>,
    /// Where each dataset is among the candidates, since several links may lead to it.
    by_id: HashMap<ObjectId, usize>,
    /// The paths of the tables and the like that were passed over.
    passed_over: Vec<String>,
    /// The paths of the arrays whose elements are records, which may be images of a kind that cannot be read.
    of_records: Vec<String>,
    /// The shapes of the motors' positions, which have one value for each point of a scan.
    point_shapes: HashSet<Vec<u64>>,
    /// The paths of the detectors' data that cannot be opened, and why.
    absent: Vec<(String, Error)>,
    /// Why the last link that could not be followed could not.
    unreadable: Option<Error>,
}

impl Search {
    /// Looks at every object, and then beyond the links to groups in other files if there was nothing.
    pub fn beneath(start: &Way) -> Result<Self> {
        let mut search = Self {
            start: start.clone(),
            candidates: Vec::new(),
            by_id: HashMap::new(),
            passed_over: Vec::new(),
            of_records: Vec::new(),
            point_shapes: HashSet::new(),
            absent: Vec::new(),
            unreadable: None,
        };
        let limits = start.group().file().limits();
        let mut groups = vec![(String::new(), start.group().clone())];
        // An id is only unique while its file is open, so the files are kept.
        let mut seen: HashMap<ObjectId, File> = HashMap::new();
        let mut steps = 0u64;
        while search.candidates.is_empty() && search.absent.is_empty() && !groups.is_empty() {
            for (prefix, group) in std::mem::take(&mut groups) {
                if seen.insert(group.place.id(), group.file().clone()).is_some() {
                    continue;
                }
                let own_path = group.path_of("");
                group.walk(|entry| {
                    steps += 1;
                    within!(limits, steps, steps, "the search for frames meets very many objects");
                    let path = [&prefix, entry.path.strip_prefix(&own_path).unwrap_or(&entry.path)].concat();
                    match &entry.object {
                        Ok(Object::Group(linked)) if entry.link.target_file().is_some() => {
                            groups.push((path + "/", linked.clone()));
                            Ok(())
                        }
                        _ => search.consider(&path, entry),
                    }
                })?;
            }
        }
        search.drop_maps();
        Ok(search)
    }

    /// Notes what one link leads to. `path` leads to it from where the search started.
    fn consider(&mut self, path: &str, entry: Entry) -> Result<()> {
        let Entry { parent: holder, link, object, .. } = entry;
        let name = link.name();
        let dataset = match object {
            Ok(Object::Dataset(dataset)) => dataset,
            Ok(_) => return Ok(()),
            // What is damaged might have been the frames, or their equal.
            Err(error) if link.target_path().is_none() && error.kind() != ErrorKind::Unsupported => {
                return Err(error);
            }
            Err(error) => {
                if Claims::of(&holder, name, None)?.is_detectors {
                    self.absent.push((self.start.path_of(path), error.clone()));
                }
                self.unreadable = Some(error);
                return Ok(());
            }
        };
        let Some(look) = Look::of(&holder, &dataset)? else {
            if dataset.shape().len() >= 2 && !dataset.datatype().is_string() {
                self.of_records.push(self.start.path_of(path));
            }
            return Ok(());
        };
        if fields::class(&holder)? == "NXpositioner" {
            self.point_shapes.insert(dataset.shape().to_vec());
        }
        let claims = Claims::of(&holder, name, Some(&dataset))?;
        if is_auxiliary(&holder, name, &dataset, &look, claims)? {
            self.passed_over.push(self.start.path_of(path));
            return Ok(());
        }
        let folder = path.strip_suffix(name).unwrap_or_default().to_owned();
        self.add(Candidate { folder, holder, name: name.into(), dataset, look, claims });
        Ok(())
    }

    /// Adds a candidate, or adds what this link says of it to what others have said.
    fn add(&mut self, new: Candidate) {
        let at = *self.by_id.entry(new.dataset.stored.place.id()).or_insert(self.candidates.len());
        let Some(known) = self.candidates.get_mut(at) else { return self.candidates.push(new) };
        let claims = Claims {
            is_signal: known.claims.is_signal || new.claims.is_signal,
            is_detectors: known.claims.is_detectors || new.claims.is_detectors,
        };
        // The group that plots the frames is the best way to them, since it names their axes and their mask.
        let worth = |claims: Claims| (claims.is_signal, claims.is_detectors);
        if worth(new.claims) > worth(known.claims) {
            *known = new;
        }
        known.claims = claims;
    }

    /// Drops what has one value for each frame of a stack, or for each point of a scan: that is a counter or a map of totals.
    fn drop_maps(&mut self) {
        let stacks = self.candidates.iter().filter(|candidate| candidate.look.form == Form::Stack);
        let scan_shapes: HashSet<Vec<u64>> = stacks.map(|stack| stack.look.scan_shape.to_vec()).collect();
        self.candidates.retain(|Candidate { dataset, claims, .. }| {
            // Without a stack, a map that the file plots is the best image there is.
            let is_counter = !claims.is_signal && self.point_shapes.contains(dataset.shape());
            !is_counter && !scan_shapes.contains(dataset.shape())
        });
    }

    /// The rank of the likeliest candidate.
    pub fn best_rank(&self) -> Option<Rank> {
        let of_absent = self.absent.first().map(|_| Rank::DetectorImage);
        self.candidates.iter().map(Candidate::rank).max().max(of_absent)
    }

    /// The one candidate that is likelier than any other.
    pub fn choose(&self) -> Result<Found> {
        let file = self.start.group().file().path();
        let Some(rank) = self.best_rank() else { return Err(self.nothing().in_file(file)) };
        let best: Vec<&Candidate> =
            self.candidates.iter().filter(|candidate| candidate.rank() == rank).collect();
        let absent = if rank == Rank::DetectorImage { &self.absent[..] } else { &[] };
        match (&best[..], absent) {
            ([only], []) => {
                let way = match self.start.along(&only.folder)? {
                    Some(way) => way,
                    None => self.start.then(only.folder.trim_end_matches('/'), only.holder.clone()),
                };
                Ok(Found::dataset(&way, &only.name, only.dataset.clone(), rank.reason()))
            }
            ([], [(path, error)]) => {
                Err(self.with_readable(error.clone().with_note(format_args!("the link is {path}"))))
            }
            _ => {
                let mut paths: Vec<String> = best.iter().map(|candidate| self.describe(candidate)).collect();
                paths.extend(absent.iter().map(|(path, _)| format!("{path} (absent)")));
                let remedy = Remedy::choose("dataset", "chooses one, or several by a pattern");
                let error = error!(
                    Request,
                    [remedy],
                    "{} datasets could be the frames: {}",
                    paths.len(),
                    list(&paths)
                );
                Err(error.in_file(file))
            }
        }
    }

    /// Adds to an error about frames that cannot be opened which other images can be.
    pub fn with_readable(&self, error: Error) -> Error {
        let mut images: Vec<&Candidate> =
            self.candidates.iter().filter(|candidate| candidate.rank() >= Rank::Image).collect();
        if images.is_empty() {
            return error;
        }
        images.sort_by_key(|candidate| std::cmp::Reverse(candidate.rank()));
        let paths: Vec<String> = images.into_iter().map(|candidate| self.describe(candidate)).collect();
        let error = error.with_note(format_args!("these can be read: {}", list(&paths)));
        if error.remedies().iter().any(|remedy| remedy.option == "dataset") {
            return error;
        }
        error.with_remedy(Remedy::choose("dataset", "names frames that are elsewhere"))
    }

    fn describe(&self, candidate: &Candidate) -> String {
        let path = self.start.path_of(&[&*candidate.folder, &candidate.name].concat());
        format!("{path} {:?}", candidate.dataset.shape())
    }

    /// The error for a search that has found no candidate, with what came closest.
    fn nothing(&self) -> Error {
        let mut error = error!(ObjectNotFound, "there are no frames in {}", self.start.group().path());
        match &self.unreadable {
            Some(reason) if reason.kind() == ErrorKind::Forbidden => {
                return reason.clone().with_note("the frames may be there");
            }
            Some(reason) => error = error.with_note(format_args!("one link cannot be followed: {reason}")),
            None => {}
        }
        if !self.of_records.is_empty() {
            return error
                .with_note(format_args!("these do not hold plain numbers: {}", list(&self.of_records)));
        }
        if self.passed_over.is_empty() {
            return error;
        }
        error
            .with_note(format_args!("these look like tables or metadata: {}", list(&self.passed_over)))
            .with_remedy(Remedy::choose("dataset", "reads one all the same"))
    }
}

fn list(items: &[String]) -> String {
    abridged(items, MOST_LISTED)
}
