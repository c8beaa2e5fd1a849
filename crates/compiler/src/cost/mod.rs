//! Rough sizes and costs.

pub mod caches;
pub mod cycles;
pub mod fusion;
pub mod layouts;
pub mod pieces;
pub mod products;
pub mod reductions;
pub mod threads;
pub mod tiles;
pub mod unrolling;
pub mod vectors;

use downhaul_dialects::{chlo, downhaul, stablehlo as hlo};
use downhaul_ir::{Dense, Extent, Op, Type};

use crate::analysis::pointwise::is_quantizing;

pub const CACHE_LINE: i64 = 64;

/// The sets of L1 repeat at this distance.
pub const PAGE: i64 = 4096;

/// How many cache lines of each row a fold down the columns takes at once.
const STRIP_LINES: i64 = 4;

/// The most terms that generated code adds up one after the other.
pub const SUM_BLOCK: i64 = 64;

/// The time that a pointwise op takes, counted in additions.
pub fn of_element(op: Op<'_>) -> i64 {
    let slow = [hlo::Divide::DEF, hlo::Remainder::DEF, hlo::Sqrt::DEF, hlo::Rsqrt::DEF];
    let transcendental = [
        hlo::Exp2::DEF,
        hlo::Exponential::DEF,
        hlo::ExponentialMinusOne::DEF,
        hlo::Log::DEF,
        hlo::Log2::DEF,
        hlo::LogPlusOne::DEF,
        hlo::Logistic::DEF,
        hlo::Tanh::DEF,
        hlo::Sine::DEF,
        hlo::Cosine::DEF,
        hlo::Tan::DEF,
        hlo::Atan2::DEF,
        hlo::Power::DEF,
        hlo::Cbrt::DEF,
        downhaul::ExpNonpositive::DEF,
        chlo::Erf::DEF,
        chlo::Erfc::DEF,
    ];
    match op.def() {
        def if slow.contains(&def) || is_quantizing(op) => 4,
        def if transcendental.contains(&def) => 16,
        _ => 1,
    }
}

/// The same, where nothing else runs meanwhile. The polynomials of `f64` are twice as long.
pub fn latency(op: Op<'_>) -> i64 {
    let is_wide = op.results().first().is_some_and(|result| result.ty().element() == Type::F64);
    match of_element(op) {
        cost if cost > 1 && is_wide => 2 * cost,
        cost => cost,
    }
}

/// A size as costs take it. One that is open is guessed, and never taken for 0 or 1.
pub fn guess(size: Extent) -> i64 {
    size.known().unwrap_or_else(|| size.estimate().max(2))
}

/// A size in the smallest run that has anything to do.
pub fn least(size: Extent) -> i64 {
    size.evaluate(&|_| Some(1)).unwrap_or(i64::MAX)
}

/// A guess, if the type is open. Saturates on a view that `legalize` has made and will refuse.
pub fn elements(ty: Type) -> i64 {
    ty.extents().iter().fold(1, |count, &size| count.saturating_mul(guess(size)))
}

pub fn element_bytes(ty: Type) -> i64 {
    Dense::element_size(ty.element()).expect("elements are numbers") as i64
}

pub fn exact_bytes(ty: Type) -> Extent {
    ty.count() * element_bytes(ty)
}

/// A guess, if the type is open.
pub fn bytes(ty: Type) -> i64 {
    elements(ty).saturating_mul(element_bytes(ty))
}

/// Whether each device of an `all_reduce` combines only its own share. That takes a second exchange,
/// and moves each byte twice rather than once for each device.
pub fn is_reduced_in_shares(ty: Type) -> bool {
    const LEAST_BYTES: i64 = 16 << 10;
    ty.host_tensor().is_some() && bytes(ty) >= LEAST_BYTES
}
