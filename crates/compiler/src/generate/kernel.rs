//! The function around a kernel's nests: its signature, its memory and its share of the work.
//!
//! Every kernel takes a table of pointers to its arguments, its results and, if it needs it, the
//! table of sizes. The other parameters depend on its role, and are those that the runtime
//! documents for its callbacks.

use downhaul_dialects::downhaul::Buffer;
use downhaul_dialects::kernel::{Kernel, Role};
use downhaul_dialects::{arith, func, llvm, memref};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Builder, Extent, OpId, Type, Value, ValueId};
use downhaul_target::Target;
use foldhash::HashMap;

use super::loops::Part;
use super::memory::Memory;
use super::scalar::storage_type;
use super::values::Emitter;
use crate::cost::element_bytes;
use crate::formula::{Nest, ON_NEST};
use crate::nests::{self, Scheduled, spare_offsets};

pub fn generate(
    b: &mut Builder<'_>,
    kernel: Kernel<'_>,
    sizes: &[Extent],
    target: &Target,
) -> OpId {
    let ((mut formulas, nests), role) = (nests::read(kernel), kernel.role());
    let mut inputs = vec![llvm::ptr(), Type::INDEX, Type::INDEX];
    if role.tile_arguments_and_results().0 > 0 {
        inputs.extend([
            Type::INDEX,
            Type::INDEX,
            flat(kernel.arguments().at(0), Extent::ONE),
            Type::INDEX,
        ]);
    }
    inputs.extend((role == Role::Transfer).then(llvm::ptr));
    let outputs: &[Type] = if role == Role::Comparator { &[Type::I32] } else { &[] };
    b.location = kernel.location();
    let body = b.build_region(&inputs, |b, parameters| {
        let mut emitter = Emitter::new(b, &mut formulas, kernel, &nests);
        let (table, range, tile) =
            (parameters[0], [parameters[1], parameters[2]], &parameters[3..]);
        emitter.sizes.listed = sizes;
        emitter.bind_table(kernel, table);
        emitter.bind_temporaries(kernel, tile.last().copied(), target);
        let verdict = (role == Role::Comparator).then(|| emitter.comparison(&nests[0].nest, range));
        if verdict.is_none() {
            emitter.with_lane_indices(&nests, |this| match (kernel.rows(), kernel.range()) {
                (Some(_), _) => this.each_row(kernel, &nests, range, tile),
                (_, Extent::ONE) => nests.iter().for_each(|nest| this.nest(nest, Part::Whole)),
                (_, items) => nests.iter().for_each(|nest| this.share(nest, range, items)),
            });
        }
        func::Return::build(b, verdict.as_slice());
    });
    func::Func::build(b, kernel.sym_name(), Type::function(&inputs, outputs), None, body)
}

/// The memory of one of `parts` equal parts of a tensor. If no length bounds it, its type says 0.
fn flat(value: Value<'_>, parts: Extent) -> Type {
    let most = Some(part(value, parts).bounds()[1]).filter(|&most| most < Extent::MOST_SYMBOL);
    Type::memref(&[most.unwrap_or(0)], storage_type(value.ty().element()))
}

fn part(value: Value<'_>, parts: Extent) -> Extent {
    value.ty().count().div_floor(parts)
}

impl<'m> Emitter<'_, '_, 'm> {
    fn bind_table(&mut self, kernel: Kernel<'m>, table: ValueId) {
        let (tiles_in, tiles_out) = kernel.role().tile_arguments_and_results();
        let passed =
            kernel.arguments().iter().skip(tiles_in).chain(kernel.results().iter().skip(tiles_out));
        let mut slots = 0..;
        for (value, slot) in passed.zip(&mut slots) {
            let memref = Buffer::build(self.b, table, slot, None, flat(value, Extent::ONE));
            self.memory.insert(value.id, Memory { memref, row_size: Extent::ZERO, offset: None });
        }
        if !self.sizes.listed.is_empty() && kernel.is_open() {
            let ty = Type::memref(&[self.sizes.listed.len() as i64], Type::I64);
            self.sizes.table = Some(Buffer::build(self.b, table, slots.start, None, ty));
        }
    }

