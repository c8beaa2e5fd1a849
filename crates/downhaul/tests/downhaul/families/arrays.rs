//! Ops on whole tensors.

use downhaul::Engine;

use super::{Function, noise, small, wave};

#[test]
fn fourier_transforms_of_short_composite_and_prime_lengths() {
    for (n, part) in [(1, "f32"), (15, "f32"), (200, "f32"), (134, "f64"), (67, "f32")] {
        let (real, complex) = (&format!("2x3x{n}x{part}"), &format!("2x3x{n}xcomplex<{part}>"));
        let half = &format!("2x3x{}xcomplex<{part}>", n / 2 + 1);
        let fft = |x: &str, kind: &str, lengths: &str| {
            let attrs = format!(
                "fft_type = #stablehlo<fft_type {kind}>, fft_length = array<i64: {lengths}{n}>"
            );
            format!("\"stablehlo.fft\"({x}) {{{attrs}}}")
        };
        Function::default()
            .input("x", real, wave)
            .input("z", complex, wave)
            .input("h", half, wave)
            .op(&fft("%z", "IFFT", ""), &[complex], &[complex])
            .op(&fft("%x", "RFFT", "3, "), &[real], &[half])
            .op(&fft("%h", "IRFFT", "3, "), &[half], &[real])
            .agrees(16.0, f64::from(n).sqrt());
    }
}

#[test]
fn long_fourier_transforms_are_split() {
    for (n, others) in [(1080, 1), (4608, 5), (17280, 1)] {
        let (real, half) = (&format!("{n}xf32"), &format!("{}xcomplex<f32>", n / 2 + 1));
        let complex = &format!("{n}x{others}xcomplex<f32>");
        let fft = |x: &str, kind: &str, more: &str| {
            format!("stablehlo.fft {x}, type = {kind}, length = [{n}{more}]")
        };
        Function::default()
            .input("x", real, wave)
            .input("z", complex, wave)
            .input("h", half, wave)
            .op(&fft("%z", "FFT", &format!(", {others}")), &[complex], &[complex])
            .op(&fft("%x", "RFFT", ""), &[real], &[half])
            .op(&fft("%h", "IRFFT", ""), &[half], &[real])
            .agrees(16.0, f64::from(n * others).sqrt());
    }
}

#[test]
fn factorizations_and_solves_in_one_block_and_in_several() {
    for (n, element, parts) in [(5, "complex<f32>", 2), (67, "f64", 1)] {
        let [square, tall, wide] =
            [(n, n), (n, 3), (3, n)].map(|(m, n)| format!("2x{m}x{n}x{element}"));
        // The diagonal dominates, but for one element of the second matrix.
        let entry = |at: usize| match (at / parts / n % n == at / parts % n, at % parts) {
            (true, 0) if at / parts == 2 * n * n - 1 => -9.0,
            (true, 0) => n as f64 + 2.0,
            _ => wave(at) / 4.0,
        };
        let mut f = Function::default();
        f.input("a", &square, entry).input("tall", &tall, wave).input("wide", &wide, wave);
        for (lower, left, unit, transpose) in [
            (true, true, false, "NO_TRANSPOSE"),
            (false, false, true, "ADJOINT"),
            (true, true, false, "ADJOINT"),
        ] {
            let (b, ty) = if left { ("%tall", &tall) } else { ("%wide", &wide) };
            let attrs = format!(
                "left_side = {left}, lower = {lower}, unit_diagonal = {unit}, \
                 transpose_a = #stablehlo<transpose {transpose}>"
            );
            f.op(
                &format!("\"stablehlo.triangular_solve\"(%a, {b}) {{{attrs}}}"),
                &[&square, ty],
                &[ty],
            );
            f.op(
                &format!("\"stablehlo.cholesky\"(%a) {{lower = {lower}}}"),
                &[&square],
                &[&square],
            );
        }
        f.agrees(64.0, 1.0);
    }
}

#[test]
fn batch_norms() {
    let (x, feature, attrs) =
        ("3x4x5xf32", "4xf32", "{epsilon = 0.01 : f32, feature_index = 1 : i64}");
    Function::default()
        .input("x", x, wave)
        .input("dy", x, small)
        .input("a", feature, wave)
        .input("v", feature, |at| 0.5 + at as f64)
        .op(
            &format!("\"stablehlo.batch_norm_inference\"(%x, %a, %v, %a, %v) {attrs}"),
            &[x, feature, feature, feature, feature],
            &[x],
        )
        .op(
            &format!("\"stablehlo.batch_norm_training\"(%x, %a, %v) {attrs}"),
            &[x, feature, feature],
            &[x, feature, feature],
        )
        .op(
            &format!("\"stablehlo.batch_norm_grad\"(%x, %v, %a, %v, %dy) {attrs}"),
            &[x, feature, feature, feature, x],
            &[x, feature, feature],
        )
        .agrees(16.0, 1.0);
}

