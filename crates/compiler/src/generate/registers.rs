//! Keeps the scalars of a loop in registers, once its kernels have been written into it.
//!
//! `place` always names a buffer by the same address and length, and what else lies at that address
//! never holds the same value. So a buffer of one element is a variable, if a loop only loads, stores
//! and copies it. It is loaded before the loop and stored after it, and in between `scf` carries it.

use std::iter;

use downhaul_dialects::downhaul::{Buffer, Dispatch, Part};
use downhaul_dialects::{arith, memref, scf};
use downhaul_ir::{
    Block, BlockId, Builder, Mapping, Module, Op, OpId, OpState, RegionId, Type, Value, ValueId,
    Values,
};
use foldhash::{HashMap, HashSet};

use super::ARENA_SLOT;
use crate::Optimization;

pub const SCALARS_IN_REGISTERS: Optimization = Optimization {
    name: "scalars-in-registers",
    summary: "Keep the scalars of a loop that makes no calls out of memory",
};

/// A bit for each variable.
type Set = u128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Home {
    slot: i64,
    offset: Option<i64>,
    bytes: i64,
}

/// What some ops do to the variables.
#[derive(Clone, Copy, Default)]
struct Effects {
    /// Those that may be read before they are written.
    reads: Set,
    may_write: Set,
    must_write: Set,
}

struct Promoter {
    table: ValueId,
    variables: Vec<Home>,
    effects: HashMap<OpId, Effects>,
    mapping: Mapping,
    /// The block of the loop, and what has been loaded there.
    outside: BlockId,
    initial: Vec<Option<ValueId>>,
}

/// The number of a variable, and the type in which it is carried.
type Typed = (usize, Type);

/// The value of each variable, unless it is still the initial one.
type State = Vec<Option<ValueId>>;

pub fn keep_in_registers(module: &mut Module, entry: OpId) {
    let mut mentions = HashMap::default();
    count_mentions(module.op(entry), 1, &mut mentions);
    let body = module.op(entry).region(0).entry();
    let (block, table) = (body.id, body.arguments().ids[1]);
    promote_loops(module, block, table, &mentions);
}

fn count_mentions(op: Op<'_>, each: i64, mentions: &mut HashMap<Home, i64>) {
    op.walk(&mut |op| {
        if let Some(home) = op.get::<Buffer>().and_then(|op| home_of(op.memory())) {
            *mentions.entry(home).or_default() += each;
        }
    });
}

/// A call would send every register to the stack, so only loops that make none gain.
fn promote_loops(
    module: &mut Module,
    block: BlockId,
    table: ValueId,
    mentions: &HashMap<Home, i64>,
) {
    for id in module.take_ops(block) {
        let (op, mut has_call) = (module.op(id), false);
        op.walk(&mut |op| has_call |= op.is::<Dispatch>());
        // Results would be the buffers that take turns, and other ops would use them.
        if op.is::<scf::While>() && !has_call && op.results().is_empty() {
            let mut elsewhere = mentions.clone();
            count_mentions(op, -1, &mut elsewhere);
            let (variables, (effects, mapping)) = (variables(op), Default::default());
            let initial = vec![None; variables.len()];
            let promoter = Promoter { table, variables, effects, mapping, outside: block, initial };
            promoter.promote(&mut Builder::new(module, block), id, &elsewhere);
            continue;
        }
        for inner in Vec::from_iter(blocks(op).map(|block| block.id)) {
            promote_loops(module, inner, table, mentions);
        }
        module.append(block, id);
    }
}

