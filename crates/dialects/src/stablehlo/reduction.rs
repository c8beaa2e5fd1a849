//! Ops that apply a region to elements: along axes, one by one, or to sort them.

use downhaul_ir::attr::{AttrKind, Bool, I64, I64s};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Argument, Draft, Parsed, Parser, Printer, RegionStyle};
use downhaul_ir::{
    Check, Location, Op, OpDef, OpState, Region, Traits, Type, Types, ValueList, op, require,
};
use smallvec::smallvec;

use super::Return;
use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] = &[Reduce::DEF, Map::DEF, Sort::DEF];

op! {
    /// Combines the elements along some axes with `body`, in no particular order.
    "stablehlo.reduce" Reduce(inputs: [TENSOR], init_values: [TENSOR]) { dimensions: I64s }
        -> (outputs: [TENSOR])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$_$REDUCTION"
    infer(|op| {
        let kept = dims_without(common_shape(types_of(op.inputs()))?, &[op.dimensions()]);
        Ok(accumulators(op.body()).map(|element| tensor_of(&kept, element)).collect())
    })
    requires {
        C3 "There are as many initial values and results as inputs, and at least one."
            => |op| one_result_for_each(*op, op.inputs()),
        C1 "The inputs have one shape." => |op| same_shapes(types_of(op.inputs())),
        C4 "`dimensions` names axes of the inputs."
            => |op| in_rank("dimensions", op.dimensions(), op.inputs().at(0).rank()),
        C5 "`dimensions` names no axis twice." => |op| distinct("dimensions", op.dimensions()),
        C2 "Each initial value has its input's element type."
            => |op| pairs_share_elements(op.inputs(), op.init_values()),
        C6 "`body` combines two values for each input, shaped like its initial value, of a type \
            that the input promotes to." => |op| {
            let kept = || dims_without(op.inputs().at(0).ty(), &[op.dimensions()]);
            reduces_blocks("body", op.body(), &op.init_values().types(), kept)
        },
        C6 warning "`body` and the initial values have rank 0." => |op| are_scalars(op.init_values()),
    }
    ensures {
        C7 "The results have the inputs' shape without the reduced axes." => |op| inferred_shapes(*op),
        C8 "The results have the element types that `body` returns." => |op| inferred_elements(*op),
    }

    /// Applies `computation` to the inputs' elements at each position.
    "stablehlo.map" Map(inputs: [TENSOR]) { dimensions: I64s } -> (result: TENSOR)
    regions(computation)
    traits(PURE, SINGLE_BLOCK)
    infer(|op| {
        let element = accumulators(op.computation()).next().ok_or("`computation` returns nothing")?;
        one(common_shape(types_of(op.inputs()))?.with_element(element))
    })
    requires {
        C2 "There is at least one input." => |op| has_some("inputs", op.inputs()),
        C3 "`dimensions` lists every axis of the inputs, in order." => |op| {
            let (axes, rank) = (op.dimensions(), op.inputs().at(0).rank());
            require!(axes.iter().copied().eq(0..rank as i64), "`dimensions` is {axes:?} for rank {rank}")
        },
    }
    ensures {
        C1 "Inputs and result have one shape." => |op| same_shapes(all_types(*op)),
        C4 "`computation` takes an element of each input, and returns one of the result." => |op| {
            let inputs: Types = types_of(op.inputs()).map(|ty| scalar(ty.element())).collect();
            has_signature("computation", op.computation(), &inputs, &[scalar(op.result().ty().element())])
        },
    }

    /// Sorts the inputs together along one axis. `comparator` says whether one entry precedes another.
    "stablehlo.sort" Sort(inputs: [TENSOR]) { dimension: I64?, is_stable: Bool? } -> (outputs: [TENSOR])
    regions(comparator)
    traits(PURE, SINGLE_BLOCK)
    infer(|op| Ok(op.inputs().types()))
    requires {
        C1 "There is at least one input." => |op| has_some("inputs", op.inputs()),
        C3 "The inputs have one shape." => |op| same_shapes(types_of(op.inputs())),
        C4 "`dimension` is an axis of the inputs, which counts from the end if it is negative." => |op| {
            let (axis, rank) = (op.dimension().unwrap_or(-1), op.inputs().at(0).rank() as i64);
            require!((-rank..rank).contains(&axis), "`dimension` is {axis}, but the rank is {rank}")
        },
        C5 "`comparator` takes two elements of each input in turn, and returns a `tensor<i1>`." => |op| {
            let pairs: Types = types_of(op.inputs()).flat_map(|ty| [scalar(ty.element()); 2]).collect();
            has_signature("comparator", op.comparator(), &pairs, &[scalar(Type::I1)])
        },
    }
    ensures { C2 "The results have the inputs' types." => |op| inferred_types(*op), }
}

impl Sort<'_> {
    /// The sorted axis, counted from the front.
    pub fn axis(self) -> usize {
        self.dimension().unwrap_or(-1).rem_euclid(self.inputs().at(0).rank() as i64) as usize
    }
}

/// There is an input and, unless the results are still to be inferred, a result for each.
pub(super) fn one_result_for_each(op: Op<'_>, inputs: ValueList<'_>) -> Check {
    has_some("inputs", inputs)?;
    let (inputs, results) = (inputs.len(), op.results().len());
    require!(results == 0 || results == inputs, "there are {inputs} inputs, but {results} results")
}

