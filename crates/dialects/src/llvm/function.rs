//! Functions.

use std::sync::LazyLock;

use downhaul_ir::attr::{
    Array, AttrKind, Bool, I32, I32s, I64, NestedSymbolRef, Str, SymbolName, SymbolRef, TypeAttr,
};
use downhaul_ir::decl::{AttrDef, Directive};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, Spelling};
use downhaul_ir::{Attr, Op, OpDef, Type, attrs, op, require};

use super::linking::*;
use super::memory::sized;
use super::metadata::{MemoryEffects, TargetFeatures, VScaleRange, VectorHint};
use super::parameters::{PARAMETERS, SUITABLE, check_parameters};
use super::rules::*;
use super::{
    CallingConvention, Flag, FramePointer, Linkage, LlvmType, Signature, UnnamedAddr, UnwindTable,
    Visibility, exceptions, labels, passthrough,
};
use crate::func::header::{self, Header};

pub(super) const FUNCTIONS: &[&OpDef] = &[Func::DEF];

/// What a function and a call of one can both promise or ask for.
pub(super) const BEHAVIOUR: &[AttrDef] = attrs! {
    memory_effects: MemoryEffects, convergent: Flag, no_unwind: Flag, will_return: Flag,
    inline_hint: Flag,
};

const PLACEMENT: &[AttrDef] = attrs! {
    comdat: NestedSymbolRef, section: Str, alignment: I64, personality: SymbolRef,
    garbageCollector: Str, uwtable_kind: UnwindTable, frame_pointer: FramePointer,
    function_entry_count: I64, instrument_function_entry: Str, instrument_function_exit: Str,
};

const PROCESSOR: &[AttrDef] = attrs! {
    target_cpu: Str, tune_cpu: Str, target_features: TargetFeatures, prefer_vector_width: Str,
    vscale_range: VScaleRange, reciprocal_estimates: Str, no_infs_fp_math: Bool,
    no_nans_fp_math: Bool, no_signed_zeros_fp_math: Bool, denormal_fp_math: Str,
    denormal_fp_math_f32: Str, fp_contract: Str, vec_type_hint: VectorHint,
    arm_streaming: Flag, arm_locally_streaming: Flag, arm_streaming_compatible: Flag,
    arm_new_za: Flag, arm_in_za: Flag, arm_out_za: Flag, arm_inout_za: Flag, arm_preserves_za: Flag,
    work_group_size_hint: I32s, reqd_work_group_size: I32s, intel_reqd_sub_group_size: I32,
};

