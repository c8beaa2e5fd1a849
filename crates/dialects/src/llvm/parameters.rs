//! The attributes of parameters and results, on functions and on calls.

use downhaul_ir::attr::{Array, ArrayOf, AttrKind, Dict, TypeAttr};
use downhaul_ir::decl::AttrDef;
use downhaul_ir::{Attr, Check, NamedAttr, Op, Type, TypeRule, attrs, require};

use super::memory::sized;
use super::metadata::ConstantRange;
use super::rules::*;
use super::{Func, Invoke, lane_type};
use crate::func::header;

pub(super) const PARAMETERS: &[AttrDef] =
    attrs! { arg_attrs: ArrayOf<Dict>, res_attrs: ArrayOf<Dict> };

pub(super) const SUITABLE: &str =
    "Each argument and result has one dictionary, of attributes that suit its type and each other.";

/// The attributes that change how a parameter is passed.
pub const PASSING: [&str; 7] =
    ["byval", "byref", "inalloca", "preallocated", "sret", "nest", "inreg"];

/// LLVM's attributes in one dictionary of an op's `arg_attrs` or `res_attrs`, without their prefix.
pub fn parameter_attrs<'m>(
    op: Op<'m>,
    list: &str,
    index: usize,
) -> impl Iterator<Item = (&'m str, &'m Attr)> + use<'m> {
    let dict = op.attr(list).and_then(Array::read).and_then(|dicts| dicts.get(index));
    let entries = dict.and_then(Dict::read).unwrap_or_default().iter();
    entries.filter_map(|NamedAttr { name, value }| Some((name.strip_prefix("llvm.")?, value)))
}

pub(super) fn check_parameters(op: Op<'_>, inputs: &[Type], result: Option<Type>) -> Check {
    if op.attr("arg_attrs").is_none() && op.attr("res_attrs").is_none() {
        return Ok(());
    }
    // MLIR's importer gives the call of a function without a result an empty dictionary for it.
    let spare =
        !op.is::<Func>() && op.attr("res_attrs") == Some(&Array::write(&[Dict::write(&[])]));
    header::check_attrs(op, inputs.len(), usize::from(result.is_some() || spare))?;
    for (index, &ty) in inputs.iter().enumerate() {
        check_parameter(op, "arg_attrs", index, ty)?;
    }
    result.map_or(Ok(()), |ty| check_parameter(op, "res_attrs", 0, ty))?;
    let with = |wanted: &'static str| {
        (0..inputs.len()).filter(move |&index| has(op, "arg_attrs", index, wanted))
    };
    for name in ["sret", "nest", "returned"] {
        require!(with(name).count() <= 1, "several parameters have `llvm.{name}`")?;
    }
    let is_place = |index| index <= 1 && result.is_none();
    require!(
        with("sret").all(is_place),
        "`llvm.sret` is for the first or second parameter, in place of a result"
    )?;
    require!(
        with("returned").all(|index| Some(inputs[index]) == result),
        "`llvm.returned` needs the result's type"
    )?;
    require!(
        with("inalloca").all(|index| index + 1 == inputs.len()),
        "`llvm.inalloca` is for the last parameter"
    )
}

pub(super) fn has(op: Op<'_>, list: &str, index: usize, wanted: &str) -> bool {
    parameter_attrs(op, list, index).any(|(name, _)| name == wanted)
}

fn check_parameter(op: Op<'_>, list: &str, index: usize, ty: Type) -> Check {
    const EXCLUSIVE: [&[&str]; 6] = [
        &["signext", "zeroext"],
        &["readonly", "writeonly", "readnone"],
        &["byval", "byref", "inalloca", "preallocated", "nest", "sret"],
        &["byval", "byref", "inalloca", "preallocated", "nest", "inreg"],
        &["inalloca", "readonly"],
        &["sret", "returned"],
    ];
    let (is_argument, is_function) = (list != "res_attrs", op.is::<Func>());
    let is_call = op.is::<super::Call>() || op.is::<Invoke>();
    for (name, value) in parameter_attrs(op, list, index) {
        let rule: TypeRule = match name {
            "noundef" | "inreg" => SIZED,
            "signext" | "zeroext" => INTEGER,
            "range" => INTEGERS,
            "align" => POINTERS,
            "noalias" | "nonnull" | "dereferenceable" | "dereferenceable_or_null" => POINTER,
            _ if !is_argument => return Err(format!("`llvm.{name}` is no attribute of a result")),
            "returned" | "alignstack" => SIZED,
            "allocalign" => INTEGER,
            "readonly" | "writeonly" | "readnone" | "nocapture" | "nofree" | "allocptr" => POINTER,
            "byval" | "byref" | "sret" | "nest" | "inalloca" if is_function || is_call => POINTER,
            "preallocated" if is_function => POINTER,
            "elementtype" if !(is_function || is_call) => POINTER,
            _ => return Err(format!("`llvm.{name}` is not supported here")),
        };
        require!((rule.accepts)(ty), "`llvm.{name}` needs {}, not {ty}", rule.description)?;
        check_value(name, value, ty)?;
    }
    EXCLUSIVE.into_iter().try_for_each(|group| {
        let mut present = parameter_attrs(op, list, index).filter(|(name, _)| group.contains(name));
        let Some(((one, _), (other, _))) = present.next().zip(present.next()) else {
            return Ok(());
        };
        Err(format!("`llvm.{one}` and `llvm.{other}` exclude each other"))
    })
}

fn check_value(name: &str, value: &Attr, ty: Type) -> Check {
    let number = || value.as_int().ok_or_else(|| format!("`llvm.{name}` must be an integer"));
    match name {
        "align" => valid_alignment(number()?),
        "alignstack" => {
            valid_alignment(number()?).and(require!(number()? <= 256, "`llvm.{name}` is above 256"))
        }
        "dereferenceable" | "dereferenceable_or_null" => {
            require!(number()? > 0, "`llvm.{name}` must be positive")
        }
        "byval" | "byref" | "sret" | "inalloca" | "preallocated" | "elementtype" => {
            sized(TypeAttr::read(value).ok_or_else(|| format!("`llvm.{name}` must be a type"))?)
        }
        "range" => {
            let fits = |(of, lower, upper)| of == lane_type(ty) && lower != upper;
            require!(
                ConstantRange::parts(value).is_some_and(fits),
                "{value} is no range within {ty}"
            )
        }
        _ => require!(*value == Attr::Unit, "`llvm.{name}` takes no value"),
    }
}
