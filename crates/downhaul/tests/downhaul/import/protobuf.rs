//! Writes small ONNX models, field by field.

pub type Message = Vec<u8>;

fn varint(mut value: u64) -> Message {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn number(tag: u64, value: u64) -> Message {
    [varint(tag << 3), varint(value)].concat()
}

pub fn field(tag: u64, contents: impl AsRef<[u8]>) -> Message {
    [&varint(tag << 3 | 2), &varint(contents.as_ref().len() as u64), contents.as_ref()].concat()
}

pub fn each(tag: u64, items: &[impl AsRef<[u8]>]) -> Message {
    items.iter().flat_map(|item| field(tag, item)).collect()
}

/// The contents of a node.
pub fn node(op: &str, inputs: &[&str], output: &str) -> Message {
    [each(1, inputs), field(2, output), field(4, op)].concat()
}

/// A vector of f32 whose data lies in another file.
pub fn external_initializer(name: &str, length: u64, location: &str) -> Message {
    let entry = [field(1, "location"), field(2, location)].concat();
    field(
        5,
        [number(1, length), number(2, 1), field(8, name), field(13, entry), number(14, 1)].concat(),
    )
}

/// A model from `x`, a vector of `n` f32, to `y`. It has a function `Twice` that doubles.
pub fn model(nodes: &[Message], initializers: Message) -> Message {
    let vector = field(1, [number(1, 1), field(2, field(1, field(2, "n")))].concat());
    let input = field(11, [field(1, "x"), field(2, vector)].concat());
    let graph = [each(1, nodes), initializers, input, field(12, field(1, "y"))].concat();
    let twice =
        [field(1, "Twice"), field(4, "a"), field(5, "b"), field(7, node("Add", &["a", "a"], "b"))];
    [number(1, 10), field(7, graph), field(8, number(2, 21)), field(25, twice.concat())].concat()
}
