//! The `towpath` binary.

fn main() -> std::process::ExitCode {
    towpath::cli::main()
}
