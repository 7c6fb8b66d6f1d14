//! The `annotate` command.

fn main() -> std::process::ExitCode {
    annotate_cli::main()
}
