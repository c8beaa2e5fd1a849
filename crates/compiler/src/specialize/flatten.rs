//! Makes a function take and return the tensors inside its tuples, in order. A token counts as
//! nothing or, for a caller that keeps a place for it, as an empty tensor.

use downhaul_dialects::func::{Func, Return};
use downhaul_dialects::stablehlo::{Constant, CreateToken, GetTupleElement, Token, Tuple};
use downhaul_ir::{Attr, Builder, Dense, Diagnostics, Module, Type, TypeKind, ValueId};

use super::{Entry, unused_name};

/// The entry itself, or a flat copy of it.
pub fn flatten(mut entry: Entry, keeps_tokens: bool) -> Result<Entry, Diagnostics> {
    let function = entry.function();
    let mut types = function.inputs().iter().chain(function.outputs()).copied();
    if !types.any(is_compound) || function.body().blocks().len() != 1 {
        return Ok(entry);
    }
    let name = unused_name(function);
    let module = with_flat_copy(function, &name, keeps_tokens);
    entry.name = name;
    entry.within(module)
}

fn with_flat_copy(entry: Func<'_>, name: &str, keeps_tokens: bool) -> Module {
    let token = keeps_tokens.then(|| Type::tensor(&[0], Type::I1));
    let (inputs, arg_attrs) = flat(entry.inputs(), entry.arg_attrs(), token);
    let (outputs, res_attrs) = flat(entry.outputs(), entry.res_attrs(), token);
    let mut ir = entry.module.clone();
    let mut b = Builder::at_top(&mut ir);
    b.location = entry.location();
    let body = b.build_region(&inputs, |b, tensors| {
        let (given, mut returned) = (&mut tensors.iter().copied(), Vec::new());
        let arguments = Vec::from_iter(entry.inputs().iter().map(|&ty| join(b, ty, token, given)));
        for result in b.inline(entry.body().entry().id, &arguments) {
            split(b, result, token, &mut returned);
        }
        Return::build(b, &returned);
    });
    let function = Func::build(&mut b, name, Type::function(&inputs, &outputs), None, body);
    b.set_attr(function, "arg_attrs", Some(Attr::Array(arg_attrs.into())));
    b.set_attr(function, "res_attrs", Some(Attr::Array(res_attrs.into())));
    ir
}

fn is_compound(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Tuple(_)) || ty.get::<Token>().is_some()
}

/// The tensors in `types`, with their attributes. A name belongs to a whole value, not to its members.
fn flat(types: &[Type], attrs: &[Attr], token: Option<Type>) -> (Vec<Type>, Vec<Attr>) {
    let (mut tensors, mut kept) = (Vec::new(), Vec::new());
    for (number, &ty) in types.iter().enumerate() {
        match ty.kind() {
            TypeKind::Tuple(members) => tensors.extend(flat(members, &[], token).0),
            _ => tensors.extend(if is_compound(ty) { token } else { Some(ty) }),
        }
        let own = attrs.get(number).filter(|_| !is_compound(ty));
        kept.resize(tensors.len(), own.cloned().unwrap_or_else(|| Attr::dict(Vec::new())));
    }
    (tensors, kept)
}

fn join(
    b: &mut Builder<'_>,
    ty: Type,
    token: Option<Type>,
    tensors: &mut dyn Iterator<Item = ValueId>,
) -> ValueId {
    if let TypeKind::Tuple(members) = ty.kind() {
        let members = Vec::from_iter(members.iter().map(|&member| join(b, member, token, tensors)));
        Tuple::build(b, &members)
    } else if is_compound(ty) {
        token.and_then(|_| tensors.next());
        CreateToken::build(b)
    } else {
        tensors.next().expect("there is an argument for each tensor")
    }
}

fn split(b: &mut Builder<'_>, value: ValueId, token: Option<Type>, tensors: &mut Vec<ValueId>) {
    let ty = b.ty(value);
    if let TypeKind::Tuple(members) = ty.kind() {
        for index in 0..members.len() {
            let member = GetTupleElement::build(b, value, index as i64);
            split(b, member, token, tensors);
        }
    } else if is_compound(ty) {
        tensors.extend(token.map(|ty| Constant::build(b, &Dense::from_bits(ty, []).into())));
    } else {
        tensors.push(value);
    }
}
