//! Loops whose rounds may run in any order, or at once.

use downhaul_ir::attr::{Array, AttrKind, I32s, I64s};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle};
use downhaul_ir::{
    Check, Op, OpDef, OpState, OpView, Type, TypeRule, Types, ValueList, op, require,
};

use super::returns;
use crate::arith::Constant;
use crate::arith::rules::INDEX;
use crate::memref::mixed;
use crate::regions::*;
use crate::rules::{ends_in, inside, takes};
use crate::tensor::{ParallelInsertSlice, RANKED};

pub(super) const PARALLEL: &[&OpDef] =
    &[Parallel::DEF, Reduce::DEF, ReduceReturn::DEF, Forall::DEF, InParallel::DEF];

const BOUNDS: &str =
    "Each counter has two bounds and a step, which is positive as far as it is known.";

op! {
    /// Runs `body` at each point of a grid. The results are `inits`, combined with what each round
    /// gives to `scf.reduce`.
    "scf.parallel" Parallel(lower: [INDEX], upper: [INDEX], steps: [INDEX], inits: [TypeRule::ANY])
        { operandSegmentSizes: I32s } -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$GRID $attrs"
    infer(|op| Ok(op.inits().types()))
    requires {
        bounds BOUNDS => |op| {
            let counts = [op.lower(), op.upper(), op.steps()].map(ValueList::len);
            require!(counts[0] > 0 && counts == [counts[0]; 3], "the lists have {counts:?} entries")?;
            let known = |step: downhaul_ir::Value| step.producer::<Constant>()?.attr("value")?.as_int();
            op.steps().iter().filter_map(known).try_for_each(is_positive)
        },
        body "The body takes the counters, and ends in an `scf.reduce` of the results." => |op| {
            takes(op.body(), &op.steps().types())?;
            ends_in(op.body(), Reduce::DEF, &op.inits().types())
        },
    }
    ensures { results "The results have the types of `inits`." => |op| returns(*op, &op.inits().types()), }

    /// Ends a round of `scf.parallel`. Each region combines two values of its operand's type.
    "scf.reduce" Reduce(values: [TypeRule::ANY]) -> ()
    regions([reductions])
    traits(TERMINATOR, SINGLE_BLOCK)
    syntax "$_$(($values : $type(values)))? $REDUCTIONS $attrs"
    requires {
        parent "It stands directly inside an `scf.parallel`." => |op| inside(*op, &[Parallel::DEF]),
        reductions "Each operand has a region, which makes one value of its type from two." => |op| {
            let count = op.reductions().len();
            require!(count == op.values().len(), "there are {count} regions")?;
            op.reductions().zip(op.values().types()).try_for_each(|(region, ty)| {
                takes(region, &[ty; 2]).and_then(|()| ends_in(region, ReduceReturn::DEF, &[ty]))
            })
        },
    }

    /// Ends a region of `scf.reduce`.
    "scf.reduce.return" ReduceReturn(value: TypeRule::ANY) -> ()
    traits(TERMINATOR)
    syntax "$value $attrs : $type(value)"
    requires { parent "It stands directly inside an `scf.reduce`." => |op| inside(*op, &[Reduce::DEF]), }

    /// Runs `body` at each point of a grid. The results are `shared`, with the slices that the
    /// rounds insert.
    "scf.forall" Forall(lower: [INDEX], upper: [INDEX], steps: [INDEX], shared: [RANKED]) {
        staticLowerBound: I64s,
        staticUpperBound: I64s,
        staticStep: I64s,
        mapping: Array = &[],
        operandSegmentSizes: I32s,
    } -> (outputs: [RANKED])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$FORALL $attrs"
    infer(|op| Ok(op.shared().types()))
    requires {
        bounds BOUNDS => |op| {
            let counts = op.lists().map(|(numbers, _)| numbers.len());
            require!(counts == [counts[0]; 3], "the lists have {counts:?} entries")?;
            op.lists().into_iter().try_for_each(|(numbers, values)| mixed::check(numbers, values))?;
            op.staticStep().iter().copied().filter(|&it| it != downhaul_ir::DYNAMIC).try_for_each(is_positive)
        },
        mapping "A mapping has an entry for each counter." => |op| {
            let count = op.mapping().len();
            require!(count == 0 || count == op.staticStep().len(), "it has {count}")
        },
        body "The body takes the counters and the shared tensors, and ends in `scf.forall.in_parallel`." => |op| {
            let counters = op.staticStep().iter().map(|_| Type::INDEX);
            takes(op.body(), &Types::from_iter(counters.chain(op.shared().types())))?;
            ends_in(op.body(), InParallel::DEF, &[])
        },
        slices "The rounds insert only into the shared tensors." => |op| {
            op.insertions().try_for_each(|insertion| {
                let dest = insertion.operands().iter().nth(1);
                require!(op.carried().iter().any(|it| Some(it) == dest), "one inserts elsewhere")
            })
        },
    }
    ensures { results "The results have the types of `shared`." => |op| returns(*op, &op.shared().types()), }

    /// Ends a round of `scf.forall` with the slices that it inserts.
    "scf.forall.in_parallel" InParallel() -> ()
    regions(body)
    traits(TERMINATOR, SINGLE_BLOCK, NO_TERMINATOR)
    syntax "$body $attrs"
    requires {
        contents "It stands in an `scf.forall`, and holds only `tensor.parallel_insert_slice`." => |op| {
            inside(*op, &[Forall::DEF]).and_then(|()| takes(op.body(), &[]))?;
            let mut held = op.body().entry().ops();
            held.try_for_each(|it| require!(it.is::<ParallelInsertSlice>(), "it holds {}", it.name()))
        },
    }
}

