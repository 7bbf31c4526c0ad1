//! The library's table of options as flags, and opening files with them.

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::Path;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use h5frames::{
    Error, ErrorKind, Follower, FrameStack, OpenOptions, OptionGroup, OptionKind, OptionSpec, Request,
    Result, Source,
};

use crate::sandbox::{self, Access};
use crate::wording::message;

const ACCESS_HEADING: &str = "Access";
const SANDBOX_HELP: &str = "Before parsing anything, give up reading files outside the permitted folders and writing them outside the output's. It does not cut off the network. Needs Landlock (Linux 6.2)";

/// Which of the options a command takes, beside those for access.
pub trait Subset {
    fn has(option: &OptionSpec) -> bool;
}

macro_rules! subsets {
    ($($name:ident: $option:ident => $has:expr;)+) => {$(
        pub struct $name;

        impl Subset for $name {
            fn has($option: &OptionSpec) -> bool {
                $has
            }
        }
    )+};
}

subsets! {
    ForListing: _option => false;
    ForDumping: option => matches!(option.name, "missing" | "dtype");
    ForDescribing: option => option.group == OptionGroup::Scan;
    ForChecking: option => option.group == OptionGroup::Scan || option.name == "frames";
    // Weights are in the stored frame's coordinates, and the rings have a centre of their own.
    ForProjecting: option => !matches!(
        option.name,
        "roi" | "size" | "center" | "pixels" | "bin" | "transpose" | "flip_ud" | "flip_lr" | "fftshift"
    );
    ForReading: _option => true;
}

/// The options that were given to one command.
pub struct Options<S> {
    pub request: Request,
    is_sandboxed: bool,
    subset: PhantomData<S>,
}

fn specs<S: Subset>() -> impl Iterator<Item = &'static OptionSpec> {
    Request::options().iter().filter(|option| option.group == OptionGroup::Access || S::has(option))
}

fn flag(option: &'static OptionSpec) -> Arg {
    let heading = match option.group {
        OptionGroup::Access => Some(ACCESS_HEADING),
        OptionGroup::Choice => Some("Frames and pixels"),
        OptionGroup::Preparation => Some("Preparation, in this order"),
        OptionGroup::Validity => Some("Invalid pixels"),
        _ => None,
    };
    let short = (option.name == "dataset").then_some('d');
    let flag = Arg::new(option.name)
        .long(option.name.replace('_', "-"))
        .short(short)
        .help(option.help)
        .help_heading(heading);
    let is_sound = |value: OsString| Request::new().set(option.name, &value).map(|()| value);
    match option.kind {
        OptionKind::Switch => flag.action(ArgAction::SetTrue),
        kind => flag
            .action(if kind == OptionKind::List { ArgAction::Append } else { ArgAction::Set })
            .value_name(option.form)
            .value_parser(OsStringValueParser::new().try_map(is_sound)),
    }
}

impl<S: Subset> Args for Options<S> {
    fn augment_args(command: Command) -> Command {
        let sandbox =
            Arg::new("sandbox").long("sandbox").action(ArgAction::SetTrue).help_heading(ACCESS_HEADING);
        command.args(specs::<S>().map(flag)).arg(sandbox.help(SANDBOX_HELP))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<S: Subset> FromArgMatches for Options<S> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let fill = || -> Result<Request> {
            let mut request = Request::new();
            for option in specs::<S>() {
                if option.kind != OptionKind::Switch {
                    let mut values = matches.get_many::<OsString>(option.name).into_iter().flatten();
                    values.try_for_each(|value| request.set(option.name, value))?;
                } else if matches.get_flag(option.name) {
                    request.set(option.name, "on")?;
                }
            }
            request.check()?;
            request.allow_maps();
            Ok(request)
        };
        let request = fill()
            .map_err(|error| clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message(&error)))?;
        Ok(Self { request, is_sandboxed: matches.get_flag("sandbox"), subset: PhantomData })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}

impl<S> Options<S> {
    /// Enters the sandbox, if one is asked for.
    pub fn options(&self, mut access: Access) -> Result<OpenOptions> {
        let options = OpenOptions::from(self.request.clone());
        if !self.is_sandboxed {
            return Ok(options);
        }
        access.inputs.extend(self.request.inputs().into_iter().map(OsString::from));
        access.scratch.extend(self.request.cache_folder().map(Into::into));
        // The share of the cores is in files that the sandbox hides.
        let threads = self.request.threads();
        sandbox::enter(&access, &options)?;
        Ok(options.threads(threads))
    }
}

/// The sources of a stack, and the options for it.
#[derive(Args)]
pub struct Scan<S: Subset> {
    /// FILE or FILE::/path; several are joined in order
    #[arg(value_name = "SOURCE", required = true)]
    sources: Vec<OsString>,
    #[command(flatten)]
    pub options: Options<S>,
}

impl<S: Subset> Scan<S> {
    pub fn open(&self, mut access: Access) -> Result<FrameStack> {
        // Patterns are expanded first, since a sandbox hides the folders that they pass through.
        let mut sources = Vec::new();
        for source in self.sources.iter().map(Source::parse) {
            let path = source.path.as_ref().map(|path| format!("::{path}")).unwrap_or_default();
            let with_path = |file: std::path::PathBuf| OsString::from_iter([file.as_os_str(), path.as_ref()]);
            sources.extend(source.files()?.into_iter().map(with_path));
        }
        access.inputs.extend(sources.iter().cloned());
        self.options.options(access)?.open_stack(sources)
    }

    pub fn follow(&self, access: Access, timeout: Duration) -> Result<Follower> {
        // Otherwise `--follow 5` would wait in vain for a file of that name.
        let is_time = |name: &&str| name.parse::<f64>().is_ok() && !Path::new(name).exists();
        if let Some(seconds) = self.sources.iter().filter_map(|source| source.to_str()).find(is_time) {
            let cause =
                format!("there is no file named {seconds}; to wait that long, write --follow={seconds}");
            return Err(Error::new(ErrorKind::Request, cause));
        }
        let access = Access { awaited: self.sources.clone(), ..access };
        self.options.options(access)?.follow(&self.sources, timeout)
    }
}
