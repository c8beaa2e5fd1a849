//! The `downhaul` command.

fn main() -> std::process::ExitCode {
    downhaul::cli::run(std::env::args_os())
}
