//! Drops the results and the arguments of functions.

use std::sync::Arc;

use downhaul_dialects::func::Func;
use downhaul_ir::{Attr, Block, Module, Op, OpId, Uses, ValueId};
use foldhash::HashSet;

use crate::Candidate;
use crate::draft::Draft;

pub fn results(candidate: &Candidate) -> Vec<(OpId, usize)> {
    let each = |function: Func<'_>| std::iter::repeat(function.id).zip(0..function.outputs().len());
    open_functions(&candidate.module).into_iter().flat_map(each).collect()
}

pub fn drop_results(draft: &mut Draft<'_>, results: &[(OpId, usize)]) -> Option<()> {
    draft.dropped_results.extend(results);
    Some(())
}

pub fn unused_arguments(candidate: &Candidate) -> Vec<ValueId> {
    let (uses, functions) = (Uses::of(candidate.module.root()), open_functions(&candidate.module));
    let arguments = functions.into_iter().flat_map(|function| function.body().entry().arguments());
    arguments.filter(|&argument| uses.count(argument) == 0).map(|argument| argument.id).collect()
}

pub fn drop_arguments(draft: &mut Draft<'_>, arguments: &[ValueId]) -> Option<()> {
    draft.dropped.extend(arguments);
    Some(())
}

/// The functions of one block that nothing calls.
pub fn open_functions(module: &Module) -> Vec<Func<'_>> {
    let named = named_symbols(module.root());
    let is_open = |function: &Func<'_>| {
        let mut blocks = function.body().blocks();
        let has_signature = |body: Block<'_>| {
            body.arguments().len() == function.inputs().len()
                && body.yielded().len() == function.outputs().len()
        };
        blocks.len() == 1 && blocks.all(has_signature) && !named.contains(function.sym_name())
    };
    module
        .body()
        .ops()
        .filter(|op| op.is_well_formed())
        .filter_map(Op::get)
        .filter(is_open)
        .collect()
}

/// The symbols and the resources that the attributes anywhere in `root` name.
pub fn named_symbols(root: Op<'_>) -> HashSet<Arc<str>> {
    let (mut attrs, mut named) = (Vec::new(), HashSet::default());
    root.walk(&mut |op| attrs.extend(op.attrs().iter().map(|attr| &attr.value)));
    while let Some(attr) = attrs.pop() {
        match attr {
            Attr::Symbol(name) => _ = named.insert(name.clone()),
            Attr::Resource(resource) => _ = named.insert(resource.0.clone()),
            Attr::Array(items) => attrs.extend(items.iter()),
            Attr::Dict(entries) => attrs.extend(entries.iter().map(|entry| &entry.value)),
            _ => {}
        }
    }
    named
}
