//! The compiler's own ops and attributes, in a text that a user has written or edited.

use downhaul::{Module, Options, Result, Tensor};
use expect_test::expect;

const CALL: &str = "downhaul.call @downhaul.outfeed(%x) <operands = [<type = T>]> : (T) -> ()";

/// Runs `ops`, which make `%y` of `%x`, on `[-1, 200]`.
fn run(ops: &str) -> Result<Vec<Tensor>> {
    let text = format!("func.func @main(%x: T) -> T {{\n{ops}\nreturn %y : T\n}}");
    let module = Module::parse(text.replace('T', "tensor<2xf32>"))?;
    module.compile(&Options::new())?.run(&[Tensor::from_slice([2], &[-1f32, 200.0]).unwrap()])
}

#[test]
fn what_has_no_sound_meaning_is_refused_at_its_line() {
    let call = |from, to| format!("{}\n%y = stablehlo.abs %x : T", CALL.replace(from, to));
    let marked = |attr| format!("%y = stablehlo.abs %x {{{attr}}} : T");
    let fourier = |ty| {
        format!(
            "%z = stablehlo.iota dim = 0 : {ty}
             %re, %im = downhaul.fourier(%z, %z) {{axis = 0}} : ({ty}, {ty}) -> ({ty}, {ty})
             %y = stablehlo.abs %x : T"
        )
    };
    let refusals = [
        call("= T", "= tensor<2000xf32>"),
        fourier("tensor<64xf16>"),
        fourier("tensor<67xf32>"),
        "%y = downhaul.launch routine @copy(%x) : (T) -> T".into(),
        "%z = stablehlo.complex %x, %x : tensor<2xcomplex<f32>>
         %w = downhaul.windows %z, sizes = [1], strides = [1], dilations = [1]
           : (tensor<2xcomplex<f32>>) -> tensor<2x1xcomplex<f32>>
         %y = stablehlo.abs %x : T"
            .into(),
        "%z = stablehlo.iota dim = 0 : tensor<0xi32>
         %w = downhaul.paired_dot %z, %z {dot_dimension_numbers = #stablehlo.dot<
           lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0]>}
           : (tensor<0xi32>, tensor<0xi32>) -> tensor<i32>
         %y = stablehlo.abs %x : T"
            .into(),
        marked("downhaul.stage"),
        marked("downhaul.core = [\"cube\", \"cube\"]"),
        marked("downhaul.blok = 1"),
    ];
    let refusals = refusals.map(|ops| {
        let error = run(&ops).unwrap_err();
        let found = &error.diagnostics()[0];
        format!("{}: {}: {}\n", found.position().unwrap().1, found.code(), found.message())
    });
    expect![[r#"
        2: downhaul.call.inputs: input 0 must hold 2000 elements of f32, but is tensor<2xf32>
        3: downhaul.fourier.operand: operand `inputs` must be a tensor of f32 or f64, but is tensor<64xf16>
        3: downhaul.fourier.attribute: no routine transforms 67 points along `axis`; `stablehlo.fft` takes any length
        2: downhaul.launch.callees: there is no routine @copy
        3: unsupported: downhaul.windows cannot be compiled: it takes only plain numbers, not tensor<2xcomplex<f32>>
        3: downhaul.paired_dot.depth: a contracting axis of tensor<0xi32> is empty
        2: unknown-attribute: there is no attribute `downhaul.stage` here
        2: stablehlo.abs.attribute: `downhaul.core` must be a list of "cube" or "vector" for each result, but is ["cube", "cube"] on stablehlo.abs
        2: unknown-attribute: there is no attribute `downhaul.blok` here
    "#]].assert_eq(&refusals.concat());
}

#[test]
fn a_name_is_a_string_and_is_used_once() {
    for (name, problem) in [("3", "must be a string"), ("\"x\"", "is used twice")] {
        let text = format!(
            "func.func @main(%a: tensor<f32> {{downhaul.name = \"x\"}},
               %b: tensor<f32> {{downhaul.name = {name}}}) {{ return }}"
        );
        assert!(Module::parse(text).unwrap_err().to_string().contains(problem));
    }
}

#[test]
fn a_shortcut_is_right_outside_the_values_that_it_was_made_for() {
    let found = run("%y = downhaul.exp_nonpositive %x : T").unwrap();
    let found = found[0].as_slice::<f32>().unwrap();
    assert!((found[0] - (-1f32).exp()).abs() < 1e-7 && found[1] == f32::INFINITY, "{found:?}");
    for operands in ["%x, %nan", "%nan, %x"] {
        let ops = format!("%nan = stablehlo.sqrt %x : T\n%y = downhaul.greater {operands} : T");
        assert!(run(&ops).unwrap()[0].as_slice::<f32>().unwrap()[0].is_nan());
    }
}

#[test]
fn a_call_fails_at_its_own_line() {
    let ops = format!("%y = stablehlo.abs %x : T\n{}", CALL.replace("outfeed", "require"));
    assert_eq!(run(&ops).unwrap_err().diagnostics()[0].position().unwrap().1, 3);
}
