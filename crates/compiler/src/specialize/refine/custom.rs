//! Refines the custom calls in which JAX wraps what StableHLO has no dynamic op for.

use downhaul_builder::ids;
use downhaul_dialects::chlo::TopK;
use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{ComparisonDirection as Direction, *};
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::text::MAX_RANK;
use downhaul_ir::{Attr, Extent, OpState, RegionId, Type, Types};

use super::dynamic::{held, measured, only};
use super::ops::Becomes;
use super::output::{Array, Fault, Output, Refined, constant_operands};
use super::windows;

/// JAX's check on the sizes of a shape-polymorphic program.
pub const ASSERTION: &str = "shape_assertion";

const TOP_K: &str = "mhlo.topk";
const APPROXIMATE_TOP_K: &str = "ApproxTopK";

/// Lists, for each result, the operand that holds its shape.
const SHAPE_OPERANDS: &str = "indices_of_shape_operands";

pub fn takes_sizes(call: CustomCall<'_>) -> bool {
    is_refined_away(call.call_target_name()) || call.attr(SHAPE_OPERANDS).is_some()
}

/// Whether a call of `target` stands for ops, so that no engine sees it.
pub fn is_refined_away(target: &str) -> bool {
    target.starts_with("stablehlo.") || [TOP_K, APPROXIMATE_TOP_K].contains(&target)
}

/// `state` is `call` on the new `operands`.
pub fn refine<'e>(
    out: &Output,
    call: CustomCall<'_>,
    operands: &[Array<'e>],
    state: OpState,
) -> Refined<Becomes<'e>> {
    let made = match (call.call_target_name(), operands, call.outputs().len()) {
        (ASSERTION, [_, ..], 0) if assertion(call, operands, &state)? => {
            return Ok(Becomes::Values(Vec::new()));
        }
        ("stablehlo.shape_refinement_operand_wrapper", &[operand, ..], 1)
            if is_like(operand.ty, call.result(0).ty()) =>
        {
            return Ok(Becomes::Values(vec![operand]));
        }
        ("stablehlo.dynamic_top_k", &[operand, k], 2) if operand.rank() > 0 => {
            match k.measure("`k`")? {
                Extent::Known(k) => Some(TopK::state(operand.id, k)),
                _ if !are_top(call, operand) => None,
                open => return extremes(operand, Direction::Gt, open).map(Becomes::Values),
            }
        }
        (TOP_K, &[operand], 2) if operand.rank() > 0 && are_top(call, operand) => {
            let setting =
                |name| attr::lookup(Dict::read(call.attr("mhlo.attributes")?)?, name)?.as_int();
            match (setting("k"), setting("largest")) {
                (Some(k), Some(0)) => {
                    return extremes(operand, Direction::Lt, k.into()).map(Becomes::Values);
                }
                (Some(k), _) => Some(TopK::state(operand.id, k)),
                (None, _) => {
                    return Err(call
                        .error("unsupported", format!("@{TOP_K} needs a `k` in `mhlo.attributes`"))
                        .into());
                }
            }
        }
        ("stablehlo.dynamic_rng_bit_generator", &[initial, sizes], 2) => {
            let algorithm = call.attr("rng_algorithm").and_then(RngAlgorithm::read);
            let output = sized(call.result(1).ty(), sizes)?;
            algorithm.zip(output).map(|(algorithm, output)| {
                RngBitGenerator::state(initial.id, algorithm, initial.ty, output)
            })
        }
        (APPROXIMATE_TOP_K | "stablehlo.dynamic_approx_top_k", ..)
            if let Some(first) = first_in_order(call, operands)? =>
        {
            return Ok(Becomes::Values(first));
        }
        ("stablehlo.dynamic_reduce_window", ..) => windows::reduce_window(out, call, operands)?,
        _ => with_shape_operands(call, operands, &state)?,
    };
    Ok(Becomes::Op(match made {
        Some(made) => OpState { results: made.results.or(state.results), ..made },
        None => state,
    }))
}

/// Whether a value of type `ty` could stand for one that is `declared`.
fn is_like(ty: Type, declared: Type) -> bool {
    ty.element() == declared.element() && (ty.rank() == declared.rank() || !declared.is_tensor())
}

