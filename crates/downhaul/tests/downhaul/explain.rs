//! The page that `explain` writes, its profile, and operands that are packed ahead.

use std::fs;
use std::path::Path;

use downhaul::{Engine, Module, Options, Tensor, write_tensors};
use downhaul_reference::Difference;
use downhaul_runtime::Isa;
use serde_json::{Value, json};

use crate::command::{downhaul, finish, transcript};

const LSTM: &str = include_str!("../files/cores/lstm-scan.mlir");

fn lstm_inputs() -> Vec<Tensor> {
    let tensor = |shape: &[usize]| {
        let wave = (0..shape.iter().product()).map(|at: usize| (at as f32 * 0.37).sin() * 0.1);
        Tensor::from_slice(shape, &Vec::from_iter(wave)).unwrap()
    };
    [&[32, 4, 64][..], &[512, 192], &[4, 128], &[4, 128]].map(tensor).into()
}

/// The page for a program, and the data in it.
fn page(program: &str, inputs: Vec<Tensor>, flags: &[&str]) -> (String, Value) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = downhaul(folder.path(), &["explain", "-", "-o", "page.html"]);
    command.args(flags);
    if !inputs.is_empty() {
        let named = Vec::from_iter((0..).map(|number| format!("arg{number}")).zip(inputs));
        write_tensors(folder.path().join("in.safetensors"), &named).unwrap();
        command.args(["--inputs", "in.safetensors"]);
    }
    assert_eq!(transcript(&finish(&mut command, program.as_bytes())), "");
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    let data = page.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (page, data)
}

#[test]
fn the_assembly_of_each_kernel_is_shown() {
    let explain = |isa, flags: &[&str]| {
        let mut command = downhaul(Path::new("."), &["explain", "-"]);
        transcript(&finish(command.args(flags).env("DOWNHAUL_ISA", isa), LSTM.as_bytes()))
    };
    let listing = explain("avx512", &["--assembly"]);
    assert!(listing.starts_with(&explain("avx512", &[])));
    assert!(
        listing.contains("\ndownhaul_main:\n") && listing.contains("vfmadd213ps zmm"),
        "{listing}"
    );
    assert!(explain("neon", &["--assembly"]).contains("`compile --emit asm` writes LLVM's"));

    let data = page(LSTM, Vec::new(), &[]).1;
    let shown = data["figures"].as_array().unwrap().iter().filter_map(|row| row["code"].as_str());
    let shown = Vec::from_iter(shown.map(|name| data["assembly"][name].as_str().unwrap()));
    assert_eq!(shown.iter().any(|code| code.ends_with("ret\n")), Isa::host() >= Isa::Avx2);
}

#[test]
fn names_from_the_program_stay_text() {
    let name = "</script><img src=x><!-- {script} é";
    let program = format!(
        "func.func @\"{name}\"(%x: tensor<64xf32>) -> tensor<64xf32> {{
           %y = stablehlo.abs %x : tensor<64xf32> loc(\"{name}\")
           return %y : tensor<64xf32>
         }}"
    );
    let (page, data) = page(&program, Vec::new(), &[]);
    assert!(!page.contains("<img") && !page.contains("<!--"));
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!page.contains("innerHTML") && !page.contains("http:") && !page.contains("https:"));
    assert_eq!(data["title"], format!("@{name} in <stdin>"));
    assert_eq!(data["program"]["rows"][0]["sources"][0]["origin"], format!("from {name}"));
}