impl<'m> Forall<'m> {
    /// The lower bounds, the upper bounds and the steps.
    pub fn lists(self) -> [(&'m [i64], ValueList<'m>); 3] {
        [
            (self.staticLowerBound(), self.lower()),
            (self.staticUpperBound(), self.upper()),
            (self.staticStep(), self.steps()),
        ]
    }

    /// The body's arguments after the counters.
    pub fn carried(self) -> ValueList<'m> {
        let arguments = self.body().entry().arguments();
        arguments.slice(self.staticStep().len()..arguments.len())
    }

    pub fn insertions(self) -> impl Iterator<Item = Op<'m>> {
        self.body().entry().terminator().into_iter().flat_map(|last| last.region(0).entry().ops())
    }
}

fn is_positive(step: i64) -> Check {
    require!(step > 0, "a step is {step}")
}

const GRID: Directive = Directive::new(parse_grid, print_grid);

fn parse_grid<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let names = p.list::<_, 4>("(", ")", Parser::argument_name)?;
    for (group, token) in ["=", "to", "step", "init"].into_iter().enumerate() {
        if group < 3 || p.peek(token) {
            p.expect(token)?;
            p.each("(", ")", |p| p.operand(draft, group))?;
        }
    }
    (0..3).for_each(|group| draft.type_each(Some(group), Type::INDEX));
    let types = parse_results(p, draft)?;
    p.type_operands(draft, Some(3), &types)?;
    let counters = Vec::from_iter(names.into_iter().map(|name| name.with_type(Type::INDEX)));
    parse_body(p, draft, &counters, Reduce::DEF)
}

fn print_grid(op: Op<'_>, p: &mut Printer) {
    let lists =
        [op.region(0).entry().arguments()].into_iter().chain((0..4).map(|it| op.operand_group(it)));
    for (list, before) in
        lists.zip(["(", " = (", " to (", " step (", " init ("]).filter(|it| !it.0.is_empty())
    {
        p.text(before);
        p.values(list);
        p.text(")");
    }
    print_results(op, p);
    print_body(op.region(0), p);
}

const REDUCTIONS: Directive = Directive::new(
    |p, draft| {
        let mut goes_on = draft.operand_count(None) > 0 && p.peek("{");
        while goes_on {
            p.region(draft, &[])?;
            goes_on = p.eat(",");
        }
        Ok(())
    },
    |op, p| p.each(op.regions(), |p, region| p.region(region, RegionStyle::FULL)),
);

const STATIC: [&str; 3] = ["staticLowerBound", "staticUpperBound", "staticStep"];

const FORALL: Directive = Directive::new(parse_forall, print_forall).spelling(&STATIC);

fn parse_forall<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let mut names = p.list::<_, 4>("(", ")", Parser::argument_name)?.into_vec();
    let is_short = p.peek("in");
    for (group, token) in ["=", if is_short { "in" } else { "to" }, "step"].into_iter().enumerate()
    {
        if is_short && group != 1 {
            draft.set_attr(STATIC[group], I64s::write(&vec![i64::from(group == 2); names.len()]));
        } else {
            p.expect(token)?;
            mixed::parse_between(p, draft, STATIC[group], group, ["(", ")"])?;
        }
    }
    let mut types = Types::from_elem(Type::INDEX, names.len());
    if p.eat("shared_outs") {
        names.extend(parse_assignments(p, draft, 3)?);
    }
    let shared = parse_results(p, draft)?;
    p.type_operands(draft, Some(3), &shared)?;
    types.extend(shared);
    let body = p.region(draft, &typed(names, &types))?;
    if let Some(entry) = unfinished(p, body) {
        let mut end = OpState::new(InParallel::DEF);
        end.regions.push(p.module().new_region());
        unfinished(p, end.regions[0]);
        append(p, draft, entry, end);
    }
    Ok(())
}

fn print_forall(op: Op<'_>, p: &mut Printer) {
    let op = Forall::wrap(op);
    p.text("(");
    p.values(op.body().entry().arguments().slice(0..op.staticStep().len()));
    p.text(")");
    for ((numbers, values), before) in op.lists().into_iter().zip([" = ", " to ", " step "]) {
        p.text(before);
        mixed::print_between(numbers, values, p, ["(", ")"]);
    }
    if !op.shared().is_empty() {
        p.text(" shared_outs");
        print_assignments(op.carried(), op.shared(), p);
    }
    print_results(*op, p);
    print_body(op.body(), p);
}
