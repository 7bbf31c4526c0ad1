//! Leaving tidily on a signal: no half-written file, and a message where the cause is known.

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

    const TRUNCATED: &str = "error: an input file was truncated or became unreadable while it was being read; \
                             --io read names the file\n";
    const OUT_OF_MEMORY: &str =
        "error: memory ran out; select less, use fewer --threads, or raise the limit\n";

    /// A command writes at most its result and the validity of that.
    const MOST_OUTPUTS: usize = 2;

    /// The temporary names of unfinished outputs. A handler may not allocate or lock, so they have fixed slots.
    static DRAFTS: [OnceLock<CString>; MOST_OUTPUTS] = [const { OnceLock::new() }; MOST_OUTPUTS];

    /// Has a signal remove this file before it ends the process.
    pub fn remove_on_signal(draft: &Path) {
        let Ok(draft) = CString::new(draft.as_os_str().as_encoded_bytes()) else { return };
        if let Some(free_slot) = DRAFTS.iter().find(|slot| slot.get().is_none()) {
            free_slot.get_or_init(|| draft);
        }
    }

    /// Installs the handler. Call it before any thread is started.
    pub fn install() {
        let handler = handle as extern "C" fn(c_int) as libc::sighandler_t;
        // SAFETY: The handler does only what is safe in one. No other thread runs yet.
        unsafe {
            libc::signal(libc::SIGBUS, handler);
            libc::signal(libc::SIGABRT, handler);
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                let previous = libc::signal(signal, handler);
                // What `nohup` ignores stays ignored.
                if previous == libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
            // Passing the file size limit becomes an error like a full disk.
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }

    extern "C" fn handle(signal: c_int) {
        // Rust and the C library abort when a small allocation fails. The handler then runs on the thread
        // that failed, whose `errno` still gives the reason.
        let lacks_memory = std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM);
        for draft in DRAFTS.iter().filter_map(OnceLock::get) {
            // SAFETY: The call is async-signal-safe, and the name is a static C string.
            unsafe { libc::unlink(draft.as_ptr()) };
        }
        match signal {
            libc::SIGBUS => exit_with(TRUNCATED),
            libc::SIGABRT if lacks_memory => exit_with(OUT_OF_MEMORY),
            // SAFETY: Both calls are async-signal-safe. They let the signal end the process after all.
            _ => unsafe {
                libc::signal(signal, libc::SIG_DFL);
                libc::raise(signal);
            },
        }
    }

    /// Prints a message and exits with status 1. If several threads fail at once, only the first does so.
    fn exit_with(message: &str) -> ! {
        static IS_EXITING: AtomicBool = AtomicBool::new(false);
        // SAFETY: These calls are async-signal-safe, and the pointer comes with its length.
        unsafe {
            while IS_EXITING.swap(true, Ordering::SeqCst) {
                libc::pause();
            }
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1)
        }
    }
}