    /// What stays inside the kernel needs room for one row only, if it needs any.
    fn bind_temporaries(&mut self, kernel: Kernel<'m>, spare: Option<ValueId>, target: &Target) {
        let (rows, offsets) =
            (kernel.rows().unwrap_or(Extent::ONE), HashMap::from_iter(spare_offsets(kernel)));
        for tensor in Vec::from_iter(self.registers.spilled(kernel)) {
            let mut offset = None;
            let memref = match spare.zip(offsets.get(&tensor.id)) {
                Some((spare, &[start, _])) => {
                    let elements = start.div_floor(element_bytes(tensor.ty()));
                    offset = start.is_open().then(|| self.index_constant(elements));
                    Buffer::build(self.b, spare, 0, start.known(), flat(tensor, rows))
                }
                None => {
                    let state = memref::Alloca::state(&[], &[], flat(tensor, rows));
                    self.b.create_value(
                        state.with_attr("alignment", I64::write(target.vector_bytes())),
                    )
                }
            };
            self.memory.insert(tensor.id, Memory { memref, row_size: part(tensor, rows), offset });
        }
    }

    fn each_row(
        &mut self,
        kernel: Kernel<'m>,
        nests: &[Scheduled],
        rows: [ValueId; 2],
        tile: &[ValueId],
    ) {
        let body = |this: &mut Self, row: Option<ValueId>| {
            let columns = this.bind_tile(kernel, tile, row.map(|row| [rows[0], row]));
            let own = columns.map_or(Part::Whole, |range| Part::Trips(0, range));
            nests.iter().for_each(|nest| this.nest(nest, own));
        };
        let Some(counter) = self.row.as_atom() else { return body(self, None) };
        self.unless_empty(kernel.range(), &[], |this| {
            this.for_loop(counter, ON_NEST, rows, 1, &[], |this, row, _| {
                body(this, Some(row));
                Default::default()
            })
        });
    }

    /// Points the tile's values at a row, given with the tile's first. Returns the columns, unless
    /// that is all.
    fn bind_tile(
        &mut self,
        kernel: Kernel<'m>,
        tile: &[ValueId],
        row: Option<[ValueId; 2]>,
    ) -> Option<[ValueId; 2]> {
        let &[first_column, last_column, memref, stride] = tile.first_chunk()?;
        let is_partial = kernel.role() == Role::TileEpilogue;
        let mut offset = self.index_constant(0);
        if let Some([first_row, row]) = row {
            let rows_in = arith::SubI::build(self.b, row, first_row);
            offset = arith::MulI::build(self.b, rows_in, stride);
        }
        if is_partial {
            offset = arith::SubI::build(self.b, offset, first_column);
        }
        let tiles_out = kernel.role().tile_arguments_and_results().1;
        for tile in kernel.arguments().iter().take(1).chain(kernel.results().iter().take(tiles_out))
        {
            let row_size = part(tile, kernel.range());
            self.memory.insert(tile.id, Memory { memref, row_size, offset: Some(offset) });
        }
        is_partial.then_some([first_column, last_column])
    }

    /// Runs the part of a nest that a range of the kernel's `items` stands for.
    fn share(&mut self, nest: &Scheduled, range: [ValueId; 2], items: Extent) {
        if let Some(extent) = nest.owned_extent() {
            let rows = range.map(|position| self.rescale(position, items, extent));
            self.nest(nest, Part::Rows(rows));
        } else if let Some(number) = nest.shared {
            let trips = range.map(|position| {
                let trip = self.rescale(position, items, nest.trips(number));
                self.scale(trip, nest.step(number).into())
            });
            self.nest(nest, Part::Trips(number, trips));
        } else {
            let zero = self.index_constant(0);
            let is_first = arith::CmpI::build(self.b, range[0], zero, arith::CmpIPredicate::Eq);
            self.when(is_first, |this| this.nest(nest, Part::Whole));
        }
    }

    /// The place among `to` things that `position` has among `from`.
    fn rescale(&mut self, position: ValueId, from: Extent, to: Extent) -> ValueId {
        if from == to {
            return position;
        }
        let (scaled, from) = (self.scale(position, to), self.index_constant(from));
        arith::DivUI::build(self.b, scaled, from)
    }

    /// Whether the element at the first of two flat positions goes before the one at the second.
    fn comparison(&mut self, nest: &Nest, positions: [ValueId; 2]) -> ValueId {
        for (number, position) in positions.into_iter().enumerate() {
            let counter = self.formulas.counter(nest, number);
            self.remember(counter, 1, position);
        }
        let store = nest.stores().next().expect("a comparator stores its verdict");
        let verdict = self.value(store.writes[0].1, 1);
        arith::ExtUI::build(self.b, verdict, Type::I32)
    }
}
