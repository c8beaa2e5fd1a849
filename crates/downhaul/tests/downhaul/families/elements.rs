//! Element types, and functions of elements.

use downhaul::FloatFormat;

use super::{Function, noise, small, wave};

impl Function {
    /// Applies each of the named ops to `%x`, or to `%x` and `%y`.
    pub(super) fn each(&mut self, names: &str, operands: &[&str], result: &str) -> &mut Self {
        let values = ["%x", "%y"][..operands.len()].join(", ");
        for name in names.split_whitespace() {
            let dialect = if name.contains('.') { "" } else { "stablehlo." };
            self.op(&format!("\"{dialect}{name}\"({values})"), operands, &[result]);
        }
        self
    }

    fn compare(&mut self, directions: &str, ty: &str, result: &str) -> &mut Self {
        for direction in directions.split_whitespace() {
            let attr =
                format!("comparison_direction = #stablehlo<comparison_direction {direction}>");
            self.op(&format!("\"stablehlo.compare\"(%x, %y) {{{attr}}}"), &[ty, ty], &[result]);
        }
        self
    }
}

#[test]
fn narrow_floats_decode_and_round_every_pattern() {
    for format in FloatFormat::ALL.iter().filter(|format| format.bits() <= 8) {
        let ty = &format!("1024x{format}");
        // Each value, the midpoint to the next, and a neighbour on each side of that.
        let around = |at: usize| {
            let [low, high] = [0, 1].map(|step| format.decode(at as u64 / 4 + step));
            let high = if high.is_finite() { high } else { low * 1.125 };
            low + (high - low) * [0.0, 0.5, 0.499, 0.501][at % 4]
        };
        Function::default()
            .input_bits("x", ty, |at, _| at as u64)
            .input_bits("y", ty, |at, _| noise(at + 5000))
            .input("wide", "1024xf32", around)
            .each("convert", &[ty], "1024xf32")
            .each("multiply", &[ty, ty], ty)
            .op("\"stablehlo.convert\"(%wide)", &["1024xf32"], &[ty])
            .agrees(0.0, 0.0);
    }
}

#[test]
fn narrow_integers_wrap_on_every_pair() {
    for element in ["i2", "ui4", "i4"] {
        let ty = &format!("256x{element}");
        let ops = "add multiply divide remainder power maximum shift_left shift_right_arithmetic \
                   shift_right_logical chlo.mulhi";
        Function::default()
            .input("x", ty, |at| at as f64)
            .input("y", ty, |at| (at / 16) as f64)
            .each(ops, &[ty, ty], ty)
            .each("popcnt count_leading_zeros", &[ty], ty)
            .each("convert", &[ty], "256xf32")
            .compare("LT", ty, "256xi1")
            .agrees(0.0, 0.0);
    }
}

#[test]
fn ops_on_bits_are_exact() {
    let mut f = Function::default();
    f.input_bits("x", "16x4xf16", |at, _| noise(at))
        .input_bits("y", "16x4xf16", |at, _| noise(at / 2));
    f.each("bitcast_convert", &["16x4xf16"], "16xi64");
    f.each("bitcast_convert", &["16x4xf16"], "16x4x4xi4");
    f.each("bitcast_convert", &["16x4xf16"], "16x4x16xi1");
    f.each("chlo.next_after", &["16x4xf16"; 2], "16x4xf16");
    for (name, ty) in [("a", "64xf16"), ("b", "64xf32"), ("c", "64xf64"), ("d", "64xf8E5M2")] {
        f.input(name, ty, |at| {
            [0.0, f64::NAN, wave(at) * 4f64.powi(at as i32 / 3 - 12)][at.min(2)]
        });
        for (exponent, mantissa) in [(4, 1), (11, 0)] {
            let format =
                format!("exponent_bits = {exponent} : i32, mantissa_bits = {mantissa} : i32");
            f.op(&format!("\"stablehlo.reduce_precision\"(%{name}) {{{format}}}"), &[ty], &[ty]);
        }
    }
    for (name, ty) in [("s", "8xi64"), ("u", "8xui64"), ("w", "8xui32")] {
        f.input_bits(name, ty, |at, _| noise(at));
        f.text(&format!("%{name}.2 = stablehlo.reverse %{name}, dims = [0] : tensor<{ty}>"));
        f.op(&format!("\"chlo.mulhi\"(%{name}, %{name}.2)"), &[ty, ty], &[ty]);
    }
    f.agrees(0.0, 0.0);
}

