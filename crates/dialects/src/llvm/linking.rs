//! How symbols join those of other modules: linkage, visibility and comdats, with their syntax.

use downhaul_ir::attr::{AttrKind, NestedSymbolRef, SymbolName};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, Op, OpDef, enum_attr, op, require};

use super::rules::*;
use super::{Linkage, Visibility};

pub(super) const COMDATS: &[&OpDef] = &[Comdat::DEF, ComdatSelector::DEF];

pub(super) const LINKAGE: &str = "A declaration is `external` or `extern_weak`, a definition is \
    not `extern_weak`, a local symbol has the default visibility, and the linkage suits the op.";

pub(super) const COMDAT: &str =
    "A comdat is an `llvm.comdat_selector`, and holds only definitions.";

pub(super) const LINKAGE_ATTRS: [&str; 3] = ["linkage", "visibility_", "unnamed_addr"];

enum_attr! {
    /// Which of several groups of one name the linker keeps.
    pub enum Selection(i64) {
        Any = "any", ExactMatch = "exactmatch", Largest = "largest",
        NoDeduplicate = "nodeduplicate", SameSize = "samesize",
    }
}

op! {
    /// Holds the names of comdats.
    "llvm.comdat" Comdat() { sym_name: SymbolName } -> ()
    regions(body)
    traits(SYMBOL, SYMBOL_TABLE, SINGLE_BLOCK, NO_TERMINATOR)
    syntax "$sym_name $body $attrs"
    requires {
        parent IN_MODULE => |op| in_module(*op),
        selectors "It holds only `llvm.comdat_selector`." => |op| {
            let mut held = op.body().entry().ops();
            held.try_for_each(|it| require!(it.is::<ComdatSelector>(), "it holds {}", it.name()))
        },
    }

    /// A comdat: symbols that the linker keeps or drops together.
    "llvm.comdat_selector" ComdatSelector() { sym_name: SymbolName, comdat: Selection } -> ()
    traits(SYMBOL)
    syntax "$sym_name $comdat $attrs"
    requires {
        parent "It stands directly inside an `llvm.comdat`." => |op| crate::rules::inside(*op, &[Comdat::DEF]),
    }
}

impl Linkage {
    /// Whether other modules cannot name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}

/// The comdat of a function or a global.
pub fn comdat_of(op: Op<'_>) -> Option<ComdatSelector<'_>> {
    let [table, name] = NestedSymbolRef::read(op.attr("comdat")?)? else { return None };
    let table = op.symbol(table).filter(|table| table.is::<Comdat>())?;
    table.regions().next()?.blocks().next()?.ops().next()?.symbol(name)?.get()
}

pub(super) fn check_comdat(op: Op<'_>, is_defined: bool) -> Check {
    let Some(name) = op.attr("comdat") else { return Ok(()) };
    require!(comdat_of(op).is_some(), "there is no llvm.comdat_selector {name}")?;
    let is_elsewhere =
        op.attr("linkage").and_then(Linkage::read) == Some(Linkage::AvailableExternally);
    require!(is_defined && !is_elsewhere, "a declaration cannot be in a comdat")
}

pub(super) fn check_linkage(linkage: Linkage, visibility: Visibility, is_defined: bool) -> Check {
    let keyword = linkage.keyword();
    match linkage {
        Linkage::External => Ok(()),
        Linkage::ExternWeak => require!(!is_defined, "a definition cannot be `{keyword}`"),
        _ => require!(is_defined, "a declaration cannot be `{keyword}`"),
    }?;
    let is_visible = visibility == Visibility::Default;
    require!(is_visible || !linkage.is_local(), "it is both {keyword} and {}", visibility.keyword())
}

/// Reads a keyword of `K` if one comes next, and else sets `default` if there is one.
pub(super) fn parse_keyword<'s, K: AttrKind>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    name: &'static str,
    default: Option<K::Value<'_>>,
) {
    let given = (!p.peek_word().is_empty()).then(|| K::parse(p).ok()).flatten();
    given.or(default.map(K::write)).into_iter().for_each(|attr| draft.set_attr(name, attr));
}

/// Prints a keyword and a space, unless it is the default.
pub(super) fn print_keyword<K>(value: K, default: K, p: &mut Printer)
where
    K: for<'a> AttrKind<Value<'a> = K> + PartialEq,
{
    if value != default {
        K::print(&K::write(value), p);
        p.space();
    }
}

pub(super) fn parse_linkage<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) {
    parse_keyword::<Linkage>(p, draft, "linkage", Some(Linkage::External));
    parse_keyword::<Visibility>(p, draft, "visibility_", None);
}

pub(super) fn parse_comdat<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    if p.eat("comdat") {
        p.expect("(")?;
        draft.set_attr("comdat", p.attribute()?);
        p.expect(")")?;
    }
    Ok(())
}

pub(super) fn print_comdat(op: Op<'_>, p: &mut Printer) {
    op.attr("comdat").into_iter().for_each(|comdat| write!(p, " comdat({comdat})"));
}
