//! Tiny triangular solves, which are written out, and products of which a mask keeps a triangle.

use downhaul::Options;

use super::{Function, small, wave};

/// A call of LAPACK's solve with the letters for its side, triangle, operation and diagonal.
fn solve(f: &mut Function, letters: [u8; 4], [triangle, sides]: [(&str, &str); 2], layout: &str) {
    let [side, uplo, operation, diagonal] = letters;
    let target = if sides.1.ends_with("f32") { "strsm" } else { "dtrsm" };
    let layout = format!("dense<[{layout}]> : tensor<{}xindex>", layout.split(',').count());
    let call = format!(
        "stablehlo.custom_call @lapack_{target}_ffi({}, {}) {{api_version = 4 : i32, backend_config =
          {{side = {side} : ui8, uplo = {uplo} : ui8, trans_x = {operation} : ui8, diag = {diagonal} : ui8}},
          operand_layouts = [{layout}, {layout}], result_layouts = [{layout}]}}",
        triangle.0, sides.0
    );
    f.op(&call, &[triangle.1, sides.1], &[sides.1]);
}

#[test]
fn every_kind_of_tiny_solve_agrees_with_the_library() {
    for (batch, order, element, layout) in
        [("", 1, "f32", "0, 1"), ("11x", 3, "f64", "1, 2, 0"), ("2x9x", 4, "f32", "2, 3, 1, 0")]
    {
        let [a, left, right] = [[order, order], [order, 2], [5, order]]
            .map(|[rows, columns]| format!("{batch}{rows}x{columns}x{element}"));
        let mut f = Function::default();
        f.input("a", &a, |at| 2.0 + wave(at))
            .input("left", &left, wave)
            .input("right", &right, wave);
        for (side, sides) in [(b'L', ("%left", &*left)), (b'R', ("%right", &*right))] {
            for [uplo, operation, diagonal] in [b"LNN", b"LTU", b"LCN", b"UNU", b"UNN", b"UTN"] {
                solve(&mut f, [side, *uplo, *operation, *diagonal], [("%a", &a), sides], layout);
            }
        }
        assert!(!f.after("tune").contains("lapack"), "{}", f.after("tune"));
        f.agrees(64.0, 1.0);
    }
}

#[test]
fn a_solve_is_left_to_a_handler_that_would_refuse_it_or_that_is_the_users() {
    let with = |letters: &[u8; 4], layout| {
        let mut f = Function::default();
        f.input("a", "2x2xf32", |_| 1.0);
        solve(&mut f, *letters, [("%a", "2x2xf32"); 2], layout);
        f
    };
    let fault = |f: Function, options| f.run_with(options).unwrap_err().to_string();
    assert!(fault(with(b"LLNN", "1, 0"), Options::new()).contains("has layout"));
    assert!(fault(with(b"LXNN", "0, 1"), Options::new()).contains("`uplo`"));
    let own = Options::new().custom_call("lapack_strsm_ffi", |_| Err("it is mine".into()));
    assert!(fault(with(b"LLNN", "0, 1"), own).contains("it is mine"));
}

#[test]
fn a_product_is_cut_in_bands_only_if_a_mask_discards_a_triangle() {
    let (matrix, mask) = ("tensor<390x390xf32>", "tensor<390x390xi32>");
    for (comparison, order, choice, is_cut) in [
        ("GE, %i, %j", "0, 1", "%scaled, %rest", true),
        ("GT, %j, %i", "1, 0", "%rest, %scaled", true),
        ("LT, %j, %i", "1, 0", "%scaled, %rest", true),
        ("NE, %i, %j", "0, 1", "%scaled, %rest", false),
    ] {
        let mut f = Function::default();
        f.input("x", "200x390xf32", small).input("y", "390x200xf32", |at| small(at + 5)).text(
            &format!(
                "%dot = stablehlo.dot_general %x, %y, contracting_dims = [0] x [1]
              : (tensor<200x390xf32>, tensor<390x200xf32>) -> {matrix}
            %turned = stablehlo.transpose %dot, dims = [{order}] : ({matrix}) -> {matrix}
            %rest = stablehlo.constant dense<7.0> : {matrix}
            %scaled = stablehlo.add %turned, %rest : {matrix}
            %i = stablehlo.iota dim = 0 : {mask}
            %j = stablehlo.iota dim = 1 : {mask}
            %mask = stablehlo.compare {comparison} : ({mask}, {mask}) -> tensor<390x390xi1>
            %kept = stablehlo.select %mask, {choice} : tensor<390x390xi1>, {matrix}"
            ),
        );
        let tuned = f.returns("%kept", "390x390xf32").after("tune");
        assert_eq!(tuned.contains("tensor<195x195xf32>"), is_cut, "{tuned}");
        let [cut, whole] = [Options::new(), Options::new().disable(["masked-triangles"])]
            .map(|options| f.run_with(options).unwrap());
        assert_eq!(f.faults(&cut, &whole, 0.0, 0.0), [""; 0]);
    }
}
