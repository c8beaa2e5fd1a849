//! Programs for several devices. The reference engine's grid is the oracle.

use downhaul::{Engine, Executable, Module, Options, Tensor};

const ELEMENTS: [&str; 9] =
    ["i1", "i4", "ui8", "i64", "f8E4M3FN", "bf16", "f32", "f64", "complex<f32>"];
const EVEN_GROUPS: [(&str, usize); 3] =
    [("[[0, 1, 2, 3, 4, 5]]", 6), ("[[4, 0, 2], [3, 5, 1]]", 3), ("[[5, 0], [1, 2], [4, 3]]", 2)];
const SHARDED: &str = include_str!("../files/devices/layers.mlir");

/// Six devices run `body`, each on its own `%x` of `rows` by 6, and give its `%y` of type `result`.
fn program(element: &str, rows: usize, body: &str, result: &str) -> String {
    let (result, programs) = (format!("tensor<{result}x{element}>"), ["[@one]"; 6].join(", "));
    let results = [&*result; 6].join(", ");
    let text = format!(
        r#"func.func @main() -> ({results}) {{
          %r:6 = "interpreter.run_parallel"() {{programs = [{programs}]}} : () -> ({results})
          return %r#0, %r#1, %r#2, %r#3, %r#4, %r#5 : {results}
        }}
        func.func private @one() -> {result} {{
          %id = stablehlo.replica_id : tensor<ui32>
          %ids = stablehlo.broadcast_in_dim %id, dims = [] : (tensor<ui32>) -> COUNTS
          %row = stablehlo.iota dim = 0 : COUNTS
          %column = stablehlo.iota dim = 1 : COUNTS
          %product = stablehlo.multiply %ids, %column : COUNTS
          %count = stablehlo.add %product, %row : COUNTS
          %three = stablehlo.constant dense<3> : COUNTS
          %small = stablehlo.remainder %count, %three : COUNTS
          %x = stablehlo.convert %small : (COUNTS) -> tensor<{rows}x6x{element}>
          %y = {body} : (tensor<{rows}x6x{element}>) -> {result}
          return %y : {result}
        }}"#
    );
    let sum = format!(
        "({{ ^bb0(%a: tensor<{element}>, %b: tensor<{element}>):
            %c = stablehlo.add %a, %b : tensor<{element}>
            stablehlo.return %c : tensor<{element}> }})"
    );
    text.replace("COUNTS", &format!("tensor<{rows}x6xui32>")).replace("SUM", &sum)
}

fn results(text: &str, engine: Engine, threads: usize) -> Vec<Tensor> {
    let module = Module::parse(text).unwrap_or_else(|error| panic!("{error}"));
    let options = Options::new().engine(engine).threads(threads.try_into().unwrap());
    module
        .compile(&options)
        .and_then(|program| program.run(&[]))
        .unwrap_or_else(|error| panic!("{error}"))
}

fn agrees(element: &str, rows: usize, body: &str, result: &str) {
    let text = program(element, rows, body, result);
    let expected = results(&text, Engine::Reference, 1);
    for threads in [1, 3] {
        assert!(results(&text, Engine::Native, threads) == expected, "{text}");
    }
}

fn listed(name: &str, groups: &str) -> String {
    let (count, members) = (groups.matches('[').count() - 1, groups.matches(',').count() + 1);
    format!("{name} = dense<{groups}> : tensor<{count}x{}xi64>", members / count)
}

#[test]
fn each_collective_agrees_with_the_reference_on_any_element_and_groups() {
    for (&element, &(groups, size)) in ELEMENTS.iter().zip(EVEN_GROUPS.iter().cycle()) {
        let groups = listed("replica_groups", groups);
        let dealing = format!("split_dimension = 1, concat_dimension = 0, split_count = {size},");
        for (op, region, attrs, result) in [
            ("all_reduce", "SUM", "", [2, 6]),
            ("all_gather", "", "all_gather_dim = 1,", [2, 6 * size]),
            ("reduce_scatter", "SUM", "scatter_dimension = 1,", [2, 6 / size]),
            ("all_to_all", "", &dealing, [2 * size, 6 / size]),
            ("collective_broadcast", "", "", [2, 6]),
        ] {
            let body = format!(r#""stablehlo.{op}"(%x) {region} {{{attrs} {groups}}}"#);
            agrees(element, 2, &body, &format!("{}x{}", result[0], result[1]));
        }
        // Two devices get nothing, and one keeps its own.
        let pairs = listed("source_target_pairs", "[[0, 3], [3, 1], [5, 0], [2, 2]]");
        agrees(element, 2, &format!(r#""stablehlo.collective_permute"(%x) {{{pairs}}}"#), "2x6");
    }
}

#[test]
fn a_sum_of_any_size_suits_groups_of_any_sizes() {
    for rows in [0, 1, 1001] {
        for groups in ["[[0, 5, 1, 4, 2, 3]]", "[[4, 1, 0, 2], [5, -1, -1, -1], [3, -1, -1, -1]]"] {
            let body = format!(
                r#""stablehlo.all_reduce"(%x) SUM {{{}}}"#,
                listed("replica_groups", groups)
            );
            agrees("f32", rows, &body, &format!("{rows}x6"));
        }
    }
}

#[test]
fn a_stored_program_keeps_its_devices_and_takes_whole_tensors() {
    let compile =
        |engine| Module::parse(SHARDED).unwrap().compile(&Options::new().engine(engine)).unwrap();
    let (native, folder) = (compile(Engine::Native), tempfile::tempdir().unwrap());
    let inputs = native.signature().inputs().iter().map(|input| {
        let shape = &input.ty().shape[..];
        let values = (0..shape.iter().product()).map(|at: usize| (at % 7) as f32 - 3.0);
        Tensor::from_slice(shape, &Vec::from_iter(values)).unwrap()
    });
    let (inputs, path) = (Vec::from_iter(inputs), folder.path().join("layers.dhl"));
    Module::parse(SHARDED).unwrap().precompile(&Options::new()).unwrap().save(&path).unwrap();
    let stored = Executable::load(&path).unwrap();
    assert_eq!((stored.signature(), stored.signature().devices()), (native.signature(), 4));
    let expected = compile(Engine::Reference).run(&inputs).unwrap();
    assert!(native.run(&inputs).unwrap() == expected && stored.run(&inputs).unwrap() == expected);
}
