//! The function that `fuse` writes: launches on plain tensors, inside StableHLO's control flow.

use downhaul_dialects::downhaul::Launch;
use downhaul_dialects::func::{self, Func};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Attr, Check, Extent, Op, Region, Type, Value, require};
use downhaul_tensor::FloatFormat;

use super::{Verdict, refusal};
use crate::analysis::{holder, is_sizing};

/// No size, in bytes, can overflow.
const MOST_ELEMENTS: i64 = 1 << 48;

pub fn check(function: Func<'_>) -> Verdict {
    let mut verdict = check_values(*function).map_err(|problem| refusal(*function, problem));
    for op in function.body().entry().ops() {
        op.walk(&mut |op| {
            if verdict.is_ok() {
                verdict = check_op(op).map_err(|problem| refusal(op, problem));
            }
        });
    }
    verdict
}

fn check_op(op: Op<'_>) -> Check {
    let known = [
        Launch::DEF,
        hlo::Constant::DEF,
        hlo::Reshape::DEF,
        hlo::While::DEF,
        hlo::If::DEF,
        hlo::Case::DEF,
        hlo::Return::DEF,
        func::Return::DEF,
    ];
    require!(
        known.contains(&op.def()) || is_sizing(op),
        "a fused function computes only in launches"
    )?;
    let respells = op.is::<hlo::Reshape>() && holder(op.result(0)) == op.result(0);
    require!(!respells, "it spells its size in another way than its operand")?;
    let constant = op.get().map(hlo::Constant::value);
    require!(constant.is_none_or(|value| matches!(value, Attr::Dense(_))), "it lacks its data")?;
    check_values(op)
}

fn check_values(op: Op<'_>) -> Check {
    require!(op.regions().all(|region| region.blocks().len() == 1), "it has several blocks")?;
    let arguments = op.regions().map(Region::entry).flat_map(|block| block.arguments());
    let mut types = op.results().iter().chain(arguments).map(Value::ty);
    types.try_for_each(|ty| require!(is_plain(ty), "{ty} is no sized tensor of plain numbers"))
}

fn is_plain(ty: Type) -> bool {
    let (element, ty) = (ty.element(), ty.map_extents(&mut |_| Extent::ONE));
    ty.host_tensor().is_some()
        && !element.is_complex()
        && element.float_format() != Some(FloatFormat::TF32)
        && ty.element_count().is_some_and(|count| count <= MOST_ELEMENTS)
}
