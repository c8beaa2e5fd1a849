//! Gives the matrix library its operands in the width that they have, and its weights packed.
//!
//! A program spells quantization out as conversions, subtractions and products before a dot of
//! floats or of wide integers. [`operands`] takes such a formula apart, and [`constants`] finds
//! where its parts lie in the program's data. The product then takes one of three [`Form`]s, which
//! [`forms`] builds, and [`packing`] writes the panels of all constant weights into one block.

mod constants;
mod forms;
mod operands;
mod packing;
mod varying;

use std::rc::Rc;

use downhaul_dialects::routine::{GROUP, Narrow};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Op, Type, Value};
use downhaul_target::Architecture;
use downhaul_tensor::FloatFormat;
use foldhash::HashMap;

use self::constants::Located;
use self::forms::{Axes, Form, Recipe, Weights};
use self::operands::{Part, Quantized};
use self::packing::{Packing, Scaling};
use super::pairs::windows_of;
use super::products::{Product, bf16_in_pairs};
use super::streaming;
use crate::analysis::{asks_for_highest_precision, other_axes};
use crate::cost::products::is_worth_panels;
use crate::formula::is_view;
use crate::rules::{self, Matcher, Survey};
use crate::{Optimization, Options};

pub const BYTE_PRODUCTS: Optimization = Optimization {
    name: "byte-products",
    summary: "Multiply quantized operands as bytes, and apply zero points and scales to the sums",
};
pub const PACK_WEIGHTS: Optimization = Optimization {
    name: "pack-weights",
    summary: "Pack constant weights while compiling, in the width that they have",
};

/// Beyond this, a sum of products of bytes less their zero points may not fit 32 bits.
const DEEPEST_EXACT: i64 = i32::MAX as i64 / (255 * 255);

pub fn rewrites(survey: &Survey<'_>, options: &Options) -> Option<Matcher> {
    let [has_bytes, packs] = [BYTE_PRODUCTS, PACK_WEIGHTS].map(|choice| options.allows(&choice));
    let finder = Finder { survey, has_bytes, packs };
    let products = survey
        .ops
        .iter()
        .filter_map(|&op| Product::of_floats(op).or_else(|| Product::of_integers(op)));
    let found = Vec::from_iter(products.filter_map(|product| {
        let (recipe, packing) =
            [1, 0].into_iter().find_map(|side| finder.recipe(&product, side))?;
        Some((product, recipe, packing))
    }));
    let packed = packing::pack(
        found.iter().filter_map(|(_, _, packing)| packing.as_ref()),
        options.threads,
    )?;
    let (mut packed, mut rewrites) = (packed.into_iter().map(Rc::new), HashMap::default());
    for (product, recipe, packing) in found {
        let (op, panels) = (product.op.id, packing.and_then(|_| packed.next()));
        rewrites.extend(
            product
                .rewrite(move |b, _, _| recipe.build(b, panels.as_deref()))
                .map(|rewrite| (op, rewrite)),
        );
    }
    rules::planned(rewrites)
}

struct Finder<'a, 'm> {
    survey: &'a Survey<'m>,
    has_bytes: bool,
    packs: bool,
}

type Found = (Recipe, Option<Packing>);

