//! Makes shapes static: propagates sizes forward from a function's arguments, folds the integer
//! arithmetic that computes shapes, and turns dynamic ops into their static forms.
//!
//! The module is translated into a new one, in which every value has a type at least as specific
//! as before. A function is copied once for each combination of types and sizes that it is called
//! with. What depends on data stays dynamic, and sizes that contradict each other are an error.

mod calls;
mod control;
mod custom;
mod ops;
mod sizes;

use foldhash::{HashMap, HashSet};

use downhaul_dialects::func::Func;
use downhaul_ir::{
    Attr, Builder, Diagnostic, Diagnostics, Mapping, Module, Op, OpId, Type, rewrite,
};
use downhaul_tensor::TensorType;

use self::calls::{Fact, Specialization};
use super::Entry;

/// Refines every public function, from the types that its arguments already have.
pub fn refine_shapes(module: &mut Module) -> Result<(), Diagnostics> {
    let functions = module.body().ops().filter_map(Op::get::<Func>);
    let roots: Vec<_> = functions
        .filter(|function| function.is_public())
        .map(|function| (function, function.inputs()))
        .collect();
    *module = translate(module, &roots)?;
    Ok(())
}

/// Gives the entry's dynamic dimensions the sizes of `given`, which must fit its arguments.
pub fn bind_sizes(entry: Entry, given: &[TensorType]) -> Result<Entry, Diagnostics> {
    let function = entry.function();
    let mut is_open = function.inputs().iter().any(|ty| ty.is_open());
    function
        .walk(&mut |op| is_open |= downhaul_dialects::downhaul::open_extents(op).next().is_some());
    if is_open {
        let module = with_constants(function, given);
        return entry.within(module);
    }
    if !dynamic_functions(function.module).contains(&function.id) {
        return Ok(entry);
    }
    let mut inputs = function.inputs().to_vec();
    for (input, given) in inputs.iter_mut().zip(given) {
        *input = Type::from(given).with_element(input.element());
    }
    let refined = translate(function.module, &[(function, &inputs)])?;
    entry.within(refined)
}

fn with_constants(function: Func<'_>, given: &[TensorType]) -> Module {
    let mut sizes: HashMap<downhaul_ir::Extent, downhaul_ir::Extent> = HashMap::default();
    for (ty, given) in function.inputs().iter().zip(given) {
        sizes.extend(ty.extents().iter().copied().zip(Type::from(given).extents().iter().copied()));
    }
    let mut bind = |extent: downhaul_ir::Extent| {
        extent.substitute(&mut |factor| sizes.get(&factor.into()).copied())
    };
    let mut module = function.module.clone();
    function.walk(&mut |op| {
        let arguments = op.regions().flat_map(|region| region.entry().arguments());
        for value in arguments.chain(op.results()) {
            module.set_type(value.id, value.ty().map_extents(&mut bind));
        }
        for attr in op.attrs() {
            if let Some(bound) = attr.value.map_extents(&mut bind) {
                module.set_attr(op.id, attr.name, Some(bound));
            }
        }
    });
    module
}

type Refined<T> = Result<T, Box<Diagnostic>>;

struct Refiner<'m> {
    source: &'m Module,
    dynamic: HashSet<OpId>,
    /// `None` while the function is being translated.
    specializations: HashMap<(OpId, Vec<Fact>), Option<Specialization>>,
    /// How many regions and calls enclose the op that is being translated.
    depth: usize,
}

fn translate<'m>(source: &'m Module, roots: &[(Func<'m>, &[Type])]) -> Result<Module, Diagnostics> {
    let mut module = source.successor();
    let builder = &mut Builder::at_top(&mut module);
    let dynamic = dynamic_functions(source);
    let mut refiner = Refiner { source, dynamic, specializations: HashMap::default(), depth: 0 };
    for op in source.body().ops() {
        let is_dynamic = refiner.dynamic.contains(&op.id);
        match roots.iter().find(|(root, _)| root.id == op.id) {
            None if is_dynamic => {}
            Some(&(root, inputs)) if is_dynamic && root.body().blocks().len() == 1 => {
                let inputs: Vec<_> = inputs.iter().map(|&ty| Fact { ty, constant: None }).collect();
                refiner.function(builder, root, &inputs, root.sym_name())?;
            }
            _ => {
                builder.import(op, &mut Mapping::default());
            }
        }
    }
    import_what_is_named(source, builder);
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
fn named_by(op: Op<'_>, module: &Module) -> Vec<OpId> {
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

/// The functions that hold something to refine, or may call one that does.
fn dynamic_functions(module: &Module) -> HashSet<OpId> {
    let functions = || module.body().ops().filter_map(Op::get::<Func>);
    let is_dynamic = |function: &Func<'_>| {
        let mut found = !function.inputs().iter().copied().all(ops::is_static);
        function.walk(&mut |op| found |= sizes::is_dynamic(op));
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
