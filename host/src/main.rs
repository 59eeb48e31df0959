//! The `oda` command.

fn main() -> std::process::ExitCode {
    oda::cli::main()
}
