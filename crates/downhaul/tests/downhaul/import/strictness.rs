//! Every way in which a graph can be wrong is a typed error, and the registry has one name per op.

use std::path::Path;

use downhaul::graph::{Call, Fault, Graph, ImportError, Importer, NameTaken, Node, Port, Registry};
use downhaul::{Engine, Options};
use expect_test::{expect, expect_file};

use super::{assert_close, f32s, tensor};

fn refusal(build: impl FnOnce(&mut Graph, &Port)) -> ImportError {
    let mut graph = Graph::new();
    let x = graph.input("x", f32s(&[2, 3]));
    build(&mut graph, &x);
    Importer::new().weights([]).import(&graph).unwrap_err()
}

#[test]
fn one_run_lists_each_root_cause_and_counts_the_rest() {
    let error = refusal(|g, x| {
        let failed = g.add(Node::new("sofmax", [x]).id("first"));
        let blocked = g.add(Node::new("relu", [&failed]));
        let hidden = g.add(Node::new("sofmax", [&blocked]));
        g.add(Node::new("exp", [&hidden]));
        g.add(Node::new("subtract", [&x.output(1), x]).id("slid"));
        g.add(Node::new("sum", [x]).id("axis").with("dim", 2));
        g.add(Node::new("softmax", [x]).id("misspelt").with("axes", 0));
        g.add(Node::new("softmax", [x]).id("mistyped").with("axis", "last"));
        g.add(Node::new("softmax", [x]).id("torn").with("axis", 0).with("dim", 1));
        g.add(Node::new("relu", [x, x]).id("extra"));
        g.add(Node::new("add", [x]).id("short"));
        g.add(Node::new("matmul", [x, x]).id("shapes"));
        g.weight("w", f32s(&[3]));
    });
    assert_eq!(error.blocked, 2);
    assert!(matches!(error.problems[0].fault, Fault::UnsupportedOp { count: 2, .. }));
    let lines = Vec::from_iter(error.problems.iter().map(ToString::to_string));
    expect![[r#"
        node `first` (sofmax): this op is not supported (2 in the graph); did you mean `softmax`?
        node `slid` (subtract): operand 0 is output 1 of node `x`, which does not exist
        node `axis` (sum): axis 2 is out of range for rank 2
        node `misspelt` (softmax): there is no parameter `axes`; did you mean `axis`?
        node `mistyped` (softmax): parameter `axis`: expected a 32-bit integer, found `last`
        node `torn` (softmax): parameter `dim`: expected 0, as in `axis`, found 1
        node `extra` (relu): operand 1 is more than this op takes
        node `short` (add): operand 1 is required, but nothing is connected to it
        node `shapes` (matmul): cannot multiply tensor<2x3xf32> by tensor<2x3xf32>
        node `w` (weight): no value was given for the weight `w`"#]]
    .assert_eq(&lines.join("\n"));
}

#[test]
fn a_graph_must_compute_something_and_name_each_node_once() {
    assert_eq!(refusal(|_, _| {}).problems[0].fault, Fault::NoResults);
    let twice = refusal(|g, x| drop(g.add(Node::new("relu", [x]).id("x"))));
    assert_eq!(twice.problems[0].fault, Fault::DuplicateName("x".into()));
}

fn square(call: &Call<'_>) -> Result<Graph, Fault> {
    let mut body = Graph::new();
    let x = body.input("x", call.operand_types()?.remove(0));
    let squared = body.add(Node::new("multiply", [&x, &x]));
    body.add(Node::new("addScalar", [&squared]).with("b", call.float("offset")?.unwrap_or(0.0)));
    Ok(body)
}

#[test]
fn a_name_is_claimed_once_however_it_is_spelled() {
    let mut registry = Registry::default();
    assert_eq!(registry.register("index_select", square), Err(NameTaken("index_select".into())));
    registry.register("mySquare", square).unwrap();
    registry.replace("RELU", square);

    let mut graph = Graph::new();
    let x = graph.input("x", f32s(&[2]));
    let y = graph.add(Node::new("relu", [&x]));
    graph.add(Node::new("my_square", [&y]).with("offset", 0.5));
    let module = Importer::new().registry(registry).import(&graph).unwrap();
    let program = module.compile(&Options::new().engine(Engine::Reference)).unwrap();
    assert_close(&program.run(&[tensor(&[2], &[-2.0, 3.0])]).unwrap()[0], &[2], &[16.5, 81.5]);
}

#[test]
fn a_converter_that_needs_itself_is_refused() {
    let mut registry = Registry::default();
    registry.replace("addScalar", square);
    let mut graph = Graph::new();
    let x = graph.input("x", f32s(&[2]));
    graph.add(Node::new("addScalar", [&x]));
    let error = Importer::new().registry(registry).import(&graph).unwrap_err();
    assert!(error.to_string().contains("graphs nest more than 32 deep"), "{error}");
}

#[test]
fn the_list_of_ops_matches_the_registry() {
    let registry = Registry::default();
    let (onnx, own): (Vec<&str>, Vec<&str>) =
        registry.ops().into_iter().partition(|name| name.starts_with("onnx."));
    let table = |names: &[&str]| {
        let names = Vec::from_iter(names.iter().map(|name| name.trim_start_matches("onnx.")));
        let row = |names: &[&str]| format!("| {} | {} |\n", &names[0][..1], names.join(", "));
        String::from("| | Ops |\n|---|---|\n")
            + &names.chunk_by(|a, b| a[..1] == b[..1]).map(row).collect::<String>()
    };
    let page = format!(
        "# Imported ops\n\nThis page is generated from the importer's registry. [Importing](../importing.md) gives \
         the parameters and the limits.\n\n## Operator graphs\n\n{}\n## ONNX\n\n{}",
        table(&own),
        table(&onnx)
    );
    expect_file![Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/ops/import.md")]
        .assert_eq(&page);
}

#[test]
fn a_weight_may_be_reshaped_but_not_transposed() {
    let mut graph = Graph::new();
    let w = graph.weight("w", super::f32s(&[2, 3]));
    graph.add(Node::new("exp", [&w]));
    for (shape, fits) in [(&[6][..], true), (&[2, 1, 3], true), (&[3, 2], false)] {
        let importer = Importer::new().weights([("w".into(), super::tensor(shape, &[0.0; 6]))]);
        assert_eq!(importer.import(&graph).is_ok(), fits, "{shape:?}");
    }
}
