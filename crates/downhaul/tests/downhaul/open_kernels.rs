//! The code for open sizes, at the sizes where its loops and its memory change their ways.

use downhaul::{Engine, Executable, Module, Options, Tensor};

use crate::command::{downhaul, finish};

fn compiled(text: &str, options: &Options) -> Executable {
    Module::parse(text).unwrap().compile(options).unwrap()
}

/// Small whole numbers, which add up exactly in any order.
fn matrix(rows: usize, columns: usize) -> Tensor {
    let values = Vec::from_iter((0..rows * columns).map(|at| (at * 7 % 13) as f32 - 6.0));
    Tensor::from_slice([rows, columns], &values).unwrap()
}

/// `body` makes `%y` of `%x`, which is `IN`. It may use `%zero`.
fn program(body: &str, result: &str) -> String {
    let body =
        body.replace("IN", "tensor<{n}x{m}xf32>").replace("OUT", &format!("tensor<{result}>"));
    format!(
        "func.func @main(%x: tensor<{{n}}x{{m}}xf32>) -> tensor<{result}> {{
           %zero = stablehlo.constant dense<0.0> : tensor<f32>
           {body}
           return %y : tensor<{result}>
         }}"
    )
}

fn assert_engines_agree(text: &str, shapes: impl IntoIterator<Item = [usize; 2]>) {
    let [native, reference] = [Engine::Native, Engine::Reference]
        .map(|engine| compiled(text, &Options::new().engine(engine)));
    for [rows, columns] in shapes {
        let inputs = [matrix(rows, columns)];
        let [found, wanted] = [&native, &reference].map(|engine| engine.run(&inputs).unwrap());
        assert!(found == wanted, "{rows} x {columns} in {text}");
    }
}

fn sum(axes: &str, result: &str) -> String {
    let head = "%y = stablehlo.reduce(%x init: %zero) applies stablehlo.add";
    program(&format!("{head} across dimensions = [{axes}] : (IN, tensor<f32>) -> OUT"), result)
}

#[test]
fn every_length_ends_in_the_right_lanes() {
    let shapes = || (0..=75).flat_map(|length| [[3, length], [length, 3]]).chain([[0, 0]]);
    let iota = "%i = stablehlo.iota dim = 1 : IN \n %y = stablehlo.multiply %i, %x : OUT";
    let programs = [
        sum("0", "{m}xf32"),
        sum("1", "{n}xf32"),
        program(iota, "{n}x{m}xf32"),
        program("%y = stablehlo.reverse %x, dims = [1] : IN", "{n}x{m}xf32"),
        program("%y = stablehlo.custom_call @Sharding(%x) : (IN) -> OUT", "{n}x{m}xf32"),
        program("%y = stablehlo.complex %x, %x : OUT", "{n}x{m}xcomplex<f32>"),
    ];
    programs.iter().for_each(|text| assert_engines_agree(text, shapes()));
}

#[test]
fn a_long_sum_has_all_its_pieces_and_what_they_leave() {
    let lengths = [0, 1, 1023, 1024, 1025, 2048, 70_001];
    assert_engines_agree(&sum("0, 1", "f32"), lengths.into_iter().flat_map(|n| [[1, n], [n, 1]]));
}

#[test]
fn a_transpose_and_its_edge_each_use_what_they_store() {
    let body = "%t = stablehlo.transpose %x, dims = [1, 0] : (IN) -> OUT
        %u = stablehlo.reduce(%t init: %zero) applies stablehlo.add across dimensions = []
          : (OUT, tensor<f32>) -> OUT
        %y = stablehlo.add %t, %u : OUT";
    assert_engines_agree(
        &program(body, "{m}x{n}xf32"),
        [[0, 5], [5, 0], [9, 15], [33, 16], [70, 99]],
    );
}

#[test]
fn a_window_may_be_cropped_by_more_than_there_is() {
    let body = r#"%y = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 1, 1>,
          padding = dense<[[0, 0], [0, -2]]> : tensor<2x2xi64>}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
        }) : (IN, tensor<f32>) -> OUT"#;
    assert_engines_agree(&program(body, "{n}x{max(m - 2, 0)}xf32"), (0..5).map(|m| [2, m]));
}

#[test]
fn a_result_whose_size_is_respelled_can_be_updated() {
    let body = r#"%w = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 5, 1>,
          padding = dense<[[0, -1], [0, 0]]> : tensor<2x2xi64>}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
        }) : (IN, tensor<f32>) -> OUT
        %row = stablehlo.constant dense<1> : tensor<1xi32>
        %new = stablehlo.iota dim = 0 : tensor<{m}xf32>
        %y = "stablehlo.scatter"(%w, %row, %new) <{scatter_dimension_numbers = #stablehlo.scatter<
          update_window_dims = [0], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          stablehlo.return %b : tensor<f32>
        }) : (OUT, tensor<1xi32>, tensor<{m}xf32>) -> OUT"#;
    assert_engines_agree(&program(body, "{max(n - 5, 0)}x{m}xf32"), (0..9).map(|n| [n, 3]));
}

#[test]
fn indices_beyond_32_bits_get_wider_lanes() {
    let text = "func.func @main(%count: tensor<i64>) -> tensor<{n}xi64> {
      downhaul.measure %count as {n}, \"the count\"
      %all = stablehlo.iota dim = 0 : tensor<{1048576 * n}xi64>
      %few = stablehlo.slice %all [0:{1048576 * n}:1048576]
        : (tensor<{1048576 * n}xi64>) -> tensor<{n}xi64>
      return %few : tensor<{n}xi64>
    }";
    let steps = compiled(text, &Options::new());
    for count in [0, 9, 1024, 1025, 5000] {
        let found = steps.run(&[Tensor::from_slice([], &[count]).unwrap()]).unwrap();
        assert_eq!(
            found[0].as_slice::<i64>().unwrap(),
            Vec::from_iter((0..count).map(|at| at << 20))
        );
    }
}

