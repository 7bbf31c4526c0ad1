//! The calls that map memory and advise the kernel about it.
#![allow(unsafe_code)]

use std::ops::Range;
use std::{fs, io};

use memmap2::Mmap;

const HUGE_PAGE_BYTES: usize = 2 << 20;

pub fn map(file: &fs::File) -> io::Result<Mmap> {
    // SAFETY: Sound while no one else changes the file, which no library can enforce. Each read first
    // checks that the file is as it was, the decoders check every value after loading it, and `Io::Read`
    // is there for files that others may change in mid-read.
    unsafe { Mmap::map(file) }
}

/// Takes pages out of the process's resident memory. They stay in the page cache.
pub fn release(map: &Mmap, bytes: Range<usize>) {
    let start = bytes.start.min(map.len());
    let end = bytes.end.min(map.len());
    #[cfg(unix)]
    // SAFETY: The range lies in a shared, read-only file mapping, so a later access sees the same bytes.
    let _ = unsafe {
        map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, end.saturating_sub(start))
    };
    #[cfg(not(unix))]
    let _ = (start, end);
}

/// Asks for huge pages behind a large output: first touches of small ones cost more than decoding does.
pub fn prefer_huge(bytes: &mut [u8]) {
    // Only whole huge pages inside the output are advised, since the memory around it is not ours.
    let address = bytes.as_ptr().addr();
    let skipped = address.next_multiple_of(HUGE_PAGE_BYTES) - address;
    let len = bytes.len().saturating_sub(skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    #[cfg(target_os = "linux")]
    if len > 0 {
        let whole = &mut bytes[skipped..][..len];
        // SAFETY: The range is borrowed exclusively, and this advice does not change its contents.
        let _ =
            unsafe { rustix::mm::madvise(whole.as_mut_ptr().cast(), len, rustix::mm::Advice::LinuxHugepage) };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = len;
}
