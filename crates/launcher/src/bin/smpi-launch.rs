fn main() -> std::process::ExitCode {
    smpi_launch::launch::main()
}
