//! Moves lanes into vectors, out of them and between them.

use downhaul_dialects::llvm::{ExtractElement, InsertElement, ShuffleVector};
use downhaul_ir as ir;
use smallvec::SmallVec;

use super::value::{Value, constant_lane, is_undefined, shape};
use super::{Reason, Selector};
use crate::code::Reg;
use crate::machine::Machine;
use crate::shape::{Element, Op, Shape, Sign};

/// A lane of a result: one of two vectors and a lane in it, or anything.
type Pick = Option<(u8, u32)>;

impl<'m, M: Machine> Selector<'m, M> {
    pub(super) fn check_lane(
        &self,
        vector: ir::Value<'m>,
        lane: ir::Value<'m>,
    ) -> Result<u32, Reason> {
        let inside = constant_lane(lane, 0).filter(|&lane| lane < shape(vector).lanes.into());
        inside.map(|lane| lane as u32).ok_or("the lane must be a constant, and inside the vector")
    }

    pub(super) fn extracted(&mut self, op: ExtractElement<'m>) -> Result<Value, Reason> {
        let lane = self.check_lane(op.vector(), op.position())?;
        Ok(self.lane_of(op.vector(), lane))
    }

    fn lane_of(&mut self, mut vector: ir::Value<'m>, lane: u32) -> Value {
        while let Some(insert) = vector.producer::<InsertElement>() {
            if constant_lane(insert.position(), 0) == Some(lane.into()) {
                return self.value(insert.value());
            }
            vector = insert.vector();
        }
        let vector = self.value(vector);
        self.lane(vector, lane)
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u32) -> Value {
        let element = vector.shape.element;
        let scalar = Shape::scalar(if element.is_mask() { Element::Int(1) } else { element });
        let within = lane % self.part_lanes(vector.shape);
        if let Some(bits) = vector.uniform {
            self.uniform(scalar, bits)
        } else if let Some(address) = self.loaded.get(&vector.first) {
            self.load(scalar, address.plus((lane * element.bytes()) as i32))
        } else if element.is_mask() {
            let bits = self.mask_bits(vector, lane - within);
            self.with(Op::ShiftRight(Sign::Unsigned), bits, within.into()).read_as(scalar.element)
        } else {
            let (shape, part) =
                (self.part_shape(vector.shape, lane - within), self.part(vector, lane));
            let reg = self.machine.extract(shape, part, within);
            self.single(scalar, reg)
        }
    }

    /// The end of a chain of `insertelement`.
    pub(super) fn inserted(&mut self, mut vector: ir::Value<'m>) -> Value {
        let shape = shape(vector);
        let mut scalars = vec![None; shape.lanes as usize];
        while let Some(insert) = vector.producer::<InsertElement>() {
            let lane = constant_lane(insert.position(), 0).expect("the lane was checked");
            scalars[lane as usize].get_or_insert(insert.value());
            vector = insert.vector();
        }
        let new = self.assemble(shape, &mut |s, lane| scalars[lane as usize].map(|x| s.value(x)));
        if is_undefined(vector) {
            return new;
        }
        let picks = scalars.iter().zip(0..).map(|(new, lane)| Some((new.is_some().into(), lane)));
        let old = self.value(vector);
        self.shuffle([old, new], &Vec::from_iter(picks))
    }

    pub(super) fn assemble(
        &mut self,
        shape: Shape,
        scalar: &mut dyn FnMut(&mut Self, u32) -> Option<Value>,
    ) -> Value {
        if shape.element.is_mask() {
            let integers = self.assemble(shape.of(Element::Int(32)), scalar);
            return self.resize(integers, shape.element, Sign::Unsigned);
        }
        self.build(shape, |s, part, first| {
            let lanes =
                (first..first + part.lanes).map(|lane| scalar(s, lane).map(|x| s.part(x, 0)));
            let lanes = SmallVec::<[Option<Reg>; 16]>::from_iter(lanes);
            s.machine.assemble(part, &lanes)
        })
    }

