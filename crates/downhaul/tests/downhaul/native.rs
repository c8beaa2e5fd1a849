//! The native engine on the example model: its answers, its stages, and life without LLVM.

use std::path::{Path, PathBuf};

use downhaul::{Tensor, read_tensors};
use downhaul_runtime::Isa;

use crate::command::{downhaul, finish, transcript};

const RUN: [&str; 4] = ["run", "model.mlir", "--inputs", "inputs.safetensors"];

fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/digits")
}

fn results(path: &Path) -> Vec<Tensor> {
    let mut named = read_tensors(path).unwrap();
    named.sort_by(|a, b| a.0.cmp(&b.0));
    named.into_iter().map(|(_, tensor)| tensor).collect()
}

fn classify_digits(isa: Isa, threads: &str) -> Vec<Tensor> {
    let folder = tempfile::tempdir().unwrap();
    let outputs = folder.path().join("out.safetensors");
    let mut command = downhaul(&example(), &RUN);
    command.args(["--threads", threads, "--outputs"]).arg(&outputs).env("DOWNHAUL_ISA", isa.name());
    let output = finish(&mut command, b"");
    assert!(output.status.success(), "{}", transcript(&output));
    results(&outputs)
}

#[test]
fn the_example_matches_xla_on_every_instruction_set_and_thread_count() {
    let expected = results(&example().join("expected.safetensors"));
    for isa in Isa::supported() {
        let found = classify_digits(isa, "1");
        assert_eq!(found[0].as_slice::<i32>().unwrap(), [6, 6, 6, 2, 5, 6, 6, 2, 2, 1]);
        let [ours, theirs] =
            [&found, &expected].map(|outputs| outputs[1].as_slice::<f32>().unwrap());
        assert_eq!(ours.len(), theirs.len());
        assert!(ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() < 1e-5), "on {}", isa.name());
        assert_eq!(classify_digits(isa, "3")[1].bytes(), found[1].bytes());
    }
}

#[test]
fn every_stage_prints_what_parses_back_and_verifies() {
    let stages = downhaul_compiler::Stage::ALL.map(|stage| ["--stop-after", stage.name()]);
    let loops = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files/compile/carries.mlir");
    for program in ["model.mlir", loops.to_str().unwrap()] {
        for stop in stages.iter().chain([&["--to", "llvm"]]) {
            let printed = finish(downhaul(&example(), &["opt", program]).args(stop), b"");
            assert!(printed.status.success(), "{}", transcript(&printed));
            let again = finish(&mut downhaul(&example(), &["opt", "-"]), &printed.stdout);
            assert_eq!(transcript(&again), transcript(&printed), "after {stop:?}");
        }
    }
}

#[test]
fn compile_emits_vector_code_for_the_chosen_processor() {
    for (isa, emit, wanted) in [
        ("avx2", "llvm-ir", "<8 x float>"),
        ("avx2", "asm", "ymm"),
        ("avx512", "asm", "zmm"),
        ("neon", "asm", ".4s"),
    ] {
        let mut command = downhaul(&example(), &["compile", "model.mlir", "--emit", emit]);
        let text = transcript(&finish(command.env("DOWNHAUL_ISA", isa), b""));
        assert!(text.contains("downhaul_main") && text.contains(wanted), "{isa}: {text}");
    }
}

#[test]
fn without_llvm_the_error_says_what_to_do() {
    let run = |extra: &[&str]| {
        finish(downhaul(&example(), &RUN).args(extra).env("DOWNHAUL_LLVM", "absent.so"), b"")
    };
    let refused = run(&["--codegen", "llvm"]);
    assert_eq!(refused.status.code(), Some(1));
    let message = transcript(&refused);
    assert!(
        message.contains("DOWNHAUL_LLVM") && message.contains("--engine reference"),
        "{message}"
    );
    assert!(run(&["--engine", "reference"]).status.success());
    assert_eq!(run(&[]).status.success(), Isa::host() >= Isa::Avx2);
}

#[test]
fn the_code_generator_is_chosen_by_option_then_variable_then_processor() {
    let compile = |cpu, variable, option: &[&str]| {
        let mut command =
            downhaul(&example(), &["compile", "model.mlir", "--emit", "object", "--cpu", cpu]);
        command.args(option).env("DOWNHAUL_CODEGEN", variable).env("DOWNHAUL_LLVM", "absent.so");
        let done = finish(&mut command, b"");
        if done.stdout.starts_with(b"\x7fELF") { "an object".into() } else { transcript(&done) }
    };
    for (cpu, variable, option, expected) in [
        ("x86-64-v3", "", &[][..], "an object"),
        ("x86-64-v4", "llvm", &["--codegen", "builtin"], "an object"),
        ("x86-64-v4", "llvm", &[], "error[llvm]"),
        ("aarch64", "", &[], "error[llvm]"),
        ("x86-64", "builtin", &[], "error[codegen]: the built-in code generator needs x86-64 with"),
        ("x86-64-v3", "gcc", &[], "DOWNHAUL_CODEGEN: unknown generator `gcc`"),
    ] {
        let found = compile(cpu, variable, option);
        assert!(found.contains(expected), "{cpu} with {variable:?} and {option:?}: {found}");
    }
}

#[test]
fn a_variable_that_is_empty_is_not_set() {
    let version = |command: &mut std::process::Command| transcript(&finish(command, b""));
    assert_eq!(
        version(downhaul(&example(), &["--version"]).env("DOWNHAUL_ISA", "")),
        version(downhaul(&example(), &["--version"]).env_remove("DOWNHAUL_ISA")),
    );
}
