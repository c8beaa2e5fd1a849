//! Reductions with too few results for many threads, which are cut into pieces.

use std::num::NonZeroUsize;

use downhaul::Options;

use super::{Function, small, wave};

fn reduce(name: &str, op: &str, init: &str, [from, to]: [&str; 2], axes: &str) -> String {
    format!(
        "%{name}0 = stablehlo.constant dense<{init}> : tensor<f32>
         %{name} = stablehlo.reduce(%x init: %{name}0) applies stablehlo.{op}
           across dimensions = [{axes}] : (tensor<{from}>, tensor<f32>) -> tensor<{to}>"
    )
}

/// A function of `%x` that is only compiled.
fn without_data(ty: &str) -> Function {
    Function { arguments: vec![format!("%x: tensor<{ty}>")], ..Function::default() }
}

/// Into how many tasks the most divisible kernel can be cut.
fn most_tasks(generated: &str) -> u64 {
    let counts = generated.lines().filter_map(|line| {
        let number = |label: &str| line.split_once(label)?.1.split(' ').next()?.parse::<u64>().ok();
        Some(number(" items = ")? / number(" grain = ")?)
    });
    counts.max().unwrap_or(1)
}

#[test]
fn a_short_sum_is_shared_if_its_terms_are_costly() {
    for (op, is_shared) in [("negate", false), ("exponential", true)] {
        let mut f = Function::default();
        f.input("y", "20000xf32", wave)
            .text(&format!("%x = stablehlo.{op} %y : tensor<20000xf32>"));
        f.text(&reduce("s", "add", "0.0", ["20000xf32", "f32"], "0")).returns("%s", "f32");
        assert_eq!(most_tasks(&f.after("generate")) > 1, is_shared, "{}", f.after("tune"));
        f.agrees(8.0, 1000.0);
    }
}

#[test]
fn a_kernel_of_f64_is_shared_sooner() {
    let tasks = |ty: &str| {
        let mut f = without_data(ty);
        f.text(&format!("%y = stablehlo.exponential %x : tensor<{ty}>")).returns("%y", ty);
        most_tasks(&f.after("generate"))
    };
    assert_eq!([tasks("3000xf32"), tasks("3000xf64")].map(|tasks| tasks > 1), [false, true]);
}

#[test]
fn few_long_sums_give_hundreds_of_tasks() {
    for (from, to, axes, fewest) in [
        ("4x4000000xf32", "4xf32", "1", 192),
        ("3x4000037xf32", "3xf32", "1", 192),
        ("40x500000xf32", "40xf32", "1", 192),
        ("100000000xf32", "f32", "0", 192),
        ("2x2x2x2x1000000xf32", "f32", "0, 1, 2, 3, 4", 100),
        ("4000000x64xf32", "64xf32", "0", 192),
        // Its rows are joined first, which leaves a thirty-second of the terms.
        ("4000000x3xf32", "3xf32", "0", 100),
        ("4x200000x200xf32", "4x200xf32", "1", 192),
    ] {
        let mut f = without_data(from);
        f.text(&reduce("s", "add", "0.0", [from, to], axes)).returns("%s", to);
        assert!(most_tasks(&f.after("generate")) >= fewest, "{}", f.after("tune"));
    }
    let mut f = without_data("4000000x3xf32");
    f.text(&reduce("s", "add", "0.0", ["4000000x3xf32", "3xf32"], "0")).returns("%s", "3xf32");
    assert!(most_tasks(&f.after_without("generate", "join-rows")) >= 192);
}

#[test]
fn rows_that_are_centred_stay_whole_if_they_fit_the_cache() {
    let mut f = without_data("16x65536xf32");
    f.text(&reduce("s", "add", "0.0", ["16x65536xf32", "16xf32"], "1"))
        .text("%b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<16xf32>) -> tensor<16x65536xf32>")
        .text("%y = stablehlo.subtract %x, %b : tensor<16x65536xf32>")
        .returns("%y", "16x65536xf32");
    assert_eq!(f.after("tune").matches(".reduce(").count(), 1);
}

#[test]
fn pieces_take_the_initial_value_once_and_do_not_depend_on_the_threads() {
    let function = |element: fn(usize) -> f64| {
        let mut f = Function::default();
        f.input("x", "131101xf32", element).text(&reduce(
            "s",
            "add",
            "5.0",
            ["131101xf32", "f32"],
            "0",
        ));
        f.returns("%s", "f32");
        f
    };
    assert_eq!(function(small).after("tune").matches(".reduce(").count(), 3);
    function(small).agrees(0.0, 0.0);
    let [one, many] = [1, 5].map(|threads| {
        let options = Options::new().threads(NonZeroUsize::new(threads).unwrap());
        function(wave).run_with(options).unwrap().remove(0)
    });
    assert_eq!(one.bytes(), many.bytes());
}

#[test]
fn the_pieces_of_several_rows_go_to_their_own_results() {
    for (from, to, disabled) in
        [("3x2x1030x64xf32", "3x64xf32", ""), ("3x2x1030x70xf32", "3x70xf32", "join-rows")]
    {
        let mut f = Function::default();
        f.input("x", from, small)
            .text(&reduce("s", "add", "0.0", [from, to], "1, 2"))
            .returns("%s", to);
        assert!(f.after_without("tune", disabled).contains("stablehlo.transpose"), "{from}");
        f.agrees(0.0, 0.0);
    }
}

#[test]
fn short_rows_are_joined_and_each_column_keeps_its_own_result() {
    for (from, to, axes, joined) in [
        ("1030x97xf32", "97xf32", "0", "64x16x97"),
        ("4100x3xf32", "3xf32", "0", "128x32x3"),
        ("3x1029x1x2x5xf32", "3x2x5xf32", "1, 2", "3x128x8x1x2x5"),
        ("40x2x48x10xf32", "2x10xf32", "0, 2", "40x2x6x8x10"),
    ] {
        for (op, init) in [("add", "5.0"), ("maximum", "-9.0")] {
            let mut f = Function::default();
            f.input("x", from, small).text(&reduce("s", op, init, [from, to], axes));
            f.returns("%s", to).holds_after("tune", joined).agrees(0.0, 0.0);
        }
    }
}

#[test]
fn rows_are_not_joined_if_they_would_not_be_read_as_one() {
    let mut f = without_data("1024x97xf32");
    f.arguments.push("%m: tensor<97xf32>".into());
    f.text(
        "%b = stablehlo.broadcast_in_dim %m, dims = [1] : (tensor<97xf32>) -> tensor<1024x97xf32>",
    )
    .text("%y = stablehlo.subtract %x, %b : tensor<1024x97xf32>")
    .text(&reduce("s", "add", "0.0", ["1024x97xf32", "97xf32"], "0").replace("%x", "%y"))
    .returns("%s", "97xf32");
    assert!(!f.after("tune").contains("x16x97"), "{}", f.after("tune"));
}

#[test]
fn a_large_histogram_has_hundreds_of_pieces() {
    let mut f = without_data("100xf32");
    f.arguments.extend(["%i: tensor<8388608x1xi32>", "%u: tensor<8388608xf32>"].map(String::from));
    let scatter = r#""stablehlo.scatter"(%x, %i, %u) ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %s = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %s : tensor<f32>
        }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
          scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}"#;
    // Each piece is still long enough to need sums of `f64`.
    f.op(scatter, &["100xf32", "8388608x1xi32", "8388608xf32"], &["100xf32"])
        .holds_after("tune", "tensor<512x100xf64>");
}
