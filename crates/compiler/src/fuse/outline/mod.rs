//! Writes the fused module: one definition for each distinct kernel, and the function that
//! launches them.

mod body;
mod kernel;
mod merge;
mod packing;
mod routines;
mod sources;

use downhaul_dialects::downhaul::{BLOCK, CORE, DynamicStart, Launch};
use downhaul_dialects::func::Func;
use downhaul_dialects::kernel::Role;
use downhaul_dialects::routine::{self, Epilogue};
use downhaul_dialects::stablehlo::{Bare, ListOf, Pairs, Reshape, While};
use downhaul_ir::attr::{AttrKind, Size};
use downhaul_ir::{
    Block, BlockId, Builder, Mapping, Module, Op, OpId, OpState, Types, Value, ValueId, Values,
};

use self::body::Body;
use self::kernel::{Call, Kernels};
use self::packing::Packings;
use super::Fusion;
use super::group::{Group, Unit};
use super::is_filled;
use super::product::{Product, SliceStart};
use crate::analysis::constants::splat_of;
use crate::analysis::holder;
use crate::cost::exact_bytes;
use crate::routines::Routines;

pub struct Outliner<'m> {
    fusion: Fusion<'m>,
    /// What each stored value has become.
    mapping: Mapping,
    kernels: Kernels,
    routines: Routines,
    packings: Packings,
    /// The function's body, in which the constants in memory are defined.
    top: BlockId,
}

/// A library routine with its inputs in memory, and its result unless a kernel takes that.
struct Library<'m> {
    routine: OpState,
    inputs: Values,
    result: Option<Value<'m>>,
    starts: Values,
    slices: Vec<DynamicStart>,
}

impl<'m> Library<'m> {
    fn new(routine: OpState, inputs: Values, result: Option<Value<'m>>) -> Self {
        Self { routine, inputs, result, starts: Values::new(), slices: Vec::new() }
    }
}

impl<'m> Outliner<'m> {
    pub(super) fn run(function: Func<'m>, fusion: Fusion<'m>) -> Module {
        let mut module = function.module.successor();
        let mut b = Builder::at_top(&mut module);
        let (body, top) = b.open_region(function.inputs());
        let (kernels, routines) =
            (Kernels::beside(function.sym_name()), Routines::beside(function.module));
        let (mapping, packings) = Default::default();
        let mut outliner = Self { fusion, mapping, kernels, routines, packings, top };
        outliner.block(&mut Builder::new(&mut b, top), function.body().entry(), false);
        outliner.kernels.name_all(&mut b);
        outliner.routines.define(&mut b);
        let mut state = OpState::like(*function, &[]);
        state.regions.push(body);
        b.location = function.location();
        b.create(state);
        module
    }

    fn block(&mut self, b: &mut Builder<'_>, block: Block<'m>, in_loop: bool) {
        self.mapping.insert_all(block.arguments().ids, &b.arguments(b.block));
        let mut sequence = self.fusion.group(block, in_loop);
        if self.fusion.options.allows(&super::PIPELINES) {
            self.fusion.join_pipelines(&mut sequence);
        }
        for (position, unit) in sequence.units.iter().enumerate() {
            let outputs = |group| sequence.outputs(group, position);
            match unit {
                None => {}
                Some(Unit::Control(op)) => self.control(b, *op, in_loop),
                Some(Unit::Routine(op)) => self.routine(b, *op),
                Some(Unit::Fill(op)) => {
                    b.location = op.location();
                    let filled = self.fill(b, op.result(0));
                    self.mapping.insert(op.result(0).id, filled);
                }
                Some(Unit::Kernel(group)) => self.kernel(b, group, outputs(group)),
                Some(Unit::Product(product)) => self.product(b, product, None),
                Some(Unit::Epilogue(product, group)) => {
                    self.product(b, product, Some((group, outputs(group))))
                }
                Some(Unit::Pipeline(first, group, second)) => {
                    self.pipeline(b, first, group, second)
                }
            }
            if let Some(unit) = unit.as_ref().filter(|_| self.fusion.options.lists_sources) {
                self.list_sources(b, unit);
            }
        }
    }

