//! The line of Python that a node was exported from, as PyTorch's two exporters record it.

use std::sync::Arc;

use super::proto;

/// The innermost frame of the author's own code, or else of any.
pub fn source_of(node: &proto::Node) -> Option<(Arc<str>, u32)> {
    let noted = node.metadata_props.iter().find(|note| note.key.ends_with(b"stack_trace"));
    let trace = str::from_utf8(noted.map_or(&node.doc_string, |note| &note.value)).ok()?;
    let frames =
        trace.lines().rev().filter_map(python_frame).chain(trace.lines().filter_map(script_frame));
    let (path, line) = frames.min_by_key(|(path, _)| path.contains("-packages"))?;
    Some((path.into(), line))
}

/// `File "model.py", line 12, in forward`, of which the last is innermost.
fn python_frame(text: &str) -> Option<(&str, u32)> {
    let (path, rest) = text.trim_start().strip_prefix("File \"")?.split_once("\", line ")?;
    Some((path, rest.split(',').next()?.parse().ok()?))
}

/// `model.py(12): forward`, of which the first is innermost.
fn script_frame(text: &str) -> Option<(&str, u32)> {
    let (path, line) = text.split_once("): ")?.0.rsplit_once('(')?;
    path.ends_with(".py").then_some((path, line.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_frame_outside_packages_is_taken() {
        let python = "  File \"net.py\", line 3, in forward\n    x = self.block(x)\n  \
            File \"block.py\", line 12, in forward\n  File \"site-packages/linear.py\", line 9, in f";
        let script = "site-packages/linear.py(9): f\nblock.py(12): forward\nnet.py(3): forward";
        let source = |trace: &'static str| {
            source_of(&proto::Node { doc_string: trace.into(), ..Default::default() })
        };
        assert_eq!([python, script].map(source), [0; 2].map(|_| Some(("block.py".into(), 12))));
        assert_eq!(source("adds the bias (1): see above"), None);
    }
}
