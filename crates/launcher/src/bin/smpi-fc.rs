fn main() -> std::process::ExitCode {
    smpi_launch::compiler::FORTRAN.main()
}
