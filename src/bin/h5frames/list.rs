//! What `ls` prints: one line or one JSON object for each link.

use std::io::{self, BufWriter, Write};

use h5frames::{Attribute, Chunk, Column, Dataset, Escaped, Link, Object, Result, export};
use serde_json::{Value, json};

use crate::arguments::Ls;
use crate::describe::safe_json;
use crate::sandbox::Access;
use crate::wording::message;

/// How many of an attribute's values are shown as text.
const SHOWN: usize = 16;
const BUFFER_BYTES: usize = 1 << 16;

pub fn run(arguments: &Ls) -> Result<()> {
    let access = Access { inputs: vec![arguments.file.clone().into()], ..Access::default() };
    let file = arguments.opening.options(access)?.open(&arguments.file)?;
    // A row can show an object that cannot be opened, but for the first one that is an error.
    let start = Ok(file.root()?.get(&arguments.path)?);
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, crate::output::stdout()?);
    let mut separator = "[\n";
    let mut print = |row: Row| -> Result<()> {
        if arguments.json {
            write!(out, "{separator}{}", safe_json(&row.json(arguments).to_string()))?;
            separator = ",\n";
        } else {
            row.write_text(&mut out)?;
        }
        Ok(())
    };
    if let Ok(Object::Group(group)) = &start {
        print(Row::new(group.path(), &start, arguments))?;
        group.walk(|entry| {
            let row = Row::new(&entry.path, &entry.object, arguments);
            print(Row { link: Some(&entry.link), same_as: entry.same_as.as_deref(), ..row })
        })?;
    } else {
        print(Row::new(&arguments.path, &start, arguments))?;
    }
    if arguments.json {
        out.write_all(b"\n]\n")?;
    }
    Ok(out.flush()?)
}

/// One line of the listing, with what is listed beneath it.
struct Row<'a> {
    path: &'a str,
    link: Option<&'a Link>,
    object: &'a Result<Object>,
    same_as: Option<&'a str>,
    attributes: Result<Vec<Attribute>>,
    chunks: Result<Vec<Chunk>>,
}

impl<'a> Row<'a> {
    fn new(path: &'a str, object: &'a Result<Object>, arguments: &Ls) -> Self {
        let attributes = match object {
            Ok(object) if arguments.attributes => object.attributes(),
            _ => Ok(Vec::new()),
        };
        let chunks = match object {
            Ok(Object::Dataset(dataset)) if arguments.chunks => dataset.chunks(),
            _ => Ok(Vec::new()),
        };
        Self { path, link: None, object, same_as: None, attributes, chunks }
    }

    fn errors(&self) -> impl Iterator<Item = &h5frames::Error> {
        self.attributes.as_ref().err().into_iter().chain(self.chunks.as_ref().err())
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write!(out, "{}", Escaped(self.path))?;
        if let Some(link) = self.link
            && let Some(path) = link.target_path()
        {
            let file = link.target_file().map(|file| format!("{}::", file.display())).unwrap_or_default();
            write!(out, " -> {}{}", Escaped(&file), Escaped(path))?;
        }
        writeln!(out, "  {}", Escaped(&self.summary()))?;
        for attribute in self.attributes.iter().flatten() {
            let unreadable = |_| format!("({:?} {})", attribute.shape(), attribute.datatype());
            let shown = shown_values(attribute).unwrap_or_else(unreadable);
            writeln!(out, "    @{} = {}", Escaped(attribute.name()), Escaped(&shown))?;
        }
        for Chunk { start, address, size, filter_mask, .. } in self.chunks.iter().flatten() {
            writeln!(out, "    chunk {start:?} address {address} size {size} mask {filter_mask:#x}")?;
        }
        for error in self.errors() {
            writeln!(out, "    cannot be listed: {}", message(error))?;
        }
        Ok(())
    }

    /// What the object is, in a few words.
    fn summary(&self) -> String {
        if let Some(other) = self.same_as {
            return format!("group, the same as {other}");
        }
        match self.object {
            Ok(Object::Dataset(dataset)) => {
                let mut words =
                    vec![format!("{:?} {} {}", dataset.shape(), dataset.datatype(), dataset.layout())];
                words.extend(dataset.chunk_shape().map(|shape| format!("{shape:?}")));
                words.extend(filters(dataset));
                words.join(" ")
            }
            Ok(Object::Datatype(datatype)) => format!("type {datatype}"),
            Ok(_) => "group".into(),
            Err(error) => format!("cannot be opened: {}", message(error)),
        }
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
        if let Some(link) = self.link
            && let Some(path) = link.target_path()
        {
            let file = link.target_file().map(|file| file.to_string_lossy().into_owned());
            row["target"] = json!({"file": file, "path": path});
        }
        if arguments.attributes {
            let attributes = self.attributes.iter().flatten();
            row["attributes"] =
                attributes.map(|attribute| (attribute.name(), all_values(attribute))).collect();
        }
        if arguments.chunks && row["chunk_shape"].is_array() {
            row["chunks"] = self.chunks.iter().flatten().map(chunk_json).collect();
        }
        if let Some(error) = self.errors().last() {
            row["error"] = message(error).into();
        }
        row
    }
}

fn filters(dataset: &Dataset) -> Vec<String> {
    dataset.filters().iter().map(ToString::to_string).collect()
}

fn chunk_json(Chunk { start, address, size, filter_mask, .. }: &Chunk) -> Value {
    json!({"start": start, "address": address, "size": size, "filter_mask": filter_mask})
}

/// An attribute's first values as text, and how many more it has.
fn shown_values(attribute: &Attribute) -> Result<String> {
    let shown = first_values(attribute, SHOWN)?;
    let count: u64 = attribute.shape().iter().product();
    Ok(match count.saturating_sub(SHOWN as u64) {
        0 => shown.to_string(),
        more => format!("{shown} and {more} more"),
    })
}

/// All of an attribute's values, or null if they cannot be read.
fn all_values(attribute: &Attribute) -> Value {
    first_values(attribute, usize::MAX).unwrap_or(Value::Null)
}

/// A scalar's one value, or else a flat list of at most `most` values.
fn first_values(attribute: &Attribute, most: usize) -> Result<Value> {
    // Booleans are listed as the integers that `dump` gives for them.
    let column = if attribute.datatype().is_boolean() {
        Column::Numbers(attribute.read_values(None)?)
    } else {
        attribute.read_column()?
    };
    let mut values = Vec::new();
    for index in 0..column.len().min(most) {
        let mut text = Vec::new();
        export::write_json(&column, index, attribute.file(), &mut text)?;
        values.push(serde_json::from_slice(&text).map_err(io::Error::from)?);
    }
    Ok(if attribute.shape().is_empty() { values.remove(0) } else { values.into() })
}
