//! What `info` and `check` print.

use std::io::Write;
use std::ops::Range;

use h5frames::{Checkup, ErrorKind, Escaped, FrameStack, Geometry, Info, MaskInfo, Result, RoleCounts};
use serde::Serialize;

use crate::wording::message;

/// How many sources or faults `info` shows as text.
const SHOWN: usize = 8;
/// The width of the names in front of its values.
const NAME_WIDTH: usize = 13;

/// JSON in which nothing is left that a terminal would act on.
pub fn safe_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && Escaped::acts(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

fn print<T: Serialize>(record: &T, as_json: bool, text: fn(&T) -> String) -> Result<()> {
    let text = match as_json {
        true => safe_json(&serde_json::to_string_pretty(record).map_err(std::io::Error::from)?) + "\n",
        false => text(record),
    };
    Ok(crate::output::stdout()?.write_all(text.as_bytes())?)
}

fn frames(range: &Range<u64>) -> String {
    match range.end - range.start {
        1 => format!("frame {}", range.start),
        _ => format!("frames {}:{}", range.start, range.end),
    }
}

pub fn checkup(checkup: &Checkup, as_json: bool) -> Result<()> {
    print(checkup, as_json, checkup_text)
}

fn checkup_text(checkup: &Checkup) -> String {
    let mut text = String::new();
    for fault in &checkup.faults {
        text += &format!("{}: {}: {}\n", frames(&fault.frames), fault.kind(), message(&fault.error));
    }
    for run in &checkup.blank {
        text += &format!("{}: blank: nothing but the fill value, so dark or never written\n", frames(run));
    }
    let [missing, damaged, blank] =
        [checkup.missing_frames(), checkup.damaged_frames(), checkup.blank_frames()];
    let sound = checkup.frames - missing - damaged - blank;
    text += &format!(
        "{} frames: {sound} sound, {missing} missing, {damaged} damaged or unreadable",
        checkup.frames
    );
    if blank > 0 {
        text += &format!(", {blank} blank");
    }
    text + "\n"
}

pub fn info(stack: &FrameStack, as_json: bool) -> Result<()> {
    let info = stack.info().map_err(|error| match error.kind() {
        ErrorKind::Damaged => error.with_note("`h5frames check` lists which frames can be read"),
        _ => error,
    })?;
    print(&info, as_json, info_text)
}

fn info_text(info: &Info) -> String {
    let mut table = Table::default();
    match info.missing_frames {
        0 => table.row("frames", info.frames.to_string()),
        missing => table.row("frames", format!("{}, of which {missing} are missing", info.frames)),
    }
    if let Some(planned) = info.planned_frames.filter(|&planned| planned > info.frames) {
        table.row("planned", format!("{planned} frames, so the series was ended early"));
    }
    let [rows, columns] = info.frame_shape;
    table.row("frame", format!("{rows} rows x {columns} columns of {}", info.dtype));
    table.row("dataset", format!("{}: {}", info.dataset, info.dataset_reason));
    table.row("axes", format!("{}: {}", info.axes, info.axes_reason));
    if let Some(lengths) = &info.scan_shape {
        let lengths: Vec<String> = lengths.iter().map(u64::to_string).collect();
        table.row("scan", format!("{} positions, which --scan-shape file keeps", lengths.join(" x ")));
    }
    match &info.roles {
        Ok(Some(RoleCounts { projections, darks, flats, .. })) => {
            table.row("roles", format!("{projections} projections, {darks} darks and {flats} flats"));
        }
        Ok(None) => {}
        Err(error) => table.row("roles", format!("unreadable: {}", message(error))),
    }
    if let Some((channel, channels)) = &info.channel {
        table.row("channel", format!("{channel}, of {}", channels.join(", ")));
    }
    table.rows("codec", info.codecs.iter().cloned());
    if let Some(ratio) = info.compression_ratio {
        table.row(
            "stored",
            format!("{}, compressed {ratio:.1} times", indicatif::DecimalBytes(info.stored_bytes)),
        );
    }
    table.geometry(&info.geometry);
    match &info.mask {
        Ok(None) => table.stated("mask", None),
        Ok(Some(_)) => table.rows("mask", info.masks.iter().map(mask_text)),
        Err(error) => table.row("mask", format!("unreadable: {}", message(error))),
    }
    table.row("markers", info.markers.clone());
    let origins = info.origins.iter();
    table.rows(
        "sources",
        origins.map(|origin| {
            format!("{}: {}::{}", frames(&origin.frames), origin.file.display(), origin.dataset)
        }),
    );
    table.rows(
        "missing",
        info.missing.iter().map(|fault| format!("{}: {}", frames(&fault.frames), message(&fault.error))),
    );
    table.0
}

fn mask_text(mask: &MaskInfo) -> String {
    let MaskInfo { file, dataset, rule, flagged_pixels, .. } = mask;
    let planes = if mask.per_frame { " of the first frame, and has a plane for each" } else { "" };
    format!("{}::{dataset}, which flags {flagged_pixels} pixels{planes}, by {rule}", file.display())
}

/// Lines of a name and a value.
#[derive(Default)]
struct Table(String);

impl Table {
    fn row(&mut self, name: &str, value: String) {
        self.0 += &format!("{name:NAME_WIDTH$}{}\n", Escaped(&value));
    }

    /// Shows the first few of some values under one name.
    fn rows(&mut self, name: &str, values: impl ExactSizeIterator<Item = String>) {
        let more = values.len().saturating_sub(SHOWN);
        for (i, value) in values.take(SHOWN).enumerate() {
            self.row(if i == 0 { name } else { "" }, value);
        }
        if more > 0 {
            self.row("", format!("and {more} more; --json lists them"));
        }
    }

    fn stated(&mut self, name: &str, value: Option<String>) {
        self.row(name, value.unwrap_or("not in the file".into()));
    }

    /// Lengths are shown with the digits of a `float32`, which hide the rounding of their units.
    fn geometry(&mut self, geometry: &Geometry) {
        let small = |metres: f64| format!("{:e} m", metres as f32);
        self.stated(
            "beam centre",
            geometry.beam_center.map(|[row, column]| format!("row {row}, column {column}")),
        );
        self.stated("distance", geometry.distance_m.map(|metres| format!("{} m", metres as f32)));
        self.stated("wavelength", geometry.wavelength_m.map(small));
        self.stated("pixel size", geometry.pixel_size_m.map(|sides| sides.map(small).join(" x ")));
    }
}
