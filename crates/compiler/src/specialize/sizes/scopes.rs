//! Each symbol of a function is bound once, and used only where that has happened.

use downhaul_dialects::downhaul::bound_by;
use downhaul_dialects::func::Func;
use downhaul_ir::{Block, Diagnostic, Extent, Op, Region, Type};
use foldhash::HashSet;

use crate::specialize::input_names;

type Checked = Result<(), Box<Diagnostic>>;

pub fn check(function: Func<'_>) -> Checked {
    let mut scopes = Scopes::default();
    for (name, &ty) in input_names(function).iter().zip(function.inputs()) {
        for extent in open_in(ty) {
            let Some(symbol) = extent.as_symbol().filter(|_| ty.is_tensor()) else {
                let message =
                    format!("`{name}` is a {ty}, but only a tensor's own symbol is bound");
                let note = "name the size by a new symbol, and check that with `downhaul.expect`";
                return Err(function.error("symbol", message).note(note).into());
            };
            scopes.visible.insert(symbol);
            scopes.bound.insert(symbol);
        }
    }
    function.body().blocks().try_for_each(|block| scopes.block(block))
}

/// Visits the open extents of an op's types and attributes, and of its regions' arguments.
pub fn each_extent(op: Op<'_>, visit: &mut dyn FnMut(Extent)) {
    let visit = &mut |extent| {
        visit(extent);
        extent
    };
    let arguments = op.regions().flat_map(Region::blocks).flat_map(Block::arguments);
    for value in op.operands().iter().chain(op.results()).chain(arguments) {
        if value.ty().is_open() || !value.ty().is_tensor() {
            value.ty().map_extents(visit);
        }
    }
    op.attrs().iter().for_each(|attr| drop(attr.value.map_extents(visit)));
}

pub fn has_open_sizes(op: Op<'_>) -> bool {
    let mut found = false;
    each_extent(op, &mut |_| found = true);
    found
}

fn open_in(ty: Type) -> Vec<Extent> {
    let mut found = Vec::new();
    ty.map_extents(&mut |extent| {
        found.push(extent);
        extent
    });
    found
}

#[derive(Default)]
struct Scopes {
    visible: HashSet<&'static str>,
    bound: HashSet<&'static str>,
}

impl Scopes {
    fn block(&mut self, block: Block<'_>) -> Checked {
        let mut own = Vec::new();
        for op in block.ops() {
            for symbol in bound_by(op).into_iter().filter_map(Extent::as_symbol) {
                if !self.bound.insert(symbol) {
                    let message = format!("the symbol `{symbol}` is bound twice");
                    return Err(op.error("symbol", message).into());
                }
                self.visible.insert(symbol);
                own.push(symbol);
            }
            let mut unbound = None;
            each_extent(op, &mut |extent| {
                let is_unbound = |symbol: &&&str| !self.visible.contains(*symbol);
                unbound = unbound.or_else(|| extent.symbols().iter().find(is_unbound));
            });
            if let Some(symbol) = unbound {
                let error = op.error("symbol", format!("the symbol `{symbol}` has no value here"));
                let note = "an argument binds a symbol, or an earlier `downhaul.measure` or \
                            `downhaul.pin` in this block or one around it";
                return Err(error.note(note).into());
            }
            op.regions().flat_map(Region::blocks).try_for_each(|inner| self.block(inner))?;
        }
        for symbol in own {
            self.visible.remove(symbol);
        }
        Ok(())
    }
}
