//! Calls: of functions, by name or through a pointer, and of intrinsics that have no op.

use downhaul_ir::attr::{ArrayOf, AttrKind, I32s, Str, SymbolRef, TypeAttr};
use downhaul_ir::decl::AttrDef;
use downhaul_ir::{
    Builder, Check, Op, OpDef, OpId, Origin, Type, ValueId, ValueList, attrs, op, require,
};

use super::call_syntax::{BUNDLES, CALL, SIGNATURE};
use super::control::PASSES;
use super::function::{BEHAVIOUR, signature_of};
use super::metadata::{ALIASING, has_subprogram};
use super::parameters::{PARAMETERS, PASSING, SUITABLE, check_parameters, has};
use super::rules::*;
use super::{
    Alias, CallingConvention, FastMath, Flag, Func, IFunc, Named, Return, Signature, TailCall,
    exceptions, ptr,
};
use crate::cf;

pub(super) const CALLS: &[&OpDef] = &[Call::DEF, Invoke::DEF, CallIntrinsic::DEF];

pub(super) const TAGS: &[AttrDef] = attrs! { op_bundle_tags: ArrayOf<Str> };
const INLINING: &[AttrDef] = attrs! { no_inline: Flag, always_inline: Flag };

pub(super) const BUNDLED: &str = "Each operand bundle has a tag and its share of the operands.";
const CALLEE: &str = "The callee is a function with the call's convention, or a pointer.";
const VARIADIC: &str =
    "`var_callee_type` is given exactly if the callee is variadic, and is its type.";
const OPERANDS: &str = "The operands have the callee's input types.";
const RESULT: &str = "The result has the callee's result type.";

op! {
    /// Calls `callee`, or else the function that the first operand points to.
    "llvm.call" Call(callee_operands: [SIZED], op_bundle_operands: [SIZED]) {
        callee: SymbolRef?,
        op_bundle_sizes: I32s,
        operandSegmentSizes: I32s,
        var_callee_type: TypeAttr = Type::NONE,
        CConv: CallingConvention = CallingConvention::C,
        TailCallKind: TailCall = TailCall::None,
        fastmathFlags: FastMath = FastMath::NONE,
        ..TAGS, ..PARAMETERS, ..BEHAVIOUR, ..INLINING, ..ALIASING
    } -> (result: SIZED?)
    syntax "$CALL"
    requires {
        parent IN_CODE => |op| in_code(*op),
        bundles BUNDLED => |op| check_bundles(*op),
        callee CALLEE => |op| CallSite(*op).check_callee(),
        variadic VARIADIC => |op| CallSite(*op).check_variadic(),
        operands OPERANDS => |op| CallSite(*op).check_operands(),
        location "A call has a location if both functions have debug information." => |op| {
            let is_described = |it: Op| it.is::<Func>() && !it.region(0).is_empty() && has_subprogram(it);
            let is_lost = op.location().origin.is_some_and(|it| *op.module.origin(it) == Origin::Unknown);
            let needs = || op.parent().is_some_and(is_described) && CallSite(*op).symbol().is_some_and(is_described);
            require!(!(is_lost && needs()), "its location is unknown")
        },
    }
    ensures {
        result_type RESULT => |op| CallSite(*op).check_result(),
        attributes SUITABLE => |op| CallSite(*op).check_attrs(),
        tail "A `musttail` call has the caller's type and convention, and is returned at once."
            => check_tail,
    }

    /// A call that continues at `normalDest` if it returns, and at `unwindDest` if it unwinds.
    "llvm.invoke" Invoke(
        callee_operands: [SIZED],
        normalDestOperands: [SIZED],
        unwindDestOperands: [SIZED],
        op_bundle_operands: [SIZED],
    ) {
        callee: SymbolRef?,
        op_bundle_sizes: I32s,
        operandSegmentSizes: I32s,
        var_callee_type: TypeAttr = Type::NONE,
        CConv: CallingConvention = CallingConvention::C,
        branch_weights: I32s = &[],
        ..TAGS, ..PARAMETERS
    } -> (result: SIZED?)
    successors(normalDest, unwindDest)
    traits(TERMINATOR)
    syntax "$CALL"
    requires {
        bundles BUNDLED => |op| check_bundles(*op),
        callee CALLEE => |op| CallSite(*op).check_callee(),
        variadic VARIADIC => |op| CallSite(*op).check_variadic(),
        operands OPERANDS => |op| CallSite(*op).check_operands(),
        arguments PASSES => |op| {
            cf::passes(op.normalDestOperands(), op.normalDest())?;
            cf::passes(op.unwindDestOperands(), op.unwindDest())
        },
        weights WEIGHTS => |op| weights(*op),
        pad "The block that it unwinds to begins with `llvm.landingpad`." => |op| {
            require!(exceptions::pad(op.unwindDest()).is_some(), "it does not")
        },
    }
    ensures {
        result_type RESULT => |op| CallSite(*op).check_result(),
        attributes SUITABLE => |op| CallSite(*op).check_attrs(),
    }

    /// Calls an intrinsic that has no op of its own, such as `llvm.fptosi.sat` or one of x86's.
    "llvm.call_intrinsic" CallIntrinsic(args: [SIZED], op_bundle_operands: [SIZED]) {
        intrin: Str,
        op_bundle_sizes: I32s,
        operandSegmentSizes: I32s,
        fastmathFlags: FastMath = FastMath::NONE,
        ..TAGS, ..PARAMETERS
    } -> (res: SIZED?)
    syntax "$intrin($args) $BUNDLES $attrs : $SIGNATURE"
    requires {
        parent IN_CODE => |op| in_code(*op),
        bundles BUNDLED => |op| check_bundles(*op),
        intrinsic "The intrinsic is one whose signature is known." => |op| {
            require!(Named::find(op.intrin()).is_some(), "the intrinsic {:?} is not supported", op.intrin())
        },
    }
    ensures {
        signature "The operands and the result suit the intrinsic." => |op| op.overloads().map(drop),
        attributes SUITABLE => |op| check_parameters(*op, &op.args().types(), op.res().map(|it| it.ty())),
    }
}

