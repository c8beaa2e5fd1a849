//! Control flow, and ops that only group or order values.

use downhaul_ir::attr::I32;
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Argument, Draft, Parsed, Parser, Printer, RegionStyle, separated};
use downhaul_ir::{Check, Op, OpDef, Type, TypeKind, TypeRule, op, require};

use super::rules::*;
use super::types::*;
use crate::func::Func;

pub(super) const OPS: &[&OpDef] = &[
    Return::DEF,
    If::DEF,
    Case::DEF,
    While::DEF,
    OptimizationBarrier::DEF,
    Tuple::DEF,
    GetTupleElement::DEF,
];

op! {
    /// Ends a region of a StableHLO op, and gives its results.
    "stablehlo.return" Return(values: [TypeRule::ANY]) -> ()
    traits(PURE, TERMINATOR)
    syntax "$values $attrs $(: $type(values))?"
    requires {
        types "Each operand is a ranked tensor, a token or a buffer."
            => |op| types_of(op.values()).try_for_each(|ty| require!((CARRIED.accepts)(ty), "one is {ty}")),
        function "At the end of a function with results, the operands have their types."
            => |op| ends_function(op, |results| !results.is_empty()),
        // One of upstream's valid programs breaks this. No engine runs such a function.
        function warning "At the end of a function without results, there is no operand."
            => |op| ends_function(op, <[_]>::is_empty),
    }

    /// Runs one of two branches.
    "stablehlo.if" If(pred: SCALAR_BOOL) -> (outputs: [TENSOR_OR_TOKEN])
    regions(true_branch, false_branch)
    traits(PURE, SINGLE_BLOCK)
    infer(|op| either_branch(*op))
    requires {
        C1 "The branches have no arguments." => |op| no_arguments(*op),
        C2 "The branches return the same types." => |op| branches_agree(*op),
    }
    ensures { C3 "The results have the types that the branches return." => |op| inferred_types(*op), }

    /// Runs the branch with this index, or the last one if there is none.
    "stablehlo.case" Case(index: SCALAR_I32) -> (outputs: [TENSOR_OR_TOKEN])
    regions([branches])
    traits(PURE, SINGLE_BLOCK)
    infer(|op| either_branch(*op))
    requires {
        C1 "There is at least one branch." => |op| require!(op.branches().len() > 0, "there is none"),
        C2 "The branches have no arguments." => |op| no_arguments(*op),
        C3 "The branches return the same types." => |op| branches_agree(*op),
    }
    ensures { C4 "The results have the types that the branches return." => |op| inferred_types(*op), }

    /// Replaces the values by what `body` makes of them, for as long as `cond` holds.
    "stablehlo.while" While(operand: [CARRIED]) -> (outputs: [CARRIED])
    regions(cond, body)
    traits(PURE, SINGLE_BLOCK)
    syntax "$_$LOOP"
    infer(|op| Ok(op.operand().types()))
    requires {
        C1 "`cond` takes the operands' types and returns a `tensor<i1>`."
            => |op| has_signature("cond", op.cond(), &op.operand().types(), &[scalar(Type::I1)]),
        C2 "`body` takes and returns the operands' types." => |op| {
            let types = op.operand().types();
            has_signature("body", op.body(), &types, &types)
        },
    }
    ensures { C3 "The results have the operands' types." => |op| inferred_types(*op), }

    /// Gives its operands back, and keeps a compiler from moving work across it.
    "stablehlo.optimization_barrier" OptimizationBarrier(operand: [ORDERED]) -> (result: [ORDERED])
    traits(PURE)
    syntax "$attrs $PAIRWISE"
    infer(|op| Ok(op.operand().types()))
    ensures { C1 "The results have exactly the operands' types." => |op| inferred_exactly(*op), }

    /// Groups values into one.
    "stablehlo.tuple" Tuple(val: [VALUE]) -> (result: TUPLE)
    traits(PURE)
    syntax "$val $attrs : $TUPLE_TYPE"
    infer(|op| one(Type::new(TypeKind::Tuple(op.val().types()))))
    ensures { C1 "The result is the tuple of the operands' types." => |op| inferred_types(*op), }

    /// Takes one member of a tuple.
    "stablehlo.get_tuple_element" GetTupleElement(operand: TUPLE) { index: I32 } -> (result: VALUE)
    traits(PURE)
    syntax "$operand[$index] $attrs : $signature"
    infer(|op| one(members(op.operand().ty())[op.index() as usize]))
    requires {
        C1 "The tuple has a member at `index`." => |op| {
            let (index, count) = (op.index(), members(op.operand().ty()).len());
            require!((0..count as i64).contains(&index), "`index` is {index}, but there are {count}")
        },
    }
    ensures { C2 "The result has that member's type." => |op| inferred_types(*op), }
}

