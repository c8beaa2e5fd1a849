//! Writes a placed function: dispatches on memory, inside `scf` control flow.

use downhaul_dialects::downhaul::{Buffer, Callees, Dispatch, Launch, Table};
use downhaul_dialects::kernel::Kernel;
use downhaul_dialects::stablehlo::{self as hlo, Pairs};
use downhaul_dialects::{arith, func, llvm, memref, scf};
use downhaul_ir::attr::{Array, AttrKind};
use downhaul_ir::{Builder, IdMap, Mapping, Module, Op, RegionId, Type, ValueId, Values};
use downhaul_runtime::Routine;

use super::{BufferId, Home, Loop, Placement, Step, arena};
use crate::ENTRY;
use crate::routines::Routines;

/// A larger copy goes to the library, which shares it among the threads.
pub const INLINE_COPY_BYTES: i64 = 128;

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
    let (inputs, mut routines) = ([llvm::ptr(); 2], Routines::beside(source));
    b.location = function.location();
    let body = b.build_region(&inputs, |b, arguments| {
        let scratch =
            memref::Alloca::build(b, &[], &[], Type::memref(&[most_pointers as i64], Type::I64));
        let (context, table, moved) = (arguments[0], arguments[1], IdMap::default());
        Emitter { plan, context, table, scratch, moved, routines: &mut routines }
            .steps(b, &plan.steps);
        func::Return::build(b, &[]);
    });
    routines.define(&mut b);
    b.location = function.location();
    table(&mut b, function, plan, arena_bytes);
    func::Func::build(&mut b, ENTRY, Type::function(&inputs, &[]), None, body);
    module
}

fn table(b: &mut Builder<'_>, function: func::Func<'_>, plan: &Placement<'_>, arena_bytes: i64) {
    let (inputs, results) = (function.inputs(), function.outputs());
    let table = Table::build(b, arena_bytes, Type::function(inputs, results));
    let handovers = arena::handovers(plan, inputs.len(), results.len());
    b.set_attr(table, "handovers", (!handovers.is_empty()).then(|| Pairs::write(&handovers)));
    let constants = &plan.constants;
    b.set_attr(table, "constants", (!constants.is_empty()).then(|| Array::write(constants)));
}

struct Emitter<'a, 'm> {
    plan: &'a Placement<'m>,
    context: ValueId,
    table: ValueId,
    scratch: ValueId,
    /// Where the alternating buffers of the enclosing loops are on this trip.
    moved: IdMap<BufferId, Option<ValueId>>,
    routines: &'a mut Routines,
}

impl Emitter<'_, '_> {
    fn steps(&mut self, b: &mut Builder<'_>, steps: &[Step<'_>]) {
        for step in steps {
            match step {
                Step::Launch { op, operands, results } => self.dispatch(b, *op, operands, results),
                Step::Copy { from, to } => {
                    let (bytes, ends) =
                        (self.plan.buffers[*from].bytes, self.all(b, &[*from, *to]));
                    self.copy(b, ends[0], ends[1], bytes);
                }
                Step::Loop(repeat) => self.repeat(b, repeat),
                Step::Branch { op, selector, branches } => self.branch(b, *op, *selector, branches),
            }
        }
    }

    fn dispatch(
        &self,
        b: &mut Builder<'_>,
        op: Launch<'_>,
        operands: &[BufferId],
        results: &[BufferId],
    ) {
        b.location = op.location();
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
            op.routine(),
            op.kernel(),
            op.definition().filter(|_| op.routine().is_none()).map(Kernel::range),
            op.grain(),
            None,
        );
        b.set_attr(dispatch, "slices", op.attr("slices").cloned());
    }

    /// A buffer as bytes.
    fn memory(&self, b: &mut Builder<'_>, buffer: BufferId) -> ValueId {
        let buffer = self.plan.resolve(buffer);
        let ty = Type::memref(&[self.plan.buffers[buffer].bytes], Type::I8);
        self.moved[buffer].unwrap_or_else(|| self.at_home(b, buffer, ty))
    }

    fn all(&self, b: &mut Builder<'_>, buffers: &[BufferId]) -> Values {
        buffers.iter().map(|&buffer| self.memory(b, buffer)).collect()
    }

    fn at_home(&self, b: &mut Builder<'_>, buffer: BufferId, ty: Type) -> ValueId {
        let (slot, offset) = match self.plan.buffers[buffer].home {
            Home::Slot(slot) => (slot, None),
            Home::Arena(offset) => (0, Some(offset)),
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

    fn copy(&mut self, b: &mut Builder<'_>, from: ValueId, to: ValueId, bytes: i64) {
        if bytes > INLINE_COPY_BYTES {
            let routine = self.routines.add(Routine::Copy { bytes: bytes as usize }, b.location);
            b.create(Dispatch::of_routine([self.context, self.scratch], &routine, &[from], &[to]));
        } else if bytes > 0 {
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
        let before = b.build_region(&types, |b, carried| {
            enter(self, carried);
            self.steps(b, &repeat.test);
            let goes_on = self.scalar(b, repeat.condition, Type::I1);
            scf::Condition::build(b, goes_on, carried);
        });
        let after = b.build_region(&types, |b, carried| {
            enter(self, carried);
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
