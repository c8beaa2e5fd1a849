//! The `scf` dialect: structured loops and conditionals, whose regions yield their results.

mod parallel;
mod syntax;

use downhaul_ir::attr::I64s;
use downhaul_ir::{
    Check, Dialect, Op, OpDef, Region, Type, TypeRule, Types, Value, ValueList, op, require,
};

pub use self::parallel::*;
use self::syntax::{CASES, EXECUTE, FOR, IF, WHILE};
use crate::arith::rules::{BOOL, INDEX, has_type, is_integer_or_index};
use crate::flags::Flag;
use crate::rules::{ends_in, inside, same_types, takes};

pub static DIALECT: Dialect =
    Dialect::new("scf", &[STRUCTURES, &[Yield::DEF, Condition::DEF], PARALLEL]);

const STRUCTURES: &[&OpDef] =
    &[For::DEF, While::DEF, If::DEF, IndexSwitch::DEF, ExecuteRegion::DEF];

const COUNTER: TypeRule = TypeRule::new("a signless integer or index", is_integer_or_index);

op! {
    /// Runs `body` with a counter that goes from `lower` up to but excluding `upper`. Each round
    /// yields the values that the next one carries. `step` must be positive.
    "scf.for" For(lower: COUNTER, upper: COUNTER, step: COUNTER, inits: [TypeRule::ANY])
        { unsignedCmp: Flag = false } -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$(unsigned$unsignedCmp)? $FOR $attrs"
    infer(|op| Ok(op.inits().types()))
    requires {
        bounds "The bounds and the step have one type." => |op| {
            has_type(op.upper(), op.lower().ty())?;
            has_type(op.step(), op.lower().ty())
        },
        arguments "The body takes the counter and the carried values." => |op| {
            takes(op.body(), &op.operands().types()[2..])
        },
        yields "The body yields the carried values." => |op| yields(op.body(), &op.inits().types()),
    }
    ensures {
        results "The results have the types of the carried values." => |op| {
            returns(*op, &op.inits().types())
        },
    }

    /// Runs `before`, and for as long as its condition holds, `after` and `before` again.
    "scf.while" While(inits: [TypeRule::ANY]) -> (outputs: [TypeRule::ANY])
    regions(before, after)
    traits(PURE, SINGLE_BLOCK)
    syntax "$WHILE $attributes"
    infer(|op| Ok(op.after().entry().arguments().types()))
    requires {
        arguments "`before` takes the operands." => |op| takes(op.before(), &op.inits().types()),
        condition "`before` ends in an `scf.condition` that passes what `after` takes." => |op| {
            let last = op.before().entry().terminator();
            let Some(condition) = last.and_then(Op::get::<Condition>) else {
                return Err(format!("it ends in {}", last.map_or("nothing", Op::name)));
            };
            takes(op.after(), &condition.values().types())
        },
        yields "`after` yields what `before` takes." => |op| yields(op.after(), &op.inits().types()),
    }
    ensures {
        results "The results have the types that the condition passes." => |op| {
            returns(*op, &op.after().entry().arguments().types())
        },
    }

    /// Runs one of two regions. Without results, `otherwise` may be empty.
    "scf.if" If(condition: BOOL) -> (outputs: [TypeRule::ANY])
    regions(then, otherwise)
    traits(PURE)
    syntax "$condition $IF $attrs"
    infer(|op| Ok(yielded(op.then())))
    ensures {
        blocks "`then` has one block, and so has `otherwise` unless there are no results." => |op| {
            let (then, otherwise) = (op.then().blocks().len(), op.otherwise().blocks().len());
            let fits = then == 1 && (otherwise == 1 || otherwise == 0 && op.outputs().is_empty());
            require!(fits, "the regions have {then} and {otherwise} blocks")
        },
        yields "Each region takes nothing and yields the results." => |op| alternatives(*op),
    }

    /// Runs the region whose entry in `cases` equals `selector`, or else `default`.
    "scf.index_switch" IndexSwitch(selector: INDEX) { cases: I64s } -> (outputs: [TypeRule::ANY])
    regions(default, [branches])
    traits(PURE, SINGLE_BLOCK)
    syntax "$selector $attrs $CASES"
    infer(|op| Ok(yielded(op.default())))
    requires {
        cases "There is one region for each case, and no case occurs twice." => |op| {
            let (cases, regions) = (op.cases().len(), op.branches().len());
            require!(cases == regions, "there are {cases} cases, but {regions} regions")?;
            crate::cf::distinct_cases(op.cases().iter().map(|&case| case.into()))
        },
    }
    ensures { yields "Each region takes nothing and yields the results." => |op| alternatives(*op), }

    /// Runs a region, which may have several blocks, once.
    "scf.execute_region" ExecuteRegion() { no_inline: Flag = false }
        -> (outputs: [TypeRule::ANY])
    regions(body)
    traits(PURE)
    syntax "$EXECUTE $attrs"
    infer(|op| Ok(yielded(op.body())))
    ensures {
        arguments "The region has an entry block without arguments." => |op| {
            require!(!op.body().is_empty(), "the region is empty")?;
            takes(op.body(), &[])
        },
        yields "Each `scf.yield` in the region yields the results." => |op| {
            let expected = op.outputs().types();
            exits(op.body()).try_for_each(|exit| {
                same_types("the region yields", &exit.values().types(), &expected)
            })
        },
    }

    /// Ends a region, and passes values to the next round or to the results.
    "scf.yield" Yield(values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "$attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside an op of the scf dialect." => |op| inside(*op, STRUCTURES),
    }

    /// Ends the `before` region of an `scf.while`, and decides whether the loop goes on.
    "scf.condition" Condition(condition: BOOL, values: [TypeRule::ANY]) -> ()
    traits(TERMINATOR)
    syntax "($condition) $attrs $($values : $type(values))?"
    requires {
        parent "It stands directly inside an `scf.while`." => |op| inside(*op, &[While::DEF]),
    }
}

impl<'m> For<'m> {
    pub fn counter(self) -> Value<'m> {
        self.body().entry().arguments().at(0)
    }

    /// The body's arguments after the counter.
    pub fn carried(self) -> ValueList<'m> {
        let arguments = self.body().entry().arguments();
        arguments.slice(1..arguments.len())
    }
}

fn exits(region: Region<'_>) -> impl Iterator<Item = Yield<'_>> {
    region.blocks().filter_map(|block| block.terminator()?.get())
}

fn yielded(region: Region<'_>) -> Types {
    exits(region).next().map(|exit| exit.values().types()).unwrap_or_default()
}

fn yields(region: Region<'_>, expected: &[Type]) -> Check {
    ends_in(region, Yield::DEF, expected)
}

fn returns(op: Op<'_>, expected: &[Type]) -> Check {
    same_types("the results are", &op.results().types(), expected)
}

fn alternatives(op: Op<'_>) -> Check {
    let results = op.results().types();
    let mut regions = op.regions().filter(|region| !region.is_empty());
    regions.try_for_each(|region| takes(region, &[]).and_then(|()| yields(region, &results)))
}
