//! Makes a function that returns tuples or tokens return the tensors inside them, in order.

use downhaul_dialects::func::{Func, Return};
use downhaul_dialects::stablehlo::{GetTupleElement, Token};
use downhaul_ir::{Attr, Builder, Type, TypeKind, ValueId};

use crate::{Module, Result};

pub(crate) fn is_needed(entry: Func<'_>) -> bool {
    entry.outputs().iter().copied().any(is_compound) && entry.body().blocks().len() == 1
}

/// The module of `entry`, with a flat copy of it that is called `name`.
pub(crate) fn results(entry: Func<'_>, name: &str) -> Result<Module> {
    let mut ir = entry.module.clone();
    let mut builder = Builder::at_top(&mut ir);
    builder.location = entry.location();
    let (mut tensors, mut attrs) = (Vec::new(), Vec::new());
    let body = builder.build_region(entry.inputs(), |builder, arguments| {
        for (number, result) in
            builder.inline(entry.body().entry().id, arguments).into_iter().enumerate()
        {
            // A name belongs to a whole result, not to its members.
            let own = entry.res_attrs().get(number).filter(|_| !is_compound(builder.ty(result)));
            collect(builder, result, &mut tensors);
            attrs.resize(tensors.len(), own.cloned().unwrap_or_else(|| Attr::dict(Vec::new())));
        }
        Return::build(builder, &tensors);
    });
    let signature = Type::function(entry.inputs(), &builder.types(&tensors));
    let function = Func::build(&mut builder, name, signature, None, body);
    builder.set_attr(function, "arg_attrs", entry.attr("arg_attrs").cloned());
    builder.set_attr(function, "res_attrs", Some(Attr::Array(attrs.into())));
    Module::verify(ir)
}

fn is_compound(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Tuple(_)) || ty.get::<Token>().is_some()
}

fn collect(builder: &mut Builder<'_>, value: ValueId, tensors: &mut Vec<ValueId>) {
    let ty = builder.ty(value);
    if let TypeKind::Tuple(members) = ty.kind() {
        for index in 0..members.len() {
            let member = GetTupleElement::build(builder, value, index as i64);
            collect(builder, member, tensors);
        }
    } else if !is_compound(ty) {
        tensors.push(value);
    }
}
