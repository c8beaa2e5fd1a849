//! Writes out LAPACK's triangular solve for tiny matrices, as implicit solvers and filters have them.
//! The substitution then fuses with its neighbours, and runs across the lanes of a batch.

use downhaul_builder::expr::{Expr, formula};
use downhaul_dialects::downhaul::Call;
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Op, Type};

/// The code grows with the square of the order.
const MOST_ORDER: i64 = 4;

/// `own` are the targets whose handlers are downhaul's. A call that its handler would refuse stays.
pub fn write_out(op: Op<'_>, own: &[String]) -> Option<Rewrite> {
    let call = op.get::<Call>()?;
    let element = match call.target() {
        "lapack_strsm_ffi" => Type::F32,
        "lapack_dtrsm_ffi" => Type::F64,
        _ => return None,
    };
    let site = call.site();
    let ([triangle, sides], [solutions]) = (&site.operands[..], &site.results[..]) else {
        return None;
    };
    let (Some(Attr::Dict(config)), rank) = (&site.config, sides.r#type.rank()) else { return None };
    let letter = |name: &str, choices: &str| {
        let code = I64::read(&config.iter().find(|entry| entry.name == name)?.value)?;
        choices.chars().find(|&choice| choice as i64 == code)
    };
    let (is_on_the_left, is_unit) = (letter("side", "LR")? == 'L', letter("diag", "UN")? == 'U');
    // A system on the right is the transpose of one on the left.
    let is_transposed = (letter("trans_x", "NTC")? != 'N') == is_on_the_left;
    let is_backwards = (letter("uplo", "LU")? == 'L') == is_transposed;

    // The operands lie column by column, so their last axis is that of the rows.
    let batch = rank.checked_sub(2)?;
    let by_columns = Vec::from_iter((batch..rank).chain((0..batch).rev()).map(|axis| axis as i64));
    let unknowns = if is_on_the_left { batch + 1 } else { batch };
    let shape = op.operand(1).extents();
    let order = shape[unknowns].known().filter(|order| (1..=MOST_ORDER).contains(order))?;
    let fits = own.iter().any(|name| name == call.target())
        && [triangle, sides, solutions]
            .iter()
            .all(|tensor| tensor.layout.as_deref() == Some(&by_columns[..]))
        && sides.r#type == solutions.r#type
        && sides.r#type.element() == element
        && triangle.r#type == Type::sized(&[&shape[..batch], &[order.into(); 2]].concat(), element);
    fits.then_some(())?;

    formula(op, move |operands| {
        let [a, b] = [operands[0], operands[1]];
        let place = |step: i64| if is_backwards { order - 1 - step } else { step };
        let mut solved: Vec<Expr<'_>> = Vec::new();
        for row in (0..order).map(place) {
            let mut rest = b.slice(unknowns, row..row + 1);
            let shape = rest.extents();
            let entry = |column: i64| {
                let [i, j] = if is_transposed { [column, row] } else { [row, column] };
                a.slice(batch, j..j + 1).slice(batch + 1, i..i + 1).spread(shape)
            };
            for (step, &known) in (0..).zip(&solved) {
                rest = rest - entry(place(step)) * known;
            }
            solved.push(if is_unit { rest } else { rest / entry(row) });
        }
        if is_backwards {
            solved.reverse();
        }
        Expr::concatenate(&solved, unknowns)
    })
}
