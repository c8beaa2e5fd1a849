//! Where each element of a value lies in a constant, through views, exact conversions and the
//! unpacking of integers that share a byte.

use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Dense, Extents, Op, Type, Value};

use super::operands::Part;
use super::varying::matching_runs;
use crate::analysis::constants::{dense_of, int_of};

pub struct Located<'m> {
    pub constant: Value<'m>,
    pub data: Dense,
    /// The type of what lies there, and the bits that one takes.
    pub element: Type,
    pub bits: u32,
    start: i64,
    axes: Vec<Axis>,
}

/// The first `length` indices of some loops, each a size and a stride, outermost first.
#[derive(Clone)]
struct Axis {
    length: i64,
    loops: Vec<(i64, i64)>,
}

impl<'m> Located<'m> {
    pub fn of(part: &Part<'m>) -> Option<Self> {
        let mut part = part.clone().deepened(false);
        // Between integers of one width only the reading changes, which the outermost decides.
        let mut element = part.element();
        let mut found = loop {
            if let Some(data) = dense_of(part.base) {
                break Self::whole(part.base, data, element);
            }
            let op = part.base.op()?;
            if let Some((bytes, bits)) =
                unpacked(op).filter(|&(_, bits)| element.bits() == Some(bits))
            {
                let mut bytes = Self::of(&Part::whole(bytes)).filter(|bytes| bytes.bits == 8)?;
                let count = i64::from(8 / bits);
                bytes
                    .axes
                    .iter_mut()
                    .flat_map(|axis| &mut axis.loops)
                    .for_each(|(_, stride)| *stride *= count);
                bytes.axes.push(Axis::of(count, 1));
                break Self { element, bits, start: bytes.start * count, ..bytes };
            }
            let (from, to) = (op.operands().first()?.ty().element(), part.element());
            let is_relabelled = from.is_integer() && to.is_integer() && to.bits() <= Some(8);
            if op.is::<hlo::Convert>() && element == to && is_widening(from, to) {
                element = from;
            } else if !(is_relabelled
                && (op.is::<hlo::BitcastConvert>() && from.bits() == to.bits()
                    || op.is::<hlo::Convert>()
                        && from.bits() == Some(8)
                        && unpacked(op.operand(0).op()?).is_some()))
            {
                return None;
            }
            part = Part { base: op.operand(0), ..part }.deepened(false);
        };
        for &view in part.views.iter().rev() {
            found.view(view)?;
        }
        Some(found)
    }

    fn whole(constant: Value<'m>, data: &Dense, element: Type) -> Self {
        let (shape, step) = (constant.shape(), i64::from(!data.is_splat()));
        let axes = (0..shape.len())
            .map(|axis| Axis::of(shape[axis], step * shape[axis + 1..].iter().product::<i64>()));
        let bits = 8 * Dense::element_size(element).unwrap_or(1) as u32;
        Self { constant, data: data.clone(), element, bits, start: 0, axes: axes.collect() }
    }

    fn view(&mut self, op: Op<'_>) -> Option<()> {
        let ty = Some(op.result(0).ty())
            .filter(|ty| ty.is_static() && open_extents(op).next().is_none())?;
        if let Some(op) = op.get::<hlo::Transpose>() {
            self.axes =
                op.permutation().iter().map(|&axis| self.axes[axis as usize].clone()).collect();
        } else if let Some(op) = op.get::<hlo::BroadcastInDim>() {
            let mut axes = Vec::from_iter(ty.shape().iter().map(|&size| Axis::of(size, 0)));
            let placed = self.axes.drain(..).zip(op.broadcast_dimensions());
            placed
                .filter(|(axis, _)| axis.length > 1)
                .for_each(|(axis, &place)| axes[place as usize] = axis);
            self.axes = axes;
        } else if let Some(op) = op.get::<hlo::Reverse>() {
            for &axis in op.dimensions() {
                let axis = Some(&mut self.axes[axis as usize]).filter(|axis| axis.is_whole())?;
                for (size, stride) in &mut axis.loops {
                    (self.start, *stride) = (self.start + (*size - 1) * *stride, -*stride);
                }
            }
        } else if let Some(op) = op.get::<hlo::Slice>() {
            let starts = Extents::known(&op.start_indices())?;
            for (number, axis) in self.axes.iter_mut().enumerate() {
                let (start, step, length) =
                    (starts[number], op.strides()[number], ty.shape()[number]);
                match axis.loops[..] {
                    [(_, stride)] => {
                        (self.start, *axis) = (
                            self.start + start * stride,
                            Axis::of(length, step.saturating_mul(stride)),
                        )
                    }
                    _ if (start, step) == (0, 1) => axis.length = length,
                    _ => return None,
                }
            }
        } else {
            self.reshape(op.get::<hlo::Reshape>()?)?;
        }
        Some(())
    }

