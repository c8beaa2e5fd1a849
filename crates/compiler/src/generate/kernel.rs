//! The function around a kernel's nests: its signature, its memory and its share of the work.
//!
//! Every kernel takes a table of pointers to its arguments and then its results. The other
//! parameters depend on its role, and are those that the runtime documents for its callbacks.

use downhaul_dialects::downhaul::{Buffer, Kernel, Role, STAGE, SortBy};
use downhaul_dialects::{arith, func, llvm, memref};
use downhaul_ir::attr::{AttrKind, I64};
use downhaul_ir::{Builder, OpId, Type, Value, ValueId};
use downhaul_runtime::Routine;

use super::loops::Part;
use super::memory::Memory;
use super::plan::{Plan, Scheduled};
use super::scalar::storage_type;
use super::values::Emitter;
use crate::Options;
use crate::cost::elements;
use crate::formula::{Formulas, Index, Node, ON_STAGE, ROW, Term};

/// The least work that is worth handing to another thread: a few microseconds.
const WORK_PER_TASK: i64 = 40_000;

/// What a caller must cover to run all of a kernel, and the least that it should give one thread.
#[derive(Clone, Copy)]
pub struct Range {
    pub items: i64,
    pub grain: Option<i64>,
    /// Of all items together.
    pub work: i64,
}

/// `calls` estimates how often the kernel runs.
pub fn generate(
    b: &mut Builder<'_>,
    kernel: Kernel<'_>,
    calls: f64,
    options: &Options,
) -> (OpId, Range) {
    let is_stored = |value: Value<'_>| value.op().is_none_or(|op| op.attr(STAGE).is_some());
    let mut formulas = Formulas::new(kernel.module, &is_stored);
    let mut inputs = vec![llvm::ptr(), Type::INDEX, Type::INDEX];
    if kernel.role().tile_arguments_and_results().0 > 0 {
        let tile = flat(kernel.body().entry().arguments().at(0), 1);
        inputs.extend([Type::INDEX, Type::INDEX, tile, Type::INDEX]);
    }
    let outputs: &[Type] = if kernel.role() == Role::Comparator { &[Type::I32] } else { &[] };
    // A comparator is as busy as the sort around it.
    let mut range = Range {
        items: 1,
        grain: None,
        work: kernel.body().entry().arguments().iter().map(|it| elements(it.ty())).sum::<i64>()
            * Routine::WORK_PER_SORTED_KEY,
    };
    b.location = kernel.location();
    let body = b.build_region(&inputs, |b, parameters| {
        let mut emitter = Emitter::new(b, &mut formulas, kernel, options);
        emitter.bind_table(kernel, parameters[0]);
        let returned = match kernel.body().entry().ops().find_map(|op| op.get()) {
            Some(sort) => vec![emitter.comparison(sort, parameters[1], parameters[2])],
            None => {
                range = emitter.nests(kernel, calls, &parameters[1..]);
                Vec::new()
            }
        };
        func::Return::build(b, &returned);
    });
    (func::Func::build(b, kernel.sym_name(), Type::function(&inputs, outputs), None, body), range)
}

/// The memory of one of `parts` equal parts of a tensor.
fn flat(value: Value<'_>, parts: i64) -> Type {
    Type::memref(&[elements(value.ty()) / parts], storage_type(value.ty().element()))
}

impl<'m> Emitter<'_, '_, 'm> {
    fn bind_table(&mut self, kernel: Kernel<'m>, table: ValueId) {
        let (body, (tiles_in, tiles_out)) =
            (kernel.body().entry(), kernel.role().tile_arguments_and_results());
        let passed =
            body.arguments().iter().skip(tiles_in).chain(body.yielded().iter().skip(tiles_out));
        for (value, slot) in passed.zip(0..) {
            let memref = Buffer::build(self.b, table, slot, None, flat(value, 1));
            self.memory.insert(value.id, Memory { memref, row_size: 0, offset: None });
        }
    }

    fn nests(&mut self, kernel: Kernel<'m>, calls: f64, parameters: &[ValueId]) -> Range {
        let plan = Plan::new(kernel, calls, self.formulas, self.options);
        let rows = kernel.rows().unwrap_or(1);
        // What stays inside the kernel needs room for one row only, if it needs any.
        for stage in kernel.body().entry().ops().flat_map(|op| op.results()) {
            let is_tile =
                kernel.role() == Role::Transfer && kernel.body().entry().yielded().at(0) == stage;
            if plan.reloaded.contains(&stage.id) && !self.memory.contains_key(&stage.id) && !is_tile
            {
                let state = memref::Alloca::state(&[], &[], flat(stage, rows));
                let memref = self.b.create_value(
                    state.with_attr("alignment", I64::write(self.options.target.lanes() * 4)),
                );
                self.memory.insert(
                    stage.id,
                    Memory { memref, row_size: elements(stage.ty()) / rows, offset: None },
                );
            }
        }
        let Plan { nests, forwarded, .. } = plan;
        self.forwarded = forwarded;
        let work =
            nests.iter().fold(0i64, |sum, it| sum.saturating_add(self.formulas.work(&it.nest)));
        let (begin, end) = (parameters[0], parameters[1]);
        let items = if kernel.rows().is_some() {
            self.row = self.formulas.variable(ROW, rows);
            self.each_row(kernel, &nests, parameters);
            rows
        } else if work < 2 * WORK_PER_TASK || kernel.role() == Role::Scalar {
            nests.iter().for_each(|nest| self.nest(nest, Part::Whole));
            1
        } else {
            self.share(&nests, begin, end)
        };
        let work = work.saturating_mul(rows);
        let grain = (WORK_PER_TASK as f64 * items as f64 / work.max(1) as f64).ceil() as i64;
        Range { items, grain: (2 * grain <= items).then_some(grain), work }
    }

