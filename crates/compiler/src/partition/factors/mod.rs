//! How an op may be divided among devices, in the manner of an einsum.
//!
//! A factor is a loop of the op that some dimensions of its operands and results run along. A
//! dimension without a factor is needed whole, so an op without a rule is gathered, computed on
//! every device and cut again.

mod indexing;
mod layout;
mod sums;

use downhaul_dialects::quant::Quantized;
use downhaul_dialects::sdy::{self, Spelled};
use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::{Op, OpDef, Traits, Type, Value};
use smallvec::{SmallVec, smallvec};

pub use self::layout::as_roll;
use super::devices::{Axes, Devices};

#[derive(Clone)]
pub struct Rule<'m> {
    pub factors: Vec<Factor>,
    /// The operands, and then the results.
    pub tensors: Vec<Tensor<'m>>,
    pub operands: usize,
    /// Whether its work outweighs moving its operands.
    pub is_heavy: bool,
    /// The operands in which it is linear: in all of them at once, or in one at a time.
    pub linear: Linear,
    /// The operand that enters a sum once, whatever the number of terms.
    pub addend: Option<usize>,
}

#[derive(Clone)]
pub struct Tensor<'m> {
    pub value: Value<'m>,
    pub mapping: Mapping,
}

/// For each dimension its factors, outermost first.
pub type Mapping = Vec<SmallVec<[usize; 2]>>;

#[derive(Clone, Copy)]
pub struct Factor {
    /// The number of its parts must divide this.
    pub size: i64,
    pub role: Role,
    /// The elements that a part needs of its neighbours.
    pub halo: Option<Halo>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its parts are independent.
    Free,
    /// The results lack it: each part gives a term, and this op combines them.
    Reduced(&'static OpDef),
    /// The same, where only the op's own region can.
    Merged,
    /// The results are likely to be wanted in parts as the operands are, but the op needs it whole.
    Whole,
}

/// Along a dimension of the first operand, counted in its elements.
#[derive(Clone, Copy)]
pub struct Halo {
    pub dimension: usize,
    pub length: i64,
    /// The second is negative if a part's last elements are not needed.
    pub sides: [i64; 2],
}

#[derive(Clone, Default)]
pub enum Linear {
    #[default]
    No,
    Jointly(Vec<usize>),
    Singly(Vec<usize>),
}

/// Whether its elements can be moved about, whatever their place.
pub fn is_divisible(ty: Type) -> bool {
    ty.is_tensor() && ty.is_static() && Quantized::of(ty.element()).is_none()
}

/// Whether it has a zero, and keeps enough of a sum for one of sums to be as good.
fn is_summable(element: Type) -> bool {
    !element.is_float() || element.bits() >= Some(16)
}

impl<'m> Rule<'m> {
    pub fn of(op: Op<'m>) -> Self {
        let mut rule = Self::whole(op.operands().iter(), op.results().iter());
        if rule.tensors.iter().all(|tensor| is_divisible(tensor.value.ty())) {
            let known = pointwise(op, &mut rule)
                .or_else(|| layout::describe(op, &mut rule))
                .or_else(|| sums::describe(op, &mut rule))
                .or_else(|| indexing::describe(op, &mut rule));
            known.or_else(|| batched(op, &mut rule));
        }
        rule
    }

    pub fn whole(
        operands: impl Iterator<Item = Value<'m>>,
        results: impl Iterator<Item = Value<'m>>,
    ) -> Self {
        let tensor = |value: Value<'m>| Tensor { value, mapping: vec![smallvec![]; value.rank()] };
        let mut tensors = Vec::from_iter(operands.map(tensor));
        let operands = tensors.len();
        tensors.extend(results.map(tensor));
        let (factors, is_heavy, linear, addend) = Default::default();
        Self { factors, tensors, operands, is_heavy, linear, addend }
    }

    /// Adds a factor that these dimensions of these tensors have.
    fn add(&mut self, size: i64, role: Role, places: impl IntoIterator<Item = (usize, usize)>) {
        for (tensor, dimension) in places {
            self.tensors[tensor].mapping[dimension].push(self.factors.len());
        }
        self.factors.push(Factor { size, role, halo: None });
    }

    /// The same for one dimension of every tensor that is no scalar.
    fn add_to_all(&mut self, dimension: usize, role: Role) {
        let tensors = self.tensors.iter().enumerate().filter(|(_, one)| !one.mapping.is_empty());
        let places = Vec::from_iter(tensors.map(|(tensor, _)| (tensor, dimension)));
        self.add(self.tensors[self.operands].value.shape()[dimension], role, places);
    }