op! {
    /// A function, or without a body the declaration of one. One that has `optimize_none`, and
    /// with it `no_inline`, is compiled as quickly as possible.
    "llvm.func" Func() {
        sym_name: SymbolName,
        function_type: TypeAttr,
        linkage: Linkage = Linkage::External,
        CConv: CallingConvention = CallingConvention::C,
        passthrough: Array = &[],
        optimize_none: Flag = false,
        no_inline: Flag = false,
        always_inline: Flag = false,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
        sym_visibility: Str = "public",
        ..PARAMETERS, ..BEHAVIOUR, ..PLACEMENT, ..PROCESSOR
    } -> ()
    regions(body)
    traits(ISOLATED, SYMBOL)
    syntax "$FUNCTION"
    requires {
        symbol SYMBOL => |op| symbol(*op, op.sym_name()),
        signature "`function_type` is an LLVM function type whose parts have sizes." => |op| {
            let it = signature_of(op.function_type())?;
            it.inputs.iter().chain(&it.result).copied().try_for_each(sized)
        },
        linkage LINKAGE => |op| {
            let is_for_data = matches!(op.linkage(), Linkage::Common | Linkage::Appending);
            require!(!is_for_data, "a function cannot be `{}`", op.linkage().keyword())?;
            check_linkage(op.linkage(), op.visibility_(), !op.body().is_empty())
        },
        comdat COMDAT => |op| check_comdat(*op, !op.body().is_empty()),
        alignment ALIGNMENT => |op| alignment(*op),
        convention "A variadic function has neither `fastcc` nor `coldcc`." => |op| {
            let is_fixed = matches!(op.CConv(), CallingConvention::Fast | CallingConvention::Cold);
            require!(!(is_fixed && op.signature().is_variadic), "it is {}", op.CConv().keyword())
        },
        inlining "`optimize_none` needs `no_inline`, which excludes `always_inline`." => |op| {
            require!(op.no_inline() || !op.optimize_none(), "`no_inline` is missing")?;
            require!(!(op.no_inline() && op.always_inline()), "it has both")
        },
        matrices "It has at most one way to stream, and one to treat Arm's matrix state." => |op| {
            ["streaming", "_za"].into_iter().try_for_each(|mark| {
                let count = op.attrs().iter().filter(|it| it.name.starts_with("arm_") && it.name.contains(mark)).count();
                require!(count <= 1, "it has {count} of them")
            })
        },
        passthrough "`passthrough` holds attributes that suit the function and each other."
            => passthrough::check,
        arguments "The entry block takes the function's inputs, and every block LLVM types." => |op| {
            header::check_entry(op.body(), &op.signature().inputs)?;
            op.body().blocks().flat_map(|block| block.arguments()).try_for_each(|argument| sized(argument.ty()))
        },
        attributes SUITABLE => |op| check_parameters(*op, &op.signature().inputs, op.signature().result),
        unwinding "A personality is a function, on a definition. Only unwinding leads to a landing \
            pad, and all pads and `llvm.resume` have one type." => exceptions::check_function,
        tags "No two blocks have one tag." => labels::check_tags,
    }
}

impl Func<'_> {
    /// Tolerates a malformed function, because other ops' constraints look at it too.
    pub fn signature(self) -> &'static Signature {
        static EMPTY: LazyLock<Signature> = LazyLock::new(Signature::default);
        let ty = self.attr("function_type").and_then(TypeAttr::read);
        ty.and_then(Signature::of).unwrap_or_else(|| &EMPTY)
    }
}

pub(super) fn signature_of(ty: Type) -> Result<&'static Signature, String> {
    Signature::of(ty).ok_or_else(|| format!("{ty} is not an LLVM function type"))
}

const FUNCTION: Directive = Directive::new(parse_function, print_function);

fn parse_function<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_linkage(p, draft);
    parse_keyword::<UnnamedAddr>(p, draft, "unnamed_addr", Some(UnnamedAddr::None));
    parse_keyword::<CallingConvention>(p, draft, "CConv", None);
    let header = Header::parse(p, draft, Parser::ty)?;
    if header.results.len() > 1 {
        return Err(p.error_at(draft.offset, "an llvm.func has at most one result"));
    }
    let result = header.results.first().copied().filter(|ty| ty.get() != Some(&LlvmType::Void));
    let signature =
        Signature { inputs: header.inputs.clone(), result, is_variadic: header.is_variadic };
    draft.set_attr("function_type", Attr::Type(Type::dialect(LlvmType::Function(signature))));
    parse_comdat(p, draft)?;
    p.op_attrs_with_keyword(draft)?;
    header.parse_body(p, draft)
}

fn print_function(op: Op<'_>, p: &mut Printer) {
    let Some(function) = op.get::<Func>() else { return };
    print_keyword(function.linkage(), Linkage::External, p);
    print_keyword(function.visibility_(), Visibility::Default, p);
    print_keyword(function.unnamed_addr(), UnnamedAddr::None, p);
    print_keyword(function.CConv(), CallingConvention::C, p);
    write!(p, "@{}", Spelling::Name(function.sym_name()));
    let Signature { inputs, result, is_variadic } = function.signature();
    header::print_signature(op, inputs, result.as_slice(), *is_variadic, p);
    print_comdat(op, p);
    p.attrs_unless(op, "attributes", |name| {
        matches!(name, "CConv" | "comdat")
            || LINKAGE_ATTRS.contains(&name)
            || header::SPELLED.contains(&name)
    });
    if !function.body().is_empty() {
        p.space();
        p.region(function.body(), RegionStyle::BODY);
    }
}