    fn each_row(&mut self, kernel: Kernel<'m>, nests: &[Scheduled], parameters: &[ValueId]) {
        let body = |this: &mut Self, row: Option<ValueId>| {
            let columns = this.bind_tile(kernel, parameters, row);
            let part = columns.map_or(Part::Whole, |range| Part::Trips(0, range));
            nests.iter().for_each(|nest| this.nest(nest, part));
        };
        let Some((counter, _)) = self.row.terms().next() else { return body(self, None) };
        self.for_loop(counter, ON_STAGE, [parameters[0], parameters[1]], 1, &[], |this, row, _| {
            body(this, Some(row));
            Default::default()
        });
    }

    /// Points the tile's values at the current row. Returns the columns, unless that is all.
    fn bind_tile(
        &mut self,
        kernel: Kernel<'m>,
        parameters: &[ValueId],
        row: Option<ValueId>,
    ) -> Option<[ValueId; 2]> {
        let &[first_row, _, first_column, last_column, memref, stride] = parameters else {
            return None;
        };
        let is_partial = kernel.role() == Role::TileEpilogue;
        let mut offset = self.index_constant(0);
        if let Some(row) = row {
            let rows_in = arith::SubI::build(self.b, row, first_row);
            offset = arith::MulI::build(self.b, rows_in, stride);
        }
        if is_partial {
            offset = arith::SubI::build(self.b, offset, first_column);
        }
        let (body, tiles_out) =
            (kernel.body().entry(), kernel.role().tile_arguments_and_results().1);
        for tile in body.arguments().iter().take(1).chain(body.yielded().iter().take(tiles_out)) {
            let row_size = elements(tile.ty()) / kernel.rows().unwrap_or(1);
            self.memory.insert(tile.id, Memory { memref, row_size, offset: Some(offset) });
        }
        is_partial.then_some([first_column, last_column])
    }

    /// Runs the part `begin..end` of independent nests: the same share of a loop of each. Returns
    /// the number of items that stand for the whole.
    fn share(&mut self, nests: &[Scheduled], begin: ValueId, end: ValueId) -> i64 {
        // Small enough that scaling a position cannot overflow.
        const MOST_ITEMS: i64 = 1 << 20;
        if let [nest @ Scheduled { owners: Some(owners), .. }] = nests {
            let rows = [begin, end].map(|it| self.rescale(it, owners.count, owners.row.1));
            self.nest(nest, Part::Rows(rows));
            return owners.count;
        }
        let parts = nests.iter().filter_map(|nest| Some(nest.shared_loop()?.1));
        let items = parts.max().unwrap_or(1).min(MOST_ITEMS);
        for nest in nests {
            let Some((number, _)) = nest.shared_loop() else {
                let zero = self.index_constant(0);
                let is_first = arith::CmpI::build(self.b, begin, zero, arith::CmpIPredicate::Eq);
                self.when(is_first, |this| this.nest(nest, Part::Whole));
                continue;
            };
            let range = [begin, end].map(|position| {
                let trip = self.rescale(position, items, nest.trips(number));
                self.scale(trip, nest.step(number))
            });
            self.nest(nest, Part::Trips(number, range));
        }
        items
    }

    /// The place among `to` things that `position` has among `from`.
    fn rescale(&mut self, position: ValueId, from: i64, to: i64) -> ValueId {
        if from == to {
            return position;
        }
        let (scaled, from) = (self.scale(position, to), self.index_constant(from));
        arith::DivUI::build(self.b, scaled, from)
    }

    /// Whether the element at flat position `a` goes before the one at `b`.
    fn comparison(&mut self, sort: SortBy<'m>, a: ValueId, b: ValueId) -> ValueId {
        let ty = sort.inputs().at(0).ty();
        let points = [(0, a), (1, b)].map(|(number, position)| {
            let counter = self.formulas.node(Term::Variable { number, extent: elements(ty) });
            self.remember(counter, 1, position);
            self.formulas.delinearize(Index::atom(counter), ty.shape())
        });
        let pairs =
            sort.inputs().iter().flat_map(|input| points.iter().map(move |point| (input, point)));
        let arguments: Vec<Node> =
            pairs.map(|(input, point)| self.formulas.element(input, point)).collect();
        let verdict = self.formulas.apply(sort.comparator().entry(), &arguments)[0];
        let verdict = self.value(verdict, 1);
        arith::ExtUI::build(self.b, verdict, Type::I32)
    }
}
