//! Combining many elements by a region, so that rounding errors do not pile up.
//!
//! One running sum stops growing once its terms fall below its last bit. So a region that only adds
//! many floats is not run: its sum is kept in twice the precision of `f64`, and rounded once.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use downhaul_dialects::stablehlo::{Add, Multiply, Scatter};
use downhaul_ir::Region;
use downhaul_tensor::{ElementType, Tensor, TensorType};
use num_complex::Complex64;

use crate::elements::{Elements, Output, from_positions};
use crate::fault::Outcome;
use crate::index::{other_axes, pick};
use crate::interpreter::Interpreter;
use crate::scalar::Scalar;
use crate::subnormals::flushed;

/// Up to this many terms are combined in their own type, one rounding after the other, as
/// StableHLO's test data expects.
pub const MOST_PLAIN_TERMS: i64 = 16;

/// How many of a scatter's updates may land in one place, if its indices have this shape.
pub fn most_repeats(op: Scatter<'_>, indices: &[i64]) -> i64 {
    let numbers = op.scatter_dimension_numbers();
    let apart = [&numbers.scatter_indices_batching_dims[..], &[numbers.index_vector_dim]];
    let sizes = pick(indices, &other_axes(indices.len(), &apart));
    if op.unique_indices() { 1 } else { count(sizes) }
}

/// How many points have coordinates below `sizes`.
pub fn count(sizes: impl IntoIterator<Item = i64>) -> i64 {
    sizes.into_iter().fold(1, i64::saturating_mul)
}

/// Combines `initial` and then `elements`, of which there are `terms`, by `body`, in order.
pub fn fold(
    interpreter: &mut Interpreter,
    body: Region,
    terms: i64,
    initial: Vec<Tensor>,
    elements: impl Iterator<Item = Outcome<Vec<Tensor>>>,
) -> Outcome<Vec<Tensor>> {
    if let Some(arithmetic) = Arithmetic::of(body, terms) {
        let mut total = Total::new(arithmetic, &initial[0], interpreter);
        for element in elements {
            total.take(&element?[0]);
        }
        let ty = TensorType::new(total.element, initial[0].shape());
        return Ok(vec![from_positions(&ty, |_| total.value())?]);
    }
    // Any other region combines runs of elements, and then pairs of equally long stretches.
    let run = if initial.iter().any(|tensor| is_narrow(tensor.element_type())) { 16 } else { 4096 };
    let mut combine = |mut left: Vec<Tensor>, right: Vec<Tensor>| {
        left.extend(right);
        interpreter.apply(body, &left)
    };
    let (mut stretches, mut current) = (Vec::new(), initial);
    for (taken, element) in (1usize..).zip(elements) {
        if taken % run > 0 {
            current = combine(current, element?)?;
            continue;
        }
        let paired = stretches.len() - (taken / run).trailing_zeros() as usize;
        let joined = stretches.drain(paired..).try_rfold(current, |it, left| combine(left, it))?;
        stretches.push(joined);
        current = element?;
    }
    stretches.into_iter().try_rfold(current, |later, earlier| combine(earlier, later))
}

/// Tensors whose elements are combined with updates by a region, in any order of places.
pub struct Updated<'m> {
    body: Region<'m>,
    arithmetic: Option<Arithmetic>,
    results: Vec<Output>,
    totals: HashMap<usize, Total>,
}

impl<'m> Updated<'m> {
    /// At most `terms` updates go to one place.
    pub fn new(inputs: &[Tensor], body: Region<'m>, terms: i64) -> Outcome<Self> {
        let results = inputs.iter().map(Output::copy_of).collect::<Outcome<_>>()?;
        Ok(Self { body, arithmetic: Arithmetic::of(body, terms), results, totals: HashMap::new() })
    }

    /// `updates` has a tensor of rank 0 for each result.
    pub fn update(
        &mut self,
        interpreter: &mut Interpreter,
        at: usize,
        updates: Vec<Tensor>,
    ) -> Outcome<()> {
        if let Some(arithmetic) = self.arithmetic {
            let total = match self.totals.entry(at) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(Total::new(arithmetic, &self.results[0].extract(at)?, interpreter))
                }
            };
            total.take(&updates[0]);
            self.results[0].set(at, total.value());
            return Ok(());
        }
        let arguments = [self.extract(at)?, updates].concat();
        Output::set_each(&mut self.results, at, &interpreter.apply(self.body, &arguments)?);
        Ok(())
    }

    /// What each tensor holds at one place so far.
    pub fn extract(&self, at: usize) -> Outcome<Vec<Tensor>> {
        self.results.iter().map(|result| result.extract(at)).collect()
    }

    pub fn finish(self) -> Outcome<Vec<Tensor>> {
        self.results.into_iter().map(Output::finish).collect()
    }
}

/// What a region does, if it is better done in a wider type.
#[derive(Clone, Copy)]
enum Arithmetic {
    Sum,
    /// Of floats narrower than `f32`, in that type.
    Product,
}

impl Arithmetic {
    fn of(body: Region, terms: i64) -> Option<Self> {
        let body = (terms > MOST_PLAIN_TERMS).then(|| body.entry())?;
        let (&[x, y], &[_]) = (body.arguments().ids, body.yielded().ids) else { return None };
        let op = body.yielded().at(0).op().filter(|_| body.body().len() == 1)?;
        let ty = op.result(0).ty();
        let element = ty.element().host_element()?;
        if ty.rank() > 0 || ![[x, y], [y, x]].iter().any(|pair| pair == op.operands().ids) {
            None
        } else if op.is::<Add>() && (ty.element().is_float() || ty.element().is_complex()) {
            Some(Self::Sum)
        } else {
            (op.is::<Multiply>() && ty.element().is_float() && is_narrow(element))
                .then_some(Self::Product)
        }
    }
}

fn is_narrow(element: ElementType) -> bool {
    matches!(element, ElementType::Float(format) if format.bits() < 32)
}

struct Total {
    arithmetic: Arithmetic,
    element: ElementType,
    flushes: bool,
    rounded: Complex64,
    /// What rounding has dropped from a sum.
    error: Complex64,
}

impl Total {
    fn new(arithmetic: Arithmetic, first: &Tensor, interpreter: &Interpreter) -> Self {
        let (element, flushes) = (first.element_type(), interpreter.settings.flush_subnormals);
        let (rounded, error) = (first.get(0).complex(), Complex64::ZERO);
        let total = Self { arithmetic, element, flushes, rounded, error };
        Self { rounded: total.as_seen(rounded), ..total }
    }

    fn take(&mut self, term: &Tensor) {
        let (x, y) = (self.rounded, self.as_seen(term.get(0).complex()));
        match self.arithmetic {
            Arithmetic::Product => self.rounded = f64::from((x.re * y.re) as f32).into(),
            Arithmetic::Sum => {
                self.rounded = x + y;
                let kept_of_y = self.rounded - x;
                self.error += (x - (self.rounded - kept_of_y)) + (y - kept_of_y);
            }
        }
    }

    fn value(&self) -> Scalar {
        // An infinite sum has NaN for its error, and adding a zero might lose a sign.
        let part =
            |rounded: f64, error: f64| if error.abs() > 0.0 { rounded + error } else { rounded };
        let Self { rounded, error, .. } = *self;
        self.as_seen(Complex64::new(part(rounded.re, error.re), part(rounded.im, error.im))).into()
    }

    fn as_seen(&self, number: Complex64) -> Complex64 {
        if self.flushes { flushed(number, self.element) } else { number }
    }
}
