//! Translates what exporters mix into StableHLO: `arith`, `math`, `affine`, `shape`, `tensor`,
//! `linalg`, `scf` and `cf.assert`. A scalar becomes a tensor without axes, and an `index` an i64.
//!
//! It is a part of refining, since these ops both compute sizes and need them.

mod control;
mod grid;
mod nests;
mod products;
mod scalars;
mod shapes;
mod tensors;

use downhaul_dialects::{cf, tensor};
use downhaul_ir::{Module, Op, Traits, Type, TypeKind};

use super::Refiner;
use super::output::{Array, Fault, Refined};
use super::symbols::Frame;

const DIALECTS: [&str; 7] = ["affine", "arith", "linalg", "math", "scf", "shape", "tensor"];

pub fn is_mixed(op: Op<'_>) -> bool {
    (DIALECTS.contains(&op.def().dialect()) && !op.is::<tensor::Cast>()) || op.is::<cf::Assert>()
}

/// Whether `op` is one to translate, or has a region that takes what has to be.
pub fn needs_translation(op: Op<'_>) -> bool {
    let blocks = || op.regions().flat_map(|region| region.blocks());
    is_mixed(op)
        || blocks().any(|block| block.arguments().iter().any(|it| as_tensor(it.ty()) != it.ty()))
}

/// Scalar code among these is for the lowering to take as it is.
pub fn has_low_level_code(module: &Module) -> bool {
    let mut found = false;
    module.root().walk(&mut |op| {
        found |=
            ["llvm", "memref", "vector"].contains(&op.def().dialect()) || op.successors().len() > 0;
    });
    found
}

/// The type that a value of type `ty` has once it is translated.
pub fn as_tensor(ty: Type) -> Type {
    match ty.kind() {
        _ if ty == Type::INDEX => Type::tensor(&[], Type::I64),
        TypeKind::Tensor { .. } if ty.element() == Type::INDEX => ty.with_element(Type::I64),
        TypeKind::Integer { .. } | TypeKind::Complex(_) => Type::tensor(&[], ty),
        _ if ty.is_float() => Type::tensor(&[], ty),
        _ => ty,
    }
}

/// What ends a region in the place of `terminator`.
pub fn ending(terminator: Op<'_>) -> &'static downhaul_ir::OpDef {
    if is_mixed(terminator) { downhaul_dialects::stablehlo::Return::DEF } else { terminator.def() }
}

impl<'m, 'e> Refiner<'m, 'e> {
    pub(super) fn mixed(
        &mut self,
        op: Op<'m>,
        mut operands: Vec<Array<'e>>,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let mut types = op.operands().iter().chain(op.results()).map(|value| value.ty());
        if let Some(ty) = types.find(|ty| ty.is_memref() || ty.is_vector()) {
            return Err(unsupported(op, &format!("a program on tensors cannot hold a {ty}")));
        }
        match op.def().dialect() {
            "scf" => self.structure(op, &operands, frame),
            "linalg" => self.nest(op, &operands, frame),
            "tensor" => self.on_tensors(op, &operands, frame).map(|result| vec![result]),
            "shape" if op.regions().len() == 1 => self.block(op.region(0).entry(), frame),
            "shape" => shapes::translate(self.e, op, &operands).map(|result| vec![result]),
            "cf" => shapes::require(operands[0], op).map(|()| Vec::new()),
            _ => {
                // Nothing broadcasts here, but for the condition of a `select`.
                let whole = operands
                    .last()
                    .filter(|_| op.has(Traits::ELEMENTWISE))
                    .map(|last| last.extents());
                for operand in operands.iter_mut().filter(|operand| operand.rank() > 0) {
                    for (axis, &size) in whole.unwrap_or_default().iter().enumerate() {
                        let problem = || {
                            format!("its operands have the sizes {{0}} and {{1}} along axis {axis}")
                        };
                        *operand = operand.of_size(axis as i64, size, problem)?;
                    }
                }
                scalars::translate(self.e, op, &operands)
            }
        }
    }
}

fn unsupported(op: Op<'_>, problem: &str) -> Fault {
    op.error("unsupported", format!("{}: {problem}", op.name())).into()
}
