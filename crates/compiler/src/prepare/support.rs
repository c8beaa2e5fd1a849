//! What the native engine can compile. Anything else is refused here, by name and line.

use downhaul_dialects::func::Func;
use downhaul_dialects::{downhaul, stablehlo as hlo};
use downhaul_ir::{Attr, Diagnostic, Diagnostics, Op, Traits, Type, TypeKind};
use downhaul_tensor::FloatFormat;
use foldhash::HashSet;

use super::build::is_scalar_block;
use crate::formula::{Formulas, is_pointwise};
use crate::generate;

/// The most elements of a tensor in the program.
const MAX_ELEMENTS: i64 = 1 << 40;
/// The most elements of any tensor, counting the views that stand for all the terms of a sum.
const MAX_TERMS: i64 = 1 << 54;

/// Checks the types of functions that have not been rewritten yet.
pub fn check_types(functions: &[Func<'_>]) -> Result<(), Diagnostics> {
    let mut refusals = Refusals::default();
    for function in functions {
        function.walk(&mut |op| {
            let arguments =
                op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.arguments());
            let problem =
                op.results().iter().chain(arguments).find_map(|value| type_problem(value.ty()));
            refusals.add(op, problem);
        });
    }
    refusals.found.into_result()
}

/// Checks what the rules have left.
pub fn check_ops(function: Op<'_>) -> Result<(), Diagnostics> {
    let mut refusals = Refusals::default();
    function.walk(&mut |op| refusals.add(op, op_problem(op)));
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
        self.found.0.push(error.note("`--engine reference` runs more programs, slowly"));
    }
}

fn type_problem(ty: Type) -> Option<String> {
    let is_native = match *ty.element().kind() {
        TypeKind::Tuple(ref parts) => return parts.iter().find_map(|&part| type_problem(part)),
        TypeKind::Integer { width, .. } => matches!(width, 1 | 8 | 16 | 32 | 64),
        TypeKind::Float(format) => {
            matches!(
                format,
                FloatFormat::F16 | FloatFormat::BF16 | FloatFormat::F32 | FloatFormat::F64
            )
        }
        _ => false,
    };
    if !is_native || !ty.is_tensor() {
        Some(format!("the native engine does not support the type {}", ty.element()))
    } else if !ty.is_static() {
        Some(format!("the shape of {ty} is not static"))
    } else {
        let nonzero =
            ty.shape().iter().fold(1i64, |count, &size| count.saturating_mul(size.max(1)));
        (nonzero > MAX_ELEMENTS).then(|| format!("{ty} has more than 2^40 elements"))
    }
}

fn op_problem(op: Op<'_>) -> Option<String> {
    let control = [Func::DEF, hlo::While::DEF, hlo::If::DEF, hlo::Case::DEF];
    let library = [hlo::DotGeneral::DEF, downhaul::Argsort::DEF, downhaul::SortBy::DEF];
    let is_known = match op {
        _ if is_pointwise(op) => generate::supports(op),
        _ if op.has(Traits::TERMINATOR) || control.contains(&op.def()) => true,
        _ => library.contains(&op.def()) || op.is::<hlo::Constant>() || Formulas::can_stage(op),
    };
    let types = || op.operands().iter().chain(op.results()).map(|value| value.ty());
    if let Some(call) = op.get::<hlo::CustomCall>() {
        Some(format!("there is no custom call target @{}", call.call_target_name()))
    } else if !is_known {
        let element = types().next().map(|ty| format!(" on {}", ty.element())).unwrap_or_default();
        Some(format!("the native engine does not support {}{element}", op.name()))
    } else if let Some(resource @ Attr::Resource(_)) = op.attr("value") {
        Some(format!("the module does not hold the data of {resource}"))
    } else if let Some(ty) = types().find(|ty| !ty.is_tensor()) {
        Some(format!("the native engine does not support the type {ty}"))
    } else if types().any(|ty| ty.element_count().is_none_or(|count| count > MAX_TERMS)) {
        Some("it has more than 2^54 terms".into())
    } else if !control.contains(&op.def()) && !op.regions().all(|it| is_scalar_block(it.entry())) {
        Some("its region holds more than elementwise ops on scalars".into())
    } else {
        None
    }
}
