//! Leaves out most of the triangle of a product that a mask discards, as in the derivative of a
//! Cholesky factor.

use downhaul_builder::expr::{Expr, formula};
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpState, Type, Uses, Value};

use super::products::Product;
use crate::formula::is_pointwise;

/// Each band of rows is a product of its own, which ends where the diagonal leaves the band.
pub fn in_bands(op: Op<'_>, uses: &Uses) -> Option<Rewrite> {
    let product = Product::of_floats(op)?;
    let is_matrix = |value: &Value<'_>| value.rank() == 2 && value.ty().is_static();
    let [&[left], &[right]] = product.numbers.depths() else { return None };
    if !product.operands.iter().all(is_matrix) || !is_matrix(&op.result(0)) {
        return None;
    }
    let sizes = product.sizes();
    let ([rows, columns], bands) = (sizes.free, sizes.bands_of_a_triangle()?);
    let keeps_lower = keeps_lower(op.result(0), uses)?;
    let (state, element) = (OpState::like(op, &[]), op.result(0).ty().element());
    formula(op, move |operands| {
        let band = |number: i64| {
            let [top, bottom] = [number, number + 1].map(|edge| rows * edge / bands);
            let kept = if keeps_lower { 0..bottom } else { top..columns };
            let shape = |width: i64| [bottom - top, width].map(Into::into);
            let lhs = operands[0].slice(1 - left as usize, top..bottom);
            let rhs = operands[1].slice(1 - right as usize, kept.clone());
            let width = kept.end - kept.start;
            let mut state = state.clone().with_results(&[Type::sized(&shape(width), element)]);
            state.operands.extend([lhs.id, rhs.id]);
            let (sums, zeros) = (
                lhs.build(|b| b.create_value(state)),
                lhs.full(&shape(columns - width), element, 0.0),
            );
            Expr::concatenate(&if keeps_lower { [sums, zeros] } else { [zeros, sums] }, 1)
        };
        Expr::concatenate(&Vec::from_iter((0..bands).map(band)), 0)
    })
}

/// Whether it is the lower triangle of a matrix that is kept, if only one is.
fn keeps_lower(mut matrix: Value<'_>, uses: &Uses) -> Option<bool> {
    let mut is_transposed = false;
    loop {
        let user = uses.only_user(matrix).filter(|_| uses.count(matrix) == 1)?;
        if let Some(select) = user.get::<hlo::Select>()
            && let Some(is_lower) = marks_lower(select.pred())
        {
            return Some(is_lower ^ (select.on_false() == matrix) ^ is_transposed);
        }
        match user.get::<hlo::Transpose>() {
            Some(transpose) => is_transposed ^= transpose.permutation()[0] == 1,
            None => is_pointwise(user).then_some(())?,
        }
        matrix = user.result(0);
    }
}

fn marks_lower(mask: Value<'_>) -> Option<bool> {
    use ComparisonDirection::{Ge, Gt, Le, Lt};
    let compare = mask.producer::<hlo::Compare>()?;
    let axis = |side: Value<'_>| {
        let is_exact = [Type::I32, Type::I64].contains(&side.ty().element());
        side.producer::<hlo::Iota>().filter(|_| is_exact).map(hlo::Iota::iota_dimension)
    };
    let is_row_first = match [axis(compare.lhs())?, axis(compare.rhs())?] {
        [0, 1] => true,
        [1, 0] => false,
        _ => return None,
    };
    match compare.comparison_direction() {
        Ge | Gt => Some(is_row_first),
        Le | Lt => Some(!is_row_first),
        _ => None,
    }
}