#[test]
fn real_functions_are_accurate_and_keep_special_values() {
    let special =
        [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 710.0, 1e30, f64::INFINITY, -f64::INFINITY, f64::NAN];
    let spread = |at: usize| wave(at) * [1e-9, 1.0, 1.0, 5.0, 40.0][at % 5];
    for ty in ["64xf32", "64xf64"] {
        let start = || {
            let mut f = Function::default();
            f.input("x", ty, |at| special.get(at).copied().unwrap_or(spread(at)));
            f
        };
        let inverses = "chlo.asin chlo.acos chlo.atan chlo.asinh chlo.acosh chlo.atanh";
        let mut elementary = start();
        elementary.each(inverses, &[ty], ty).each("chlo.sinh chlo.cosh", &[ty], ty);
        elementary.each("chlo.is_inf chlo.is_neg_inf", &[ty], "64xi1").agrees(4.0, 0.0);
        let functions = "chlo.erf_inv chlo.lgamma chlo.digamma chlo.bessel_i1e";
        start().each(functions, &[ty], ty).agrees(64.0, 1.0);
        Function::default()
            .input("x", ty, |at| [0.0, 1.0, 2.0, 3.0, 2.5, 20.0, -1.0][at % 7])
            .input("y", ty, |at| if at < 14 { -((at / 7) as f64) } else { 6.0 * wave(at) + 2.0 })
            .each("chlo.zeta chlo.polygamma", &[ty, ty], ty)
            .agrees(256.0, 1.0);
    }
}

#[test]
fn complex_functions_take_the_same_branches() {
    let on_axes = [2.0, 0.0, -2.0, 0.0, -2.0, -0.0, 0.0, 2.0, -0.0, -2.0, 0.0, 0.0, 0.5, -0.0];
    for (ty, real) in [("32xcomplex<f32>", "32xf32"), ("32xcomplex<f64>", "32xf64")] {
        let unary = "negate sign sqrt cbrt exponential exponential_minus_one log log_plus_one \
                     exp2 log2 logistic sine cosine tanh chlo.tan chlo.square chlo.conj chlo.asin \
                     chlo.acos chlo.atan chlo.asinh chlo.acosh chlo.atanh";
        Function::default()
            .input("x", ty, |at| on_axes.get(at).copied().unwrap_or(3.0 * wave(at)))
            .input("y", ty, |at| if at == 2 { -2.0 } else { 2.0 * wave(at + 99) })
            .each(unary, &[ty], ty)
            .each("add multiply divide power maximum minimum", &[ty, ty], ty)
            .each("abs imag convert", &[ty], real)
            .compare("EQ NE LT GE", ty, "32xi1")
            .agrees(16.0, 0.0);
    }
}

#[test]
fn quantized_arithmetic_rounds_as_the_specification_does() {
    let ty = "4x8x!quant.uniform<i8:f32, 0.3:-3>";
    let per_axis = "4x8x!quant.uniform<u4<1:14>:f32:0, {0.1:7, 0.7:1, 3.0:2, 0.2:8}>";
    Function::default()
        .input("x", ty, |at| 127.0 * wave(at))
        .input("y", ty, |at| 9.0 * wave(at + 50))
        .input("w", "8x2xf32", small)
        .each("multiply divide maximum", &[ty, ty], ty)
        .each("uniform_quantize", &[ty], per_axis)
        .each("uniform_dequantize", &[ty], "4x8xf32")
        .compare("LT", ty, "4x8xi1")
        .text(&format!("%zero = \"stablehlo.constant\"() {{value = dense<-3> : tensor<i8>}} : () -> tensor<{}>", &ty[4..]))
        .op(
            &format!(
                "\"stablehlo.reduce\"(%x, %zero) ({{ ^bb0(%a: tensor<{0}>, %b: tensor<{0}>):
                    %m = stablehlo.maximum %a, %b : tensor<{0}>
                    stablehlo.return %m : tensor<{0}>
                }}) {{dimensions = array<i64: 0>}}",
                &ty[4..]
            ),
            &[ty, &ty[4..]],
            &[&ty[2..]],
        )
        .op("\"stablehlo.reverse\"(%x) {dimensions = array<i64: 1>}", &[ty], &[ty])
        .agrees(0.0, 0.0);
}
