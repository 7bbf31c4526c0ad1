//! The commands and their options, and the library calls that the options stand for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser, value_parser};
use h5frames::export::{self, Format};
use h5frames::{
    Center, Dataset, Dtype, Error, ErrorKind, FrameStack, Frames, Invalid, Io, Limits, Missing, OpenOptions,
    Reduction, Result, Selection, Source, Span,
};

use crate::sandbox::{self, Access};

/// Reads detector frames from HDF5 files, and decodes only the window that you ask for.
///
/// A SOURCE is FILE or FILE::/path, where the path names a dataset or a group to search in. Either may be a
/// quoted pattern. Coordinates are ROW,COLUMN from 0, and ranges leave out their end.
#[derive(Parser)]
#[command(name = "h5frames", version, max_term_width = 110)]
#[command(
    after_help = "Example:\n  h5frames read scan_master.h5 --size 128 --center beam --invalid zero --dtype float32 -o roi.npy"
)]
pub enum Command {
    /// Describe a scan: frames, type, codec, missing frames, geometry, mask and markers
    #[command(after_help = "Example:\n  h5frames info scan_master.h5")]
    Info {
        #[command(flatten)]
        sources: Sources,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write frames as an array of (frames, rows, columns)
    #[command(
        after_help = "Example:\n  h5frames read scan_master.h5 --size 256 --center beam --bin 2 --sqrt -o amplitudes.npy"
    )]
    Read {
        /// A .npy, .tif or .raw file, or - for .npy on standard output
        #[arg(short, long, value_name = "OUT", value_parser = array_path())]
        output: PathBuf,
        /// Also write which pixels are valid, as booleans
        #[arg(long, value_name = "FILE.npy")]
        valid_out: Option<PathBuf>,
        #[command(flatten)]
        scan: Scan,
    },
    /// Make one image of all the frames, leaving invalid pixels out
    #[command(after_help = "Example:\n  h5frames sum scan_master.h5 --op mean -o mean.tif")]
    Sum {
        /// A .npy, .tif or .raw file, or - for .npy on standard output
        #[arg(short, long, value_name = "OUT", value_parser = array_path())]
        output: PathBuf,
        /// Sums of integers are exact; the mean is over the frames in which a pixel is valid
        #[arg(long, value_name = "sum|mean|max", default_value = "sum")]
        op: Reduction,
        /// Also write which pixels are valid in any frame, as booleans
        #[arg(long, value_name = "FILE.npy")]
        valid_out: Option<PathBuf>,
        #[command(flatten)]
        scan: Scan,
    },
    /// Print each frame's total, maximum, pixel counts and centre of mass as CSV
    #[command(
        after_help = "Example:\n  h5frames stats scan_master.h5 --with /entry/sample/x --with /entry/sample/y"
    )]
    Stats {
        /// Add per-frame values from /path in the source, or from FILE::/path
        #[arg(long, value_name = "DATASET")]
        with: Vec<String>,
        #[command(flatten)]
        scan: Scan,
    },
    /// Write the values above a threshold as a matrix of frames by pixels, for scipy.sparse.load_npz
    #[command(after_help = "Example:\n  h5frames sparse scan_master.h5 --threshold 1 -o hits.npz")]
    Sparse {
        /// A .npz file, or - for standard output
        #[arg(short, long, value_name = "OUT.npz")]
        output: PathBuf,
        /// Keep the values above this
        #[arg(long, value_name = "T", default_value_t = 0.0, allow_negative_numbers = true)]
        threshold: f64,
        /// Write CSC, each pixel's time series, instead of CSR
        #[arg(long)]
        by_pixel: bool,
        /// Hold this much in memory, and the rest in temporary files beside the output
        #[arg(long, value_name = "MiB", default_value_t = 96)]
        memory: usize,
        #[command(flatten)]
        scan: Scan,
    },
    /// Draw the summed frames on a log scale, with invalid pixels in grey and any window in red
    #[command(
        after_help = "Example:\n  h5frames preview scan_master.h5 --size 256 --center beam -o preview.png"
    )]
    Preview {
        /// A .png file, or - for standard output
        #[arg(short, long, value_name = "OUT.png")]
        output: PathBuf,
        #[command(flatten)]
        scan: Scan,
    },
    /// Decode everything and list the missing and damaged frames; the status is 1 if there are any
    #[command(after_help = "Example:\n  h5frames check scan_master.h5")]
    Check {
        /// Check only these, such as 0:100:2,500,9:
        #[arg(long, value_name = "LIST")]
        frames: Option<Frames>,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        sources: Sources,
    },
    /// List a file's groups, datasets and links
    #[command(after_help = "Example:\n  h5frames ls scan_master.h5 /entry/instrument --attributes")]
    Ls(Ls),
    /// Print or write any dataset in its own shape
    #[command(after_help = "Example:\n  h5frames dump scan_master.h5 /entry/sample/x --slice 2:9")]
    Dump(Dump),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  h5frames completions bash")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn prints_text(&self) -> bool {
        matches!(
            self,
            Self::Info { .. }
                | Self::Stats { .. }
                | Self::Check { .. }
                | Self::Ls(_)
                | Self::Dump(Dump { output: None, .. })
                | Self::Completions { .. }
        )
    }
}

