fn main() -> std::process::ExitCode {
    cryptmark::main()
}