    fn reshape(&mut self, op: hlo::Reshape<'_>) -> Option<()> {
        let mut axes = Vec::new();
        for [from, to] in matching_runs(op.operand().extents(), op.result().extents()) {
            let (own, sizes) = (&self.axes[from], &op.result().shape()[to]);
            let long = Vec::from_iter(own.iter().filter(|axis| axis.length > 1));
            if let [only] = long[..]
                && sizes.contains(&only.length)
            {
                axes.extend(
                    sizes.iter().map(|&size| if size > 1 { only.clone() } else { Axis::of(1, 0) }),
                );
                continue;
            }
            let mut loops = merged(
                long.iter()
                    .all(|axis| axis.is_whole())
                    .then_some(&long)?
                    .iter()
                    .flat_map(|axis| &axis.loops),
            );
            loops.reverse();
            for &length in sizes {
                let (mut axis, mut left) = (Axis { length, loops: Vec::new() }, length);
                while left > 1 {
                    let (size, stride) = loops.pop()?;
                    let taken = Some(size.min(left))
                        .filter(|taken| size % taken == 0 && left % taken == 0)?;
                    axis.loops.push((taken, stride * (size / taken)));
                    loops.extend((size > taken).then_some((size / taken, stride)));
                    left /= taken;
                }
                axes.push(if length == 1 { Axis::of(1, 0) } else { axis });
            }
        }
        self.axes = axes;
        Some(())
    }

    /// The offset of each index tuple of `axes`, in row-major order.
    pub fn offsets(&self, axes: &[i64]) -> Vec<isize> {
        axes.iter().fold(vec![0], |outer, &axis| {
            let Axis { length, loops } = &self.axes[axis as usize];
            let inner = loops.iter().fold(vec![0], |outer: Vec<isize>, &(size, stride)| {
                outer
                    .iter()
                    .flat_map(|base| (0..size).map(move |index| base + (index * stride) as isize))
                    .collect()
            });
            outer
                .iter()
                .flat_map(|base| inner[..*length as usize].iter().map(move |offset| base + offset))
                .collect()
        })
    }

    /// The same, from the first element of the constant.
    pub fn positions(&self, axes: &[i64]) -> Vec<isize> {
        self.offsets(axes).into_iter().map(|offset| offset + self.start as isize).collect()
    }

    /// Whether it has more elements than the constant.
    pub fn repeats(&self) -> bool {
        self.axes.iter().flat_map(|axis| &axis.loops).any(|&(size, stride)| size > 1 && stride == 0)
    }
}

impl Axis {
    fn of(size: i64, stride: i64) -> Self {
        Self { length: size, loops: vec![(size, stride)] }
    }

    fn is_whole(&self) -> bool {
        self.loops.iter().map(|(size, _)| size).product::<i64>() == self.length
    }
}

/// The fewest loops that step through the same offsets.
fn merged<'a>(loops: impl Iterator<Item = &'a (i64, i64)>) -> Vec<(i64, i64)> {
    let mut fewest: Vec<(i64, i64)> = Vec::new();
    for &(size, stride) in loops.filter(|(size, _)| *size > 1) {
        match fewest.last_mut() {
            Some(outer) if outer.1 == size * stride => *outer = (outer.0 * size, stride),
            _ => fewest.push((size, stride)),
        }
    }
    fewest
}

/// If `op` gives the fields of each byte along a new last axis: those bytes, and a field's bits.
fn unpacked(op: Op<'_>) -> Option<(Value<'_>, u32)> {
    let masked = op.get::<hlo::And>()?;
    let shifted = masked.lhs().producer::<hlo::ShiftRightLogical>()?;
    let copies = shifted.lhs().producer::<hlo::BroadcastInDim>()?;
    let shifts = shifted.rhs().producer::<hlo::Multiply>()?;
    let (bits, bytes) =
        (int_of(shifts.rhs()).filter(|bits| [2, 4].contains(bits))?, copies.operand());
    let is_unpacking = shifts.lhs().producer::<hlo::Iota>()?.iota_dimension()
        == bytes.rank() as i64
        && copies.broadcast_dimensions().iter().copied().eq(0..bytes.rank() as i64)
        && copies.result().shape() == [bytes.shape(), &[8 / bits]].concat()
        && bytes.ty().element().bits() == Some(8)
        && int_of(masked.rhs()) == Some((1 << bits) - 1);
    is_unpacking.then_some((bytes, bits as u32))
}

/// Whether `to` has every number of `from`, which `f32` does too.
fn is_widening(from: Type, to: Type) -> bool {
    let is_small = from != Type::I1 && from.bits() <= Some(16);
    is_small && (to == Type::F32 || (from.is_integer() && [Type::I32, Type::I64].contains(&to)))
}

/// The element at a position of a constant.
pub fn number(dense: &Dense, position: usize) -> f64 {
    decoded(dense.bits(position), dense.ty().element())
}

pub fn decoded(bits: u64, element: Type) -> f64 {
    let spare = 64 - element.bits().unwrap_or(64);
    match element.float_format() {
        _ if element == Type::F32 => f32::from_bits(bits as u32).into(),
        Some(format) => format.decode(bits),
        None if element.is_unsigned() || element == Type::I1 => (bits << spare >> spare) as f64,
        None => ((bits << spare) as i64 >> spare) as f64,
    }
}
