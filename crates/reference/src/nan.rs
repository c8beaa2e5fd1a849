//! Finds the op that first makes a NaN or an infinity.
//!
//! An op is to blame when a result is further from finite than what it was computed from. So an
//! infinity that a mask holds on purpose passes through, until something turns it into a NaN.

use downhaul_ir::{Op, Traits};
use downhaul_tensor::{ElementType, Tensor};

use crate::elements::Elements;
use crate::fault::Outcome;
use crate::index::index_at;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Finite,
    Infinite,
    Nan,
}

pub fn check(op: Op<'_>, operands: &[Tensor], results: &[Tensor]) -> Outcome<()> {
    if op.has(Traits::CONSTANT) {
        return Ok(());
    }
    // The element of `operand` behind a position of an elementwise op's result.
    let aligned = |operand: &Tensor, position| if operand.count() == 1 { 0 } else { position };
    let is_elementwise = op.has(Traits::ELEMENTWISE);
    let worst_operand = (!is_elementwise).then(|| operands.iter().flat_map(classes).max());
    let allowed = |position| {
        let at_position = || operands.iter().map(|x| class(x, aligned(x, position))).max();
        worst_operand.unwrap_or_else(at_position).unwrap_or(Class::Finite)
    };
    for result in results {
        let is_new = |&(position, class): &(usize, Class)| class > allowed(position);
        let Some((position, _)) = classes(result).enumerate().find(is_new) else { continue };
        let show = |x: &Tensor, position| x.get(position).display(x.element_type()).to_string();
        let (made, index) = (show(result, position), index_at(result.shape(), position));
        let mut found = op.error("not-finite", format!("{} makes {made} at {index:?}", op.name()));
        for (number, x) in operands.iter().enumerate() {
            let value = if is_elementwise { show(x, aligned(x, position)) } else { x.summary() };
            found = found.note(format!("operand {number} is {value}"));
        }
        return Err(found.into());
    }
    Ok(())
}

fn classes(tensor: &Tensor) -> impl Iterator<Item = Class> {
    let is_inexact =
        matches!(tensor.element_type(), ElementType::Float(_) | ElementType::Complex(_));
    (0..if is_inexact { tensor.count() } else { 0 }).map(|position| class(tensor, position))
}

fn class(tensor: &Tensor, position: usize) -> Class {
    match tensor.get(position).complex() {
        value if value.is_nan() => Class::Nan,
        value if value.is_infinite() => Class::Infinite,
        _ => Class::Finite,
    }
}
