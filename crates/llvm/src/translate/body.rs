//! Writes a function's blocks and terminators. Block arguments become phis.
//!
//! Blocks that the entry does not reach are left out. A phi cannot tell two edges from one block
//! apart, so each such edge gets a block of its own.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use downhaul_dialects::llvm::{Br, CondBr, Return, Switch, Unreachable};
use downhaul_ir::{Block, Op, Region, ValueList};

use super::constant::is_constant;
use super::spelling::Ty;
use super::{Unit, untranslatable};
use crate::Error;

struct Edge<'m> {
    target: Block<'m>,
    values: ValueList<'m>,
    /// The edge's position in its terminator, if it needs its own block.
    detour: Option<usize>,
}

/// A block's number, and which of its detours is meant, if any.
#[derive(Clone, Copy)]
struct Label(u32, Option<usize>);

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(block, None) => write!(f, "{block}"),
            Self(block, Some(detour)) => write!(f, "edge.{block}.{detour}"),
        }
    }
}

impl<'m> Unit<'_, 'm> {
    pub(super) fn body(&mut self, region: Region<'m>) -> Result<(), Error> {
        let blocks = reachable(region);
        self.number(&blocks);
        let exits: Vec<Vec<Edge>> = blocks.iter().map(|&block| edges(block)).collect();
        let mut entries: HashMap<Block, Vec<(Label, ValueList)>> = HashMap::new();
        for (block, edges) in blocks.iter().zip(&exits) {
            for edge in edges.iter().filter(|edge| !edge.values.is_empty()) {
                let from = Label(self.labels[block.id], edge.detour);
                entries.entry(edge.target).or_default().push((from, edge.values));
            }
        }
        self.put(" {\n");
        for (&block, edges) in blocks.iter().zip(&exits) {
            let label = self.labels[block.id];
            writeln!(self, "{label}:");
            entries.get(&block).into_iter().for_each(|entries| self.phis(block, entries));
            block.body().filter(|&op| !is_constant(op)).try_for_each(|op| self.instruction(op))?;
            self.terminator(block.terminator().expect("a verified block"), label, edges)?;
            for edge in edges.iter().filter(|edge| edge.detour.is_some()) {
                let target = self.labels[edge.target.id];
                writeln!(self, "{}:\n  br label %{target}", Label(label, edge.detour));
            }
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
            self.labels[block.id] = next();
            let phis = if index == 0 { &[] } else { block.arguments().ids };
            let results =
                block.ops().filter(|&op| !is_constant(op)).flat_map(|op| op.results().ids);
            phis.iter().chain(results).for_each(|&id| self.values[id] = next());
        }
    }

    fn phis(&mut self, block: Block<'m>, entries: &[(Label, ValueList<'m>)]) {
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

    fn terminator(&mut self, op: Op<'m>, from: u32, edges: &[Edge<'m>]) -> Result<(), Error> {
        let label = |edge: &Edge| match edge.detour {
            Some(_) => Label(from, edge.detour),
            None => Label(self.labels[edge.target.id], None),
        };
        let to: Vec<Label> = edges.iter().map(label).collect();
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
    } else {
        Vec::new()
    };
    let mut seen = HashSet::new();
    let edges = targets.into_iter().enumerate().map(|(index, (target, values))| {
        let detour = (!values.is_empty() && !seen.insert(target)).then_some(index);
        Edge { target, values, detour }
    });
    edges.collect()
}
