//! Contractions: matrix products, convolutions and attention.
//!
//! [`shape`] simplifies the axes and picks an orientation and a method. [`product`] computes one
//! block of the result by that method, and [`output`] delivers it. [`driver`] and [`pipeline`]
//! divide the whole into blocks for the threads. [`winograd`] and [`lanewise`] take over the two
//! kinds of convolution that are faster done another way, and [`small`] the tiniest products.
//! [`prepacked`] serves an operand that stays the same from call to call.
//!
//! The order of every sum follows from the shape alone. The number of threads only decides how
//! rows and columns are divided.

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

use self::driver::Driver;
use self::lanewise::SideBySide;
use self::pipeline::Stages;
use self::prepacked::Packer;
use self::shape::Shape;
use self::small::Small;
use self::winograd::Winograd;
use crate::kernels::{Kernels, Set};
use crate::library::Plan;
use crate::memory::Needs;
use crate::simd::Float;
use crate::{Contraction, Element, Pipeline, Prepacked};

pub fn plan(
    contraction: &Contraction,
    kernels: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn Plan> {
    match contraction.element {
        Element::F32 => match Winograd::new(contraction, kernels, threads, needs) {
            Some(plan) => Box::new(plan),
            None => plan_plain(contraction, &kernels.f32, threads, needs),
        },
        Element::F64 => plan_plain(contraction, &kernels.f64, threads, needs),
    }
}

fn plan_plain<T: Float>(
    contraction: &Contraction,
    kernels: &'static Kernels<T>,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn Plan> {
    let shape = Shape::best(contraction, kernels.lanes);
    if let Some(plan) = SideBySide::new(contraction, &shape, kernels, threads) {
        Box::new(plan)
    } else if let Some(plan) = Small::new(&shape, kernels, threads, needs) {
        Box::new(plan)
    } else {
        Box::new(Driver::new(&shape, kernels, threads, needs))
    }
}

pub fn plan_packing(it: &Prepacked, kernels: &'static Set, threads: usize) -> Box<dyn Plan> {
    let shape = |lanes| Shape::oriented(&it.contraction, it.operand, lanes);
    match it.contraction.element {
        Element::F32 => Box::new(Packer::new(&shape(kernels.f32.lanes), &kernels.f32, threads)),
        Element::F64 => Box::new(Packer::new(&shape(kernels.f64.lanes), &kernels.f64, threads)),
    }
}

pub fn plan_prepacked(
    it: &Prepacked,
    kernels: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn Plan> {
    let shape = |lanes| Shape::oriented(&it.contraction, it.operand, lanes).prepacked(lanes);
    let Set { f32, f64, .. } = kernels;
    match it.contraction.element {
        Element::F32 => Box::new(Driver::new(&shape(f32.lanes), f32, threads, needs)),
        Element::F64 => Box::new(Driver::new(&shape(f64.lanes), f64, threads, needs)),
    }
}

pub fn plan_pipeline(
    pipeline: &Pipeline,
    kernels: &'static Set,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn Plan> {
    match pipeline.first.element {
        Element::F32 => Box::new(Stages::new(pipeline, &kernels.f32, threads, needs)),
        Element::F64 => Box::new(Stages::new(pipeline, &kernels.f64, threads, needs)),
    }
}