/// What `llvm.call` and `llvm.invoke` have in common.
#[derive(Clone, Copy)]
pub struct CallSite<'m>(pub Op<'m>);

impl<'m> CallSite<'m> {
    pub fn callee(self) -> Option<&'m str> {
        SymbolRef::read(self.0.attr("callee")?)
    }

    pub fn convention(self) -> CallingConvention {
        self.0.attr("CConv").and_then(CallingConvention::read).unwrap_or(CallingConvention::C)
    }

    /// The operands, without the pointer of an indirect call.
    pub fn arguments(self) -> ValueList<'m> {
        let all = self.0.operand_group(0);
        all.slice(usize::from(self.callee().is_none())..all.len())
    }

    fn symbol(self) -> Option<Op<'m>> {
        self.0.symbol(self.callee()?).filter(|it| it.regions().len() == it.def().regions.len())
    }

    /// The type of the symbol that it calls.
    fn declared(self) -> Option<&'static Signature> {
        let symbol = self.symbol()?;
        let kinds =
            [(Func::DEF, "function_type"), (IFunc::DEF, "i_func_type"), (Alias::DEF, "alias_type")];
        let (_, name) = kinds.into_iter().find(|(def, _)| symbol.def() == *def)?;
        Signature::of(TypeAttr::read(symbol.attr(name)?)?)
    }

    pub fn variadic_type(self) -> Option<Type> {
        TypeAttr::read(self.0.attr("var_callee_type")?)
    }

    /// The callee's type, unless only the call's own operands and result tell it.
    fn signature(self) -> Option<&'static Signature> {
        self.declared().or_else(|| Signature::of(self.variadic_type()?))
    }

    fn check_callee(self) -> Check {
        let Some(name) = self.callee() else {
            let pointer = self.0.operand_group(0).first().ok_or("there is no callee")?;
            return same_types("the callee is", &[pointer.ty()], &[ptr()]);
        };
        require!(self.declared().is_some(), "there is no llvm.func @{name}")?;
        no_intrinsic(name)?;
        let convention = self.symbol().and_then(Op::get).map_or(self.convention(), Func::CConv);
        require!(
            self.convention() == convention,
            "@{name} has the convention {}",
            convention.keyword()
        )
    }

    fn check_variadic(self) -> Check {
        let declared = self.declared();
        let Some(ty) = self.variadic_type() else {
            return require!(
                !declared.is_some_and(|it| it.is_variadic),
                "`vararg(...)` is missing"
            );
        };
        let given = signature_of(ty)?;
        require!(given.is_variadic, "{ty} is not variadic")?;
        require!(declared.is_none_or(|declared| declared == given), "the callee's type is not {ty}")
    }

    fn check_operands(self) -> Check {
        let Some(Signature { inputs, is_variadic, .. }) = self.signature() else { return Ok(()) };
        let mut given = self.arguments().types();
        if *is_variadic {
            given.truncate(inputs.len());
        }
        same_types("the list of arguments is", &given, inputs)
    }

    fn check_result(self) -> Check {
        let Some(signature) = self.signature() else { return Ok(()) };
        same_types("the result is", &self.0.results().types(), signature.result.as_slice())
    }

    fn check_attrs(self) -> Check {
        let has_both = self.0.attr("no_inline").is_some() && self.0.attr("always_inline").is_some();
        require!(!has_both, "it is both never and always inlined")?;
        check_parameters(
            self.0,
            &self.arguments().types(),
            self.0.results().first().map(|it| it.ty()),
        )
    }
}

