fn main() -> std::process::ExitCode {
    gemotd::cli::main()
}
