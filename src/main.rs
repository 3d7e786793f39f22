//! The `inforeg` program.

fn main() -> std::process::ExitCode {
    inforeg::main()
}
