//! The steps of a placed function. Each has its memory from a dispatch, its dataflow from the
//! launch that the dispatch came from, and its source ops from the classified module.

use std::collections::{BTreeSet, VecDeque};

use downhaul_dialects::downhaul::{Core, Dispatch, Launch, SOURCES};
use downhaul_dialects::{routine, scf, stablehlo as hlo};
use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::text::Form;
use downhaul_ir::{Diagnostic, Id, Module, Op, OpId, Traits, Value};
use downhaul_runtime::{EXCHANGE, Routine};
use foldhash::{HashMap, HashSet};

use super::{Edge, Row, Source, purpose, traffic};
use crate::analysis::{entry_of, holder};
use crate::routines;

/// How much of a source op's text is kept. A constant's may run to gigabytes.
const MOST_CHARACTERS: usize = 200;

pub struct Steps<'m> {
    pub all: Vec<Step<'m>>,
    classified: &'m Module,
}

pub struct Step<'m> {
    pub dispatch: Dispatch<'m>,
    /// `None` for a copy that placement has added.
    pub launch: Option<Launch<'m>>,
    pub routine: Option<Routine>,
}

impl<'m> Steps<'m> {
    pub fn of(classified: &'m Module, fused: &'m Module, placed: &'m Module) -> Self {
        let mut launches: HashMap<_, VecDeque<Launch<'m>>> = HashMap::default();
        entry_of(fused).walk(&mut |op| {
            if let Some(launch) = op.get::<Launch>() {
                launches
                    .entry((op.location(), launch.routine(), launch.kernel()))
                    .or_default()
                    .push_back(launch);
            }
        });
        let steps = dispatches(placed).into_iter().map(|dispatch| {
            let alike =
                launches.get_mut(&(dispatch.location(), dispatch.routine(), dispatch.kernel()));
            let routine = routines::called_by(*dispatch);
            Step { dispatch, launch: alike.and_then(VecDeque::pop_front), routine }
        });
        Self { all: steps.collect(), classified }
    }

    /// A number for each step, equal for those that run the same code in the same kind of place.
    pub fn kinds(&self) -> Vec<usize> {
        let mut numbers = HashMap::default();
        let kinds = self.all.iter().enumerate().map(|(position, step)| {
            let key = (step.dispatch.routine(), step.dispatch.kernel(), step.within());
            *numbers.entry(key).or_insert(position)
        });
        kinds.collect()
    }

    /// Describes each list of equal steps.
    pub fn rows(&self, folded: Vec<Vec<usize>>) -> Vec<Row> {
        let mut writers = HashMap::default();
        for (row, steps) in folded.iter().enumerate() {
            for step in steps.iter().map(|&step| &self.all[step]) {
                let results = step.launch.into_iter().flat_map(|launch| launch.outputs());
                let written =
                    results.enumerate().map(|(at, result)| (result.id, (row, step.writer(at))));
                writers.extend(written);
            }
        }
        let row = |steps: Vec<usize>| {
            let operands = steps.iter().flat_map(|&step| self.all[step].operands());
            let reads = operands.flat_map(|(operand, reader)| {
                let known =
                    origins(operand).into_iter().filter_map(|origin| writers.get(&origin.id));
                known.map(move |&(from, writer)| Edge { from, is_transfer: writer != reader })
            });
            let reads = Vec::from_iter(BTreeSet::from_iter(reads));
            let first = &self.all[steps[0]];
            let ops = self.source_ops(first);
            Row {
                steps,
                name: first.name(&ops),
                kernel: first.dispatch.kernel().map(String::from),
                cores: first.cores().into_iter().map(Core::keyword).collect(),
                within: first.within(),
                bytes: traffic::bytes(first),
                operations: traffic::operations(first),
                is_open: !first.dispatch.sizes().is_empty(),
                reads,
                sources: sources(ops),
                ir: first.ir(),
            }
        };
        folded.into_iter().map(row).collect()
    }

    fn source_ops(&self, step: &Step<'m>) -> Vec<Op<'m>> {
        let listed = step.launch.and_then(|launch| launch.attr(SOURCES)).and_then(I64s::read);
        let mut ops: Vec<Op<'m>> = match listed {
            Some(numbers) => numbers
                .iter()
                .map(|&number| self.classified.op(OpId::new(number as usize)))
                .collect(),
            None => step.launch.into_iter().map(|launch| *launch).collect(),
        };
        ops.sort_by_key(|op| op.location().offset);
        ops
    }
}

fn sources(mut ops: Vec<Op<'_>>) -> Vec<Source> {
    ops.dedup_by(|a, b| a.location().offset.is_some() && a.location() == b.location());
    ops.into_iter().map(source).collect()
}

pub fn dispatches(placed: &Module) -> Vec<Dispatch<'_>> {
    let mut all = Vec::new();
    entry_of(placed).walk(&mut |op| all.extend(op.get::<Dispatch>()));
    all
}

impl<'m> Step<'m> {
    /// The core of the library routine, if there is one.
    fn library_core(&self) -> Option<Core> {
        let is_cube = |routine: &Routine| {
            matches!(routine, Routine::Pack(_)) || !routine.contractions().is_empty()
        };
        self.routine
            .as_ref()
            .map(|routine| if is_cube(routine) { Core::Cube } else { Core::Vector })
    }

    fn cores(&self) -> Vec<Core> {
        let kernel = self.dispatch.kernel().map(|_| Core::Vector);
        let second = matches!(self.routine, Some(Routine::Pipeline(_))).then_some(Core::Cube);
        let mut cores = Vec::from_iter([self.library_core(), kernel, second].into_iter().flatten());
        cores.dedup();
        cores
    }

