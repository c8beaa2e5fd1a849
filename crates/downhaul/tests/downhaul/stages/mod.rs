//! The output of every stage runs as its source does, and an edit of it is verified.

mod cores;
mod kernels;

use std::fs;
use std::path::Path;

use downhaul::{Module, Options, Tensor, write_tensors};
use downhaul_compiler::Stage;
use expect_test::expect;

use crate::command::{downhaul, finish, transcript};

/// Has each kind of parameter, and needs most kinds of routine.
const MIXED: &str = include_str!("mixed.mlir");
const FUSED: &str = include_str!("fused.mlir");
const PLACED: &str = include_str!("placed.mlir");

fn output(folder: &Path, arguments: &str, input: &str) -> String {
    let arguments = Vec::from_iter(arguments.split(' '));
    let output = finish(&mut downhaul(folder, &arguments), input.as_bytes());
    assert!(output.status.success(), "{arguments:?}: {}", transcript(&output));
    String::from_utf8(output.stdout).unwrap()
}

/// Each byte is small, so that floats are finite, and odd, so that they are not zero.
fn inputs_of(executable: &downhaul::Executable) -> Vec<(String, Tensor)> {
    let inputs = executable.signature().inputs().iter().map(|input| {
        let mut tensor = Tensor::zeroed(input.ty().clone()).unwrap();
        for (at, byte) in tensor.bytes_mut().iter_mut().enumerate() {
            *byte = if at % 4 == 3 { 0x3d + at as u8 % 3 } else { (at * 37 % 127) as u8 | 1 };
        }
        (input.name().to_owned(), tensor)
    });
    inputs.collect()
}

#[test]
fn every_stage_is_taken_on_to_the_same_names_types_and_bits() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, options) = (folder.path(), Options::new());
    let direct = Module::parse(MIXED).unwrap().compile(&options).unwrap();
    write_tensors(folder.join("in.safetensors"), &inputs_of(&direct)).unwrap();
    let results = |program: &str| {
        output(folder, "run - --inputs in.safetensors --outputs out.safetensors", program);
        fs::read(folder.join("out.safetensors")).unwrap()
    };
    let (expected, mut stepwise) = (results(MIXED), MIXED.to_owned());
    for stage in Stage::ALL {
        let stop = format!("opt - --stop-after {}", stage.name());
        let printed = output(folder, &stop, MIXED);
        assert!(results(&printed) == expected, "after {stage:?}");
        stepwise = output(folder, &stop, &stepwise);
        match (stage, Module::parse(printed).unwrap().compile(&options)) {
            (Stage::Generate, refused) => {
                assert!(refused.unwrap_err().to_string().contains("only the command line"));
            }
            (_, resumed) => assert_eq!(resumed.unwrap().signature(), direct.signature()),
        }
    }
    assert!(results(&stepwise) == expected, "one stage at a time");
    let fused = output(folder, "opt - --stop-after fuse", MIXED);
    output(folder, "compile - -o fused.dhl", &fused);
    output(folder, "run fused.dhl --inputs in.safetensors --outputs out.safetensors", "");
    assert!(fs::read(folder.join("out.safetensors")).unwrap() == expected);
}

#[test]
fn an_op_that_is_edited_in_is_legalized_or_refused() {
    let source = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
      %y = stablehlo.negate %x : tensor<4xf32>
      return %y : tensor<4xf32>
    }";
    let x = [Tensor::from_slice([4], &[1f32, 2.0, 3.0, 4.0]).unwrap()];
    for stage in Stage::ALL.into_iter().filter(|&stage| stage < Stage::Fuse) {
        let printed =
            output(Path::new("."), &format!("opt - --stop-after {}", stage.name()), source);
        let line = printed.lines().find(|line| line.contains("negate")).unwrap();
        let edited = |op: &str| {
            let op = format!("%0 = {op} : (tensor<4xf32>) -> tensor<4xf32>");
            Module::parse(printed.replace(line, &op))?.compile(&Options::new())?.run(&x)
        };
        let squares = edited("\"chlo.square\"(%arg0)").unwrap();
        assert_eq!(squares[0].as_slice::<f32>().unwrap(), [1.0, 4.0, 9.0, 16.0]);
        let refused = edited("stablehlo.custom_call @absent(%arg0)").unwrap_err();
        assert_eq!(refused.diagnostics()[0].code(), "unsupported");
    }
}

