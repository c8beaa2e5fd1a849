//! Programs large enough for the compiler's faster forms of products, scatters and softmax.

use std::path::Path;

use downhaul_runtime::Isa;

use super::{Function, noise, small, wave};
use crate::command::{downhaul, finish, transcript};

impl Function {
    /// Asserts that the compiler takes the form under test.
    #[track_caller]
    pub(super) fn becomes(&self, text: &str) -> &Self {
        self.holds_after("fuse", text)
    }

    #[track_caller]
    pub(super) fn holds_after(&self, stage: &str, text: &str) -> &Self {
        let module = self.after(stage);
        assert!(module.contains(text), "there is no {text} in\n{module}");
        self
    }

    pub(super) fn after(&self, stage: &str) -> String {
        self.after_without(stage, "")
    }

    pub(super) fn after_without(&self, stage: &str, disabled: &str) -> String {
        let mut command = downhaul(Path::new("."), &["opt", "-", "--stop-after", stage]);
        transcript(&finish(command.env("DOWNHAUL_DISABLE", disabled), self.source().as_bytes()))
    }
}

#[test]
fn integer_products_in_pairs_or_as_bytes() {
    for (depth, element, sum) in [
        (64, "i8", "i32"),
        (37, "ui8", "i64"),
        (301, "i16", "i32"),
        (3, "i8", "i8"),
        (9, "i4", "i16"),
    ] {
        let [lhs, rhs] = [format!("19x{depth}x{element}"), format!("{depth}x21x{element}")];
        let dot = "stablehlo.dot_general %x, %y, contracting_dims = [1] x [0]";
        Function::default()
            .input_bits("x", &lhs, |at, _| noise(at))
            .input_bits("y", &rhs, |at, _| noise(at + 7))
            .op(dot, &[&lhs, &rhs], &[&format!("19x21x{sum}")])
            .becomes(if element == "i16" { "element = i16_pairs" } else { "routine.pack" })
            .agrees(0.0, 0.0);
    }
}

#[test]
fn products_of_any_32_bits_by_their_halves() {
    for (depth, element) in [(64, "i32"), (37, "ui32")] {
        let [lhs, rhs] = [format!("19x{depth}x{element}"), format!("21x{depth}x{element}")];
        let edges = [0x8000, 0x7fff_8000, 0x8000_0000, u64::MAX];
        Function::default()
            .input_bits("x", &lhs, |at, _| *edges.get(at % 9).unwrap_or(&noise(at)))
            .input_bits("y", &rhs, |at, _| *edges.get(at % 7).unwrap_or(&noise(at + 7)))
            .op(
                "stablehlo.dot_general %x, %y, contracting_dims = [1] x [1]",
                &[&lhs, &rhs],
                &[&format!("19x21x{element}")],
            )
            .becomes("element = i16_pairs")
            .agrees(0.0, 0.0);
    }
}

#[test]
fn a_sort_finds_only_the_places_that_are_taken() {
    Function::default()
        .input("x", "6x500xf32", wave)
        .text(
            r#"%sorted = "stablehlo.sort"(%x) ({
            ^bb0(%a: tensor<f32>, %b: tensor<f32>):
              %c = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
              stablehlo.return %c : tensor<i1>
            }) {dimension = 1 : i64} : (tensor<6x500xf32>) -> tensor<6x500xf32>"#,
        )
        .op("stablehlo.slice %sorted [2:5, 3:9]", &["6x500xf32"], &["3x6xf32"])
        .holds_after("simplify", "keep = 9 : (tensor<3x500xui32>)")
        .agrees(0.0, 0.0);
}

