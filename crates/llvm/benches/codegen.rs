//! Times loading LLVM and compiling a module of the llvm dialect:
//! `cargo bench -p downhaul-llvm --bench codegen -- FILE [THREADS]`.
//! `downhaul opt --to llvm` makes such a file.

use std::error::Error;
use std::time::Instant;

use downhaul_ir::{Source, text, verify};
use downhaul_llvm::Llvm;
use downhaul_target::Target;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with("--"));
    let path = arguments.next().ok_or("name a file of the llvm dialect")?;
    let threads = arguments.next().map_or(Ok(1), |threads| threads.parse())?;
    let source = Source::new(&path, std::fs::read_to_string(&path)?);
    let module = verify(text::parse(&source, downhaul_dialects::registry())?)?;

    let start = Instant::now();
    let llvm = Llvm::load()?;
    let loading = start.elapsed();
    let (mut times, mut bytes) = (Vec::new(), 0);
    for _ in 0..6 {
        let start = Instant::now();
        bytes = llvm.objects(&module, &Target::host(), threads)?.concat().len();
        times.push(start.elapsed());
    }
    let (first, best) = (times[0], times.iter().min().ok_or("no run")?);
    let version = llvm.version();
    println!(
        "LLVM {version}: load {loading:.2?}, first {first:.2?}, best {best:.2?}, {bytes} bytes"
    );
    Ok(())
}
