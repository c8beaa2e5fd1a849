//! Switching optimisations off. `UPDATE_EXPECT=1` rewrites their list in `docs/tracing.md`.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use downhaul::{Module, Options};
use downhaul_compiler::switches;
use expect_test::expect_file;

use crate::command::{downhaul, finish, transcript};

/// `simplify` makes a product of the division, and `tune` a reduction of the dot.
const PROGRAM: &str = "func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<4x4xf32>
  %half = stablehlo.divide %x, %two : tensor<4x4xf32>
  %y = stablehlo.dot %half, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}";

fn output(arguments: &str, variable: &str, program: &str) -> String {
    let mut command = downhaul(Path::new("."), &Vec::from_iter(arguments.split_whitespace()));
    transcript(&finish(command.env("DOWNHAUL_DISABLE", variable), program.as_bytes()))
}

#[test]
fn the_page_lists_every_optimisation_under_a_name_of_its_own() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/tracing.md");
    let (page, heading) = (fs::read_to_string(&path).unwrap(), "## The optimisations\n\n");
    let mut expected = format!("{}{heading}", page.split(heading).next().unwrap());
    expected += "| Stage | Name | What it does |\n|---|---|---|\n";
    let mut names = HashSet::new();
    for switch in switches() {
        assert!(names.insert(switch.name), "{} names two things", switch.name);
        if let Some(stage) = switch.stage {
            expected += &format!("| {} | `{}` | {} |\n", stage.name(), switch.name, switch.summary);
        }
    }
    expect_file![path].assert_eq(&expected);
}

#[test]
fn a_name_switches_off_its_optimisations_and_no_others() {
    for (flag, variable, divides, has_dot) in [
        ("", "", false, false),
        ("--disable exact-reciprocals", "", true, false),
        ("--disable tune", "", false, true),
        ("--disable unroll,simplify", "", true, false),
        ("--disable all", "", true, true),
        ("", "unroll, inline-products", false, true),
        ("--disable simplify", "tune", true, true),
    ] {
        let tuned = output(&format!("opt - --stop-after prepare {flag}"), variable, PROGRAM);
        let found = (tuned.contains("stablehlo.divide"), tuned.contains("dot_general"));
        assert_eq!(found, (divides, has_dot), "with `{flag}` and `{variable}`:\n{tuned}");
    }
}

#[test]
fn without_winograd_the_library_multiplies_as_written() {
    for (disabled, expected) in [("inline-products", false), ("inline-products,winograd", true)] {
        let tuned = output("opt - --stop-after tune", disabled, PROGRAM);
        assert_eq!(tuned.contains("HIGHEST"), expected, "{tuned}");
    }
}

#[test]
fn packed_weights_remember_that_winograd_is_ruled_out() {
    let weights = String::from_iter((0..3 * 64 * 64).map(|at| format!("{:02x}00803f", at % 251)));
    for (disabled, precision, expected) in
        [("", "DEFAULT", false), ("winograd", "DEFAULT", true), ("", "HIGHEST", true)]
    {
        let program = format!(
            r#"func.func @main(%x: tensor<1x402x64xf32>) -> tensor<1x400x64xf32> {{
              %w = stablehlo.constant dense<"0x{weights}"> : tensor<3x64x64xf32>
              %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {{}}
                {{batch_group_count = 1, feature_group_count = 1,
                 precision_config = [#stablehlo<precision {precision}>, #stablehlo<precision {precision}>]}}
                : (tensor<1x402x64xf32>, tensor<3x64x64xf32>) -> tensor<1x400x64xf32>
              return %y : tensor<1x400x64xf32>
            }}"#
        );
        let tuned = output("opt - --stop-after tune", disabled, &program);
        let line = tuned.lines().find(|line| line.contains("downhaul.packed_dot")).unwrap();
        assert_eq!(line.contains("as_written"), expected, "{line}");
    }
}

#[test]
fn a_misspelt_name_is_an_error_with_a_suggestion() {
    for command in ["run", "bench", "test", "compile", "opt", "explain"] {
        let said = output(&format!("{command} - --disable unrol"), "", PROGRAM);
        assert!(said.contains("'unroll'") && said.ends_with("exit status: 2\n"), "{said}");
    }
    let said = output("opt - --stop-after tune", "tune,unrol", PROGRAM);
    assert!(said.contains("DOWNHAUL_DISABLE: there is no optimisation `unrol`"), "{said}");
    assert!(said.ends_with("exit status: 1\n"), "{said}");
    let options = Options::new().disable(["unrol"]);
    let error = Module::parse(PROGRAM).unwrap().compile(&options).err().unwrap();
    assert_eq!(error.diagnostics()[0].notes(), ["did you mean `unroll`?"]);
}

#[test]
fn a_branch_that_is_never_taken_may_hold_what_cannot_be_compiled() {
    let program = r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %one = stablehlo.constant dense<1> : tensor<i64>
      %platform = stablehlo.convert %one : (tensor<i64>) -> tensor<i32>
      %y = "stablehlo.case"(%platform) ({
        %z = stablehlo.custom_call @elsewhere(%x) : (tensor<f32>) -> tensor<f32>
        stablehlo.return %z : tensor<f32>
      }, {
        %z = stablehlo.negate %x : tensor<f32>
        stablehlo.return %z : tensor<f32>
      }) : (tensor<i32>) -> tensor<f32>
      return %y : tensor<f32>
    }"#;
    let legal = output("opt - --stop-after legalize", "all", program);
    assert!(legal.contains("stablehlo.negate") && !legal.contains("elsewhere"), "{legal}");
}