#[test]
fn the_coordinates_of_points_are_stored_in_whole_vectors() {
    for (count, element) in [(2, "f64"), (3, "f32"), (3, "i8"), (4, "f32")] {
        let [points, weights, axes] = [
            format!("2003x{count}x{element}"),
            format!("2003x{element}"),
            format!("{count}x{element}"),
        ];
        let mut f = Function::default();
        f.input("x", &points, small).input("w", &weights, small).input("a", &axes, small).text(&format!(
            "%ws = stablehlo.broadcast_in_dim %w, dims = [0] : (tensor<{weights}>) -> tensor<{points}>
            %as = stablehlo.broadcast_in_dim %a, dims = [1] : (tensor<{axes}>) -> tensor<{points}>
            %y = stablehlo.maximum %ws, %as : tensor<{points}>"
        ));
        f.op("stablehlo.subtract %x, %y", &[&points, &points], &[&points]).agrees(0.0, 0.0);
        if count == 2 {
            assert!(!f.after("generate").contains("vector.extract"), "{}", f.after("generate"));
        }
    }
}

#[test]
fn a_real_signal_is_transformed_straight_into_complex_numbers() {
    for length in [2, 6, 45, 400] {
        let (signals, half) = (format!("9x{length}xf32"), length / 2 + 1);
        Function::default()
            .input("x", &signals, wave)
            .op(
                &format!("stablehlo.fft %x, type = RFFT, length = [{length}]"),
                &[&signals],
                &[&format!("9x{half}xcomplex<f32>")],
            )
            .holds_after("tune", &format!("-> tensor<9x{}xf32>", 2 * half))
            .agrees(8.0, 20.0);
    }
}

#[test]
fn remainders_are_exact_for_every_quotient() {
    let edges =
        [0.0, -0.0, 1.0, -3.0, 0.1, 1.5, 4194303.5, 1e15, 1e-30, 1e30, f64::INFINITY, f64::NAN];
    let number = |at: usize, edge: usize| match at < edges.len().pow(2) {
        true => edges[edge % edges.len()],
        false => wave(at + edge) * (28.0 * wave(3 * at + edge)).exp2(),
    };
    for element in ["f16", "f32", "f64"] {
        let ty = format!("4001x{element}");
        Function::default()
            .input("x", &ty, |at| number(at, at))
            .input("y", &ty, |at| number(at, at / edges.len()))
            .op("stablehlo.remainder %x, %y", &[&ty, &ty], &[&ty])
            .agrees(0.0, 0.0);
    }
}

