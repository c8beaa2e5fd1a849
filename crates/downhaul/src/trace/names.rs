//! The names that a text gives its values.
//!
//! `%x` is `x`, and `%x#1` is `x#1`. A value of a function other than the entry has that function's
//! name and a slash in front. Regions side by side may repeat a name; a second `%x` is `x~2`.

use std::collections::{HashMap, HashSet};

use downhaul_compiler::specialize::{find_entry, input_names, output_names};
use downhaul_compiler::{Stage, checkpoint};
use downhaul_dialects::downhaul::Watched;
use downhaul_dialects::func::Func;
use downhaul_dialects::{Flow, registry};
use downhaul_ir::attr::{AttrKind, SymbolRef};
use downhaul_ir::text::{self, Outline};
use downhaul_ir::{self as ir, IdMap, Op, Region, Source, Value, ValueId};

use super::watches;
use crate::{Module, Result};

/// The program with a watch on each value. One without a text has the names that it prints with.
pub fn watch_by_name(module: &Module, entry: Option<&str>) -> Result<Module> {
    // No engine that could show values runs the output of the later stages.
    if checkpoint::stage(&module.ir) > Some(Stage::Specialize) {
        return Ok(module.clone());
    }
    let entry = find_entry(&module.ir, entry)?.sym_name();
    let (names, mut watched) = (names(module, entry), IdMap::default());
    let named = |values: ir::ValueList<'_>| {
        let each = |value: Value<'_>| Some(tensor_names(names[value.id].clone()?, value.ty()));
        Vec::from_iter(values.iter().filter_map(each).flatten())
    };
    for value in watches::values(&module.ir) {
        let Some((name, owner)) =
            names[value.id].clone().zip(value.block().and_then(|it| it.parent()))
        else {
            continue;
        };
        let around = || std::iter::once(owner).chain(owner.ancestors());
        let is_loop = around().any(|op| Flow::of(op) == Some(Flow::Loop));
        let repeats = is_loop || function_of(value) != Some(entry);
        let mut described = Watched { names: vec![name], repeats, ..Watched::default() };
        described.maker = match value.op() {
            Some(op) => op.name().into(),
            None if owner.is::<Func>() && !repeats => Watched::INPUT.into(),
            None => format!("an argument of {}", owner.name()),
        };
        if let Some(op) = value.op() {
            let callees =
                op.attrs().iter().filter_map(|attr| op.symbol(SymbolRef::read(&attr.value)?));
            let inside =
                std::iter::once(op).chain(callees).flat_map(Op::regions).flat_map(Region::blocks);
            described.made_of = named(op.operands());
            described.made_inside = inside.flat_map(|block| named(block.yielded())).collect();
        }
        watched[value.id] = Some(described);
    }
    add_public_names(&module.ir, entry, &mut watched);
    watches::with(&module.ir, &watched)
}

fn names(module: &Module, entry: &str) -> IdMap<ValueId, Option<String>> {
    let source = match module.ir.source() {
        own if own.text().is_empty() => Source::new("", module.to_string()),
        own => own.clone(),
    };
    let Outline { module: read, index, .. } = text::outline(&source, registry(), |_| Ok(()));
    let mut spelled: IdMap<ValueId, Option<String>> = IdMap::default();
    for name in &index.definitions {
        let (word, is_single) = (&source.text()[name.span.clone()][1..], name.values().len() == 1);
        for (value, at) in name.values().zip(0..) {
            spelled[value] = Some(if is_single { word.into() } else { format!("{word}#{at}") });
        }
    }
    let (mut names, mut counts) = (IdMap::default(), HashMap::<String, usize>::new());
    for (value, twin) in watches::values(&module.ir).zip(watches::values(&read)) {
        let Some(mut name) = spelled[twin.id].take() else { continue };
        if let Some(function) = function_of(value).filter(|&function| function != entry) {
            name = format!("{function}/{name}");
        }
        let count = *counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        names[value.id] = Some(if count == 1 { name } else { format!("{name}~{count}") });
    }
    names
}

/// Inputs and results also go by the names that they have in files, unless a value has taken those.
fn add_public_names(
    module: &ir::Module,
    entry: &str,
    watched: &mut IdMap<ValueId, Option<Watched>>,
) {
    let Some(function) = module.symbol(entry).and_then(Op::get::<Func>) else { return };
    let own = watches::values(module).filter_map(|value| watched[value.id].as_ref());
    let taken = HashSet::<String>::from_iter(own.map(|watched| watched.names[0].clone()));
    let body = function.body().entry();
    let sides =
        [(body.arguments(), input_names(function)), (body.yielded(), output_names(function))];
    for (values, names) in sides {
        // A tuple counts as its tensors, which shifts the later positions.
        let plain =
            values.iter().take_while(|value| !matches!(value.ty().kind(), ir::TypeKind::Tuple(_)));
        for (value, name) in plain.zip(names).filter(|(_, name)| !taken.contains(name)) {
            watched[value.id].iter_mut().for_each(|watched| watched.names.push(name.clone()));
        }
    }
}

fn tensor_names(name: String, ty: ir::Type) -> Vec<String> {
    let ir::TypeKind::Tuple(members) = ty.kind() else { return vec![name] };
    members.iter().zip(0..).flat_map(|(&ty, at)| tensor_names(format!("{name}.{at}"), ty)).collect()
}

fn function_of(value: Value<'_>) -> Option<&str> {
    let owner = value.block()?.parent()?;
    std::iter::once(owner).chain(owner.ancestors()).find_map(Op::get).map(Func::sym_name)
}