    /// Each dimension of the first result is a factor of all, and free if `is_free` says so.
    fn alike(&mut self, is_free: impl Fn(usize) -> bool) {
        for dimension in 0..self.tensors[self.operands].mapping.len() {
            self.add_to_all(dimension, if is_free(dimension) { Role::Free } else { Role::Whole });
        }
    }
}

/// The axes that a tensor's dimensions give their factors. An inner factor gets any only if the
/// outer ones are divided all the way.
pub fn project(
    mapping: &Mapping,
    dimensions: &[Axes],
    factors: &[Factor],
    devices: &Devices,
) -> Vec<(usize, Axes)> {
    let mut shares = Vec::new();
    for (own, axes) in mapping.iter().zip(dimensions) {
        let mut left = &axes[..];
        for &factor in own {
            let size = factors[factor].size;
            let count = if own.len() == 1 { left.len() } else { devices.dividing(left, size) };
            let taken = left.split_off(..count).unwrap_or_default();
            shares.extend((count > 0).then(|| (factor, taken.into())));
            if devices.parts(taken) != size {
                break;
            }
        }
    }
    shares
}

/// The other way: the axes of a dimension that has the factors `own`.
pub fn compose(own: &[usize], shares: &[Axes], factors: &[Factor], devices: &Devices) -> Axes {
    let is_used_up = |&&factor: &&usize| devices.parts(&shares[factor]) == factors[factor].size;
    let count = own.iter().take_while(is_used_up).count() + 1;
    own.iter().take(count).flat_map(|&factor| shares[factor].iter().copied()).collect()
}

/// Whether each element of its results depends only on those of its operands in the same place.
pub fn is_pointwise(op: Op<'_>) -> bool {
    const HINTS: [&str; 2] = ["LayoutConstraint", "annotate_device_placement"];
    let is_hint =
        op.get().map(hlo::CustomCall::call_target_name).is_some_and(|name| HINTS.contains(&name));
    let Some(shape) = op.results().first().map(Value::shape) else { return false };
    (op.has(Traits::ELEMENTWISE) || op.is::<hlo::Map>() || is_hint)
        && op.operands().iter().chain(op.results()).all(|x| x.shape() == shape || x.rank() == 0)
        && (shape.is_empty() || !op.is::<hlo::BitcastConvert>() || op.operand(0).rank() > 0)
}

fn pointwise(op: Op<'_>, rule: &mut Rule<'_>) -> Option<()> {
    is_pointwise(op).then(|| rule.alike(|_| true))?;
    let are_inexact = rule.tensors.iter().all(|tensor| !tensor.value.ty().element().is_integer());
    let is = |defs: &[&OpDef]| defs.contains(&op.def());
    rule.linear = if is(&[hlo::Add::DEF, hlo::Subtract::DEF]) {
        Linear::Jointly(vec![0, 1])
    } else if is(&[hlo::Select::DEF]) {
        Linear::Jointly(vec![1, 2])
    } else if is(&[hlo::Multiply::DEF]) {
        Linear::Singly(vec![0, 1])
    } else if is(&[hlo::Negate::DEF]) || (are_inexact && is(&[hlo::Convert::DEF, hlo::Divide::DEF]))
    {
        Linear::Singly(vec![0])
    } else {
        Linear::No
    };
    Some(())
}

/// Ops that do the same to each of a batch of rows or matrices.
fn batched(op: Op<'_>, rule: &mut Rule<'_>) -> Option<()> {
    rule.is_heavy = true;
    if let Some(stated) = op.attr(sdy::Rule::NAME).and_then(sdy::Rule::of) {
        return as_stated(stated, rule);
    }
    let rank = op.results().first()?.rank();
    let target = op.get().map(hlo::CustomCall::call_target_name);
    if let Some(sort) = op.get::<hlo::Sort>() {
        let sorted = sort.dimension().unwrap_or(-1).rem_euclid(rank as i64) as usize;
        rule.alike(|dimension| dimension != sorted);
    } else if let Some(fft) = op.get::<hlo::Fft>() {
        rule.alike(|dimension| dimension + fft.fft_length().len() < rank);
    } else if op.is::<hlo::Cholesky>() || op.is::<hlo::TriangularSolve>() {
        (0..rank - 2).for_each(|dimension| rule.add_to_all(dimension, Role::Free));
    } else if op.is::<chlo::TopK>() || target == Some("mhlo.topk") {
        let rows = op.result(0).shape().split_last()?.1;
        let has_rows = |x: Value<'_>| x.shape().split_last().is_some_and(|(_, own)| own == rows);
        op.operands().iter().chain(op.results()).all(has_rows).then_some(())?;
        (0..rank - 1).for_each(|dimension| rule.add_to_all(dimension, Role::Free));
    }
    Some(())
}

/// Takes the factors that are whole dimensions of all that is no scalar, and not special.
fn as_stated(stated: &sdy::Rule, rule: &mut Rule<'_>) -> Option<()> {
    let mappings = stated.operands.iter().chain(&stated.results).enumerate();
    let mappings = mappings.filter(|(_, mapping)| !mapping.is_empty());
    for (factor, &size) in (0..).zip(&stated.sizes) {
        let places = mappings.clone().map(|(tensor, mapping)| {
            let dimension = mapping.iter().position(|own| own[..] == [factor])?;
            (rule.tensors[tensor].value.shape()[dimension] == size).then_some((tensor, dimension))
        });
        let is_plain = stated.special.iter().all(|sort| !sort.contains(&factor))
            && stated.results.iter().all(|mapping| !mapping.is_empty());
        if let Some(places) = places.collect::<Option<Vec<_>>>().filter(|_| is_plain) {
            rule.add(size, Role::Free, places);
        }
    }
    Some(())
}
