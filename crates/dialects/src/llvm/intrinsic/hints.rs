//! Intrinsics that change no result: promises to an optimiser, and notes for a debugger.

use downhaul_ir::attr::{AnyAttr, AttrKind, I32s, I64};
use downhaul_ir::decl::Slot::{Operand, Result as Output};
use downhaul_ir::decl::{Directive, one};
use downhaul_ir::text::Spelling;
use downhaul_ir::{Attr, Check, Op, OpDef, Type, Value, op, require};

use super::{Hint, Intrinsic};
use crate::fields::spelled;
use crate::llvm::Constant;
use crate::llvm::call::{BUNDLED, TAGS, check_bundles};
use crate::llvm::call_syntax::BUNDLES;
use crate::llvm::metadata::{AliasScope, DiExpression, DiLabel, DiLocalVariable};
use crate::llvm::rules::*;
use crate::llvm::{Alloca, Poison, is_integer, is_pointer, ptr};

pub(in crate::llvm) const HINTS: &[&OpDef] = &[
    Assume::DEF,
    Expect::DEF,
    ExpectWithProbability::DEF,
    IsConstant::DEF,
    LifetimeStart::DEF,
    LifetimeEnd::DEF,
    InvariantStart::DEF,
    InvariantEnd::DEF,
    LaunderInvariantGroup::DEF,
    StripInvariantGroup::DEF,
    NoAliasScope::DEF,
    VarAnnotation::DEF,
    PtrAnnotation::DEF,
    Annotation::DEF,
    DbgDeclare::DEF,
    DbgValue::DEF,
    DbgLabel::DEF,
];

const SAME: &str = "The result has the operand's type.";

