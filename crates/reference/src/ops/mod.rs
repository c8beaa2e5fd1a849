//! The meaning of every op: a table of rules, to which each family's file adds its own.

/// Rows of the table: `Kind View => function`, where the kind is one of [`Rule`]'s and the function
/// takes the op's typed view.
macro_rules! rules {
    ($($kind:ident $view:ty => $function:expr,)*) => {
        &[$((<$view>::DEF, rules!(@rule $kind $function))),*]
    };
    (@rule Values $function:expr) => {
        super::Rule::Values(|op, operands, interpreter| {
            $function(downhaul_ir::OpView::wrap(op), operands, interpreter)
        })
    };
    (@rule $kind:ident $function:expr) => {
        super::Rule::$kind(|step| {
            $function(downhaul_ir::OpView::wrap(step.op), step).map(super::Results::into_vec)
        })
    };
}

mod arithmetic;
mod broadcasting;
mod collective;
mod control;
mod convolution;
mod creation;
mod custom;
mod dot;
mod dynamic;
mod einsum;
mod elementwise;
mod functions;
mod gather;
mod layout;
mod linalg;
mod normalization;
mod random;
mod reduction;
mod selection;
mod sequence;
mod sizes;
mod slicing;
mod sorting;
mod transfer;
mod window;

use std::sync::LazyLock;

use downhaul_calls::Handlers;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::{Abs, Complex, Imag, Negate, Real, Select};
use downhaul_ir::attr::{AttrKind, SymbolRef};
use downhaul_ir::{Diagnostic, Extent, Op, OpDef, Traits, Type};
use downhaul_tensor::{Tensor, TensorType};
use foldhash::{HashMap, HashSet};

pub use self::creation::constant;
pub use self::custom::needs_handler;
pub use self::custom::{OUTFEED, host_targets};
use self::elementwise::Kernel;
pub use self::transfer::run_grid;
use crate::fault::{Fault, Outcome};
use crate::index::Index;
use crate::interpreter::Interpreter;
use crate::quantization::{dequantize, expressed_type, quantize};
use crate::value::{Value, tensors};
use crate::{subnormals, trace};

type Rules = &'static [(&'static OpDef, Rule)];

const FAMILIES: &[Rules] = &[
    arithmetic::RULES,
    broadcasting::BINARY_RULES,
    broadcasting::RULES,
    collective::RULES,
    control::RULES,
    convolution::RULES,
    creation::RULES,
    custom::RULES,
    dot::RULES,
    dynamic::RULES,
    einsum::RULES,
    functions::RULES,
    gather::RULES,
    layout::RULES,
    linalg::RULES,
    normalization::RULES,
    random::RULES,
    reduction::RULES,
    selection::RULES,
    sequence::RULES,
    sizes::RULES,
    slicing::RULES,
    sorting::RULES,
    transfer::RULES,
    window::RULES,
];

/// How an op is run, by what it needs to see of its operands.
enum Rule {
    /// Elements as they are stored. A quantized tensor is its integers.
    Stored(OnTensors),
    /// Numbers. Quantized operands are dequantized first, and quantized results quantized after.
    Numeric(OnTensors),
    /// Like `Numeric`, one element at a time.
    Elementwise(Kernel),
    /// Values of any kind, tokens and tuples included.
    Values(fn(Op<'_>, Vec<Value>, &mut Interpreter<'_>) -> Outcome<Vec<Value>>),
}

type OnTensors = fn(&mut Step<'_, '_>) -> Outcome<Vec<Tensor>>;

/// One execution of an op on tensors. Unless the op has effects, some result is not empty.
struct Step<'a, 'g> {
    op: Op<'a>,
    operands: &'a [Tensor],
    results: &'a [TensorType],
    interpreter: &'a mut Interpreter<'g>,
}

impl<'a> Step<'a, '_> {
    fn operand(&self, number: usize) -> &'a Tensor {
        &self.operands[number]
    }

    fn result(&self) -> &'a TensorType {
        &self.results[0]
    }

    fn sizes(&self, extents: &[Extent]) -> Outcome<Index> {
        self.interpreter.symbols.values(extents)
    }
}

/// What a rule on tensors may return.
trait Results {
    fn into_vec(self) -> Vec<Tensor>;
}

impl Results for Tensor {
    fn into_vec(self) -> Vec<Tensor> {
        vec![self]
    }
}

impl Results for Vec<Tensor> {
    fn into_vec(self) -> Vec<Tensor> {
        self
    }
}

