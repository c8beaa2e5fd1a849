//! Complex and quantized tensors where their bytes show: as the function's arguments and results,
//! in a custom call and in a bitcast. There each is the one plain tensor that has the same bytes.

use downhaul_builder::expr::{Expr, with_exprs};
use downhaul_dialects::func::{Func, Return};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Module, Op, OpId, Type, Types, ValueId, Values};

use super::{join, split};
use crate::analysis::compounds::{parts, plain_type};
use crate::legalize::decompose::reinterpret;

/// Adds a function that does what `function` does, on the plain forms of its tensors.
pub fn with_plain_signature(module: &mut Module, function: OpId) -> OpId {
    let old: Func<'_> = module.op(function).get().expect("the entry is a function");
    let (name, body, location) = (old.sym_name().to_owned(), old.body().entry().id, old.location());
    let (inputs, outputs) = (old.inputs().to_vec(), old.outputs().to_vec());
    let [plain_inputs, plain_outputs] =
        [&inputs, &outputs].map(|types| types.iter().copied().map(plain_type).collect::<Types>());
    let b = &mut Builder::at_top(module);
    b.location = location;
    let region = b.build_region(&plain_inputs, |b, arguments| {
        let arguments: Values =
            arguments.iter().zip(inputs).map(|(&plain, ty)| from_plain(b, plain, ty)).collect();
        let results = b.inline(body, &arguments);
        let results: Values = results.into_iter().map(|result| to_plain(b, result)).collect();
        Return::build(b, &results);
    });
    Func::build(b, &name, Type::function(&plain_inputs, &plain_outputs), None, region)
}

pub fn bitcast(op: Op<'_>) -> Option<Rewrite> {
    let (operand, ty) = (op.operand(0).id, op.result(0).ty());
    Rewrite::with(move |b| {
        let plain = to_plain(b, operand);
        let reread = with_exprs(b, &[plain], |x| vec![reinterpret(x[0], plain_type(ty))])[0];
        from_plain(b, reread, ty)
    })
}

/// The tensors that values of these types are made of, in order.
pub fn tensor_types(types: &[Type]) -> Types {
    let inside =
        |&ty: &Type| if ty.is_tensor() { [ty][..].into() } else { tensor_types(&parts(ty)) };
    types.iter().flat_map(inside).collect()
}

/// The tensors that `values` are made of, in order.
pub fn tensors_in(b: &mut Builder<'_>, values: &[ValueId]) -> Values {
    let mut tensors = Values::new();
    for &value in values {
        if b.ty(value).is_tensor() {
            tensors.push(value);
        } else {
            let members = split(b, value);
            tensors.extend(tensors_in(b, &members));
        }
    }
    tensors
}

/// Values of these types, whose tensors `next` gives in order.
pub fn made_of(
    b: &mut Builder<'_>,
    types: &[Type],
    next: &mut dyn FnMut(&mut Builder<'_>, Type) -> ValueId,
) -> Values {
    let value = |&ty: &Type| {
        if ty.is_tensor() {
            return next(b, ty);
        }
        let members = made_of(b, &parts(ty), next);
        join(b, &members, ty)
    };
    types.iter().map(value).collect()
}

pub fn to_plain(b: &mut Builder<'_>, value: ValueId) -> ValueId {
    if !b.ty(value).is_tensor() {
        return value;
    }
    match split(b, value)[..] {
        [only] => only,
        ref halves => with_exprs(b, halves, |x| vec![Expr::stack(x, x[0].rank())])[0],
    }
}

pub fn from_plain(b: &mut Builder<'_>, plain: ValueId, ty: Type) -> ValueId {
    if b.ty(plain) == ty {
        return plain;
    }
    let parts = with_exprs(b, &[plain], |x| match ty.element().is_complex() {
        true => [0, 1].map(|at| x[0].slice(ty.rank(), at..at + 1).reshape(ty.extents())).into(),
        false => x.into(),
    });
    join(b, &parts, ty)
}
