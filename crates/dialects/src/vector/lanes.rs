//! Ops that build, take apart and rearrange vectors.

use downhaul_ir::attr::I64s;
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::{Check, DYNAMIC, OpDef, Shape, Type, TypeRule, ValueList, op, require};

use super::VECTOR;
use crate::arith::rules::{INDEX, has_type};
use crate::memref::mixed;

pub(super) const LANES: &[&OpDef] = &[
    Broadcast::DEF,
    Extract::DEF,
    Insert::DEF,
    FromElements::DEF,
    Shuffle::DEF,
    ShapeCast::DEF,
    BitCast::DEF,
];

/// The position or shuffle index that stands for a poison lane.
pub const POISON_INDEX: i64 = -1;

op! {
    /// Repeats a scalar or a vector along new leading dimensions and along those of size 1.
    "vector.broadcast" Broadcast(source: TypeRule::ANY) -> (result: VECTOR)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        types "The source is the element, or a vector whose sizes are 1 or the result's last." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let mut sizes = from.shape().iter().rev().zip(to.shape().iter().rev());
            let stretches = from.is_vector()
                && from.element() == to.element()
                && from.rank() <= to.rank()
                && sizes.all(|(&from, &to)| from == 1 || from == to);
            require!(from == to.element() || stretches, "it broadcasts {from} to {to}")
        },
    }

    /// The element or the smaller vector at a position. A position out of range gives poison.
    "vector.extract" Extract(source: VECTOR, dynamic_position: [INDEX]) { static_position: I64s }
        -> (result: TypeRule::ANY)
    traits(PURE)
    syntax "$source$POSITION $attrs : $type(result) from $type(source)"
    infer(|op| one(part(op.source().ty(), op.static_position().len())))
    requires {
        position "Each entry of the position is within its dimension, or is -1." => |op| {
            within(op.source().ty(), op.static_position(), op.dynamic_position())
        },
    }
    ensures {
        result "The result has the dimensions that the position leaves." => |op| {
            has_type(op.result(), part(op.source().ty(), op.static_position().len()))
        },
    }

    /// `dest` with `value` at a position. A position out of range gives poison.
    "vector.insert" Insert(value: TypeRule::ANY, dest: VECTOR, dynamic_position: [INDEX])
        { static_position: I64s } -> (result: VECTOR)
    traits(PURE)
    syntax "$value, $dest $POSITION $attrs : $type(value) into $type(dest, result)"
    infer(|op| one(op.dest().ty()))
    requires {
        position "Each entry of the position is within its dimension, or is -1." => |op| {
            within(op.dest().ty(), op.static_position(), op.dynamic_position())
        },
        value "The value has the dimensions that the position leaves." => |op| {
            has_type(op.value(), part(op.dest().ty(), op.static_position().len()))
        },
    }
    ensures {
        result "The result has the type of `dest`." => |op| has_type(op.result(), op.dest().ty()),
    }

    /// A vector of scalars, in row-major order.
    "vector.from_elements" FromElements(elements: [TypeRule::ANY]) -> (result: VECTOR)
    traits(PURE)
    syntax "$elements $attrs : $type(result)"
    infer(|op| match op.elements().first() {
        Some(first) => one(Type::vector(&[op.elements().len() as i64], first.ty())),
        None => Err("there are no elements".into()),
    })
    ensures {
        elements "There is one operand of the element type for each lane." => |op| {
            let (count, ty) = (op.elements().len() as i64, op.result().ty());
            require!(ty.element_count() == Some(count), "there are {count} elements for {ty}")?;
            op.elements().iter().try_for_each(|element| has_type(element, ty.element()))
        },
    }

    /// Picks along the first dimension of `v1` followed by `v2`. An index of -1 gives poison.
    "vector.shuffle" Shuffle(v1: VECTOR, v2: VECTOR) { mask: I64s } -> (result: VECTOR)
    traits(PURE)
    syntax "$v1, $v2 $mask $attrs : $type(v1), $type(v2)"
    infer(|op| one(op.shuffled()))
    requires {
        operands "The operands differ at most in their first dimension." => |op| {
            let (a, b) = (op.v1().ty(), op.v2().ty());
            require!(a.rank() == b.rank() && part(a, 1) == part(b, 1), "they are {a} and {b}")
        },
        mask "The mask is not empty, and each index is within the operands or is -1." => |op| {
            let length = |ty: Type| ty.shape().first().copied().unwrap_or(1);
            let total = length(op.v1().ty()).saturating_add(length(op.v2().ty()));
            require!(!op.mask().is_empty(), "the mask is empty")?;
            op.mask().iter().try_for_each(|index| {
                require!((POISON_INDEX..total).contains(index), "it picks {index} of {total}")
            })
        },
    }
    ensures {
        result "The result's first dimension is as long as the mask." => |op| {
            has_type(op.result(), op.shuffled())
        },
    }

    /// The same elements under another shape.
    "vector.shape_cast" ShapeCast(source: VECTOR) -> (result: VECTOR)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        elements "The element type and the number of elements stay the same." => |op| {
            let (from, to) = (op.source().ty(), op.result().ty());
            let fits = from.element() == to.element() && from.element_count() == to.element_count();
            require!(fits, "it casts {from} to {to}")
        },
    }

    /// Reads the bits along the last dimension as other elements.
    "vector.bitcast" BitCast(source: VECTOR) -> (result: VECTOR)
    traits(PURE)
    syntax "$source $attrs : $type(source) to $type(result)"
    ensures {
        bits "Only the last dimension changes, and it keeps its number of bits." => |op| {
            let rows = |ty: Type| {
                let (&last, leading) = ty.shape().split_last().unwrap_or((&1, &[]));
                Some((ty.rank(), leading, last.checked_mul(ty.element().bits()?.into())?))
            };
            let (from, to) = (op.source().ty(), op.result().ty());
            require!(rows(from).is_some() && rows(from) == rows(to), "it casts {from} to {to}")
        },
    }
}

impl Shuffle<'_> {
    fn shuffled(self) -> Type {
        let mut shape = Shape::from_slice(part(self.v1().ty(), 1).shape());
        shape.insert(0, self.mask().len() as i64);
        Type::vector(&shape, self.v1().ty().element())
    }
}

/// What is left of a vector without its first `depth` dimensions.
pub fn part(vector: Type, depth: usize) -> Type {
    match vector.shape().get(depth..) {
        None | Some([]) => vector.element(),
        Some(shape) => Type::vector(shape, vector.element()),
    }
}

fn within(vector: Type, position: &[i64], values: ValueList<'_>) -> Check {
    let depth = position.len();
    require!(depth <= vector.rank(), "the position has {depth} entries for {vector}")?;
    mixed::check(position, values)?;
    position.iter().zip(vector.shape()).try_for_each(|(&index, &size)| {
        let fits = index == DYNAMIC || (POISON_INDEX..size).contains(&index);
        require!(fits, "{index} is outside a dimension of size {size}")
    })
}

const POSITION: Directive = mixed::list!("static_position", "dynamic_position");
