//! The one table of options: their names, their help, and how their text is parsed.

use std::ffi::OsStr;
use std::str::FromStr;

use super::array_input::ArrayInput;
use super::fields::Request;
use super::frames::Frames;
use crate::buffer::Values;
use crate::error::{Error, Result, bail, error};
use crate::scan::AxisOrder;

/// One option of a [`Request`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct OptionSpec {
    /// Its name, with underscores between its words.
    pub name: &'static str,
    /// What it bears on.
    pub group: OptionGroup,
    /// What it takes.
    pub kind: OptionKind,
    /// The form of its value, such as `ROWS,COLUMNS`; empty for a switch.
    pub form: &'static str,
    /// What it does, in one line.
    pub help: &'static str,
    setter: Setter,
}

/// What an option bears on. The first two take effect when files are opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionGroup {
    /// How files are reached.
    Access,
    /// Which of a file's values are the frames.
    Scan,
    /// Which frames and pixels are read.
    Choice,
    /// What is done to them.
    Preparation,
    /// Which pixels are invalid, and what becomes of them.
    Validity,
}

/// What an option takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OptionKind {
    /// `on` or `off`, of which a command line need not write the first.
    Switch,
    /// One value.
    Value,
    /// One more value each time that it is set.
    List,
    /// The name of a file that holds an array, or with [`Request::set_array`] the array itself.
    Array,
}

#[derive(Clone, Copy, Debug)]
enum Setter {
    Switch(fn(&mut Request) -> &mut bool),
    Text(fn(&mut Request, &str) -> Result<()>),
    /// A file's name need not be UTF-8.
    Path(fn(&mut Request, &OsStr)),
    Array(fn(&mut Request) -> &mut Option<ArrayInput>),
}

use OptionGroup::{Access, Choice, Preparation, Scan, Validity};
use Setter::{Array, Path, Switch, Text};

