use downhaul::Tensor;
use expect_test::expect;

use super::{Folder, LOOP};

fn with_values() -> Folder {
    let folder = Folder::of_loop();
    folder.run("run p.mlir --inputs x.npz --save-values v.npz");
    folder
}

const EXPECT: &str = "run p.mlir --inputs x.npz --expect v.npz";

#[test]
fn every_value_is_saved_by_its_name() {
    let values = with_values().load("v.npz");
    let shapes = values.iter().map(|(name, tensor)| format!("{name} {:?}", tensor.shape()));
    expect!["x [4], zero [], one [], trips [], start [4], more [6], i [5], h [5, 4], j [5], step/h [5, 4], step/x [5, 4], step/t [5, 4], step/s [5, 4], next [5, 4], end#0 [], end#1 [4], pair.0 [4], pair.1 [4], y [4]"].assert_eq(&Vec::from_iter(shapes).join(", "));
}

#[test]
fn the_values_of_native_code_agree_in_a_text_and_in_a_file_saved_on_windows() {
    let folder = Folder::of_loop();
    folder.run("run p.mlir --inputs x.npz --save-values v.npz --engine native");
    assert_eq!(folder.run(EXPECT), "all 19 values agree within rounding\n");
    folder.write("p.mlir", &format!("\u{feff}{}", LOOP.replace('\n', "\r\n")));
    assert_eq!(folder.run(EXPECT), "all 19 values agree within rounding\n");
}

#[test]
fn a_fault_in_a_loop_is_found() {
    let folder = with_values();
    folder.write("p.mlir", &LOOP.replace("tanh", "sine"));
    expect![[r#"
        --- stderr
        error[differs]: `step/t`, the result of stablehlo.sine, differs by more than rounding explains
          --> p.mlir:20:8
           |
        20 |   %t = stablehlo.sine %h : tensor<4xf32> loc("cell/act"("model.py":9:11))
           |        ^^^^^^^^^^^^^^
           |
           = note: from cell/act at model.py:9:11
           = note: in the call of @step on line 12
           = note: in iteration 0 of the loop on line 6
           = note: at [3], the program has -0.5035509 and v.npz has 0.9987009: that is 1.5e0 apart, where rounding explains 7.4e-6; 4 of 4 elements are off
           = note: its operand `step/h` still agrees
           = note: the cause is this op
        --- exit status: 1
    "#]].assert_eq(&folder.run(EXPECT));
}

#[test]
fn with_few_values_the_suspects_are_listed() {
    let folder = with_values();
    let mut values = folder.load("v.npz");
    values.retain(|(name, _)| ["start", "y"].contains(&&**name));
    values.push(("other".into(), values[0].1.clone()));
    folder.save("v.npz", &values);
    expect![[r#"
        all 2 values agree within rounding
        --- stderr
        warning[input]: the program has no value for `other`
    "#]]
    .assert_eq(&folder.run(EXPECT));
    folder.write("p.mlir", &LOOP.replace("tanh", "sine"));
    let said = folder.run(EXPECT);
    assert!(
        said.contains("`y`, the result of") && said.contains("not compared: `pair.0`"),
        "{said}"
    );
}

#[test]
fn a_loop_that_ends_early_differs() {
    let folder = with_values();
    let mut values = folder.load("v.npz");
    values.retain(|(name, _)| name == "h");
    folder.save("v.npz", &values);
    folder.write("p.mlir", &LOOP.replace("dense<5>", "dense<4>"));
    assert!(folder.run(EXPECT).contains("`h` is computed 4 times, but v.npz has it 5 times"));
}

#[test]
fn values_of_no_name_in_the_program_are_an_error() {
    let folder = Folder::of_loop();
    folder.save("v.npz", &[("other".into(), Tensor::from_slice([], &[1f32]).unwrap())]);
    assert!(folder.run(EXPECT).contains("error[input]: v.npz names no value of the program"));
}

#[test]
fn the_last_digit_is_rounding_and_the_fourth_is_not() {
    let folder = with_values();
    let (_, start) = folder.load("v.npz").into_iter().find(|(name, _)| name == "start").unwrap();
    for (factor, verdict) in [(1.0 + 2e-7, "agrees within"), (1.0 + 1e-4, "differs by more")] {
        let scaled = Vec::from_iter(start.as_slice::<f32>().unwrap().iter().map(|x| x * factor));
        folder.save("v.npz", &[("start".into(), Tensor::from_slice([4], &scaled).unwrap())]);
        assert!(folder.run(EXPECT).contains(verdict));
    }
}

#[test]
fn engines_that_differ_fail_and_name_the_optimisation() {
    let Some(folder) = Folder::of_cancelling() else { return };
    expect![[r#"
        result0: tensor<4xf32> differs most at [0], by 7.62e-1: native 0.7615942, reference 0.0 (4 differ; the largest magnitude is 0.00e0)
        --- stderr
        error[differs]: `rest`, the result of stablehlo.subtract, is far off, because the program magnifies rounding
         --> p.mlir:6:11
          |
        6 |   %rest = stablehlo.subtract %square, %rounded : tensor<4xf32>
          |           ^^^^^^^^^^^^^^^^^^
          |
          = note: at [0], the reference engine has 0.0 and the native engine has 1.0
          = note: the cause is this op, or lies before it in what was not compared: `square`, `rounded`, `size`
          = note: the optimisations `multiply-add`, `inline-values` cause it together: they agree with `--disable` of any one
        --- exit status: 1
    "#]].assert_eq(&folder.run("run p.mlir --inputs x.npz --compare"));
    let cured = folder.run("run p.mlir --inputs x.npz --compare --disable multiply-add");
    assert_eq!(cured, "result0: tensor<4xf32> is the same on both engines\n");
}

#[test]
fn a_nan_in_an_input_is_reported() {
    let said =
        Folder::new(LOOP, &[0.0, f32::NAN, 0.0, 0.0]).run("run p.mlir --inputs x.npz --find-nan");
    assert!(said.contains("error[not-finite]: the input `arg0` holds NaN at [1]"), "{said}");
}