#[test]
fn only_the_command_line_takes_on_from_a_stage_with_open_sizes() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let succeeds = |arguments: &[&str]| {
        assert!(finish(&mut downhaul(folder.path(), arguments), b"").status.success())
    };
    std::fs::write(path("sum.mlir"), sum("1", "{n}xf32")).unwrap();
    for stage in ["legalize", "classify", "fuse", "schedule", "place", "generate"] {
        succeeds(&["opt", &path("sum.mlir"), "--stop-after", stage, "-o", &path("stage.mlir")]);
        let printed = Module::parse(std::fs::read_to_string(path("stage.mlir")).unwrap()).unwrap();
        let refusal = printed.compile(&Options::new()).err().unwrap().to_string();
        assert!(refusal.contains("error[stage]"), "{refusal}");

        succeeds(&["compile", &path("stage.mlir"), "-o", &path("sum.dhl")]);
        let saved = downhaul::CompiledProgram::open(path("sum.dhl")).unwrap();
        let sums = saved.load(&Options::new()).unwrap().run(&[matrix(2, 3)]).unwrap();
        assert_eq!(sums[0].as_slice::<f32>().unwrap(), [-10.0, 1.0], "after {stage}");
    }
}

#[test]
fn a_loop_that_appends_leaves_its_rows_where_they_are() {
    let body = "%none = stablehlo.slice %x [0:0, 0:{m}] : (IN) -> tensor<0x{m}xf32>
        %start = tensor.cast %none : tensor<0x{m}xf32> to tensor<?x{m}xf32>
        %first = stablehlo.constant dense<0> : tensor<i64>
        %one = stablehlo.constant dense<1> : tensor<i64>
        %trips = downhaul.sizes [{m}] : tensor<i64>
        %done:3 = stablehlo.while(%i = %first, %rows = %start, %v = %x)
          : tensor<i64>, tensor<?x{m}xf32>, IN
        cond {
          %goes = stablehlo.compare LT, %i, %trips : (tensor<i64>, tensor<i64>) -> tensor<i1>
          stablehlo.return %goes : tensor<i1>
        } do {
          %old = downhaul.pin %rows : tensor<?x{m}xf32> to tensor<{k}x{m}xf32>
          %new = stablehlo.concatenate %old, %v, dim = 0
            : (tensor<{k}x{m}xf32>, IN) -> tensor<{k + n}x{m}xf32>
          %loose = tensor.cast %new : tensor<{k + n}x{m}xf32> to tensor<?x{m}xf32>
          %j = stablehlo.add %i, %one : tensor<i64>
          %w = stablehlo.add %v, %x : IN
          stablehlo.return %j, %loose, %w : tensor<i64>, tensor<?x{m}xf32>, IN
        }
        %y = downhaul.pin %done#1 : tensor<?x{m}xf32> to OUT";
    let text = program(body, "{all}x{m}xf32");
    assert_engines_agree(&text, [[2, 0], [1, 1], [0, 3], [3, 70], [2, 5], [1, 200]]);

    let folder = tempfile::tempdir().unwrap();
    let arguments = ["opt", "-", "--stop-after", "legalize"];
    let legal = finish(&mut downhaul(folder.path(), &arguments), text.as_bytes()).stdout;
    assert!(String::from_utf8(legal).unwrap().contains("downhaul.put %arg3 in 0 after {"));
}

#[test]
fn a_body_that_does_not_fit_the_given_sizes_fails_only_if_it_runs() {
    let body = |trips: &str| {
        format!(
            "%first = stablehlo.constant dense<0> : tensor<i64>
        %one = stablehlo.constant dense<1> : tensor<i64>
        %trips = downhaul.sizes [{trips}] : tensor<i64>
        %j, %y = stablehlo.while(%i = %first, %last = %zero) : tensor<i64>, OUT
        cond {{
          %goes = stablehlo.compare LT, %i, %trips : (tensor<i64>, tensor<i64>) -> tensor<i1>
          stablehlo.return %goes : tensor<i1>
        }} do {{
          %at = stablehlo.dynamic_slice %x, %i, %i, sizes = [1, 1]
            : (IN, tensor<i64>, tensor<i64>) -> tensor<1x1xf32>
          %found = stablehlo.reshape %at : (tensor<1x1xf32>) -> OUT
          %next = stablehlo.add %i, %one : tensor<i64>
          stablehlo.return %next, %found : tensor<i64>, OUT
        }}"
        )
    };
    let empty = [matrix(0, 2)];
    let exact = Options::new().input_types([empty[0].ty().clone()]);
    let run = |trips| compiled(&program(&body(trips), "f32"), &exact).run(&empty);
    assert_eq!(run("{n}").unwrap()[0].as_slice::<f32>().unwrap(), [0.0]);
    let failure = run("{m}").unwrap_err().to_string();
    assert!(failure.contains("does not fit in tensor<0x2xf32>"), "{failure}");
}

#[test]
fn the_rows_of_a_product_are_reduced_even_if_they_are_empty() {
    let body = "%a = stablehlo.iota dim = 0 : tensor<300x{n}xf32>
        %p = stablehlo.dot %a, %x : (tensor<300x{n}xf32>, IN) -> tensor<300x{m}xf32>
        %least = stablehlo.constant dense<7.0> : tensor<f32>
        %y = stablehlo.reduce(%p init: %least) applies stablehlo.maximum across dimensions = [1]
          : (tensor<300x{m}xf32>, tensor<f32>) -> OUT";
    assert_engines_agree(&program(body, "300xf32"), [[20, 0], [0, 9], [0, 0], [20, 33]]);
}