#[rustfmt::skip]
const OPTIONS: &[OptionSpec] = &[
    option(Scan, "dataset", "PATH", "Where the frames are, if not found: one path for all files, several for one, or one for each",
        Text(|request, text| push(&mut request.scan.datasets, text.into()))).repeated(),
    option(Scan, "channel", "NAME|INDEX", "The channel of frames that have a channel axis",
        Text(|request, text| put(&mut request.scan.channel, Some(text.into())))),
    option(Scan, "axes", "LETTERS", "What each axis is, such as fcyx: f frame, c channel, m module, y row, x column [default: as info says]",
        Text(|request, text| put(&mut request.scan.axes, Some(text.parse::<AxisOrder>()?.to_string())))),

    option(Choice, "frames", "LIST", "Ranges and single frames in any order, such as 0:100:2,500,9:; or projections, darks or flats",
        Text(|request, text| put(&mut request.frames, text.parse()?))),
    option(Choice, "shard", "K/N", "Only part K, from 0, of N near-equal parts of those",
        Text(|request, text| put(&mut request.shard, pair(text, &['/', ','], "K/N")?))),
    option(Choice, "missing", "error|skip|fill", "What to do with frames whose data are absent [default: error]",
        Text(|request, text| put(&mut request.missing, text.parse()?))),
    option(Choice, "scan_shape", "AxB|file", "Give the frame axis of a whole scan's result this shape, or that of the dataset's leading axes",
        Text(|request, text| put(&mut request.scan_shape, Some(text.parse()?)))),
    option(Choice, "roi", "ROWS,COLUMNS", "A rectangle inside the frame, such as 5:60,70:75",
        Text(|request, text| put(&mut request.roi, Some(pair(text, &[','], "rows and columns, such as 5:60,70:75")?)))),
    option(Choice, "size", "N|ROWSxCOLUMNS", "A window that starts at center - size // 2, and is zero outside the frame",
        Text(|request, text| put(&mut request.size, Some(size(text)?)))),
    option(Choice, "center", "ROW,COLUMN|beam|auto", "The window's centre: a pixel, the file's beam centre, or the centre of mass [default: the middle]",
        Text(|request, text| put(&mut request.center, Some(text.parse()?)))),
    option(Choice, "pixels", "MASK", "Read only the pixels where this .npy, .tif or FILE::/path is not zero, as (frames, n)",
        Array(|request| &mut request.pixels)),

    option(Preparation, "dark", "IMAGE|SOURCE|auto", "Subtract this .npy or .tif, the mean of this source, or that of the scan's own dark frames",
        Array(|request| &mut request.dark)),
    option(Preparation, "flat", "IMAGE|SOURCE|auto", "Divide by this image, less the dark one",
        Array(|request| &mut request.flat)),
    option(Preparation, "bin", "N", "Sum squares of N x N pixels",
        Text(|request, text| put(&mut request.bin, number(text)?))),
    option(Preparation, "sum_frames", "N", "Sum every N consecutive frames",
        Text(|request, text| put(&mut request.sum_frames, number(text)?))),
    option(Preparation, "transpose", "", "Swap rows and columns",
        Switch(|request| &mut request.orientation.transpose)),
    option(Preparation, "flip_ud", "", "Reverse the rows",
        Switch(|request| &mut request.orientation.flips[0])),
    option(Preparation, "flip_lr", "", "Reverse the columns",
        Switch(|request| &mut request.orientation.flips[1])),
    option(Preparation, "sqrt", "", "Take the square root",
        Switch(|request| &mut request.sqrt)),
    option(Preparation, "fftshift", "", "Move the centre to the first pixel, as numpy.fft.fftshift does",
        Switch(|request| &mut request.orientation.fftshift)),
    option(Preparation, "dtype", "TYPE", "The NumPy type of the output [default: the stored type, or a wider one for what is computed]",
        Text(|request, text| put(&mut request.dtype, Some(text.parse()?)))),
    option(Preparation, "cache", "DIR", "Keep the prepared frames in this folder, and reuse them while the sources are unchanged",
        Path(|request, path| request.cache = Some(path.into()))),

    option(Validity, "invalid", "zero|nan", "Overwrite invalid pixels in the output",
        Text(|request, text| put(&mut request.invalid, text.parse()?))),
    option(Validity, "mask", "FILE", "Also invalid where this .npy, .tif or FILE::/path is not zero",
        Array(|request| &mut request.mask)),
    option(Validity, "invert_mask", "", "In that mask, 1 means good",
        Switch(|request| &mut request.invert_mask)),
    option(Validity, "no_file_mask", "", "Ignore the file's masks",
        Switch(|request| &mut request.no_file_mask)),
    option(Validity, "markers", "on|off", "Whether type maxima and negative values mark invalid pixels [default: as info says]",
        Text(|request, text| put(&mut request.markers, Some(boolean(text)?)))),
    option(Validity, "keep_overloads", "", "Values above the detector's saturation_value stay valid",
        Switch(|request| &mut request.keep_overloads)),

    option(Access, "threads", "N", "How many threads decode [default: the cores that this process may use]",
        Text(|request, text| put(&mut request.access.threads, number(text)?))),
    option(Access, "io", "auto|mmap|read", "Memory maps or positional reads [default: auto]",
        Text(|request, text| put(&mut request.access.io, text.parse()?))),
    option(Access, "allow", "DIR", "Let links and virtual sources lead into this folder, beyond their file's own",
        Path(|request, path| request.access.allowed.push(path.into()))).repeated(),
    option(Access, "limit", "NAME=N", "Change a limit, such as frame_pixels=1000000000",
        Text(limit)).repeated(),
];

const fn option(
    group: OptionGroup,
    name: &'static str,
    form: &'static str,
    help: &'static str,
    setter: Setter,
) -> OptionSpec {
    let kind = match setter {
        Switch(_) => OptionKind::Switch,
        Text(_) | Path(_) => OptionKind::Value,
        Array(_) => OptionKind::Array,
    };
    OptionSpec { name, group, kind, form, help, setter }
}