/// The members of a tuple type. Any other type has none.
pub fn members(ty: Type) -> &'static [Type] {
    if let TypeKind::Tuple(members) = ty.kind() { members } else { &[] }
}

fn no_arguments(op: Op<'_>) -> Check {
    op.regions().enumerate().try_for_each(|(index, branch)| {
        let count = branch.entry().arguments().len();
        require!(count == 0, "branch {index} has {count} arguments")
    })
}

fn branches_agree(op: Op<'_>) -> Check {
    let first = returned(op.region(0));
    op.regions().map(returned).enumerate().try_for_each(|(index, types)| {
        let (expected, found) = (separated(&first), separated(&types));
        let agrees = lists_agree(&first, &types);
        require!(agrees, "branch 0 returns ({expected}), but branch {index} returns ({found})")
    })
}

fn either_branch(op: Op<'_>) -> Inferred {
    Ok(op.regions().map(returned).fold(returned(op.region(0)), |known, types| {
        known.iter().zip(types).map(|(&a, b)| join(a, b)).collect()
    }))
}

/// `(%argument = %initial, ...) : types cond {...} do {...}`
const LOOP: Directive = Directive::new(parse_loop, print_loop).only_if(|op| {
    let types = op.operands().types();
    op.results().types() == types && op.regions().all(|region| arguments(region) == types)
});

fn parse_loop<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let names = p.list::<_, 4>("(", ")", |p| {
        let name = p.argument_name()?;
        p.expect("=")?;
        p.operand(draft, 0).map(|()| name)
    })?;
    let types = if names.is_empty() {
        Default::default()
    } else {
        p.expect(":")?;
        p.types()?
    };
    p.type_operands(draft, None, &types)?;
    draft.set_results(&types);
    p.op_attrs_with_keyword(draft)?;
    let arguments: Vec<Argument<'s>> =
        names.iter().zip(types).map(|(name, ty)| name.with_type(ty)).collect();
    ["cond", "do"].into_iter().try_for_each(|keyword| {
        p.expect(keyword)?;
        p.region(draft, &arguments).map(drop)
    })
}

fn print_loop(op: Op<'_>, p: &mut Printer) {
    let (cond, body) = (op.region(0), op.region(1));
    p.share_names(cond.entry().arguments(), body.entry().arguments());
    p.text("(");
    p.each(cond.entry().arguments().iter().zip(op.operands()), |p, (argument, initial)| {
        p.value(argument);
        p.text(" = ");
        p.value(initial);
    });
    p.text(")");
    if !op.operands().is_empty() {
        write!(p, " : {}", separated(op.operands().types()));
    }
    p.attrs_unless(op, "attributes", |_| false);
    p.newline();
    p.text("cond ");
    p.region(cond, RegionStyle::BODY);
    p.text(" do ");
    p.region(body, RegionStyle::BODY);
}

/// `%a, %b : A, B` where the results have the same types, or `()`.
const PAIRWISE: Directive = Directive::new(
    |p, draft| {
        if p.operands(draft, 0)? == 0 {
            draft.set_results(&[]);
            return p.expect("(").and_then(|()| p.expect(")"));
        }
        p.expect(":")?;
        let types = p.types()?;
        draft.set_results(&types);
        p.type_operands(draft, None, &types)
    },
    |op, p| {
        p.values(op.operands());
        match op.operands().is_empty() {
            true => p.text("()"),
            false => write!(p, " : {}", separated(op.operands().types())),
        }
    },
);

/// The result's type, whose members are the operands' types.
const TUPLE_TYPE: Directive = Directive::new(
    |p, draft| {
        let (start, ty) = (p.offset(), p.ty()?);
        if !matches!(ty.kind(), TypeKind::Tuple(_)) {
            return Err(p.error_at(start, "expected a tuple type"));
        }
        draft.set_results(&[ty]);
        p.type_operands(draft, None, members(ty))
    },
    |op, p| write!(p, "{}", op.result(0).ty()),
);

/// Compares the operands with the results of the function that `op` ends, if the rule `applies`.
fn ends_function(op: Return<'_>, applies: fn(&[Type]) -> bool) -> Check {
    match op
        .parent()
        .and_then(Op::get::<Func>)
        .map(Func::outputs)
        .filter(|outputs| applies(outputs))
    {
        Some(results) => crate::rules::same_types("it returns", &op.values().types(), results),
        None => Ok(()),
    }
}
