//! The command for weighted sums.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgGroup, Args};
use h5frames::export::{self, Format};
use h5frames::{
    Center, Error, ErrorKind, Follower, Numbers, Projection, Reduction, Result, Rings, Selection, Weights,
};

use crate::follow::{self, Follow};
use crate::options::{ForProjecting, Scan};
use crate::output::{self, Output};
use crate::progress;
use crate::sandbox::Access;

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Project {
    /// An image of booleans, floats or integer labels, or an array of (K, rows, columns), in a .npy or .tif file or
    /// FILE::/path; or SciPy's sparse matrix of (K, pixels) in a .npz file
    #[arg(long, value_name = "FILE", group = "what")]
    weights: Option<OsString>,
    /// The edges of rings in pixels, such as 0,40,50,90, or START:STOP:WIDTH
    #[arg(long, value_name = "EDGES", group = "what")]
    rings: Option<Rings>,
    /// The pixel that the rings lie about [default: the middle of the frame]
    #[arg(long, value_name = "ROW,COLUMN|beam|auto", conflicts_with = "weights")]
    center: Option<Center>,
    /// The mean is the sum divided by the weights of the valid pixels
    #[arg(long, value_name = "sum|mean", default_value = "sum")]
    op: Reduction,
    /// An image, such as the solid angle, that multiplies the weights in a mean's divisor
    #[arg(long, value_name = "FILE")]
    norm: Option<OsString>,
    /// A .npy, .tif, .raw or .png file, or - for .npy on standard output [default: print CSV]
    #[arg(short, long, value_name = "OUT", value_parser = output_path(), conflicts_with = "timeout")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    follow: Follow,
    #[command(flatten)]
    scan: Scan<ForProjecting>,
}

fn is_png(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"))
}

fn output_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match is_png(&path) || Format::of(&path).is_ok() {
        true => Ok(path),
        false => {
            Err(Error::new(ErrorKind::Request, "the formats are .npy, .tif, .raw and .png; CSV is printed"))
        }
    })
}

impl Project {
    pub fn run(&self) -> Result<()> {
        let own_inputs: Vec<OsString> = self.weights.iter().chain(&self.norm).cloned().collect();
        if let Some(timeout) = self.follow.timeout {
            let access = Access { inputs: own_inputs, ..Access::default() };
            return self.print_as_they_come(self.scan.follow(access, timeout)?);
        }
        let inputs = own_inputs.iter().map(OsString::as_os_str).chain(self.scan.options.request.inputs());
        let mut outputs = Output::create_all(self.output.as_deref(), inputs)?;
        let folders = outputs.iter().filter_map(Output::folder).collect();
        let stack = self.scan.open(Access { inputs: own_inputs, outputs: folders, ..Access::default() })?;

        let Some((path, out)) = self.output.as_ref().zip(outputs.first_mut()) else {
            return self.print(stack.select());
        };
        progress::shown(stack.select(), |selection| {
            let projection = self.projection(selection)?;
            match is_png(path) {
                true => export::write_projection_picture(selection, &projection, out.sink()),
                false => export::write_projection(selection, &projection, Format::of(path)?, out.sink()),
            }
        })?;
        Output::commit_all(outputs, |path| stack.has_opened(path))
    }

    fn print(&self, selection: Selection) -> Result<()> {
        // A table has one line for each frame in any case, but a shape that does not fit is still an error.
        selection.scan_shape()?;
        let projection = progress::shown(selection.clone(), |selection| self.projection(selection))?;
        let sums = progress::shown(selection.clone(), |selection| selection.project(&projection))?;
        let mut out = output::stdout()?;
        export::write_projection_header(&projection, &mut out)?;
        export::write_projection_rows(&selection.frame_numbers()?, &sums, &mut out)
    }

    fn print_as_they_come(&self, follower: Follower) -> Result<()> {
        let mut known = None;
        follow::print(follower, |frames, are_first, out| {
            let projection = match &known {
                Some(projection) => projection,
                None => known.insert(self.projection(frames)?),
            };
            if are_first {
                export::write_projection_header(projection, out)?;
            }
            export::write_projection_rows(&frames.frame_numbers()?, &frames.project(projection)?, out)
        })
    }

    fn projection(&self, selection: &Selection) -> Result<Projection> {
        let request = selection.request();
        let weights = match (&self.weights, &self.rings) {
            (Some(source), _) => Weights::read(source, request)?,
            (None, Some(rings)) => rings.clone().about(self.center.unwrap_or_default()).into(),
            (None, None) => unreachable!("the parser demands one of them"),
        };
        let norm = self.norm.as_ref().map(|source| Numbers::read(source, request)).transpose()?;
        selection.projection(weights, self.op, norm.as_ref())
    }
}
