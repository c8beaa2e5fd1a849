//! What recent versions of StableHLO and JAX have added.

use super::{Function, noise, small, wave};

#[test]
fn fma_agrees_on_any_bits() {
    for element in ["f4E2M1FN", "f8E4M3FN", "f8E5M2", "f8E5M3FNU", "bf16", "f16", "f32", "f64"] {
        let ty = &format!("4099x{element}");
        let mut f = Function::default();
        for (number, name) in ["a", "b", "c"].into_iter().enumerate() {
            f.input_bits(name, ty, |at, _| noise(3 * at + number));
        }
        f.op("\"stablehlo.fma\"(%a, %b, %c)", &[ty, ty, ty], &[ty]).agrees(0.0, 0.0);
    }
}

#[test]
fn complex_numbers_may_have_parts_of_16_bits() {
    for part in ["f16", "bf16"] {
        let [ty, real, wide] = [format!("complex<{part}>"), part.into(), "complex<f32>".into()]
            .map(|element| format!("8x8x{element}"));
        let (ty, real, wide) = (&*ty, &*real, &*wide);
        let start = || {
            let mut f = Function::default();
            f.input("x", ty, |at| 3.0 * wave(at));
            f.input("y", ty, |at| wave(at + 500) + if at / 2 % 9 == 0 { 8.0 } else { 0.0 });
            f
        };
        let dot = "\"stablehlo.dot\"(%x, %y)";
        let fft = "\"stablehlo.fft\"(%x) {fft_type = #stablehlo<fft_type FFT>, fft_length = array<i64: 8>}";
        let solve = "\"stablehlo.triangular_solve\"(%y, %x) {left_side = true, lower = true, \
                     unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>}";
        start()
            .each("negate sqrt exponential log2 tanh chlo.conj chlo.asin", &[ty], ty)
            .each("add multiply divide maximum", &[ty, ty], ty)
            .each("abs imag", &[ty], real)
            .each("convert", &[ty], wide)
            .agrees(1.0, 0.0);
        start()
            .op(dot, &[ty, ty], &[ty])
            .op(fft, &[ty], &[ty])
            .op(solve, &[ty, ty], &[ty])
            .agrees(2.0, 1.0);
    }
}

#[test]
fn a_product_may_have_scaled_and_sparse_operands() {
    let dot = |extras: &str, configs: &str| {
        format!(
            "\"stablehlo.dot_general\"(%x, %y, {extras}) {{dot_dimension_numbers = #stablehlo.dot<\
             lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>, {configs}}}"
        )
    };
    let scaling =
        |sides| format!("block_scaling_config = #stablehlo.block_scaling_config<{sides}>");
    let (x, y, scales, zeros) = ("5x24xi8", "24x7xf8E4M3FN", "5x6xf8E8M0FNU", "5x6xi4");
    let start = |y: &str| {
        let mut f = Function::default();
        f.input("x", x, small).input("y", y, |at| small(at + 40)).input("zeros", zeros, small);
        f.input("scales", scales, |at| 0.5f64.powi(at as i32 % 3));
        f
    };
    for blocks in ["", ", strides = [0, 6], steps = [0, 2]", ", block_sizes = [1, 7]"] {
        let config = scaling(format!("lhs = <scale_idx = 3, zero_idx = 2{blocks}>"));
        let op = dot("%zeros, %scales", &config);
        start(y).op(&op, &[x, y, zeros, scales], &["5x7xf32"]).agrees(0.0, 0.0);
    }
    let (y, slots) = ("8x7xi8", "8x7xui8");
    let sparsity = "sparsity_config = #stablehlo.sparsity_config<\
                    rhs = <num_non_zero = 1, block_size = 3, dimension = 0, stride = 2, idx = 2>>";
    let both = format!("{sparsity}, {}", scaling("rhs = <scale_idx = 3>".into()));
    start(y)
        .input("slots", slots, |at| (noise(at) % 4) as f64)
        .input("factors", "2x7xi8", small)
        .op(&dot("%slots", sparsity), &[x, y, slots], &["5x7xi32"])
        .op(&dot("%slots, %factors", &both), &[x, y, slots, "2x7xi8"], &["5x7xi32"])
        .agrees(0.0, 0.0);
}

#[test]
fn jax_calls_the_gamma_functions_by_name() {
    let near_zeros = |at: usize| [1.0, 2.0][at % 2] + wave(at) * 0.1f64.powi(at as i32 % 13);
    let call = |name| format!("\"stablehlo.custom_call\"(%x) {{call_target_name = \"{name}\"}}");
    for ty in ["512xbf16", "512xf16", "512xf32", "512xf64"] {
        let number = |at: usize| match at {
            0..5 => [0.0, -0.0, -3.0, -0.5, f64::INFINITY][at],
            5..100 => near_zeros(at),
            _ => 14.0 * wave(at).abs(),
        };
        let mut f = Function::default();
        f.input("x", ty, number).op(&call("cpu_lgamma_ffi"), &[ty], &[ty]).agrees(8.0, 0.0);
        let mut f = Function::default();
        f.input("x", ty, number).op(&call("cpu_digamma_ffi"), &[ty], &[ty]).agrees(16.0, 1.0);
    }
}
