//! Channels-first networks, which `tune` rebuilds with the channels last.

use std::path::Path;

use super::Function;
use crate::command::{downhaul, finish, transcript};

const IMAGE: &str = "2x16x4x6";

/// Small integers, so that every order of a sum gives the same bits.
fn number(at: usize) -> f64 {
    (at * 7 % 11 % 5) as f64 - 2.0
}

fn convolution(result: &str, [x, kernel]: [&str; 2], types: [&str; 3], window: &str) -> String {
    let [from, weights, to] = types;
    let size = |ty: &str| ty.split('x').nth(1).unwrap().parse::<i64>().unwrap();
    let groups = size(from) / size(weights);
    format!(
        "{result} = stablehlo.convolution({x}, {kernel})
           dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {{{window}}}
           {{batch_group_count = 1 : i64, feature_group_count = {groups} : i64}}
           : (tensor<{from}>, tensor<{weights}>) -> tensor<{to}>"
    )
}

/// Two convolutions, with `between` making `%b` of `%a`. In it, `!a` and `!b` are their types.
fn network(element: &str, between: &str, shape: &str) -> Function {
    let [first, second] = [IMAGE, shape].map(|shape| format!("{shape}x{element}"));
    let sizes = Vec::from_iter(shape.split('x'));
    let kernels = [16, sizes[1].parse().unwrap()].map(|from| format!("16x{from}x3x3x{element}"));
    let result = format!("{}x16x{}x{}x{element}", sizes[0], sizes[2], sizes[3]);
    let same = "pad = [[1, 1], [1, 1]]";
    let between = between
        .replace("!a", &format!("tensor<{first}>"))
        .replace("!b", &format!("tensor<{second}>"));
    let mut function = Function::default();
    function
        .input("x", &first, number)
        .input("v", &kernels[0], number)
        .input("w", &kernels[1], number)
        .input("i", "3xi32", |at| [2.0, 0.0, 1.0][at])
        .text(&format!(
            "%zero = stablehlo.constant dense<0> : tensor<i32>
            %nil = stablehlo.convert %zero : (tensor<i32>) -> tensor<{element}>"
        ))
        .text(&convolution("%a", ["%x", "%v"], [&first, &kernels[0], &first], same))
        .text(&between)
        .text(&convolution("%c", ["%b", "%w"], [&second, &kernels[1], &result], same))
        .returns("%c", &result);
    function
}

fn tuned(function: &Function, options: &[&str]) -> String {
    let mut command = downhaul(Path::new("."), &["opt", "-", "--stop-after", "tune"]);
    let output =
        finish(command.args(options).env("DOWNHAUL_ISA", "avx2"), function.source().as_bytes());
    assert!(output.status.success(), "{}", transcript(&output));
    transcript(&output)
}

/// How many transposes move whole images, which the ones of kernels and of groups do not.
fn transposed_images(ir: &str) -> usize {
    let transposes = ir.lines().filter(|line| line.contains("stablehlo.transpose"));
    transposes.filter(|line| line.contains("(tensor<2x") || line.contains("(tensor<1x2x")).count()
}

/// Only the input and the result are transposed, and the result is the reference engine's.
#[track_caller]
fn stays_channels_last(between: &str, shape: &str) {
    let function = network("f32", between, shape);
    let ir = tuned(&function, &[]);
    assert_eq!(transposed_images(&ir), 2, "{ir}");
    function.agrees(64.0, 4096.0);
}

#[test]
fn channels_stay_last_through_pointwise_ops_and_constants() {
    let values = Vec::from_iter((0..2 * 16 * 4 * 6).map(|at| format!("{:.1}", number(at))));
    stays_channels_last(
        &format!(
            "%flat = stablehlo.constant dense<[{}]> : tensor<768xf32>
             %table = stablehlo.reshape %flat : (tensor<768xf32>) -> !a
             %part = stablehlo.slice %flat [0:16] : (tensor<768xf32>) -> tensor<16xf32>
             %bias = stablehlo.broadcast_in_dim %part, dims = [1] : (tensor<16xf32>) -> !a
             %sum = stablehlo.add %a, %bias : !a
             %b = stablehlo.clamp %nil, %sum, %table : (tensor<f32>, !a, !a) -> !b",
            values.join(", ")
        ),
        IMAGE,
    );
}

#[test]
fn channels_stay_last_through_pads_slices_and_concatenations() {
    stays_channels_last(
        "%wide = stablehlo.pad %a, %nil, low = [0, 1, 0, -1], high = [0, 2, 1, 0], interior = [0, 0, 1, 0]
           : (!a, tensor<f32>) -> tensor<2x19x8x5xf32>
         %back = stablehlo.reverse %wide, dims = [1, 3] : tensor<2x19x8x5xf32>
         %some = stablehlo.slice %back [0:2, 1:18, 0:8:2, 0:5] : (tensor<2x19x8x5xf32>) -> tensor<2x17x4x5xf32>
         %first = stablehlo.slice %i [0:1] : (tensor<3xi32>) -> tensor<1xi32>
         %at = stablehlo.reshape %first : (tensor<1xi32>) -> tensor<i32>
         %cut = stablehlo.dynamic_slice %a, %zero, %at, %zero, %at, sizes = [2, 3, 4, 5]
           : (!a, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<2x3x4x5xf32>
         %put = stablehlo.dynamic_update_slice %some, %cut, %zero, %at, %zero, %zero
           : (tensor<2x17x4x5xf32>, tensor<2x3x4x5xf32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<2x17x4x5xf32>
         %b = stablehlo.concatenate %put, %cut, dim = 1 : (tensor<2x17x4x5xf32>, tensor<2x3x4x5xf32>) -> !b",
        "2x20x4x5",
    );
}

#[test]
fn channels_stay_last_through_pooling_and_gathers() {
    stays_channels_last(
        r#"%pooled = "stablehlo.reduce_window"(%a, %nil) <{window_dimensions = array<i64: 1, 1, 2, 3>, window_strides = array<i64: 1, 1, 1, 2>}> ({
           ^bb0(%p: tensor<f32>, %q: tensor<f32>):
             %greater = stablehlo.maximum %p, %q : tensor<f32>
             stablehlo.return %greater : tensor<f32>
           }) : (!a, tensor<f32>) -> tensor<2x16x3x2xf32>
           %b = "stablehlo.gather"(%pooled, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [0, 1, 3], collapsed_slice_dims = [2], start_index_map = [2], index_vector_dim = 1>, slice_sizes = array<i64: 2, 16, 1, 2>}>
             : (tensor<2x16x3x2xf32>, tensor<3xi32>) -> !b"#,
        "2x16x3x2",
    );
}

