//! Runs `checks/protocol.rs`.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| towpath::fuzzing::protocol::check(data));
