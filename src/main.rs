//! The `heddle` command.

/// Events are mostly freed by another thread than made them, which this allocator does without a
/// lock. Its huge pages are off: they would add a twentieth to the speed and a fifth to the memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    heddle::cli::run()
}
