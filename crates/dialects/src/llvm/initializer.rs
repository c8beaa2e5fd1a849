//! What the initializer of a global or an alias may compute: LLVM's constant expressions.

use std::collections::HashMap;

use downhaul_ir::{Check, Op, OpDef, Region, Type, ValueId, require};

use super::*;

pub(super) const CONSTANT: &str = "An initializer stands in place of a value, and is one block \
    of constants, `llvm.insertvalue` and short constant expressions.";

const EXPRESSIONS: &[&OpDef] = &[
    GEP::DEF,
    Trunc::DEF,
    PtrToInt::DEF,
    IntToPtr::DEF,
    Bitcast::DEF,
    AddrSpaceCast::DEF,
    Add::DEF,
    Sub::DEF,
    XOr::DEF,
    InsertElement::DEF,
];

pub(super) fn check(region: Region<'_>) -> Check {
    // LLVM IR spells out all other members where one is replaced, and an expression at each use.
    const MOST_MEMBERS: u64 = 1 << 24;
    const MOST_TERMS: u32 = 256;
    let mut blocks = region.blocks();
    let Some(block) = blocks.next() else { return Ok(()) };
    require!(blocks.len() == 0, "the initializer has several blocks")?;
    require!(block.arguments().is_empty(), "the initializer has arguments")?;
    require!(
        block.terminator().is_some_and(Op::is::<Return>),
        "the initializer does not end in llvm.return"
    )?;
    let (mut terms, mut counted) = (HashMap::<ValueId, u32>::default(), None);
    block.body().try_for_each(|op| {
        if let Some(insertion) = op.get::<InsertValue>() {
            let ty = insertion.res().ty();
            let fits = counted.replace(ty) == Some(ty) || members(ty) <= MOST_MEMBERS;
            return require!(fits, "an initializer builds at most {MOST_MEMBERS} members");
        }
        require!(
            is_constant(op) || EXPRESSIONS.contains(&op.def()),
            "{} is not constant",
            op.name()
        )?;
        let size = 1 + op.operands().ids.iter().filter_map(|id| terms.get(id)).sum::<u32>();
        terms.insert(op.result(0).id, size);
        require!(size <= MOST_TERMS, "a constant expression has at most {MOST_TERMS} terms")
    })
}

fn members(ty: Type) -> u64 {
    match ty.get() {
        Some(LlvmType::Array { length, element }) => members(*element).saturating_mul(*length),
        Some(LlvmType::Struct { fields: Some(fields), .. }) => {
            fields.iter().copied().map(members).fold(0, u64::saturating_add)
        }
        _ => 1,
    }
    .max(1)
}
