//! A value of the llvm dialect, as the registers that hold it.
//!
//! A vector is cut into parts that have as many lanes as a register has `f32`, or half as many for
//! elements of 8 bytes. So most conversions take one part to one part. The last may be shorter.

use downhaul_dialects::llvm::{self, AddressOf, Constant, GEP, InsertElement, Poison, Undef};
use downhaul_ir::{self as ir, Attr, Type};
use downhaul_tensor::FloatFormat;
use smallvec::SmallVec;

use super::truths::TruthId;
use super::{Reason, Selector};
use crate::code::{self, Kind, Reg};
use crate::machine::Machine;
use crate::shape::{Element, Op, Shape};

pub type Parts = SmallVec<[Reg; 8]>;

#[derive(Clone, Copy)]
pub struct Value {
    pub shape: Shape,
    /// Where its registers start, among those of all values.
    pub first: u32,
    /// Whether the registers of a mask say the opposite.
    pub is_inverted: bool,
    /// The bits of every lane, if they are known.
    pub uniform: Option<u64>,
    /// A full register that ends with the last lane, where the last part is short.
    pub tail: Option<Reg>,
    pub truth: Option<TruthId>,
}

const MOST_LANES: u32 = 4096;
/// Masks pass between blocks in this form.
const USUAL_MASK: Element = Element::Mask(4);

pub fn shape_of(ty: Type) -> Result<Shape, Reason> {
    let (lanes, lane) = (llvm::lanes(ty), llvm::lane_type(ty));
    let element = match lane {
        _ if lane == Type::F32 => Element::F32,
        _ if lane == Type::F64 => Element::F64,
        _ if lane == Type::I1 && lanes.is_some() => USUAL_MASK,
        _ if lane.float_format() == Some(FloatFormat::F16) => Element::Int(16),
        _ if llvm::is_integer(lane)
            && let Some(bits @ ..=64) = lane.bits() =>
        {
            Element::Int(bits)
        }
        _ if llvm::address_space(lane) == Some(0) => Element::Int(64),
        _ => return Err("it takes only pointers, `f16`, `f32`, `f64` and integers up to 64 bits"),
    };
    if lanes > Some(MOST_LANES) {
        return Err("a vector may have at most 4096 lanes");
    }
    Ok(lanes.map_or(Shape::scalar(element), |lanes| Shape::vector(element, lanes)))
}

/// The shape of a value whose op has been selected.
pub fn shape(value: ir::Value<'_>) -> Shape {
    shape_of(value.ty()).expect("the type was checked")
}

pub fn is_undefined(value: ir::Value<'_>) -> bool {
    value.op().is_some_and(|op| op.is::<Poison>() || op.is::<Undef>())
}

/// The bits of a lane of a constant.
pub fn constant_lane(value: ir::Value<'_>, lane: u32) -> Option<u64> {
    match value.producer::<Constant>()?.value() {
        Attr::Dense(dense) => Some(dense.bits(lane as usize)),
        &Attr::Float(bits, _) => Some(bits),
        other => other.as_int().map(|number| number as u64),
    }
}

impl Value {
    /// The same registers, read as other elements.
    pub fn read_as(self, element: Element) -> Self {
        let uniform = self.uniform.map(|bits| bits & element.ones());
        Self { shape: self.shape.of(element), uniform, truth: None, ..self }
    }

    pub fn inverted_if(self, inverts: bool) -> Self {
        let uniform = self.uniform.map(|bit| bit ^ u64::from(inverts));
        Self { is_inverted: self.is_inverted != inverts, uniform, truth: None, ..self }
    }

    /// What the registers say.
    pub fn raw(self) -> Self {
        self.inverted_if(self.is_inverted)
    }
}

impl<'m, M: Machine> Selector<'m, M> {
    /// Constants, addresses and vectors of scalars are made only here, where they are needed.
    pub(super) fn value(&mut self, value: ir::Value<'m>) -> Value {
        if let Some(&found) = self.values.get(&value.id) {
            return found;
        }
        if value.producer::<GEP>().is_some() {
            return self.pointer(value);
        }
        if value.producer::<InsertElement>().is_some() {
            return self.inserted(value);
        }
        let made = match value.producer::<Constant>().map(Constant::value) {
            Some(Attr::Dense(dense)) if !dense.is_splat() => {
                self.constants(shape(value), |lane| dense.bits(lane as usize))
            }
            _ if let Some(address) = value.producer::<AddressOf>() => {
                let function = code::Constant::Function(self.symbol(address.global_name()));
                let reg = self.machine.builder().constant(Kind::INTEGER, function);
                self.single(Shape::I64, reg)
            }
            _ => self.uniform(shape(value), constant_lane(value, 0).unwrap_or(0)),
        };
        self.values.insert(value.id, made);
        made
    }

