//! The function that `place` writes: dispatches on memory, inside `scf` control flow.
//!
//! It is held to the few forms that `place` uses, and in those every access can be traced to a slot
//! of the table. Each must lie inside it, be aligned, and not change an input or a constant. What an
//! op writes overlaps nothing else that it uses, except that a kernel may work in place.

use downhaul_dialects::downhaul::{Buffer, Callees, Dispatch, Poll, Table};
use downhaul_dialects::func::{self, Func};
use downhaul_dialects::routine::{self, Operand};
use downhaul_dialects::{arith, llvm, memref, scf};
use downhaul_ir::{Block, Check, Op, OpId, Type, Value, ValueId, ValueList, require};
use foldhash::HashMap;

use super::memory::{self, Memory, Place};
use super::{Verdict, refusal};
use crate::ENTRY;

/// So many pointers always fit on the stack.
const SPARE_POINTERS: usize = 1 << 12;

pub fn check(function: Func<'_>, table: Table<'_>) -> Verdict {
    let is_entry = function.sym_name() == ENTRY
        && function.inputs() == [llvm::ptr(); 2]
        && function.outputs().is_empty()
        && function.body().blocks().len() == 1
        && function.attrs().len() == 2;
    require!(is_entry, "it is not a plain @{ENTRY} that takes two pointers")
        .map_err(|problem| refusal(*function, problem))?;
    // Where open sizes lead cannot be traced, so only the command line runs such a function.
    if !table.sizes().is_empty() {
        return Ok(());
    }
    let mut most_pointers = SPARE_POINTERS;
    function.walk(&mut |op| most_pointers = most_pointers.max(op.operands().len()));
    let body = function.body().entry();
    let mut checker = Checker {
        body,
        most_pointers: most_pointers as i64,
        slots: memory::slots(table),
        known: HashMap::default(),
        borrowed: Vec::new(),
        users: HashMap::default(),
    };
    checker.block(body)?;
    let mut handovers = table.handovers().iter();
    let verdict = handovers.try_for_each(|&pair| checker.handover(table, pair));
    verdict.map_err(|problem| refusal(*table, problem))
}

struct Checker<'m> {
    body: Block<'m>,
    most_pointers: i64,
    slots: Vec<Memory>,
    known: HashMap<ValueId, Memory>,
    /// By the loops around the current op.
    borrowed: Vec<Place>,
    /// The first and the last op that uses each slot.
    users: HashMap<i64, [OpId; 2]>,
}

impl<'m> Checker<'m> {
    fn block(&mut self, block: Block<'m>) -> Verdict {
        block.ops().try_for_each(|op| {
            let outside = self.borrowed.len();
            self.op(op).map_err(|problem| refusal(op, problem))?;
            op.regions()
                .flat_map(|region| region.blocks())
                .try_for_each(|block| self.block(block))?;
            self.borrowed.truncate(outside);
            Ok(())
        })
    }

    fn op(&mut self, op: Op<'m>) -> Check {
        let [context, table] = [0, 1].map(|position| self.body.arguments().at(position));
        if let Some(buffer) = op.get::<Buffer>() {
            require!(buffer.table() == table, "it does not read the function's table")?;
            self.known.insert(buffer.memory().id, Memory::of(buffer, &self.slots)?);
            return Ok(());
        }
        if let Some(poll) = op.get::<Poll>() {
            return require!(poll.context() == context, "it does not read the function's context");
        }
        if let Some(dispatch) = op.get::<Dispatch>() {
            require!(dispatch.sizes().is_empty(), "the table has no sizes")?;
            require!(dispatch.context() == context, "it does not pass the function's context on")?;
            let room = dispatch.table().producer::<memref::Alloca>();
            require!(room.is_some(), "its table is not a `memref.alloca`")?;
            return self.dispatch(dispatch);
        }
        // What an attribute promises, such as an alignment, nothing here checks.
        let needed = ["operandSegmentSizes", "cases", "value"];
        let promise = op.attrs().iter().find(|attr| !needed.contains(&attr.name));
        require!(
            promise.is_none(),
            "it has the attribute `{}`",
            promise.map_or("", |attr| attr.name)
        )?;
        if op.is::<memref::Alloca>() {
            let (ty, is_first) = (op.result(0).ty(), self.body.ops().next() == Some(op));
            let fits = ty.element_count().is_some_and(|count| count <= self.most_pointers);
            let is_table = is_first && fits && ty == Type::memref(ty.shape(), Type::I64);
            require!(is_table, "it is not a small table of pointers at the function's start")
        } else if let Some(load) = op.get::<memref::Load>() {
            require!(load.indices().is_empty(), "it has an index")?;
            let size = load.result().ty().bits().unwrap_or(8) / 8;
            self.memory(op, load.memref())?.check_alignment(size.into())
        } else if let Some(copy) = op.get::<memref::Copy>() {
            let (from, to) = (self.memory(op, copy.source())?, self.memory(op, copy.target())?);
            require!(copy.target().ty().element() == Type::I8, "it does not copy bytes")?;
            check_writes(&[to], &[from], 0)
        } else if let Some(repeat) = op.get() {
            self.repeat(repeat)
        } else {
            check_scalar_op(op)
        }
    }

    fn memory(&mut self, user: Op<'_>, value: Value<'_>) -> Result<Memory, String> {
        let memory = self.known.get(&value.id).ok_or("its memory is not from the table")?;
        let is_borrowed = self.borrowed.iter().any(|place| place.overlaps(&memory.place));
        require!(!is_borrowed, "it names memory that a loop around it carries")?;
        if let Some(slot) = memory.place.slot() {
            self.users.entry(slot).or_insert([user.id; 2])[1] = user.id;
        }
        Ok(memory.clone())
    }

