#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| h5frames_fuzz::object(input, h5frames_fuzz::planes));