    pub(super) fn splat(&mut self, shape: Shape, mut scalar: Value) -> Value {
        if let Some(bits) = scalar.uniform {
            return self.uniform(shape, bits);
        }
        if shape.element.is_mask() {
            scalar = self.resize(scalar, Element::Int(32), Sign::Signed);
        }
        let (part, scalar) = (self.part_shape(shape, 0), self.part(scalar, 0));
        let reg = self.machine.splat(part, scalar);
        self.build(shape, |_, _, _| reg)
    }

    /// The scalar that a shuffle puts into every lane.
    pub(super) fn repeated_by(&mut self, op: ShuffleVector<'m>) -> Option<Value> {
        let lane = op.v1().producer::<InsertElement>().map(|_| op.mask()[0])?;
        let is_repeated = (0..shape(op.v1()).lanes.into()).contains(&lane)
            && op.mask().iter().all(|&own| own == lane);
        is_repeated.then(|| self.lane_of(op.v1(), lane as u32))
    }

    pub(super) fn shuffled(&mut self, op: ShuffleVector<'m>) -> Value {
        if let Some(scalar) = self.repeated_by(op) {
            return self.splat(shape(op.res()), scalar);
        }
        let (sources, length) = ([op.v1(), op.v2()], shape(op.v1()).lanes);
        let is_defined = sources.map(|source| !is_undefined(source));
        let pick = |&index: &i64| {
            let pick =
                u32::try_from(index).ok().map(|index| ((index / length) as u8, index % length));
            pick.filter(|&(source, _)| is_defined[usize::from(source)])
        };
        let picks = SmallVec::<[Pick; 32]>::from_iter(op.mask().iter().map(pick));
        let first = self.value(sources[0]);
        let second = if is_defined[1] { self.value(sources[1]) } else { first };
        self.shuffle([first, second], &picks)
    }

    fn shuffle(&mut self, mut sources: [Value; 2], picks: &[Pick]) -> Value {
        let element = sources[0].shape.element;
        if element.is_mask() {
            let integers = Element::Int(8 * element.bytes());
            sources = sources.map(|mask| self.resize(mask, integers, Sign::Signed));
            let shuffled = self.shuffle(sources, picks);
            return self.resize(shuffled, element, Sign::Signed);
        }
        self.build(sources[0].shape.with_lanes(picks.len() as u32), |s, part, first| {
            let picks = picks[first as usize..][..part.lanes as usize].iter();
            let located =
                picks.map(|pick| pick.map(|(from, lane)| s.locate(sources[from as usize], lane)));
            let located = SmallVec::<[Option<(Reg, u32)>; 16]>::from_iter(located);
            s.collect(part, &located).unwrap_or(s.part(sources[0], 0))
        })
    }

    /// The register that holds a lane, and where.
    fn locate(&self, vector: Value, lane: u32) -> (Reg, u32) {
        let (lanes, step) = (vector.shape.lanes, self.part_lanes(vector.shape));
        match vector.tail {
            Some(tail) if lane >= lanes - lanes % step => (tail, lane + step - lanes),
            _ => (self.part(vector, lane), lane % step),
        }
    }

    /// One register from the lanes of any others, which are merged two at a time.
    fn collect(&mut self, shape: Shape, lanes: &[Option<(Reg, u32)>]) -> Option<Reg> {
        let mut sources = SmallVec::<[Reg; 4]>::new();
        for &(reg, _) in lanes.iter().flatten() {
            sources.extend((!sources.contains(&reg)).then_some(reg));
        }
        let pair = [*sources.first()?, sources[sources.len() - 1]];
        if sources.len() <= 2 {
            let picks =
                lanes.iter().map(|lane| lane.map(|(reg, at)| (u8::from(reg != pair[0]), at)));
            return Some(self.machine.shuffle(
                shape,
                pair,
                &SmallVec::<[Pick; 16]>::from_iter(picks),
            ));
        }
        let early = &sources[..sources.len().next_power_of_two() / 2];
        let halves = [true, false].map(|is_early| {
            let own =
                lanes.iter().map(|lane| lane.filter(|(reg, _)| early.contains(reg) == is_early));
            self.collect(shape, &Vec::from_iter(own))
        });
        let merged = lanes.iter().zip(0..).map(|(lane, position)| {
            Some((halves[usize::from(!early.contains(&(*lane)?.0))]?, position))
        });
        self.collect(shape, &Vec::from_iter(merged))
    }
}
