//! What the native engine can compile. Anything else is refused here, by name and line.

use downhaul_dialects::func::Func;
use downhaul_dialects::{downhaul, stablehlo as hlo};
use downhaul_ir::{Attr, Diagnostic, Diagnostics, Op, Traits, Type, Value};
use foldhash::HashSet;

use super::collectives;
use super::compound::is_glue;
use super::decompose::needs_other_processes;
use crate::analysis::compounds::{is_compound, parts};
use crate::analysis::is_sizing;
use crate::analysis::pointwise::is_primitive;
use crate::build::is_scalar_block;
use crate::formula::{has_nests, is_native, is_pointwise};

/// The most elements of a tensor in the program.
const MAX_ELEMENTS: i64 = 1 << 40;
/// The most elements of any tensor, counting the views that stand for all the terms of a sum.
const MAX_TERMS: i64 = 1 << 54;

/// What few programs have, and the others should not pay for.
#[derive(Default)]
pub struct Needs {
    pub compounds: bool,
    /// Whether there is a `stablehlo.rng`.
    pub draws: bool,
}

/// Checks the types of functions that have not been rewritten yet.
pub fn check_types(functions: &[Func<'_>]) -> Result<Needs, Diagnostics> {
    let (mut refusals, mut needs) = (Refusals::default(), Needs::default());
    for function in functions {
        function.walk(&mut |op| {
            for value in op.results().iter().chain(arguments(op)) {
                needs.compounds |= is_compound(value.ty());
                refusals.add(op, type_problem(value.ty()));
            }
            refusals.add(op, initial_value_problem(op));
            refusals.add(op, internal_problem(op));
            needs.draws |= op.is::<hlo::Rng>();
        });
    }
    refusals.found.into_result().map(|()| needs)
}

/// The verifier only warns of a reduction whose body works on whole tensors.
fn initial_value_problem(op: Op<'_>) -> Option<String> {
    let windowed = || op.get().map(hlo::ReduceWindow::init_values);
    let inits = op.get().map(hlo::Reduce::init_values).or_else(windowed)?;
    let tensor = inits.iter().find(|init| init.rank() > 0)?;
    Some(format!("its initial value is a {}, not a scalar", tensor.ty()))
}

/// The output of the stages before `fuse` may be legalized again, but not that of a later one.
fn internal_problem(op: Op<'_>) -> Option<String> {
    let passes_on =
        [downhaul::Transfer::DEF, downhaul::Stretch::DEF, downhaul::Put::DEF, downhaul::Take::DEF];
    if op.def().dialect() != "downhaul" || passes_on.contains(&op.def()) {
        return None;
    }
    let planned = [
        downhaul::Launch::DEF,
        downhaul::Buffer::DEF,
        downhaul::Prefetch::DEF,
        downhaul::Dispatch::DEF,
        downhaul::Enter::DEF,
        downhaul::Poll::DEF,
    ];
    if planned.contains(&op.def()) {
        return Some("it belongs to the output of `fuse` or a later stage".into());
    }
    let mut types = op.operands().iter().chain(op.results()).map(Value::ty);
    types.find(|&ty| is_compound(ty)).map(|ty| format!("it takes only plain numbers, not {ty}"))
}

fn arguments(op: Op<'_>) -> impl Iterator<Item = Value<'_>> {
    op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.arguments())
}

/// Checks what the rules have left.
pub fn check_ops(function: Op<'_>) -> Result<(), Diagnostics> {
    let mut refusals = Refusals::default();
    // Glue remains only around an op that could not be taken apart, and that op is the cause.
    function.walk(&mut |op| refusals.add(op, op_problem(op).filter(|_| !is_glue(op))));
    refusals.found.into_result()
}

/// Reports each cause once, where it first appears.
#[derive(Default)]
struct Refusals {
    causes: HashSet<String>,
    found: Diagnostics,
}

impl Refusals {
    fn add(&mut self, op: Op<'_>, cause: Option<String>) {
        let Some(cause) = cause.filter(|cause| self.causes.insert(cause.clone())) else { return };
        let error: Diagnostic =
            op.error("unsupported", format!("{} cannot be compiled: {cause}", op.name()));
        self.found.0.push(match op.def().dialect() {
            "downhaul" => error,
            _ => error.note("`--engine reference` runs more programs, slowly"),
        });
    }
}

fn type_problem(ty: Type) -> Option<String> {
    let element = ty.element();
    if is_compound(ty) && parts(ty)[..] != [ty] {
        parts(ty).into_iter().find_map(type_problem)
    } else if !ty.is_tensor() || !is_native(element) {
        Some(format!("the native engine does not support the type {element}"))
    } else if !ty.is_sized() {
        Some(format!("the shape of {ty} is not known"))
    } else {
        (loop_trips(ty) > MAX_ELEMENTS).then(|| format!("{ty} has more than 2^40 elements"))
    }
}

/// The least that the loops over a tensor could be written for: none has fewer than two trips.
fn loop_trips(ty: Type) -> i64 {
    let trips = ty.extents().iter().map(|size| size.bounds()[0].max(1 + i64::from(size.is_open())));
    trips.fold(1, i64::saturating_mul)
}

fn op_problem(op: Op<'_>) -> Option<String> {
    let control = [Func::DEF, hlo::While::DEF, hlo::If::DEF, hlo::Case::DEF];
    let library = [
        hlo::DotGeneral::DEF,
        downhaul::PairedDot::DEF,
        downhaul::PairedBf16Dot::DEF,
        downhaul::ByteDot::DEF,
        downhaul::PackedDot::DEF,
        downhaul::Argsort::DEF,
        downhaul::SortBy::DEF,
        downhaul::Fourier::DEF,
        downhaul::Call::DEF,
    ];
    let is_known = match op {
        _ if is_pointwise(op) => is_primitive(op),
        _ if op.is::<hlo::OptimizationBarrier>() || is_sizing(op) => true,
        _ if op.has(Traits::TERMINATOR) || control.contains(&op.def()) => true,
        _ => library.contains(&op.def()) || op.is::<hlo::Constant>() || has_nests(op),
    };
    let types = || op.operands().iter().chain(op.results()).map(|value| value.ty());
    if let Some(call) = op.get::<hlo::CustomCall>() {
        Some(format!("there is no custom call target @{}", call.call_target_name()))
    } else if let Some(problem) = collectives::problem(op) {
        Some(problem)
    } else if needs_other_processes(op) {
        Some("the program has no other process for it, and no host to talk to".into())
    } else if !is_known && let Some(open) = types().find(|ty| ty.is_open() && !is_pointwise(op)) {
        Some(format!("the native engine needs more of the sizes of {open} to be constants"))
    } else if !is_known {
        let element = types().next().map(|ty| format!(" on {}", ty.element())).unwrap_or_default();
        Some(format!("the native engine does not support {}{element}", op.name()))
    } else if let Some(resource @ Attr::Resource(_)) = op.attr("value") {
        Some(format!("the module does not hold the data of {resource}"))
    } else if let Some(ty) = types().chain(arguments(op).map(Value::ty)).find(|&ty| is_compound(ty))
    {
        Some(format!("the native engine does not support the type {ty}"))
    } else if types().any(|ty| !ty.shape().contains(&0) && loop_trips(ty) > MAX_TERMS) {
        Some("it has more than 2^54 terms".into())
    } else if !control.contains(&op.def())
        && !op.regions().all(|region| is_scalar_block(region.entry()))
    {
        Some("its region holds more than elementwise ops on scalars".into())
    } else {
        None
    }
}
