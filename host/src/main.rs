/// A pass is mostly small allocations, on which the system allocator spends a fifth of our time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    wasmop::main()
}
