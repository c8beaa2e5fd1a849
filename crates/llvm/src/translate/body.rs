//! Writes a function's blocks and terminators. Block arguments become phis.
//!
//! Blocks that the entry does not reach are left out. A phi cannot tell two edges from one block
//! apart, so each such edge gets a block of its own.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use downhaul_dialects::llvm::{
    self, Br, CondBr, IndirectBr, Invoke, Resume, Return, Switch, Unreachable,
};
use downhaul_ir::text::separated;
use downhaul_ir::{Block, Op, Region, ValueList};

use super::instruction::{is_instruction, numbered_result};
use super::spelling::Ty;
use super::{Unit, untranslatable};
use crate::Error;

struct Edge<'m> {
    target: Block<'m>,
    values: ValueList<'m>,
    /// The edge's position in its terminator, if it needs its own block.
    detour: Option<usize>,
}

#[derive(Clone, Copy)]
pub enum Label {
    Number(u32),
    /// A block that other functions and globals can name.
    Tag(i64),
}

impl Default for Label {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Tag(tag) => write!(f, "tag.{tag}"),
        }
    }
}

/// A block, and which of its detours is meant, if any.
#[derive(Clone, Copy)]
struct Place(Label, Option<usize>);

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(block, None) => block.fmt(f),
            Self(block, Some(detour)) => write!(f, "edge.{block}.{detour}"),
        }
    }
}

impl<'m> Unit<'_, 'm> {
    pub(super) fn body(&mut self, region: Region<'m>) -> Result<(), Error> {
        let blocks = reachable(region);
        self.number(&blocks);
        let exits: Vec<Vec<Edge>> = blocks.iter().map(|&block| edges(block)).collect();
        let mut entries: HashMap<Block, Vec<(Place, ValueList)>> = HashMap::new();
        for (block, edges) in blocks.iter().zip(&exits) {
            for edge in edges.iter().filter(|edge| !edge.values.is_empty()) {
                let from = Place(self.labels[block.id], edge.detour);
                entries.entry(edge.target).or_default().push((from, edge.values));
            }
        }
        self.put(" {\n");
        for (&block, edges) in blocks.iter().zip(&exits) {
            let label = self.labels[block.id];
            writeln!(self, "{label}:");
            entries.get(&block).into_iter().for_each(|entries| self.phis(block, entries));
            block
                .body()
                .filter(|&op| is_instruction(op))
                .try_for_each(|op| self.instruction(op))?;
            self.terminator(block.terminator().expect("a verified block"), label, edges)?;
            for edge in edges.iter().filter(|edge| edge.detour.is_some()) {
                let target = self.labels[edge.target.id];
                writeln!(self, "{}:\n  br label %{target}", Place(label, edge.detour));
            }
        }
        // Something may hold the address of a block that nothing leads to.
        let reached: HashSet<Block> = blocks.into_iter().collect();
        for tag in region.blocks().filter(|block| !reached.contains(block)).filter_map(llvm::tag_of)
        {
            writeln!(self, "{}:\n  unreachable", Label::Tag(tag));
        }
        self.put("}\n");
        Ok(())
    }

    /// LLVM wants the numbers to count up through the text. The entry's arguments come first.
    fn number(&mut self, blocks: &[Block<'m>]) {
        let mut numbers = 0..;
        let mut next = || numbers.next().expect("the range has no end");
        blocks[0].arguments().ids.iter().for_each(|&id| self.values[id] = next());
        for (index, block) in blocks.iter().enumerate() {
            self.labels[block.id] =
                llvm::tag_of(*block).map_or_else(|| Label::Number(next()), Label::Tag);
            let phis = if index == 0 { &[] } else { block.arguments().ids };
            let results = block.ops().filter(|&op| is_instruction(op)).filter_map(numbered_result);
            phis.iter()
                .copied()
                .chain(results.map(|it| it.id))
                .for_each(|id| self.values[id] = next());
        }
    }

    fn phis(&mut self, block: Block<'m>, entries: &[(Place, ValueList<'m>)]) {
        for (position, argument) in block.arguments().iter().enumerate() {
            let number = self.values[argument.id];
            write!(self, "  %{number} = phi {} ", Ty(argument.ty()));
            for (index, (from, values)) in entries.iter().enumerate() {
                self.put(if index == 0 { "[" } else { ", [" });
                self.operand(values.at(position));
                write!(self, ", %{from}]");
            }
            self.put("\n");
        }
    }

    fn terminator(&mut self, op: Op<'m>, from: Label, edges: &[Edge<'m>]) -> Result<(), Error> {
        let label = |edge: &Edge| match edge.detour {
            Some(_) => Place(from, edge.detour),
            None => Place(self.labels[edge.target.id], None),
        };
        let to: Vec<Place> = edges.iter().map(label).collect();
        if op.is::<Br>() {
            write!(self, "  br label %{}", to[0]);
        } else if let Some(branch) = op.get::<CondBr>() {
            self.put("  br ");
            self.typed(branch.condition());
            write!(self, ", label %{}, label %{}", to[0], to[1]);
            if let [taken, other] = branch.branch_weights() {
                write!(self, ", !prof !{{!\"branch_weights\", i32 {taken}, i32 {other}}}");
            }
        } else if let Some(switch) = op.get::<Switch>() {
            self.put("  switch ");
            self.typed(switch.value());
            write!(self, ", label %{} [", to[0]);
            for ((value, _), to) in switch.cases().zip(&to[1..]) {
                write!(self, "\n    {} {value}, label %{to}", Ty(switch.value().ty()));
            }
            self.put("]");
        } else if let Some(exit) = op.get::<Return>() {
            self.put("  ret ");
            match exit.arg() {
                Some(value) => self.typed(value),
                None => self.put("void"),
            }
        } else if op.is::<Invoke>() {
            self.begin(op);
            self.call("invoke", op);
            write!(self, " to label %{} unwind label %{}", to[0], to[1]);
        } else if op.is::<Resume>() {
            self.put("  resume ");
            self.typed(op.operand(0));
        } else if op.is::<IndirectBr>() {
            self.put("  indirectbr ");
            self.typed(op.operand(0));
            write!(self, ", [{}]", separated(to.iter().map(|to| format!("label %{to}"))));
        } else if op.is::<Unreachable>() {
            self.put("  unreachable");
        } else {
            return Err(untranslatable(op));
        }
        self.put("\n");
        Ok(())
    }
}

