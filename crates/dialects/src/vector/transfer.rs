//! Moves a vector from or to a window of a memref or a tensor, which may reach past its end.
//!
//! Result `i` of `permutation_map` is the dimension of the base that dimension `i` of the vector
//! runs along, or 0 if the vector only repeats there. A mask has the dimensions that do run, in
//! the base's order.

use downhaul_ir::affine::{AffineMap, Leaf};
use downhaul_ir::attr::{ArrayOf, AttrKind, Bool, I32s, lookup};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser};
use downhaul_ir::{Attr, Check, Op, OpDef, Shape, Type, TypeRule, Value, ValueList, op, require};

use super::{MASK, Maskable, SHAPED, VECTOR, at_least_a_row};
use crate::arith::rules::{INDEX, has_type};
use crate::rules::{INDICES, indexes, same_types};
use crate::tensor::RANKED;

pub(super) const TRANSFERS: &[&OpDef] = &[TransferRead::DEF, TransferWrite::DEF];

const MAPPED: &str = "The map and `in_bounds` have an entry for each dimension of the vector that \
    the base's elements lack, and the mask suits them.";

op! {
    /// Reads a window. Lanes past the end, and those that the mask leaves out, are `padding`.
    "vector.transfer_read" TransferRead(base: SHAPED, indices: [INDEX], padding: TypeRule::ANY, mask: MASK?) {
        permutation_map: AffineMap,
        in_bounds: ArrayOf<Bool>,
        operandSegmentSizes: I32s,
    } -> (result: VECTOR)
    implements(Maskable(|op| Transfer::of(op).mask_shape()))
    syntax "$base[$indices], $padding$(, $mask)? $attrs : $READ"
    requires {
        indices INDICES => |op| indexes(op.base(), op.indices()),
        padding "The padding is an element of the base." => |op| has_type(op.padding(), op.base().ty().element()),
    }
    ensures { map MAPPED => |op| Transfer::of(*op).check(), }

    /// Writes a window, without the lanes past the end and those that the mask leaves out.
    "vector.transfer_write" TransferWrite(value: VECTOR, base: SHAPED, indices: [INDEX], mask: MASK?) {
        permutation_map: AffineMap,
        in_bounds: ArrayOf<Bool>,
        operandSegmentSizes: I32s,
    } -> (result: RANKED?)
    implements(Maskable(|op| Transfer::of(op).mask_shape()))
    syntax "$value, $base[$indices]$(, $mask)? $attrs : $WRITTEN"
    infer(|op| Ok(super::updated(op.base())))
    requires {
        indices INDICES => |op| indexes(op.base(), op.indices()),
        map MAPPED => |op| Transfer::of(*op).check(),
        repeats "The map has no result 0." => |op| {
            require!(Transfer::of(*op).axes().all(|axis| axis.is_some()), "it is {}", op.permutation_map())
        },
    }
    ensures {
        result super::UPDATED => |op| same_types("the results are", &op.results().types(), &super::updated(op.base())),
    }
}

/// What both directions have in common.
#[derive(Clone, Copy)]
pub struct Transfer<'m> {
    pub base: Value<'m>,
    pub indices: ValueList<'m>,
    pub mask: Option<Value<'m>>,
    pub vector: Type,
    map: &'m AffineMap,
    in_bounds: &'m [Attr],
}

impl<'m> Transfer<'m> {
    pub fn of(op: Op<'m>) -> Self {
        let (at, vector) =
            if op.is::<TransferRead>() { (0, op.result(0)) } else { (1, op.operand(0)) };
        Self {
            base: op.operand(at),
            indices: op.operand_group(at + 1),
            mask: op.operand_group(3).first(),
            vector: vector.ty(),
            map: op
                .attr("permutation_map")
                .and_then(AffineMap::read)
                .expect("the op is well formed"),
            in_bounds: op.attr("in_bounds").and_then(ArrayOf::<Bool>::read).unwrap_or_default(),
        }
    }

    /// The base's dimension for each of the vector's that the base's elements lack.
    pub fn axes(self) -> impl Iterator<Item = Option<usize>> {
        self.map.results.iter().map(|result| result.dim())
    }

