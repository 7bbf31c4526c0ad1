//! Giving up, through Landlock, the access to files that a command does not need.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use h5frames::{Error, ErrorKind, OpenOptions, Result};

/// The access to files that a command needs.
#[derive(Default)]
pub struct Access {
    /// The permitted folders of these sources are read.
    pub inputs: Vec<OsString>,
    /// So are those of these sources, which need not exist yet.
    pub awaited: Vec<OsString>,
    /// Outputs, which are open already, get their names in these folders.
    pub outputs: Vec<PathBuf>,
    /// Temporary files are written and read back in these folders.
    pub scratch: Vec<PathBuf>,
}

static IS_ENTERED: AtomicBool = AtomicBool::new(false);

/// Adds to a refusal by the system that the sandbox may be its cause.
pub fn explain(error: Error) -> Error {
    let is_refusal =
        error.io_error().is_some_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied);
    if is_refusal && IS_ENTERED.load(Relaxed) {
        error.with_note("--sandbox keeps to the permitted folders, and lets none be listed for a pattern")
    } else {
        error
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("--sandbox needs Landlock, as Linux has it from 6.2 on, and cannot have it: {cause}"),
    )
}

/// Confines the process for good. Call it before any thread is started, since only later ones inherit that.
#[cfg(target_os = "linux")]
pub fn enter(access: &Access, options: &OpenOptions) -> Result<()> {
    let mut readable = Vec::new();
    for input in &access.inputs {
        let file = file_on_disk(input)?;
        if file.is_file() {
            readable.extend(options.permitted_folders(file)?);
        }
    }
    for source in &access.awaited {
        readable.extend(options.permitted_folders(file_on_disk(source)?)?);
    }
    readable.sort();
    readable.dedup();
    for folder in &access.scratch {
        std::fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
    }
    match restrict(&readable, access) {
        Ok(status) if status.ruleset != landlock::RulesetStatus::NotEnforced => {
            IS_ENTERED.store(true, Relaxed);
            Ok(())
        }
        Ok(_) | Err(landlock::RulesetError::HandleAccesses(_)) => {
            Err(unavailable("the kernel is older, has it turned off, or a container forbids it"))
        }
        Err(error) => Err(unavailable(error)),
    }
}

/// The file that a source names, which must not be a URL.
#[cfg(target_os = "linux")]
fn file_on_disk(source: &OsString) -> Result<PathBuf> {
    let file = h5frames::Source::parse(source).file;
    if h5frames::is_url(&file) {
        let cause = "--sandbox is for files on disk, so it cannot read a URL; download the files first";
        return Err(Error::new(ErrorKind::Request, cause).in_file(file));
    }
    Ok(file)
}

#[cfg(target_os = "linux")]
fn restrict(
    readable: &[PathBuf],
    access: &Access,
) -> Result<landlock::RestrictionStatus, landlock::RulesetError> {
    use landlock::{
        ABI, Access as _, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
        RulesetCreatedAttr, Scope, path_beneath_rules,
    };

    /// The manual promises this version's rules. An earlier one lets a process empty any of its user's files.
    const REQUIRED: ABI = ABI::V3;
    /// This version's rules for TCP, signals and devices are applied where the kernel has them.
    const WELCOME: ABI = ABI::V6;

    let renaming = AccessFs::MakeReg | AccessFs::RemoveFile;
    let mut naming_an_output = renaming;
    // Without /proc, an older kernel can name an output only by copying it.
    if !std::path::Path::new("/proc/self/fd").exists() {
        naming_an_output |= AccessFs::WriteFile;
    }
    let using_scratch = renaming | AccessFs::ReadFile | AccessFs::WriteFile;

    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WELCOME))?
        .handle_access(AccessNet::from_all(WELCOME))?
        .scope(Scope::from_all(WELCOME))?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(&access.outputs, naming_an_output))?
        .add_rules(path_beneath_rules(&access.scratch, using_scratch))?
        .restrict_self()
}

#[cfg(not(target_os = "linux"))]
pub fn enter(
    Access { inputs: _inputs, awaited: _awaited, outputs: _outputs, scratch: _scratch }: &Access,
    _: &OpenOptions,
) -> Result<()> {
    Err(unavailable("this is not Linux"))
}

#[cfg(target_os = "linux")]
#[test]
fn a_url_that_is_followed_is_refused_too() {
    let access = Access { awaited: vec!["demo://bucket/scan.h5".into()], ..Access::default() };
    assert_eq!(enter(&access, &OpenOptions::new()).unwrap_err().kind(), ErrorKind::Request);
}

/// Landlock confines only the thread that asks for it, so the other tests are not affected.
#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_gives_up_what_the_manual_says() {
    use std::fs;
    use std::io::Write;

    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    for folder in ["input", "output", "other"] {
        fs::create_dir(path(folder)).unwrap();
        fs::write(path(folder).join("file"), "contents").unwrap();
    }
    let access = Access {
        inputs: vec![path("input/file").into()],
        awaited: Vec::new(),
        outputs: vec![path("output")],
        scratch: Vec::new(),
    };
    let confined = || {
        if let Err(error) = enter(&access, &OpenOptions::new()) {
            // The test harness would hide what `eprintln!` prints.
            let _ = writeln!(std::io::stderr(), "SKIPPED the test of the sandbox's rules: {error}");
            return;
        }
        assert_eq!(fs::read(path("input/file")).unwrap(), b"contents");
        assert!(fs::read(path("other/file")).is_err());
        assert!(fs::read(path("output/file")).is_err());
        assert!(fs::read_dir(path("other")).is_err());
        for folder in ["input", "other"] {
            assert!(fs::File::options().append(true).open(path(folder).join("file")).is_err());
            assert!(fs::File::create_new(path(folder).join("new")).is_err());
            assert!(fs::remove_file(path(folder).join("file")).is_err());
        }
        // Opening for reading with this flag empties a file, unless Landlock handles truncation.
        let mut emptying = fs::File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(emptying.read(true), libc::O_TRUNC);
        assert!(emptying.open(path("input/file")).is_err());

        // The manual also says what remains possible.
        assert!(fs::metadata(path("other/file")).is_ok());
        assert!(fs::remove_file(path("output/file")).is_ok());
    };
    std::thread::scope(|scope| scope.spawn(confined).join()).unwrap();
}
