//! Products in either of their legal forms, and the choices for those of floats.

use downhaul_dialects::downhaul::{PackedDot, PairedBf16Dot};
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers, ListOf, Precision};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Builder, Extent, Module, Op, OpId, Type, Value, ValueId};
use downhaul_target::Target;

use super::pairs;
use crate::analysis::constants::int_of;
use crate::analysis::{beneath, other_axes};
use crate::build;
use crate::build::dot::sum_of_products;
use crate::cost::products::Sizes;
use crate::cost::{element_bytes, guess};
use crate::formula::{commutative_op, is_pointwise, is_view};

/// A `dot_general`, or a sum of products of integers read as one.
pub struct Product<'m> {
    pub op: Op<'m>,
    pub operands: [Value<'m>; 2],
    pub numbers: DotDimensionNumbers,
    /// Where the op's result has each axis of the dot's that is longer than 1.
    places: Vec<i64>,
}

impl<'m> Product<'m> {
    pub fn of_floats(op: Op<'m>) -> Option<Self> {
        let dot = op.get::<hlo::DotGeneral>()?;
        let places = long_axes(dot.result().extents()).collect();
        let numbers = dot.dot_dimension_numbers().clone();
        Some(Self { op, operands: [dot.lhs(), dot.rhs()], numbers, places })
    }

    pub fn of_integers(op: Op<'m>) -> Option<Self> {
        let sum = op.get::<hlo::Reduce>()?;
        let terms = sum.inputs().at(0).producer::<hlo::Multiply>()?;
        let (shape, element) = (terms.result().extents(), terms.result().ty().element());
        commutative_op(sum.body().entry())?.get::<hlo::Add>()?;
        if element == Type::I1 || int_of(sum.init_values().at(0))? != 0 {
            return None;
        }
        // Each factor, and for each of its long axes the axis of the terms that runs along it.
        let factors = [terms.lhs(), terms.rhs()].map(|factor| {
            let spread = factor.producer::<hlo::BroadcastInDim>();
            let source = spread.map_or(factor, hlo::BroadcastInDim::operand);
            let along = |axis| spread.map_or(axis, |op| op.broadcast_dimensions()[axis as usize]);
            (source, Vec::from_iter(long_axes(source.extents()).map(|axis| (axis, along(axis)))))
        });
        let (mut numbers, mut order) = (DotDimensionNumbers::default(), Vec::new());
        for axis in long_axes(shape) {
            let own =
                |side: usize| factors[side].1.iter().find(|link| link.1 == axis).map(|link| link.0);
            match (own(0), own(1), sum.dimensions().contains(&axis)) {
                (Some(left), Some(right), true) => {
                    numbers.lhs_contracting_dimensions.push(left);
                    numbers.rhs_contracting_dimensions.push(right);
                }
                (Some(left), Some(right), false) => {
                    numbers.lhs_batching_dimensions.push(left);
                    numbers.rhs_batching_dimensions.push(right);
                    order.push(axis);
                }
                (None, None, _) | (_, _, true) => return None,
                _ => {}
            }
        }
        for (side, (_, links)) in factors.iter().enumerate() {
            let is_shared =
                |own| numbers.batches()[side].contains(own) || numbers.depths()[side].contains(own);
            order.extend(links.iter().filter(|link| !is_shared(&link.0)).map(|link| link.1));
        }
        let kept = other_axes(shape.len(), &[sum.dimensions()]);
        let places = order.iter().map(|axis| kept.partition_point(|other| other < axis) as i64);
        Some(Self { op, operands: [factors[0].0, factors[1].0], numbers, places: places.collect() })
    }

    pub fn depth(&self) -> Extent {
        self.numbers.depths()[0]
            .iter()
            .map(|&axis| self.operands[0].extents()[axis as usize])
            .product()
    }

