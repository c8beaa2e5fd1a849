//! What each op of the llvm dialect becomes. An op that is not here is refused.

use std::sync::LazyLock;

use downhaul_dialects::llvm;
use downhaul_ir::{self as ir, OpDef, OpView};
use foldhash::HashMap;

use super::value::Value;
use super::{Reason, Selector};
use crate::machine::Machine;
use crate::shape::Extreme::{Greatest, Least};
use crate::shape::Sign::{Signed, Unsigned};
use crate::shape::{Conversion, Op, Predicate, Rounding};

macro_rules! rules {
    (|$selector:ident, $op:ident| $($($view:ident)|+ => $rule:expr,)*) => {
        #[allow(clippy::upper_case_acronyms)]
        #[derive(Clone, Copy)]
        enum Known { $($($view,)+)* }

        static KNOWN: LazyLock<HashMap<&'static OpDef, Known>> = LazyLock::new(|| {
            HashMap::from_iter([$($((llvm::$view::DEF, Known::$view),)+)*])
        });

        impl<'m, M: Machine> Selector<'m, M> {
            #[allow(unused_variables)]
            pub(super) fn by_rule(&mut self, op: ir::Op<'m>) -> Outcome {
                let $selector = self;
                match KNOWN.get(op.def()).ok_or("it has no rule for this op")? {
                    $($(Known::$view => {
                        let $op = llvm::$view::wrap(op);
                        Rule::outcome($rule)
                    })+)*
                }
            }
        }
    };
}

rules! { |s, op|
    // `Selector::value` makes these.
    Constant | Zero | Undef | Poison => (),
    AddressOf => s.check_function(op),
    GEP => s.check_address(op),
    InsertElement => s.check_lane(op.vector(), op.position()).map(drop),

    Add => s.on_integers(Op::Add, *op),
    Sub => s.on_integers(Op::Subtract, *op),
    Mul => s.product(op),
    SDiv => s.division(Op::Quotient(Signed), *op),
    UDiv => s.division(Op::Quotient(Unsigned), *op),
    SRem => s.division(Op::Remainder(Signed), *op),
    URem => s.division(Op::Remainder(Unsigned), *op),
    Shl => s.on_integers(Op::ShiftLeft, *op),
    AShr => s.on_integers(Op::ShiftRight(Signed), *op),
    LShr => s.on_integers(Op::ShiftRight(Unsigned), *op),
    And => s.on_bits(Op::And, *op),
    Or => s.rotation(op).unwrap_or_else(|| s.on_bits(Op::Or, *op)),
    XOr => s.on_bits(Op::Xor, *op),
    SMin => s.on_integers(Op::Min(Signed), *op),
    UMin => s.on_integers(Op::Min(Unsigned), *op),
    SMax => s.on_integers(Op::Max(Signed), *op),
    UMax => s.on_integers(Op::Max(Unsigned), *op),
    Abs => s.on_integers(Op::Abs, *op),
    CtPop => s.on_integers(Op::CountOnes, *op),
    CountLeadingZeros => s.on_integers(Op::LeadingZeros, *op),

    FAdd => s.on_floats(Op::Add, *op),
    FSub => s.on_floats(Op::Subtract, *op),
    FMul => s.on_floats(Op::Multiply, *op),
    FDiv => s.on_floats(Op::Divide, *op),
    FNeg => s.on_floats(Op::Negate, *op),
    FAbs => s.on_floats(Op::Abs, *op),
    Sqrt => s.on_floats(Op::Sqrt, *op),
    CopySign => s.on_floats(Op::CopySign, *op),
    FFloor => s.on_floats(Op::Round(Rounding::Down), *op),
    FCeil => s.on_floats(Op::Round(Rounding::Up), *op),
    FTrunc => s.on_floats(Op::Round(Rounding::TowardZero), *op),
    Round => s.on_floats(Op::Round(Rounding::TiesAway), *op),
    RoundEven | Rint => s.on_floats(Op::Round(Rounding::TiesToEven), *op),
    Minimum => s.on_floats(Op::Extremum(Least), *op),
    Maximum => s.on_floats(Op::Extremum(Greatest), *op),
    MinNum => s.extreme_number(Least, *op),
    MaxNum => s.extreme_number(Greatest, *op),
    FMA | FMulAdd => s.multiply_add(*op),

    FRem => s.in_library(["fmodf", "fmod"], *op),
    Pow => s.in_library(["powf", "pow"], *op),
    Exp => s.in_library(["expf", "exp"], *op),
    Log => s.in_library(["logf", "log"], *op),
    Sin => s.in_library(["sinf", "sin"], *op),
    Cos => s.in_library(["cosf", "cos"], *op),

    SExt => s.cast(Conversion::Resize(Signed), *op),
    Trunc => s.truncation(*op),
    ZExt | PtrToInt | IntToPtr => s.cast(Conversion::Resize(Unsigned), *op),
    SIToFP => s.cast(Conversion::ToFloat(Signed), *op),
    UIToFP => s.cast(Conversion::ToFloat(Unsigned), *op),
    FPToSI => s.cast(Conversion::ToInteger(Signed), *op),
    FPToUI => s.cast(Conversion::ToInteger(Unsigned), *op),
    FPExt | FPTrunc => s.cast(Conversion::Precision, *op),
    Bitcast => s.cast(Conversion::Reinterpret, *op),
    Freeze => s.value(op.val()),

    ICmp => s.comparison(Predicate::Int(op.predicate()), *op),
    FCmp => s.comparison(Predicate::Float(op.predicate()), *op),
    VectorReduceOr => s.any(*op),
    Select => s.selection(op),
    ExtractElement => s.extracted(op),
    ShuffleVector => s.shuffled(op),

    Alloca => s.local(op),
    Load => s.read(op),
    Store => s.write(op),
    MaskedLoad | MaskedGather => s.gather(*op),
    MaskedStore | MaskedScatter => s.scatter(*op),
    Memcpy => s.copy(op),
    Prefetch => s.prefetch(op),

    Br => s.jump(op),
    CondBr => s.fork(op),
    // Its tests are blocks of their own.
    Switch => (),
    Call => s.call(op),
    Return => s.leave(op),
    Unreachable | Trap => s.machine.trap(),
}

type Outcome = Result<Option<Value>, Reason>;

/// What a rule may return.
trait Rule {
    fn outcome(self) -> Outcome;
}

impl Rule for () {
    fn outcome(self) -> Outcome {
        Ok(None)
    }
}

impl Rule for Value {
    fn outcome(self) -> Outcome {
        Ok(Some(self))
    }
}

impl Rule for Option<Value> {
    fn outcome(self) -> Outcome {
        Ok(self)
    }
}

impl<T: Rule> Rule for Result<T, Reason> {
    fn outcome(self) -> Outcome {
        self?.outcome()
    }
}
