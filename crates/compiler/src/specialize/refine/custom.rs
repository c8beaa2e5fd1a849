//! Refines the custom calls in which JAX wraps what StableHLO has no dynamic op for.

use downhaul_dialects::chlo::TopK;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::attr::AttrKind;
use downhaul_ir::{Attr, Builder, Mapping, OpState, Type, Types, ValueId, Values};

use super::Refined;
use super::ops::{constant_operands, narrowed};
use super::sizes::{ints, pairs};

/// Lists, for each result, the operand that holds its shape.
const SHAPE_OPERANDS: &str = "indices_of_shape_operands";

pub(super) fn takes_sizes(call: CustomCall<'_>) -> bool {
    call.call_target_name().starts_with("stablehlo.") || call.attr(SHAPE_OPERANDS).is_some()
}

/// Changes `state` to a more static op, or returns the values that replace the call altogether.
pub(super) fn refine(
    builder: &mut Builder<'_>,
    call: CustomCall<'_>,
    state: &mut OpState,
) -> Refined<Option<Values>> {
    let made = match (call.call_target_name(), &state.operands[..], call.outputs().len()) {
        ("shape_assertion", _, 0) => return assertion(builder, state),
        ("stablehlo.shape_refinement_operand_wrapper", &[operand, ..], 1) => {
            return Ok(Some(Values::from_slice(&[operand])));
        }
        ("stablehlo.dynamic_top_k", &[operand, k], 2) => {
            ints(builder, k).and_then(|k| Some(TopK::state(operand, *k.first()?)))
        }
        ("stablehlo.dynamic_rng_bit_generator", &[_, _], 2) => random_bits(builder, call, state),
        ("stablehlo.dynamic_reduce_window", ..) => reduce_window(builder, call, state),
        _ => with_shape_operands(builder, call, state),
    };
    if let Some(made) = made {
        *state = OpState { results: made.results.or(state.results.take()), ..made };
    }
    if state.def == CustomCall::DEF {
        follow_aliases(builder, call, state);
    }
    Ok(None)
}

/// An assertion about known sizes is decided now.
fn assertion(builder: &mut Builder<'_>, state: &OpState) -> Refined<Option<Values>> {
    let location = builder.location;
    let detached = builder.new_op(state.clone(), location);
    let Some(operands) = constant_operands(builder.op(detached)) else { return Ok(None) };
    downhaul_reference::evaluate(builder.op(detached), &operands)?;
    Ok(Some(Values::new()))
}

/// `declared` with the sizes in a constant, which must fit it.
fn sized(builder: &Builder<'_>, declared: Type, sizes: ValueId) -> Option<Type> {
    let sizes = ints(builder, sizes).filter(|sizes| sizes.iter().all(|&size| size >= 0))?;
    shape::meet(Type::tensor(&sizes, declared.element()), declared)
        .filter(|_| declared != declared.element())
}

fn random_bits(builder: &Builder<'_>, call: CustomCall<'_>, state: &OpState) -> Option<OpState> {
    let algorithm = RngAlgorithm::read(call.attr("rng_algorithm")?)?;
    let (initial, output) =
        (state.operands[0], sized(builder, call.result(1).ty(), state.operands[1])?);
    Some(RngBitGenerator::state(initial, algorithm, builder.ty(initial), output))
}

/// The operands are inputs, initial values, four lists and the padding.
fn reduce_window(
    builder: &mut Builder<'_>,
    call: CustomCall<'_>,
    state: &OpState,
) -> Option<OpState> {
    let count = call.outputs().len();
    let (tensors, &[sizes, strides, base, window, padding]) =
        state.operands.split_at_checked(2 * count)?
    else {
        return None;
    };
    let [sizes, strides, base, window] =
        [sizes, strides, base, window].map(|list| ints(builder, list));
    let (lists, padding) = ([sizes?, strides?, base?, window?], pairs(builder, padding)?);
    let reducer: Func<'_> = call.symbol(call.called_computations().first()?)?.get()?;
    let block = reducer.body().blocks().next().filter(|_| reducer.body().blocks().len() == 1)?;
    let body = builder.build_region(reducer.inputs(), |builder, arguments| {
        let mut mapping = Mapping::default();
        mapping.insert_all(block.arguments().ids, arguments);
        for op in block.body() {
            builder.import(op, &mut mapping);
        }
        Return::build(builder, &mapping.get_all(block.yielded().ids));
    });
    let [sizes, strides, base, window] = lists.each_ref().map(|list| &list[..]);
    let (inputs, initial) = tensors.split_at(count);
    Some(ReduceWindow::state(
        inputs,
        initial,
        sizes,
        Some(strides),
        Some(base),
        Some(window),
        Some(padding),
        body,
    ))
}

/// Gives the results the shapes that the last operands hold, and drops those operands.
fn with_shape_operands(
    builder: &Builder<'_>,
    call: CustomCall<'_>,
    state: &OpState,
) -> Option<OpState> {
    let Attr::Dense(indices) = call.attr(SHAPE_OPERANDS)? else { return None };
    let kept = state.operands.len().checked_sub(call.outputs().len())?;
    if !indices.ints().eq(kept as i64..state.operands.len() as i64) {
        return None;
    }
    let shapes = call.outputs().iter().zip(&state.operands[kept..]);
    let types: Types =
        shapes.map(|(result, &sizes)| sized(builder, result.ty(), sizes)).collect::<Option<_>>()?;
    let mut made = state.clone().with_results(&types);
    made.operands.truncate(kept);
    made.attrs.retain(|attr| attr.name != SHAPE_OPERANDS);
    if let Some(Attr::Array(layouts)) = call.attr("operand_layouts") {
        made = made.with_attr("operand_layouts", Attr::Array(layouts[..kept].into()));
    }
    Some(made)
}

/// A result that is stored in an operand has its type.
fn follow_aliases(builder: &Builder<'_>, call: CustomCall<'_>, state: &mut OpState) {
    for alias in call.output_operand_aliases() {
        let index = match (call.outputs().len(), &alias.output_tuple_indices[..]) {
            (1, []) => 0,
            (2.., &[index]) => index as usize,
            _ => continue,
        };
        if let (Some(results), Some(&operand), []) = (
            &mut state.results,
            state.operands.get(alias.operand_index as usize),
            &alias.operand_tuple_indices[..],
        ) {
            results[index] = narrowed(results[index], builder.ty(operand));
        }
    }
}