impl<'m> Call<'m> {
    /// Appends a call of the function `callee`.
    pub fn direct(
        b: &mut Builder<'_>,
        callee: &str,
        arguments: &[ValueId],
        result: Option<Type>,
    ) -> OpId {
        Self::build(b, arguments, &[], Some(callee), &[], result)
    }

    pub fn arguments(self) -> ValueList<'m> {
        CallSite(*self).arguments()
    }

    pub fn function(self) -> Option<Func<'m>> {
        self.symbol(self.callee()?)?.get()
    }
}

impl CallIntrinsic<'_> {
    /// Appends a call of the intrinsic `name`, such as `llvm.fptosi.sat`.
    pub fn named(b: &mut Builder<'_>, name: &str, arguments: &[ValueId], result: Type) -> ValueId {
        b.create_value(Self::state(arguments, &[], name, &[], Some(result)))
    }

    /// The intrinsic's plain name, and the types that complete it.
    pub fn overloads(self) -> Result<(&'static str, downhaul_ir::Types), String> {
        let named = Named::find(self.intrin()).ok_or("the intrinsic is not supported")?;
        Ok((named.name, named.overloads(self.args(), self.res().map(|it| it.ty()))?))
    }
}

/// The tag and the operands of each bundle. Their group is the op's last.
pub fn bundles(op: Op<'_>) -> impl Iterator<Item = (&str, ValueList<'_>)> {
    let tags = op.attr("op_bundle_tags").and_then(ArrayOf::<Str>::read).unwrap_or_default();
    let sizes = op.attr("op_bundle_sizes").and_then(I32s::read).unwrap_or_default();
    let operands = op.operand_group(op.def().operands.len() - 1);
    tags.iter().filter_map(Str::read).zip(cf::segments(operands, sizes))
}

pub(super) fn check_bundles(op: Op<'_>) -> Check {
    let tags = op.attr("op_bundle_tags").and_then(ArrayOf::<Str>::read).unwrap_or_default();
    let sizes = op.attr("op_bundle_sizes").and_then(I32s::read).unwrap_or_default();
    cf::divides(sizes, op.operand_group(op.def().operands.len() - 1), tags.len())
}

fn check_tail(op: Call<'_>) -> Check {
    if op.TailCallKind() != TailCall::MustTail {
        return Ok(());
    }
    let caller: Func = op.parent().and_then(Op::get).ok_or("it stands in no llvm.func")?;
    let rest = op.block().into_iter().flat_map(|block| block.ops().rev().take(2));
    let is_last = matches!(rest.collect::<Vec<_>>()[..], [last, call]
        if call == *op && last.is::<Return>() && last.operands().ids == op.results().ids);
    require!(is_last, "no llvm.return of its result follows")?;
    let is_passed_alike = |index| {
        PASSING.iter().all(|name| {
            has(*op, "arg_attrs", index, name) == has(*caller, "arg_attrs", index, name)
        })
    };
    let is_alike = op.CConv() == caller.CConv()
        && !caller.signature().is_variadic
        && CallSite(*op).variadic_type().is_none()
        && op.arguments().types() == caller.signature().inputs
        && (0..op.arguments().len()).all(is_passed_alike);
    require!(is_alike, "the caller takes its arguments in another way")
}