#[derive(Args)]
pub struct Ls {
    pub file: PathBuf,
    /// The group or dataset to start from
    #[arg(default_value = "/")]
    pub path: String,
    /// Show attributes
    #[arg(short, long, alias = "attrs")]
    pub attributes: bool,
    /// Show each chunk's coordinates, address, size and filter mask
    #[arg(long)]
    pub chunks: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub opening: Opening,
}

#[derive(Args)]
pub struct Dump {
    pub file: PathBuf,
    pub dataset: String,
    /// One range or index for each leading axis, such as 2:4,0:9:2,5
    #[arg(long, value_name = "RANGES")]
    pub slice: Option<Slice>,
    /// Read this field of a compound; repeat it for a field within that
    #[arg(long, value_name = "NAME")]
    pub field: Vec<String>,
    /// Convert to this NumPy type
    #[arg(long, value_name = "TYPE")]
    pub dtype: Option<Dtype>,
    /// Whether an absent virtual source is an error or reads as the fill value
    #[arg(long, value_name = "error|fill", default_value = "error")]
    pub missing: Missing,
    /// A .npy, .tif or .raw file, or - for .npy on standard output [default: print text]
    #[arg(short, long, value_name = "OUT", value_parser = array_path())]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub opening: Opening,
}

#[derive(Args)]
#[command(next_help_heading = "Access")]
pub struct Opening {
    /// How many threads to use [default: the cores that this process may use]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Memory maps or positional reads; auto maps local disks only
    #[arg(long, value_name = "auto|mmap|read", default_value = "auto")]
    io: Io,
    /// Let links and virtual sources lead into this folder, beyond their file's own
    #[arg(long, value_name = "DIR")]
    allow: Vec<PathBuf>,
    /// Change a limit, such as frame_pixels=1000000000
    #[arg(long, value_name = "NAME=N", value_parser = limit)]
    limit: Vec<(String, u64)>,
    /// Before parsing anything, give up reading files outside the permitted folders and writing them outside the
    /// output's. It does not cut off the network. Needs Landlock (Linux 6.2)
    #[arg(long)]
    sandbox: bool,
}

#[derive(Args)]
pub struct Sources {
    /// FILE or FILE::/path; several are joined in order
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<OsString>,
    /// Where the frames are, if not found: one path for all files, several for one, or one for each
    #[arg(short, long, value_name = "PATH")]
    dataset: Vec<String>,
    /// The channel of frames that have a channel axis
    #[arg(long, value_name = "NAME|INDEX")]
    channel: Option<String>,
    #[command(flatten)]
    opening: Opening,
}

#[derive(Args)]
pub struct Scan {
    #[command(flatten)]
    sources: Sources,

    /// Ranges and single frames in any order, such as 0:100:2,500,9:
    #[arg(long, value_name = "LIST", help_heading = CHOOSING)]
    frames: Option<Frames>,
    /// Only part K, from 0, of N near-equal parts of those
    #[arg(long, value_name = "K/N", value_parser = shard, help_heading = CHOOSING)]
    shard: Option<[u64; 2]>,
    /// What to do with frames whose data are absent
    #[arg(long, value_name = "error|skip|fill", default_value = "error", help_heading = CHOOSING)]
    missing: Missing,
    /// A rectangle inside the frame, such as 5:60,70:75
    #[arg(long, value_name = "ROWS,COLUMNS", value_parser = rectangle, conflicts_with = "size", help_heading = CHOOSING)]
    roi: Option<Slice>,
    /// A window that starts at center - size // 2, and is zero outside the frame
    #[arg(long, value_name = "N|ROWSxCOLUMNS", value_parser = size, help_heading = CHOOSING)]
    size: Option<[u64; 2]>,
    /// The window's centre: a pixel, the file's beam centre, or the centre of mass [default: the middle]
    #[arg(long, value_name = "ROW,COLUMN|beam|auto", requires = "size", help_heading = CHOOSING)]
    center: Option<Center>,

