//! Global variables, and the keywords that they share with functions.

use downhaul_ir::attr::{AnyAttr, AttrKind, I32, I64, Str, SymbolName, TypeAttr, lookup};
use downhaul_ir::decl::Directive;
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, Spelling};
use downhaul_ir::{Attr, Check, Op, OpDef, Type, op, require};

use super::constant::{CONSTANTS, CONTENT, check_content};
use super::memory::sized;
use super::rules::*;
use super::{Flag, InsertValue, Linkage, LlvmType, UnnamedAddr, Visibility, array, string_bytes};

pub(super) const GLOBALS: &[&OpDef] = &[Global::DEF];

pub(super) const LINKAGE: &str = "A declaration is `external` or `extern_weak`, a definition is \
    not `extern_weak`, and a local symbol has the default visibility.";

op! {
    /// A variable that lasts as long as the program. Its content is `value`, or what the
    /// initializer returns. With neither it is a declaration if external, and else undefined.
    "llvm.mlir.global" Global() {
        sym_name: SymbolName,
        global_type: TypeAttr,
        linkage: Linkage,
        value: AnyAttr?,
        constant: Flag = false,
        alignment: I64 = 0,
        addr_space: I32 = 0,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
        sym_visibility: Str = "public",
    } -> ()
    regions(initializer)
    traits(ISOLATED, SYMBOL)
    syntax "$GLOBAL"
    requires {
        symbol SYMBOL => |op| symbol(*op, op.sym_name()),
        content_type "`global_type` has a size." => |op| sized(op.global_type()),
        alignment ALIGNMENT => |op| alignment(*op),
        address_space "The address space fits in 24 bits." => |op| {
            require!((0..1 << 24).contains(&op.addr_space()), "it is {}", op.addr_space())
        },
        linkage LINKAGE => |op| check_linkage(op.linkage(), op.visibility_(), op.is_defined()),
        value CONTENT => |op| op.value().map_or(Ok(()), |value| check_content(value, op.global_type())),
        initializer "An initializer stands in place of a value, and is one block of constants \
            and `llvm.insertvalue`." => check_initializer,
    }
}

impl Global<'_> {
    pub fn is_defined(self) -> bool {
        let is_external = matches!(self.linkage(), Linkage::External | Linkage::ExternWeak);
        self.value().is_some() || !self.initializer().is_empty() || !is_external
    }
}

impl Linkage {
    /// Whether other modules cannot name the symbol.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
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

fn check_initializer(op: Global<'_>) -> Check {
    // Replacing one member makes LLVM IR spell out all the others.
    const MOST_MEMBERS: u64 = 1 << 20;
    let mut blocks = op.initializer().blocks();
    let Some(block) = blocks.next() else { return Ok(()) };
    require!(op.value().is_none(), "there is both a value and an initializer")?;
    require!(blocks.len() == 0, "the initializer has several blocks")?;
    require!(block.arguments().is_empty(), "the initializer has arguments")?;
    let returns = block.terminator().is_some_and(Op::is::<super::Return>);
    require!(returns, "the initializer does not end in llvm.return")?;
    block.body().try_for_each(|inner| match inner.get::<InsertValue>() {
        Some(insert) => require!(
            members(insert.res().ty()) <= MOST_MEMBERS,
            "an initializer builds at most {MOST_MEMBERS} members"
        ),
        None => require!(CONSTANTS.contains(&inner.def()), "{} is not constant", inner.name()),
    })
}

fn members(ty: Type) -> u64 {
    match ty.get() {
        Some(LlvmType::Array { length, element }) => members(*element).saturating_mul(*length),
        Some(LlvmType::Struct { fields: Some(fields), .. }) => {
            fields.iter().copied().map(members).fold(0, u64::saturating_add)
        }
        _ => 1,
    }
    .max(1)
}

/// Reads a keyword of `K` if one comes next.
pub(super) fn parse_keyword<'s, K: AttrKind>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    name: &'static str,
) {
    if !p.peek_word().is_empty()
        && let Ok(attr) = K::parse(p)
    {
        draft.set_attr(name, attr);
    }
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
    draft.set_attr("linkage", Linkage::write(Linkage::External));
    parse_keyword::<Linkage>(p, draft, "linkage");
    parse_keyword::<Visibility>(p, draft, "visibility_");
    parse_keyword::<UnnamedAddr>(p, draft, "unnamed_addr");
}

pub(super) const LINKAGE_ATTRS: [&str; 3] = ["linkage", "visibility_", "unnamed_addr"];

const GLOBAL: Directive = Directive::new(parse_global, print_global);

fn parse_global<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_linkage(p, draft);
    if p.eat("constant") {
        draft.set_attr("constant", Attr::Unit);
    }
    draft.set_attr("sym_name", SymbolName::parse(p)?);
    p.expect("(")?;
    if !p.peek(")") {
        draft.set_attr("value", p.attribute()?);
    }
    p.expect(")")?;
    p.op_attrs(draft)?;
    let ty = match lookup(&draft.state.attrs, "value").and_then(string_bytes) {
        Some(bytes) if !p.peek(":") => array(bytes.len() as u64, Type::I8),
        _ => p.expect(":").and_then(|()| p.ty())?,
    };
    draft.set_attr("global_type", Attr::Type(ty));
    match p.peek("{") {
        true => drop(p.region(draft, &[])?),
        false => draft.state.regions.push(p.module().new_region()),
    }
    Ok(())
}

fn print_global(op: Op<'_>, p: &mut Printer) {
    let Some(global) = op.get::<Global>() else { return };
    write!(p, "{} ", global.linkage().keyword());
    print_keyword(global.visibility_(), Visibility::Default, p);
    print_keyword(global.unnamed_addr(), UnnamedAddr::None, p);
    let constant = if global.constant() { "constant " } else { "" };
    write!(p, "{constant}@{}(", Spelling::Name(global.sym_name()));
    global.value().into_iter().for_each(|value| write!(p, "{value}"));
    p.text(")");
    let spelled = ["sym_name", "global_type", "value", "constant"];
    p.attrs_unless(op, "", |name| spelled.contains(&name) || LINKAGE_ATTRS.contains(&name));
    if global.value().and_then(string_bytes).is_none() {
        write!(p, " : {}", global.global_type());
    }
    if !global.initializer().is_empty() {
        p.space();
        p.region(global.initializer(), RegionStyle::BODY);
    }
}
