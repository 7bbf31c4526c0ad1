//! Numbering the frames of a series of data files, some of which may be absent or cut short.
//!
//! A writer fills each file with the same number of frames, and only the last may hold fewer. So a series of three
//! files whose first and last hold 4 frames has 12, even if the second holds only 2: frames 6 and 7 are missing,
//! and frame 8 is still the first of the third file.

/// What a data file says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    /// The image number of its first frame, if it states one.
    pub first_image: Option<u64>,
    /// How many frames it holds or declares.
    pub len: u64,
}

/// Where each file of a series belongs.
#[derive(Debug, PartialEq, Eq)]
pub struct Numbering {
    /// The image number of frame 0.
    pub first_image: u64,
    /// How many frames each file should hold. Spare files at the end are left out.
    pub lens: Vec<u64>,
}

/// Numbers a series, of which the files that are absent or have not been opened are `None`.
///
/// `planned` is the number of frames that the master announces. There is no answer if nothing says how many frames
/// the files before the only one held.
pub fn number(files: &[Option<Seen>], planned: Option<u64>) -> Option<Numbering> {
    let seen: Vec<(u64, Seen)> = (0..).zip(files).filter_map(|(at, file)| Some((at, (*file)?))).collect();
    let (Some(&(first, head)), Some(&(last, tail))) = (seen.first(), seen.last()) else {
        return Some(evenly(files.len() as u64, planned?));
    };
    let per_file = frames_per_file(&seen, files.len() as u64, planned)?;
    let first_image =
        head.first_image.and_then(|image| image.checked_sub(per_file.checked_mul(first)?)).unwrap_or(1);
    let held = seen.iter().fold(0u64, |sum, (_, file)| sum.saturating_add(file.len));
    let is_complete = seen.len() as u64 == last + 1 && Some(held) == planned;

    let mut lens: Vec<u64> = Vec::new();
    let mut start = 0u64;
    // Each file before the last that was seen reaches to where the next one starts, if that one says.
    for (file, next) in files.iter().zip(&files[1..=last as usize]) {
        let stated = next.and_then(|next| next.first_image?.checked_sub(first_image)?.checked_sub(start));
        let len = match (file, stated) {
            (Some(file), Some(stated)) => stated.max(file.len),
            (None, Some(stated)) => stated,
            (Some(file), None) if is_complete || file.first_image.is_some() => file.len,
            (Some(file), None) => file.len.max(per_file),
            (None, None) => per_file,
        };
        lens.push(len);
        start = start.saturating_add(len);
    }

    // The files after the last that was seen hold the rest of the plan. Without a plan, a short file ends the series.
    let end = planned.unwrap_or(if tail.len < per_file { 0 } else { u64::MAX });
    let share = |start: u64| per_file.min(end.saturating_sub(start));
    let is_last_link = last + 1 == files.len() as u64;
    let mut len = if is_last_link { tail.len } else { tail.len.max(share(start)) };
    // The last file that was seen has its place even if it is empty.
    while lens.len() as u64 == last || (len > 0 && lens.len() < files.len()) {
        lens.push(len);
        start = start.saturating_add(len);
        len = share(start);
    }
    Some(Numbering { first_image, lens })
}

/// Without any data, the plan is all there is.
fn evenly(files: u64, planned: u64) -> Numbering {
    let per_file = planned.div_ceil(files);
    let lens = (0..files).map(|at| per_file.min(planned.saturating_sub(at.saturating_mul(per_file))));
    Numbering { first_image: 1, lens: lens.collect() }
}

