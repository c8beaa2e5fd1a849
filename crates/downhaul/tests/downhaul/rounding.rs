//! Results that one rounding too many, or too few, would spoil.

use downhaul::{Engine, Module, Options, Tensor};

const BOTH: [Engine; 2] = [Engine::Native, Engine::Reference];

/// Runs ops that make `%y` of `%x`, which are both tensors of `f32`.
fn run(engine: Engine, ops: &str, x: &[f32], results: usize) -> Vec<f32> {
    let (from, to) = (format!("tensor<{}xf32>", x.len()), format!("tensor<{results}xf32>"));
    let ops = ops.replace("$N", &x.len().to_string());
    let text = format!("func.func @main(%x: {from}) -> {to} {{\n{ops}\nreturn %y : {to}\n}}");
    let module = Module::parse(&text).unwrap_or_else(|error| panic!("{error}"));
    let program = module.compile(&Options::new().engine(engine)).unwrap();
    let outputs = program.run(&[Tensor::from_slice([x.len()], x).unwrap()]).unwrap();
    outputs[0].as_slice::<f32>().unwrap().to_vec()
}

/// A region that makes `%c` of `%a` and `%b`.
fn region(element: &str, ops: &str) -> String {
    let text = format!("{{\n^bb0(%a: $S, %b: $S):\n{ops}\nstablehlo.return %c : $S\n}}");
    text.replace("$S", &format!("tensor<{element}>"))
}

const ADD: &str = "%c = stablehlo.add %a, %b : $S";
const LOG_ADD_EXP: &str = "%high = stablehlo.maximum %a, %b : $S
    %low = stablehlo.minimum %a, %b : $S
    %gap = stablehlo.subtract %low, %high : $S
    %ratio = stablehlo.exponential %gap : $S
    %more = stablehlo.log_plus_one %ratio : $S
    %c = stablehlo.add %high, %more : $S";

/// Reduces windows of `size`, in a type of its own, with this padding.
fn windows(
    element: &str,
    (body, init): (&str, &str),
    size: usize,
    [low, high]: [usize; 2],
) -> String {
    format!(
        "%v = stablehlo.convert %x : (tensor<$Nxf32>) -> tensor<$Nx{element}>
        %init = stablehlo.constant dense<{init}> : tensor<{element}>
        %w = \"stablehlo.reduce_window\"(%v, %init) ({}) {{window_dimensions = array<i64: {size}>,
          padding = dense<[[{low}, {high}]]> : tensor<1x2xi64>}}
          : (tensor<$Nx{element}>, tensor<{element}>) -> tensor<$Nx{element}>
        %y = stablehlo.convert %w : (tensor<$Nx{element}>) -> tensor<$Nxf32>",
        region(element, body)
    )
}

fn running(engine: Engine, element: &str, body: (&str, &str), x: &[f32]) -> Vec<f32> {
    run(engine, &windows(element, body, x.len(), [x.len() - 1, 0]), x, x.len())
}

fn scatter_into_one(element: &str) -> String {
    format!(
        "%v = stablehlo.convert %x : (tensor<$Nxf32>) -> tensor<$Nx{element}>
        %zero = stablehlo.constant dense<0.0> : tensor<1x{element}>
        %at = stablehlo.constant dense<0> : tensor<$Nxi32>
        %w = \"stablehlo.scatter\"(%zero, %at, %v) ({}) {{scatter_dimension_numbers = #stablehlo.scatter<
          inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
          : (tensor<1x{element}>, tensor<$Nxi32>, tensor<$Nx{element}>) -> tensor<1x{element}>
        %y = stablehlo.convert %w : (tensor<1x{element}>) -> tensor<1xf32>",
        region(element, ADD)
    )
}

#[test]
fn narrow_floats_are_added_up_in_f32() {
    let (ones, small_terms) = ([1.0; 384], [&[256.0][..], &[1.0; 16]].concat());
    for engine in BOTH {
        assert_eq!(running(engine, "bf16", (ADD, "0.0"), &ones)[383], 384.0);
        assert_eq!(running(engine, "bf16", (ADD, "0.0"), &small_terms)[16], 272.0);
        assert_eq!(running(engine, "f8E4M3FN", (ADD, "0.0"), &ones[..96])[95], 96.0);
        let moving = windows("bf16", (ADD, "0.0"), 320, [0, 319]);
        assert_eq!(run(engine, &moving, &ones, 384)[0], 320.0);
        assert_eq!(run(engine, &scatter_into_one("bf16"), &ones, 1), [384.0]);
    }
}