    /// Sum squares of N x N pixels
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..), help_heading = PREPARING)]
    bin: u64,
    /// Sum every N consecutive frames
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u64).range(1..), help_heading = PREPARING)]
    sum_frames: u64,
    /// Swap rows and columns
    #[arg(long, help_heading = PREPARING)]
    transpose: bool,
    /// Reverse the rows
    #[arg(long, help_heading = PREPARING)]
    flip_ud: bool,
    /// Reverse the columns
    #[arg(long, help_heading = PREPARING)]
    flip_lr: bool,
    /// Take the square root
    #[arg(long, help_heading = PREPARING)]
    sqrt: bool,
    /// Move the centre to the first pixel, as numpy.fft.fftshift does
    #[arg(long, help_heading = PREPARING)]
    fftshift: bool,
    /// The NumPy type of the output [default: the stored type]
    #[arg(long, value_name = "TYPE", help_heading = PREPARING)]
    dtype: Option<Dtype>,
    /// Keep the prepared frames in this folder, and reuse them while the sources are unchanged
    #[arg(long, value_name = "DIR", help_heading = PREPARING)]
    cache: Option<PathBuf>,

    /// Overwrite invalid pixels in the output
    #[arg(long, value_name = "zero|nan", help_heading = MASKING)]
    invalid: Option<Invalid>,
    /// Also invalid where this .npy, .tif or FILE::/path is not zero
    #[arg(long, value_name = "FILE", help_heading = MASKING)]
    pub mask: Option<OsString>,
    /// In that mask, 1 means good
    #[arg(long, requires = "mask", help_heading = MASKING)]
    invert_mask: bool,
    /// Ignore the file's pixel_mask
    #[arg(long, help_heading = MASKING)]
    no_file_mask: bool,
    /// Whether type maxima and negative values mark invalid pixels [default: as info says]
    #[arg(long, value_name = "on|off", value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, help_heading = MASKING)]
    markers: Option<bool>,
}

const CHOOSING: &str = "Frames and pixels";
const PREPARING: &str = "Preparation, in this order";
const MASKING: &str = "Invalid pixels";

impl Opening {
    /// Enters the sandbox, if one is asked for.
    pub fn options(&self, access: Access) -> Result<OpenOptions> {
        let mut limits = Limits::default();
        self.limit.iter().try_for_each(|(name, value)| limits.set(name, *value))?;
        let options =
            self.allow.iter().fold(OpenOptions::new().io(self.io).limits(limits), OpenOptions::allow);
        if !self.sandbox {
            return Ok(options.threads(self.threads.unwrap_or(0)));
        }
        // The share of the cores is in files that the sandbox hides.
        let threads = self
            .threads
            .filter(|&threads| threads > 0)
            .or(std::thread::available_parallelism().ok().map(usize::from));
        sandbox::enter(&access, &options)?;
        Ok(options.threads(threads.unwrap_or(1)))
    }
}

impl Sources {
    pub fn open(&self, mut access: Access) -> Result<(FrameStack, OpenOptions)> {
        // Patterns are expanded first, since a sandbox hides the folders that they pass through.
        let mut sources = Vec::new();
        for source in self.sources.iter().map(Source::parse) {
            let path = source.path.as_ref().map(|path| format!("::{path}")).unwrap_or_default();
            sources.extend(
                source
                    .files()?
                    .into_iter()
                    .map(|file| [file.as_os_str(), path.as_ref()].into_iter().collect::<OsString>()),
            );
        }
        access.inputs.extend(sources.iter().cloned());
        let options = self.opening.options(access)?;
        let stack = self
            .channel
            .iter()
            .fold(self.dataset.iter().fold(options.clone(), OpenOptions::dataset), OpenOptions::channel);
        Ok((stack.open_stack(sources)?, options))
    }
}

