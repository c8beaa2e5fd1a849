//! Contractions: matrix products, convolutions and attention.
//!
//! [`shape`] simplifies the axes and picks an orientation and a method. [`product`] computes one
//! block of the result by that method, and [`output`] delivers it. [`driver`] and [`pipeline`]
//! divide the whole into blocks for the threads. [`winograd`] and [`lanewise`] take over the two
//! kinds of convolution that are faster done another way, and [`small`] the tiniest products.
//! [`prepacked`] serves an operand that stays the same from call to call, and [`bf16`] chooses for
//! each call whether to multiply in pairs.
//!
//! The order of every sum follows from the shape, and for [`bf16`] from that choice. The number of
//! threads only decides how rows and columns are divided.

mod bf16;
mod direct;
mod driver;
mod lanewise;
mod lookahead;
mod output;
mod packed;
mod pipeline;
mod prepacked;
mod product;
mod shape;
mod small;
#[cfg(test)]
mod tests;
mod walk;
mod winograd;

use self::bf16::Bf16Product;
use self::driver::Driver;
use self::lanewise::SideBySide;
use self::pipeline::Stages;
use self::prepacked::Packer;
use self::shape::Shape;
use self::small::Small;
use self::winograd::Winograd;
use crate::kernels::{Kernels, Set};
use crate::library::RoutinePlan;
use crate::memory::Needs;
use crate::simd::Scalar;
use crate::{Contraction, Element, Pipeline, Prepacked};

/// Evaluates `$body` with `$kernels` bound to those of `$set` for an element type.
macro_rules! with_kernels {
    ($set:expr, $element:expr, |$kernels:ident| $body:expr) => {
        match ($element, &$set.f32, &$set.f64, &$set.pairs) {
            (Element::F32, $kernels, _, _) => $body,
            (Element::F64, _, $kernels, _) => $body,
            (Element::I16Pair, _, _, $kernels) => $body,
            (Element::Bf16Pair, ..) => unreachable!("these have a plan of their own"),
        }
    };
}

pub fn plan(
    contraction: &Contraction,
    set: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    if contraction.element == Element::Bf16Pair {
        return Box::new(Bf16Product::new(contraction, set, threads, needs));
    }
    if contraction.element == Element::F32
        && !contraction.as_written
        && let Some(plan) = Winograd::new(contraction, set, threads, needs)
    {
        return Box::new(plan);
    }
    with_kernels!(set, contraction.element, |kernels| {
        plan_plain(contraction, kernels, threads, needs)
    })
}

fn plan_plain<T: Scalar>(
    contraction: &Contraction,
    kernels: &'static Kernels<T>,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    let shape = Shape::best(contraction, kernels.lanes);
    if let Some(plan) = SideBySide::new(contraction, &shape, kernels, threads, needs) {
        Box::new(plan)
    } else if let Some(plan) = Small::new(&shape, kernels, threads, needs) {
        Box::new(plan)
    } else {
        Box::new(Driver::new(&shape, kernels, threads, needs))
    }
}

pub fn plan_packing(it: &Prepacked, set: &'static Set, threads: usize) -> Box<dyn RoutinePlan> {
    with_kernels!(set, it.contraction.element, |kernels| {
        let shape = Shape::oriented(&it.contraction, it.operand, kernels.lanes);
        Box::new(Packer::new(&shape, kernels, threads))
    })
}

pub fn plan_prepacked(
    it: &Prepacked,
    set: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    with_kernels!(set, it.contraction.element, |kernels| {
        let shape = Shape::oriented(&it.contraction, it.operand, kernels.lanes);
        Box::new(Driver::new(&shape.prepacked(kernels.lanes), kernels, threads, needs))
    })
}

pub fn plan_pipeline(
    pipeline: &Pipeline,
    set: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    with_kernels!(set, pipeline.first.element, |kernels| {
        Box::new(Stages::new(pipeline, kernels, threads, needs))
    })
}
