//! What `info` and `check` print.

use std::fmt::Write as _;
use std::io::Write;
use std::ops::Range;

use h5frames::{ErrorKind, Escaped, Fault, FrameStack, Result};
use serde_json::{Value, json};

use crate::wording::message;

/// How many sources or faults `info` shows as text.
const SHOWN: usize = 8;

/// JSON in which nothing is left that a terminal would act on.
pub fn safe_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c > '~' && Escaped::acts(c) {
            true => safe += &format!("\\u{:04x}", u32::from(c)),
            false => safe.push(c),
        }
    }
    safe
}

fn print(json: Option<Value>, text: impl FnOnce() -> String) -> Result<()> {
    let text = json.map_or_else(text, |json| safe_json(&format!("{json:#}\n")));
    Ok(crate::output::stdout()?.write_all(text.as_bytes())?)
}

fn frames(range: &Range<u64>) -> String {
    if range.end - range.start == 1 {
        format!("frame {}", range.start)
    } else {
        format!("frames {}:{}", range.start, range.end)
    }
}

fn verdict(fault: &Fault) -> &'static str {
    match fault.error.kind() {
        ErrorKind::Missing => "missing",
        ErrorKind::Damaged | ErrorKind::Changed => "damaged",
        _ => "unreadable",
    }
}

fn count<'a>(faults: impl IntoIterator<Item = &'a Fault>) -> u64 {
    faults.into_iter().map(|fault| fault.frames.end - fault.frames.start).sum()
}

fn fault_json(fault: &Fault) -> Value {
    let file = fault.error.file().map(|file| file.to_string_lossy());
    json!({"start": fault.frames.start, "stop": fault.frames.end, "kind": verdict(fault), "file": file, "cause": fault.error.reason()})
}

pub fn faults(total: u64, faults: &[Fault], as_json: bool) -> Result<()> {
    let missing = count(faults.iter().filter(|fault| verdict(fault) == "missing"));
    let damaged = count(faults) - missing;
    let json = || json!({"frames": total, "missing_frames": missing, "damaged_frames": damaged, "faults": faults.iter().map(fault_json).collect::<Value>()});
    print(as_json.then(json), || {
        let lines: String = faults
            .iter()
            .map(|fault| {
                format!("{}: {}: {}\n", frames(&fault.frames), verdict(fault), message(&fault.error))
            })
            .collect();
        format!(
            "{lines}{total} frames: {} sound, {missing} missing, {damaged} damaged or unreadable\n",
            total - missing - damaged
        )
    })
}

pub fn info(stack: &FrameStack, as_json: bool) -> Result<()> {
    let info = stack.info().map_err(|error| match error.kind() {
        ErrorKind::Damaged => error.with_note("`h5frames check` lists which frames can be read"),
        _ => error,
    })?;
    let ([rows, columns], geometry) = (stack.frame_shape(), info.geometry);
    let json = || {
        let origin = |origin: &h5frames::Origin| json!({"file": origin.file.to_string_lossy(), "dataset": origin.dataset, "start": origin.frames.start, "stop": origin.frames.end});
        json!({
            "frames": stack.len(),
            "missing_frames": count(&info.missing),
            "planned_frames": info.planned_frames,
            "frame_shape": [rows, columns],
            "dtype": stack.dtype().name(),
            "codecs": info.codecs,
            "stored_bytes": info.stored_bytes,
            "compression_ratio": info.compression_ratio,
            "channel": info.channel.as_ref().map(|(channel, _)| channel),
            "channels": info.channel.as_ref().map(|(_, channels)| channels),
            "beam_center": geometry.beam_center,
            "distance_m": geometry.distance_m,
            "wavelength_m": geometry.wavelength_m,
            "pixel_size_m": geometry.pixel_size_m,
            "mask": match &info.mask {
                Ok(mask) => mask.as_ref().map_or(Value::Null, |(path, flagged)| json!({"dataset": path, "flagged_pixels": flagged})),
                Err(error) => json!({"error": error.to_string()}),
            },
            "markers": info.markers,
            "sources": info.origins.iter().map(origin).collect::<Value>(),
            "missing": info.missing.iter().map(fault_json).collect::<Value>(),
        })
    };
    print(as_json.then(json), || {
        let mut text = String::new();
        let mut field = |name: &str, values: Vec<String>| {
            let more = (values.len() > SHOWN)
                .then(|| format!("and {} more; --json lists all", values.len() - SHOWN));
            for (i, value) in values.into_iter().take(SHOWN).chain(more).enumerate() {
                let _ = writeln!(text, "{:13}{}", if i == 0 { name } else { "" }, Escaped(&value));
            }
        };
        let or_unknown = |value: Option<String>| vec![value.unwrap_or("not in the file".into())];
        let missing = if info.missing.is_empty() {
            String::new()
        } else {
            format!(", of which {} are missing", count(&info.missing))
        };
        field("frames", vec![format!("{}{missing}", stack.len())]);
        let planned = info.planned_frames.filter(|&planned| planned > stack.len());
        field(
            "planned",
            planned
                .iter()
                .map(|planned| format!("{planned} frames, so the series was ended early"))
                .collect(),
        );
        field("frame", vec![format!("{rows} rows x {columns} columns of {}", stack.dtype())]);
        field(
            "channel",
            info.channel
                .iter()
                .map(|(channel, channels)| format!("{channel}, of {}", channels.join(", ")))
                .collect(),
        );
        field("codec", info.codecs.clone());
        field(
            "stored",
            info.compression_ratio
                .iter()
                .map(|ratio| {
                    format!("{}, compressed {ratio:.1} times", indicatif::DecimalBytes(info.stored_bytes))
                })
                .collect(),
        );
        field(
            "beam centre",
            or_unknown(geometry.beam_center.map(|[row, column]| format!("row {row}, column {column}"))),
        );
        field("distance", or_unknown(geometry.distance_m.map(|metres| format!("{} m", metres as f32))));
        field("wavelength", or_unknown(geometry.wavelength_m.map(|metres| format!("{:e} m", metres as f32))));
        field(
            "pixel size",
            or_unknown(
                geometry
                    .pixel_size_m
                    .map(|[height, width]| format!("{:e} m x {:e} m", height as f32, width as f32)),
            ),
        );
        field(
            "mask",
            or_unknown(match &info.mask {
                Ok(mask) => {
                    mask.as_ref().map(|(path, flagged)| format!("{path}, which flags {flagged} pixels"))
                }
                Err(error) => Some(format!("unreadable: {}", message(error))),
            }),
        );
        field("markers", vec![info.markers.clone()]);
        field(
            "sources",
            info.origins
                .iter()
                .map(|origin| {
                    format!("{}: {}::{}", frames(&origin.frames), origin.file.display(), origin.dataset)
                })
                .collect(),
        );
        field(
            "missing",
            info.missing.iter().map(|fault| format!("{}: {}", frames(&fault.frames), fault.error)).collect(),
        );
        text
    })
}
