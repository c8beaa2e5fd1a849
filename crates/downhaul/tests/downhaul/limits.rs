//! Past each limit a program is refused, with the address space capped at 1 GB. With `--nocapture`
//! these print how long each refusal took.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::command::{finish, transcript};

fn run_capped(arguments: &str, program: &str) -> String {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("ulimit -v 1000000; exec \"$0\" {arguments} -"));
    command.arg(env!("CARGO_BIN_EXE_downhaul"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    transcript(&finish(&mut command, program.as_bytes()))
}

fn assert_refused(what: &str, arguments: &str, program: &str, cause: &str) {
    let start = Instant::now();
    let said = run_capped(arguments, program);
    println!("{what}, `{arguments}`: {:.0?}", start.elapsed());
    assert!(said.contains(cause) && said.ends_with("exit status: 1\n"), "{what}: {said:.2000}");
}

fn wrapped(open: &str, core: &str, close: &str, depth: usize) -> String {
    [&open.repeat(depth), core, &close.repeat(depth)].concat()
}

/// `@main` starts a chain of `depth` functions, each of which calls the next `calls` times.
fn call_tree(depth: usize, calls: usize) -> String {
    let function = |name: &str, body: &str| {
        format!("func.func {name}(%v0: tensor<f32>) -> tensor<f32> {{\n{body} : tensor<f32>\n}}\n")
    };
    let mut text = function(&format!("private @f{depth}"), "return %v0");
    for level in 0..depth {
        let next = level + 1;
        let call =
            |at| format!("%v{} = call @f{next}(%v{at}) : (tensor<f32>) -> tensor<f32>\n", at + 1);
        let body: String = (0..calls).map(call).collect();
        text += &function(&format!("private @f{level}"), &format!("{body}return %v{calls}"));
    }
    text + "func.func @main() -> tensor<f32> {
              %x = stablehlo.constant dense<7.0> : tensor<f32>
              %y = call @f0(%x) : (tensor<f32>) -> tensor<f32>
              return %y : tensor<f32>
            }"
}

fn iota(shape: &str) -> String {
    let ty = format!("tensor<{shape}xf32>");
    format!(
        "func.func @main() -> {ty} {{\n%0 = stablehlo.iota dim = 0 : {ty}\nreturn %0 : {ty}\n}}"
    )
}

#[test]
fn nesting() {
    let attribute = |value: String| format!("module attributes {{a.b = {value}}} {{}}");
    let programs = |depth| {
        [
            ("regions", wrapped("module {\n", "", "}\n", depth)),
            ("types", attribute(wrapped("tuple<", "f32", ">", depth))),
            ("attributes", attribute(wrapped("[", "1", "]", depth))),
            ("locations", format!("module {{}} loc({})", wrapped("fused[", "unknown", "]", depth))),
        ]
    };
    for (what, program) in programs(120) {
        assert_eq!(run_capped("check", &program), "", "{what}");
    }
    for (what, program) in programs(1_000_000) {
        assert_refused(what, "check", &program, "limit of 128");
    }
}

#[test]
fn rank() {
    assert_eq!(run_capped("check", &iota(&["1"; 64].join("x"))), "");
    assert_refused("rank", "check", &iota(&vec!["1"; 1_000_000].join("x")), "64 dimensions");
}

#[test]
fn element_count() {
    assert_refused("elements", "run", &iota("1048576x1048577"), "more than 2^40 elements");
    for engine in ["run", "run --engine reference"] {
        assert_refused("overflow", engine, &iota("4294967296x4294967296x2"), "4294967296x2xf32");
    }
}

#[test]
fn fourier_length_is_that_of_the_axis() {
    let ty = "tensor<2147483647xcomplex<f32>>";
    let program = format!(
        "func.func @main(%z: {ty}) -> {ty} {{
           %0 = stablehlo.fft %z, type = FFT, length = [16] : ({ty}) -> {ty}
           return %0 : {ty}
         }}"
    );
    assert_refused("fft", "opt --stop-after prepare", &program, "stablehlo.fft cannot be compiled");
}

#[test]
fn ragged_groups() {
    let types =
        "(tensor<1x5xi8>, tensor<5x1xi8>, tensor<2147483647xi8>) -> tensor<2147483647x1x1xi8>";
    let program = format!(
        "func.func @main(%x: tensor<1x5xi8>, %y: tensor<5x1xi8>, %sizes: tensor<2147483647xi8>)
             -> tensor<2147483647x1x1xi8> {{
           %0 = \"chlo.ragged_dot\"(%x, %y, %sizes) {{ragged_dot_dimension_numbers = #chlo.ragged_dot<
             lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0],
             lhs_ragged_dimensions = [1]>}} : {types}
           return %0 : tensor<2147483647x1x1xi8>
         }}"
    );
    assert_refused("groups", "opt --stop-after prepare", &program, "ragged_dot cannot be compiled");
}

#[test]
fn call_depth() {
    assert!(run_capped("run --engine reference", &call_tree(1900, 1)).contains('7'));
    assert_refused("calls", "run", &call_tree(3000, 1), "more than 128 deep");
    assert_refused("calls", "run --engine reference", &call_tree(3000, 1), "2000");
}

#[test]
fn inlined_size() {
    for command in ["run", "test", "opt --to llvm"] {
        assert_refused("inlining", command, &call_tree(50, 2), "more than 4194304 ops");
    }
}

#[test]
fn memory() {
    // The sort keeps its operand in memory, though only one element of it is returned.
    let intermediate = "func.func @main() -> tensor<1xf32> {
      %0 = stablehlo.iota dim = 0 : tensor<1000000000xf32>
      %1 = \"stablehlo.sort\"(%0) ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %c = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %c : tensor<i1>
      }) {dimension = 0 : i64} : (tensor<1000000000xf32>) -> tensor<1000000000xf32>
      %2 = stablehlo.slice %1 [5:6] : (tensor<1000000000xf32>) -> tensor<1xf32>
      return %2 : tensor<1xf32>
    }";
    for engine in ["run --threads 1", "run --engine reference"] {
        assert_refused("a result", engine, &iota("1000000000"), "allocate 4000000000 bytes");
        assert_refused("an intermediate", engine, intermediate, "cannot allocate");
    }
}
