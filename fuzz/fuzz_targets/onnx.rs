//! ONNX models: the reader and every converter.

#![no_main]

use std::path::Path;

use downhaul::graph::Importer;
use downhaul_import::onnx;

libfuzzer_sys::fuzz_target!(|model: &[u8]| {
    // No such folder exists, so a model finds no external data.
    let graph = onnx::read(&model.into(), Path::new("no-weights"), onnx::Sizes::default());
    let module = graph.and_then(|graph| Importer::new().import(&graph));
    downhaul_fuzz::examine(module.map_err(Into::into));
});
