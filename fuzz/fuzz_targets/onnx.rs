//! ONNX models: the reader and every converter.

#![no_main]

use downhaul::graph::Importer;

libfuzzer_sys::fuzz_target!(|model: &[u8]| {
    downhaul_fuzz::examine(Importer::new().load_bytes("model", model).map_err(Into::into));
});