#[test]
fn a_long_scatter_into_one_place_does_not_drift() {
    for (engine, count) in BOTH.into_iter().zip([1_000_000, 20_000]) {
        let sum = run(engine, &scatter_into_one("f32"), &vec![0.1; count], 1)[0];
        assert!((sum / count as f32 - 0.1).abs() < 1e-7, "{sum}");
    }
}

#[test]
fn a_running_logsumexp_does_not_stall() {
    let cases = [
        (Engine::Native, "f32", 300_001, 3e-5),
        (Engine::Native, "bf16", 1000, 0.02),
        (Engine::Reference, "bf16", 130, 0.05),
    ];
    for (engine, element, length, tolerance) in cases {
        for ends in [[length - 1, 0], [0, length - 1]] {
            let ops = windows(element, (LOG_ADD_EXP, "-1.0e30"), length, ends);
            let mut found = run(engine, &ops, &vec![0.0; length], length);
            if ends[0] == 0 {
                found.reverse();
            }
            for (found, terms) in found.into_iter().zip(1..) {
                let error = (f64::from(found) - f64::from(terms).ln()).abs();
                assert!(error < tolerance, "{found} after {terms} terms of {element}");
            }
        }
    }
}

#[test]
fn a_running_sum_of_shares_never_falls() {
    let shares = (0..200_000).map(|at| if at % 7 < 4 { 0.0 } else { 1.0 / (1 + at % 1013) as f32 });
    assert!(running(Engine::Native, "f32", (ADD, "0.0"), &Vec::from_iter(shares)).is_sorted());
}

#[test]
fn blocks_of_a_sum_keep_infinities_and_negative_zeros() {
    for engine in BOTH {
        let mut terms = [-0.0; 200];
        let zeros = running(engine, "f32", (ADD, "-0.0"), &terms);
        assert!(zeros.iter().all(|sum| sum.to_bits() == (-0f32).to_bits()));
        (terms[3], terms[150]) = (f32::INFINITY, f32::NEG_INFINITY);
        let sums = running(engine, "f32", (ADD, "0.0"), &terms);
        assert!(sums[3..150].iter().all(|&sum| sum == f32::INFINITY) && sums[199].is_nan());
    }
}

#[test]
fn long_sums_and_products_do_not_drift() {
    let sum = "%zero = stablehlo.constant dense<0.0> : tensor<f32>
        %s = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
          : (tensor<$Nxf32>, tensor<f32>) -> tensor<f32>";
    let dot = "%ones = stablehlo.constant dense<1.0> : tensor<$Nxf32>
        %s = stablehlo.dot %x, %ones : (tensor<$Nxf32>, tensor<$Nxf32>) -> tensor<f32>";
    for (engine, ops) in BOTH.into_iter().flat_map(|engine| [(engine, sum), (engine, dot)]) {
        let ops = format!("{ops}\n%y = stablehlo.reshape %s : (tensor<f32>) -> tensor<1xf32>");
        let total = run(engine, &ops, &vec![0.1; 60_000], 1)[0];
        assert!((total - 6000.0).abs() < 0.06, "{total} on {engine:?}");
    }
}

#[test]
fn a_product_is_rounded_if_anything_but_one_sum_can_see_it() {
    // The square of 1 + 2^-12 has a last bit that does not fit.
    let (x, square) = ([1.0 + 2f32.powi(-12); 9], "1.00048828125");
    let start = format!(
        "%p = stablehlo.multiply %x, %x : tensor<9xf32>
        %k = stablehlo.constant dense<{square}> : tensor<9xf32>"
    );
    let endings = [
        "%q = stablehlo.optimization_barrier %p : tensor<9xf32>
        %y = stablehlo.subtract %q, %k : tensor<9xf32>",
        "%z = stablehlo.complex %p, %k : tensor<9xcomplex<f32>>
        %w = stablehlo.optimization_barrier %z : tensor<9xcomplex<f32>>
        %q = stablehlo.real %w : (tensor<9xcomplex<f32>>) -> tensor<9xf32>
        %y = stablehlo.subtract %q, %k : tensor<9xf32>",
        "%q = stablehlo.reverse %p, dims = [0] : tensor<9xf32>
        %y = stablehlo.subtract %p, %q : tensor<9xf32>",
        "%r = stablehlo.reverse %x, dims = [0] : tensor<9xf32>
        %q = stablehlo.multiply %r, %r : tensor<9xf32>
        %y = stablehlo.subtract %p, %q : tensor<9xf32>",
    ];
    for ending in endings {
        assert_eq!(run(Engine::Native, &format!("{start}\n{ending}"), &x, 9), [0.0; 9], "{ending}");
    }
}

