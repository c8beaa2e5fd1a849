//! Ops that work along one axis.

use downhaul_ir::attr::{AttrKind, Bool, I32s, I64};
use downhaul_ir::decl::{Directive, Inferred};
use downhaul_ir::text::{Draft, Parsed, Parser, Spelling};
use downhaul_ir::{Check, DYNAMIC, OpDef, Type, Types, ValueList, op, require};

use crate::stablehlo::rules::*;
use crate::stablehlo::types::{ANY_TENSOR, UNRANKED_TENSOR};

pub(super) const OPS: &[&OpDef] = &[TopK::DEF, Scan::DEF];

op! {
    /// The `k` largest elements along the last axis, in descending order, and their positions.
    "chlo.top_k" TopK(operand: UNRANKED_TENSOR) { k: I64, is_stable: Bool = true }
        -> (values: UNRANKED_TENSOR, indices: UNRANKED_TENSOR)
    traits(PURE)
    syntax "($operand, k = $k$(, is_stable = $is_stable)?) $attrs : $type(operand) -> \
            ($type(values), $type(indices))"
    infer(largest)
    requires {
        k "The operand has a last axis, and `k` lies between 0 and its size." => |op| {
            let (k, ty) = (op.k(), op.operand().ty());
            let has_room = ty.shape().last().is_some_and(|&size| size == DYNAMIC || k <= size);
            require!(k >= 0 && (has_room || is_unranked(ty)), "`k` is {k} for {ty}")
        },
    }
    ensures {
        types "The results have the operand's shape with a last size of `k`, and the positions are i32."
            => |op| inferred_types(*op),
    }

    /// Runs `body` on each slice of the inputs along one axis in turn. It returns a slice of each
    /// output, and then the values that it carries to the next step.
    "chlo.scan" Scan(inputs: [ANY_TENSOR], inits: [ANY_TENSOR]) {
        dimension: I64,
        scan_dim_size: I64?,
        is_reverse: Bool = false,
        is_associative: Bool?,
        operandSegmentSizes: I32s,
        resultSegmentSizes: I32s,
    } -> (values: [ANY_TENSOR])
    regions(body)
    traits(PURE, ISOLATED, SINGLE_BLOCK)
    syntax "($inputs) inits ($inits) dimension=$dimension $attributes $body : $SCAN_SIGNATURE"
    infer(scanned)
    requires {
        dimension "`dimension` is an axis of every input, with one size, which is `scan_dim_size` \
                   if that is given." => |op| op.steps().map(drop),
        body "`body` takes a slice of each input and the carried values, and returns those last."
            => steps_through,
    }
    ensures {
        types "The results stack the slices that `body` returns, and then have the carried types." => |op| {
            let sizes = [op.values().len() as i64 - op.inits().len() as i64, op.inits().len() as i64];
            require!(op.resultSegmentSizes() == sizes, "`resultSegmentSizes` should be {sizes:?}")?;
            inferred_types(*op)
        },
    }
}

impl<'m> Scan<'m> {
    pub fn outputs(self) -> ValueList<'m> {
        self.values().slice(0..self.values().len() - self.inits().len())
    }

    pub fn carries(self) -> ValueList<'m> {
        self.values().slice(self.outputs().len()..self.values().len())
    }

    fn steps(self) -> Result<Dim, String> {
        let (axis, given) = (self.dimension(), self.scan_dim_size());
        at_least("dimension", &[axis], 0).and(at_least("scan_dim_size", given.as_slice(), 0))?;
        types_of(self.inputs()).try_fold(given.map_or(Dim::Unknown, Dim::Static), |known, ty| {
            in_rank("dimension", &[axis], ty.rank())?;
            let met = known.meet(dims(ty)[axis as usize]);
            met.ok_or_else(|| {
                format!(
                    "axis {axis} of {ty} has another size than {}",
                    Spelling::Size(known.size())
                )
            })
        })
    }
}

fn steps_through(op: Scan<'_>) -> Check {
    let slice = |ty: Type| tensor_of(&dims_without(ty, &[&[op.dimension()]]), ty.element());
    let taken: Types = types_of(op.inputs()).map(slice).chain(types_of(op.inits())).collect();
    let mut given = returned(op.body());
    given.truncate(given.len().saturating_sub(op.inits().len()));
    require!(
        !(given.is_empty() && op.inputs().is_empty()),
        "there is neither an input nor an output"
    )?;
    given.extend(types_of(op.inits()));
    has_signature("body", op.body(), &taken, &given)
}

fn scanned(op: Scan<'_>) -> Inferred {
    let (mut types, axis) = (returned(op.body()), op.dimension());
    let outputs = types.len() - op.inits().len();
    for ty in &mut types[..outputs] {
        let mut all = dims(*ty);
        in_rank("dimension", &[axis], all.len() + 1)?;
        all.insert(axis as usize, op.steps()?);
        *ty = tensor_of(&all, ty.element());
    }
    Ok(types)
}

/// The signature, which also tells how many of the results are carried.
const SCAN_SIGNATURE: Directive =
    Directive::new(parse_signature, |op, p| p.op_signature(op)).spelling(&["resultSegmentSizes"]);

fn parse_signature<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    p.op_signature(draft)?;
    let carried = draft.operand_count(Some(1)) as i64;
    let results = draft.state.results.as_ref().map_or(0, |types| types.len()) as i64;
    draft.set_attr("resultSegmentSizes", I32s::write(&[results - carried, carried]));
    Ok(())
}

fn largest(op: TopK<'_>) -> Inferred {
    let mut values = op.operand().ty();
    if let [outer @ .., _] = &dims(values)[..] {
        values = tensor_of(&[outer, &[Dim::Static(op.k())]].concat(), values.element());
    }
    Ok([values, values.with_element(Type::I32)].into_iter().collect())
}
