//! What `ls` prints: one line or one JSON object for each link.

use std::io::{BufWriter, Write};

use crate::wording::message;
use h5frames::{Attribute, Chunk, Dataset, Escaped, Link, Object, Result};
use serde_json::{Value, json};

use crate::arguments::Ls;
use crate::describe::safe_json;
use crate::sandbox::Access;

/// How many of an attribute's values are shown as text.
const SHOWN: usize = 16;

/// One line of the listing, with what is listed beneath it.
struct Row<'a> {
    path: &'a str,
    link: Option<&'a Link>,
    object: &'a Result<Object>,
    same_as: Option<&'a str>,
    attributes: Result<Vec<Attribute>>,
    chunks: Result<Vec<Chunk>>,
}

pub fn run(arguments: &Ls) -> Result<()> {
    let access = Access { inputs: vec![arguments.file.clone().into()], ..Access::default() };
    let start = Ok(arguments.opening.options(access)?.open(&arguments.file)?.root()?.get(&arguments.path)?);
    let mut out = BufWriter::with_capacity(1 << 16, crate::output::stdout()?);
    let mut separator = "[\n";
    let mut print = |path: &str, link: Option<&Link>, object: &Result<Object>, same_as: Option<&str>| {
        let attributes = match object {
            Ok(Object::Group(group)) if arguments.attributes => group.attributes(),
            Ok(Object::Dataset(dataset)) if arguments.attributes => dataset.attributes(),
            _ => Ok(Vec::new()),
        };
        let chunks = if let (Ok(Object::Dataset(dataset)), true) = (object, arguments.chunks) {
            dataset.chunks()
        } else {
            Ok(Vec::new())
        };
        let row = Row { path, link, object, same_as, attributes, chunks };
        Ok(match arguments.json {
            true => write!(
                out,
                "{}{}",
                std::mem::replace(&mut separator, ",\n"),
                safe_json(&row.json(arguments).to_string())
            ),
            false => row.write_text(&mut out),
        }?)
    };
    match &start {
        Ok(Object::Group(group)) => {
            print(group.path(), None, &start, None)?;
            group.walk(|entry| {
                print(&entry.path, Some(&entry.link), &entry.object, entry.same_as.as_deref())
            })?;
        }
        _ => print(&arguments.path, None, &start, None)?,
    }
    out.write_all(if arguments.json { b"\n]\n" } else { b"" })?;
    Ok(out.flush()?)
}

fn filters(dataset: &Dataset) -> Vec<String> {
    dataset.filters().iter().map(ToString::to_string).collect()
}

/// Numbers that JSON has stay numbers, and all else becomes text.
fn values(attribute: &Attribute) -> Result<Vec<Value>> {
    if attribute.datatype().is_string() {
        return Ok(attribute.read_strings()?.into_iter().map(Value::from).collect());
    }
    Ok(attribute.read_values(None)?.texts().map(|text| text.parse().unwrap_or(Value::String(text))).collect())
}

impl Row<'_> {
    fn write_text(&self, out: &mut impl Write) -> std::io::Result<()> {
        write!(out, "{}", Escaped(self.path))?;
        if let Some((link, path)) = self.link.and_then(|link| Some((link, link.target_path()?))) {
            let file = link.target_file().map(|file| format!("{}::", file.display())).unwrap_or_default();
            write!(out, " -> {}{}", Escaped(&file), Escaped(path))?;
        }
        match (self.object, self.same_as) {
            (_, Some(other)) => write!(out, "  group, the same as {}", Escaped(other)),
            (Ok(Object::Dataset(dataset)), _) => {
                write!(
                    out,
                    "  {:?} {} {}",
                    dataset.shape(),
                    Escaped(&dataset.datatype().to_string()),
                    dataset.layout()
                )?;
                dataset.chunk_shape().iter().try_for_each(|shape| write!(out, " {shape:?}"))?;
                filters(dataset).iter().try_for_each(|filter| write!(out, " {}", Escaped(filter)))
            }
            (Ok(Object::Datatype(datatype)), _) => write!(out, "  type {}", Escaped(&datatype.to_string())),
            (Ok(_), _) => write!(out, "  group"),
            (Err(error), _) => write!(out, "  cannot be opened: {}", message(error)),
        }?;
        writeln!(out)?;
        for attribute in self.attributes.iter().flatten() {
            let shown = match values(attribute) {
                Ok(values) if attribute.shape().is_empty() => values.iter().map(Value::to_string).collect(),
                Ok(values) if values.len() > SHOWN => {
                    format!("{} and {} more", json!(values[..SHOWN]), values.len() - SHOWN)
                }
                Ok(values) => json!(values).to_string(),
                Err(_) => format!("({:?} {})", attribute.shape(), attribute.datatype()),
            };
            writeln!(out, "    @{} = {}", Escaped(attribute.name()), Escaped(&shown))?;
        }
        for Chunk { start, address, size, filter_mask, .. } in self.chunks.iter().flatten() {
            writeln!(out, "    chunk {start:?} address {address} size {size} mask {filter_mask:#x}")?;
        }
        self.errors().try_for_each(|error| writeln!(out, "    cannot be listed: {}", message(error)))
    }

    fn errors(&self) -> impl Iterator<Item = &h5frames::Error> {
        self.attributes.as_ref().err().into_iter().chain(self.chunks.as_ref().err())
    }

    fn json(&self, arguments: &Ls) -> Value {
        let mut row = match self.object {
            Ok(Object::Dataset(dataset)) => json!({
                "path": self.path,
                "kind": "dataset",
                "shape": dataset.shape(),
                "max_shape": dataset.max_shape(),
                "dtype": dataset.datatype().to_string(),
                "layout": dataset.layout().to_string(),
                "chunk_shape": dataset.chunk_shape(),
                "filters": filters(dataset),
            }),
            Ok(Object::Datatype(datatype)) => {
                json!({"path": self.path, "kind": "datatype", "dtype": datatype.to_string()})
            }
            Ok(_) => json!({"path": self.path, "kind": "group", "same_as": self.same_as}),
            Err(error) => json!({"path": self.path, "kind": null, "error": message(error)}),
        };
        if let Some((link, path)) = self.link.and_then(|link| Some((link, link.target_path()?))) {
            row["target"] = json!({"file": link.target_file().map(|file| file.to_string_lossy().into_owned()), "path": path});
        }
        if arguments.attributes {
            let value = |attribute: &Attribute| {
                values(attribute).map_or(Value::Null, |mut values| {
                    if attribute.shape().is_empty() { values.remove(0) } else { values.into() }
                })
            };
            row["attributes"] = self
                .attributes
                .iter()
                .flatten()
                .map(|attribute| (attribute.name(), value(attribute)))
                .collect();
        }
        if arguments.chunks && row["chunk_shape"].is_array() {
            let chunk = |chunk: &Chunk| json!({"start": chunk.start, "address": chunk.address, "size": chunk.size, "filter_mask": chunk.filter_mask});
            row["chunks"] = self.chunks.iter().flatten().map(chunk).collect();
        }
        self.errors().for_each(|error| row["error"] = message(error).into());
        row
    }
}