impl<'m> Finder<'_, 'm> {
    /// How to compute a product whose weights are on `side`, if not as it is written.
    fn recipe(&self, product: &Product<'m>, side: usize) -> Option<Found> {
        let (numbers, sum) = (&product.numbers, product.op.result(0).ty().element());
        let [rows, weights] = [product.operands[1 - side], product.operands[side]];
        let axes = |side: usize| {
            let (batch, depth) =
                (numbers.batches()[side].to_vec(), numbers.depths()[side].to_vec());
            let free = other_axes(product.operands[side].rank(), &[&batch, &depth]);
            Axes { batch, free, depth, shape: product.operands[side].extents() }
        };
        let axes = [axes(1 - side), axes(side)];
        let sizes = product.sizes();
        let is_plain = weights.ty().is_static() && !axes[1].depth.is_empty() && sum != Type::F64;
        if !is_plain || sizes.is_quicker_inline(&self.survey.target) {
            return None;
        }
        let quantized = [rows, weights].map(Quantized::of);
        let found = match &quantized {
            [Some(left), Some(right)] if self.has_bytes => self
                .of_bytes(product, side, &axes, [left, right])
                .or_else(|| self.of_groups(&axes, [left, right])),
            _ => None,
        };
        let (form, packing) = found.or_else(|| {
            let packing = self.for_floats(product, side, &axes[1], quantized[1].as_ref())?;
            Some((Form::Floats(rows.id), Some(packing)))
        })?;
        Some((
            Recipe {
                form,
                axes,
                is_exchanged: side == 0,
                as_written: product.op.get().is_some_and(asks_for_highest_precision),
            },
            packing,
        ))
    }

    /// Both operands are bytes whose scales and zero points stay the same along the depth.
    fn of_bytes(
        &self,
        product: &Product<'m>,
        side: usize,
        axes: &[Axes; 2],
        [rows, weights]: [&Quantized<'m>; 2],
    ) -> Option<(Form, Option<Packing>)> {
        let (sizes, sum) = (product.sizes(), product.op.result(0).ty().element());
        let wraps_alike = sum.is_integer() && sum.bits() <= Some(32);
        let is_separable =
            rows.is_uniform_along(&axes[0].depth) && weights.is_uniform_along(&axes[1].depth);
        let words = axes[1].size_of(&axes[1].depth[axes[1].depth.len() - 1..]);
        let can_fill_words = words % 4 == 0 || (words >= 3 && rows.has_common_zero());
        if !is_separable
            || !can_fill_words
            || sizes.free[side] < 4
            || !(wraps_alike || sizes.depth <= DEEPEST_EXACT)
        {
            return None;
        }
        let located =
            Located::of(&weights.stored).filter(|_| self.packs && axes[1].has_one_batch());
        let packing =
            located.map(|stored| Packing::of_bytes(&stored, weights.stored.element(), &axes[1]));
        if packing.is_none() {
            // The other side may be constant, and a few rows do not repay packing on each run.
            let is_other_packed =
                self.packs && Located::of(&rows.stored).is_some() && sizes.free[1 - side] >= 4;
            if side == 0
                || is_other_packed
                || streaming::side(product, &self.survey.target).is_some()
            {
                return None;
            }
        }
        let is_unsigned = self.survey.target.architecture() == Architecture::X86_64;
        let weights =
            Weights { parts: weights.detached(), shift: packing.as_ref().map(Packing::shift) };
        Some((Form::Bytes { rows: rows.detached(), weights, is_unsigned }, packing))
    }

    /// The rows are bytes with a scale for each block of the last axis, and the weights constant.
    fn of_groups(
        &self,
        axes: &[Axes; 2],
        [rows, weights]: [&Quantized<'m>; 2],
    ) -> Option<(Form, Option<Packing>)> {
        let last = &axes[0].depth[axes[0].depth.len() - 1..];
        let suits = rows.stored.element() == Type::I8
            && rows.zero.is_none()
            && rows.scale.is_some()
            && rows.is_uniform_along(last)
            && axes[0].size_of(last) % GROUP == 0
            && axes[0].size_of(&axes[0].batch) == 1;
        let packing = suits.then(|| self.in_blocks(weights, &axes[1], GROUP))??;
        Some((Form::Groups(rows.detached()), Some(packing)))
    }

    /// Constant weights for rows of floats.
    fn for_floats(
        &self,
        product: &Product<'m>,
        side: usize,
        axes: &Axes,
        quantized: Option<&Quantized<'m>>,
    ) -> Option<Packing> {
        let weights = product.operands[side];
        if !self.packs || weights.ty().element() != Type::F32 || !axes.has_one_batch() {
            return None;
        }
        if let Some(quantized) = quantized {
            return self.in_blocks(quantized, axes, 8);
        }
        let stored = Located::of(&Part::whole(weights))?;
        let narrow = match stored.element.float_format()? {
            FloatFormat::F32 => None,
            FloatFormat::F16 => Some(Narrow::F16),
            FloatFormat::BF16 if bf16_in_pairs(product.op, &self.survey.target).is_none() => {
                Some(Narrow::Bf16)
            }
            _ => return None,
        };
        // As they are, the library reads floats on either side, and in any order.
        let is_better_as_is = side == 0
            || may_use_winograd(product.operands[0])
            || self.moves_columns(product.op.result(0))
            || self.has_other_use(stored.constant);
        let [depth, columns] = [&axes.depth, &axes.free].map(|list| axes.size_of(list));
        let pays = is_worth_panels(depth, columns)
            && !stored.repeats()
            && (narrow.is_some() || !is_better_as_is);
        pays.then(|| Packing::of_floats(&stored, narrow, axes))
    }

    /// Blocks must be a multiple of `unit` deep.
    fn in_blocks(&self, weights: &Quantized<'m>, axes: &Axes, unit: i64) -> Option<Packing> {
        let [depth, columns] = [&axes.depth, &axes.free].map(|list| axes.size_of(list));
        if !self.packs || !axes.has_one_batch() || columns < 8 || depth % unit != 0 {
            return None;
        }
        let locate = |part: &Option<Part<'m>>| {
            part.as_ref().map(Located::of).map_or(Some(None), |found| found.map(Some))
        };
        let scaling = Scaling { scale: locate(&weights.scale)?, zero: locate(&weights.zero)? };
        Packing::of_blocks(
            &Located::of(&weights.stored)?,
            weights.stored.element(),
            &scaling,
            axes,
            unit,
        )
    }

    /// Whether the result goes straight into a transpose that takes its last axis elsewhere.
    fn moves_columns(&self, sums: Value<'m>) -> bool {
        let transpose = self.survey.uses.only_user(sums).and_then(Op::get::<hlo::Transpose>);
        transpose.is_some_and(|op| op.permutation().last() != Some(&(sums.rank() as i64 - 1)))
    }

    /// Whether a constant has to stay in memory as it is, as a table of embeddings does.
    fn has_other_use(&self, constant: Value<'m>) -> bool {
        self.survey.uses.users(constant).any(|user| match is_view(user) {
            true => self.has_other_use(user.result(0)),
            false => !user.is::<hlo::DotGeneral>(),
        })
    }
}

/// The library transforms the weights of such a convolution, which takes them as they are.
fn may_use_winograd(rows: Value<'_>) -> bool {
    windows_of(rows).is_some_and(|windows| {
        let taps = Vec::from_iter(windows.sizes().iter().filter(|&&size| size > 1));
        taps == [&3, &3] && windows.strides().iter().all(|&stride| stride == 1)
    })
}