#[test]
fn einsums_and_ragged_products() {
    let (x, y, z) = ("3x4x4xf32", "3x4x2xf32", "3x4x2xcomplex<f32>");
    let einsum = |operands: &str, config: &str| {
        format!("\"stablehlo.einsum\"({operands}) {{einsum_config = \"{config}\"}}")
    };
    let ragged = |operands: &str, numbers: &str| {
        format!(
            "\"chlo.ragged_dot\"({operands}, %sizes) {{ragged_dot_dimension_numbers = #chlo.ragged_dot<{numbers}>}}"
        )
    };
    Function::default()
        .input("x", x, small)
        .input("y", y, small)
        .input("z", z, small)
        .input("m", "4x4xf32", small)
        .input("sizes", "3xi32", |at| [1.0, 0.0, 2.0][at])
        .op(&einsum("%x, %y", "bij,bjk->kbi"), &[x, y], &["2x3x4xf32"])
        .op(&einsum("%x, %y", "aii,bik->k"), &[x, y], &["2xf32"])
        .op(&einsum("%z, %z", "bik,bjk->ij"), &[z, z], &["4x4xcomplex<f32>"])
        .op("\"stablehlo.unary_einsum\"(%x) {einsum_config = \"bii->ib\"}", &[x], &["4x3xf32"])
        .op(
            &ragged("%m, %y", "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]"),
            &["4x4xf32", y, "3xi32"],
            &["4x2xf32"],
        )
        .op(
            &ragged("%m, %m", "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [1]"),
            &["4x4xf32", "4x4xf32", "3xi32"],
            &[x],
        )
        .agrees(1.0, 0.0);
}

#[test]
fn shapes_and_offsets_that_arrive_at_run_time() {
    let (x, pair) = ("3x4xf32", "2xi32");
    let mut f = Function::default();
    for (name, sizes) in
        [("low", [-1, 2]), ("high", [2, -3]), ("gaps", [1, 2]), ("start", [1, 0]), ("end", [3, 4])]
    {
        f.input(name, pair, |at| f64::from(sizes[at]));
    }
    f.input("x", x, wave)
        .input("s", "f32", wave)
        .input("row", "4xf32", wave)
        .op("\"stablehlo.dynamic_pad\"(%x, %s, %low, %high, %gaps)", &[x, "f32", pair, pair, pair], &["6x9xf32"])
        .op("\"stablehlo.real_dynamic_slice\"(%x, %start, %end, %gaps)", &[x, pair, pair, pair], &["2x2xf32"])
        .op("\"stablehlo.dynamic_iota\"(%end) {iota_dimension = 1 : i64}", &[pair], &[x])
        .op("\"stablehlo.torch_index_select\"(%x, %high) {dim = -1 : i64, batch_dims = 0 : i64}", &[x, pair], &["3x2xf32"])
        .op("\"stablehlo.get_dimension_size\"(%x) {dimension = 1 : i64}", &[x], &["i32"])
        .op("\"chlo.broadcast_subtract\"(%row, %x)", &["4xf32", x], &[x])
        .op("\"chlo.broadcast_compare\"(%x, %s) {comparison_direction = #chlo<comparison_direction GT>}", &[x, "f32"], &["3x4xi1"])
        .op("\"chlo.constant_like\"(%x) {value = 2.5 : f32}", &[x], &[x])
        .agrees(0.0, 0.0);
}

#[test]
fn generators_give_the_same_bits_and_states() {
    for (algorithm, state) in [("THREE_FRY", "2xui64"), ("PHILOX", "3xui64")] {
        let mut f = Function::default();
        // The counter is about to carry.
        f.input_bits("state", state, |at, _| if at == 1 { !1 } else { noise(at) });
        for output in ["3x5xui32", "3xui64", "3x2xui8"] {
            let attr = format!("rng_algorithm = #stablehlo<rng_algorithm {algorithm}>");
            f.op(
                &format!("\"stablehlo.rng_bit_generator\"(%state) {{{attr}}}"),
                &[state],
                &[state, output],
            );
        }
        f.agrees(0.0, 0.0);
    }
}

#[test]
fn collectives_run_alone_and_refuse_company() {
    let gather = |groups: &str, result: &str| {
        let mut f = Function::default();
        let attrs = format!("all_gather_dim = 0 : i64, replica_groups = {groups}");
        f.input("x", "2xf32", wave).op("\"stablehlo.replica_id\"()", &[], &["ui32"]);
        f.op(&format!("\"stablehlo.all_gather\"(%x) {{{attrs}}}"), &["2xf32"], &[result]);
        f
    };
    gather("dense<0> : tensor<1x1xi64>", "2xf32").agrees(0.0, 0.0);
    let refusal = gather("dense<[[0, 1]]> : tensor<1x2xi64>", "4xf32").run(Engine::Native);
    assert!(refusal.unwrap_err().to_string().contains("has no other process"));
}
