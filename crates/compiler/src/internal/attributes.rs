//! The attributes named `downhaul.*`, which ride on ops of any dialect.

use std::collections::HashSet;

use downhaul_dialects::downhaul::{
    BLOCK, CORE, Checkpoint, Core, GRID, Launch, MOST_REPEATS, NAME, NONPOSITIVE, SOURCES, TILING,
    UNROUNDED, WHOLE_WINDOWS, WIDENED,
};
use downhaul_dialects::func::Func;
use downhaul_dialects::{math, stablehlo as hlo};
use downhaul_ir::attr::{self, Array, AttrKind, Dict, I64, I64s, Str};
use downhaul_ir::{Attr, Check, Diagnostic, Op, require};

use super::PREFIX;
use crate::analysis::processes::Grid;

/// An attribute, where it stands and what it holds, and the test of that.
type Declaration = (&'static str, &'static str, fn(Op<'_>, &Attr) -> bool);

const DECLARED: &[Declaration] = &[
    (NAME, "a string on an argument, a result or a constant", |op, value| {
        op.is::<hlo::Constant>() && Str::read(value).is_some()
    }),
    (CORE, "a list of \"cube\" or \"vector\" for each result", |op, value| {
        let cores = [Core::Cube, Core::Vector].map(Core::keyword);
        let is_core = |entry: &Attr| Str::read(entry).is_some_and(|name| cores.contains(&name));
        is_list(value, is_core) && Array::read(value).map(<[_]>::len) == Some(op.results().len())
    }),
    (GRID, "two counts on the module, for at most 4096 devices", |op, value| {
        op.parent().is_none() && Grid::read(value).is_some()
    }),
    (BLOCK, "a number that is not negative", |_, value| is_count(value)),
    (NONPOSITIVE, "a mark on a `math.exp`", |op, attr| op.is::<math::Exp>() && *attr == Attr::Unit),
    (UNROUNDED, "a mark on a product", |op, attr| op.is::<hlo::Multiply>() && *attr == Attr::Unit),
    (MOST_REPEATS, "a count on a scatter", |op, attr| op.is::<hlo::Scatter>() && is_count(attr)),
    (WHOLE_WINDOWS, "a mark on a scatter", |op, attr| {
        op.is::<hlo::Scatter>() && *attr == Attr::Unit
    }),
    (WIDENED, "a mark on a scatter", |op, attr| op.is::<hlo::Scatter>() && *attr == Attr::Unit),
    (SOURCES, "an array of i64 on a launch", |op, attr| {
        op.is::<Launch>() && I64s::read(attr).is_some()
    }),
];

pub fn check(op: Op<'_>) -> Result<(), Box<Diagnostic>> {
    for given in op.attrs().iter().filter(|attr| attr.name.starts_with(PREFIX)) {
        let name = given.name;
        let Some((_, meaning, accepts)) = DECLARED.iter().find(|row| row.0 == name) else {
            return Err(unknown(op, name, DECLARED.iter().map(|row| row.0)));
        };
        if !accepts(op, &given.value) {
            let (value, owner) = (given.value.abridged(), op.name());
            let message = format!("`{name}` must be {meaning}, but is {value} on {owner}");
            return Err(op.error(format!("{owner}.attribute"), message).into());
        }
    }
    let Some(function) = op.get::<Func>() else { return Ok(()) };
    let is_declared = op.parent().is_some_and(Op::is::<Checkpoint>);
    let is_known = |name| name == NAME || name == TILING && is_declared;
    for list in [function.arg_attrs(), function.res_attrs()] {
        let mut names = list.iter().filter_map(Dict::read).flatten().map(|attr| attr.name);
        if let Some(name) = names.find(|&name| name.starts_with(PREFIX) && !is_known(name)) {
            return Err(unknown(op, name, [NAME]));
        }
        check_names(list).map_err(|problem| op.error("func.func.attribute", problem))?;
    }
    Ok(())
}

/// `list` has the attributes of each argument, or of each result.
fn check_names(list: &[Attr]) -> Check {
    let mut seen = HashSet::new();
    list.iter().filter_map(|attrs| attr::lookup(Dict::read(attrs)?, NAME)).try_for_each(|given| {
        let wrong = || format!("`{NAME}` must be a string, but is {}", given.abridged());
        let name = Str::read(given).ok_or_else(wrong)?;
        require!(seen.insert(name), "the name `{name}` is used twice")
    })
}

fn unknown(
    op: Op<'_>,
    name: &str,
    known: impl IntoIterator<Item = &'static str>,
) -> Box<Diagnostic> {
    let error = op.error("unknown-attribute", format!("there is no attribute `{name}` here"));
    error.suggest(name, known).into()
}

fn is_count(value: &Attr) -> bool {
    I64::read(value).is_some_and(|number| number >= 0)
}

fn is_list(value: &Attr, accepts: impl Fn(&Attr) -> bool) -> bool {
    Array::read(value).is_some_and(|items| items.iter().all(accepts))
}
