//! Reads and replaces the members of structs and arrays, and the lanes of vectors.

use downhaul_ir::attr::{AttrKind, I32s, I64s, lookup};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Op, OpDef, Type, TypeRule, op, require};

use super::rules::*;
use super::{Instruction, is_sized, member, member_count};

pub(super) const AGGREGATES: &[&OpDef] = &[
    ExtractValue::DEF,
    InsertValue::DEF,
    ExtractElement::DEF,
    InsertElement::DEF,
    ShuffleVector::DEF,
];

const AGGREGATE: TypeRule =
    TypeRule::new("a struct or an array", |ty| member_count(ty).is_some() && is_sized(ty));

const POSITION: &str = "The position is not empty, and names a member at each level.";

op! {
    /// A member of a struct or an array, at any depth.
    "llvm.extractvalue" ExtractValue(container: AGGREGATE) { position: I64s } -> (res: SIZED)
    traits(PURE)
    syntax "$container$position $attrs : $type(container)"
    infer(|op| one(member_at(op.container().ty(), op.position())?))
    requires { position POSITION => |op| member_at(op.container().ty(), op.position()).map(drop), }
    ensures { result_type "The result has the member's type." => |op| inferred_exactly(*op), }

    /// A struct or an array with one member replaced, at any depth.
    "llvm.insertvalue" InsertValue(container: AGGREGATE, value: SIZED) { position: I64s }
        -> (res: AGGREGATE)
    traits(PURE)
    syntax "$value, $container$position $attrs : $CONTAINER"
    infer(|op| like_first(*op))
    requires {
        position POSITION => |op| member_at(op.container().ty(), op.position()).map(drop),
        value "The value has the member's type." => |op| {
            let member = member_at(op.container().ty(), op.position())?;
            same_types("the value is", &[op.value().ty()], &[member])
        },
    }
    ensures { result_type "The result has the container's type." => |op| inferred_exactly(*op), }

    /// One lane of a vector, or poison if there is no such lane.
    "llvm.extractelement" ExtractElement(vector: VECTOR, position: INTEGER) -> (res: PRIMITIVE)
    traits(PURE)
    implements(Instruction::Mixed)
    syntax "$vector[$position : $type(position)] $attrs : $type(vector)"
    infer(|op| one(op.vector().ty().element()))
    ensures { result_type "The result has the vector's element type." => |op| inferred_exactly(*op), }

    /// A vector with one lane replaced, or poison if there is no such lane.
    "llvm.insertelement" InsertElement(vector: VECTOR, value: PRIMITIVE, position: INTEGER)
        -> (res: VECTOR)
    traits(PURE)
    implements(Instruction::Mixed)
    syntax "$value, $vector[$position : $type(position)] $attrs : $CONTAINER"
    infer(|op| like_first(*op))
    requires {
        value "The value has the vector's element type." => |op| {
            same_types("the value is", &[op.value().ty()], &[op.vector().ty().element()])
        },
    }
    ensures { result_type "The result has the vector's type." => |op| inferred_exactly(*op), }

    /// Picks lanes from two vectors laid end to end. The entry -1 picks poison.
    "llvm.shufflevector" ShuffleVector(v1: VECTOR, v2: VECTOR) { mask: I32s } -> (res: VECTOR)
    traits(PURE)
    syntax "$v1, $v2 $mask $attrs : $type(v1, v2)"
    infer(|op| one(Type::vector(&[op.mask().len() as i64], op.v1().ty().element())))
    requires {
        operands "The operands have one type." => |op| same_operands(*op),
        mask "The mask is not empty, and each entry is -1 or a lane of the operands." => |op| {
            require!(!op.mask().is_empty(), "the mask is empty")?;
            let end = 2 * op.v1().shape()[0];
            op.mask().iter().try_for_each(|lane| {
                require!((-1..end).contains(lane), "the mask picks lane {lane} of {end}")
            })
        },
    }
    ensures { result_type "The result has a lane for each mask entry." => |op| inferred_exactly(*op), }
}

fn member_at(container: Type, position: &[i64]) -> Result<Type, String> {
    require!(!position.is_empty(), "the position is empty")?;
    position.iter().try_fold(container, |ty, &index| {
        member(ty, index as u64).ok_or_else(|| format!("{ty} has no member {index}"))
    })
}

/// The type of an insertion's first operand, from which that of the second follows.
const CONTAINER: Directive = Directive::new(parse_container, print_container);

fn parse_container<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let container = p.ty()?;
    draft.type_each(Some(0), container);
    let value = match lookup(&draft.state.attrs, "position").and_then(I64s::read) {
        Some(position) => member_at(container, position).ok(),
        None => container.is_vector().then(|| container.element()),
    };
    value.into_iter().for_each(|value| draft.type_each(Some(1), value));
    Ok(())
}

fn print_container(op: Op<'_>, p: &mut Printer) {
    write!(p, "{}", op.operand(0).ty());
}
