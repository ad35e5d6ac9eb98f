//! Runs `checks/template.rs`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| towpath::fuzzing::template::check(data));
