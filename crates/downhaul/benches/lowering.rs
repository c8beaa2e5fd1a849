//! Times lowering a module of 100,000 ops to the llvm dialect, against `mlir-opt`:
//! `MLIR_OPT=mlir-opt-22 cargo bench -p downhaul --bench lowering`.
//!
//! Both tools are timed as processes, from text to verified text, once with the conversions and
//! once without. Each figure is the least of three runs, taken in turn.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

use downhaul::Module;

/// 50 ops that look like a kernel, with nothing to fold away.
const FUNCTION: &str = include_str!("lowering.mlir");
const COPIES: usize = 2000;

/// `mlir-opt` must be told the order.
const MLIR_PASSES: &[&str] = &[
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--finalize-memref-to-llvm",
    "--convert-math-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-cf-to-llvm",
    "--convert-func-to-llvm",
    "--convert-ub-to-llvm",
    "--reconcile-unrealized-casts",
];

/// MLIR's other way down, in one sweep.
const MLIR_AT_ONCE: &[&str] =
    &["--convert-scf-to-cf", "--convert-to-llvm", "--reconcile-unrealized-casts"];

fn main() -> Result<(), Box<dyn Error>> {
    let copies = (0..COPIES).map(|number| FUNCTION.replace("@kernel", &format!("@kernel{number}")));
    let (text, directory) = (copies.collect::<String>(), tempfile::tempdir()?);
    let [input, output] = ["in.mlir", "out.mlir"].map(|name| directory.path().join(name));
    std::fs::write(&input, &text)?;

    let ours = env!("CARGO_BIN_EXE_downhaul");
    let theirs = &*std::env::var("MLIR_OPT").unwrap_or("mlir-opt".into());
    let mut cases = [
        ("downhaul, to llvm", ours, &["opt", "--to", "llvm"][..], Duration::MAX),
        ("downhaul, no pass", ours, &["opt"], Duration::MAX),
        ("mlir-opt, a pass for each dialect", theirs, MLIR_PASSES, Duration::MAX),
        ("mlir-opt, convert-to-llvm", theirs, MLIR_AT_ONCE, Duration::MAX),
        ("mlir-opt, no pass", theirs, &[], Duration::MAX),
    ];
    let (module, mut in_process) = (Module::parse(text)?, Duration::MAX);
    for _ in 0..3 {
        for (_, program, arguments, best) in &mut cases {
            let mut command = Command::new(*program);
            command.args(*arguments).arg(&input).arg("-o").arg(&output);
            let start = Instant::now();
            let status = command.status().map_err(|error| format!("{program}: {error}"))?;
            *best = start.elapsed().min(*best);
            if !status.success() {
                return Err(format!("{command:?} failed").into());
            }
        }
        let start = Instant::now();
        module.lower(&["llvm"])?;
        in_process = start.elapsed().min(in_process);
    }

    let generic = Command::new(ours).args(["opt", "--generic"]).arg(&input).output()?.stdout;
    println!("{} ops", String::from_utf8(generic)?.matches("\"(").count());
    let show = |name: &str, time: Duration| println!("{name:36}{:6} ms", time.as_millis());
    cases.iter().for_each(|&(name, _, _, best)| show(name, best));
    show("Module::lower, with verification", in_process);
    let speedup = cases[2].3.min(cases[3].3).div_duration_f64(cases[0].3);
    println!("{speedup:.1} times as fast as the faster of mlir-opt's pipelines");
    Ok(())
}