#[test]
fn a_profile_counts_one_packing_and_a_product_for_each_step() {
    let (_, data) = page(LSTM, lstm_inputs(), &[]);
    let rows = data["program"]["rows"].as_array().unwrap();
    let position = |name: &str| {
        let is_named = |row: &Value| row["name"].as_str().unwrap().starts_with(name);
        rows.iter().rposition(is_named).unwrap()
    };
    let product = position("packed dot 4x192x512");
    let pack = rows.iter().position(|row| row["name"] == "pack").unwrap();
    assert_eq!(
        [pack, product].map(|row| data["figures"][row]["calls"].as_u64()),
        [Some(1), Some(32)]
    );
    let reads = rows[product]["reads"].as_array().unwrap();
    assert!(reads.contains(&json!({ "from": pack, "is_transfer": false })));
    assert!(reads.iter().any(|edge| edge["is_transfer"] == true));

    // The panels stay in the arena until the loop ends.
    let buffers = data["program"]["buffers"].as_array().unwrap();
    let panels = buffers.iter().find(|buffer| buffer["bytes"] == 512 * 192 * 4).unwrap();
    let last_in_loop = rows.iter().rfind(|row| row["within"][0] == "loop").unwrap();
    assert_eq!(panels["first"], rows[pack]["steps"][0]);
    assert_eq!(panels["last"], last_in_loop["steps"][0]);
}

/// A large kernel that threads can share, and a scatter of `serial` updates, which keep their order.
fn half_shared(serial: usize) -> String {
    format!(
        "func.func @main(%x: tensor<4096x1024xf32>, %to: tensor<8xi32>, %at: tensor<{serial}xi32>)
             -> (tensor<4096x1024xf32>, tensor<8xi32>) {{
           %0 = stablehlo.tanh %x : tensor<4096x1024xf32>
           %1 = \"stablehlo.scatter\"(%to, %at, %at) ({{
           ^bb0(%old: tensor<i32>, %new: tensor<i32>):
             stablehlo.return %new : tensor<i32>
           }}) {{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
                 scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}
             : (tensor<8xi32>, tensor<{serial}xi32>, tensor<{serial}xi32>) -> tensor<8xi32>
           return %0, %1 : tensor<4096x1024xf32>, tensor<8xi32>
         }}"
    )
}

fn factor(cell: &Value) -> f64 {
    cell.as_str().unwrap().trim_end_matches('x').parse().unwrap()
}

fn whole_bound(data: &Value) -> f64 {
    factor(&data["totals"].as_array().unwrap().last().unwrap()[0])
}

#[test]
fn the_bound_follows_the_threads_and_the_work_that_is_not_shared() {
    let bound = |serial, threads: usize| {
        let (_, data) =
            page(&half_shared(serial), Vec::new(), &["--threads", &threads.to_string()]);
        for figures in data["figures"].as_array().unwrap() {
            let [tasks, bound] = [0, 1].map(|cell| factor(&figures["divided"][cell]));
            assert!(1.0 <= bound && bound <= tasks.min(threads as f64), "{figures}");
        }
        assert!(data["caveat"].as_str().unwrap().contains("not a measurement"));
        whole_bound(&data)
    };
    assert_eq!(bound(64, 1), 1.0);
    assert!((48.0..=64.0).contains(&bound(64, 64)));
    assert!(bound(64, usize::MAX) > 64.0);
    assert!(bound(4_000_000, 64) < 8.0);
}

#[test]
fn a_bound_from_times_needs_no_more_cores_than_there_are() {
    let (_, data) = page(LSTM, lstm_inputs(), &["--threads", "100000"]);
    assert!(data["caveat"].as_str().unwrap().contains("measured time on one thread"));
    let bounds = data["figures"].as_array().unwrap().iter().map(|row| factor(&row["divided"][1]));
    assert!((1.0..=bounds.fold(1.0, f64::max)).contains(&whole_bound(&data)));
}

#[test]
fn packed_weights_give_the_reference_result() {
    let module = Module::parse(LSTM.replace("dense<32>", "dense<8>")).unwrap();
    let [found, expected] = [Engine::Native, Engine::Reference].map(|engine| {
        module.compile(&Options::new().engine(engine)).unwrap().run(&lstm_inputs()).unwrap()
    });
    assert!(Difference::between(&found[0], &expected[0]).is_none_or(|worst| worst.distance < 1e-5));
}