fn blocks(op: Op<'_>) -> impl Iterator<Item = Block<'_>> {
    op.regions().flat_map(|region| region.blocks())
}

fn bytes(ty: Type) -> Option<i64> {
    Some(ty.element_count().unwrap_or(1) * i64::from(ty.element().bits()?) / 8)
}

/// That of a buffer which is no larger than a scalar.
fn home_of(memory: Value<'_>) -> Option<Home> {
    if let Some(part) = memory.producer::<Part>() {
        return home_of(part.whole());
    }
    let buffer = memory.producer::<Buffer>()?;
    let bytes = bytes(memory.ty()).filter(|bytes| [1, 2, 4, 8].contains(bytes))?;
    Some(Home { slot: buffer.slot(), offset: buffer.offset(), bytes })
}

/// The buffers that a loop only ever takes whole.
fn variables(repeat: Op<'_>) -> Vec<Home> {
    let (mut found, mut excluded) = (Vec::new(), HashSet::default());
    repeat.walk(&mut |op| {
        for memory in op.operands() {
            let Some(home) = home_of(memory) else { continue };
            let taken = match () {
                () if is_access(op) => bytes(memory.ty().element()),
                () if op.is::<Part>() || op.is::<memref::Copy>() => bytes(memory.ty()),
                () => None,
            };
            if taken != Some(home.bytes) {
                excluded.insert(home);
            } else if !found.contains(&home) {
                found.push(home);
            }
        }
    });
    found.retain(|home| !excluded.contains(home));
    found.truncate(Set::BITS as usize);
    found
}

fn is_access(op: Op<'_>) -> bool {
    op.is::<memref::Load>() || op.is::<memref::Store>()
}

fn members(set: Set) -> impl Iterator<Item = usize> {
    (0..Set::BITS as usize).filter(move |number| set >> number & 1 != 0)
}

fn is_loop(op: Op<'_>) -> bool {
    op.is::<scf::While>() || op.is::<scf::For>()
}

impl Effects {
    fn then(self, later: Self) -> Self {
        Self {
            reads: self.reads | later.reads & !self.must_write,
            may_write: self.may_write | later.may_write,
            must_write: self.must_write | later.must_write,
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            reads: self.reads | other.reads,
            may_write: self.may_write | other.may_write,
            must_write: self.must_write & other.must_write,
        }
    }
}

impl Promoter {
    fn promote(mut self, b: &mut Builder<'_>, repeat: OpId, elsewhere: &HashMap<Home, i64>) {
        let is_seen = |home: &Home| home.slot != ARENA_SLOT || elsewhere[home] > 0;
        let seen = self.variables.iter().enumerate().filter(|(_, home)| is_seen(home));
        let seen = seen.fold(0, |set: Set, (number, _)| set | 1 << number);
        let (written, mut state) = (self.survey(b.op(repeat)).may_write, self.initial.clone());
        self.op(b, repeat, seen, &mut state);
        for number in members(written & seen) {
            let value = state[number].expect("the loop has yielded it");
            let memory = self.memory(b, number, b.ty(value));
            memref::Store::build(b, value, memory, &[]);
        }
    }

    /// The memory that an op reads and that which it writes.
    fn ends(op: Op<'_>) -> [Option<Value<'_>>; 2] {
        match () {
            () if op.is::<memref::Load>() => [Some(op.operand(0)), None],
            () if op.is::<memref::Store>() => [None, Some(op.operand(1))],
            () if op.is::<memref::Copy>() => [Some(op.operand(0)), Some(op.operand(1))],
            () => [None, None],
        }
    }

    /// The same, as far as they are variables.
    fn accessed(&self, op: Op<'_>) -> [Option<usize>; 2] {
        Self::ends(op).map(|memory| {
            let home = home_of(memory?)?;
            self.variables.iter().position(|&variable| variable == home)
        })
    }

    fn survey(&mut self, op: Op<'_>) -> Effects {
        let [reads, writes] =
            self.accessed(op).map(|number| number.map_or(0, |number| 1 << number));
        let regions = op.regions().map(|region| {
            let ops = region.blocks().flat_map(Block::ops);
            ops.fold(Effects::default(), |effects, op| effects.then(self.survey(op)))
        });
        let effects = match regions.reduce(Effects::or) {
            Some(effects) if is_loop(op) => effects.or(Effects::default()),
            Some(effects) => effects,
            None => Effects { reads, may_write: writes, must_write: writes },
        };
        self.effects.insert(op.id, effects);
        effects
    }

    /// Writes an op again. `live` are the variables that may be read after it.
    fn op(&mut self, b: &mut Builder<'_>, id: OpId, live: Set, state: &mut State) {
        let op = b.op(id);
        let (location, [source, target]) = (op.location(), self.accessed(op));
        let (operands, result) = (self.mapping.get_all(op.operands().ids), op.results().to_ids());
        let (has_regions, is_copy) = (op.regions().len() > 0, op.is::<memref::Copy>());
        b.location = location;
        let as_scalar =
            |b: &mut Builder<'_>, memory, ty| Part::build(b, memory, 0, Type::memref(&[], ty));
        match (source, target) {
            (None, None) if has_regions => self.control(b, id, live, state),
            (None, None) => {
                let block = if self.is_invariant(b.op(id)) { self.outside } else { b.block };
                Builder::new(b, block).duplicate(id, &mut self.mapping);
            }
            (Some(source), None) if !is_copy => {
                let value = self.read(b, source, state, b.ty(result[0]));
                self.mapping.insert(result[0], value);
            }
            (None, Some(target)) if !is_copy => state[target] = Some(operands[0]),
            (None, Some(target)) => {
                let memory = as_scalar(b, operands[0], self.current_type(b, target, state));
                state[target] = Some(memref::Load::build(b, memory, &[]));
            }
            (Some(source), _) => {
                let ty = self.current_type(b, source, state);
                let value = self.read(b, source, state, ty);
                if let Some(target) = target {
                    state[target] = Some(value);
                } else {
                    let memory = as_scalar(b, operands[1], ty);
                    memref::Store::build(b, value, memory, &[]);
                }
            }
        }
    }

    /// Whether an op computes one scalar for all trips. A division may trap, so it waits for its turn.
    fn is_invariant(&self, op: Op<'_>) -> bool {
        let divisions =
            [arith::DivSI::DEF, arith::DivUI::DEF, arith::RemSI::DEF, arith::RemUI::DEF];
        let is_outside = |value: Value<'_>| {
            op.module
                .value(self.mapping.get(value.id))
                .block()
                .is_some_and(|block| block.id == self.outside)
        };
        op.is_pure()
            && !divisions.contains(&op.def())
            && op.results().iter().all(|result| result.ty() == result.ty().element())
            && op.operands().iter().all(is_outside)
    }

    /// A loop or a branch also yields the variables that it writes, if they are read later.
    fn control(&mut self, b: &mut Builder<'_>, id: OpId, live: Set, state: &mut State) {
        let (op, effects) = (b.op(id), self.effects[&id]);
        let (repeats, location, results) = (is_loop(op), op.location(), op.results().to_ids());
        let mut rebuilt = OpState::like(op, &self.mapping.get_all(op.operands().ids));
        let regions =
            Vec::from_iter(op.regions().map(|region| region.blocks().next().map(|block| block.id)));
        let live = live | if repeats { effects.reads } else { 0 };
        let yielded = self.typed(b, id, effects.may_write & live, state);
        let carried = if repeats { &yielded[..] } else { &[] };
        rebuilt.operands.extend(self.read_all(b, carried, state));
        for block in regions {
            rebuilt.regions.push(self.region(b, block, [carried, &yielded], live, state.clone()));
        }
        let types = [&b.types(&results)[..], &types_of(&yielded)].concat();
        b.location = location;
        let rebuilt = b.create(rebuilt.with_results(&types));
        let values = b.results(rebuilt);
        self.bind(&results, &yielded, &values, state);
    }

    fn region(
        &mut self,
        b: &mut Builder<'_>,
        block: Option<BlockId>,
        [carried, yielded]: [&[Typed]; 2],
        live: Set,
        mut state: State,
    ) -> RegionId {
        let Some(block) = block else {
            return b.build_region(&[], |b, _| {
                let values = self.read_all(b, yielded, &state);
                scf::Yield::build(b, &values);
            });
        };
        let (arguments, ops) =
            (b.arguments(block), Vec::from_iter(b.block(block).ops().map(|op| op.id)));
        let (&terminator, body) = ops.split_last().expect("a block of `scf` has a terminator");
        let before = |&live: &Set, op| {
            let Effects { reads, must_write, .. } = self.effects[op];
            reads | live & !must_write
        };
        let mut later = body.iter().rev();
        let mut lives =
            Vec::from_iter(iter::successors(Some(live), |live| Some(before(live, later.next()?))));
        lives.pop();
        b.build_region(&[&b.types(&arguments)[..], &types_of(carried)].concat(), |b, values| {
            self.bind(&arguments, carried, values, &mut state);
            for (&op, &live) in body.iter().zip(lives.iter().rev()) {
                self.op(b, op, live, &mut state);
            }
            let mut operands = self.mapping.get_all(b.op(terminator).operands().ids);
            operands.extend(self.read_all(b, yielded, &state));
            let terminator = OpState::like(b.op(terminator), &operands);
            b.create(terminator);
        })
    }

    /// The first of `values` stand for `old` ones, and the rest are those of some variables.
    fn bind(
        &mut self,
        old: &[ValueId],
        variables: &[Typed],
        values: &[ValueId],
        state: &mut State,
    ) {
        let (own, added) = values.split_at(old.len());
        self.mapping.insert_all(old, own);
        variables.iter().zip(added).for_each(|(&(number, _), &value)| state[number] = Some(value));
    }

    /// Each variable with a type that it has within an op, so that it stays in one kind of register.
    fn typed(&self, b: &Builder<'_>, within: OpId, set: Set, state: &State) -> Vec<Typed> {
        let mut types = vec![None; self.variables.len()];
        b.op(within).walk(&mut |op| {
            for (number, memory) in self.accessed(op).into_iter().zip(Self::ends(op)) {
                if let Some((number, memory)) = number.zip(memory).filter(|_| is_access(op)) {
                    types[number].get_or_insert(memory.ty().element());
                }
            }
        });
        let ty =
            |number: usize| types[number].unwrap_or_else(|| self.current_type(b, number, state));
        members(set).map(|number| (number, ty(number))).collect()
    }

    fn current_type(&self, b: &Builder<'_>, number: usize, state: &State) -> Type {
        let value = state[number].or(self.initial[number]);
        value.map_or(Type::int(8 * self.variables[number].bytes as u32), |value| b.ty(value))
    }

    fn read_all(&mut self, b: &mut Builder<'_>, variables: &[Typed], state: &State) -> Values {
        variables.iter().map(|&(number, ty)| self.read(b, number, state, ty)).collect()
    }

    fn read(&mut self, b: &mut Builder<'_>, number: usize, state: &State, ty: Type) -> ValueId {
        let value = state[number].or(self.initial[number]).unwrap_or_else(|| {
            let mut b = Builder::new(b, self.outside);
            let memory = self.memory(&mut b, number, ty);
            *self.initial[number].insert(memref::Load::build(&mut b, memory, &[]))
        });
        if b.ty(value) == ty { value } else { arith::Bitcast::build(b, value, ty) }
    }

    fn memory(&self, b: &mut Builder<'_>, number: usize, ty: Type) -> ValueId {
        let Home { slot, offset, .. } = self.variables[number];
        Buffer::build(b, self.table, slot, offset, Type::memref(&[], ty))
    }
}

fn types_of(variables: &[Typed]) -> Vec<Type> {
    variables.iter().map(|variable| variable.1).collect()
}