    fn dispatch(&mut self, op: Dispatch<'_>) -> Check {
        let callees = Callees::of(*op);
        let alignments =
            |all: &[Operand]| Vec::from_iter(all.iter().map(|operand| operand.element_bytes()));
        let of_tensors = |types: &[Type]| {
            alignments(&Vec::from_iter(types.iter().copied().filter_map(Operand::whole)))
        };
        let mut aligned = |values: ValueList<'_>, alignments: Vec<i64>| {
            let memories = values.iter().zip(alignments).map(|(value, alignment)| {
                let memory = self.memory(*op, value)?;
                memory.check_alignment(alignment).map(|()| memory)
            });
            memories.collect::<Result<Vec<Memory>, String>>()
        };
        let inputs = aligned(op.inputs(), alignments(&callees.routine.inputs))?;
        let starts =
            aligned(op.starts(), op.starts().iter().map(|start| start.shape()[0]).collect())?;
        let outputs = aligned(op.outputs(), alignments(&callees.routine.outputs))?;
        let arguments = aligned(op.arguments(), of_tensors(&callees.arguments))?;
        let results = aligned(op.kernel_outputs(), of_tensors(&callees.results))?;
        let in_place = if outputs.is_empty() { arguments.len() } else { 0 };
        check_writes(&[outputs, results].concat(), &[arguments, inputs, starts].concat(), in_place)
    }

    /// A loop's memory comes first and in pairs, which its body returns exchanged.
    fn repeat(&mut self, op: scf::While<'m>) -> Check {
        let (before, after) = (op.before().entry(), op.after().entry());
        let count = op.inits().iter().take_while(|init| init.ty().is_memref()).count();
        let carried = |values: ValueList<'m>| values.ids.get(..count).unwrap_or_default();
        let tested = before.yielded().ids.get(1..).and_then(|passed| passed.get(..count));
        let mut exchanged = carried(after.arguments()).to_vec();
        exchanged.chunks_exact_mut(2).for_each(|pair| pair.swap(0, 1));
        let alternates = count.is_multiple_of(2)
            && tested == Some(carried(before.arguments()))
            && carried(after.yielded()) == exchanged;
        require!(alternates, "it does not carry its memory in pairs that trade places")?;
        let mut scalars = op.inits().iter().skip(count).chain(op.outputs().iter().skip(count));
        require!(scalars.all(is_scalar), "it carries more than memory and integers")?;

        let inits = op.inits().iter().take(count).map(|init| self.memory(*op, init));
        let inits = inits.collect::<Result<Vec<Memory>, String>>()?;
        check_writes(&inits, &[], 0)?;
        for block in [before, after] {
            for (number, &value) in carried(block.arguments()).iter().enumerate() {
                let alignment = inits[number].alignment.min(inits[number ^ 1].alignment);
                let place = Place::Carried(value);
                self.known.insert(value, Memory { place, alignment, is_writable: true });
            }
        }
        self.borrowed.extend(inits.into_iter().map(|init| init.place));
        Ok(())
    }

    /// The two can be the same memory if a copy, which the library then skips, is the last use of
    /// the input and the first of the result.
    fn handover(&self, table: Table<'m>, [input, result]: [i64; 2]) -> Check {
        let slots = [1 + input, 1 + table.inputs().len() as i64 + result];
        let [from, to] = slots.map(|slot| self.users.get(&slot));
        let meeting = from.zip(to).filter(|(from, to)| from[1] == to[0]).map(|(from, _)| from[1]);
        let copy = meeting.and_then(|op| table.module.op(op).get::<Dispatch>()).filter(|op| {
            let routine = op.routine().and_then(|name| op.symbol(name));
            let ends = op.inputs().iter().chain(op.outputs()).map(|end| &self.known[&end.id].place);
            routine.is_some_and(Op::is::<routine::Copy>)
                && op.block() == Some(self.body)
                && ends.eq(slots.map(|slot| &self.slots[slot as usize].place))
        });
        require!(copy.is_some(), "input {input} is in use while result {result} is")
    }
}

/// Each of the first `in_place` of `read` may be exactly one of `written`.
fn check_writes(written: &[Memory], read: &[Memory], in_place: usize) -> Check {
    written.iter().enumerate().try_for_each(|(number, memory)| {
        memory.check_writable()?;
        let (reusable, others) = read.split_at(in_place);
        let reusable = reusable.iter().filter(|other| other.place != memory.place);
        let mut others = written[..number].iter().chain(others).chain(reusable);
        let overlaps = others.any(|other| other.place.overlaps(&memory.place));
        require!(!overlaps, "what it writes overlaps another of its operands")
    })
}

fn check_scalar_op(op: Op<'_>) -> Check {
    let known = [
        arith::Constant::DEF,
        arith::TruncI::DEF,
        arith::XOrI::DEF,
        arith::IndexCast::DEF,
        scf::If::DEF,
        scf::IndexSwitch::DEF,
        scf::Condition::DEF,
        scf::Yield::DEF,
        func::Return::DEF,
    ];
    require!(known.contains(&op.def()), "a placed function computes only in dispatches")?;
    require!(op.results().iter().all(is_scalar), "it gives more than integers")
}

fn is_scalar(value: Value<'_>) -> bool {
    [Type::I1, Type::I8, Type::I32, Type::I64, Type::INDEX].contains(&value.ty())
}