pub(super) fn pairs_share_elements(inputs: ValueList<'_>, others: ValueList<'_>) -> Check {
    types_of(inputs)
        .zip(types_of(others))
        .try_for_each(|(input, other)| same_elements([input, other]))
}

pub(super) fn are_scalars(initial: ValueList<'_>) -> Check {
    types_of(initial).try_for_each(|ty| require!(ty.rank() == 0, "an initial value is {ty}"))
}

/// The inputs' types, with the elements that `reducer` returns.
pub(super) fn accumulated(inputs: ValueList<'_>, reducer: Region<'_>) -> Inferred {
    Ok(types_of(inputs).zip(accumulators(reducer)).map(|(ty, it)| ty.with_element(it)).collect())
}

/// `(%input init: %value) applies op across dimensions = [...] : signature`, or without `applies`
/// and with `reducer(%a: A, %b: A) {...}` at the end.
const REDUCTION: Directive = Directive::new(parse_reduction, print_reduction);

fn parse_reduction<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    while p.eat("(") {
        p.operand(draft, 0)?;
        p.expect("init")?;
        p.expect(":")?;
        p.operand(draft, 1)?;
        p.expect(")")?;
        if !p.eat(",") {
            break;
        }
    }
    let applied = p.eat("applies").then(|| parse_applied(p)).transpose()?;
    ["across", "dimensions", "="].into_iter().try_for_each(|token| p.expect(token))?;
    draft.set_attr("dimensions", I64s::parse(p)?);
    p.op_attrs(draft)?;
    p.expect(":")?;
    let (start, (inputs, results)) = (p.offset(), p.signature()?);
    p.type_operands(draft, None, &inputs)?;
    draft.set_results(&results);
    let Some(applied) = applied else { return parse_reducer(p, draft) };
    let input = inputs.first().ok_or_else(|| p.error_at(start, "there is no input to reduce"))?;
    let (ty, location) =
        (scalar(input.element()), Location { offset: Some(draft.offset as u32), origin: None });
    let module = p.module();
    let (region, block) = (module.new_region(), module.new_block(&[ty, ty]));
    module.append_block(region, block);
    let operands = module.block(block).arguments().to_ids();
    let state = OpState { operands, results: Some(smallvec![ty]), ..OpState::new(applied) };
    let combine = module.new_op(state, location);
    let end = module.new_op(Return::state(&module.op(combine).results().to_ids()), location);
    module.append(block, combine);
    module.append(block, end);
    draft.state.regions.push(region);
    Ok(())
}

fn parse_applied(p: &mut Parser<'_>) -> Parsed<&'static OpDef> {
    let start = p.offset();
    let def = p.op_name().ok().filter(|def| can_be_applied(def));
    def.ok_or_else(|| p.error_at(start, "only a commutative StableHLO op can be applied"))
}

fn can_be_applied(def: &OpDef) -> bool {
    def.traits.contains(Traits::COMMUTATIVE) && def.name.starts_with("stablehlo.")
}

fn parse_reducer<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    p.expect("reducer")?;
    let mut halves: [Vec<Argument<'s>>; 2] = Default::default();
    while p.eat("(") {
        halves[0].push(p.argument()?);
        p.expect(",")?;
        halves[1].push(p.argument()?);
        p.expect(")")?;
    }
    p.region(draft, &halves.concat()).map(drop)
}

fn print_reduction(op: Op<'_>, p: &mut Printer) {
    let Some(reduce) = op.get::<Reduce>() else { return };
    p.each(reduce.inputs().iter().zip(reduce.init_values()), |p, (input, initial)| {
        p.text("(");
        p.value(input);
        p.text(" init: ");
        p.value(initial);
        p.text(")");
    });
    let applied = reduce.applied();
    if let Some(applied) = applied {
        write!(p, " applies {}", applied.name);
    }
    write!(p, " across dimensions = {:?}", reduce.dimensions());
    p.attrs_unless(op, "", |name| name == "dimensions");
    p.text(" : ");
    p.op_signature(op);
    if applied.is_none() {
        let (arguments, count) = (reduce.body().entry().arguments(), reduce.inputs().len());
        p.newline();
        p.text(" reducer");
        for index in 0..count {
            p.text("(");
            p.each([arguments.at(index), arguments.at(count + index)], Printer::argument);
            p.text(") ");
        }
        p.region(reduce.body(), RegionStyle::BODY);
    }
}

impl Reduce<'_> {
    /// The commutative op that is all of the body, if it works on the input's element type.
    pub fn applied(self) -> Option<&'static OpDef> {
        let block = self.body().entry();
        let (only, end) = (block.ops().next()?, block.terminator()?);
        let ty = scalar(self.inputs().first()?.ty().element());
        let is_all = block.ops().len() == 2
            && only.operands().ids == block.arguments().ids
            && only.results().ids == end.operands().ids
            && all_types(only).all(|other| other == ty)
            && only.attrs().is_empty()
            && end.is::<Return>();
        Some(only.def()).filter(|def| is_all && can_be_applied(def))
    }
}
