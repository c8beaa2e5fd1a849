//! Lets the output of any stage be printed, read back and compiled further.
//!
//! A `downhaul.checkpoint` names the stage and declares what callers pass and get back. It exists
//! only outside the pipeline: no stage sees one.

use std::sync::Arc;

use downhaul_dialects::downhaul::{Checkpoint, NAME, TILING};
use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, Array, AttrKind, Dict, I64s};
use downhaul_ir::{
    Attr, Builder, Diagnostics, Extent, Extents, Module, NamedAttr, Type, Types, Verified,
};

use downhaul_tensor::Tiling;

use crate::analysis::{self, without_checkpoint};
use crate::signature::Parameter;
use crate::specialize::{Known, already_specialized};
use crate::{Compiled, Stage, internal};

/// The stage that has written a module, if it says so.
pub fn stage(module: &Module) -> Option<Stage> {
    Stage::named(Checkpoint::of(module)?.stage())
}

/// Fails if `wanted` has run on the module already.
pub fn require_pending(module: &Module, wanted: Stage) -> Result<(), Diagnostics> {
    let done = Checkpoint::of(module).filter(|_| stage(module) >= Some(wanted));
    let Some(checkpoint) = done else { return Ok(()) };
    let (done, wanted) = (checkpoint.stage(), wanted.name());
    let message = format!("`{wanted}` has already run: this is the output of `{done}`");
    Err(checkpoint.error("stage", message).into())
}

/// The module that `stage` has left, in the form that [`compile`](crate::compile) takes on from.
pub fn mark(Compiled { signature, mut module }: Compiled, stage: Stage) -> Module {
    let inputs = [signature.inputs, signature.weights].concat();
    let [input_types, output_types] =
        [&inputs, &signature.outputs].map(|all| Types::from_iter(all.iter().map(declared_type)));
    let ty = Type::function(&input_types, &output_types);
    let top = module.body().id;
    let contents = module.take_ops(top);
    let mut b = Builder::at_top(&mut module);
    let declaration = b.build_region(&[], |b, _| {
        let body = b.new_region();
        let function = Func::build(b, &signature.name, ty, Some("private"), body);
        b.set_attr(function, "arg_attrs", attributes(&inputs, "arg"));
        b.set_attr(function, "res_attrs", attributes(&signature.outputs, "result"));
    });
    Checkpoint::build(&mut b, stage.name(), declaration);
    contents.into_iter().for_each(|op| module.append(top, op));
    module
}

/// An open dimension is a symbol of its name, which may spell a whole expression.
fn declared_type(parameter: &Parameter) -> Type {
    let ty = Type::from(&parameter.ty);
    let mut shape = Extents::of(ty.extents());
    for (size, name) in shape.iter_mut().zip(&parameter.open) {
        *size = name.as_deref().map_or(*size, Extent::symbol);
    }
    Type::sized(&shape, ty.element())
}

/// Whether any op of a module has to do with a size that is open.
pub fn has_open_sizes(module: &Module) -> bool {
    analysis::has_open_sizes(module)
        || Checkpoint::of(module)
            .is_some_and(|checkpoint| checkpoint.entry().inputs().iter().any(|ty| ty.is_open()))
}

/// Takes up the output of `done`, which is past `specialize`. Anyone may have edited it.
pub(crate) fn resume(
    program: &Arc<Verified>,
    known: Known<'_>,
    done: Stage,
) -> Result<Compiled, Diagnostics> {
    internal::verify(program)?;
    let entry = already_specialized(program, known, done.name())?;
    let (mut signature, declared) = (entry.signature()?, entry.function());
    let inputs = signature.inputs.iter_mut().zip(declared.arg_attrs());
    for (parameter, attrs) in inputs.chain(signature.outputs.iter_mut().zip(declared.res_attrs())) {
        parameter.tiling = tiling_among(attrs).expect("the checkpoint is verified");
    }
    Ok(Compiled { signature, module: without_checkpoint(program) })
}

/// What a signature says beyond its types. A name that follows from a position is left out.
fn attributes(parameters: &[Parameter], prefix: &str) -> Option<Attr> {
    let lists = parameters.iter().enumerate().map(|(position, parameter)| {
        let is_named = parameter.name != format!("{prefix}{position}");
        let name = is_named.then(|| (NAME, Attr::string(&parameter.name)));
        let donation = parameter.is_donated.then_some(("jax.buffer_donor", Attr::Bool(true)));
        let tiling = parameter.tiling.as_ref().map(|Tiling { counts, terms, places }| {
            let array =
                |list: &[usize]| I64s::write(&Vec::from_iter(list.iter().map(|&n| n as i64)));
            (TILING, Array::write(&[array(&[counts, &[*terms][..]].concat()), array(places)]))
        });
        let entries = name.into_iter().chain(donation).chain(tiling);
        Attr::dict(entries.map(|(name, value)| NamedAttr { name, value }).collect())
    });
    let (lists, empty) = (Vec::from_iter(lists), Attr::dict(Vec::new()));
    lists.iter().any(|list| *list != empty).then(|| Array::write(&lists))
}

pub(crate) fn tiling_among(attrs: &Attr) -> Result<Option<Tiling>, String> {
    let Some(given) = Dict::read(attrs).and_then(|attrs| attr::lookup(attrs, TILING)) else {
        return Ok(None);
    };
    let list = |array| Some(Vec::from_iter(I64s::read(array)?.iter().map(|&n| n as usize)));
    let read = || {
        let [counts, places] = Array::read(given)? else { return None };
        let (mut counts, places) = (list(counts)?, list(places)?);
        Some(Tiling { terms: counts.pop()?, counts, places })
    };
    read().map(Some).ok_or_else(|| format!("{} is no tiling", given.abridged()))
}
