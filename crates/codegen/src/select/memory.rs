//! Loads and stores: of whole values, and of lanes that each have an address.

use downhaul_dialects::llvm::{Alloca, AtomicOrdering, GEP, Load, Memcpy, Prefetch, SExt, Store};
use downhaul_ir as ir;

use super::address::{step, stride};
use super::conditions::Condition;
use super::value::{Value, constant_lane, shape};
use super::{Reason, Selector};
use crate::code::{Address, Anchor, Constant, Kind};
use crate::machine::{Machine, Scattered};
use crate::shape::{Element, Op, Shape, Sign};

/// The most that a function may reserve on the stack.
const MOST_LOCAL_BYTES: u64 = 1 << 24;
const CACHE_LINE: u32 = 64;

/// Lane `n` lies at `base + indices[n] * scale`.
#[derive(Clone, Copy)]
struct Spread {
    base: Address,
    indices: Value,
    scale: u8,
    mask: Value,
}

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn local(&mut self, op: Alloca<'m>) -> Result<Value, Reason> {
        let (size, builder) = (stride(op.elem_type())?, self.machine.builder());
        let is_once = builder.function.flow.places[builder.current].header.is_none();
        let count = constant_lane(op.arraySize(), 0).filter(|_| is_once);
        let bytes = count
            .ok_or("it must have a constant size, outside any loop")?
            .saturating_mul(size.into());
        let (locals, alignment) =
            (&mut builder.function.locals, op.alignment().max(size.into()) as u64);
        if bytes.saturating_add(alignment + u64::from(locals.bytes)) > MOST_LOCAL_BYTES
            || alignment > 4096
        {
            return Err(
                "the function's locals take more than 16 MiB, or align to more than a page",
            );
        }
        let natural = (bytes as u32).next_power_of_two().min(CACHE_LINE);
        let offset = locals.reserve(bytes as u32, natural.max(alignment as u32));
        let reg = builder.constant(Kind::INTEGER, Constant::Local(offset as i32));
        Ok(self.single(Shape::I64, reg))
    }

    pub(super) fn reserve(&mut self, bytes: u32) -> Address {
        let alignment = bytes.next_power_of_two().min(CACHE_LINE);
        let offset = self.machine.builder().function.locals.reserve(bytes, alignment);
        Address::anchored(Anchor::Locals, offset as i32)
    }

    pub(super) fn read(&mut self, op: Load<'m>) -> Result<Value, Reason> {
        let shape = storable(op.res(), op.volatile_(), op.ordering())?;
        let address = self.address(op.addr());
        let value = self.load(shape, address);
        if shape.is_vector {
            self.loaded.insert(value.first, address);
        }
        Ok(value)
    }

    pub(super) fn write(&mut self, op: Store<'m>) -> Result<(), Reason> {
        storable(op.value(), op.volatile_(), op.ordering())?;
        let (value, address) = (self.value(op.value()), self.address(op.addr()));
        self.store(value, address);
        Ok(())
    }

    pub(super) fn copy(&mut self, op: Memcpy<'m>) {
        /// A longer copy is left to the C library.
        const MOST_MOVES: u32 = 8;
        let ([.., length], widest) = (self.operands::<3>(*op), self.machine.vector_bytes());
        let Some(bytes) = length.uniform.filter(|&bytes| bytes <= (MOST_MOVES * widest).into())
        else {
            let length = self.resize(length, Element::Int(64), Sign::Unsigned);
            let arguments = [self.value(op.dst()), self.value(op.src()), length];
            let (arguments, memcpy) = (arguments.map(|x| self.part(x, 0)), self.symbol("memcpy"));
            self.machine.call(memcpy, &arguments, None);
            return;
        };
        let (to, from, bytes) = (self.address(op.dst()), self.address(op.src()), bytes as u32);
        let step = widest.min(1 << bytes.max(1).ilog2());
        let shape = match step {
            ..=8 => Shape::scalar(Element::Int(8 * step)),
            _ => Shape::vector(Element::Int(32), step / 4),
        };
        // The last move overlaps the one before it.
        for offset in
            (0..bytes).step_by(step as usize).map(|offset| offset.min(bytes - step) as i32)
        {
            let piece = self.load(shape, from.plus(offset));
            self.store(piece, to.plus(offset));
        }
    }

    pub(super) fn prefetch(&mut self, op: Prefetch<'m>) {
        let address = self.address(op.addr());
        self.machine.prefetch(address);
    }

    pub(super) fn load(&mut self, shape: Shape, address: Address) -> Value {
        let at = |lane: u32| address.plus((lane * shape.element.bytes()) as i32);
        let mut value = self.build(shape, |s, part, first| s.machine.load(part, at(first)));
        let step = self.part_lanes(shape);
        if shape.lanes > step && !shape.lanes.is_multiple_of(step) {
            value.tail = Some(self.machine.load(shape.with_lanes(step), at(shape.lanes - step)));
        }
        value
    }

    pub(super) fn store(&mut self, value: Value, address: Address) {
        let value = self.resize_if_narrow(value);
        for first in (0..value.shape.lanes).step_by(self.part_lanes(value.shape) as usize) {
            let (shape, part) = (self.part_shape(value.shape, first), self.part(value, first));
            self.machine.store(shape, address.plus((first * shape.element.bytes()) as i32), part);
        }
    }

    /// Memory has zeros in the spare bits.
    fn resize_if_narrow(&mut self, value: Value) -> Value {
        let element = value.shape.element;
        if element.is_whole() {
            value
        } else {
            self.resize(value, element.container(), Sign::Unsigned)
        }
    }

    /// The same bytes, in other lanes.
    pub(super) fn recut(&mut self, value: Value, shape: Shape) -> Result<Value, Reason> {
        if !value.shape.element.is_whole() || !shape.element.is_whole() {
            return Err("it changes the number of lanes only among whole bytes");
        }
        let scratch = self.reserve(shape.bytes());
        self.store(value, scratch);
        Ok(self.load(shape, scratch))
    }

    pub(super) fn gather(&mut self, op: ir::Op<'m>) -> Result<Value, Reason> {
        let shape = storable(op.result(0), false, AtomicOrdering::NotAtomic)?;
        let spread = self.spread(op.operand(0), op.operand(1), shape);
        let others = match op.operands().iter().nth(2).filter(|_| spread.mask.uniform != Some(1)) {
            Some(others) => self.value(others),
            None => self.uniform(shape, 0),
        };
        if self.machine.scatters(shape) {
            let gathered = self.try_build(
                shape,
                self.part_lanes(spread.indices.shape),
                &mut |s, piece, first| {
                    let (access, others) =
                        (s.piece(spread, piece, first), s.slice(others, first, piece.lanes));
                    Some(s.machine.gather(access, others))
                },
            );
            return Ok(gathered.expect("every part was made"));
        }
        let scalar = Shape::scalar(shape.element);
        let gathered = self.assemble(shape, &mut |s, lane| {
            let address = s.lane_address(spread, lane);
            Some(s.load(scalar, address))
        });
        Ok(self.select(Condition::Is(spread.mask), gathered, others))
    }

    pub(super) fn scatter(&mut self, op: ir::Op<'m>) -> Result<(), Reason> {
        let shape = storable(op.operand(0), false, AtomicOrdering::NotAtomic)?;
        let (value, spread) =
            (self.value(op.operand(0)), self.spread(op.operand(1), op.operand(2), shape));
        if self.machine.scatters(shape) {
            let step = self.part_lanes(shape).min(self.part_lanes(spread.indices.shape));
            for first in (0..shape.lanes).step_by(step as usize) {
                let piece = shape.with_lanes(step.min(shape.lanes - first));
                let (access, part) =
                    (self.piece(spread, piece, first), self.slice(value, first, piece.lanes));
                self.machine.scatter(access, part);
            }
            return Ok(());
        }
        // A store may overwrite the vectors that later lanes would be read from again.
        self.loaded.clear();
        for lane in 0..shape.lanes {
            let (scalar, address) = (self.lane(value, lane), self.lane_address(spread, lane));
            self.store(scalar, address);
        }
        Ok(())
    }

    /// Of a vector of pointers, or of consecutive lanes from one.
    fn spread(&mut self, pointers: ir::Value<'m>, mask: ir::Value<'m>, data: Shape) -> Spread {
        let mask = self.value(mask);
        let (base, indices, scale) = match pointers.producer::<GEP>().map(|op| (op, step(op).1)) {
            _ if !pointers.ty().is_vector() => {
                let indices = self.constants(data.of(Element::Int(32)), u64::from);
                (self.value(pointers), indices, data.element.bytes().into())
            }
            Some((op, scale @ ..=8)) => {
                let indices = op.dynamicIndices().at(0);
                let indices = self.value(indices.producer::<SExt>().map_or(indices, SExt::arg));
                let bits = if indices.shape.element.bits() <= 32 { 32 } else { 64 };
                (
                    self.value(op.base()),
                    self.resize(indices, Element::Int(bits), Sign::Signed),
                    scale,
                )
            }
            _ => (self.uniform(Shape::I64, 0), self.value(pointers), 1),
        };
        Spread { base: Address::of(self.part(base, 0)), indices, scale: scale as u8, mask }
    }

    fn piece(&mut self, spread: Spread, shape: Shape, first: u32) -> Scattered {
        let mask_shape = shape.mask();
        let mut mask = self.machine.constant(mask_shape, &[1]);
        if spread.mask.uniform != Some(1) {
            let given = self.plain(spread.mask);
            let given = self.regrained(given, shape.element.bytes());
            let both = [mask, self.slice(given, first, shape.lanes)];
            mask =
                self.machine.lanewise(Op::And, mask_shape, &both).expect("masks have all of logic");
        }
        let index = self.slice(spread.indices, first, shape.lanes);
        let indices = spread.indices.shape.with_lanes(shape.lanes);
        Scattered { shape, indices, address: spread.base.indexed(index, spread.scale), mask }
    }

    /// A lane that is masked off goes to a place on the stack.
    fn lane_address(&mut self, spread: Spread, lane: u32) -> Address {
        let index = self.lane(spread.indices, lane);
        let index = self.resize(index, Element::Int(64), Sign::Signed);
        let address = spread.base.indexed(self.part(index, 0), spread.scale);
        if spread.mask.uniform == Some(1) {
            return address;
        }
        let [own, harmless] = [address, self.reserve(8)].map(|address| {
            let reg = self.machine.locate(address);
            self.single(Shape::I64, reg)
        });
        let is_on = self.lane(spread.mask, lane);
        let chosen = self.select(Condition::Is(is_on), own, harmless);
        Address::of(self.part(chosen, 0))
    }
}

fn storable(
    value: ir::Value<'_>,
    is_volatile: bool,
    ordering: AtomicOrdering,
) -> Result<Shape, Reason> {
    let shape = shape(value);
    stride(value.ty())?;
    if shape.element.bits().div_ceil(8) != shape.element.bytes() {
        return Err("an integer in memory must take 1, 2, 4 or 8 bytes");
    }
    let is_plain = !is_volatile && ordering == AtomicOrdering::NotAtomic;
    is_plain.then_some(shape).ok_or("it has no volatile or atomic accesses")
}
