//! Binary programs. `fixtures/generate.py` has MLIR and JAX write them from the text beside them.

mod damage;

use std::path::PathBuf;

use downhaul::{Engine, Module, Options, Tensor};

use crate::command::{downhaul, finish, transcript};

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/downhaul/bytecode/fixtures")
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(folder().join(name)).unwrap()
}

/// The names of the fixtures that hold bytecode.
fn artifacts() -> Vec<String> {
    let names = folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string());
    names.map(Result::unwrap).filter(|name| name.ends_with(".mlirbc")).collect()
}

fn results_on_both_engines(name: &str) -> Vec<f32> {
    let x = Tensor::from_slice([2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let module = Module::load(folder().join(name)).unwrap();
    let [reference, native] = [Engine::Reference, Engine::Native].map(|engine| {
        let options = Options::new().engine(engine).input_types([x.ty().clone()]);
        let outputs = module.compile(&options).unwrap().run(std::slice::from_ref(&x)).unwrap();
        outputs[0].as_slice::<f32>().unwrap().to_vec()
    });
    assert_eq!(reference, native);
    native
}

#[test]
fn every_version_reads_as_the_text_that_it_was_written_from() {
    assert_eq!(artifacts().len(), 15);
    for name in artifacts() {
        let stem = name.split('.').next().unwrap();
        let text = Module::load(folder().join(format!("{stem}.mlir"))).unwrap();
        let binary = Module::from_bytes(&name, fixture(&name)).unwrap();
        assert_eq!(binary.to_string(), text.to_string(), "{name}");
        assert_eq!(binary.fingerprint(), text.fingerprint(), "{name}");
    }
}

#[test]
fn the_oldest_artifact_runs() {
    assert_eq!(results_on_both_engines("classic.0.9.0.mlirbc"), [71.0, -20.5]);
}

#[test]
fn the_newest_artifact_runs() {
    // [[2, 0, 0, 6, 12, 0], [0, 20, 0, 30, 42, 0]] times [[0, 2], [6, 8], [2, 6], [14, 24], [4, 10], [22, 40]]
    assert_eq!(results_on_both_engines("recent.1.27.0.mlirbc"), [132.0, 268.0, 708.0, 1300.0]);
}

#[test]
fn shardings_change_no_result() {
    let doubled = [-2.0, -4.0, -6.0, -8.0, -10.0, -12.0];
    assert_eq!(results_on_both_engines("mixed.1.17.0.mlirbc"), doubled);
}

#[test]
fn a_serialised_export_runs() {
    assert_eq!(results_on_both_engines("scaled_sum.jax"), [10.0, 14.0, 18.0]);
}

#[test]
fn standard_input_may_be_binary() {
    for name in ["classic.1.0.0.mlirbc", "scaled_sum.jax"] {
        let printed = finish(&mut downhaul(&folder(), &["opt", "-"]), &fixture(name));
        assert_eq!(transcript(&printed), Module::load(folder().join(name)).unwrap().to_string());
    }
}

#[test]
fn a_fingerprint_ignores_names_and_locations_and_nothing_else() {
    let text = String::from_utf8(fixture("classic.mlir")).unwrap();
    let after = |old: &str, new: &str| {
        assert!(text.contains(old), "{old}");
        Module::parse(text.replace(old, new)).unwrap().fingerprint()
    };
    let original = after("%zero", "%nought");
    assert_eq!(after("@classic", "@other"), original);
    assert_eq!(after("tensor<3x2xf32>\n", "tensor<3x2xf32> loc(\"f.py\":1:2)\n"), original);
    let changes = [
        ("-6.5", "-6.25"),
        ("stablehlo.add", "stablehlo.multiply"),
        ("return %t", "return %x"),
        ("0x3xui16", "0x4xui16"),
        ("HIGHEST", "HIGH"),
        ("2x1xi32", "2x1xi64"),
    ];
    for (old, new) in changes {
        assert_ne!(after(old, new), original, "{new}");
    }
}
