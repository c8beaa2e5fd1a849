//! Functions, and the attributes of their parameters and results.

use std::sync::LazyLock;

use downhaul_ir::attr::{Array, AttrKind, Dict, I64, Str, SymbolName, TypeAttr};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, Spelling};
use downhaul_ir::{Attr, Check, NamedAttr, Op, OpDef, Type, TypeRule, op, require};

use super::global::*;
use super::memory::sized;
use super::rules::*;
use super::{CallingConvention, Flag, Linkage, LlvmType, Signature, UnnamedAddr, Visibility};
use crate::func::header::{self, Header};

pub(super) const FUNCTIONS: &[&OpDef] = &[Func::DEF];

const HINTS: [&str; 5] = ["cold", "nofree", "norecurse", "noreturn", "nosync"];

op! {
    /// A function, or without a body the declaration of one. One that has `optimize_none`, and
    /// with it `no_inline`, is compiled as quickly as possible.
    "llvm.func" Func() {
        sym_name: SymbolName,
        function_type: TypeAttr,
        linkage: Linkage = Linkage::External,
        CConv: CallingConvention = CallingConvention::C,
        arg_attrs: Array = &[],
        res_attrs: Array = &[],
        passthrough: Array = &[],
        optimize_none: Flag = false,
        no_inline: Flag = false,
        always_inline: Flag = false,
        no_unwind: Flag = false,
        will_return: Flag = false,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
        sym_visibility: Str = "public",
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
        linkage LINKAGE => |op| check_linkage(op.linkage(), op.visibility_(), !op.body().is_empty()),
        convention "A variadic function has the C calling convention." => |op| {
            let is_c = op.CConv() == CallingConvention::C;
            require!(is_c || !op.signature().is_variadic, "it is {}", op.CConv().keyword())
        },
        inlining "`optimize_none` needs `no_inline`, which excludes `always_inline`." => |op| {
            require!(op.no_inline() || !op.optimize_none(), "`no_inline` is missing")?;
            require!(!(op.no_inline() && op.always_inline()), "it has both")
        },
        passthrough "`passthrough` holds only hints that fit any function." => |op| {
            op.passthrough().iter().try_for_each(|hint| {
                let is_known = Str::read(hint).is_some_and(|hint| HINTS.contains(&hint));
                require!(is_known, "{hint} is none of {HINTS:?}")
            })
        },
        arguments "The entry block takes the function's inputs, and every block LLVM types." => |op| {
            header::check_entry(op.body(), &op.signature().inputs)?;
            op.body().blocks().flat_map(|block| block.arguments()).try_for_each(|argument| sized(argument.ty()))
        },
        attributes "Each argument and result has one dictionary, of attributes that suit its \
            type and each other." => check_parameters,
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

/// LLVM's attributes in one dictionary of `arg_attrs` or `res_attrs`, without their prefix.
pub fn parameter_attrs(dicts: &[Attr], index: usize) -> impl Iterator<Item = (&str, &Attr)> {
    let entries = dicts.get(index).and_then(Dict::read).unwrap_or_default();
    entries
        .iter()
        .filter_map(|NamedAttr { name, value }| Some((name.strip_prefix("llvm.")?, value)))
}

fn check_parameters(op: Func<'_>) -> Check {
    let Signature { inputs, result, .. } = op.signature();
    header::check_attrs(*op, inputs.len(), result.iter().len())?;
    let mut arguments = inputs.iter().enumerate();
    arguments.try_for_each(|(index, &ty)| check_parameter(op.arg_attrs(), index, ty, true))?;
    result.map_or(Ok(()), |ty| check_parameter(op.res_attrs(), 0, ty, false))
}

fn check_parameter(dicts: &[Attr], index: usize, ty: Type, is_argument: bool) -> Check {
    const EXCLUSIVE: [&[&str]; 2] =
        [&["signext", "zeroext"], &["readonly", "writeonly", "readnone"]];
    for (name, value) in parameter_attrs(dicts, index) {
        let rule: TypeRule = match name {
            "noundef" => SIZED,
            "signext" | "zeroext" => INTEGER,
            "noalias" | "nonnull" | "align" | "dereferenceable" => POINTER,
            "readonly" | "writeonly" | "readnone" | "nocapture" | "nofree" if is_argument => {
                POINTER
            }
            _ => return Err(format!("`llvm.{name}` is not supported here")),
        };
        require!((rule.accepts)(ty), "`llvm.{name}` needs {}, not {ty}", rule.description)?;
        let number = || I64::read(value).ok_or(format!("`llvm.{name}` must be an i64"));
        match name {
            "align" => valid_alignment(number()?),
            "dereferenceable" => require!(number()? > 0, "`llvm.{name}` must be positive"),
            _ => require!(*value == Attr::Unit, "`llvm.{name}` takes no value"),
        }?;
    }
    EXCLUSIVE.into_iter().try_for_each(|group| {
        let present = parameter_attrs(dicts, index).filter(|(name, _)| group.contains(name));
        require!(present.count() <= 1, "{} exclude each other", group.join(" and "))
    })
}

const FUNCTION: Directive = Directive::new(parse_function, print_function);

fn parse_function<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_linkage(p, draft);
    parse_keyword::<CallingConvention>(p, draft, "CConv");
    let header = Header::parse(p, draft, Parser::ty)?;
    if header.results.len() > 1 {
        return Err(p.error_at(draft.offset, "an llvm.func has at most one result"));
    }
    let result = header.results.first().copied().filter(|ty| ty.get() != Some(&LlvmType::Void));
    let signature =
        Signature { inputs: header.inputs.clone(), result, is_variadic: header.is_variadic };
    draft.set_attr("function_type", Attr::Type(Type::dialect(LlvmType::Function(signature))));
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
    p.attrs_unless(op, "attributes", |name| {
        name == "CConv" || LINKAGE_ATTRS.contains(&name) || header::SPELLED.contains(&name)
    });
    if !function.body().is_empty() {
        p.space();
        p.region(function.body(), RegionStyle::BODY);
    }
}
