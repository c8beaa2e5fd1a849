use std::fmt::Write;

use expect_test::expect;

use super::{Folder, LOOP};

/// Each op takes the one before it and an earlier one. The `odd` one is in the middle.
fn chain(ops: usize, odd: &str) -> Folder {
    let mut text = String::from("!t = tensor<8x64xf32>\nfunc.func @main(%0: !t) -> !t {\n");
    for at in 1..=ops {
        let (last, earlier) = (format!("%{}", at - 1), at * 7919 % 4001 % at);
        let op = match at == ops / 2 + 17 {
            true => odd.replace("%x", &last),
            false => format!("add {last}, %{earlier} : !t"),
        };
        writeln!(text, "  %{at} = stablehlo.{op}").unwrap();
    }
    Folder::new(&format!("{text}  return %{ops} : !t\n}}\n"), &[])
}

/// The summary without its count of tests, and the program.
fn reduce(folder: &Folder, how: &str) -> String {
    let said = folder.run(&format!("reduce p.mlir -o small.mlir {how}"));
    assert!(!said.contains("exit status"), "{said}");
    let origins =
        said.lines().filter(|line| line.starts_with("  ")).map(|line| format!("{line}\n"));
    origins.collect::<String>() + &folder.read("small.mlir")
}

#[test]
fn thousands_of_ops_become_the_one_that_matters() {
    expect![[r#"
          stablehlo.cbrt was on line 1519
        module {
          func.func @main(%arg0: tensor<1x1xf32>) -> tensor<1x1xf32> {
            %0 = stablehlo.cbrt %arg0 : tensor<1x1xf32>
            return %0 : tensor<1x1xf32>
          }
        }
    "#]]
    .assert_eq(&reduce(&chain(3000, "cbrt %x : !t"), "--test -- grep -q cbrt"));
}

#[test]
fn loops_and_calls_are_unwrapped_and_every_candidate_verifies() {
    let folder = Folder::of_loop();
    let binary = env!("CARGO_BIN_EXE_downhaul");
    let script = format!("'{binary}' check \"$1\" || cat \"$1\" >>invalid\ngrep -q tanh \"$1\"");
    folder.write("test.sh", &script);
    folder.write("invalid", "");
    expect![[r#"
          stablehlo.tanh was on line 20, from cell/act at model.py:9:11
        module {
          func.func @main(%arg0: tensor<1xf32>) -> tensor<1xf32> {
            %0 = stablehlo.tanh %arg0 : tensor<1xf32>
            return %0 : tensor<1xf32>
          }
        }
    "#]]
    .assert_eq(&reduce(&folder, "--inputs x.npz --test -- sh test.sh"));
    assert_eq!(folder.read("invalid"), "");
    let [(_, input)] = &folder.load("small.inputs.safetensors")[..] else { panic!("not one") };
    assert_eq!(input.as_slice::<f32>().unwrap(), [0.1f32.exp()]);
}

#[test]
fn an_invalid_program_keeps_its_error() {
    let folder = chain(100, "transpose %x, dims = [1, 1] : (!t) -> !t");
    expect![[r#"
          stablehlo.transpose was on line 69
        "builtin.module"() ({
          "func.func"() <{function_type = (tensor<1x1xf32>) -> tensor<1x1xf32>, sym_name = "main"}> ({
          ^bb0(%arg0: tensor<1x1xf32>):
            %0 = "stablehlo.transpose"(%arg0) <{permutation = array<i64: 1, 1>}> : (tensor<1x1xf32>) -> tensor<1x1xf32>
            "func.return"(%0) : (tensor<1x1xf32>) -> ()
          }) : () -> ()
        }) : () -> ()
    "#]].assert_eq(&reduce(&folder, "--error stablehlo.transpose.C2"));
}

#[test]
fn an_error_stays_with_its_op() {
    let folder = Folder::new(&LOOP.replace("tanh", "log"), &[0.1, 0.5, -0.7, 1.3]);
    expect![[r#"
          stablehlo.while was on line 6
          stablehlo.compare was on line 8
          stablehlo.add was on line 11
          stablehlo.log was on line 20, from cell/act at model.py:9:11
        module {
          func.func @main(%arg0: tensor<i32>, %arg1: tensor<i32>, %arg2: tensor<i32>, %arg3: tensor<1xf32>) -> tensor<1xf32> {
            %0:2 = stablehlo.while(%arg4 = %arg0, %arg5 = %arg3) : tensor<i32>, tensor<1xf32>
            cond {
              %1 = stablehlo.compare LT, %arg4, %arg1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %1 : tensor<i1>
            } do {
              %2 = stablehlo.add %arg4, %arg2 : tensor<i32>
              %3 = stablehlo.log %arg5 : tensor<1xf32>
              stablehlo.return %2, %3 : tensor<i32>, tensor<1xf32>
            }
            return %0#1 : tensor<1xf32>
          }
        }
    "#]].assert_eq(&reduce(&folder, "--inputs x.npz --error not-finite"));
}

#[test]
fn engines_go_on_differing() {
    let Some(folder) = Folder::of_cancelling() else { return };
    expect![[r#"
          stablehlo.multiply was on line 5
          stablehlo.subtract was on line 6
        module {
          func.func @main(%arg0: tensor<1xf32>, %arg1: tensor<1xf32>) -> tensor<1xf32> {
            %0 = stablehlo.multiply %arg0, %arg0 : tensor<1xf32>
            %1 = stablehlo.subtract %0, %arg1 : tensor<1xf32>
            return %1 : tensor<1xf32>
          }
        }
    "#]]
    .assert_eq(&reduce(&folder, "--inputs x.npz --compare"));
    let again = folder.run("run small.mlir --inputs small.inputs.safetensors --compare");
    assert!(again.contains("`multiply-add`"), "{again}");
}

#[test]
fn fixed_sizes_shrink_beside_open_ones() {
    let text = "func.func @main(%x: tensor<?x40xf32>) -> tensor<?x40xf32> {
      %y = stablehlo.cbrt %x : tensor<?x40xf32>
      return %y : tensor<?x40xf32>
    }";
    assert!(reduce(&Folder::new(text, &[]), "--test -- grep -q cbrt").contains("<?x1xf32>"));
}

#[test]
fn an_interruption_keeps_the_best_so_far() {
    let folder = chain(400, "cbrt %x : !t");
    folder.write(
        "test.sh",
        "grep -q cbrt \"$1\" && { [ $(wc -l <\"$1\") -ge 60 ] || kill -INT $PPID; }",
    );
    let said = folder.run("reduce p.mlir -o small.mlir --test -- exec sh test.sh");
    assert!(said.contains("error[interrupted]") && said.ends_with("status: 1\n"), "{said}");
    let small = folder.read("small.mlir");
    assert!(small.contains("cbrt") && (60..250).contains(&small.lines().count()), "{small}");
    assert_eq!(folder.run("check small.mlir"), "");
}

#[test]
fn a_program_without_the_fault_is_refused() {
    let folder = Folder::of_loop();
    let said = ["--test false", "--error syntax", "--inputs x.npz --compare"]
        .map(|how| folder.run(&format!("reduce p.mlir -o small.mlir {how}")));
    expect![[r#"
        --- stderr
        error[reduce]: the program does not show the fault: the test must exit with 0 (exit status: 1)
        --- exit status: 1
        --- stderr
        error[reduce]: the program does not show the fault: there is no error `syntax`
         |
         = note: it checks and compiles; with --inputs it is run too
        --- exit status: 1
        --- stderr
        error[reduce]: the program does not show the fault: the engines agree
        --- exit status: 1
    "#]].assert_eq(&said.concat());
    assert!(!folder.0.path().join("small.mlir").exists());
    assert!(folder.run("reduce p.mlir -o p.mlir --test true").contains("would overwrite"));
}
