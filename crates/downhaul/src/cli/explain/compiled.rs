//! What a compiled program says about itself.

use super::size;
use crate::{CompiledProgram, Parameter};

pub fn render(program: &CompiledProgram) -> String {
    let (cpu, signature) = (program.cpu(), program.signature());
    let mut lines = vec![("cpu", format!("{cpu} ({})", cpu.features()))];
    lines.extend((signature.devices() > 1).then(|| ("devices", signature.devices().to_string())));
    for (role, parameters) in [
        ("input", signature.inputs()),
        ("weight", program.weights()),
        ("output", signature.outputs()),
    ] {
        lines.extend(parameters.iter().map(|parameter| (role, describe(parameter))));
    }
    let sizes = [
        ("code", program.code.program.objects.iter().map(Vec::len).sum()),
        ("constants", program.code.constants.iter().map(|constant| constant.len()).sum()),
        ("arena", program.code.program.arena_bytes),
    ];
    lines.extend(sizes.map(|(part, bytes)| (part, size(bytes as f64))));
    lines.iter().map(|(label, value)| format!("{label:<11}{value}\n")).collect()
}

fn describe(parameter: &Parameter) -> String {
    let axes = 0..parameter.ty().shape.len();
    let open = Vec::from_iter(axes.filter_map(|axis| parameter.open_dimension(axis)));
    let names = if open.is_empty() { String::new() } else { format!(" ({})", open.join(", ")) };
    format!("{}: {parameter}{names}", parameter.name())
}
