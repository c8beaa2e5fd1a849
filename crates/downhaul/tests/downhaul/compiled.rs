//! Compiled programs: saving, loading, refusing, and the commands that take them.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use downhaul::{Bytes, CompiledProgram, Cpu, Engine, Module, Options, Tensor, write_tensors};
use expect_test::expect;

use crate::command::{downhaul, finish, transcript};

/// Its weight is read inside a loop's body, by a function that is called from there.
const SCALE: &str = r#"
util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<2xf32>
func.func @main(%x: tensor<2xf32> {downhaul.name = "x"}) -> tensor<2xf32> {
  %b = stablehlo.constant dense_resource<b> : tensor<2xf32>
  %limit = stablehlo.constant dense<[100.0, 200.0]> : tensor<2xf32>
  %y = stablehlo.while(%h = %x) : tensor<2xf32> cond {
    %below = stablehlo.compare LT, %h, %limit : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
    %first = stablehlo.slice %below [0:1] : (tensor<2xi1>) -> tensor<1xi1>
    %more = stablehlo.reshape %first : (tensor<1xi1>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = func.call @scale(%h) : (tensor<2xf32>) -> tensor<2xf32>
    stablehlo.return %next : tensor<2xf32>
  }
  %z = stablehlo.add %y, %b : tensor<2xf32>
  return %z : tensor<2xf32>
}
func.func private @scale(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = util.global.load @w : tensor<2xf32>
  %y = stablehlo.multiply %x, %w : tensor<2xf32>
  return %y : tensor<2xf32>
}"#;

fn pair(a: f32, b: f32) -> Tensor {
    Tensor::from_slice([2], &[a, b]).unwrap()
}

fn weights(w: f32) -> Vec<(String, Tensor)> {
    vec![("w".into(), pair(10.0, w)), ("b".into(), pair(0.5, 0.25))]
}

fn saved(options: &Options) -> Vec<u8> {
    Module::parse(SCALE).unwrap().precompile(options).unwrap().to_bytes().unwrap()
}

fn run(file: impl Into<Bytes>, options: &Options) -> downhaul::Result<Vec<Tensor>> {
    CompiledProgram::from_bytes(file)?.load(options)?.run(&[pair(1.0, 1.0)])
}

fn refusal(file: Vec<u8>) -> String {
    CompiledProgram::from_bytes(file).unwrap_err().to_string().replace(downhaul::VERSION, "V")
}

/// The file with `from` replaced in its description by text of the same length.
fn edited(mut file: Vec<u8>, from: &str, to: &str) -> Vec<u8> {
    let at = file.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
    file[at..at + from.len()].copy_from_slice(to.as_bytes());
    let data_bytes = u64::from_le_bytes(file[32..40].try_into().unwrap()) as usize;
    let checksum = crc32fast::hash(&file[16..file.len() - data_bytes]);
    file[12..16].copy_from_slice(&checksum.to_le_bytes());
    file
}

#[test]
fn weights_that_were_left_out_are_bound_by_loading() {
    let file = saved(&Options::new());
    for (w, expected) in [(2.0, 4.25), (3.0, 9.25)] {
        let outputs = run(file.clone(), &Options::new().weights(weights(w))).unwrap();
        assert_eq!(outputs, [pair(100.5, expected)]);
    }
    expect![[r#"
        error[weight]: weight `w`: expected tensor<2xf32>, found nothing
         |
         = note: did you mean `b`?"#]]
    .assert_eq(&run(file, &Options::new().weights(weights(2.0).pop())).unwrap_err().to_string());
}

#[test]
fn weights_that_were_given_are_inside() {
    let options = Options::new().weights(weights(2.0));
    let file = saved(&options);
    for options in [Options::new(), options] {
        assert_eq!(run(file.clone(), &options).unwrap(), [pair(100.5, 4.25)]);
    }
    let others = run(file, &Options::new().weights(weights(3.0))).unwrap_err();
    assert!(others.to_string().contains("are not those that the program holds"));
}

#[test]
fn a_file_in_memory_may_start_anywhere() {
    let file = saved(&Options::new().weights(weights(2.0)));
    let shifted = Bytes::from([&[0], &file[..]].concat()).slice(1..);
    assert_eq!(run(shifted, &Options::new()).unwrap(), [pair(100.5, 4.25)]);
}

#[test]
fn every_flipped_byte_and_every_cut_is_refused() {
    let file = saved(&Options::new().weights(weights(2.0)));
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(CompiledProgram::from_bytes(flipped).is_err(), "byte {at}");
        assert!(CompiledProgram::from_bytes(&file[..at]).is_err(), "{at} bytes");
    }
    assert!(refusal([&file[..], &[0]].concat()).contains("it should have"));
}

#[test]
fn large_weights_are_checked_by_opening() {
    let text = "func.func @main() -> tensor<3300001xi32> {
      %w = stablehlo.constant dense_resource<w> : tensor<3300001xi32>
      return %w : tensor<3300001xi32> }";
    let w = Tensor::from_slice([3_300_001], &Vec::from_iter(0..3_300_001)).unwrap();
    let program =
        Module::parse(text).unwrap().precompile(&Options::new().weights([("w".into(), w)]));
    let file = program.unwrap().to_bytes().unwrap();
    CompiledProgram::from_bytes(&file[..]).unwrap();
    // However the threads share it, the checksum is the one that format 1 specifies.
    let data = file.len() - u64::from_le_bytes(file[32..40].try_into().unwrap()) as usize;
    assert_eq!(file[40..44], crc32fast::hash(&file[data..]).to_le_bytes());
    for at in [data, file.len() / 2, file.len() - 1] {
        let mut damaged = file.clone();
        damaged[at] ^= 1;
        assert!(refusal(damaged).contains("its weights do not match"));
    }
}

#[test]
fn what_a_later_version_adds_is_refused_as_too_new() {
    let file = saved(&Options::new().cpu(Cpu::X86_64));
    let mut newer = file.clone();
    newer[8] = 2;
    let field = edited(file.clone(), r#""weights""#, r#""wrights""#);
    let cpu = edited(file.clone(), "x86-64", "riscv9");
    let variant = edited(file, "Kept", "Held");
    let first_lines = [newer, field, cpu, variant]
        .map(refusal)
        .map(|text| text.lines().next().unwrap().split(" at line").next().unwrap().to_owned());
    expect![[r#"
        error[format.version]: <bytes> is too new for downhaul V: its format has version 2, and the newest known is 1
        error[format.version]: <bytes> is too new for downhaul V: downhaul V wrote it (unknown field `wrights`)
        error[format.version]: <bytes> is too new for downhaul V: downhaul V wrote it (unknown CPU `riscv9`)
        error[format.version]: <bytes> is too new for downhaul V: downhaul V wrote it (unknown variant `Held`, expected `Kept` or `Flushed`"#]]
    .assert_eq(&first_lines.join("\n"));
}

#[test]
fn code_for_another_architecture_opens_but_does_not_load() {
    let other = if cfg!(target_arch = "x86_64") { Cpu::Aarch64 } else { Cpu::X86_64 };
    let program = CompiledProgram::from_bytes(saved(&Options::new().cpu(other))).unwrap();
    assert_eq!(program.cpu(), other);
    assert_eq!(program.load(&Options::new()).unwrap_err().diagnostics()[0].code(), "cpu");
}

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

fn halving() -> Options {
    Options::new().custom_call("halve", |call| {
        let by = call.config.get("by").and_then(|by| by.as_float()).ok_or("`by` is missing")?;
        let pairs = call.results[0].as_mut_slice::<f32>()?.iter_mut();
        pairs.zip(call.operands[0].as_slice::<f32>()?).for_each(|(y, x)| *y = x / by as f32);
        Ok(())
    })
}

fn waves(shape: [usize; 2], step: f32) -> Tensor {
    let values = (0..shape[0] * shape[1]).map(|at| (at as f32 * step).sin() / 4.0);
    Tensor::from_slice(shape, &Vec::from_iter(values)).unwrap()
}

/// `1.dhl` is never made again. If this fails, a change has broken files that people have saved.
#[test]
fn a_released_file_still_gives_its_results() {
    let file = fs::read(released("1.dhl")).unwrap();
    let program = CompiledProgram::from_bytes(&file[..]).unwrap();
    let text = String::from_utf8_lossy(&file);
    for routine in [
        "Contract",
        "Pack",
        "ContractPacked",
        "Pipeline",
        "Argsort",
        "SortBy",
        "Copy",
        "Fill",
        "Custom",
    ] {
        assert!(text.contains(&format!("{{\"{routine}\":")), "it does not call {routine}");
    }
    // Writing it again adds no field, which the version that made it would refuse.
    let description = |file: &[u8]| {
        let length = u64::from_le_bytes(file[16..24].try_into().unwrap()) as usize;
        String::from_utf8_lossy(&file[48..][..length]).split_once(',').unwrap().1.to_owned()
    };
    assert_eq!(description(&program.to_bytes().unwrap()), description(&file));

    let options = halving().weights([("w".into(), waves([64, 64], 0.7))]);
    let loaded = program.load(&options);
    if cfg!(not(target_arch = "x86_64")) {
        return assert_eq!(loaded.unwrap_err().diagnostics()[0].code(), "cpu");
    }
    let inputs =
        [waves([64, 64], 1.3), waves([256, 512], 0.1), Tensor::from_slice([], &[2]).unwrap()];
    let source = Module::load(released("1.mlir")).unwrap();
    let expected =
        source.compile(&options.engine(Engine::Reference)).unwrap().run(&inputs).unwrap();
    for (found, expected) in loaded.unwrap().run(&inputs).unwrap().iter().zip(&expected) {
        let [a, b] = [found, expected].map(|tensor| tensor.as_slice::<f32>().unwrap());
        assert!(a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}\n{expected:?}");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_released_file_still_gives_its_fourier_transforms() {
    let loaded = CompiledProgram::open(released("1-fourier.dhl")).unwrap().load(&Options::new());
    let pulse = Tensor::from_slice([4], &[0f32, 1.0, 0.0, 0.0]).unwrap();
    let found = loaded.unwrap().run(&[pulse]).unwrap();
    assert_eq!(found[0].as_slice::<f32>().unwrap(), [0.0, -1.0, 0.0]);
    assert_eq!(found[1].as_slice::<f32>().unwrap(), [0.0, 1.0, 0.0, 0.0]);
    assert_eq!(found[2].as_slice::<f32>().unwrap(), [0.0, -1.0, 0.0, 1.0]);
}

#[test]
fn a_missing_handler_is_found_by_loading() {
    let program = Module::load(released("1.mlir")).unwrap().precompile(&halving()).unwrap();
    let refused = program.load(&Options::new().weights([("w".into(), waves([64, 64], 0.7))]));
    assert!(refused.unwrap_err().to_string().contains("no custom call target @halve"));
}

#[test]
fn the_bytes_depend_on_neither_threads_nor_process_nor_line_endings() {
    let text = fs::read_to_string(released("1.mlir")).unwrap();
    let arguments = ["compile", "-", "--custom-call", "halve"];
    let crlf = text.replace('\n', "\r\n");
    let written = finish(&mut downhaul(Path::new("."), &arguments), crlf.as_bytes()).stdout;
    for threads in [1, 7] {
        let options = halving().threads(NonZeroUsize::new(threads).unwrap());
        let program = Module::parse(&text).unwrap().precompile(&options).unwrap();
        assert!(program.to_bytes().unwrap() == written, "on {threads} threads");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_commands_take_a_compiled_program_without_llvm() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    fs::write(path("scale.mlir"), SCALE).unwrap();
    write_tensors(path("w.npz"), &weights(2.0)).unwrap();
    write_tensors(path("x.npz"), &[("x".into(), pair(1.0, 1.0))]).unwrap();
    fs::write(path("text.dhl"), SCALE).unwrap();
    let session = [
        "compile scale.mlir --cpu x86-64 -o late.dhl",
        "compile scale.mlir --cpu x86-64 --weights w.npz -o whole.dhl",
        "compile scale.mlir --cpu skylake-avx512 -o wide.dhl",
        "compile scale.mlir --cpu z80 -o z80.dhl",
        "run late.dhl --inputs x.npz --weights w.npz",
        "run late.dhl --inputs x.npz",
        "run whole.dhl --inputs x.npz",
        "run - --inputs x.npz",
        "compile scale.mlir --cpu x86-64 --weights w.npz -o code.mlir",
        "run code.mlir --inputs x.npz",
        "run whole.dhl --inputs x.npz --engine reference",
        "run whole.dhl --inputs x.npz --entry scale",
        "run wide.dhl --inputs x.npz",
        "check whole.dhl wide.dhl text.dhl",
        "opt late.dhl",
    ]
    .map(|line| {
        let mut command = downhaul(directory.path(), &Vec::from_iter(line.split(' ')));
        if !line.starts_with("compile") {
            command.env("DOWNHAUL_LLVM", "absent").env("DOWNHAUL_ISA", "portable");
        }
        let output = finish(&mut command, &fs::read(path("whole.dhl")).unwrap_or_default());
        format!("$ {line}\n{}", transcript(&output))
    });
    expect![[r#"
        $ compile scale.mlir --cpu x86-64 -o late.dhl
        --- stderr
        the compiled program does not hold its weights; it needs `--weights`
        $ compile scale.mlir --cpu x86-64 --weights w.npz -o whole.dhl
        $ compile scale.mlir --cpu skylake-avx512 -o wide.dhl
        --- stderr
        the compiled program does not hold its weights; it needs `--weights`
        $ compile scale.mlir --cpu z80 -o z80.dhl
        --- stderr
        error: invalid value 'z80' for '--cpu <CPU>': unknown CPU `z80`; expected host, x86-64, x86-64-v3, x86-64-v4, aarch64

        For more information, try '--help'.
        --- exit status: 2
        $ run late.dhl --inputs x.npz --weights w.npz
        result0: tensor<2xf32> [100.5, 4.25]
        $ run late.dhl --inputs x.npz
        --- stderr
        error[weight]: weight `b`: expected tensor<2xf32>, found nothing
         |
         = note: no weights were given; `--weights` names a file of them
        --- exit status: 1
        $ run whole.dhl --inputs x.npz
        result0: tensor<2xf32> [100.5, 4.25]
        $ run - --inputs x.npz
        --- stderr
        error[syntax.encoding]: cannot read <stdin>: it is a compiled program, which is native code; the command runs that only from a file whose name ends in .dhl, and the library as a `CompiledProgram`
        --- exit status: 1
        $ compile scale.mlir --cpu x86-64 --weights w.npz -o code.mlir
        $ run code.mlir --inputs x.npz
        --- stderr
        error[syntax.encoding]: cannot read code.mlir: it is a compiled program, which is native code; the command runs that only from a file whose name ends in .dhl, and the library as a `CompiledProgram`
        --- exit status: 1
        $ run whole.dhl --inputs x.npz --engine reference
        --- stderr
        error[engine]: a compiled program runs only on the native engine
        --- exit status: 1
        $ run whole.dhl --inputs x.npz --entry scale
        --- stderr
        error[engine]: the entry and the arithmetic of a compiled program are fixed
         |
         = note: give those options to `downhaul compile`
        --- exit status: 1
        $ run wide.dhl --inputs x.npz
        --- stderr
        error[cpu]: the program needs a CPU of kind x86-64-v4 (AVX-512 F, BW, DQ, VL), but DOWNHAUL_ISA allows x86-64 (SSE2)
         |
         = note: compile it again with `--cpu x86-64`
        --- exit status: 1
        $ check whole.dhl wide.dhl text.dhl
        --- stderr
        error[format]: text.dhl is not a compiled program
        --- exit status: 1
        $ opt late.dhl
        --- stderr
        error[format]: late.dhl is a compiled program; this needs its source
        --- exit status: 1
    "#]].assert_eq(&session.concat());

    let explained = finish(&mut downhaul(directory.path(), &["explain", "late.dhl"]), b"");
    assert!(transcript(&explained).contains("weight     w: tensor<2xf32>"));
    let arguments = ["compile", "scale.mlir", "--emit", "object"];
    assert!(
        finish(&mut downhaul(directory.path(), &arguments), b"").stdout.starts_with(b"\x7fELF")
    );
}
