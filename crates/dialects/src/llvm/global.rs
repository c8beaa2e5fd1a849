//! Global variables, and the symbols that stand for others.

use downhaul_ir::attr::{
    AnyAttr, Array, ArrayOf, AttrKind, I32, I64, NestedSymbolRef, Str, SymbolName, SymbolRef,
    TypeAttr, lookup,
};
use downhaul_ir::decl::{AttrDef, Directive};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer, RegionStyle, Spelling};
use downhaul_ir::{Attr, Check, Op, OpDef, Type, attrs, op, require};

use super::constant::{CONTENT, check_content};
use super::linking::*;
use super::memory::sized;
use super::metadata::DiGlobalExpression;
use super::rules::*;
use super::{
    AddressOf, Flag, Func, Linkage, LlvmType, Signature, UnnamedAddr, Visibility, Zero, array,
    initializer, is_pointer, string_bytes,
};

pub(super) const GLOBALS: &[&OpDef] = &[Global::DEF, Alias::DEF, IFunc::DEF];

const PLACEMENT: &[AttrDef] = attrs! {
    section: Str, comdat: NestedSymbolRef, externally_initialized: Flag,
    dbg_exprs: ArrayOf<DiGlobalExpression>, target_specific_attrs: Array,
};

op! {
    /// A variable that lasts as long as the program, or as its thread. Its content is `value`, or
    /// what the initializer returns. With neither it is a declaration if external, and else
    /// undefined.
    "llvm.mlir.global" Global() {
        sym_name: SymbolName,
        global_type: TypeAttr,
        linkage: Linkage,
        value: AnyAttr?,
        constant: Flag = false,
        thread_local_: Flag = false,
        alignment: I64 = 0,
        addr_space: I32 = 0,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
        sym_visibility: Str = "public",
        ..PLACEMENT
    } -> ()
    regions(initializer)
    traits(ISOLATED, SYMBOL)
    syntax "$GLOBAL"
    requires {
        symbol SYMBOL => |op| symbol(*op, op.sym_name()),
        content_type "`global_type` has a size, or is the opaque struct of a declaration." => |op| {
            let is_opaque = matches!(op.global_type().get(), Some(LlvmType::Struct { fields: None, .. }));
            if is_opaque && !op.is_defined() { Ok(()) } else { sized(op.global_type()) }
        },
        alignment ALIGNMENT => |op| alignment(*op),
        address_space "The address space fits in 24 bits." => |op| {
            require!((0..1 << 24).contains(&op.addr_space()), "it is {}", op.addr_space())
        },
        value CONTENT => |op| op.value().map_or(Ok(()), |value| check_content(*op, value, op.global_type())),
        initializer initializer::CONSTANT => |op| {
            let has_both = op.value().is_some() && !op.initializer().is_empty();
            require!(!has_both, "there is both a value and an initializer")?;
            initializer::check(op.initializer())
        },
        linkage LINKAGE => |op| {
            check_linkage(op.linkage(), op.visibility_(), op.is_defined())?;
            check_merged(op)
        },
        comdat COMDAT => |op| check_comdat(*op, op.is_defined()),
    }

    /// Another name for the address that the initializer returns.
    "llvm.mlir.alias" Alias() {
        sym_name: SymbolName,
        alias_type: TypeAttr,
        linkage: Linkage,
        thread_local_: Flag = false,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
        sym_visibility: Str = "public",
    } -> ()
    regions(initializer)
    traits(ISOLATED, SYMBOL, SINGLE_BLOCK)
    syntax "$QUALIFIERS $sym_name $attrs : $alias_type $initializer"
    requires {
        symbol SYMBOL => |op| symbol(*op, op.sym_name()),
        content_type "`alias_type` has a size, or is the type of a function." => |op| {
            Signature::of(op.alias_type()).map_or_else(|| sized(op.alias_type()), |_| Ok(()))
        },
        linkage LINKAGE => |op| check_standing_in(op.linkage(), op.visibility_()),
        initializer initializer::CONSTANT => |op| initializer::check(op.initializer()),
        target "It returns a pointer that leads, through few other aliases, to a definition."
            => check_target,
    }

    /// The function that `resolver` returns when the program is loaded.
    "llvm.mlir.ifunc" IFunc() {
        sym_name: SymbolName,
        i_func_type: TypeAttr,
        resolver: SymbolRef,
        resolver_type: TypeAttr,
        linkage: Linkage,
        address_space: I32 = 0,
        dso_local: Flag = false,
        visibility_: Visibility = Visibility::Default,
        unnamed_addr: UnnamedAddr = UnnamedAddr::None,
    } -> ()
    traits(SYMBOL)
    syntax "$QUALIFIERS $sym_name : $i_func_type, $resolver_type $resolver $attrs"
    requires {
        symbol SYMBOL => |op| symbol(*op, op.sym_name()),
        linkage LINKAGE => |op| check_standing_in(op.linkage(), op.visibility_()),
        resolver "It has the type of a function, and a resolver that is defined and returns a \
            pointer." => |op| {
            super::function::signature_of(op.i_func_type())?;
            same_types("`resolver_type` is", &[op.resolver_type()], &[super::ptr()])?;
            let resolver = op.symbol(op.resolver()).filter(|it| it.is_well_formed()).and_then(Op::get::<Func>);
            let resolves = |it: Func| is_definition(*it) && it.signature().result.is_some_and(is_pointer);
            require!(resolver.is_some_and(resolves), "@{} is no such function", op.resolver())
        },
    }
}

