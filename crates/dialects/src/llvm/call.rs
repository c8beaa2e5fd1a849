//! Calls: of functions, by name or through a pointer, and of intrinsics that have no op.

use downhaul_ir::attr::{AttrKind, I32s, Str, SymbolRef, TypeAttr};
use downhaul_ir::decl::{Directive, SEGMENTS, Slot};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, Spelling};
use downhaul_ir::{Attr, Builder, Check, Op, OpDef, OpId, Type, ValueId, ValueList, op, require};

use super::function::signature_of;
use super::global::{parse_keyword, print_keyword};
use super::rules::*;
use super::{CallingConvention, FastMath, Func, Intrinsic, Signature, TailCall, ptr};

pub(super) const CALLS: &[&OpDef] = &[Call::DEF, CallIntrinsic::DEF];

const NO_BUNDLES: &str = "There are no operand bundles.";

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
    } -> (result: SIZED?)
    syntax "$CALL"
    requires {
        parent IN_CODE => |op| in_code(*op),
        bundles NO_BUNDLES => |op| no_bundles(op.op_bundle_operands(), op.op_bundle_sizes()),
        callee "The callee is an `llvm.func` with the call's convention, or a pointer." => check_callee,
        variadic "`var_callee_type` is given exactly if the callee is variadic, and is its type."
            => check_variadic,
        operands "The operands have the callee's input types." => |op| {
            let Some(Signature { inputs, is_variadic, .. }) = op.signature() else { return Ok(()) };
            let mut given = op.arguments().types();
            if *is_variadic {
                given.truncate(inputs.len());
            }
            same_types("the list of arguments is", &given, inputs)
        },
    }
    ensures {
        result_type "The result has the callee's result type." => |op| {
            let Some(signature) = op.signature() else { return Ok(()) };
            same_types("the result is", &op.results().types(), signature.result.as_slice())
        },
    }

    /// Calls an intrinsic that has no op of its own: `llvm.fptosi.sat` or `llvm.fptoui.sat`,
    /// which truncate floats to the nearest integer in range, and NaN to zero.
    "llvm.call_intrinsic" CallIntrinsic(args: [SIZED], op_bundle_operands: [SIZED]) {
        intrin: Str,
        op_bundle_sizes: I32s,
        operandSegmentSizes: I32s,
        fastmathFlags: FastMath = FastMath::NONE,
    } -> (res: SIZED)
    traits(PURE)
    syntax "$intrin($args)$BUNDLES $attrs : $signature"
    requires {
        bundles NO_BUNDLES => |op| no_bundles(op.op_bundle_operands(), op.op_bundle_sizes()),
        intrinsic "The intrinsic is one whose signature is known." => |op| {
            require!(op.intrinsic().is_some(), "the intrinsic {:?} is not supported", op.intrin())
        },
    }
    ensures {
        signature "The operands and the result suit the intrinsic." => |op| {
            let (inputs, to) = (op.args().types(), op.res().ty());
            let converts = matches!(inputs[..], [from] if (FLOATS.accepts)(from));
            let name = op.intrin();
            require!(converts && (INTEGERS.accepts)(to), "{name} converts floats to integers")?;
            same_lanes(inputs[0], to)
        },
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

    /// The operands, without the pointer of an indirect call.
    pub fn arguments(self) -> ValueList<'m> {
        let all = self.callee_operands();
        all.slice(usize::from(self.callee().is_none())..all.len())
    }

    pub fn function(self) -> Option<Func<'m>> {
        self.symbol(self.callee()?)?.get()
    }

    /// The callee's type, unless only the call's own operands and result tell it.
    fn signature(self) -> Option<&'static Signature> {
        self.function().map(Func::signature).or_else(|| Signature::of(self.var_callee_type()))
    }
}

const SATURATING: &[Intrinsic] = {
    const OVERLOADS: &[Slot] = &[Slot::Result(0), Slot::Operand(0)];
    &[Intrinsic::new("llvm.fptosi.sat", OVERLOADS), Intrinsic::new("llvm.fptoui.sat", OVERLOADS)]
};

