#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    h5frames_fuzz::exercise::note(h5frames_fuzz::user_input::array_file(input));
});
