fn main() -> std::process::ExitCode {
    smpi_launch::tool::main()
}
