#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    gfxmatrix_fuzz::read_instruction(bytes);
});