impl OptionSpec {
    const fn repeated(self) -> Self {
        Self { kind: OptionKind::List, ..self }
    }

    /// Whether its value names a file or a folder, and so may be relative to the working directory.
    pub fn is_path(&self) -> bool {
        matches!(self.setter, Path(_) | Array(_))
    }
}

impl Request {
    /// Every option, in the order of the manual.
    pub fn options() -> &'static [OptionSpec] {
        OPTIONS
    }

    /// Sets an option from its text, which is spelt as on the command line.
    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) -> Result<()> {
        let value = value.as_ref();
        let text = || value.to_str().ok_or_else(|| error!(Request, "the value is not UTF-8"));
        let mut apply = |setter: Setter| match setter {
            Switch(field) => put(field(self), boolean(text()?)?),
            Text(set) => set(self, text()?),
            Path(set) => {
                set(self, value);
                Ok(())
            }
            Array(field) => put(field(self), Some(ArrayInput::File(value.into()))),
        };
        apply(spec(name)?.setter).map_err(|error| {
            let names_the_option = error.reason().starts_with(name);
            if names_the_option { error } else { error!(Request, "{name}: {}", error.reason()) }
        })
    }

    /// Gives an option of the kind [`OptionKind::Array`] its values.
    pub fn set_array(&mut self, name: &str, values: Values) -> Result<()> {
        let Array(field) = spec(name)?.setter else { bail!(Request, "{name} does not take an array") };
        put(field(self), Some(ArrayInput::Memory(values.into())))
    }

    /// Sets the option `frames`, for lists that are too long to be worth writing as text.
    pub fn set_frames(&mut self, frames: impl Into<Frames>) {
        self.frames = frames.into();
    }
}

fn spec(name: &str) -> Result<&'static OptionSpec> {
    OPTIONS.iter().find(|option| option.name == name).ok_or_else(|| {
        let names: Vec<_> = OPTIONS.iter().map(|option| option.name).collect();
        error!(Request, "there is no option {name:?}; the options are {}", names.join(", "))
    })
}

/// Assigns and succeeds, so that a setter in the table can be one expression.
fn put<T>(field: &mut T, value: T) -> Result<()> {
    *field = value;
    Ok(())
}

fn push<T>(list: &mut Vec<T>, value: T) -> Result<()> {
    list.push(value);
    Ok(())
}

fn expected(form: &str, text: &str) -> Error {
    error!(Request, "expected {form}, not {text:?}")
}

fn number<T: FromStr>(text: &str) -> Result<T> {
    text.trim().parse().map_err(|_| expected("a whole number from 0", text))
}

fn boolean(text: &str) -> Result<bool> {
    match text.to_lowercase().as_str() {
        "on" | "yes" | "y" | "true" | "t" | "1" => Ok(true),
        "off" | "no" | "n" | "false" | "f" | "0" => Ok(false),
        _ => Err(expected("on or off", text)),
    }
}

fn pair<T: FromStr>(text: &str, separators: &[char], form: &str) -> Result<[T; 2]> {
    let parse =
        |(first, second): (&str, &str)| Some([first.trim().parse().ok()?, second.trim().parse().ok()?]);
    text.split_once(separators).and_then(parse).ok_or_else(|| expected(form, text))
}

fn size(text: &str) -> Result<[u64; 2]> {
    let square = number(text).map(|side| [side, side]);
    square.or_else(|_| pair(text, &['x', 'X', ','], "a size such as 256 or 256x128"))
}

fn limit(request: &mut Request, text: &str) -> Result<()> {
    let (name, value) = text.split_once('=').ok_or_else(|| expected("NAME=N", text))?;
    request.access.limits.set(name, number(value)?)
}
