//! Takes the tensors whose sizes change out of loops and branches.
//!
//! Such a tensor crosses in a cell, which is memory that grows to fit, and only the list of its
//! sizes goes through the op. It is put in last thing before it crosses and taken out first thing
//! after, so one cell for each position is enough. What a loop only appends to stays in its cell.

use downhaul_dialects::downhaul::{Measure, Pin, Put, SizeValues, Take, open_extents};
use downhaul_dialects::{stablehlo as hlo, tensor};
use downhaul_ir::{
    BlockId, Builder, Extent, Extents, Mapping, Module, OpId, Type, Uses, ValueId, Values,
};
use foldhash::{HashMap, HashSet};

use crate::analysis::is_control_flow;
use crate::build;

pub fn carry_in_cells(module: &mut Module, function: OpId) {
    let (function, mut is_needed) = (module.op(function), false);
    function.walk(&mut |op| {
        is_needed |= is_control_flow(op) && op.results().types().into_iter().any(is_loose)
    });
    if !is_needed {
        return;
    }
    let (mut cells, uses) = (Cells::default(), Uses::of(function));
    function.walk(&mut |op| match op.get::<Pin>() {
        Some(pin) => {
            let appended = appending(pin, &uses);
            let is_used = appended.is_none() && uses.count(pin.result()) > 0;
            if let Some(Appending { ops, cast, addition }) = appended {
                cells.replaced.extend(ops);
                cells.additions.insert(cast, (addition, pin.result().ty().count()));
            }
            cells.pins.entry(pin.operand().id).or_default().push((op.id, is_used));
        }
        None => cells.symbols.extend(open_extents(op).flat_map(Extent::symbols)),
    });
    let body = function.region(0).entry().id;
    cells.block(module, body, &[]);
}

#[derive(Default)]
struct Cells {
    count: i64,
    /// The pins of each value, and whether their tensors are used.
    pins: HashMap<ValueId, Vec<(OpId, bool)>>,
    /// Those that more than their pins mention.
    symbols: HashSet<&'static str>,
    /// What stands for each value that has a `?`, or that a pin gave.
    pinned: Mapping,
    replaced: HashSet<OpId>,
    /// For a value that a loop hands on: what it ends with, and how many elements are there already.
    additions: HashMap<ValueId, (ValueId, Extent)>,
}

/// The way of a carried tensor through a trip that only puts `addition` at its end.
struct Appending {
    ops: Vec<OpId>,
    cast: ValueId,
    addition: ValueId,
}

fn appending(pin: Pin<'_>, uses: &Uses) -> Option<Appending> {
    let (carry, body) = (pin.operand(), pin.block()?);
    let next = |value| uses.only_user(value).filter(|user| user.block() == Some(body));
    let reshape = next(pin.result()).filter(|user| user.is::<hlo::Reshape>());
    let old = reshape.map_or(pin.result(), |reshape| reshape.result(0));
    let join = next(old)?.get::<hlo::Concatenate>().filter(|join| join.operands().len() == 2)?;
    let cast = next(join.result()).filter(|user| user.is::<tensor::Cast>())?.result(0);
    let is_carried = body.parent()?.is::<hlo::While>()
        && body.arguments().ids.contains(&carry.id)
        && body.yielded().ids.get(carry.position()) == Some(&cast.id);
    let is_at_end = join.operand(0) == old
        && old.extents()[..join.dimension() as usize].iter().all(|&size| size == 1);
    let ops = reshape.into_iter().chain([*join]).map(|op| op.id).collect();
    let is_alone = uses.count(carry) == 1 && uses.count(cast) == 1 && uses.count(old) == 1;
    (is_carried && is_at_end && is_alone).then(|| Appending {
        ops,
        cast: cast.id,
        addition: join.operand(1).id,
    })
}

fn is_loose(ty: Type) -> bool {
    ty.is_tensor() && !ty.is_sized()
}

fn sizes_type(ty: Type) -> Type {
    Type::tensor(&[ty.rank() as i64], Type::I64)
}

