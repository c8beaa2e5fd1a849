//! Offers the linear algebra routines as targets of custom calls.

use downhaul_calls::{Buffer, CallResult, CustomCall, Handlers};
use downhaul_linalg::{Element, Planner, Shape, Site};
use downhaul_tensor::{ElementType, FloatFormat};
use smallvec::SmallVec;

pub(crate) fn targets() -> Handlers {
    let mut handlers = Handlers::default();
    for (target, planner) in downhaul_linalg::targets() {
        handlers.insert(target, move |call| run(planner, call));
    }
    handlers
}

fn run(planner: Planner, call: CustomCall<'_, '_>) -> CallResult {
    type Few<T> = SmallVec<[T; 6]>;
    let plan = planner(&Site {
        operands: &Few::from_iter(call.operands.iter().map(shape)),
        results: &Few::from_iter(call.results.iter().map(shape)),
        attribute: &|name| call.config.get(name)?.as_int(),
    })?;
    plan.run(
        &Few::from_iter(call.operands.iter().map(Buffer::bytes)),
        &mut Few::from_iter(call.results.iter_mut().map(Buffer::bytes_mut)),
    );
    Ok(())
}

fn shape<'a>(buffer: &Buffer<'a, impl AsRef<[u8]>>) -> Shape<'a> {
    let element = match buffer.ty().element {
        ElementType::I32 => Element::I32,
        ElementType::F32 => Element::F32,
        ElementType::F64 => Element::F64,
        ElementType::Complex(FloatFormat::F32) => Element::C32,
        ElementType::Complex(FloatFormat::F64) => Element::C64,
        _ => Element::Other,
    };
    Shape { element, sizes: &buffer.ty().shape, layout: buffer.layout() }
}
