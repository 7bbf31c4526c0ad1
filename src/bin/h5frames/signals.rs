//! Leaving tidily on a signal: no half-written file, and a message instead of `SIGBUS`.

#[cfg(unix)]
pub use unix::{install, remove_on_signal};

#[cfg(not(unix))]
pub fn install() {}

#[cfg(not(unix))]
pub fn remove_on_signal(_: &std::path::Path) {}

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use std::ffi::{CString, c_int};
    use std::path::Path;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicBool, Ordering};

    /// One for each output that a command can have.
    static DRAFTS: [OnceLock<CString>; 2] = [const { OnceLock::new() }; 2];
    static HAS_FAULTED: AtomicBool = AtomicBool::new(false);

    pub fn remove_on_signal(draft: &Path) {
        if let (Some(slot), Ok(draft)) = (
            DRAFTS.iter().find(|slot| slot.get().is_none()),
            CString::new(draft.as_os_str().as_encoded_bytes()),
        ) {
            slot.get_or_init(|| draft);
        }
    }

    pub fn install() {
        // SAFETY: The handler does only what is safe in one. No other thread runs yet.
        unsafe {
            for signal in [libc::SIGBUS, libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                // What `nohup` ignores stays ignored.
                if libc::signal(signal, handle as extern "C" fn(c_int) as libc::sighandler_t) == libc::SIG_IGN
                    && signal != libc::SIGBUS
                {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
            // Passing the file size limit becomes an error like a full disk.
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }

    extern "C" fn handle(signal: c_int) {
        const MESSAGE: &str = "error: an input file was truncated or became unreadable while it was being read; --io read names the file\n";
        // SAFETY: These calls are async-signal-safe, their pointers are to statics, and `OnceLock::get` never blocks.
        unsafe {
            for draft in DRAFTS.iter().filter_map(OnceLock::get) {
                libc::unlink(draft.as_ptr());
            }
            if signal == libc::SIGBUS {
                while HAS_FAULTED.swap(true, Ordering::SeqCst) {
                    libc::pause();
                }
                libc::write(2, MESSAGE.as_ptr().cast(), MESSAGE.len());
                libc::_exit(1);
            }
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