impl Cells {
    /// `cells` has the cell of each argument and of each yielded value that needs one.
    fn block(&mut self, module: &mut Module, block: BlockId, cells: &[Option<i64>]) {
        let ops = module.take_ops(block);
        let passed = passed_on(module, &ops);
        let b = &mut Builder::new(module, block);
        self.take_all(b, &b.arguments(block), cells, &passed);
        for op in ops {
            b.location = b.op(op).location();
            let operands = b.op(op).operands().to_ids();
            if self.replaced.contains(&op) {
                continue;
            }
            if b.op(op).is::<tensor::Cast>() && is_loose(b.op(op).result(0).ty()) {
                let (cast, source) = (b.op(op).result(0).id, self.pinned.get(operands[0]));
                self.pinned.insert(cast, source);
                continue;
            }
            let results = b.results(op);
            let own = Vec::from_iter(results.iter().map(|&result| {
                (is_control_flow(b.op(op)) && is_loose(b.ty(result))).then(|| {
                    self.count += 1;
                    self.count - 1
                })
            }));
            let crossing = match b.op(op) {
                op if op.is::<hlo::While>() => &own[..],
                op if op.is::<hlo::Return>() && operands.len() == cells.len() => cells,
                _ => &[],
            };
            for (position, operand) in operands.into_iter().enumerate() {
                let addition = self.additions.get(&operand).copied();
                let mut operand = self.pinned.get(operand);
                if let Some(cell) =
                    crossing.get(position).copied().flatten().filter(|_| b.ty(operand).rank() > 0)
                {
                    let ty = b.ty(operand);
                    let put = addition.map_or(operand, |(addition, _)| self.pinned.get(addition));
                    Put::build(b, put, cell, addition.map(|(_, kept)| kept));
                    operand = SizeValues::build(b, Extents::of(ty.extents()), sizes_type(ty));
                }
                b.operands_mut(op)[position] = operand;
            }
            for inner in Vec::from_iter(b.op(op).regions().map(|region| region.entry().id)) {
                self.block(b, inner, &own);
            }
            b.append(block, op);
            self.take_all(b, &results, &own, &passed);
        }
    }

    /// Makes each of `values` that has a cell the list of its sizes, and does what its pins did.
    fn take_all(
        &mut self,
        b: &mut Builder<'_>,
        values: &[ValueId],
        cells: &[Option<i64>],
        passed: &HashSet<ValueId>,
    ) {
        for (&value, &cell) in values.iter().zip(cells) {
            let Some(cell) = cell else { continue };
            let loose = b.ty(value);
            b.set_type(value, sizes_type(loose));
            for (pin, is_used) in self.pins.remove(&value).unwrap_or_default() {
                let (old, ty) = (b.op(pin).result(0).id, b.op(pin).result(0).ty());
                self.measure(b, value, loose, ty);
                if is_used {
                    self.pinned.insert(old, Take::build(b, cell, ty));
                }
                self.replaced.insert(pin);
            }
            if passed.contains(&value) {
                let extent = |(axis, &extent): (usize, &Extent)| match extent {
                    Extent::UNKNOWN => Extent::symbol(&format!("cell${}.{axis}", b.ops_created())),
                    _ => extent,
                };
                let shape: Extents = loose.extents().iter().enumerate().map(extent).collect();
                self.symbols.extend(shape.iter().flat_map(|extent| extent.symbols()));
                let ty = Type::sized(&shape, loose.element());
                self.measure(b, value, loose, ty);
                self.pinned.insert(value, Take::build(b, cell, ty));
            }
        }
    }

    fn measure(&self, b: &mut Builder<'_>, sizes: ValueId, loose: Type, ty: Type) {
        let is_needed = |&axis: &usize| {
            let symbol =
                ty.extents()[axis].as_symbol().filter(|_| loose.extents()[axis] == Extent::UNKNOWN);
            symbol.is_some_and(|symbol| self.symbols.contains(symbol))
        };
        let axes = Vec::from_iter((0..ty.rank()).filter(is_needed));
        let scalars = axes.iter().map(|&axis| {
            let size = build::slice(b, sizes, &[(axis as i64).into()], &[(axis as i64 + 1).into()]);
            build::reshape(b, size, &[])
        });
        for (size, axis) in Values::from_iter(scalars).into_iter().zip(axes) {
            Measure::build(b, size, ty.extents()[axis], "a size that changes");
        }
    }
}

/// The values with a `?` that `ops` use in another way than to pin them.
fn passed_on(module: &Module, ops: &[OpId]) -> HashSet<ValueId> {
    let mut passed = HashSet::default();
    for &op in ops {
        module.op(op).walk(&mut |op| {
            let loose =
                op.operands().iter().filter(|operand| is_loose(operand.ty()) && !op.is::<Pin>());
            passed.extend(loose.map(|operand| operand.id));
        });
    }
    passed
}