#[test]
fn the_hyperbolic_tangent_of_an_infinite_real_part_is_its_sign() {
    let (ty, mut f) = ("2xcomplex<f32>", Function::default());
    let parts = [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    f.input("z", ty, |at| parts[at]).op("stablehlo.tanh %z", &[ty], &[ty]).agrees(1.0, 1.0);
    let found = f.run(downhaul::Engine::Native).unwrap();
    assert_eq!(found[0].bytes(), [1f32, 0.0, -1.0, 0.0].map(f32::to_ne_bytes).as_flattened());
}

#[test]
fn bf16_products_in_pairs_where_the_processor_gains() {
    let pairs = Isa::host().pairs_bf16() && std::env::var_os("DOWNHAUL_ISA").is_none();
    // The second scale makes the left operand and the sums subnormal.
    for (depth, scale) in [(260, 1.0), (301, 1.0), (301, 0.5f64.powi(130))] {
        let [lhs, rhs] = [format!("2x19x{depth}xbf16"), format!("{depth}x2x21xbf16")];
        let dot = "stablehlo.dot_general %x, %y, batching_dims = [0] x [1], \
            contracting_dims = [2] x [0]";
        Function::default()
            .input("x", &lhs, |at| small(at) * scale)
            .input("y", &rhs, |at| small(at + 7))
            .op(dot, &[&lhs, &rhs], &["2x19x21xbf16"])
            .becomes(if pairs { "element = bf16_pairs" } else { "element = f32" })
            .agrees(0.0, 0.0);
    }
}

#[test]
fn widened_operands_less_their_zero_points_are_paired_only_if_they_fit() {
    for (element, form) in [("ui8", "element = i16_pairs"), ("i16", "element = f64")] {
        let narrow = format!("20x33x{element}");
        Function::default()
            .input_bits("x", &narrow, |at, _| noise(at))
            .text(&format!("%w = stablehlo.convert %x : (tensor<{narrow}>) -> tensor<20x33xi32>"))
            .text("%z = stablehlo.constant dense<3000> : tensor<20x33xi32>")
            .text("%a = stablehlo.subtract %w, %z : tensor<20x33xi32>")
            .text("%b = stablehlo.transpose %a, dims = [1, 0] : (tensor<20x33xi32>) -> tensor<33x20xi32>")
            .op(
                "stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]",
                &["20x33xi32", "33x20xi32"],
                &["20x20xi32"],
            )
            .becomes(form)
            .agrees(0.0, 0.0);
    }
}

#[test]
fn an_integer_convolution_with_an_odd_number_of_features() {
    let convolution = "stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0], \
        window = {pad = [[2, 1]], lhs_dilate = [2], reverse = [true]} \
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}";
    for (element, form) in [("i8", "routine.pack"), ("i16", "element = i16_pairs")] {
        let [input, kernel] = [format!("2x5x11x{element}"), format!("7x5x3x{element}")];
        Function::default()
            .input_bits("x", &input, |at, _| noise(at))
            .input_bits("w", &kernel, |at, _| noise(at + 1))
            .op(convolution, &[&input, &kernel], &["2x7x22xi32"])
            .becomes(form)
            .agrees(0.0, 0.0);
    }
}

#[test]
fn a_vector_times_a_matrix_of_narrow_floats() {
    let (matrix, vector) = ("130x3x2x90xbf16", "2x1x130x3xbf16");
    let left = "batching_dims = [2, 1] x [0, 3], contracting_dims = [0] x [2]";
    let right = "batching_dims = [3, 0] x [1, 2], contracting_dims = [2] x [0]";
    Function::default()
        .input("m", matrix, small)
        .input("v", vector, small)
        .op(&format!("stablehlo.dot_general %m, %v, {left}"), &[matrix, vector], &["2x3x90x1xf32"])
        .op(&format!("stablehlo.dot_general %v, %m, {right}"), &[vector, matrix], &["3x2x1x90xf32"])
        .becomes("kernel.fold")
        .agrees(0.0, 0.0);
}

#[test]
fn a_product_reads_a_slice_in_place_and_clamps_its_starts() {
    for start in [-2.0, 1.0, 2.0, 99.0] {
        Function::default()
            .input("stack", "4x30x28xf32", small)
            .input("x", "9x24xf32", small)
            .input("i", "i64", |_| start)
            .input("k", "i1", |_| 1.0)
            .text(
                r#"%y = "stablehlo.if"(%k) ({
                  %c = stablehlo.constant dense<7> : tensor<i64>
                  %s = stablehlo.dynamic_slice %stack, %i, %c, %i, sizes = [1, 24, 20]
                    : (tensor<4x30x28xf32>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<1x24x20xf32>
                  %w = stablehlo.reshape %s : (tensor<1x24x20xf32>) -> tensor<24x20xf32>
                  %p = stablehlo.dot %x, %w : (tensor<9x24xf32>, tensor<24x20xf32>) -> tensor<9x20xf32>
                  stablehlo.return %p : tensor<9x20xf32>
                }, {
                  %z = stablehlo.constant dense<0.0> : tensor<9x20xf32>
                  stablehlo.return %z : tensor<9x20xf32>
                }) : (tensor<i1>) -> tensor<9x20xf32>"#,
            )
            .returns("%y", "9x20xf32")
            .becomes(") from(")
            .agrees(0.0, 0.0);
    }
}

#[test]
fn many_updates_into_few_sums() {
    let scatter = r#""stablehlo.scatter"(%x, %i, %u) ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %s = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %s : tensor<f32>
        }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
          inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}"#;
    // Some indices miss, and no update reaches the last row, whose negative zeros must stay.
    Function::default()
        .input("x", "6x17xf32", |at| if at < 85 { small(at) } else { -0.0 })
        .input("i", "1001x1xi32", small)
        .input("u", "1001x17xf32", |at| small(at + 5))
        .op(scatter, &["6x17xf32", "1001x1xi32", "1001x17xf32"], &["6x17xf32"])
        .holds_after("tune", "input_batching_dims")
        .agrees(0.0, 0.0);
}

