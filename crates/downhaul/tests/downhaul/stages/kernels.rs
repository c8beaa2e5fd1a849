//! Kernels that are written by hand run as they say, or are refused at their line.

use downhaul::{Module, Options, Tensor};
use downhaul_dialects::kernel;
use expect_test::expect;

use super::{refusals, run};

const SCHEDULED: &str = include_str!("scheduled.mlir");
const INPUT: [f32; 8] = [1.0, 1.0, 2.0, 4.0, 8.0, 4.0, 2.0, 2.0];

#[test]
fn a_kernel_computes_what_its_nests_say() {
    assert_eq!(run(SCHEDULED, &INPUT), [1.125, 1.5, 1.125, 1.25, 0.25, 0.125, 0.5, 0.125]);
}

#[test]
fn each_declared_constraint_refuses_an_edit() {
    let edits = [
        "^bb0(%matrix: tensor<8xf32>) => ^bb0(%matrix: tensor<8xf32>, %extra: f32)",
        "  kernel.return %turned => %c = stablehlo.constant dense<1> : tensor<i32> kernel.return %turned",
        "rows = 2 => rows = 0",
        "items = 4 => items = 0",
        "func.func @main => kernel.func @kernel_tiles row_epilogue rows = 2 { kernel.return } func.func @main",
        "(folded %j < 4 lanes 2) => (folded %j < 4, free %inner < 2)",
        "%j < 4 => %j < 0",
        "%j < 4 lanes 2 => %j < 4 lanes 3",
        "%j < 4 lanes 2 => %j < 4 shared",
        "kernel.return %turned => kernel.return %matrix",
        "kernel.index 2 * %update => \"kernel.index\"(%update) {scales = array<i64>, constant = 0} : (index) -> index",
        "quotient %i by 2 => quotient %i by 0",
        "remainder %i by 2 => remainder %i by -2",
        "%twice : tensor<i32> => %twice : tensor<f32>",
        "from -4 to 4 => from 1 to 4",
        "kernel.prefetch %matrix[%from] => %wide = kernel.load %matrix[%from] : tensor<f64>",
        "kernel.current %new => kernel.current %old",
        "kernel.owner %pair => %wide = kernel.current %new[%pair] : tensor<f64>",
        "%zero = => %wide = kernel.accumulator %sums : tensor<f64> %zero =",
        "kernel.store %turned => kernel.store %matrix",
        "= %after => = %wanted",
        "kernel.fold %sums => kernel.fold %x",
        "%zero = stablehlo.constant dense<0.0> : tensor<f32> => %zero = stablehlo.constant dense<0> : tensor<i32>",
        "below 4 => below 0",
    ];
    let refused = refusals(SCHEDULED, &edits);
    for def in kernel::DIALECT.ops() {
        for rule in def.constraints().filter(|rule| rule.label != "parent") {
            let code = format!(": {}.{}: ", def.name, rule.label);
            assert!(refused.contains(&code), "no edit gives{code}\n{refused}");
        }
    }
}

#[test]
fn no_op_of_a_kernel_may_stand_outside_one() {
    let ops = [
        "%0 = kernel.tensor : tensor<f32>",
        "kernel.nest () {}",
        "kernel.return ^next:",
        "%0 = kernel.row",
        "%0 = kernel.index %i",
        "%0 = kernel.quotient %i by 2",
        "%0 = kernel.remainder %i by 2",
        "%0 = kernel.position %t from 0 to 1",
        "%0 = kernel.iota %i : tensor<i32>",
        "%0 = kernel.load %t[%i] : tensor<i32>",
        "%0 = kernel.current %t[%i] : tensor<i32>",
        "%0 = kernel.accumulator %t : tensor<i32>",
        "kernel.store %t[%i] = %t",
        "kernel.fold %t[%i] from %t to %t",
        "kernel.guard %i below 1 stride 1",
        "kernel.owner %i",
        "kernel.prefetch %t[%i]",
    ];
    assert_eq!(ops.len(), kernel::DIALECT.ops().count() - 1);
    for op in ops {
        let text = format!("func.func @main(%t: tensor<i32>, %i: index) {{\n{op}\nreturn\n}}");
        let error = Module::parse(text).unwrap_err();
        assert!(error.diagnostics()[0].code().ends_with(".parent"), "{error}");
    }
}

