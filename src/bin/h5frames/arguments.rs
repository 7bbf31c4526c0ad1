//! The commands, and the arguments that are their own. The options that they share come from the library's table.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Args, Parser};
use h5frames::Reduction;
use h5frames::export::Format;

use crate::options::{ForChecking, ForDescribing, ForDumping, ForListing, ForReading, Options, Scan};
use crate::project::Project;
use crate::slice::Slice;
use crate::stats::Stats;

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
        scan: Scan<ForDescribing>,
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
        scan: Scan<ForReading>,
    },
    /// Make one image of all the frames, leaving invalid pixels out
    #[command(after_help = "Example:\n  h5frames sum scan_master.h5 --op mean -o mean.tif")]
    Sum {
        /// A .npy, .tif or .raw file, or - for .npy on standard output
        #[arg(short, long, value_name = "OUT", value_parser = array_path())]
        output: PathBuf,
        /// Sums of integers are exact; the mean and the variance are over the frames in which a pixel is valid
        #[arg(long, value_name = "sum|mean|max|var", default_value = "sum")]
        op: Reduction,
        /// Also write which pixels are valid in any frame, as booleans
        #[arg(long, value_name = "FILE.npy")]
        valid_out: Option<PathBuf>,
        #[command(flatten)]
        scan: Scan<ForReading>,
    },
    /// Print each frame's total, maximum, pixel counts and centre of mass as CSV
    #[command(
        after_help = "Example:\n  h5frames stats scan_master.h5 --with /entry/sample/x --with /entry/sample/y"
    )]
    Stats(Stats),
    /// Make a few weighted sums of each frame: rings, labelled regions, virtual detectors or a sparse matrix
    #[command(
        after_help = "Example:\n  h5frames project scan_master.h5 --rings 0:400:20 --center beam --op mean"
    )]
    Project(Project),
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
        scan: Scan<ForReading>,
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
        scan: Scan<ForReading>,
    },
    /// Decode everything and list the missing, damaged and blank frames; the first two make the status 1
    #[command(after_help = "Example:\n  h5frames check scan_master.h5")]
    Check {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        scan: Scan<ForChecking>,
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
    /// Whether its result is text on standard output, of which a reader may want only the start.
    pub fn prints_text(&self) -> bool {
        matches!(
            self,
            Self::Info { .. }
                | Self::Stats(_)
                | Self::Project(Project { output: None, .. })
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
    pub opening: Options<ForListing>,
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
    /// A .npy, .tif or .raw file, or - for .npy on standard output [default: print text]
    #[arg(short, long, value_name = "OUT", value_parser = array_path())]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub opening: Options<ForDumping>,
}

fn array_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| Format::of(&path).map(|_| path))
}