macro_rules! on_pointers {
    (
        lifetimes { $($(#[$doc:meta])* $name:literal $view:ident,)* }
        groups { $($(#[$group_doc:meta])* $group_name:literal $group:ident,)* }
    ) => {
        op! {
            $(
                $(#[$doc])*
                $name $view(ptr: POINTER) -> ()
                implements(Hint)
                syntax "$ptr $attrs : $type(ptr)"
                requires { slot "The pointer is a stack slot, or poison." => |op| is_slot(op.ptr()), }
            )*
            $(
                $(#[$group_doc])*
                $group_name $group(ptr: POINTER) -> (res: POINTER)
                implements(Intrinsic::on_first($group_name))
                syntax "$ptr $attrs : $type(ptr, res)"
                infer(|op| like_first(*op))
                ensures { result_type SAME => |op| inferred_exactly(*op), }
            )*
        }
    };
}

on_pointers! {
    lifetimes {
        /// From here on, a stack slot is in use.
        "llvm.intr.lifetime.start" LifetimeStart,
        /// From here on, a stack slot is not in use.
        "llvm.intr.lifetime.end" LifetimeEnd,
    }
    groups {
        /// The same pointer, in a new `invariant_group`.
        "llvm.intr.launder.invariant.group" LaunderInvariantGroup,
        /// The same pointer, in no `invariant_group`.
        "llvm.intr.strip.invariant.group" StripInvariantGroup,
    }
}

op! {
    /// Promises that a condition holds, and what the bundles say.
    "llvm.intr.assume" Assume(cond: BOOL, op_bundle_operands: [SIZED]) { op_bundle_sizes: I32s, ..TAGS }
        -> ()
    implements(Hint)
    syntax "$cond $BUNDLES : $type(cond) $attrs"
    requires {
        bundles BUNDLED => |op| check_bundles(*op),
        promises "Each bundle is a promise that LLVM knows, with its operands." => check_promises,
        condition "With bundles, the condition is the constant `true`." => |op| {
            let constant = op.cond().producer::<Constant>().and_then(|it| it.attr("value")?.as_int());
            require!(op.op_bundle_sizes().is_empty() || constant.is_some_and(|bit| bit != 0), "it is not")
        },
    }

    /// `val`, which is probably `expected`.
    "llvm.intr.expect" Expect(val: INTEGER, expected: INTEGER) -> (res: INTEGER)
    traits(PURE)
    implements(Intrinsic::on_first("llvm.expect"))
    syntax "$val, $expected $attrs : $type(val, expected, res)"
    infer(|op| like_first(*op))
    requires { operands "The operands have one type." => |op| same_operands(*op), }
    ensures { result_type SAME => |op| inferred_exactly(*op), }

    /// `val`, which is `expected` with the probability `prob`.
    "llvm.intr.expect.with.probability" ExpectWithProbability(val: INTEGER, expected: INTEGER) {
        prob: Probability,
    } -> (res: INTEGER)
    traits(PURE)
    implements(Intrinsic::on_first("llvm.expect.with.probability").passing(&[(2, "prob")]))
    syntax "$val, $expected, $prob $attrs : $type(val, expected, res)"
    infer(|op| like_first(*op))
    requires {
        operands "The operands have one type." => |op| same_operands(*op),
        probability "`prob` is an f64 from 0 to 1." => |op| {
            let fits = op.prob().as_float().is_some_and(|it| (0.0..=1.0).contains(&it));
            require!(fits && op.prob().ty() == Some(Type::F64), "it is {}", op.prob())
        },
    }
    ensures { result_type SAME => |op| inferred_exactly(*op), }

    /// Whether the compiler happens to know the value.
    "llvm.intr.is.constant" IsConstant(val: PRIMITIVE) -> (res: BOOL)
    traits(PURE)
    implements(Intrinsic::on_first("llvm.is.constant"))
    infer(|_| one(Type::I1))

    /// Promises that `size` bytes do not change from here on.
    "llvm.intr.invariant.start" InvariantStart(ptr: POINTER) { size: I64 } -> (res: LOCAL)
    implements(Intrinsic::on_first("llvm.invariant.start").passing(&[(0, "size")]))
    syntax "$size, $ptr $attrs : $type(ptr)"
    infer(|_| one(ptr()))

    /// Ends the promise `start`.
    "llvm.intr.invariant.end" InvariantEnd(start: LOCAL, ptr: POINTER) { size: I64 } -> ()
    implements(Hint)
    syntax "$start, $size, $ptr $attrs : $type(ptr)"

    /// Marks where an alias scope begins.
    "llvm.intr.experimental.noalias.scope.decl" NoAliasScope() { scope: AliasScope } -> ()
    implements(Hint)
    syntax "$scope $attrs"
    requires { parent IN_CODE => |op| in_code(*op), }

    /// Attaches a string from the source to a variable.
    "llvm.intr.var.annotation" VarAnnotation(
        val: POINTER, annotation: LOCAL, fileName: LOCAL, line: WORD, extra: LOCAL,
    ) -> ()
    implements(Hint)

    /// `ptr`, with a string from the source attached.
    "llvm.intr.ptr.annotation" PtrAnnotation(
        ptr: POINTER, annotation: LOCAL, fileName: LOCAL, line: WORD, extra: LOCAL,
    ) -> (res: POINTER)
    implements(Intrinsic::new("llvm.ptr.annotation", &[Output(0), Operand(1)]))
    infer(|op| like_first(*op))
    ensures { result_type SAME => |op| inferred_exactly(*op), }

    /// `integer`, with a string from the source attached.
    "llvm.intr.annotation" Annotation(integer: INTEGER, annotation: LOCAL, fileName: LOCAL, line: WORD)
        -> (res: INTEGER)
    implements(Intrinsic::new("llvm.annotation", &[Output(0), Operand(1)]))
    infer(|op| like_first(*op))
    ensures { result_type SAME => |op| inferred_exactly(*op), }

    /// A variable of the source lies at this address.
    "llvm.intr.dbg.declare" DbgDeclare(addr: POINTER) {
        varInfo: DiLocalVariable,
        locationExpr: DiExpression?,
    } -> ()
    implements(Hint)
    syntax "$varInfo $EXPRESSION = $addr : $type(addr) $attrs"

    /// From here on, a variable of the source has this value.
    "llvm.intr.dbg.value" DbgValue(value: SIZED) { varInfo: DiLocalVariable, locationExpr: DiExpression? }
        -> ()
    implements(Hint)
    syntax "$varInfo $EXPRESSION = $value : $type(value) $attrs"

    /// A label of the source is here.
    "llvm.intr.dbg.label" DbgLabel() { label: DiLabel } -> ()
    implements(Hint)
    syntax "$label $attrs"
    requires { parent IN_CODE => |op| in_code(*op), }
}

spelled! {
    /// An `f64`, which custom syntax writes without its type.
    Probability: AnyAttr, "an f64",
        |p| p.scalar_bits(Type::F64).map(|bits| Attr::Float(bits, Type::F64)),
        |value, p| write!(p, "{}", Spelling::Scalar(value));
}

const EXPRESSION: Directive = Directive::new(
    |p, draft| {
        if !p.peek("=") {
            draft.set_attr("locationExpr", DiExpression::parse(p)?);
        }
        Ok(())
    },
    |op: Op<'_>, p| op.attr("locationExpr").into_iter().for_each(|it| write!(p, "{it}")),
)
.spelling(&["locationExpr"]);

fn is_slot(pointer: Value<'_>) -> Check {
    let fits = pointer.op().is_some_and(|it| it.is::<Alloca>() || it.is::<Poison>());
    require!(fits, "it comes from {}", pointer.op().map_or("an argument", Op::name))
}

fn check_promises(op: Assume<'_>) -> Check {
    crate::llvm::bundles(*op).try_for_each(|(tag, values)| {
        let fits = match (tag, &values.types()[..]) {
            ("ignore", _) | ("cold", []) | ("noundef", [_]) => true,
            ("nonnull", &[pointer]) => is_pointer(pointer),
            ("separate_storage", &[one, other]) => is_pointer(one) && is_pointer(other),
            ("align" | "dereferenceable", &[pointer, size]) => {
                is_pointer(pointer) && is_integer(size)
            }
            ("align", &[pointer, size, offset]) => {
                is_pointer(pointer) && is_integer(size) && is_integer(offset)
            }
            _ => false,
        };
        require!(fits, "{tag:?} on {} operands is not", values.len())
    })
}
