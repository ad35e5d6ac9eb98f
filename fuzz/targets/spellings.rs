//! Runs `checks/spellings.rs`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| towpath::fuzzing::spellings::check(data));