#[test]
fn threads_that_share_a_scatter_keep_its_updates_in_order() {
    // The first has enough updates to prefetch them. Some indices miss at either end.
    for (rows, updates, width, owners) in [(37, 1900, 139, 2), (11, 200, 531, 8), (6, 200, 700, 6)]
    {
        let scatter = r#""stablehlo.scatter"(%x, %i, %u) ({
            ^bb0(%a: tensor<f32>, %b: tensor<f32>):
              %s = stablehlo.subtract %b, %a : tensor<f32>
              stablehlo.return %s : tensor<f32>
            }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1, 2],
              scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}"#;
        let x = format!("{rows}x{width}xf32");
        let [i, u] = [format!("{updates}x1xi32"), format!("{updates}x1x{width}xf32")];
        Function::default()
            .input("x", &x, wave)
            .input("i", &i, |at| (noise(at) % (rows + 4)) as f64 - 2.0)
            .input("u", &u, |at| wave(at + 5))
            .op(scatter, &[&x, &i, &u], &[&x])
            .holds_after("generate", &format!("items = {owners} grain = 0"))
            .agrees(0.0, 0.0);
    }
}

#[test]
fn a_gather_from_a_large_table_moves_whole_cache_lines() {
    let length = downhaul_target::Caches::host().l2 as usize / 64 + 1000;
    for width in [16, 37, 64] {
        let [table, rows] = [length, 50].map(|count| format!("{count}x{width}xf32"));
        let gather = format!(
            r#""stablehlo.gather"(%x, %i) {{slice_sizes = array<i64: 1, {width}>,
              dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
              start_index_map = [0], index_vector_dim = 1>}}"#
        );
        Function::default()
            .input("x", &table, wave)
            .input("i", "50x1xi32", |at| (noise(at) as usize % (length + 4000)) as f64 - 2000.0)
            .op(&gather, &[&table, "50x1xi32"], &[&rows])
            .holds_after("generate", "downhaul.prefetch")
            .holds_after("generate", "vector<16xf32>")
            .agrees(0.0, 0.0);
    }
}

#[test]
fn threads_share_a_cheap_update_unless_one_of_them_then_tests_it() {
    let ty = "tensor<24000xi32>";
    for (tested, is_shared) in [("%v", false), ("%x", true)] {
        let mut f = Function::default();
        f.input("x", "24000xi32", small).returns("%end#1", "24000xi32").text(&format!(
            "%zero = stablehlo.constant dense<0> : tensor<i32>
            %one = stablehlo.constant dense<1> : tensor<i32>
            %end:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, {ty} cond {{
              %start = stablehlo.negate %i : tensor<i32>
              %top = stablehlo.reduce({tested} init: %start) applies stablehlo.maximum
                across dimensions = [0] : ({ty}, tensor<i32>) -> tensor<i32>
              %go = stablehlo.compare LT, %i, %top : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %go : tensor<i1>
            }} do {{
              %next = stablehlo.add %i, %one : tensor<i32>
              %square = stablehlo.multiply %v, %v : {ty}
              %mixed = stablehlo.xor %square, %x : {ty}
              %least = stablehlo.minimum %mixed, %v : {ty}
              stablehlo.return %next, %least : tensor<i32>, {ty}
            }}"
        ));
        assert_eq!(f.after("generate").contains("grain"), is_shared, "{}", f.after("generate"));
        f.agrees(0.0, 0.0);
    }
}

