//! Contractions: matrix products, convolutions and attention.
//!
//! [`cost`] estimates each way of computing one, and chooses. The usual way is in blocks: [`shape`]
//! simplifies the axes and picks an orientation and a method, [`blocking`] sizes its passes for the
//! caches, and [`grid`] divides the result for the threads. [`driver`] runs the blocks, [`product`]
//! computes one, and [`output`] delivers it.
//!
//! [`winograd`] and [`lanewise`] take over the two kinds of convolution that are faster done
//! another way, and [`small`] the tiniest products. [`pipeline`] joins two products, [`panels`]
//! serves an operand that stays the same from call to call, and [`bf16`] chooses for each call
//! whether to multiply in pairs. [`update`] is for factorisations, which have no plan.
//!
//! The order of every sum follows from the shape and the processor, and for [`bf16`] from that
//! choice. The number of threads only decides how rows and columns are divided.

mod bf16;
mod blocking;
mod cost;
mod direct;
mod driver;
mod grid;
mod lanewise;
mod lookahead;
mod output;
mod packed;
mod panels;
mod pipeline;
mod product;
mod shape;
mod small;
#[cfg(test)]
mod tests;
mod update;
mod walk;
mod winograd;

use self::bf16::Bf16Product;
use self::blocking::Core;
use self::cost::Route;
use self::driver::Driver;
use self::lanewise::SideBySide;
pub use self::panels::{Entries, Matrix, PanelLayout};
use self::panels::{Packer, PanelProduct, Signal, SignalProduct};
use self::small::Small;
pub use self::update::{Strided, Update};
use self::winograd::Winograd;
use crate::kernels::Kernels;
use crate::library::RoutinePlan;
use crate::memory::Needs;
use crate::processor::Processor;
use crate::simd::Scalar;
use crate::{Contraction, Element, Pipeline, Prepacked};

/// Evaluates `$body` with `$kernels` bound to those of `$set` for an element type.
macro_rules! with_kernels {
    ($set:expr, $element:expr, |$kernels:ident| $body:expr) => {
        match ($element, &$set.f32, &$set.f64, &$set.pairs) {
            (Element::F32, $kernels, _, _) => $body,
            (Element::F64, _, $kernels, _) => $body,
            (Element::I16Pair, _, _, $kernels) => $body,
            _ => unreachable!("the others have plans of their own"),
        }
    };
}

pub fn plan(
    contraction: &Contraction,
    processor: Processor,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    if contraction.element == Element::Bf16Pair {
        return Box::new(Bf16Product::new(contraction, processor, threads, needs));
    }
    with_kernels!(processor.set, contraction.element, |kernels| {
        plan_with(kernels, contraction, processor, threads, needs)
    })
}

fn plan_with<T: Scalar>(
    kernels: &'static Kernels<T>,
    contraction: &Contraction,
    processor: Processor,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    match Route::fastest(contraction, Core::with_kernels(kernels, processor.caches)) {
        Route::Blocks(shape) => Box::new(Driver::new(&shape, kernels, threads, needs)),
        Route::Small(shape) => Box::new(Small::new(&shape, kernels, threads, needs)),
        Route::Lanewise { lanes, cycles } => {
            Box::new(SideBySide::new(contraction, (lanes, cycles), kernels, threads, needs))
        }
        Route::Winograd { window, tile, cycles } => {
            Box::new(Winograd::new(contraction, (window, tile, cycles), processor, threads, needs))
        }
    }
}

pub fn plan_packing(
    product: &Prepacked,
    processor: Processor,
    threads: usize,
) -> Box<dyn RoutinePlan> {
    Box::new(Packer::new(product, processor, threads))
}

pub fn plan_prepacked(
    product: &Prepacked,
    processor: Processor,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    match product.contraction.element {
        _ if let Some(signal) = Signal::find(product, processor.set.f32.lanes) => {
            Box::new(SignalProduct::new(product, signal, processor, threads, needs))
        }
        Element::F64 => Box::new(PanelProduct::<f64>::new(product, processor, threads, needs)),
        _ => Box::new(PanelProduct::<f32>::new(product, processor, threads, needs)),
    }
}

pub fn plan_pipeline(
    pipeline: &Pipeline,
    processor: Processor,
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    with_kernels!(processor.set, pipeline.first.element, |kernels| {
        let core = Core::with_kernels(kernels, processor.caches);
        pipeline::plan(pipeline, (kernels, core), threads, needs)
    })
}
