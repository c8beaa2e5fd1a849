//! What an ONNX model says about itself.

use std::collections::BTreeMap;

use prost::Message;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::model::is_onnx;

/// The fields of `downhaul.ModelMetadata`.
#[derive(Default, IntoPyObject)]
pub struct Metadata {
    producer_name: String,
    domain: String,
    version: i64,
    description: String,
    graph_name: String,
    graph_description: String,
    custom_metadata_map: BTreeMap<String, String>,
}

/// The parts of ONNX's `ModelProto` that are not the program.
#[derive(Message)]
struct Model {
    #[prost(string, tag = 2)]
    producer_name: String,
    #[prost(string, tag = 4)]
    domain: String,
    #[prost(int64, tag = 5)]
    version: i64,
    #[prost(string, tag = 6)]
    description: String,
    #[prost(message, required, tag = 7)]
    graph: Graph,
    #[prost(btree_map = "string, string", tag = 14)]
    properties: BTreeMap<String, String>,
}

#[derive(Message)]
struct Graph {
    #[prost(string, tag = 2)]
    name: String,
    #[prost(string, tag = 10)]
    description: String,
}

/// Any other kind of model has none.
#[pyfunction]
pub fn metadata(model: &[u8]) -> PyResult<Metadata> {
    if !is_onnx(model) {
        return Ok(Metadata::default());
    }
    let unreadable = |cause| PyValueError::new_err(format!("cannot read the metadata: {cause}"));
    let Model { producer_name, domain, version, description, graph, properties } =
        Model::decode(model).map_err(unreadable)?;
    Ok(Metadata {
        producer_name,
        domain,
        version,
        description,
        graph_name: graph.name,
        graph_description: graph.description,
        custom_metadata_map: properties,
    })
}