/// The error for each edit, which is `old => new`, or several of those with ` ; ` between them.
fn refusals(valid: &str, edits: &[&str]) -> String {
    let refusal = |edit: &&str| {
        let edited = edit.split(" ; ").fold(valid.to_owned(), |text, replacement| {
            let (old, new) = replacement.split_once(" =>").unwrap();
            assert!(text.contains(old), "there is no `{old}`");
            text.replace(old, new.trim_start())
        });
        let error = Module::parse(edited).and_then(|module| module.compile(&Options::new()));
        let error = error.err().unwrap_or_else(|| panic!("`{edit}` is accepted"));
        let found = &error.diagnostics()[0];
        format!("{}: {}: {}\n", found.position().unwrap().1, found.code(), found.message())
    };
    edits.iter().map(refusal).collect()
}

fn run(program: &str, input: &[f32]) -> Vec<f32> {
    let executable = Module::parse(program).unwrap().compile(&Options::new()).unwrap();
    let results = executable.run(&[Tensor::from_slice([input.len()], input).unwrap()]).unwrap();
    results[0].as_slice().unwrap().to_vec()
}

#[test]
fn a_fused_module_holds_only_what_can_be_placed() {
    assert_eq!(run(FUSED, &[1.0, 2.0, 3.0, 4.0]), [7.0, 10.0, 15.0, 22.0]);
    let edits = [
        "\"fuse\" => \"fuze\"",
        "@main(tensor<4xf32>) => @main(tensor<5xf32>)",
        "@main(tensor<4xf32>) => @main(tensor<4xi32>)",
        "private @main => private @other",
        "  return => %1 = stablehlo.abs %x : tensor<4xf32> return",
        "  return => %1 = stablehlo.constant dense_resource<w> : tensor<4xf32> return",
        "  return => %1 = stablehlo.constant dense<(1.0, 1.0)> : tensor<complex<f32>> return",
        "  return => return %0 : tensor<4xf32> ^unreached: return",
        "  return => routine.copy @inner bytes = 4 return",
        "func.func @main => func.func private @spare() func.func @main",
        "%x, %x) => %x, %x) {reusez = array<i64>}",
        "elements = 32 => elements = 16",
        "length = 4 => length = 67",
    ];
    expect![[r#"
        1: stage: there is no stage `fuze`
        1: stage.signature: it declares (tensor<5xf32>), but the code takes (tensor<4xf32>)
        1: stage.signature: it declares (tensor<4xi32>), but the code takes (tensor<4xf32>)
        1: stage.signature: the module defines no @other
        7: stage.contents: stablehlo.abs cannot be compiled: a fused function computes only in launches
        7: stage.contents: stablehlo.constant cannot be compiled: it lacks its data
        7: stage.contents: stablehlo.constant cannot be compiled: tensor<complex<f32>> is no sized tensor of plain numbers
        5: stage.contents: func.func cannot be compiled: it has several blocks
        7: routine.copy.attribute: a routine stands at the top of the module
        5: stage.contents: func.func cannot be compiled: the module has no place for it
        6: downhaul.launch.attribute: the attribute `reusez` has no effect; did you mean `reuses`?
        3: routine.pack.attribute: the panels have 32 elements, not 16
        4: routine.fourier.attribute: the library has no such routine: it cannot transform signals of that length
    "#]].assert_eq(&refusals(FUSED, &edits));
}

#[test]
fn a_placed_module_touches_only_its_own_memory() {
    assert_eq!(run(PLACED, &[1.0, 2.0, 3.0, 4.0]), [7.0, 10.0, 15.0, 22.0]);
    let edits = [
        "@main(tensor<4xf32>) => @main(tensor<2xf32>)",
        "downhaul.table => // downhaul.table",
        "@downhaul_main => @start",
        "%table[1] => %table[4]",
        "%table[1] => %table[1] + 4",
        "%table[1] => %context[1]",
        "arena = 128 => arena = 79",
        "+ 64 => + 66",
        "+ 64 => + 12",
        "-> (%home) => -> (%x)",
        "-> (%home) => -> (%constant)",
        "memref.copy %home, %y => memref.copy %home, %x",
        "memref.copy %home, %y => memref.copy %home, %home",
        "@square(%a, %a) -> (%b) => @square(%a, %a) -> (%a)",
        "@square(%a, %a) => @square(%a, %home)",
        "memref.copy %home => memref.copy %ends#0",
        "scf.yield %b, %a => scf.yield %a, %a",
        "%second = %spare => %second = %x",
        "%context, %room routine @copy => %table, %room routine @copy",
        "4xi64 => 4000000xi64",
        "memref.load %flag[] => memref.load %flag[] {alignment = 64}",
        "%true = arith.constant true => %true = arith.cmpi eq, %byte, %byte : i8",
        "%true = => %float = arith.constant 1.0 : f32 %true =",
        "-> tensor<4xf32>, constants => -> tensor<4xf32>, handovers = [[0, 0]], constants",
    ];
    expect![[r#"
        1: stage.signature: it declares (tensor<2xf32>), but the code takes (tensor<4xf32>)
        1: stage.signature: the module has no `downhaul.table`
        5: stage.contents: func.func cannot be compiled: it is not a plain @downhaul_main that takes two pointers
        7: stage.contents: downhaul.buffer cannot be compiled: the table has no slot 4
        7: stage.contents: downhaul.buffer cannot be compiled: it ends at byte 20 of slot 1, which has 16
        7: stage.contents: downhaul.buffer cannot be compiled: it does not read the function's table
        12: stage.contents: downhaul.buffer cannot be compiled: it ends at byte 80 of slot 0, which has 79
        20: stage.contents: downhaul.dispatch cannot be compiled: its memory is not aligned to 4 bytes
        16: stage.contents: scf.while cannot be compiled: what it writes overlaps another of its operands
        13: stage.contents: downhaul.dispatch cannot be compiled: it writes to an input or a constant
        13: stage.contents: downhaul.dispatch cannot be compiled: it writes to an input or a constant
        26: stage.contents: memref.copy cannot be compiled: it writes to an input or a constant
        26: stage.contents: memref.copy cannot be compiled: what it writes overlaps another of its operands
        20: stage.contents: downhaul.dispatch cannot be compiled: what it writes overlaps another of its operands
        20: stage.contents: downhaul.dispatch cannot be compiled: it names memory that a loop around it carries
        26: stage.contents: memref.copy cannot be compiled: its memory is not from the table
        16: stage.contents: scf.while cannot be compiled: it does not carry its memory in pairs that trade places
        16: stage.contents: scf.while cannot be compiled: it writes to an input or a constant
        13: stage.contents: downhaul.dispatch cannot be compiled: it does not pass the function's context on
        6: stage.contents: memref.alloca cannot be compiled: it is not a small table of pointers at the function's start
        14: stage.contents: memref.load cannot be compiled: it has the attribute `alignment`
        21: stage.contents: arith.cmpi cannot be compiled: it has the attribute `predicate`
        21: stage.contents: arith.constant cannot be compiled: it gives more than integers
        4: stage.contents: downhaul.table cannot be compiled: input 0 is in use while result 0 is
    "#]].assert_eq(&refusals(PLACED, &edits));
}