fn rule(def: &'static OpDef) -> Outcome<&'static Rule> {
    static TABLE: LazyLock<HashMap<&OpDef, &Rule>> = LazyLock::new(|| {
        FAMILIES.iter().copied().flatten().map(|(def, rule)| (*def, rule)).collect()
    });
    TABLE.get(def).copied().ok_or_else(|| "the reference engine cannot run this op".into())
}

pub fn execute(
    op: Op<'_>,
    operands: Vec<Value>,
    interpreter: &mut Interpreter<'_>,
) -> Outcome<Vec<Value>> {
    let is_traced = interpreter.settings.find_nan && interpreter.tracing.inside_ops == 0;
    if !is_traced || control::RULES.iter().any(|(def, _)| *def == op.def()) {
        return compute(op, operands, interpreter);
    }
    let mut results = compute(op, operands.clone(), interpreter)?;
    trace::nan::follow(op, &operands, &mut results, interpreter)?;
    Ok(results)
}

pub fn compute(
    op: Op<'_>,
    operands: Vec<Value>,
    interpreter: &mut Interpreter<'_>,
) -> Outcome<Vec<Value>> {
    match rule(op.def())? {
        Rule::Values(run) => {
            let results = run(op, operands, interpreter)?;
            // A region may have yielded a tensor under a dynamic type, where the op's is static.
            for (result, declared) in results.iter().zip(op.results()) {
                if let (Some(tensor), true) = (result.tensor(), declared.ty().is_sized()) {
                    interpreter.symbols.check_shape(tensor, declared.ty())?;
                }
            }
            Ok(results)
        }
        Rule::Stored(run) => on_tensors(op, operands, interpreter, false, run),
        Rule::Numeric(run) => on_tensors(op, operands, interpreter, true, run),
        Rule::Elementwise(kernel) => on_tensors(op, operands, interpreter, true, &|step| {
            kernel.apply(step.operands, step.result()).map(Results::into_vec)
        }),
    }
}

fn on_tensors(
    op: Op<'_>,
    operands: Vec<Value>,
    interpreter: &mut Interpreter<'_>,
    is_numeric: bool,
    run: &dyn Fn(&mut Step<'_, '_>) -> Outcome<Vec<Tensor>>,
) -> Outcome<Vec<Value>> {
    // A type that is not quantized stands for "leave this tensor alone".
    let scheme = |ty: Type| if is_numeric { ty } else { Type::NONE };
    let flushes = interpreter.settings.flush_subnormals && is_numeric && is_arithmetic(op);
    let flush = |tensor| if flushes { subnormals::flush(tensor) } else { Ok(tensor) };
    let operands = (tensors(operands)?.into_iter().zip(op.operands()))
        .map(|(tensor, operand)| {
            interpreter.symbols.check_shape(&tensor, operand.ty())?;
            flush(dequantize(tensor, scheme(operand.ty()))?)
        })
        .collect::<Outcome<Vec<_>>>()?;
    let types = (op.results().iter())
        .map(|result| if is_numeric { expressed_type(result.ty()) } else { result.ty() })
        .map(|ty| interpreter.symbols.held_as(ty))
        .collect::<Outcome<Vec<_>>>()?;

    let results = if op.has(Traits::PURE) && types.iter().all(|ty| ty.shape.contains(&0)) {
        types.into_iter().map(Tensor::zeroed).collect::<Result<_, _>>()?
    } else {
        trace::shaken(op, &operands, interpreter, |operands, interpreter| {
            run(&mut Step { op, operands, results: &types, interpreter })
        })?
    };
    (results.into_iter().zip(op.results()))
        .map(|(tensor, result)| quantize(flush(tensor)?, scheme(result.ty())).map(Value::Tensor))
        .collect()
}

/// The other ops on numbers only choose among them or change a sign.
fn is_arithmetic(op: Op<'_>) -> bool {
    ![Select::DEF, Negate::DEF, Abs::DEF, Real::DEF, Imag::DEF, Complex::DEF].contains(&op.def())
}

/// Fails at the first op that has no meaning here, in `entry` or in a function that it may call.
pub fn check_supported(entry: Func<'_>, handlers: &Handlers) -> Result<(), Diagnostic> {
    let (mut pending, mut seen) = (vec![entry], HashSet::from_iter([entry.id]));
    while let Some(function) = pending.pop() {
        let mut ops = Vec::new();
        let block = function.only_block().map_err(|problem| Fault::from(problem).at(*function))?;
        block.body().for_each(|op| op.walk(&mut |op| ops.push(op)));
        for op in ops.into_iter().filter(|op| !op.has(Traits::TERMINATOR)) {
            let refuse = |fault: Fault| Diagnostic { code: "unsupported".into(), ..fault.at(op) };
            rule(op.def()).and_then(|_| custom::check_target(op, handlers)).map_err(refuse)?;
            let named = op.attrs().iter().filter_map(|attr| SymbolRef::read(&attr.value));
            let callees = named.filter_map(|name| op.symbol(name)?.get::<Func>());
            pending.extend(callees.filter(|callee| seen.insert(callee.id)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_op_of_a_program_has_one_rule() {
        let dialects = ["stablehlo", "chlo", "check", "interpreter"];
        let ops =
            downhaul_dialects::registry().ops().filter(|def| dialects.contains(&def.dialect()));
        for def in ops.filter(|def| !def.traits.contains(Traits::TERMINATOR)) {
            let rules = FAMILIES.iter().copied().flatten().filter(|(ruled, _)| *ruled == def);
            assert_eq!(rules.count(), 1, "{}", def.name);
        }
    }
}
