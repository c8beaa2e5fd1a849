//! Where an ONNX model and its external data may lie, and which of its nodes count.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use downhaul::graph::{ImportError, Importer};
use downhaul::{Engine, Module, Options};
use tempfile::TempDir;

use super::protobuf::{Message, external_initializer, model, node};
use super::{assert_close, tensor};

fn importer() -> Importer {
    Importer::new().dim("n", 2)
}

#[track_caller]
fn assert_gives(module: Result<Module, ImportError>, expected: [f32; 2]) {
    let module = module.unwrap_or_else(|error| panic!("{error}"));
    let program = module.compile(&Options::new().engine(Engine::Reference)).unwrap();
    assert_close(&program.run(&[tensor(&[2], &[1.0, 2.0])]).unwrap()[0], &[2], &expected);
}

#[track_caller]
fn assert_refused(module: Result<Module, ImportError>, cause: &str) {
    let error = module.unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

/// Adds the vector in `w.bin` to its input.
fn adder() -> Message {
    model(&[node("Add", &["x", "w"], "y")], external_initializer("w", 2, "w.bin"))
}

/// A folder with the adder and its data at two paths, and with links to what each names.
fn layout([model, data]: [&str; 2], links: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    let place = |path: &str| {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        root.path().join(path)
    };
    fs::write(place(model), adder()).unwrap();
    fs::write(place(data), tensor(&[2], &[10.0, 20.0]).bytes()).unwrap();
    links.iter().for_each(|(link, target)| symlink(target, place(link)).unwrap());
    root
}

const MODEL: &str = "hub/models--a/snapshots/1/onnx/m.onnx";
const MODEL_LINK: (&str, &str) = (MODEL, "../../../blobs/m");
const DATA_LINK: (&str, &str) = ("hub/models--a/snapshots/1/onnx/w.bin", "../../../blobs/w");

fn open(root: &Path) -> Result<Module, ImportError> {
    importer().load(root.join(MODEL))
}

#[test]
fn a_model_in_the_cache_of_hugging_face_finds_its_data() {
    let own = layout(["hub/models--a/blobs/m", "hub/models--a/blobs/w"], &[MODEL_LINK, DATA_LINK]);
    assert_gives(open(own.path()), [11.0, 22.0]);

    let links = [MODEL_LINK, DATA_LINK, ("hub/models--a/blobs/w", "../../blobs/0f/w")];
    let shared = layout(["hub/models--a/blobs/m", "hub/blobs/0f/w"], &links);
    assert_refused(open(shared.path()), "lies outside the model's folder");
    fs::write(shared.path().join("hub/blobs/.huggingface-shared-blobs"), "1").unwrap();
    assert_gives(open(shared.path()), [11.0, 22.0]);
}

#[test]
fn a_link_to_any_other_file_is_refused() {
    let planted = (DATA_LINK.0, "../../../../../home/w");
    let cases: [([&str; 2], &[_]); 5] = [
        ([MODEL, "home/w"], &[planted]),
        ([MODEL, "hub/models--a/blobs/w"], &[DATA_LINK]),
        (["hub/models--a/blobs/m", "home/w"], &[MODEL_LINK, planted]),
        (
            ["hub/models--a/blobs/m", "home/w"],
            &[MODEL_LINK, DATA_LINK, ("hub/models--a/blobs/w", "../../../home/w")],
        ),
        (["home/m", "home/w"], &[MODEL_LINK, DATA_LINK, ("hub/models--a/blobs", "../../home")]),
    ];
    for (files, links) in cases {
        assert_refused(open(layout(files, links).path()), "lies outside the model's folder");
    }
}

#[test]
fn a_model_in_memory_has_no_external_data() {
    let doubler = model(&[node("Twice", &["x"], "y")], Vec::new());
    assert_gives(importer().load_bytes("m", doubler), [2.0, 4.0]);
    assert_refused(importer().load_bytes("m", adder()), "must be opened by its path");
    assert_refused(importer().load_bytes("m", &b"\x08"[..]), "not an ONNX model");
}

#[test]
fn what_no_output_needs_does_not_stop_a_model() {
    let with = |last| {
        let nodes = [node("Strange", &["w"], "odd"), node("Neg", &["odd"], "unused"), last];
        importer().load_bytes("m", model(&nodes, external_initializer("w", 2, "w.bin")))
    };
    assert_gives(with(node("Neg", &["x"], "y")), [-1.0, -2.0]);
    assert_refused(with(node("Neg", &["unused"], "y")), "(onnx.Strange): this op is not supported");
}
