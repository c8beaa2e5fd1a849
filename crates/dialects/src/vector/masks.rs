//! Vectors of `i1` that say which lanes count, and ops under them.

use downhaul_ir::attr::I64s;
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, RegionStyle};
use downhaul_ir::{Check, Op, OpDef, Shape, TypeRule, op, require};

use super::{MASK, VECTOR};
use crate::arith::rules::{INDEX, has_type};
use crate::regions::{append, parse_results, print_results, unfinished};
use crate::rules::{ends_in, inside, takes};

pub(super) const MASKS: &[&OpDef] = &[ConstantMask::DEF, CreateMask::DEF, Mask::DEF, Yield::DEF];

/// Interface: the op can stand in a `vector.mask` whose mask has this shape.
pub struct Maskable(pub fn(Op<'_>) -> Shape);

op! {
    /// The mask of the first `mask_dim_sizes[i]` lanes in each dimension `i`.
    "vector.constant_mask" ConstantMask() { mask_dim_sizes: I64s } -> (result: MASK)
    traits(PURE)
    syntax "$mask_dim_sizes $attrs : $type(result)"
    ensures {
        sizes "Each dimension has a size within it, and if one is zero then all are." => |op| {
            let (sizes, shape) = (op.mask_dim_sizes(), at_least_a_row(op.result().shape()));
            let are_within = sizes.iter().zip(shape).all(|(size, &extent)| (0..=extent).contains(size));
            let are_alike = sizes.iter().all(|&size| (size == 0) == (sizes[0] == 0));
            require!(sizes.len() == shape.len() && are_within && are_alike, "they are {sizes:?}")
        },
    }

    /// The mask of the lanes below `bounds[i]` in each dimension `i`.
    "vector.create_mask" CreateMask(bounds: [INDEX]) -> (result: MASK)
    traits(PURE)
    syntax "$bounds $attrs : $type(result)"
    ensures {
        bounds "There is one bound for each dimension." => |op| {
            let count = op.bounds().len();
            require!(count == at_least_a_row(op.result().shape()).len(), "there are {count}")
        },
    }

    /// Runs one op on the lanes that `mask` selects. The others of its result are `passthru`'s.
    "vector.mask" Mask(mask: MASK, passthru: VECTOR?) -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$mask$(, $passthru)? $MASKED $attrs : $type(mask) $RESULTS"
    ensures {
        body "The body takes nothing and yields the results, which are those of its one op if it has one." => |op| {
            takes(op.body(), &[]).and_then(|()| ends_in(op.body(), Yield::DEF, &op.outputs().types()))?;
            let count = op.body().entry().body().len();
            require!(count <= 1, "it holds {count} ops")?;
            let yields_it = |inner: Op| inner.results().ids == op.body().entry().yielded().ids;
            require!(op.masked().is_none_or(yields_it), "it yields other values")
        },
        mask "The op can be masked, by a mask of this shape, and `passthru` is like its result." => check_mask,
    }

    /// Ends the body of `vector.mask`.
    "vector.yield" Yield(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires { parent "It stands directly inside a `vector.mask`." => |op| inside(*op, &[Mask::DEF]), }
}

impl<'m> Mask<'m> {
    pub fn masked(self) -> Option<Op<'m>> {
        self.body().entry().body().next()
    }
}

/// A vector without dimensions has one lane, as if it had one.
pub fn at_least_a_row(shape: &[i64]) -> &[i64] {
    if shape.is_empty() { &[1] } else { shape }
}

fn check_mask(op: Mask<'_>) -> Check {
    if let Some(inner) = op.masked().filter(|inner| inner.is_valid()) {
        let Maskable(shape) =
            inner.interface().ok_or_else(|| format!("{} cannot be masked", inner.name()))?;
        let shape = shape(inner);
        require!(
            op.mask().shape() == at_least_a_row(&shape),
            "{} needs a mask of the shape {shape:?}",
            inner.name()
        )?;
    }
    let Some(passthru) = op.passthru() else { return Ok(()) };
    require!(
        op.outputs().len() == 1 && passthru.shape() == op.mask().shape(),
        "there is no result of the mask's shape"
    )?;
    has_type(passthru, op.outputs().at(0).ty())
}

const MASKED: Directive =
    Directive::new(parse_masked, |op, p| p.region(op.region(0), RegionStyle::BODY));

/// Without a terminator, the body yields the results of its op.
fn parse_masked<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let body = p.region(draft, &[])?;
    if let Some(entry) = unfinished(p, body) {
        let results = p.module().block(entry).ops().next().map(|op| op.results().to_ids());
        append(p, draft, entry, Yield::state(&results.unwrap_or_default()));
    }
    Ok(())
}

const RESULTS: Directive =
    Directive::new(|p, draft| parse_results(p, draft).map(drop), print_results);
