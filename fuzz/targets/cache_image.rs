#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(h5frames::fuzzing::cache_image(input)));
