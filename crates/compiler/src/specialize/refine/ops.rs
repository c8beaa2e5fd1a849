//! Refines one op: infers its result types anew, and folds it if it only computes sizes.

use downhaul_dialects::stablehlo::{self as hlo, members, shape};
use downhaul_dialects::{func, tensor};
use downhaul_ir::text::MAX_RANK;
use downhaul_ir::{
    Attr, Builder, Dense, Mapping, Op, OpId, OpState, Traits, Type, Types, Value, ValueId, Values,
};
use downhaul_tensor::Tensor;
use smallvec::smallvec;

use super::{Refined, Refiner, custom, sizes};

/// A tensor that describes a shape has at most two elements for each axis.
const LARGEST_FOLDED: i64 = 2 * MAX_RANK as i64;

impl<'m> Refiner<'m> {
    /// Appends what `op` becomes, and returns the values that stand for its results.
    pub(super) fn op(
        &mut self,
        builder: &mut Builder<'_>,
        op: Op<'m>,
        mapping: &mut Mapping,
    ) -> Refined<Values> {
        builder.location = op.location();
        if let Some(repeat) = op.get::<hlo::While>() {
            return self.repeat(builder, repeat, mapping);
        }
        if op.is::<hlo::If>() || op.is::<hlo::Case>() {
            let state = self.branches(builder, op, mapping)?;
            let created = builder.create(state);
            return Ok(builder.results(created));
        }
        let mut state = OpState::like(op, &mapping.get_all(op.operands().ids));
        state.regions = self.regions(builder, op, mapping)?.into();
        let call = op.get().and_then(func::Call::function).map(|callee| ("callee", callee));
        let composite =
            op.get().and_then(hlo::Composite::function).map(|callee| ("decomposition", callee));
        if let Some(callee) = call.or(composite) {
            return self.call(builder, op, callee, state);
        }
        let replaced = match op.get() {
            Some(call) => custom::refine(builder, call, &mut state)?,
            None => sizes::refine(builder, op, &mut state)?,
        };
        replaced.map_or_else(|| create(builder, op, state), Ok).map_err(|error| {
            error.note("this follows from the sizes that the arguments have").into()
        })
    }
}

fn create(builder: &mut Builder<'_>, original: Op<'_>, mut state: OpState) -> Refined<Values> {
    if !["stablehlo", "chlo", "check", "interpreter"].contains(&state.def.dialect()) {
        // Other dialects want their types to match exactly.
        state.operands = cast_all(builder, &state.operands, &original.operands().types());
    } else if !state.results.iter().flatten().copied().all(is_static) {
        let inferred = infer(builder, &state)?;
        let declared = state.results.iter_mut().flatten();
        declared
            .zip(inferred)
            .for_each(|(declared, inferred)| *declared = narrowed(*declared, inferred));
    }
    let created = builder.try_create(state)?;
    Ok(fold(builder, created).map_or_else(|| builder.results(created), |value| smallvec![value]))
}

/// What the operands say about the shapes of the results, if anything.
fn infer(builder: &mut Builder<'_>, state: &OpState) -> Refined<Types> {
    if state.def.infer.is_some() {
        return builder.infer(state.clone());
    }
    let (Some(&operand), Some([result])) = (state.operands.first(), state.results.as_deref())
    else {
        return Ok(Types::new());
    };
    let mut dims = shape::dims(builder.ty(operand));
    if state.def == hlo::BitcastConvert::DEF {
        dims.resize(result.rank(), shape::Dim::Unknown);
    } else if !state.def.traits.contains(Traits::ELEMENTWISE) {
        return Ok(Types::new());
    }
    Ok(smallvec![shape::tensor_of(&dims, result.element())])
}

/// `declared` with the sizes that `inferred` knows. A contradiction is left for the verifier.
pub(super) fn narrowed(declared: Type, inferred: Type) -> Type {
    match members(declared) {
        [] => shape::meet(declared, inferred).unwrap_or(declared),
        _ => inferred,
    }
}

pub(super) fn is_static(ty: Type) -> bool {
    ty.is_static() && members(ty).iter().copied().all(is_static)
}

/// Casts each value that does not have its type.
pub(super) fn cast_all(builder: &mut Builder<'_>, values: &[ValueId], types: &[Type]) -> Values {
    let mut cast = |(&value, &ty): (&ValueId, &Type)| match builder.ty(value) {
        own if own == ty || own.element() != ty.element() => value,
        _ => tensor::Cast::build(builder, value, ty),
    };
    values.iter().zip(types).map(&mut cast).collect()
}

pub(super) fn could_be_sizes(ty: Type) -> bool {
    (ty.element().is_integer() || ty.element() == Type::INDEX)
        && ty.element_count().is_some_and(|count| count <= LARGEST_FOLDED)
}

/// The elements of a constant that could take part in computing a shape.
pub(super) fn small_constant(value: Value<'_>) -> Option<&Dense> {
    let op = value.op().filter(|op| op.has(Traits::CONSTANT) && could_be_sizes(value.ty()))?;
    if let Attr::Dense(dense) = op.attr("value")? { Some(dense) } else { None }
}

pub(super) fn constant(builder: &mut Builder<'_>, dense: Dense) -> ValueId {
    match dense.ty().element() == Type::INDEX {
        true => downhaul_dialects::arith::Constant::build(builder, &dense.into()),
        false => hlo::Constant::build(builder, &dense.into()),
    }
}

/// The operands of `op`, if they are all small constants.
pub(super) fn constant_operands(op: Op<'_>) -> Option<Vec<Tensor>> {
    op.operands().iter().map(|operand| small_constant(operand)?.to_tensor().ok()).collect()
}

fn fold(builder: &mut Builder<'_>, op: OpId) -> Option<ValueId> {
    let op = builder.op(op);
    let [ty] = op.results().types()[..] else { return None };
    let is_plain = op.has(Traits::PURE) && op.regions().len() == 0 && !op.operands().is_empty();
    if !(is_plain && could_be_sizes(ty)) {
        return None;
    }
    // An op that the interpreter cannot run stays, and is judged by whatever runs the program.
    let results = downhaul_reference::evaluate(op, &constant_operands(op)?).ok()?;
    let dense = Dense::new(ty, results.first()?.data().clone())?;
    Some(constant(builder, dense))
}
