//! Checks each load and store of a nest against the range of its address.

use downhaul_dialects::kernel::{self, Kernel, Role};
use downhaul_ir::{Check, Extent, Value, require};

use super::ops::written;
use super::{Verdict, blame};

use crate::formula::{Access, Formulas, Guard, Index, Nest, ROW};
use crate::nests::Registers;
use crate::nests::read::Reader;

pub fn check<'m>(
    kernel: Kernel<'m>,
    op: kernel::Nest<'m>,
    nest: &Nest,
    registers: &Registers,
    reader: &mut Reader<'m>,
) -> Verdict {
    for op in op.body().entry().ops() {
        let is_read = op.is::<kernel::Load>() || op.is::<kernel::Current>();
        let count = if is_read { 1 } else { written(op).len() };
        // A load may be hoisted above the guards.
        let guards = if op.is::<kernel::Load>() { &[] } else { &nest.guards[..] };
        for tensor in op.operands().iter().take(count) {
            let (address, formulas) = (reader.index(op.operand(count)), &mut reader.formulas);
            blame(op, "bounds", check_bounds(kernel, nest, tensor, &address, guards, formulas))?;
            if op.is::<kernel::Load>() && tensor.op().is_some() {
                let load = Access { value: tensor.id, address };
                blame(op, "order", check_order(kernel, nest, &load, registers, formulas))?;
            }
        }
    }
    Ok(())
}

fn check_bounds(
    kernel: Kernel<'_>,
    nest: &Nest,
    tensor: Value<'_>,
    address: &Index,
    guards: &[Guard],
    formulas: &mut Formulas<'_>,
) -> Check {
    let (tiles_in, tiles_out) = kernel.role().tile_arguments_and_results();
    let (is_tile, is_whole) = match tensor.op() {
        None => (tensor.position() < tiles_in, tensor.position() >= tiles_in),
        Some(_) => (false, kernel.results().ids[tiles_out..].contains(&tensor.id)),
    };
    let rows = kernel.rows().filter(|_| !is_whole).unwrap_or(Extent::ONE);
    let size = tensor.ty().count().div_floor(rows);
    require!(size * rows == tensor.ty().count(), "{rows} rows do not divide {}", tensor.ty())?;
    let (mut rest, mut reach) =
        (address.clone() - formulas.variable(ROW, rows) * size, Extent::ZERO);
    if is_tile && kernel.role() == Role::TileEpilogue {
        let column = Index::atom(formulas.counter(nest, 0));
        require!(rest == column, "a tile may be read only at the current row and column")?;
    }
    for &Guard { ref coordinate, bound, stride } in guards {
        let (low, high) = formulas.range(coordinate);
        if high.is_below(0) || low.is_at_least(bound) {
            return Ok(());
        }
        (rest, reach) = (rest - coordinate.clone() * stride, reach + stride * (bound - 1));
        require!(
            !reach.is_at_least(size),
            "its guards allow addresses up to {reach}, of {size} elements"
        )?;
    }
    let rest = formulas.recombine(rest);
    let (low, high) = formulas.range(&rest);
    let (high, place) = (high + reach, if rows != 1 { "its row of " } else { "" });
    // A tensor that is empty in some run is not accessed in it.
    let is_outside =
        !size.is_open() && !high.is_open() && (low.is_below(0) || high.is_at_least(size));
    require!(!is_outside, "it may reach from {low} to {high} in {place}{size} elements")
}

/// For a load of one of the kernel's own tensors.
fn check_order(
    kernel: Kernel<'_>,
    nest: &Nest,
    load: &Access,
    registers: &Registers,
    formulas: &Formulas<'_>,
) -> Check {
    if nest.writes().any(|write| write.value == load.value) {
        let is_fresh =
            nest.stores_at(load) && registers.forward(nest, load.value, &load.address, formulas);
        require!(is_fresh, "of what its own nest writes, it may load only this trip's element")
    } else {
        let are_ordered = kernel.rows().is_some() || kernel.role() == Role::Scalar;
        require!(are_ordered, "without rows, a nest cannot wait for what another writes")
    }
}