impl Global<'_> {
    pub fn is_defined(self) -> bool {
        let is_external = matches!(self.linkage(), Linkage::External | Linkage::ExternWeak);
        self.value().is_some() || !self.initializer().is_empty() || !is_external
    }
}

/// The linkages that merge the globals of several modules.
fn check_merged(op: Global<'_>) -> Check {
    match op.linkage() {
        Linkage::Appending => {
            let is_array = matches!(op.global_type().get(), Some(LlvmType::Array { .. }));
            require!(is_array, "an `appending` global is an array")
        }
        Linkage::Common => {
            let returned =
                op.initializer().blocks().next().and_then(|block| block.yielded().first());
            let is_zero = match op.value() {
                Some(Attr::Dense(dense)) => dense.data().iter().all(|&byte| byte == 0),
                Some(value) => {
                    matches!(value, Attr::Int(0, _) | Attr::Float(0, _) | Attr::Bool(false))
                }
                None => returned.is_some_and(|value| value.producer::<Zero>().is_some()),
            };
            let fits = is_zero && !op.constant() && op.attr("comdat").is_none();
            require!(fits, "a `common` global starts as zero, is no constant and has no comdat")
        }
        _ => Ok(()),
    }
}

fn check_standing_in(linkage: Linkage, visibility: Visibility) -> Check {
    use Linkage::{Appending, AvailableExternally, Common};
    let is_for_data = matches!(linkage, Appending | AvailableExternally | Common);
    require!(!is_for_data, "it cannot be `{}`", linkage.keyword())?;
    check_linkage(linkage, visibility, true)
}

fn is_definition(op: Op<'_>) -> bool {
    let is_here = op.attr("linkage").and_then(Linkage::read) != Some(Linkage::AvailableExternally);
    let has_body = || op.regions().all(|region| !region.is_empty());
    is_here && op.is_well_formed() && op.get().map_or_else(has_body, Global::is_defined)
}

