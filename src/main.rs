fn main() -> std::process::ExitCode {
    daveloop::main()
}