#[test]
fn channels_stay_last_when_they_are_split_into_groups() {
    stays_channels_last(
        "%groups = stablehlo.reshape %a : (!a) -> tensor<2x4x4x24xf32>
         %most = stablehlo.reduce(%groups init: %nil) applies stablehlo.maximum across dimensions = [2, 3]
           : (tensor<2x4x4x24xf32>, tensor<f32>) -> tensor<2x4xf32>
         %spread = stablehlo.broadcast_in_dim %most, dims = [0, 1] : (tensor<2x4xf32>) -> tensor<2x4x4x24xf32>
         %centred = stablehlo.subtract %groups, %spread : tensor<2x4x4x24xf32>
         %b = stablehlo.reshape %centred : (tensor<2x4x4x24xf32>) -> !b",
        IMAGE,
    );
}

#[test]
fn channels_stay_last_through_depthwise_and_transposed_convolutions() {
    let slices = "%one = stablehlo.slice %v [0:16, 0:1, 0:3, 0:3] : (tensor<16x16x3x3xf32>) -> tensor<16x1x3x3xf32>";
    let image = "2x16x4x6xf32";
    let depthwise =
        convolution("%d", ["%a", "%one"], [image, "16x1x3x3xf32", image], "pad = [[1, 1], [1, 1]]");
    let types = [image, "16x16x3x3xf32", "2x16x5x9xf32"];
    let transposed = convolution("%b", ["%d", "%v"], types, "lhs_dilate = [2, 2]");
    let function = network("f32", &[slices, &depthwise, &transposed].join("\n"), "2x16x5x9");
    assert!(tuned(&function, &[]).contains("-> tensor<2x7x11x16xf32>"));
    function.agrees(256.0, 1e6);
}

#[test]
fn an_op_that_depends_on_the_order_keeps_it() {
    // The reducer keeps the last element that is positive, and the reshape mixes channels and rows.
    let between = "%last = stablehlo.reduce(%a init: %nil) across dimensions = [1, 2] : (!a, tensor<f32>) -> tensor<2x6xf32>
          reducer(%p: tensor<f32>, %q: tensor<f32>) {
            %none = stablehlo.constant dense<0.0> : tensor<f32>
            %counts = stablehlo.compare GT, %q, %none : (tensor<f32>, tensor<f32>) -> tensor<i1>
            %kept = stablehlo.select %counts, %q, %p : tensor<i1>, tensor<f32>
            stablehlo.return %kept : tensor<f32>
          }
        %b = stablehlo.reshape %a : (!a) -> !b";
    let mut function = network("f32", between, "2x32x2x6");
    function.returns("%last", "2x6xf32");
    assert_ne!(tuned(&function, &[]), tuned(&function, &["--disable", "channels-last"]));
    function.agrees(64.0, 4096.0);
}

#[test]
fn convolutions_of_integers_get_the_same_order() {
    let function = network("i32", "%b = stablehlo.abs %a : !a", IMAGE);
    assert_eq!(transposed_images(&tuned(&function, &["--disable", "halve-integers"])), 2);
    function.agrees(0.0, 0.0);
}

#[test]
fn constant_kernels_are_transposed_while_compiling() {
    let values = Vec::from_iter((0..16 * 16 * 9).map(|at| format!("{:.1}", number(at))));
    let types = ["2x16x4x6xbf16", "16x16x3x3xbf16", "2x16x5x9xf32"];
    let mut function = Function::default();
    function
        .input("x", types[0], number)
        .text(&format!(
            "%flat = stablehlo.constant dense<[{}]> : tensor<2304xbf16>",
            values.join(", ")
        ))
        .text("%w = stablehlo.reshape %flat : (tensor<2304xbf16>) -> tensor<16x16x3x3xbf16>")
        .text(&convolution(
            "%y",
            ["%x", "%w"],
            types,
            "lhs_dilate = [2, 2], reverse = [true, false]",
        ))
        .returns("%y", types[2]);
    let ir = tuned(&function, &[]);
    assert!(ir.contains(": tensor<2x2x16x16xbf16>") && !ir.contains("tensor<16x16x3x3x"), "{ir}");
    function.agrees(0.0, 0.0);
}

#[test]
fn a_filter_on_few_channels_stays_channels_first() {
    let (image, kernel) = ("2x3x64x64xf32", "3x1x5x5xf32");
    let mut function = Function::default();
    function
        .input("x", image, number)
        .input("w", kernel, number)
        .text(&convolution("%y", ["%x", "%w"], [image, kernel, image], "pad = [[2, 2], [2, 2]]"))
        .returns("%y", image);
    assert_eq!(tuned(&function, &[]), tuned(&function, &["--disable", "channels-last"]));
}
