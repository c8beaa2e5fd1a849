//! Writes ONNX models in a line or two, and runs them on text.
//!
//! Statements end in `;`. `x: f32[n,3]` is an input, `y,z = Op(x,[1,2],0.5) axis=1` is a node with
//! constants among its operands, and `-> y,z` names the outputs. `body=@0` is the first subgraph.

use downhaul::graph::{ImportError, Importer};
use downhaul::{ElementType, Engine, Executable, Module, Options, Tensor};

use super::protobuf::{Message, each, field, number};

const ENGINES: [Engine; 2] = [Engine::Reference, Engine::Native];

/// A model, compiled once for each engine.
pub struct Program(Vec<Executable>);

/// The first of `graphs` is the main one. It may start with `opset N;`.
pub fn import(graphs: &[&str], importer: &Importer) -> Result<Module, ImportError> {
    let versioned = graphs[0].strip_prefix("opset ").and_then(|rest| rest.split_once(';'));
    let (opset, main) = versioned.unwrap_or(("21", graphs[0]));
    let opset = field(8, number(2, opset.parse().unwrap()));
    importer.load_bytes("m", [number(1, 10), field(7, graph(main, &graphs[1..])), opset].concat())
}

#[track_caller]
pub fn assert_refused(graphs: &[&str], cause: &str) {
    let error = import(graphs, &Importer::new()).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

impl Program {
    /// With its dimensions open.
    #[track_caller]
    pub fn new(graphs: &[&str]) -> Self {
        let module = import(graphs, &Importer::new()).unwrap_or_else(|error| panic!("{error}"));
        let compile = |engine| module.compile(&Options::new().engine(engine));
        Self(ENGINES.map(|engine| compile(engine).unwrap_or_else(|error| panic!("{error}"))).into())
    }

    /// The results on each engine.
    #[track_caller]
    pub fn run(&self, inputs: &[Tensor]) -> Vec<Vec<Tensor>> {
        let run = |program: &Executable| program.run(inputs);
        self.0.iter().map(run).collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Inputs and results are [`literal`]s with spaces between them.
    #[track_caller]
    pub fn gives(&self, inputs: &str, expected: &str) -> &Self {
        for found in self.run(&literals(inputs)) {
            assert_same(&found, &literals(expected), inputs);
        }
        self
    }

    #[track_caller]
    pub fn fails(&self, inputs: &str, cause: &str) -> &Self {
        for program in &self.0 {
            let error = program.run(&literals(inputs)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
        self
    }
}

#[track_caller]
pub fn assert_same(found: &[Tensor], expected: &[Tensor], case: &str) {
    let is_close = |(a, b): (&f32, &f32)| {
        a == b || (a - b).abs() <= 1e-5 * b.abs().max(1.0) || (a.is_nan() && b.is_nan())
    };
    let is_same = |(a, b): (&Tensor, &Tensor)| match (a.as_slice::<f32>(), b.as_slice::<f32>()) {
        (Some(x), Some(y)) => a.ty() == b.ty() && x.iter().zip(y).all(is_close),
        _ => a == b,
    };
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(is_same);
    assert!(agree, "{case}: expected {expected:?}, found {found:?}");
}

fn literals(text: &str) -> Vec<Tensor> {
    text.split_whitespace().map(literal).collect()
}

/// `3`, `[1.0,2]`, `[true]`, or with a shape `2x1[4,5]`. One point makes all numbers f32, so `[.]`
/// is an empty vector of those.
fn literal(text: &str) -> Tensor {
    let (shape, listed) = text.split_once('[').unwrap_or(("", text));
    let words = listed.trim_end_matches(']').split(',').filter(|word| !matches!(*word, "" | "."));
    let shape = match (shape, text.contains('[')) {
        ("", is_list) => Vec::from_iter(is_list.then(|| words.clone().count())),
        _ => shape.split('x').map(|size| size.parse().unwrap()).collect(),
    };
    fn parsed<'a, T: std::str::FromStr>(words: impl Iterator<Item = &'a str>) -> Vec<T> {
        words.map(|word| word.parse().unwrap_or_else(|_| panic!("cannot read {word}"))).collect()
    }
    let tensor = match () {
        () if text.contains('.') => Tensor::from_slice(shape, &parsed::<f32>(words)),
        () if text.contains('e') => Tensor::from_slice(shape, &parsed::<bool>(words)),
        () => Tensor::from_slice(shape, &parsed::<i64>(words)),
    };
    tensor.unwrap()
}

fn graph(text: &str, subgraphs: &[&str]) -> Message {
    let mut bytes = Vec::new();
    for statement in text.split(';').map(str::trim) {
        bytes.extend(match (statement.strip_prefix("-> "), statement.split_once(" = ")) {
            (Some(outputs), _) => {
                outputs.split(',').flat_map(|name| field(12, field(1, name))).collect()
            }
            (_, Some((results, call))) => node(results, call, subgraphs),
            _ => {
                let (name, ty) = statement.split_once(": ").unwrap_or((statement, ""));
                field(11, [field(1, name), field(2, value_type(ty))].concat())
            }
        });
    }
    bytes
}

/// A node, and the initializers of its constants.
fn node(results: &str, call: &str, subgraphs: &[&str]) -> Message {
    let (op, rest) = call.split_once('(').unwrap();
    let (operands, params) = rest.split_once(')').unwrap();
    let (mut constants, mut names, mut depth) = (Vec::new(), Vec::new(), 0);
    let ends_operand = |letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        letter == ',' && depth == 0
    };
    for (at, operand) in operands.split_terminator(ends_operand).enumerate() {
        let is_name = operand.chars().next().is_none_or(char::is_alphabetic) && operand != "true";
        names.push(if is_name { operand.into() } else { format!("{results}#{at}") });
        if !is_name {
            let tensor = literal(operand);
            let code = match tensor.element_type() {
                ElementType::F32 => 1,
                ElementType::Bool => 9,
                _ => 7,
            };
            let dims = tensor.shape().iter().flat_map(|&size| number(1, size as u64)).collect();
            let parts = [dims, number(2, code), field(8, &names[at]), field(9, tensor.bytes())];
            constants.extend(field(5, parts.concat()));
        }
    }
    let params = Vec::from_iter(params.split_whitespace().map(|param| attribute(param, subgraphs)));
    let results = Vec::from_iter(results.split(','));
    let parts = [each(1, &names), each(2, &results), field(4, op), each(5, &params)];
    [constants, field(1, parts.concat())].concat()
}

fn attribute(param: &str, subgraphs: &[&str]) -> Message {
    let (name, value) = param.split_once('=').unwrap();
    let real = |tag: u8, real: &f32| [&[tag << 3 | 5], &real.to_le_bytes()[..]].concat();
    let (kind, contents) = if let Some(at) = value.strip_prefix('@') {
        (5, field(6, graph(subgraphs[at.parse::<usize>().unwrap()], subgraphs)))
    } else if value.starts_with(char::is_alphabetic) {
        (3, field(4, value))
    } else {
        let tensor = literal(value);
        match (tensor.as_slice::<f32>(), tensor.as_slice::<i64>().unwrap_or(&[]), tensor.shape()) {
            (Some([one]), _, []) => (1, real(2, one)),
            (Some(all), ..) => (6, all.iter().flat_map(|one| real(7, one)).collect()),
            (_, &[one], []) => (2, number(3, one as u64)),
            (_, all, _) => (7, all.iter().flat_map(|&one| number(8, one as u64)).collect()),
        }
    };
    [field(1, name), number(20, kind), contents].concat()
}

/// `f32[n,3]`, which `sequence ` or `optional ` may come before.
fn value_type(text: &str) -> Message {
    if let Some((container, inner)) = text.split_once(' ') {
        return field(if container == "sequence" { 4 } else { 9 }, field(1, value_type(inner)));
    }
    let Some((element, dims)) = text.trim_end_matches(']').split_once('[') else {
        return Vec::new();
    };
    let code = [("f32", 1), ("i64", 7), ("bool", 9)].iter().find(|it| it.0 == element).unwrap().1;
    let dim = |dim: &str| dim.parse().map_or_else(|_| field(2, dim), |size| number(1, size));
    let dims = Vec::from_iter(dims.split_terminator(',').map(dim));
    field(1, [number(1, code), field(2, each(1, &dims))].concat())
}
