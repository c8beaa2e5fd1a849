//! Takes an operand apart into `(stored - zero) * scale`, where `stored` has at most 8 bits.
//!
//! Views may lie anywhere in the formula. Each part keeps those that lie above it, so that it can be
//! brought to the operand's shape on its own. Zeros that pad the operand pad `stored` with `zero`.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Op, OpState, Type, Value, ValueId};

use super::varying::{self, Mask};
use crate::analysis::beneath;
use crate::analysis::constants::{dense_of, number_of};
use crate::formula::is_view;

pub struct Quantized<'m> {
    pub stored: Part<'m>,
    pub zero: Option<Part<'m>>,
    pub scale: Option<Part<'m>>,
}

#[derive(Clone)]
pub struct Part<'m> {
    pub base: Value<'m>,
    /// Outermost first.
    pub views: Vec<Op<'m>>,
}

/// The same, for a rewrite to keep.
pub struct Parts {
    pub stored: Detached,
    pub zero: Option<Detached>,
    pub scale: Option<Detached>,
}

pub struct Detached {
    pub base: ValueId,
    /// Innermost first. `None` if all elements are the same.
    pub views: Option<Vec<OpState>>,
}

impl<'m> Quantized<'m> {
    pub fn of(operand: Value<'m>) -> Option<Self> {
        let top = Part::whole(operand).deepened(true);
        let Some(product) =
            top.base.producer::<hlo::Multiply>().filter(|_| top.element() == Type::F32)
        else {
            return Self::centred(top, None);
        };
        let sides = [[product.lhs(), product.rhs()], [product.rhs(), product.lhs()]];
        sides
            .into_iter()
            .find_map(|[centred, scale]| Self::centred(top.at(centred), Some(top.at(scale))))
    }

    fn centred(mut stored: Part<'m>, scale: Option<Part<'m>>) -> Option<Self> {
        let mut zero = None;
        loop {
            stored = stored.deepened(zero.is_none());
            if is_narrow(stored.element()) {
                let found = Self { stored, zero, scale };
                return found.can_be_padded().then_some(found);
            }
            let op = stored.base.op().filter(|_| is_exact(stored.element()))?;
            if op.is::<hlo::Subtract>() && zero.is_none() {
                zero =
                    Some(stored.at(op.operand(1))).filter(|zero| number_of(zero.base) != Some(0.0));
            } else if !op.is::<hlo::Convert>() {
                return None;
            }
            stored = stored.at(op.operand(0));
        }
    }

    fn can_be_padded(&self) -> bool {
        let is_simple = |part: &Part<'m>| !part.is_padded() || part.varying() == 0;
        !self.stored.is_padded() || (self.has_common_zero() && self.scale.iter().all(is_simple))
    }

    /// Whether one of the stored integers stands for zero everywhere.
    pub fn has_common_zero(&self) -> bool {
        self.zero.iter().all(|zero| zero.varying() == 0 && zero.holds_only(self.stored.element()))
    }

    /// Whether sums along `axes` can be taken of the stored integers, and corrected afterwards.
    pub fn is_uniform_along(&self, axes: &[i64]) -> bool {
        let mask = varying::mask(axes.iter().copied());
        self.zero.iter().all(|zero| zero.holds_only(self.stored.element()))
            && self.zero.iter().chain(&self.scale).all(|part| part.varying() & mask == 0)
    }

    pub fn detached(&self) -> Parts {
        let detach = |part: &Part<'m>| part.detached(part.varying() == 0);
        Parts {
            stored: self.stored.detached(false),
            zero: self.zero.as_ref().map(detach),
            scale: self.scale.as_ref().map(detach),
        }
    }
}

impl<'m> Part<'m> {
    pub fn whole(base: Value<'m>) -> Self {
        Self { base, views: Vec::new() }
    }

    pub fn element(&self) -> Type {
        self.base.ty().element()
    }

    /// Another value of the same shape, under the same views.
    fn at(&self, base: Value<'m>) -> Self {
        Self { base, views: self.views.clone() }
    }

    /// With the views that make its base among its own, and perhaps what pads it with zeros.
    pub fn deepened(mut self, takes_pads: bool) -> Self {
        let pads = |op: Op<'_>| {
            op.get().is_some_and(|pad: hlo::Pad<'_>| number_of(pad.padding_value()) == Some(0.0))
        };
        while let Some(op) = self.base.op().filter(|&op| is_view(op) || (takes_pads && pads(op))) {
            self.views.push(op);
            self.base = op.operand(0);
        }
        self
    }

    pub fn is_padded(&self) -> bool {
        self.views.iter().any(|view| view.is::<hlo::Pad>())
    }

    fn varying(&self) -> Mask {
        self.views.iter().rfold(varying::of(self.base), |mask, &view| varying::through(view, mask))
    }

    /// Whether each of its numbers is one that the integer type `element` has.
    fn holds_only(&self, element: Type) -> bool {
        let value = beneath(self.base, |op| {
            is_view(op) || (op.is::<hlo::Convert>() && is_exact(op.result(0).ty().element()))
        });
        let count = f64::from(1 << element.bits().unwrap_or(8));
        let least = if element.is_unsigned() { 0.0 } else { -count / 2.0 };
        let fits = |number: f64| number.fract() == 0.0 && (least..least + count).contains(&number);
        value.ty().element() == element
            || dense_of(value).is_some_and(|dense| {
                let count = if dense.is_splat() { 1 } else { dense.len() };
                (0..count).all(|position| fits(super::constants::number(dense, position)))
            })
    }

    fn detached(&self, is_uniform: bool) -> Detached {
        let state = |view: &Op<'m>| OpState::like(*view, &[]).with_results(&[view.result(0).ty()]);
        match is_uniform {
            true => Detached { base: self.base.id, views: None },
            false => Detached {
                base: self.base.id,
                views: Some(self.views.iter().rev().map(state).collect()),
            },
        }
    }
}

fn is_narrow(element: Type) -> bool {
    element.is_integer() && element != Type::I1 && element.bits() <= Some(8)
}

/// Whether a type holds the difference of any two bytes.
fn is_exact(element: Type) -> bool {
    element == Type::F32
        || (element.is_integer() && !element.is_unsigned() && element.bits() >= Some(16))
}
