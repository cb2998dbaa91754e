fn main() -> std::process::ExitCode {
    vitric_cli::main(std::env::args_os()).into()
}