    pub fn sizes(&self) -> Sizes {
        let size = |side: usize, axes: &[i64]| {
            guess(axes.iter().map(|&axis| self.operands[side].extents()[axis as usize]).product())
        };
        let (batches, depths) = (self.numbers.batches(), self.numbers.depths());
        let free =
            |side: usize| other_axes(self.operands[side].rank(), &[batches[side], depths[side]]);
        Sizes {
            batch: size(0, batches[0]),
            free: [0, 1].map(|side| size(side, &free(side))),
            depth: size(0, depths[0]),
            element_bytes: element_bytes(self.op.result(0).ty()),
        }
    }

    /// Replaces the op by what `dot` makes of the operands, which has the dot's order of elements.
    pub fn rewrite(
        self,
        dot: impl FnOnce(&mut Builder<'_>, [ValueId; 2], &DotDimensionNumbers) -> ValueId + 'static,
    ) -> Option<Rewrite> {
        let Self { op, operands, numbers, places } = self;
        let (operands, result) = (operands.map(|operand| operand.id), op.result(0).ty());
        Rewrite::with(move |b| {
            let mut sums = dot(b, operands, &numbers);
            if places.is_sorted() {
                sums = build::reshape(b, sums, result.extents());
            } else {
                let sizes =
                    Vec::from_iter(places.iter().map(|&axis| result.extents()[axis as usize]));
                sums = build::reshape(b, sums, &sizes);
                sums = build::broadcast(b, sums, result.extents(), &places);
            }
            build::convert(b, sums, result.element())
        })
    }
}

fn long_axes(shape: &[Extent]) -> impl Iterator<Item = i64> {
    (0..).zip(shape).filter(|(_, size)| !matches!(size.known(), Some(0 | 1))).map(|(axis, _)| axis)
}

pub fn inline_small(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = Product::of_floats(op)?;
    product.sizes().is_quicker_inline(target).then(|| product.rewrite(sum_of_products))?
}

/// A dot of `f32` that were `bf16`.
pub fn bf16_in_pairs(op: Op<'_>, target: &Target) -> Option<Rewrite> {
    let product = Product::of_floats(op).filter(|_| op.result(0).ty().element() == Type::F32)?;
    let narrow = |side: usize| {
        let source = product.operands[side].producer::<hlo::Convert>()?.operand();
        pairs::is_bf16(source.ty()).then_some(source)
    };
    let operands = [narrow(0)?, narrow(1)?];
    if !product.sizes().is_quicker_in_pairs(operands.map(is_computed), target) {
        return None;
    }
    let axes = pairs::axes(operands, &product.numbers)?;
    Product { operands, ..product }.rewrite(move |b, operands, numbers| {
        let [lhs, rhs] = [0, 1].map(|side| pairs::paired(b, operands[side], axes[side]));
        PairedBf16Dot::build(b, lhs, rhs, numbers)
    })
}

/// Whether a value comes from arithmetic, as weights do not.
fn is_computed(value: Value<'_>) -> bool {
    beneath(value, |op| is_view(op) || op.is::<hlo::Convert>()).op().is_some_and(is_pointwise)
}

/// The attribute by which a dot tells the library to add up its very products, which Winograd's
/// method does not.
pub fn highest_precision() -> (&'static str, Attr) {
    ("precision_config", ListOf::<Precision>::write(vec![Precision::Highest; 2]))
}

/// The same for a product with packed weights.
pub const AS_WRITTEN: &str = "as_written";

pub fn keep_as_written(module: &mut Module, function: OpId) {
    let (mut dots, (name, precision)) = (Vec::new(), highest_precision());
    module.op(function).walk(&mut |op| {
        dots.extend((op.is::<hlo::DotGeneral>() || op.is::<PackedDot>()).then_some(op.id))
    });
    for dot in dots {
        if module.op(dot).is::<PackedDot>() {
            module.set_attr(dot, AS_WRITTEN, Some(Attr::Bool(true)));
            continue;
        }
        // An algorithm would contradict the precision, and never makes a result less precise.
        module.set_attr(dot, "algorithm", None);
        module.set_attr(dot, name, Some(precision.clone()));
    }
}