    /// How many of its results the routine writes. They come before the kernel's.
    pub fn library_results(&self) -> usize {
        self.dispatch.outputs().len()
    }

    fn writer(&self, result: usize) -> Core {
        self.library_core().filter(|_| result < self.library_results()).unwrap_or(Core::Vector)
    }

    /// Each operand, with the core that reads it.
    fn operands(&self) -> Vec<(Value<'m>, Core)> {
        let Some(launch) = self.launch else { return Vec::new() };
        let inputs = launch
            .inputs()
            .iter()
            .chain(launch.starts())
            .map(|input| (input, self.library_core().unwrap_or_default()));
        inputs.chain(launch.arguments().iter().map(|argument| (argument, Core::Vector))).collect()
    }

    fn within(&self) -> Vec<&'static str> {
        let around = self.dispatch.ancestors().filter(|op| op.def().dialect() == "scf");
        let mut kinds: Vec<_> =
            around.map(|op| if op.is::<scf::While>() { "loop" } else { "branch" }).collect();
        kinds.reverse();
        kinds
    }

    /// `ops` are those that it computes.
    fn name(&self, ops: &[Op<'_>]) -> String {
        let kernel = self.dispatch.kernel().map(|_| self.kernel_name(ops));
        let routine = self.dispatch.routine().and_then(|name| self.dispatch.symbol(name));
        let first = routine.and_then(|op| {
            op.get().map(routine::Contract::contraction).or(op.get().map(routine::Pipeline::first))
        });
        let product = |name: &str| format!("{name} {}", first.map(sizes_of).unwrap_or_default());
        let mut parts = match &self.routine {
            None => Vec::new(),
            Some(Routine::Contract(_)) => vec![product("dot")],
            Some(Routine::ContractPacked(_)) => vec![product("packed dot")],
            Some(Routine::Pipeline(_)) => vec![product("dot"), "dot".into()],
            Some(Routine::Custom(call)) if call.target == EXCHANGE => vec!["exchange".into()],
            Some(Routine::Custom(call)) => vec![format!("call @{}", call.target)],
            Some(other) => vec![other.name().into()],
        };
        parts.splice(parts.len().min(1)..parts.len().min(1), kernel);
        parts.join(" + ")
    }

    /// A kernel on its own also gets the shape of its first result.
    fn kernel_name(&self, ops: &[Op<'_>]) -> String {
        let is_own = |op: &Op<'_>| self.routine.is_none() || !op.has(Traits::CONTRACTION);
        let is_written = |op: &Op<'_>| !op.is::<Launch>();
        let words = purpose::describe(&Vec::from_iter(
            ops.iter().copied().filter(is_own).filter(is_written),
        ));
        let result = self.launch.and_then(|launch| launch.outputs().first());
        let shape = result.filter(|_| self.routine.is_none()).map_or(&[][..], Value::shape);
        let sizes = shape.iter().map(|&size| if size < 0 { "?".into() } else { size.to_string() });
        format!("{words} {}", Vec::from_iter(sizes).join("x")).trim_end().into()
    }

    fn ir(&self) -> String {
        let names = [self.dispatch.routine(), self.dispatch.kernel()].into_iter().flatten();
        let symbols = names.filter_map(|name| self.dispatch.symbol(name));
        Vec::from_iter(symbols.map(|symbol| symbol.to_text(Form::Custom)))
            .join("\n")
            .replace(">], ", ">],\n  ")
    }
}

/// Rows, depth and columns, after the batches if there are several.
fn sizes_of(dot: &routine::Contraction) -> String {
    let [batches, rows, depth, columns] =
        [&dot.batch, &dot.rows, &dot.depth, &dot.columns].map(routine::trips);
    let batches = if batches == 1 { String::new() } else { format!("{batches} of ") };
    format!("{batches}{rows}x{depth}x{columns}")
}

/// The values that `value` may be, seen through control flow.
fn origins(value: Value<'_>) -> Vec<Value<'_>> {
    let (mut pending, mut seen, mut found) = (vec![value], HashSet::default(), Vec::new());
    while let Some(value) = pending.pop().map(holder) {
        let position = value.position();
        match value.op().or_else(|| value.block()?.parent()) {
            _ if !seen.insert(value.id) => {}
            Some(op) if op.is::<hlo::While>() => {
                pending.extend([op.operand(position), op.region(1).entry().yielded().at(position)]);
            }
            Some(op) if op.is::<hlo::If>() || op.is::<hlo::Case>() => {
                pending.extend(op.regions().map(|region| region.entry().yielded().at(position)));
            }
            _ => found.push(value),
        }
    }
    found
}

/// What stands at an op's location, which need not be the op that it has become.
pub fn source(op: Op<'_>) -> Source {
    let (file, offset) = (op.module.source(), op.location().offset.map(|offset| offset as usize));
    let rest = offset.and_then(|offset| file.text().get(offset..)).unwrap_or(op.name());
    let text: String = rest.chars().take_while(|c| !c.is_control()).take(MOST_CHARACTERS).collect();
    let in_name = |c: &char| c.is_ascii_alphanumeric() || "_.".contains(*c);
    Source {
        op: text.trim_start_matches('"').chars().take_while(in_name).collect(),
        is_movement: op.has(Traits::MOVEMENT),
        line: offset.map(|offset| file.line_and_column(offset).0),
        text,
        origin: op.module.locate(Diagnostic::error("", ""), op.location()).notes.pop(),
    }
}
