//! Importing graphs that are built in Rust, operator graphs in JSON, and ONNX models.

mod decoder;
mod files;
mod indices;
mod models;
mod ops;
pub mod protobuf;
mod random;
mod script;
mod selection;
mod sequences;
mod sizes;
mod strictness;
mod traced;

use downhaul::graph::{Graph, Importer};
use downhaul::{ElementType, Engine, Options, Tensor, TensorType};

fn f32s(shape: &[usize]) -> TensorType {
    TensorType::new(ElementType::F32, shape)
}

fn tensor(shape: &[usize], values: &[f32]) -> Tensor {
    Tensor::from_slice(shape, values).unwrap()
}

fn run(graph: &Graph, engine: Engine, inputs: &[Tensor]) -> Vec<Tensor> {
    let module = Importer::new().import(graph).unwrap_or_else(|error| panic!("{error}"));
    module.compile(&Options::new().engine(engine)).unwrap().run(inputs).unwrap()
}

#[track_caller]
fn assert_close(found: &Tensor, shape: &[usize], expected: &[f32]) {
    let values = found.as_slice::<f32>().unwrap();
    let is_close =
        values.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-5 * b.abs().max(1.0));
    assert_eq!((found.shape(), values.len()), (shape, expected.len()));
    assert!(is_close, "expected {expected:?}, found {values:?}");
}
