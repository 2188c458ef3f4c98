fn main() -> std::process::ExitCode {
    hotplate::cli::main()
}
