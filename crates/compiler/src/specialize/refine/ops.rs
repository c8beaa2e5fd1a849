//! Refines one op: makes its operands agree, and infers its result types anew.

use downhaul_dialects::stablehlo::{self as hlo, members, shape};
use downhaul_dialects::{downhaul, func, tensor};
use downhaul_ir::attr::{self, AttrKind, Sizes};
use downhaul_ir::{Extent, Op, OpState, Traits, Type, TypeKind, Types};
use smallvec::smallvec;

use super::output::{Array, Fault, Refined};
use super::symbols::{Frame, as_declared};
use super::{Refiner, agreement, broadcasting, custom, devices, dynamic, mixed};
use crate::specialize::sizes::{self, has_open_sizes};

/// Inlining, and trying a loop again, could otherwise multiply the work without end.
const MOST_OPS: usize = 1 << 22;

/// What an op becomes.
pub enum Becomes<'e> {
    Op(OpState),
    Values(Vec<Array<'e>>),
}

impl<'m, 'e> Refiner<'m, 'e> {
    /// Appends what `op` becomes, and returns the values that stand for its results.
    pub(super) fn op(&mut self, op: Op<'m>, frame: &mut Frame) -> Refined<Vec<Array<'e>>> {
        self.translated += 1;
        if self.translated > MOST_OPS {
            let message = format!("finding the sizes takes more than {MOST_OPS} ops");
            return Err(op.error("refine.limit", message).into());
        }
        self.out.attribute_to(op);
        let results = self.translation(op, frame).and_then(|results| {
            self.out.attribute_to(op);
            let pairs = results.into_iter().zip(op.results());
            pairs.map(|(value, result)| as_declared(value, frame.ty(result.ty())?)).collect()
        });
        results.map_err(|fault| match fault {
            Fault::Unfit(problem) => {
                Fault::Fails(op.error("size", frame.explain(&problem, op)).into())
            }
            located => located,
        })
    }

    fn translation(&mut self, op: Op<'m>, frame: &mut Frame) -> Refined<Vec<Array<'e>>> {
        let operands = self.arrays(op.operands().ids, frame);
        if let Some(unsized_) = operands.iter().find(|operand| !is_sized(operand.ty)) {
            return Err(unresolved(op, unsized_.ty));
        }
        if let Some(results) = self.on_symbols(op, frame)? {
            return Ok(results);
        }
        if let Some(repeat) = op.get::<hlo::While>() {
            return self.repeat(repeat, operands, frame);
        }
        if op.is::<hlo::If>() || op.is::<hlo::Case>() {
            let regions = Vec::from_iter(op.regions());
            return self.branches(op, OpState::like(op, &[]), &regions, operands[0], frame);
        }
        if mixed::is_mixed(op) {
            return self.mixed(op, operands, frame);
        }
        if let Some(computation) = op.get() {
            return self.manual_computation(computation, &operands);
        }
        let mut state = OpState::like(op, &downhaul_builder::ids(&operands));
        if has_open_sizes(op) {
            state.results = Some(frame.types(&op.results().types())?);
            for attr in &mut state.attrs {
                let bound = attr.value.map_extents(&mut |extent| frame.extent(extent));
                bound.into_iter().for_each(|bound| attr.value = bound);
            }
        }
        let call = op.get().and_then(func::Call::function).map(|callee| ("callee", callee));
        let composite =
            op.get().and_then(hlo::Composite::function).map(|callee| ("decomposition", callee));
        state.regions = self.regions(op, frame)?.into();
        self.out.attribute_to(op);
        if let Some(callee) = call.or(composite) {
            return self.call(op, callee, state);
        }
        self.plain(op, operands, state).map_err(|fault| match fault {
            Fault::Refused(error)
                if !["shape-assertion", "unsupported"].contains(&&error.code[..]) =>
            {
                Fault::Fails(
                    error.note("this follows from the sizes that the arguments have").into(),
                )
            }
            other => other,
        })
    }

    pub(super) fn arrays(
        &self,
        originals: &[downhaul_ir::ValueId],
        frame: &Frame,
    ) -> Vec<Array<'e>> {
        originals.iter().map(|&original| self.e.array(frame.values.get(original))).collect()
    }

    /// An op that neither calls nor branches.
    fn plain(
        &self,
        op: Op<'_>,
        mut operands: Vec<Array<'e>>,
        mut state: OpState,
    ) -> Refined<Vec<Array<'e>>> {
        if operands.iter().any(|operand| operand.ty.is_open()) {
            agreement::agree(self.out, op, &mut operands)?;
            state.operands = downhaul_builder::ids(&operands).into();
        }
        let becomes = match op.get() {
            Some(call) => custom::refine(self.out, call, &operands, state)?,
            None if let Some(result) = broadcasting::refine(op, &operands, &state)? => {
                Becomes::Values(vec![result])
            }
            None => dynamic::refine(self.e, op, &operands, state)?,
        };
        match becomes {
            Becomes::Values(results) => Ok(results),
            Becomes::Op(state) => self.create(op, state),
        }
    }

