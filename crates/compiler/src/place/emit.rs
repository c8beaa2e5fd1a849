//! Writes a placed function: dispatches on memory, inside `scf` control flow.

use std::mem;

use downhaul_dialects::downhaul::{Buffer, Callees, Dispatch, Enter, Launch, Poll};
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::stablehlo as hlo;
use downhaul_dialects::{arith, func, llvm, memref, routine, scf};

use downhaul_ir::{
    Builder, Extent, Id, IdMap, Mapping, Module, Op, RegionId, Type, ValueId, Values,
};

use super::table::{self, Needs};
use super::{BufferId, Home, Loop, Placement, SectionId, Step};
use crate::ENTRY;
use crate::routines::{self, Routines};

/// A larger copy goes to the library, which shares it among the threads.
pub const INLINE_COPY_BYTES: i64 = 128;
/// In a loop, the time of a call matters more than the size of the code.
const INLINE_COPY_BYTES_IN_LOOP: i64 = 2 << 10;

pub fn emit(function: func::Func<'_>, plan: &Placement<'_>, arena_bytes: i64) -> Module {
    let (source, mut module) = (function.module, function.module.successor());
    let mut b = Builder::at_top(&mut module);
    for symbol in source.body().ops().filter(|&op| op != *function) {
        b.import(symbol, &mut Mapping::default());
    }
    let mut most_pointers = 2;
    function.walk(&mut |op| {
        if op.is::<Launch>() {
            most_pointers = most_pointers.max(op.operands().len() + op.results().len());
        }
    });
    let (inputs, mut routines, mut needs) =
        ([llvm::ptr(); 2], Routines::beside(source), Needs::of(function));
    if plan.sections.len() > 1 || function.inputs().iter().any(|ty| ty.is_open()) {
        most_pointers += 1;
    }
    let buffers = function.inputs().len() + function.outputs().len() + plan.constants.len();
    b.location = function.location();
    let body = b.build_region(&inputs, |b, arguments| {
        let scratch =
            memref::Alloca::build(b, &[], &[], Type::memref(&[most_pointers as i64], Type::I64));
        let mut emitter = Emitter {
            plan,
            context: arguments[0],
            table: arguments[1],
            scratch,
            sizes_slot: 1 + buffers as i64,
            section: SectionId::new(0),
            moved: IdMap::default(),
            most_inline_bytes: INLINE_COPY_BYTES,
            routines: &mut routines,
            needs: &mut needs,
        };
        emitter.steps(b, &plan.steps);
        func::Return::build(b, &[]);
    });
    routines.define(&mut b);
    b.location = function.location();
    table::write(&mut b, function, plan, arena_bytes, needs);
    func::Func::build(&mut b, ENTRY, Type::function(&inputs, &[]), None, body);
    module
}

struct Emitter<'a, 'm> {
    plan: &'a Placement<'m>,
    context: ValueId,
    table: ValueId,
    scratch: ValueId,
    /// The slot of the table of sizes, which the pointers of places follow.
    sizes_slot: i64,
    /// The last that has measured sizes, of those that every run has entered by now.
    section: SectionId,
    /// Where the alternating buffers of the enclosing loops are on this trip.
    moved: IdMap<BufferId, Option<ValueId>>,
    most_inline_bytes: i64,
    routines: &'a mut Routines,
    needs: &'a mut Needs,
}

