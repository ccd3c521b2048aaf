fn main() -> std::process::ExitCode {
    wasmop::main()
}
