//! A generated program: its text, the inputs of its runs, and what is expected of its results.

use std::collections::HashSet;
use std::mem;
use std::path::Path;

use downhaul::{Tensor, write_tensors};
use downhaul_dialects::downhaul::open_extents;
use downhaul_dialects::func::{self, Func};
use downhaul_ir::text::{Form, print};
use downhaul_ir::{Builder, Extent, Mapping, Module, Type, ValueId, rewrite};

use super::generator::Generator;
use super::reals::Intervals;
use super::recipe::Recipe;
use super::shardings::sharded;
use super::sizes::RUNS;
use super::value::{Value, ids};

pub struct Program {
    pub text: String,
    /// The same without its shardings, if it has any.
    pub unsharded: Option<String>,
    /// The inputs of each run.
    pub runs: Vec<Vec<Tensor>>,
    pub expected: Expected,
    pub scatters_whole_windows: bool,
}

pub enum Expected {
    /// How far each result may be from the reference engine's.
    Near(Vec<f64>),
    /// Where the elements of each result must lie.
    Within(Vec<Intervals>),
}

impl Program {
    pub fn new(recipe: &Recipe) -> Self {
        let mut draft = Module::default();
        let mut builder = Builder::at_top(&mut draft);
        let (top, (region, entry)) = (builder.block, builder.open_region(&[]));
        builder.block = entry;
        let Recipe { has_reals, is_open, scatters_whole_windows, .. } = *recipe;
        let mut g = Generator::new(builder, recipe);
        g.run(&recipe.steps);

        let is_result =
            |x: &&Value| !g.used.contains(&x.id) && g.builder.value(x.id).op().is_some();
        let results: Vec<Value> = g.pool.iter().filter(is_result).copied().collect();
        func::Return::build(&mut g.builder, &ids(&results));
        g.builder.block = top;
        let function = Func::build(&mut g.builder, "main", Type::function(&[], &[]), None, region);
        rewrite::remove_dead_ops(&mut g.builder, function);
        let expected = match has_reals {
            true => Expected::Within(
                results.iter().map(|result| g.intervals[&result.id].clone()).collect(),
            ),
            false => {
                Expected::Near(results.iter().map(|result| result.facts.tolerance()).collect())
            }
        };
        let (mut arguments, carriers) = (g.arguments, g.symbols.of_arguments);
        retain_used(draft.op(function), &mut arguments, &carriers);
        let module = with_arguments(
            draft.op(function),
            &Vec::from_iter(arguments.iter().map(|argument| argument.0)),
        );
        let inputs =
            |run: usize| arguments.iter().map(|argument| argument.1[run].clone()).collect();
        let runs = (0..if is_open { RUNS } else { 1 }).map(inputs).collect();
        let mut text = print(&module, Form::Custom);
        let unsharded =
            recipe.shardings.map(|seed| mem::replace(&mut text, sharded(&module, seed)));
        Self { text, unsharded, runs, expected, scatters_whole_windows }
    }

    pub fn save_inputs(&self, run: usize, path: &Path) {
        let names = (0..).map(|number| format!("arg{number}"));
        write_tensors(path, &Vec::from_iter(names.zip(self.runs[run].clone()))).unwrap();
    }
}

/// Of the `carriers` of symbols, only those stay whose symbol no other argument binds.
fn retain_used(
    draft: downhaul_ir::Op,
    arguments: &mut Vec<(ValueId, Vec<Tensor>)>,
    carriers: &[(Extent, ValueId)],
) {
    let (mut needed, mut symbols) = (HashSet::<ValueId>::new(), HashSet::<&str>::new());
    draft.walk(&mut |op| {
        needed.extend(op.operands().ids);
        symbols.extend(open_extents(op).flat_map(Extent::symbols));
    });
    let used = arguments.iter().filter(|argument| needed.contains(&argument.0));
    for bound in used.flat_map(|argument| draft.module.value(argument.0).extents()) {
        bound.as_symbol().map(|symbol| symbols.remove(symbol));
    }
    let unbound = carriers.iter().filter(|carrier| symbols.contains(carrier.0.symbols()[0]));
    needed.extend(unbound.map(|carrier| carrier.1));
    arguments.retain(|(id, _)| needed.contains(id));
}

fn with_arguments(draft: downhaul_ir::Op, ids: &[ValueId]) -> Module {
    let (body, types) = (
        draft.region(0).entry(),
        Vec::from_iter(ids.iter().map(|&id| draft.module.value(id).ty())),
    );
    let (mut module, mut mapping) = (Module::default(), Mapping::default());
    let mut builder = Builder::at_top(&mut module);
    let region = builder.build_region(&types, |builder, kept| {
        mapping.insert_all(ids, kept);
        body.ops().for_each(|op| _ = builder.import(op, &mut mapping));
    });
    Func::build(
        &mut builder,
        "main",
        Type::function(&types, &body.yielded().types()),
        None,
        region,
    );
    module
}