impl Emitter<'_, '_> {
    fn steps(&mut self, b: &mut Builder<'_>, steps: &[Step<'_>]) {
        let outer = self.section;
        for step in steps {
            match step {
                Step::Launch { op, operands, results } => self.dispatch(b, *op, operands, results),
                &Step::Copy { from, to } => {
                    let ends = self.all(b, &[from, to]);
                    self.copy(b, ends[0], ends[1], self.plan.buffers[from].bytes);
                }
                &Step::Enter(section) => self.enter(b, section),
                Step::Loop(repeat) => self.repeat(b, repeat),
                Step::Branch { op, selector, branches } => self.branch(b, *op, *selector, branches),
            }
        }
        self.section = outer;
    }

    fn enter(&mut self, b: &mut Builder<'_>, section: SectionId) {
        for &(measure, number) in &self.plan.sections[section].measures {
            (b.location, self.section) = (measure.location(), section);
            let (ty, position) =
                (Type::memref(&[8], Type::I8), self.needs.position(measure.extent()));
            let (from, to) = (
                self.at_home(b, number, ty),
                Buffer::build(b, self.table, self.sizes_slot, Some(8 * position), ty),
            );
            memref::Copy::build(b, from, to);
        }
        Enter::build(b, self.context, &table::section_name(section), section.index() as i64);
    }

    fn sizes(&self, b: &mut Builder<'_>) -> ValueId {
        Buffer::build(b, self.table, self.sizes_slot, None, Type::memref(&[0], Type::I64))
    }

    /// The table of sizes, if a launch has to do with any that is open.
    fn sizes_for(
        &mut self,
        b: &mut Builder<'_>,
        op: Launch<'_>,
        buffers: [&[BufferId]; 2],
    ) -> Option<ValueId> {
        if self.needs.is_empty() {
            return None;
        }
        let mut is_open = op.definition().is_some_and(Kernel::is_open)
            || buffers
                .into_iter()
                .flatten()
                .any(|&buffer| self.plan.buffers[buffer].bytes.is_open());
        let slices = op.slices().into_iter().flat_map(|slice| [slice.last, slice.stride]);
        for size in slices.chain(items(op)).chain(op.grain()).filter(|size| size.is_open()) {
            self.needs.position(size);
            self.needs.add(self.section, size);
            is_open = true;
        }
        if let Some(routine) = op.routine().and_then(|name| op.symbol(name)) {
            routines::read_with(routine, &mut |size| {
                self.needs.add(self.section, size);
                is_open |= size.is_open();
                0
            });
        }
        is_open.then(|| self.sizes(b))
    }

    fn dispatch(
        &mut self,
        b: &mut Builder<'_>,
        op: Launch<'_>,
        operands: &[BufferId],
        results: &[BufferId],
    ) {
        b.location = op.location();
        let sizes = self.sizes_for(b, op, [operands, results]);
        let (inputs, rest) = operands.split_at(op.inputs().len());
        let (starts, arguments) = rest.split_at(op.starts().len());
        let (outputs, results) = results.split_at(Callees::of(*op).routine.outputs.len());
        let [inputs, starts, outputs, arguments, results] =
            [inputs, starts, outputs, arguments, results].map(|buffers| self.all(b, buffers));
        let dispatch = Dispatch::build(
            b,
            self.context,
            self.scratch,
            &inputs,
            &starts,
            &outputs,
            &arguments,
            &results,
            sizes.as_slice(),
            op.routine(),
            op.kernel(),
            items(op),
            op.grain(),
            None,
        );
        b.set_attr(dispatch, "slices", op.attr("slices").cloned());
    }

    /// A buffer as bytes.
    fn memory(&self, b: &mut Builder<'_>, buffer: BufferId) -> ValueId {
        let buffer = self.plan.resolve(buffer);
        let ty = Type::memref(&[self.plan.buffers[buffer].bytes.known().unwrap_or(0)], Type::I8);
        self.moved[buffer].unwrap_or_else(|| self.at_home(b, buffer, ty))
    }

    fn all(&self, b: &mut Builder<'_>, buffers: &[BufferId]) -> Values {
        buffers.iter().map(|&buffer| self.memory(b, buffer)).collect()
    }

    fn at_home(&self, b: &mut Builder<'_>, buffer: BufferId, ty: Type) -> ValueId {
        let (slot, offset) = match self.plan.buffers[buffer].home {
            Home::Slot(slot) => (slot, None),
            Home::Arena(offset) => (0, Some(offset)),
            Home::Place(pointer) => (self.sizes_slot + 1 + pointer, None),
            Home::Section(_) | Home::Block(_) => unreachable!("a buffer that is used has a place"),
            Home::Alias(other) => return self.at_home(b, other, ty),
        };
        Buffer::build(b, self.table, slot, offset, ty)
    }

    /// The only element of a buffer, which is too small ever to alternate.
    fn scalar(&self, b: &mut Builder<'_>, buffer: BufferId, ty: Type) -> ValueId {
        let stored = if ty == Type::I1 { Type::I8 } else { ty };
        let memory = self.at_home(b, buffer, Type::memref(&[], stored));
        let value = memref::Load::build(b, memory, &[]);
        if stored == ty { value } else { arith::TruncI::build(b, value, ty) }
    }

    fn copy(&mut self, b: &mut Builder<'_>, from: ValueId, to: ValueId, bytes: Extent) {
        if bytes.is_open() || bytes.is_at_least(self.most_inline_bytes + 1) {
            self.needs.add(self.section, bytes);
            let routine = self.routines.add(routine::Copy::state("", bytes), b.location);
            let sizes = bytes.is_open().then(|| self.sizes(b));
            b.create(Dispatch::of_routine(
                [self.context, self.scratch],
                &routine,
                &[from],
                &[to],
                sizes,
            ));
        } else if bytes != 0 {
            memref::Copy::build(b, from, to);
        }
    }

    /// The loop carries each alternating pair, and then whether they have traded places.
    fn repeat(&mut self, b: &mut Builder<'_>, repeat: &Loop<'_>) {
        b.location = repeat.op.location();
        let pairs: Vec<BufferId> = repeat
            .alternating
            .as_flattened()
            .iter()
            .map(|&buffer| self.plan.resolve(buffer))
            .collect();
        let outside: Vec<Option<ValueId>> =
            pairs.iter().map(|&buffer| self.moved[buffer]).collect();
        let mut inits = self.all(b, &pairs);
        if !pairs.is_empty() {
            inits.push(arith::Constant::int(b, 0, Type::I1));
        }
        let types = b.types(&inits);
        let enter = |this: &mut Self, carried: &[ValueId]| {
            pairs
                .iter()
                .zip(carried)
                .for_each(|(&buffer, &memory)| this.moved[buffer] = Some(memory));
        };
        let outer_limit = mem::replace(&mut self.most_inline_bytes, INLINE_COPY_BYTES_IN_LOOP);
        let before = b.build_region(&types, |b, carried| {
            enter(self, carried);
            self.steps(b, &repeat.test);
            let goes_on = self.scalar(b, repeat.condition, Type::I1);
            scf::Condition::build(b, goes_on, carried);
        });
        let after = b.build_region(&types, |b, carried| {
            enter(self, carried);
            Poll::build(b, self.context);
            self.steps(b, &repeat.body);
            let mut next = Values::from_slice(carried);
            next.chunks_exact_mut(2).for_each(|pair| pair.swap(0, 1));
            if let Some(traded) = next.last_mut() {
                let one = arith::Constant::int(b, 1, Type::I1);
                *traded = arith::XOrI::build(b, *traded, one);
            }
            scf::Yield::build(b, &next);
        });
        pairs.iter().zip(outside).for_each(|(&buffer, memory)| self.moved[buffer] = memory);
        self.most_inline_bytes = outer_limit;
        let finished = scf::While::build(b, &inits, before, after);
        let Some(&traded) = b.results(finished).last() else { return };
        let bring_home = b.build_region(&[], |b, _| {
            for (pair, memory) in pairs.chunks(2).zip(inits.chunks(2)) {
                self.copy(b, memory[1], memory[0], self.plan.buffers[pair[0]].bytes);
            }
            scf::Yield::build(b, &[]);
        });
        let otherwise = b.new_region();
        scf::If::build(b, traded, bring_home, otherwise);
    }

    fn branch(
        &mut self,
        b: &mut Builder<'_>,
        op: Op<'_>,
        selector: BufferId,
        branches: &[Vec<Step<'_>>],
    ) {
        b.location = op.location();
        let selector = self.scalar(b, selector, op.operand(0).ty().element());
        let regions = branches.iter().map(|steps| {
            b.build_region(&[], |b, _| {
                self.steps(b, steps);
                scf::Yield::build(b, &[]);
            })
        });
        let regions: Vec<RegionId> = regions.collect();
        if op.is::<hlo::If>() {
            scf::If::build(b, selector, regions[0], regions[1]);
        } else if let Some((&last, others)) = regions.split_last() {
            let selector = arith::IndexCast::build(b, selector, Type::INDEX);
            scf::IndexSwitch::build(
                b,
                selector,
                &Vec::from_iter(0..others.len() as i64),
                last,
                others,
            );
        }
    }
}

fn items(op: Launch<'_>) -> Option<Extent> {
    op.definition().filter(|_| op.routine().is_none()).map(Kernel::range)
}