#[test]
fn a_nan_fills_its_row_of_a_softmax_and_of_its_powers() {
    for (returned, form) in [("%y", "downhaul.greater"), ("%e", "xi32>")] {
        let entry = |at: usize| match (at / 40, at % 40) {
            (0, 0) | (1, 39) => f64::NAN,
            (2, 11) => -f64::NAN,
            (3, 5) => f64::INFINITY,
            (4, _) | (5, 0..30) => f64::NEG_INFINITY,
            _ => 30.0 * wave(at) - 50.0,
        };
        let reduce = |name: &str, of: &str, op: &str, init: &str| {
            format!(
                "%{name}0 = stablehlo.constant dense<{init}> : tensor<f32>
                 %{name}1 = stablehlo.reduce({of} init: %{name}0) applies stablehlo.{op}
                   across dimensions = [1] : (tensor<8x40xf32>, tensor<f32>) -> tensor<8xf32>
                 %{name} = stablehlo.broadcast_in_dim %{name}1, dims = [0]
                   : (tensor<8xf32>) -> tensor<8x40xf32>"
            )
        };
        Function::default()
            .input("x", "8x40xf32", entry)
            .text(&reduce("m", "%x", "maximum", "0xFF800000"))
            .text("%d = stablehlo.subtract %x, %m : tensor<8x40xf32>")
            .text("%e = stablehlo.exponential %d : tensor<8x40xf32>")
            .text(&reduce("s", "%e", "add", "0.0"))
            .text("%y = stablehlo.divide %e, %s : tensor<8x40xf32>")
            .returns(returned, "8x40xf32")
            .becomes(form)
            .agrees(8.0, 0.0);
    }
}

#[test]
fn only_the_rows_that_are_sliced_are_computed() {
    Function::default()
        .input("x", "50x40xf32", small)
        .input("w", "40x3x20xf32", small)
        .text(
            "%p = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
               : (tensor<50x40xf32>, tensor<40x3x20xf32>) -> tensor<50x3x20xf32>
             %z = stablehlo.constant dense<0.0> : tensor<f32>
             %s = stablehlo.reduce(%p init: %z) applies stablehlo.add across dimensions = [1]
               : (tensor<50x3x20xf32>, tensor<f32>) -> tensor<50x20xf32>
             %b = stablehlo.broadcast_in_dim %s, dims = [0, 2]
               : (tensor<50x20xf32>) -> tensor<50x3x20xf32>
             %d = stablehlo.subtract %p, %b : tensor<50x3x20xf32>
             %f = stablehlo.reshape %d : (tensor<50x3x20xf32>) -> tensor<50x60xf32>
             %t = stablehlo.transpose %f, dims = [1, 0] : (tensor<50x60xf32>) -> tensor<60x50xf32>",
        )
        .op("stablehlo.slice %t [5:60:2, 41:48:3]", &["60x50xf32"], &["28x3xf32"])
        .op("stablehlo.slice %s [39:40, 2:9]", &["50x20xf32"], &["1x7xf32"])
        .becomes("tensor<9x3x20xf32>")
        .agrees(0.0, 0.0);
}

#[test]
fn sums_of_floats_saturate_in_an_integer_result() {
    let dot = "stablehlo.dot_general %x, %x, contracting_dims = [1] x [1]";
    for (input, result) in [("2x2xf32", "i32"), ("2x2xf32", "i8"), ("2x2xf64", "i32")] {
        Function::default()
            .input("x", input, |at| if at < 2 { 131072.0 } else { -131072.0 })
            .op(dot, &[input, input], &[&format!("2x2x{result}")])
            .agrees(0.0, 0.0);
    }
}

#[test]
fn queries_that_share_a_head_read_it_once() {
    let (queries, keys) = ("2x6x5x16xf32", "2x6x16x9xf32");
    let mut f = Function::default();
    f.input("q", queries, small).input("k", "2x2x1x9x16xf32", |at| small(at + 3)).text(&format!(
        "%copies = stablehlo.broadcast_in_dim %k, dims = [0, 1, 2, 3, 4]
           : (tensor<2x2x1x9x16xf32>) -> tensor<2x2x3x9x16xf32>
         %heads = stablehlo.reshape %copies : (tensor<2x2x3x9x16xf32>) -> tensor<2x6x9x16xf32>
         %turned = stablehlo.transpose %heads, dims = [0, 1, 3, 2] : (tensor<2x6x9x16xf32>) -> tensor<{keys}>
         %scale = stablehlo.constant dense<0.75> : tensor<{keys}>
         %keys = stablehlo.multiply %turned, %scale : tensor<{keys}>"
    ));
    let dot = "stablehlo.dot_general %q, %keys, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2]";
    f.op(dot, &[queries, keys], &["2x6x5x9xf32"]).agrees(0.0, 0.0);
    assert!(!f.after("tune").contains("broadcast"), "{}", f.after("tune"));
}