/// How many frames a full file holds. `seen` has at least one file, each with its place among the `links`.
fn frames_per_file(seen: &[(u64, Seen)], links: u64, planned: Option<u64>) -> Option<u64> {
    let (first, head) = seen[0];
    let (last, tail) = seen[seen.len() - 1];
    // With fewer than this, the links could not hold the plan.
    let least = planned.unwrap_or(0).div_ceil(links);
    if first < last {
        if let Some((head_image, tail_image)) = head.first_image.zip(tail.first_image) {
            return Some(head.len.max(tail_image.saturating_sub(head_image) / (last - first)));
        }
        let longest = seen.iter().map(|(_, file)| file.len).max().unwrap_or(0);
        let fills_the_plan =
            least.checked_mul(last).and_then(|before| before.checked_add(tail.len)) == planned;
        return Some(if fills_the_plan { longest.max(least) } else { longest });
    }
    // Only one file was seen. If it is the first, it is either full or all there is so far.
    if first == 0 {
        return Some(head.len.max(least));
    }
    // Most series start at image 1, unless that would put this file beyond the plan.
    let before = head.first_image.map(|image| image.saturating_sub(1));
    let fits_the_plan =
        |before: &u64| planned.is_none_or(|planned| before.saturating_add(head.len) <= planned);
    if let Some(before) = before.filter(fits_the_plan).filter(|before| before / first >= head.len) {
        return Some(before / first);
    }
    // A file with links after it is probably full. Otherwise those before it share the rest of the frames.
    if last + 1 < links && head.len >= least {
        return Some(head.len);
    }
    Some(planned.map(|planned| planned.saturating_sub(head.len)).or(before)? / first)
}

#[test]
fn lost_and_short_files_leave_the_others_in_their_places() {
    const ABSENT: Option<Seen> = None;
    let plain = |len| Some(Seen { first_image: None, len });
    let from = |image, len| Some(Seen { first_image: Some(image), len });
    // A name, the data files, the planned frames, the first image's number, and the frames that each file gets.
    type Case<'a> = (&'a str, &'a [Option<Seen>], Option<u64>, u64, &'a [u64]);
    let table: [Case; 16] = [
        ("whole", &[from(1, 4), from(5, 4), from(9, 2)], Some(10), 1, &[4, 4, 2]),
        ("spare links", &[from(1, 4), from(5, 2), ABSENT, ABSENT], Some(6), 1, &[4, 2]),
        ("spare links, no plan", &[from(1, 4), from(5, 2), ABSENT], None, 1, &[4, 2]),
        ("ended early", &[from(1, 4), from(5, 1)], Some(8), 1, &[4, 1]),
        ("lost last", &[from(1, 4), from(5, 4), ABSENT], Some(10), 1, &[4, 4, 2]),
        ("short, then lost", &[from(1, 4), from(5, 1), ABSENT], Some(10), 1, &[4, 4, 2]),
        ("lost middle", &[from(1, 4), ABSENT, from(9, 4)], None, 1, &[4, 4, 4]),
        ("short middle", &[from(1, 4), from(5, 2), from(9, 4)], Some(12), 1, &[4, 4, 4]),
        ("short middle, no numbers", &[plain(4), plain(2), plain(4)], Some(12), 1, &[4, 4, 4]),
        ("short first, no numbers or plan", &[plain(2), plain(4), plain(3)], None, 1, &[4, 4, 3]),
        ("short first, shown by the plan", &[plain(2), plain(3)], Some(7), 1, &[4, 3]),
        ("uneven but complete", &[plain(3), plain(5), plain(2)], Some(10), 1, &[3, 5, 2]),
        ("lost first, from 101", &[ABSENT, from(105, 4), from(109, 4)], Some(12), 101, &[4, 4, 4]),
        ("lost first of two, from 101", &[ABSENT, from(105, 3)], Some(7), 101, &[4, 3]),
        ("lost first, from 0", &[ABSENT, from(4, 4), ABSENT], Some(12), 0, &[4, 4, 4]),
        ("all lost", &[ABSENT, ABSENT], Some(7), 1, &[4, 3]),
    ];
    for (name, files, planned, first_image, lens) in table {
        assert_eq!(number(files, planned), Some(Numbering { first_image, lens: lens.to_vec() }), "{name}");
    }
    assert_eq!(number(&[ABSENT, plain(4)], None), None);
}
