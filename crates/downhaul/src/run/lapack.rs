//! Offers the linear algebra routines as targets of custom calls.

use std::sync::Arc;

use downhaul_calls::{Buffer, BufferType, CallSite, Handlers, Planned, Threads};
use downhaul_linalg::{Element, Plan, Planner, Shape, Site};
use downhaul_tensor::{ElementType, FloatFormat};
use smallvec::SmallVec;

pub(crate) fn targets() -> Handlers {
    let mut handlers = Handlers::default();
    for (target, planner) in downhaul_linalg::targets() {
        handlers.insert_planner(target, Arc::new(move |site| plan(planner, site)));
    }
    handlers
}

struct Lapack(Plan);

fn plan(planner: Planner, site: &CallSite) -> Result<Box<dyn Planned>, String> {
    Ok(Box::new(Lapack(planner(&Site {
        operands: &Vec::from_iter(site.operands.iter().map(shape)),
        results: &Vec::from_iter(site.results.iter().map(shape)),
        attribute: &|name| site.config.get(name)?.as_int(),
    })?)))
}

impl Planned for Lapack {
    fn run(
        &self,
        operands: &[Buffer<'_, &[u8]>],
        results: &mut [Buffer<'_, &mut [u8]>],
        threads: &dyn Threads,
    ) {
        type Few<T> = SmallVec<[T; 6]>;
        self.0.run(
            &Few::from_iter(operands.iter().map(Buffer::bytes)),
            &mut Few::from_iter(results.iter_mut().map(Buffer::bytes_mut)),
            threads,
        );
    }
}

fn shape(buffer: &BufferType) -> Shape<'_> {
    let element = match buffer.tensor.element {
        ElementType::I32 => Element::I32,
        ElementType::F32 => Element::F32,
        ElementType::F64 => Element::F64,
        ElementType::Complex(FloatFormat::F32) => Element::C32,
        ElementType::Complex(FloatFormat::F64) => Element::C64,
        _ => Element::Other,
    };
    Shape { element, sizes: &buffer.tensor.shape, layout: &buffer.layout }
}