/// Whether the results of `call` could be elements of `operand` and their positions.
fn are_top(call: CustomCall<'_>, operand: Array<'_>) -> bool {
    is_like(operand.ty, call.result(0).ty())
        && is_like(operand.ty.with_element(Type::I32), call.result(1).ty())
}

/// Decides an assertion about fixed sizes now, and makes a check of one about open sizes. `false`
/// if it depends on data.
fn assertion(call: CustomCall<'_>, operands: &[Array<'_>], state: &OpState) -> Refined<bool> {
    let e = operands[0].e;
    let verdict = e.edit(|b| {
        let location = b.location;
        let detached = b.new_op(state.clone(), location);
        Some(downhaul_reference::evaluate(b.op(detached), &constant_operands(b.op(detached))?))
    });
    if let Some(verdict) = verdict {
        return verdict.map(|_| true).map_err(|error| Fault::Fails(error.into()));
    }
    let shown = operands.iter().copied().map(only).collect::<Option<Vec<_>>>();
    let Some((shown, (left, relation, right))) = shown.zip(relation(operands[0])) else {
        return Ok(false);
    };
    let template =
        call.attr("error_message").and_then(Str::read).unwrap_or("a shape assertion failed");
    e.expect(left, relation, right, || message(template, &shown[1..], [left, right])).map(|()| true)
}

/// What a Boolean says of sizes, unless it depends on data.
pub fn relation(truth: Array<'_>) -> Option<(Extent, Relation, Extent)> {
    let (e, flag) = (truth.e, only(truth)?);
    let compared = e.edit(|b| {
        let compare = b.value(truth.id).producer::<Compare>()?;
        Some((compare.lhs().id, compare.comparison_direction(), compare.rhs().id))
    });
    let compared = compared
        .and_then(|(a, direction, b)| Some((only(e.array(a))?, direction, only(e.array(b))?)));
    Some(match compared {
        Some((a, Direction::Eq, b)) => (a, Relation::Equal, b),
        Some((a, Direction::Le, b) | (b, Direction::Ge, a)) => (a, Relation::AtMost, b),
        Some((a, Direction::Lt, b) | (b, Direction::Gt, a)) => (a + 1, Relation::AtMost, b),
        _ => (Extent::ONE, Relation::AtMost, flag.max(-flag)),
    })
}

/// A check can show only the two sizes that it compares, so the others are spelled in symbols.
fn message(template: &str, shown: &[Extent], compared: [Extent; 2]) -> String {
    let mut pieces = template.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |message, piece| {
        let slot = piece
            .split_once('}')
            .and_then(|(number, rest)| Some((shown.get(number.parse::<usize>().ok()?)?, rest)));
        match slot.map(|(size, rest)| (compared.iter().position(|own| own == size), size, rest)) {
            Some((Some(side), _, rest)) => format!("{message}{{{side}}}{rest}"),
            Some((None, size, rest)) => format!("{message}{}{rest}", size.expression()),
            None => format!("{message}{{{piece}"),
        }
    })
}