#[test]
fn an_access_that_could_go_astray_is_refused() {
    let edits = [
        "4 * %row + %j => 4 * %row + %j + 1",
        "4 * %r + %q => 4 * %r + %q + -1",
        "%sums[%row] : => %sums[%k] :",
        "kernel.guard %pair below 4 stride 2 => ; kernel.owner %pair =>",
        "below 4 => below 5",
        "stride 2 => stride 1",
        "kernel.current %new => kernel.load %old",
        "4 * %r + %q => 99999999999999999 * %r + %q",
        "%part = kernel.load %x => %part = kernel.load %shares",
        "%zero = => %early = kernel.load %sums[%row] : tensor<f32> %zero =",
        "= %moved => = %moved %again = kernel.load %turned[%q] : tensor<f32>",
        "  kernel.return %turned => kernel.nest () { %o = kernel.index 0 %e = kernel.load %turned[%o] : tensor<f32> } kernel.return %turned",
        "tensor<2xf32> => tensor<400000xf32> ; %sums[%row] : => %sums[%far] : ; %whole = => %far = kernel.index 200000 * %row + 1 %whole = ; kernel.fold %sums[%row] => %near = kernel.index 200000 * %row kernel.fold %sums[%near]",
        "stablehlo.divide %part, %whole : tensor<f32> => stablehlo.reshape %part : (tensor<f32>) -> tensor<f32>",
        "%twice : tensor<i32> => %twice : tensor<i128>",
    ];
    expect![[r#"
        12: kernel.load.bounds: it may reach from 1 to 8 in 8 elements
        55: kernel.load.bounds: it may reach from -1 to 6 in 8 elements
        22: kernel.load.bounds: it may reach from -1 to 3 in its row of 1 elements
        39: kernel.current.bounds: it may reach from -8 to 9 in 8 elements
        39: kernel.current.bounds: its guards allow addresses up to 8, of 8 elements
        39: kernel.current.bounds: it may reach from -4 to 8 in 8 elements
        39: kernel.load.bounds: it may reach from -8 to 9 in 8 elements
        53: kernel.index.range: an index may exceed 2^56
        24: kernel.store.order: it writes a tensor that has already been loaded
        16: kernel.fold.order: it writes a tensor that has already been loaded
        56: kernel.load.order: of what its own nest writes, it may load only this trip's element
        58: kernel.load.order: without rows, a nest cannot wait for what another writes
        5: kernel.func.stack: its temporaries need 800000 bytes of stack, of 393216
        23: stablehlo.reshape.in_nest: a nest holds only `kernel` ops, constants and elementwise ops that it supports
        34: kernel.iota.in_nest: the native engine does not support tensor<i128>
    "#]].assert_eq(&refusals(SCHEDULED, &edits));
}

#[test]
fn statements_must_fit_their_loops_and_schedule() {
    let edits = [
        "folded %j => free %j",
        "free %k => folded %k",
        "from %zero => from %term",
        "%before, %one => %before, %state ; %one = => %state = kernel.accumulator %new : tensor<f32> %one =",
        "stablehlo.add %sum, %term => stablehlo.subtract %sum, %term",
        "kernel.owner %pair => kernel.guard %column below 2 stride 1",
        "kernel.owner %pair => kernel.owner %twice",
        "kernel.owner %pair => kernel.owner %pair ahead %column",
        "= %after => = %after kernel.store %new[%target] = %one",
        "free %i < 8 => free %once < 1, free %i < 8",
        "func.func @main => kernel.func @kernel_order comparator { kernel.return } func.func @main",
        "func.func @main => kernel.func @kernel_tiles tile_epilogue rows = 2 { ^bb0(%t: tensor<8xf32>): kernel.return } func.func @main",
    ];
    expect![[r#"
        9: kernel.nest.statements: it must have a folded loop exactly if it has a fold
        18: kernel.nest.statements: it must have a folded loop exactly if it has a fold
        9: kernel.nest.statements: a fold's start or address moves with its own loops
        32: kernel.nest.statements: a store reads an accumulator
        9: kernel.nest.schedule: a fold across lanes must apply one commutative op
        32: kernel.nest.schedule: a guard differs from lane to lane
        32: kernel.nest.schedule: the owned coordinate has no guard
        32: kernel.nest.schedule: an owner needs guards that move with the last loop but one, and not the last
        32: kernel.nest.statements: only a nest of one store may have guards
        47: kernel.func.role: a loop makes only one trip
        60: kernel.func.role: a comparator is two equal loops around a store of one boolean
        60: kernel.func.role: on tiles, it is one free loop over the columns, of at most 16 lanes
    "#]].assert_eq(&refusals(SCHEDULED, &edits));
}

#[test]
fn no_number_makes_a_kernel_panic() {
    let input = [Tensor::from_slice([8], &INPUT).unwrap()];
    let kernels =
        SCHEDULED.find("kernel.func").unwrap()..SCHEDULED.find("func.func @main").unwrap();
    let is_number = |&at: &usize| matches!(SCHEDULED.as_bytes()[at - 1..], [b' ', b'0'..=b'9', ..]);
    for at in kernels.filter(is_number) {
        for number in ["0", "1", "-9223372036854775808", "9223372036854775807"] {
            let edited = format!("{}{number}{}", &SCHEDULED[..at], &SCHEDULED[at + 1..]);
            if let Ok(accepted) =
                Module::parse(edited).and_then(|module| module.compile(&Options::new()))
            {
                assert_eq!(accepted.run(&input).unwrap().len(), 1);
            }
        }
    }
}

#[test]
fn an_entry_may_have_the_name_of_a_kernel() {
    let program = "func.func @kernel0(%x: tensor<1xf32>) -> tensor<1xf32> {
      %y = stablehlo.negate %x : tensor<1xf32>
      return %y : tensor<1xf32>
    }";
    assert_eq!(run(program, &[2.0]), [-2.0]);
}
