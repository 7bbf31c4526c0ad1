//! Checked access to what the caller's pointers lead to.
//!
//! Each function refuses a null or misaligned pointer, by the name that it has in the header.

use std::ffi::{CStr, OsStr, c_char};

use h5frames::Result;

use crate::status::refusal;

fn check<T>(pointer: *const T, len: usize, name: &str) -> Result<()> {
    if pointer.is_null() {
        Err(refusal(format!("`{name}` is null")))
    } else if !pointer.is_aligned() {
        Err(refusal(format!("`{name}` is not aligned")))
    } else if std::alloc::Layout::array::<T>(len).is_err() {
        Err(refusal(format!("`{name}` is too long")))
    } else {
        Ok(())
    }
}

/// # Safety
/// Unless it is null, the pointer must lead to a `T` that does not change during `'a`.
pub unsafe fn get<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: The caller's promise covers what is not checked.
    check(pointer, 1, name).map(|()| unsafe { &*pointer })
}

/// # Safety
/// Unless it is null, the pointer must lead to a `T` that nothing else uses during `'a`.
pub unsafe fn get_mut<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    // SAFETY: The caller's promise covers what is not checked.
    check(pointer, 1, name).map(|()| unsafe { &mut *pointer })
}

/// Like [`get`], where null is allowed.
///
/// # Safety
/// As for [`get`].
pub unsafe fn optional<'a, T>(pointer: *const T, name: &str) -> Result<Option<&'a T>> {
    // SAFETY: The caller makes the same promise.
    (!pointer.is_null()).then(|| unsafe { get(pointer, name) }).transpose()
}

/// # Safety
/// Unless it is null, the pointer must lead to room for a `T` that nothing else is using.
pub unsafe fn put<T>(pointer: *mut T, value: T, name: &str) -> Result<()> {
    // SAFETY: The caller's promise covers what is not checked.
    check(pointer, 1, name).map(|()| unsafe { pointer.write(value) })
}

/// The pointer of an empty array may be anything.
///
/// # Safety
/// Unless it is null, the pointer must lead to `len` values that do not change during `'a`.
pub unsafe fn slice<'a, T>(pointer: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    // SAFETY: The caller's promise covers what is not checked.
    check(pointer, len, name).map(|()| unsafe { std::slice::from_raw_parts(pointer, len) })
}

/// Borrows room that the caller may have left uninitialised. The pointer of an empty array may be anything.
///
/// # Safety
/// Unless it is null, the pointer must lead to room for `len` values that nothing else uses during `'a`.
/// Each value must be written before it is read.
pub unsafe fn output<'a, T: bytemuck::Pod>(pointer: *mut T, len: usize, name: &str) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    check(pointer, len, name)?;
    // SAFETY: The caller's promise covers what is not checked. Once the bytes are initialised, any make a `T`.
    unsafe {
        initialise(pointer.cast(), len * size_of::<T>());
        Ok(std::slice::from_raw_parts_mut(pointer, len))
    }
}

/// Makes memory count as initialised, as it must be behind a Rust slice.
///
/// Zeros would cost a pass over the whole output on one thread, and before huge pages are asked for. But only
/// the compiler knows of uninitialised bytes: the processor has some value in each. An assembly block that is
/// given the pointer, and is not marked `nomem` or `readonly`, may have stored any bytes there. The compiler
/// may not look inside, so it must take what is there for such bytes, even when it optimises across languages.
///
/// The system can tell the difference in one way: a page that an allocator gave up with `MADV_FREE` may turn
/// to zeros until it is first written. That is why [`output`] forbids reading a value before writing it.
///
/// # Safety
/// The pointer must lead to room for `len` bytes that nothing else is using.
unsafe fn initialise(pointer: *mut u8, len: usize) {
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri)))]
    // SAFETY: The block is only a comment, and what it is taken to do is within the caller's promise.
    unsafe {
        std::arch::asm!("/* {} {} */", in(reg) pointer, in(reg) len, options(nostack, preserves_flags));
    }
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), not(miri))))]
    // SAFETY: The caller lends the room.
    unsafe {
        pointer.write_bytes(0, len);
    }
}

/// # Safety
/// Unless it is null, the pointer must lead to a C string that does not change during `'a`.
pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: The caller makes the same promise.
    unsafe { string(pointer, name) }?.to_str().map_err(|_| refusal(format!("`{name}` is not UTF-8")))
}

/// A file's name: any bytes on Unix, and UTF-8 elsewhere.
///
/// # Safety
/// As for [`text`].
pub unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Result<&'a OsStr> {
    #[cfg(unix)]
    // SAFETY: The caller makes the same promise.
    return Ok(std::os::unix::ffi::OsStrExt::from_bytes(unsafe { string(pointer, name) }?.to_bytes()));
    #[cfg(not(unix))]
    // SAFETY: The caller makes the same promise.
    return Ok(OsStr::new(unsafe { text(pointer, name) }?));
}

/// # Safety
/// As for [`text`].
unsafe fn string<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr> {
    // SAFETY: The caller's promise covers what is not checked.
    check(pointer, 1, name).map(|()| unsafe { CStr::from_ptr(pointer) })
}
