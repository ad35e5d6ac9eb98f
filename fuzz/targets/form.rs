//! Runs `checks/form.rs`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| towpath::fuzzing::form::check(data));
