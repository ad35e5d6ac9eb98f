//! Runs `checks/shell.rs`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| towpath::fuzzing::shell::check(data));
