//! What a module says of itself: its flags, what runs before and after `main`, and its target.

use std::collections::HashSet;

use downhaul_ir::attr::{Array, ArrayOf, AttrKind, I32, Str, SymbolRef};
use downhaul_ir::{Attr, Check, Op, OpDef, op, require};

use super::metadata::{ModuleFlag, RelaxationTag, Target, Text, ZeroAttr};
use super::rules::*;
use super::{Func, Global};

pub(super) const SETTINGS: &[&OpDef] =
    &[ModuleFlags::DEF, LinkerOptions::DEF, Constructors::DEF, Destructors::DEF];

const ENTRIES: &str =
    "Each entry has a function, a priority, and a symbol or #llvm.zero as its data.";

op! {
    /// Settings that hold for the whole module.
    "llvm.module_flags" ModuleFlags() { flags: ArrayOf<ModuleFlag> } -> ()
    syntax "$flags $attrs"
    requires {
        parent IN_MODULE => |op| in_module(*op),
        keys "No two flags have one key." => |op| {
            let (mut keys, mut seen) = (op.flags().iter().filter_map(|it| it.as_node()?.field("key")), HashSet::new());
            keys.try_for_each(|key| require!(seen.insert(key), "{key} is given twice"))
        },
    }

    /// Options for whatever links the module.
    "llvm.linker_options" LinkerOptions() { options: ArrayOf<Str> } -> ()
    syntax "$options $attrs"
    requires { parent IN_MODULE => |op| in_module(*op), }

    /// The functions that run when the module is loaded, from the lowest priority up.
    "llvm.mlir.global_ctors" Constructors() {
        ctors: ArrayOf<SymbolRef>,
        priorities: ArrayOf<I32>,
        data: Array,
    } -> ()
    syntax "ctors = $ctors, priorities = $priorities, data = $data $attrs"
    requires {
        parent IN_MODULE => |op| in_module(*op),
        entries ENTRIES => |op| check_entries(*op, [op.ctors(), op.priorities(), op.data()]),
    }

    /// The functions that run when the module is unloaded, from the highest priority down.
    "llvm.mlir.global_dtors" Destructors() {
        dtors: ArrayOf<SymbolRef>,
        priorities: ArrayOf<I32>,
        data: Array,
    } -> ()
    syntax "dtors = $dtors, priorities = $priorities, data = $data $attrs"
    requires {
        parent IN_MODULE => |op| in_module(*op),
        entries ENTRIES => |op| check_entries(*op, [op.dtors(), op.priorities(), op.data()]),
    }
}

fn check_entries(op: Op<'_>, [functions, priorities, data]: [&[Attr]; 3]) -> Check {
    let count = functions.len();
    require!(priorities.len() == count && data.len() == count, "the lists differ in length")?;
    let symbol = |attr| SymbolRef::read(attr).and_then(|name| op.symbol(name));
    functions.iter().zip(data).try_for_each(|(function, datum)| {
        let is_defined = |it: Op| it.is::<Func>() && it.regions().any(|body| !body.is_empty());
        require!(symbol(function).is_some_and(is_defined), "no llvm.func {function} is defined")?;
        let is_ours = symbol(datum).is_some_and(|it| it.is::<Func>() || it.is::<Global>());
        require!(is_ours || ZeroAttr::read(datum).is_some(), "the data is {datum}")
    })
}

/// Judges the attributes with the dialect's prefix that stand on modules, or on any op.
pub(super) fn check_named(name: &str, value: &Attr) -> Check {
    let (fits, wanted) = match name {
        "llvm.ident" | "llvm.commandline" | "llvm.target_triple" => {
            (Text::read(value).is_some(), "a string")
        }
        "llvm.module_asm" | "llvm.dependent_libraries" => {
            (ArrayOf::<Text>::read(value).is_some(), "a list of strings")
        }
        "llvm.data_layout" => (Str::read(value).is_some_and(is_data_layout), "a data layout"),
        "llvm.target" => (Target::read(value).is_some(), Target::DESCRIPTION),
        "llvm.mmra" => {
            let fits = RelaxationTag::read(value).is_some()
                || ArrayOf::<RelaxationTag>::read(value).is_some();
            (fits, "a #llvm.mmra_tag or a list of them")
        }
        _ => return Ok(()),
    };
    require!(fits, "`{name}` must be {wanted}, but is {}", value.abridged())
}

/// Such as `e-m:e-i64:64-n8:16:32:64-S128`: after each letter come only numbers and colons.
fn is_data_layout(text: &str) -> bool {
    const LEADS: [&str; 15] =
        ["ni", "pu", "pe", "Fi", "Fn", "p", "i", "v", "f", "a", "n", "S", "P", "A", "G"];
    let is_entry = |entry: &str| {
        let numbers = LEADS.iter().find_map(|lead| entry.strip_prefix(lead));
        let are_numbers =
            |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        matches!(entry.as_bytes(), b"e" | b"E" | [b'm', b':', b'a'..=b'z'])
            || numbers.is_some_and(|rest| !rest.is_empty() && are_numbers(rest))
    };
    text.is_empty() || text.split('-').all(is_entry)
}
