//! Gives every tensor its sizes: propagates them forward from a function's arguments, follows the
//! integer arithmetic that computes shapes, and turns dynamic ops into their plain forms.
//!
//! The module is translated into a new one, in which each size is a constant or an expression in
//! symbols. A size that comes from data is measured. A function is copied once for each combination
//! of fixed sizes that it is called with, and inlined where they are open. Sizes that must agree
//! are checked here, and the inequalities are left to [`settle`](super::sizes::settle).

mod agreement;
mod broadcasting;
mod calls;
mod control;
mod custom;
mod devices;
mod dynamic;
mod mixed;
mod named;
mod ops;
mod output;
mod symbols;
mod windows;

use std::cell::LazyCell;

use downhaul_dialects::func::Func;
use downhaul_ir::{Attr, Builder, Diagnostics, Mapping, Module, Op, OpId, rewrite};
use downhaul_tensor::TensorType;
use foldhash::{HashMap, HashSet};

use self::calls::{Callee, Fact};
pub use self::custom::is_refined_away;
pub use self::mixed::as_tensor;
pub use self::named::fix_dimensions;
use self::output::{Emitter, Output};
use self::symbols::Given;
use super::{Entry, sizes};

/// Refines every public function, from the types that its arguments already have.
pub fn refine_shapes(module: &mut Module) -> Result<(), Diagnostics> {
    let functions = module.body().ops().filter_map(Op::get::<Func>);
    let roots = Vec::from_iter(functions.filter(|function| function.is_public()));
    *module = translate(module, &roots, Given::Types(&[]), dynamic_functions(module, &roots))?;
    for id in Vec::from_iter(module.body().ops().map(|op| op.id)) {
        if let Some(settled) = module.op(id).get().map(sizes::settled).transpose()?.flatten() {
            *module = settled;
        }
    }
    Ok(())
}

/// Gives the entry's dimensions the sizes of `given`, which must fit its arguments. If none are
/// given, each `?` becomes a symbol.
pub fn bind_sizes(entry: Entry, given: &[TensorType]) -> Result<Entry, Diagnostics> {
    let function = entry.function();
    // An entry that has its extents already needs nothing from here, unless they become constants.
    let binds = function.inputs().iter().zip(given).any(|(ty, _)| ty.is_open());
    let dynamic = dynamic_functions(function.module, &[function][usize::from(binds)..]);
    if !dynamic.contains(&function.id) {
        return Ok(entry);
    }
    let refined = translate(function.module, &[function], Given::Types(given), dynamic)?;
    entry.within(refined)
}

struct Refiner<'m, 'e> {
    source: &'m Module,
    out: &'e Output,
    e: Emitter<'e>,
    dynamic: HashSet<OpId>,
    callees: HashMap<(OpId, Vec<Fact>), Callee>,
    /// The functions that are being inlined.
    inlining: Vec<OpId>,
    /// How many regions and calls enclose the op that is being translated.
    depth: usize,
    translated: usize,
}

fn translate<'m>(
    source: &'m Module,
    roots: &[Func<'m>],
    given: Given<'_>,
    dynamic: HashSet<OpId>,
) -> Result<Module, Diagnostics> {
    let out = Output::new(source.successor());
    let (e, (callees, inlining, depth, translated)) = (out.emitter(), Default::default());
    let mut refiner =
        Refiner { source, out: &out, e, dynamic, callees, inlining, depth, translated };
    // The ops in functions are checked as they are built, against the globals that they name.
    let (functions, others): (Vec<_>, Vec<_>) = source.body().ops().partition(|op| op.is::<Func>());
    for op in others.into_iter().chain(functions) {
        let is_dynamic = refiner.dynamic.contains(&op.id);
        match roots.iter().find(|root| root.id == op.id) {
            None if is_dynamic => {}
            Some(&root) if is_dynamic && root.body().blocks().len() == 1 => {
                refiner.root(root, given).map_err(|fault| fault.into_error(op))?;
            }
            _ => drop(e.edit(|b| b.import(op, &mut Mapping::default()))),
        }
    }
    let mut module = out.finish();
    import_what_is_named(source, &mut Builder::at_top(&mut module));
    let root = module.root().id;
    rewrite::remove_dead_ops(&mut module, root);
    module.diagnose().into_result().map(|()| module)
}

/// Copies, unrefined, the functions that the new module still knows by their old names.
fn import_what_is_named(source: &Module, builder: &mut Builder<'_>) {
    let mut present: HashSet<OpId> =
        builder.body().ops().filter_map(|op| original(source, op)).collect();
    let mut pending: Vec<OpId> = builder.body().ops().flat_map(|op| named_by(op, source)).collect();
    while let Some(named) = pending.pop() {
        if present.insert(named) {
            builder.import(source.op(named), &mut Mapping::default());
            pending.extend(named_by(source.op(named), source));
        }
    }
}

fn original(source: &Module, op: Op<'_>) -> Option<OpId> {
    Some(source.symbol(op.get::<Func>()?.sym_name())?.id)
}

/// The top-level functions of `module` that the attributes anywhere in `op` name.
pub(super) fn named_by(op: Op<'_>, module: &Module) -> Vec<OpId> {
    let (mut attrs, mut named) = (Vec::new(), Vec::new());
    op.walk(&mut |op| attrs.extend(op.attrs().iter().map(|attr| &attr.value)));
    while let Some(attr) = attrs.pop() {
        match attr {
            Attr::Symbol(name) => named
                .extend(module.symbol(name).and_then(Op::get::<Func>).map(|function| function.id)),
            Attr::Array(items) => attrs.extend(items.iter()),
            _ => {}
        }
    }
    named
}

/// The functions that hold something to refine, or may call one that does. The symbols of
/// `entries` do not count.
fn dynamic_functions(module: &Module, entries: &[Func<'_>]) -> HashSet<OpId> {
    let functions = || module.body().ops().filter_map(Op::get::<Func>);
    let is_low_level = LazyCell::new(|| mixed::has_low_level_code(module));
    let is_dynamic = |function: &Func<'_>| {
        let (mut found, is_entry) = (false, entries.iter().any(|entry| entry.id == function.id));
        function.walk(&mut |op| {
            found = found
                || (!is_entry && sizes::has_sizes(op))
                || match mixed::needs_translation(op) {
                    true => !*is_low_level,
                    false => ops::is_dynamic(op),
                };
        });
        found
    };
    let mut pending: Vec<OpId> =
        functions().filter(is_dynamic).map(|function| function.id).collect();
    if pending.is_empty() {
        return HashSet::default();
    }
    let mut callers: HashMap<OpId, Vec<OpId>> = HashMap::default();
    for function in functions() {
        named_by(*function, module)
            .into_iter()
            .for_each(|callee| callers.entry(callee).or_default().push(function.id));
    }
    let mut dynamic = HashSet::default();
    while let Some(function) = pending.pop() {
        dynamic.insert(function);
        pending.extend(callers.remove(&function).unwrap_or_default());
    }
    dynamic
}