/// In the region's order.
fn reachable(region: Region<'_>) -> Vec<Block<'_>> {
    let (mut seen, mut pending) = (HashSet::from([region.entry()]), vec![region.entry()]);
    while let Some(block) = pending.pop() {
        let successors = block.terminator().into_iter().flat_map(Op::successors);
        pending.extend(successors.filter(|&to| seen.insert(to)));
    }
    region.blocks().filter(|block| seen.contains(block)).collect()
}

/// In the order of the terminator's successors.
fn edges(block: Block<'_>) -> Vec<Edge<'_>> {
    let Some(op) = block.terminator() else { return Vec::new() };
    let targets = if let Some(it) = op.get::<Br>() {
        vec![(it.dest(), it.destOperands())]
    } else if let Some(it) = op.get::<CondBr>() {
        vec![(it.trueDest(), it.trueDestOperands()), (it.falseDest(), it.falseDestOperands())]
    } else if let Some(it) = op.get::<Switch>() {
        let default = (it.defaultDestination(), it.defaultOperands());
        [default].into_iter().chain(it.cases().map(|(_, target)| target)).collect()
    } else if let Some(it) = op.get::<Invoke>() {
        vec![(it.normalDest(), it.normalDestOperands()), (it.unwindDest(), it.unwindDestOperands())]
    } else {
        op.get().into_iter().flat_map(IndirectBr::edges).collect()
    };
    let mut seen = HashSet::new();
    let edges = targets.into_iter().enumerate().map(|(index, (target, values))| {
        // The edges from an `indirectbr` to one block pass the same values.
        let differs = !values.is_empty() && !seen.insert(target) && !op.is::<IndirectBr>();
        let detour = differs.then_some(index);
        Edge { target, values, detour }
    });
    edges.collect()
}