fn check_target(op: Alias<'_>) -> Check {
    const MOST_STEPS: usize = 64;
    let returned = op.initializer().entry().yielded().types();
    require!(matches!(returned[..], [ty] if is_pointer(ty)), "it returns no pointer")?;
    let mut pending = vec![*op];
    for _ in 0..MOST_STEPS {
        let Some(alias) = pending.pop() else { return Ok(()) };
        let addresses = alias.region(0).entry().ops().filter(|it| it.is::<AddressOf>());
        let names: Vec<_> =
            addresses.filter_map(|it| SymbolRef::read(it.attr("global_name")?)).collect();
        require!(!names.is_empty(), "it leads to no symbol")?;
        for target in names.into_iter().filter_map(|name| Some((name, op.symbol(name)?))) {
            require!(is_definition(target.1), "@{} is no definition", target.0)?;
            let linkage = target.1.get::<Alias>().map(Alias::linkage);
            let is_replaceable = matches!(linkage, Some(Linkage::Weak | Linkage::Linkonce));
            require!(!is_replaceable, "the linker may replace the alias @{}", target.0)?;
            pending.extend(linkage.map(|_| target.1));
        }
    }
    Err(format!("it leads through more than {MOST_STEPS} aliases, or to itself"))
}

const SPELLED: &[&str] = &["linkage", "visibility_", "unnamed_addr", "thread_local_"];

const QUALIFIERS: Directive = Directive::new(parse_qualifiers, print_qualifiers).spelling(SPELLED);

fn parse_qualifiers<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_linkage(p, draft);
    if p.eat("thread_local") {
        draft.set_attr("thread_local_", Attr::Unit);
    }
    parse_keyword::<UnnamedAddr>(p, draft, "unnamed_addr", Some(UnnamedAddr::None));
    Ok(())
}

fn print_qualifiers(op: Op<'_>, p: &mut Printer) {
    op.attr("linkage").into_iter().for_each(|linkage| Linkage::print(linkage, p));
    p.space();
    let visibility = op.attr("visibility_").and_then(Visibility::read);
    print_keyword(visibility.unwrap_or(Visibility::Default), Visibility::Default, p);
    p.text(if op.attr("thread_local_").is_some() { "thread_local " } else { "" });
    let unnamed = op.attr("unnamed_addr").and_then(UnnamedAddr::read);
    print_keyword(unnamed.unwrap_or(UnnamedAddr::None), UnnamedAddr::None, p);
}

const GLOBAL: Directive = Directive::new(parse_global, print_global);

fn parse_global<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    parse_qualifiers(p, draft)?;
    if p.eat("constant") {
        draft.set_attr("constant", Attr::Unit);
    }
    draft.set_attr("sym_name", SymbolName::parse(p)?);
    p.expect("(")?;
    if !p.peek(")") {
        draft.set_attr("value", p.attribute()?);
    }
    p.expect(")")?;
    parse_comdat(p, draft)?;
    p.op_attrs(draft)?;
    let ty = match lookup(&draft.state.attrs, "value").and_then(string_bytes) {
        Some(bytes) if !p.peek(":") => array(bytes.len() as u64, Type::I8),
        _ => p.expect(":").and_then(|()| p.ty())?,
    };
    draft.set_attr("global_type", Attr::Type(ty));
    match p.peek("{") && !p.peek("{-#") {
        true => drop(p.region(draft, &[])?),
        false => draft.state.regions.push(p.module().new_region()),
    }
    Ok(())
}

fn print_global(op: Op<'_>, p: &mut Printer) {
    let Some(global) = op.get::<Global>() else { return };
    print_qualifiers(op, p);
    let constant = if global.constant() { "constant " } else { "" };
    write!(p, "{constant}@{}(", Spelling::Name(global.sym_name()));
    global.value().into_iter().for_each(|value| write!(p, "{value}"));
    p.text(")");
    print_comdat(op, p);
    let spelled = ["sym_name", "global_type", "value", "constant", "comdat"];
    p.attrs_unless(op, "", |name| spelled.contains(&name) || SPELLED.contains(&name));
    if global.value().and_then(string_bytes).is_none() {
        write!(p, " : {}", global.global_type());
    }
    if !global.initializer().is_empty() {
        p.space();
        p.region(global.initializer(), RegionStyle::BODY);
    }
}