    pub(super) fn create(&self, original: Op<'_>, mut state: OpState) -> Refined<Vec<Array<'e>>> {
        let operands = self.e.edit(|b| b.types(&state.operands));
        let stated = state.results.clone().unwrap_or_default();
        let is_gathered = state.def == hlo::Gather::DEF && !original.operand(0).ty().is_static();
        if is_gathered {
            state = without_missing_rows(original, operands[0], state);
        }
        let is_tensor_op = ["stablehlo", "chlo", "check", "interpreter", "downhaul"]
            .contains(&state.def.dialect());
        if is_tensor_op && !operands.iter().chain(&stated).copied().all(is_static) {
            let inferred = self.infer(original, &state, &operands)?;
            let declared = state.results.iter_mut().flatten();
            declared
                .zip(inferred)
                .for_each(|(declared, inferred)| *declared = narrowed(*declared, inferred));
        }
        let mut results = self.e.many(state)?;
        if let Some(result) = results.iter().find(|result| !is_sized(result.ty)) {
            return Err(unresolved(original, result.ty));
        }
        // A gather of fixed sizes gets no checks later.
        if let Some(axis) = operands
            .first()
            .filter(|_| is_gathered)
            .and_then(|ty| ty.shape().iter().position(|&size| size == 0))
        {
            let problem = || format!("it reads from axis {axis}, which is empty");
            self.e.expect(
                sizes::has_elements(results[0].extents()),
                downhaul::Relation::AtMost,
                0,
                problem,
            )?;
        }
        for (result, stated) in results.iter_mut().zip(stated) {
            *result = as_declared(*result, stated)?;
        }
        Ok(results)
    }

    /// What the operands say about the shapes of the results, if anything.
    fn infer(&self, original: Op<'_>, state: &OpState, operands: &[Type]) -> Refined<Types> {
        if state.def.infer.is_some() {
            return Ok(self.e.edit(|b| b.infer(state.clone()))?);
        }
        let stated = state.results.as_deref().unwrap_or_default();
        if let Some(call) = original.get().filter(|_| state.def == hlo::CustomCall::DEF) {
            return Ok(custom::aliased_types(call, operands, stated));
        }
        if let Some(results) = devices::regrouped(original, operands) {
            return Ok(results);
        }
        let (Some(&operand), [result]) = (operands.first(), stated) else {
            return Ok(Types::new());
        };
        let mut dims = shape::dims(operand);
        if state.def == hlo::BitcastConvert::DEF {
            dims.resize(
                result.rank(),
                shape::dims(*result).last().copied().unwrap_or(shape::Dim::Unknown),
            );
        } else if state.def == hlo::Reshape::DEF {
            // At most one size is not stated, and it takes the rest.
            let is_stated = |size: &&Extent| **size != Extent::UNKNOWN;
            let rest = operand
                .count()
                .div_floor(result.extents().iter().filter(is_stated).product::<Extent>());
            dims = result
                .extents()
                .iter()
                .map(|size| if is_stated(&size) { *size } else { rest }.into())
                .collect();
        } else if !state.def.traits.contains(Traits::ELEMENTWISE) {
            return Ok(Types::new());
        }
        Ok(smallvec![shape::tensor_of(&dims, result.element())])
    }
}

/// A gather that takes nothing is right even if there is nothing to take.
fn without_missing_rows(original: Op<'_>, operand: Type, state: OpState) -> OpState {
    let numbers = original.attr("dimension_numbers").and_then(|numbers| numbers.get());
    match numbers.zip(attr::lookup(&state.attrs, "slice_sizes").and_then(Sizes::read)) {
        Some((numbers, sizes)) => {
            state.with_attr("slice_sizes", Sizes::write(sizes::within(sizes, numbers, operand)))
        }
        None => state,
    }
}

fn unresolved(op: Op<'_>, ty: Type) -> Fault {
    let message =
        format!("{}: the sizes of {ty} do not follow from those of the operands", op.name());
    op.error("unsupported", message).into()
}

/// `declared` with the sizes that `inferred` knows. A contradiction between constants is left for
/// the verifier, and one that involves an open size for the run.
fn narrowed(declared: Type, inferred: Type) -> Type {
    if !members(declared).is_empty() {
        return inferred;
    }
    if inferred.is_sized() && (inferred.is_open() || declared.is_open()) {
        return inferred.with_element(declared.element());
    }
    shape::meet(declared, inferred).unwrap_or(declared)
}

pub fn is_static(ty: Type) -> bool {
    ty.is_static() && members(ty).iter().copied().all(is_static)
}

/// Whether no tensor in `ty` has a `?`.
pub fn is_sized(ty: Type) -> bool {
    let is_tensor = ty.is_tensor() || matches!(ty.kind(), TypeKind::UnrankedTensor(_));
    (ty.is_sized() || !is_tensor) && members(ty).iter().copied().all(is_sized)
}

/// Whether there is anything to refine about `op`, apart from the symbols that it may have.
pub fn is_dynamic(op: Op<'_>) -> bool {
    dynamic::takes_sizes(op)
        || op.is::<tensor::Cast>()
        || op.is::<downhaul::Pin>()
        || op.get().is_some_and(custom::takes_sizes)
        || broadcasting::is_open(op)
        || !op.results().iter().all(|result| is_sized(result.ty()))
        || op
            .regions()
            .flat_map(|region| region.blocks())
            .any(|block| !block.arguments().iter().all(|argument| is_sized(argument.ty())))
}
