//! The blocks of a function, in an order in which every loop is one stretch of them.
//!
//! Structured control flow is lowered in such an order, so this only checks it. Each edge of a
//! conditional branch gets a block of its own, where the allocator can put moves, and a `switch`
//! becomes a chain of tests. Labels count up through the order, and so can be compared.

use std::cmp::Reverse;

use downhaul_dialects::llvm::{Br, Call, CondBr, Func, Switch};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{Block, Id, IdVec, Op, Value, ValueList, id_type};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use crate::{Refusal, refuse};

id_type!(pub Label);

pub struct Flow {
    pub places: IdVec<Label, Place>,
}

#[derive(Default)]
pub struct Place {
    /// After a test, the first is taken if it holds.
    pub successors: SmallVec<[Label; 2]>,
    /// In their order, so that a loop is entered from the first.
    pub predecessors: SmallVec<[Label; 2]>,
    /// The header of the innermost loop that holds this block, which may be itself.
    pub header: Option<Label>,
    /// If this is a header, the last block of its loop.
    pub last: Option<Label>,
    /// How many loops hold it.
    pub depth: u32,
    /// Whether it hardly ever runs.
    pub is_cold: bool,
}

/// What a block is to hold.
#[derive(Clone, Copy)]
pub enum Task<'m> {
    Body(Block<'m>),
    /// Tests whether the value is this number.
    Case(Value<'m>, i64),
    /// Passes these values on.
    Edge(ValueList<'m>),
}

#[derive(Clone, Copy)]
enum Target<'m> {
    Label(Label),
    Block(Block<'m>),
}

type Draft<'m> = (Task<'m>, SmallVec<[Target<'m>; 2]>);

impl Flow {
    pub fn of(function: Func<'_>) -> Result<(Self, IdVec<Label, Task<'_>>), Refusal> {
        let unstructured = || refuse(*function, "its control flow is not structured");
        let (drafts, labels) = draft(function);
        let (mut places, mut tasks) = (IdVec::<Label, Place>::default(), IdVec::default());
        for (task, targets) in drafts {
            let resolve = |target| match target {
                Target::Label(label) => Ok(label),
                Target::Block(block) => labels.get(&block).copied().ok_or_else(unstructured),
            };
            let successors = targets.into_iter().map(resolve).collect::<Result<_, _>>()?;
            places.push(Place { successors, is_cold: is_cold(task), ..Place::default() });
            tasks.push(task);
        }
        for from in places.ids() {
            for to in places[from].successors.clone() {
                places[to].predecessors.push(from);
                if to <= from {
                    places[to].last = Some(from);
                }
                if matches!(tasks[from], Task::Edge(_)) && places[to].is_cold {
                    places[from].is_cold = true;
                }
            }
        }
        let mut flow = Self { places };
        flow.nest_loops().ok_or_else(unstructured)?;
        Ok((flow, tasks))
    }

    /// Fails unless the loops nest, and each is entered by a single edge, at its header.
    fn nest_loops(&mut self) -> Option<()> {
        let mut open: Vec<(Label, Label)> = Vec::new();
        for label in self.places.ids() {
            while open.pop_if(|&mut (_, last)| last < label).is_some() {}
            let place = &mut self.places[label];
            if let Some(&(header, last)) = open.last() {
                (place.predecessors[0] >= header && place.last <= Some(last)).then_some(())?;
            }
            if let Some(last) = place.last {
                (place.predecessors[1] >= label).then_some(())?;
                open.push((label, last));
            }
            (place.header, place.depth) = (open.last().map(|open| open.0), open.len() as u32);
        }
        Some(())
    }

    pub fn entry() -> Label {
        Label::new(0)
    }

    /// The headers of the loops around a block, innermost first.
    pub fn loops_around(&self, label: Label) -> impl Iterator<Item = Label> {
        let outer = |&header: &Label| self.places[self.preheader(header)].header;
        std::iter::successors(self.places[label].header, outer)
    }

    /// The block that leads into a loop, and nowhere else.
    pub fn preheader(&self, header: Label) -> Label {
        self.places[header].predecessors[0]
    }

    pub fn last_of(&self, header: Label) -> Label {
        self.places[header].last.expect("it is a header")
    }

    pub fn blocks_of(&self, header: Label) -> impl Iterator<Item = Label> + use<> {
        (header.index()..=self.last_of(header).index()).map(Label::new)
    }
}

/// Leaves out the blocks that no earlier one leads to.
fn draft(function: Func<'_>) -> (Vec<Draft<'_>>, HashMap<Block<'_>, Label>) {
    let positions: HashMap<Block, usize> = function.body().blocks().zip(0..).collect();
    let mut reached = HashSet::from_iter([function.body().entry()]);
    let (mut drafts, mut labels) = (Vec::<Draft>::new(), HashMap::default());
    let edge = |(to, values)| (Task::Edge(values), [Target::Block(to)].into_iter().collect());
    for block in function.body().blocks() {
        let Some(exit) = block.terminator().filter(|_| reached.contains(&block)) else { continue };
        reached.extend(exit.successors());
        labels.insert(block, Label::new(drafts.len()));
        let after = |drafts: &[Draft], steps: &[usize]| {
            steps.iter().map(|step| Target::Label(Label::new(drafts.len() + step))).collect()
        };
        if let Some(branch) = exit.get::<CondBr>() {
            let mut edges = [
                (branch.trueDest(), branch.trueDestOperands()),
                (branch.falseDest(), branch.falseDestOperands()),
            ];
            // An edge back comes first, to be part of its loop, and the shortest one forward last.
            let rank = |to: Block| (positions[&to] > positions[&block], Reverse(positions[&to]));
            let mut steps = [1, 2];
            if rank(edges[1].0) < rank(edges[0].0) {
                edges.reverse();
                steps.reverse();
            }
            drafts.push((Task::Body(block), after(&drafts, &steps)));
            drafts.extend(edges.map(edge));
        } else if let Some(switch) = exit.get::<Switch>() {
            drafts.push((Task::Body(block), after(&drafts, &[1])));
            for (number, target) in switch.cases() {
                drafts.push((Task::Case(switch.value(), number as i64), after(&drafts, &[1, 2])));
                drafts.push(edge(target));
            }
            drafts.push(edge((switch.defaultDestination(), switch.defaultOperands())));
        } else {
            let target = exit.get::<Br>().map(|jump| Target::Block(jump.dest()));
            drafts.push((Task::Body(block), target.into_iter().collect()));
        }
    }
    (drafts, labels)
}

/// An early return is a failure.
fn is_cold(task: Task<'_>) -> bool {
    let Task::Body(block) = task else { return false };
    let calls_cold = |op: Op<'_>| {
        let hints = op.get().and_then(Call::function).map_or(&[][..], Func::passthrough);
        hints.iter().any(|hint| Str::read(hint) == Some("cold"))
    };
    let is_last = block.region().and_then(|region| region.blocks().next_back()) == Some(block);
    let stops = block.terminator().is_some_and(|exit| exit.successors().len() == 0);
    (stops && !is_last) || block.ops().any(calls_cold)
}
