//! The `lapack_*_ffi` custom calls, on matrices whose factors can be worked out by hand.
//! `.ci/lapack.py` compares them all with XLA's.

use downhaul::{Engine, Module, Options};
use expect_test::expect;

/// The results of calling a routine on constants, which both engines must agree on.
fn call(routine: &str, config: &str, operands: &[(&str, &str)], results: &[&str]) -> String {
    let layout = |ty: &str| match ty.replace("complex", "").matches('x').count() {
        0 => "dense<> : tensor<0xindex>",
        1 => "dense<0> : tensor<1xindex>",
        2 if ty.ends_with("i32") => "dense<[1, 0]> : tensor<2xindex>",
        2 => "dense<[0, 1]> : tensor<2xindex>",
        _ => "dense<[1, 2, 0]> : tensor<3xindex>",
    };
    let list = |types: &[&str], each: &dyn Fn(usize, &str) -> String| {
        Vec::from_iter(types.iter().enumerate().map(|(at, ty)| each(at, ty))).join(", ")
    };
    let inputs = Vec::from_iter(operands.iter().map(|operand| operand.1));
    let [input_types, types] =
        [&inputs, results].map(|types| list(types, &|_, ty| format!("tensor<{ty}>")));
    let [input_layouts, layouts] =
        [&inputs, results].map(|types| list(types, &|_, ty| layout(ty).into()));
    let constants = String::from_iter(operands.iter().enumerate().map(|(at, (value, ty))| {
        format!("%x{at} = stablehlo.constant dense<{value}> : tensor<{ty}>\n")
    }));
    let (given, returned) =
        (list(&inputs, &|at, _| format!("%x{at}")), list(results, &|at, _| format!("%y#{at}")));
    let module = Module::parse(format!(
        "func.func @main() -> ({types}) {{ {constants}
           %y:{} = stablehlo.custom_call @lapack_{routine}_ffi({given}) {{
             mhlo.backend_config = {{{config}}},
             operand_layouts = [{input_layouts}], result_layouts = [{layouts}]
           }} : ({input_types}) -> ({types})
           return {returned} : {types} }}",
        results.len()
    ));
    let module = module.unwrap();
    let [native, reference] = [Engine::Native, Engine::Reference].map(|engine| {
        match module.compile(&Options::new().engine(engine)).unwrap().run(&[]) {
            Ok(outputs) => String::from_iter(outputs.iter().map(|output| {
                let shown = match output.as_slice::<f64>() {
                    Some(all) => {
                        format!("{:.4?}", Vec::from_iter(all.iter().map(|value| value + 0.0)))
                    }
                    None => output
                        .as_slice::<i32>()
                        .map_or(output.summary(), |values| format!("{values:?}")),
                };
                shown + "\n"
            })),
            Err(error) => error.diagnostics()[0].message().to_owned(),
        }
    });
    assert_eq!(native, reference);
    native
}

#[test]
fn lu_pivots_and_reports_a_singular_item_of_a_batch() {
    let a = ("[[[1.0, 2.0], [4.0, 4.0]], [[0.0, 1.0], [0.0, 3.0]]]", "2x2x2xf64");
    expect![[r#"
        [4.0000, 4.0000, 0.2500, 1.0000, 0.0000, 1.0000, 0.0000, 3.0000]
        [2, 2, 1, 2]
        [0, 1]
    "#]]
    .assert_eq(&call("dgetrf", "", &[a], &["2x2x2xf64", "2x2xi32", "2xi32"]));
}

#[test]
fn cholesky_keeps_the_other_triangle_and_names_the_failing_minor() {
    let factor = |a| call("dpotrf", "uplo = 85 : ui8", &[(a, "2x2xf64")], &["2x2xf64", "i32"]);
    assert_eq!(factor("[[4.0, 2.0], [9.0, 10.0]]"), "[2.0000, 1.0000, 9.0000, 3.0000]\n[0]\n");
    assert!(factor("[[1.0, 2.0], [2.0, 1.0]]").ends_with("[2]\n"));
}

#[test]
fn qr_stores_reflectors_as_lapack_does() {
    let found = call("dgeqrf", "", &[("[[3.0], [4.0]]", "2x1xf64")], &["2x1xf64", "1xf64"]);
    assert_eq!(found, "[-5.0000, 0.5000]\n[1.6000]\n");
}

#[test]
fn singular_values_descend_and_a_nan_is_reported() {
    let results = ["2x2xf64", "2xf64", "2x2xf64", "2x2xf64", "i32"];
    let svd = |a| call("dgesdd", "mode = 78 : ui8", &[(a, "2x2xf64")], &results);
    assert_eq!(svd("[[0.0, -2.0], [3.0, 0.0]]").lines().nth(1), Some("[3.0000, 2.0000]"));
    assert!(svd("0x7FF8000000000000").ends_with("[-4]\n"));
}

#[test]
fn eigenvalues_survive_rows_of_very_different_scales() {
    let a = [("[[2.0, 1.0e200], [1.0e-200, 2.0]]", "2x2xf64")];
    let results = ["2xf64", "2xf64", "2x2xcomplex<f64>", "2x2xcomplex<f64>", "i32"];
    let found = call("dgeev", "compute_left = 78 : ui8, compute_right = 86 : ui8", &a, &results);
    assert!(["[3.0000, 1.0000]", "[1.0000, 3.0000]"].contains(&found.lines().next().unwrap()));
    assert!(found.ends_with("[0]\n"), "{found}");
}

#[test]
fn a_call_that_does_not_fit_its_routine_is_an_error() {
    let a = [("1.0", "2x3xf64")];
    let refusals = [
        call("dpotrf", "uplo = 76 : ui8", &a, &["2x3xf64", "i32"]),
        call("sgetrf", "", &a, &["2x3xf64", "2xi32", "i32"]),
        call("dgetrf", "", &a, &["2x3xf64", "i32"]),
        call("dgesdd", "", &a, &["i32"]),
    ];
    expect![[r#"
        @lapack_dpotrf_ffi failed: operand 0: expected [2, 2], found [2, 3]
        @lapack_sgetrf_ffi failed: operand 0 must hold f32
        @lapack_dgetrf_ffi failed: expected 3 results, found 2
        @lapack_dgesdd_ffi failed: it lacks the integer attribute `mode`"#]]
    .assert_eq(&refusals.join("\n"));
}