/// `chlo.top_k` for a `k` that is open, or for the least elements.
fn extremes(operand: Array<'_>, better: Direction, k: Extent) -> Refined<Vec<Array<'_>>> {
    let (e, axis) = (operand.e, operand.rank() as i64 - 1);
    let positions = e.iota(operand.extents(), axis, Type::I32)?;
    let order = operand.element().is_float().then_some(ComparisonType::TotalOrder);
    let types = [[operand.scalar_type(); 2], [positions.scalar_type(); 2]].concat();
    let before =
        e.region(&types, |keys| e.many(Compare::state(keys[0].id, keys[1].id, better, order)))?;
    first_sorted(&[operand, positions], axis, before, k)
}

/// The exact answer to an approximate `top_k`, unless the call is malformed. Its operands are the
/// inputs, their initial values, a `k` if that is open, and perhaps the shapes of the results.
fn first_in_order<'e>(
    call: CustomCall<'_>,
    operands: &[Array<'e>],
) -> Refined<Option<Vec<Array<'e>>>> {
    let setting =
        |name| attr::lookup(Dict::read(call.attr("mhlo.backend_config")?)?, name)?.as_int();
    let count = call.outputs().len();
    let (Some(inputs @ [first, ..]), Some(axis)) =
        (operands.get(..count), setting("reduction_dim"))
    else {
        return Ok(None);
    };
    let are_alike =
        inputs.iter().zip(call.outputs()).all(|(input, output)| is_like(input.ty, output.ty()));
    let Some(before) = windows::called(first.e, call).filter(|_| are_alike) else {
        return Ok(None);
    };
    // More than `top_k` are asked for if they are not to be aggregated.
    let declared =
        usize::try_from(axis).ok().and_then(|axis| call.result(0).ty().extents().get(axis));
    let k = match (
        declared.and_then(|size| size.known()).or(setting("top_k")),
        operands.get(2 * count),
    ) {
        (Some(k), _) => k.into(),
        (None, Some(k)) => k.measure("`k`")?,
        (None, None) => return Ok(None),
    };
    first_sorted(inputs, axis, before, k).map(Some)
}

fn first_sorted<'e>(
    inputs: &[Array<'e>],
    axis: i64,
    before: RegionId,
    k: Extent,
) -> Refined<Vec<Array<'e>>> {
    let e = inputs[0].e;
    e.expect(k, Relation::AtMost, inputs[0].extent(axis)?, || {
        "`k` is {0}, but there are {1} elements".into()
    })?;
    let sorted = e.many(Sort::state(&ids(inputs), Some(axis), Some(true), before))?;
    sorted.into_iter().map(|all| all.narrow(axis, 0, k)).collect()
}

/// `declared` with the sizes in a list, if that has one for each of its axes.
fn sized(declared: Type, sizes: Array<'_>) -> Refined<Option<Type>> {
    let is_list = matches!(*sizes.shape(), [rank] if (0..=MAX_RANK as i64).contains(&rank))
        && declared != declared.element();
    if !is_list || (declared.is_tensor() && sizes.shape() != [declared.rank() as i64]) {
        return Ok(None);
    }
    if declared.is_static() && held(sizes).is_none() {
        return Ok(Some(declared));
    }
    sizes.e.tensor_type(&measured(sizes, "its result")?, declared.element()).map(Some)
}

/// Gives the results the shapes that the last operands hold, and drops those operands.
fn with_shape_operands(
    call: CustomCall<'_>,
    operands: &[Array<'_>],
    state: &OpState,
) -> Refined<Option<OpState>> {
    let kept = operands.len().saturating_sub(call.outputs().len());
    let are_last = matches!(call.attr(SHAPE_OPERANDS), Some(Attr::Dense(indices))
        if indices.len() == call.outputs().len() && indices.ints().eq(kept as i64..operands.len() as i64));
    if !are_last {
        return Ok(None);
    }
    let shapes = call.outputs().iter().zip(&operands[kept..]);
    let types = shapes
        .map(|(result, &sizes)| sized(result.ty(), sizes))
        .collect::<Refined<Option<Types>>>()?;
    Ok(types.map(|types| {
        let mut made = state.clone().with_results(&types);
        made.operands.truncate(kept);
        made.attrs.retain(|attr| attr.name != SHAPE_OPERANDS);
        match call.attr("operand_layouts") {
            Some(Attr::Array(layouts)) => {
                made.with_attr("operand_layouts", Attr::Array(layouts[..kept].into()))
            }
            _ => made,
        }
    }))
}

/// The types of the results, of which one that is stored in an operand has that operand's.
pub fn aliased_types(call: CustomCall<'_>, operands: &[Type], stated: &[Type]) -> Types {
    let mut results = Types::from_slice(stated);
    for alias in call.output_operand_aliases() {
        let index = match (call.outputs().len(), &alias.output_tuple_indices[..]) {
            (1, []) => 0,
            (2.., &[index]) => index as usize,
            _ => continue,
        };
        if let (Some(&operand), []) =
            (operands.get(alias.operand_index as usize), &alias.operand_tuple_indices[..])
        {
            results[index] = operand;
        }
    }
    results
}