    fn control(&mut self, b: &mut Builder<'_>, op: Op<'m>, in_loop: bool) {
        b.location = op.location();
        self.packings.blocks.insert(op.id, b.block);
        let mut state =
            OpState::like(op, &self.in_own_memory(b, op.operands(), |_| op.is::<While>()));
        for block in op.regions().map(|region| region.entry()) {
            state.regions.push(b.build_region(&block.arguments().types(), |b, _| {
                self.block(b, block, in_loop || op.is::<While>());
            }));
        }
        let copy = b.create(state);
        unstamp(b, copy);
        self.mapping.insert_all(op.results().ids, &b.results(copy));
    }

    fn kernel(&mut self, b: &mut Builder<'_>, group: &Group<'m>, outputs: Vec<Value<'m>>) {
        b.location = group.roots[0].op.location();
        for body in Body::alone(group, outputs, &mut self.fusion.formulas) {
            let reuses = (!group.fit.is_scalar)
                .then(|| body::reuses(group, &body, &mut self.fusion.formulas));
            let mut call = self.kernels.define(b, body, &self.fusion.formulas);
            for (argument, position) in call.arguments.iter().zip(0..) {
                let may_take = |output: &Value<'_>| {
                    reuses.as_ref().is_some_and(|pairs| pairs.contains(&[output.id, argument.id]))
                };
                let takers = call.outputs.iter().zip(0..).filter(|(output, _)| may_take(output));
                call.reuses.extend(takers.map(|(_, result)| [result, position]));
            }
            self.launch(b, None, call);
        }
    }

    /// Defines the kernel to which `product` hands its tiles.
    fn on_tiles(
        &mut self,
        b: &mut Builder<'_>,
        product: &Product<'m>,
        group: &Group<'m>,
        role: Role,
        outputs: Vec<Value<'m>>,
    ) -> Call<'m> {
        let body = Body::new(group, role, Some(product.rows()), outputs, &mut self.fusion.formulas);
        self.kernels.define(b, Body { tile: Some(product.result), ..body }, &self.fusion.formulas)
    }

    fn product(
        &mut self,
        b: &mut Builder<'_>,
        product: &Product<'m>,
        epilogue: Option<(&Group<'m>, Vec<Value<'m>>)>,
    ) {
        b.location = product.dot.location();
        let role = if product.contraction.epilogue == Some(Epilogue::Tiles) {
            Role::TileEpilogue
        } else {
            Role::RowEpilogue
        };
        let call = epilogue.map(|(group, outputs)| self.on_tiles(b, product, group, role, outputs));
        let (routine, inputs) = self.contraction(b, product);
        let result = call.is_none().then_some(product.result);
        let library = Library::new(routine, inputs, result);
        let library = self.sliced(b, library, &product.slice_starts);
        self.launch(b, Some(library), call.unwrap_or_default());
    }

    fn pipeline(
        &mut self,
        b: &mut Builder<'_>,
        first: &Product<'m>,
        group: &Group<'m>,
        second: &Product<'m>,
    ) {
        b.location = first.dot.location();
        let call = self.on_tiles(b, first, group, Role::Transfer, vec![second.lhs]);
        let mut routine = routine::Pipeline::state("", &first.contraction, &second.contraction);
        if call.spare_bytes != 0 {
            routine = routine.with_attr("spare_bytes", Size::write(call.spare_bytes));
        }
        let inputs = self.in_memory(b, [first.lhs, first.rhs, second.rhs]);
        let library = Library::new(routine, inputs, Some(second.result));
        let library =
            self.sliced(b, library, first.slice_starts.iter().chain(&second.slice_starts[1..]));
        self.launch(b, Some(library), call);
    }

    /// Adds the dynamic starts that move each of a routine's inputs.
    fn sliced<'a>(
        &mut self,
        b: &mut Builder<'_>,
        mut library: Library<'m>,
        starts: impl IntoIterator<Item = &'a Vec<SliceStart<'m>>>,
    ) -> Library<'m>
    where
        'm: 'a,
    {
        for (starts, input) in starts.into_iter().zip(0..) {
            for &SliceStart { start, last, stride } in starts {
                library.starts.extend(self.in_memory(b, [start]));
                library.slices.push(DynamicStart { input, last, stride });
            }
        }
        library
    }

    fn routine(&mut self, b: &mut Builder<'_>, op: Op<'m>) {
        b.location = op.location();
        let routine = routines::of(op);
        if let Some(sort) = op.get() {
            let body = Body::comparator(sort, &mut self.fusion.formulas);
            let comparator = self.kernels.define(b, body, &self.fusion.formulas);
            let library = Library::new(routine, Values::new(), Some(op.result(0)));
            return self.launch(b, Some(library), comparator);
        }
        let (name, inputs) =
            (self.routines.add(routine, b.location), self.in_memory(b, op.operands()));
        let launch = b.create(Launch::of_routine(&name, &inputs, &op.results().types()));
        self.mapping.insert_all(op.results().ids, &b.results(launch));
    }

    fn fill(&mut self, b: &mut Builder<'_>, splat: Value<'m>) -> ValueId {
        let element = splat_of(splat).expect("only splats are filled in").data();
        let pattern = i64::from_le_bytes(std::array::from_fn(|at| element[at % element.len()]));
        let routine = routine::Fill::state("", exact_bytes(splat.ty()), pattern);
        let routine = self.routines.add(routine, b.location);
        b.create_value(Launch::of_routine(&routine, &[], &[splat.ty()]))
    }

    /// As [`Self::in_memory`], but a splat at a position that `is_overwritten` gets memory of its own.
    fn in_own_memory(
        &mut self,
        b: &mut Builder<'_>,
        values: impl IntoIterator<Item = Value<'m>>,
        is_overwritten: impl Fn(i64) -> bool,
    ) -> Values {
        let held = values.into_iter().zip(0..).map(|(value, position)| {
            match is_filled(value) && is_overwritten(position) {
                true => self.fill(b, value),
                false => self.in_memory(b, [value])[0],
            }
        });
        held.collect()
    }

    fn launch(&mut self, b: &mut Builder<'_>, library: Option<Library<'m>>, call: Call<'m>) {
        let (routine, inputs, result, starts, slices) = match library {
            Some(Library { routine, inputs, result, starts, slices }) => {
                (Some(self.routines.add(routine, b.location)), inputs, result, starts, slices)
            }
            None => Default::default(),
        };
        let is_updated = |position| call.updates.iter().any(|pair| pair[1] == position);
        let arguments = self.in_own_memory(b, call.arguments, is_updated);
        let results = result.into_iter().chain(call.outputs);
        let (originals, types): (Values, Types) =
            results.map(|result| (result.id, result.ty())).unzip();
        let (routine, kernel) = (routine.as_deref(), call.name.as_deref());
        let mut state = Launch::state(&inputs, &starts, &arguments, routine, kernel, None, &types);
        for (name, pairs) in [("updates", call.updates), ("reuses", call.reuses)] {
            if !pairs.is_empty() {
                state = state.with_attr(name, Pairs::write(&pairs));
            }
        }
        if !slices.is_empty() {
            let slices = ListOf::<Bare<DynamicStart>>::write(slices.iter().collect());
            state = state.with_attr("slices", slices);
        }
        let launch = b.create(state);
        self.mapping.insert_all(&originals, &b.results(launch));
    }

    /// The new values that hold stored ones, or reshapes of stored ones.
    fn in_memory(
        &mut self,
        b: &mut Builder<'_>,
        values: impl IntoIterator<Item = Value<'m>>,
    ) -> Values {
        let held = values.into_iter().map(|value| {
            let source = holder(value);
            if let Some(constant) = source.op().filter(|_| !self.mapping.contains(source.id)) {
                let copy = Builder::new(b, self.top).import(constant, &mut self.mapping);
                unstamp(b, copy);
            }
            let held = self.mapping.get(source.id);
            if source.ty() == value.ty() { held } else { Reshape::build(b, held, value.ty()) }
        });
        held.collect()
    }
}

/// After fusion, a launch says which core it runs on.
fn unstamp(module: &mut Module, op: OpId) {
    [CORE, BLOCK].into_iter().for_each(|stamp| module.set_attr(op, stamp, None));
}
