//! Turns a module's locations into attributes, which metadata holds and the printer gives aliases.

use super::{Spelling, separated};
use crate::attr::Node;
use crate::{Attr, IdMap, Module, Origin, OriginId};

#[derive(Default)]
pub(super) struct OriginNodes(IdMap<OriginId, Progress>);

#[derive(Clone, Copy, Default)]
enum Progress {
    #[default]
    Unseen,
    Waiting,
    Done(Node),
}

impl OriginNodes {
    /// `None` for aliases that refer to each other.
    pub fn get(&mut self, module: &Module, root: OriginId) -> Option<Node> {
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let origin = module.origin(id);
            match self.0[id] {
                Progress::Unseen => {
                    self.0[id] = Progress::Waiting;
                    pending.extend(parts(origin));
                }
                Progress::Waiting => {
                    let parts = parts(origin).into_iter().map(|part| self.done(part));
                    self.0[id] = Progress::Done(node(origin, &parts.collect::<Option<Vec<_>>>()?));
                }
                Progress::Done(_) => drop(pending.pop()),
            }
        }
        self.done(root)
    }

    fn done(&self, id: OriginId) -> Option<Node> {
        if let Progress::Done(node) = self.0[id] { Some(node) } else { None }
    }
}

fn parts(origin: &Origin) -> Vec<OriginId> {
    match origin {
        Origin::Unknown | Origin::File { .. } => Vec::new(),
        Origin::Named(_, inner) => Vec::from_iter(*inner),
        Origin::CallSite { callee, caller } => vec![*callee, *caller],
        Origin::Fused(parts, _) => parts.to_vec(),
    }
}

fn node(origin: &Origin, parts: &[Node]) -> Node {
    let quoted = |text: &str| Spelling::Quoted(text.as_bytes()).to_string();
    let text = match origin {
        Origin::Unknown => "unknown".into(),
        Origin::File { path, line, column } => format!("{}:{line}:{column}", quoted(path)),
        Origin::Named(name, None) => quoted(name),
        Origin::Named(name, Some(_)) => format!("{}({})", quoted(name), parts[0]),
        Origin::CallSite { .. } => format!("callsite({} at {})", parts[0], parts[1]),
        Origin::Fused(_, None) => format!("fused[{}]", separated(parts)),
        Origin::Fused(_, Some(metadata)) => format!("fused<{metadata}>[{}]", separated(parts)),
    };
    Node::location(&text, parts.iter().copied().chain(origin.metadata()).map(Attr::Node))
}
