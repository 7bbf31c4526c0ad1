//! Giving up, through Landlock, all access that a command does not need.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use h5frames::{Error, ErrorKind, OpenOptions, Result};

/// What a command needs.
#[derive(Default)]
pub struct Access {
    /// Sources, whose permitted folders can be read.
    pub inputs: Vec<OsString>,
    /// Folders in which outputs, which are open already, get their names.
    pub outputs: Vec<PathBuf>,
    /// Folders for files that are written and read back.
    pub scratch: Vec<PathBuf>,
}

static IS_ENTERED: AtomicBool = AtomicBool::new(false);

/// What to add to the message of an error that the sandbox may have caused.
pub fn hint(error: &Error) -> &'static str {
    let is_denied =
        error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
    match is_denied && IS_ENTERED.load(Relaxed) {
        true => "; with --sandbox, a symbolic link to another folder needs --allow for that folder",
        false => "",
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("--sandbox needs Landlock, from Linux 5.13 on, and cannot have it: {cause}"),
    )
}

#[cfg(target_os = "linux")]
pub fn enter(access: &Access, options: &OpenOptions) -> Result<()> {
    use landlock::{
        ABI, Access as _, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
        Scope, path_beneath_rules,
    };

    let mut readable = std::collections::BTreeSet::new();
    for file in
        access.inputs.iter().map(|input| h5frames::Source::parse(input).file).filter(|file| file.is_file())
    {
        readable.extend(options.permitted_folders(file)?);
    }
    for folder in &access.scratch {
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    }
    let rename = AccessFs::MakeReg | AccessFs::RemoveFile;
    // Without /proc, an older kernel can name an output only by copying it.
    let name =
        if std::path::Path::new("/proc/self/fd").exists() { rename } else { rename | AccessFs::WriteFile };
    let restrict = || {
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V6))?
            .handle_access(AccessNet::from_all(ABI::V6))?;
        (ruleset.scope(Scope::from_all(ABI::V6))?.create()?)
            .add_rules(path_beneath_rules(&readable, AccessFs::ReadFile))?
            .add_rules(path_beneath_rules(&access.outputs, name))?
            .add_rules(path_beneath_rules(
                &access.scratch,
                rename | AccessFs::ReadFile | AccessFs::WriteFile,
            ))?
            .restrict_self()
    };
    match restrict().map_err(unavailable)?.ruleset {
        RulesetStatus::NotEnforced => {
            Err(unavailable("the kernel lacks it, has it turned off, or a container forbids it"))
        }
        _ => {
            IS_ENTERED.store(true, Relaxed);
            Ok(())
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub fn enter(
    Access { inputs: _inputs, outputs: _outputs, scratch: _scratch }: &Access,
    _: &OpenOptions,
) -> Result<()> {
    Err(unavailable("this is not Linux"))
}