    pub fn is_in_bounds(self, axis: usize) -> bool {
        self.in_bounds[axis] == Attr::Bool(true)
    }

    /// The vector's dimension for each of the mask's.
    pub fn mask_axes(self) -> Vec<usize> {
        let mut running =
            Vec::from_iter(self.axes().zip(0..).filter_map(|(of, axis)| Some((of?, axis))));
        running.sort_unstable();
        running.into_iter().map(|(_, axis)| axis).collect()
    }

    fn mask_shape(self) -> Shape {
        self.mask_axes().into_iter().map(|axis| self.vector.shape()[axis]).collect()
    }

    fn check(self) -> Check {
        let (base, vector, map) = (self.base.ty(), self.vector, self.map);
        let (held, count) = (base.element(), map.results.len());
        let row_bits = |ty: Type| {
            i128::from(ty.element().bits().unwrap_or(64))
                * i128::from(*ty.shape().last().unwrap_or(&1))
        };
        require!(
            row_bits(vector) % row_bits(held).max(1) == 0,
            "a row of {vector} is no whole number of {held}"
        )?;
        let suits =
            map.dims == base.rank() && map.symbols == 0 && count + held.rank() == vector.rank();
        require!(
            suits && self.in_bounds.len() == count,
            "{map} or `in_bounds` does not lead from {base} to {vector}"
        )?;
        let running = AffineMap::picking(map.dims, self.axes().flatten());
        let is_plain = |result: &downhaul_ir::affine::AffineExpr| {
            matches!(result.as_leaf(), Some(Leaf::Dim(_) | Leaf::Constant(0)))
        };
        require!(
            map.results.iter().all(is_plain) && running.picked().is_some(),
            "{map} does more than pick dimensions"
        )?;
        let Some(mask) = self.mask else { return Ok(()) };
        require!(!held.is_vector(), "a base of vectors takes no mask")?;
        has_type(mask, Type::vector(at_least_a_row(&self.mask_shape()), Type::I1))
    }
}

const READ: Directive = Directive::new(
    |p, draft| {
        let (base, vector) = (p.ty()?, p.expect(",").and_then(|()| p.ty())?);
        draft.type_each(Some(0), base);
        draft.set_results(&[vector]);
        complete(p, draft, base, vector)
    },
    |op, p| write!(p, "{}, {}", op.operand(0).ty(), op.result(0).ty()),
);

const WRITTEN: Directive = Directive::new(
    |p, draft| {
        let (vector, base) = (p.ty()?, p.expect(",").and_then(|()| p.ty())?);
        draft.type_each(Some(0), vector);
        draft.type_each(Some(1), base);
        complete(p, draft, base, vector)
    },
    |op, p| write!(p, "{}, {}", op.operand(0).ty(), op.operand(1).ty()),
);

/// Without a map, the vector runs along the last dimensions. Without `in_bounds`, nothing is promised.
fn complete<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>, base: Type, vector: Type) -> Parsed<()> {
    let given = lookup(&draft.state.attrs, "permutation_map").and_then(AffineMap::read);
    let count = vector.rank().saturating_sub(base.element().rank());
    let map = match (given, base.rank().checked_sub(count)) {
        (Some(map), _) => map.clone(),
        (None, Some(first)) => AffineMap::picking(base.rank(), first..base.rank()),
        (None, None) if base.rank() == 0 && vector.shape() == [1] => {
            AffineMap { dims: 0, symbols: 0, results: vec![Leaf::Constant(0).into()] }
        }
        (None, None) => {
            return Err(p.error_at(
                draft.offset,
                format!("{vector} needs a `permutation_map` into {base}"),
            ));
        }
    };
    if lookup(&draft.state.attrs, "in_bounds").is_none() {
        draft.set_attr(
            "in_bounds",
            Attr::Array(map.results.iter().map(|_| Attr::Bool(false)).collect()),
        );
    }
    if lookup(&draft.state.attrs, "permutation_map").is_none() {
        draft.set_attr("permutation_map", Attr::dialect(map));
    }
    Ok(())
}