impl CallIntrinsic<'_> {
    /// Appends a call of the intrinsic `name`, such as `llvm.fptosi.sat`.
    pub fn named(b: &mut Builder<'_>, name: &str, arguments: &[ValueId], result: Type) -> ValueId {
        Self::build(b, arguments, &[], name, &[], result)
    }

    pub fn intrinsic(self) -> Option<&'static Intrinsic> {
        // The name may end in its overloaded types.
        SATURATING.iter().find(|known| {
            let suffix = self
                .intrin()
                .strip_prefix("llvm.")
                .and_then(|rest| rest.strip_prefix(known.stem()));
            suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('.'))
        })
    }
}

fn no_bundles(operands: ValueList<'_>, sizes: &[i64]) -> Check {
    require!(operands.is_empty() && sizes.is_empty(), "operand bundles are not supported")
}

fn check_callee(op: Call<'_>) -> Check {
    let Some(name) = op.callee() else {
        let pointer = op.callee_operands().first().ok_or("there is no callee")?;
        return same_types("the callee is", &[pointer.ty()], &[ptr()]);
    };
    let function = op.function().ok_or_else(|| format!("there is no llvm.func @{name}"))?;
    let convention = function.CConv();
    require!(op.CConv() == convention, "@{name} has the convention {}", convention.keyword())
}

fn check_variadic(op: Call<'_>) -> Check {
    let declared = op.function().map(Func::signature);
    if op.attr("var_callee_type").is_none() {
        return require!(
            !declared.is_some_and(|function| function.is_variadic),
            "`vararg(...)` is missing"
        );
    }
    let (ty, given) = (op.var_callee_type(), signature_of(op.var_callee_type())?);
    require!(given.is_variadic, "{ty} is not variadic")?;
    require!(declared.is_none_or(|declared| declared == given), "the callee's type is not {ty}")
}

/// Spells that there are no bundles, by nothing.
const BUNDLES: Directive = Directive::new(parse_bundles, |_, _| {}).spelling(&["op_bundle_sizes"]);

fn parse_bundles<'s>(_: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    draft.set_attr("op_bundle_sizes", I32s::write(&[]));
    Ok(())
}

const CALL: Directive = Directive::new(parse_call, print_call);

fn parse_call<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_keyword::<CallingConvention>(p, draft, "CConv");
    parse_keyword::<TailCall>(p, draft, "TailCallKind");
    let is_indirect = p.peek("%");
    match is_indirect {
        true => p.operand(draft, 0)?,
        false => draft.set_attr("callee", Attr::Symbol(p.symbol()?)),
    }
    p.each("(", ")", |p| p.operand(draft, 0))?;
    if p.eat("vararg") {
        p.expect("(")?;
        draft.set_attr("var_callee_type", Attr::Type(p.ty()?));
        p.expect(")")?;
    }
    parse_bundles(p, draft)?;
    p.op_attrs(draft)?;
    p.expect(":")?;
    let pointer = is_indirect.then(|| p.ty()).transpose()?;
    if is_indirect {
        p.expect(",")?;
    }
    let (mut inputs, results) = p.signature()?;
    inputs.insert_many(0, pointer);
    draft.set_results(&results);
    p.type_operands(draft, None, &inputs)
}

fn print_call(op: Op<'_>, p: &mut Printer) {
    let Some(call) = op.get::<Call>() else { return };
    print_keyword(call.CConv(), CallingConvention::C, p);
    print_keyword(call.TailCallKind(), TailCall::None, p);
    match call.callee() {
        Some(name) => write!(p, "@{}(", Spelling::Name(name)),
        None => {
            p.value(op.operand(0));
            p.text("(");
        }
    }
    p.values(call.arguments());
    p.text(")");
    op.attr("var_callee_type").into_iter().for_each(|ty| write!(p, " vararg({ty})"));
    let spelled =
        ["callee", "CConv", "TailCallKind", "var_callee_type", "op_bundle_sizes", SEGMENTS];
    p.attrs_unless(op, "", |name| spelled.contains(&name));
    p.text(if call.callee().is_some() { " : " } else { " : !llvm.ptr, " });
    write!(p, "{}", Spelling::Signature(&call.arguments().types(), &op.results().types()));
}