#[test]
fn a_loop_may_carry_a_value_through_a_barrier() {
    let ops = "%zero = stablehlo.constant dense<0> : tensor<i32>
        %r:3 = stablehlo.while(%i = %zero, %same = %x, %sum = %x) : tensor<i32>, tensor<$Nxf32>, tensor<$Nxf32>
        cond {
          %end = stablehlo.constant dense<11> : tensor<i32>
          %go = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        } do {
          %one = stablehlo.constant dense<1> : tensor<i32>
          %next = stablehlo.add %i, %one : tensor<i32>
          %hidden:2 = stablehlo.optimization_barrier %same, %sum : tensor<$Nxf32>, tensor<$Nxf32>
          %more = stablehlo.add %hidden#0, %hidden#1 : tensor<$Nxf32>
          stablehlo.return %next, %hidden#0, %more : tensor<i32>, tensor<$Nxf32>, tensor<$Nxf32>
        }
        %y = stablehlo.add %r#1, %r#2 : tensor<$Nxf32>";
    for length in [3, 5000] {
        assert_eq!(run(Engine::Native, ops, &vec![2.0; length], length), vec![26.0; length]);
    }
}

#[test]
fn a_softmax_divides_as_exactly_as_any_division() {
    let softmax = |ending: &str| {
        format!(
            "%rows = stablehlo.reshape %x : (tensor<$Nxf32>) -> $M
            %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
            %zero = stablehlo.constant dense<0.0> : tensor<f32>
            %max = stablehlo.reduce(%rows init: %lowest) applies stablehlo.maximum across dimensions = [1] : ($M, tensor<f32>) -> $V
            %top = stablehlo.broadcast_in_dim %max, dims = [0] : ($V) -> $M
            %shifted = stablehlo.subtract %rows, %top : $M
            %powers = stablehlo.exponential %shifted : $M
            %sum = stablehlo.reduce(%powers init: %zero) applies stablehlo.add across dimensions = [1] : ($M, tensor<f32>) -> $V
            %total = stablehlo.broadcast_in_dim %sum, dims = [0] : ($V) -> $M
            {ending}
            %y = stablehlo.reshape %shares : ($M) -> tensor<$Nxf32>"
        )
        .replace("$M", "tensor<500x41xf32>")
        .replace("$V", "tensor<500xf32>")
    };
    let logits = Vec::from_iter((0..20_500).map(|at| (at as f32).sin() * (at / 41) as f32 / 20.0));
    let [private, hidden] = [
        "%shares = stablehlo.divide %powers, %total : $M",
        "%divisor = stablehlo.optimization_barrier %total : $M
        %shares = stablehlo.divide %powers, %divisor : $M",
    ]
    .map(|ending| run(Engine::Native, &softmax(ending), &logits, logits.len()));
    assert!(private == hidden);
}

#[test]
fn quotients_by_a_constant_are_correctly_rounded() {
    let dividends = Vec::from_iter((1..2000).map(|number| number as f32 * 20.5));
    for divisor in [41.0f32, 0.1, 3.0, 0.25, 2f32.powi(127), 2f32.powi(-127)] {
        let ops = format!(
            "%k = stablehlo.constant dense<{:#X}> : tensor<$Nxf32>
            %y = stablehlo.divide %x, %k : tensor<$Nxf32>",
            divisor.to_bits()
        );
        let expected = Vec::from_iter(dividends.iter().map(|dividend| dividend / divisor));
        assert!(run(Engine::Native, &ops, &dividends, 1999) == expected, "by {divisor}");
    }
}