    pub(super) fn operands<const N: usize>(&mut self, op: ir::Op<'m>) -> [Value; N] {
        std::array::from_fn(|index| self.value(op.operand(index)))
    }

    pub(super) fn uniform(&mut self, shape: Shape, bits: u64) -> Value {
        let (bits, part) = (bits & shape.element.ones(), self.part_shape(shape, 0));
        let reg = self.machine.constant(part, &[bits]);
        Value { uniform: Some(bits), ..self.build(shape, |_, _, _| reg) }
    }

    pub(super) fn float(&mut self, shape: Shape, number: f64) -> Value {
        match shape.element {
            Element::F32 => self.uniform(shape, (number as f32).to_bits().into()),
            _ => self.uniform(shape, number.to_bits()),
        }
    }

    pub(super) fn constants(&mut self, shape: Shape, bits: impl Fn(u32) -> u64) -> Value {
        self.build(shape, |s, part, first| {
            let lanes = (first..first + part.lanes).map(|lane| bits(lane) & shape.element.ones());
            s.machine.constant(part, &SmallVec::<[u64; 16]>::from_iter(lanes))
        })
    }

    pub(super) fn part_lanes(&self, shape: Shape) -> u32 {
        self.machine.vector_bytes() / shape.element.bytes().max(4)
    }

    /// The shape of the part that starts with this lane.
    pub(super) fn part_shape(&self, shape: Shape, first: u32) -> Shape {
        shape.whole().with_lanes(self.part_lanes(shape).min(shape.lanes - first))
    }

    /// The part that holds a lane.
    pub(super) fn part(&self, value: Value, lane: u32) -> Reg {
        self.parts[(value.first + lane / self.part_lanes(value.shape)) as usize]
    }

    pub(super) fn registers(&self, value: Value) -> Parts {
        let count = value.shape.lanes.div_ceil(self.part_lanes(value.shape));
        Parts::from_slice(&self.parts[value.first as usize..][..count as usize])
    }

    /// A register with so many lanes from `first` on, which lie in one part. To load them again is
    /// cheaper than to extract them.
    pub(super) fn slice(&mut self, value: Value, first: u32, lanes: u32) -> Reg {
        let is_piece = lanes
            < self.part_shape(value.shape, first - first % self.part_lanes(value.shape)).lanes;
        if let Some(address) = self.loaded.get(&value.first).filter(|_| is_piece) {
            let address = address.plus((first * value.shape.element.bytes()) as i32);
            return self.machine.load(value.shape.whole().with_lanes(lanes), address);
        }
        match (self.part(value, first), first % self.part_lanes(value.shape)) {
            (part, 0) => part,
            (part, offset) => {
                self.machine.upper(value.shape.whole().with_lanes(lanes), part, offset)
            }
        }
    }

    pub(super) fn single(&mut self, shape: Shape, reg: Reg) -> Value {
        self.gathered(shape, &[reg])
    }

    fn gathered(&mut self, shape: Shape, parts: &[Reg]) -> Value {
        let first = self.parts.len() as u32;
        self.parts.extend_from_slice(parts);
        Value { shape, first, is_inverted: false, uniform: None, tail: None, truth: None }
    }

    /// Makes each part, given its shape and its first lane.
    pub(super) fn build(
        &mut self,
        shape: Shape,
        mut make: impl FnMut(&mut Self, Shape, u32) -> Reg,
    ) -> Value {
        let built =
            self.try_build(shape, u32::MAX, &mut |s, part, first| Some(make(s, part, first)));
        built.expect("every part was made")
    }

    /// Like [`Self::build`], in pieces of at most `step` lanes, which is no less than half a part.
    pub(super) fn try_build(
        &mut self,
        shape: Shape,
        step: u32,
        make: &mut dyn FnMut(&mut Self, Shape, u32) -> Option<Reg>,
    ) -> Option<Value> {
        let mut parts = Parts::new();
        for first in (0..shape.lanes).step_by(self.part_lanes(shape) as usize) {
            let part = self.part_shape(shape, first);
            let mut reg = make(self, part.with_lanes(part.lanes.min(step)), first)?;
            if part.lanes > step {
                let high = make(self, part.with_lanes(part.lanes - step), first + step)?;
                reg = self.machine.join(part, reg, high, step);
            }
            parts.push(reg);
        }
        Some(self.gathered(shape, &parts))
    }

    /// A mask whose registers say what it does.
    pub(super) fn plain(&mut self, value: Value) -> Value {
        if !value.is_inverted {
            return value;
        }
        let all = self.uniform(value.shape, 1);
        self.directly(Op::Xor, &[value.raw(), all]).expect("masks have all of logic")
    }

    /// In the form that [`shape_of`] gives its type.
    pub(super) fn usual(&mut self, value: Value) -> Value {
        if !value.shape.element.is_mask() {
            return value;
        }
        let value = self.regrained(value, USUAL_MASK.bytes());
        self.plain(value)
    }
}