impl Scan {
    pub fn select(&self, mut access: Access) -> Result<Selection> {
        access.inputs.extend(self.mask.clone());
        access.scratch.extend(self.cache.clone());
        let (stack, options) = self.sources.open(access)?;
        let mut selection =
            stack.select().missing(self.missing).bin(self.bin).sum_frames(self.sum_frames).sqrt(self.sqrt);
        selection = selection
            .transpose(self.transpose)
            .flip_ud(self.flip_ud)
            .flip_lr(self.flip_lr)
            .fftshift(self.fftshift);
        selection = selection.invalid(self.invalid.unwrap_or_default()).file_mask(!self.no_file_mask);
        selection = self.frames.iter().cloned().fold(selection, Selection::frames);
        selection =
            self.shard.iter().fold(selection, |selection, &[index, count]| selection.shard(index, count));
        selection = self
            .size
            .iter()
            .fold(selection, |selection, &size| selection.window(self.center.unwrap_or_default(), size));
        selection = self.dtype.into_iter().fold(selection, Selection::dtype);
        selection = self.markers.into_iter().fold(selection, Selection::markers);
        selection = self.cache.iter().fold(selection, Selection::cache);
        if let Some(roi) = &self.roi {
            let spans = roi.spans(&stack.frame_shape(), ["rows", "columns"].map(String::from).into_iter())?;
            selection = selection.roi(spans[0], spans[1]);
        }
        if let Some(mask) = &self.mask {
            selection = selection
                .mask(export::read_mask(mask, &options)?.mapv_into(|is_set| is_set != self.invert_mask));
        }
        Ok(selection)
    }
}

/// One range for each leading axis, and whether it was a single index, which drops its axis as in NumPy.
#[derive(Clone, Default)]
pub struct Slice(Vec<(Frames, bool)>);

impl FromStr for Slice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.split(',').map(|axis| Ok((axis.parse()?, !axis.contains(':')))).collect::<Result<_>>().map(Self)
    }
}

impl Slice {
    fn spans(&self, shape: &[u64], names: impl Iterator<Item = String>) -> Result<Vec<Span>> {
        let lens = shape.iter().copied().chain(std::iter::repeat(u64::MAX));
        let span = |(((range, _), len), name): ((&(Frames, bool), u64), String)| match range.spans(len) {
            Ok(spans) => Ok(spans[0]),
            Err(error) => Err(Error::new(error.kind(), format!("{name}: {}", error.reason()))),
        };
        self.0.iter().zip(lens).zip(names).map(span).collect()
    }

    /// The spans, and the shape of the result.
    pub fn apply(&self, dataset: &Dataset) -> Result<(Vec<Span>, Vec<u64>)> {
        let names = (0..).map(|axis| format!("axis {axis} of {}", dataset.path()));
        let spans =
            self.spans(dataset.shape(), names).map_err(|error| error.in_file(dataset.file().path()))?;
        let is_kept = |axis: &usize| self.0.get(*axis).is_none_or(|(_, is_index)| !is_index);
        let shape = dataset.slice_shape(&spans)?;
        Ok((spans, (0..shape.len()).filter(is_kept).map(|axis| shape[axis]).collect()))
    }
}

fn wrong(expected: &str) -> Error {
    Error::new(ErrorKind::Request, format!("expected {expected}"))
}

fn array_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| Format::of(&path).map(|_| path))
}

fn numbers(first: &str, second: &str) -> Option<[u64; 2]> {
    Some([first.trim().parse().ok()?, second.trim().parse().ok()?])
}

fn size(text: &str) -> Result<[u64; 2]> {
    let (rows, columns) = text.split_once(['x', 'X', ',']).unwrap_or((text, text));
    numbers(rows, columns)
        .filter(|size| !size.contains(&0))
        .ok_or_else(|| wrong("a size from 1 on, such as 256 or 256x128"))
}

fn shard(text: &str) -> Result<[u64; 2]> {
    let shard = text.split_once('/').and_then(|(index, count)| numbers(index, count));
    shard.filter(|[index, count]| index < count).ok_or_else(|| wrong("K/N with K from 0 to N - 1"))
}

fn rectangle(text: &str) -> Result<Slice> {
    Some(text.parse::<Slice>()?)
        .filter(|slice| slice.0.len() == 2)
        .ok_or_else(|| wrong("rows and columns, such as 5:60,70:75"))
}

fn limit(text: &str) -> Result<(String, u64)> {
    let (name, value) = text
        .split_once('=')
        .and_then(|(name, value)| Some((name, value.parse().ok()?)))
        .ok_or_else(|| wrong("NAME=N"))?;
    Limits::default().set(name, value).map(|()| (name.into(), value))
}
