//! One pass over a module, which builds its successor.
//!
//! Ops are visited after those that dominate them, so their operands are converted already. An op
//! that no rule claims is copied. Blocks that nothing leads to are dropped.

use std::cell::OnceCell;
use std::ops::{Deref, DerefMut};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::routes::Link;
use super::{Failure, Folds, Lowered, Step, TypeConverter};
use crate::{
    Attr, Block, BlockId, Builder, Diagnostic, Id, IdMap, Module, Op, OpDef, OpId, OpState, Region,
    RegionId, Traits, Type, Types, Uses, Value, ValueId, ValueList, Values,
};

/// What a pattern builds with. It dereferences to a builder in the new module, whereas the views
/// that it takes are of the old one.
pub struct Sweep<'s> {
    builder: Builder<'s>,
    source: &'s Module,
    rules: &'s Rules,
    values: IdMap<ValueId, Option<ValueId>>,
    blocks: IdMap<BlockId, Option<BlockId>>,
    types: HashMap<Type, Type>,
    uses: OnceCell<Uses>,
    /// The blocks of the region under construction, in their final order.
    placed: Vec<BlockId>,
    /// Collects the ops that go first in the enclosing isolated op.
    prologue: BlockId,
    /// The body of the enclosing symbol table, and the op that it is converted from.
    table: (BlockId, Op<'s>),
    declared: HashSet<(BlockId, String)>,
    author: Option<Step>,
    authors: Authors,
}

pub(super) struct Rules {
    pub types: Option<&'static TypeConverter>,
    pub by_kind: HashMap<&'static OpDef, SmallVec<[Rule; 1]>>,
}

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Fold(&'static Folds),
    Convert(Link),
    /// The op belongs to a conversion of a later sweep.
    Wait(Link),
}

/// Which step built which ops.
#[derive(Default)]
pub(super) struct Authors {
    /// Runs of ops in order of creation: where each ends, and who built it.
    runs: Vec<(usize, Option<Step>)>,
    pub retyped_kept_ops: bool,
}

impl<'s> Sweep<'s> {
    pub(super) fn run(
        source: &Module,
        rules: &Rules,
    ) -> Result<(Module, Authors), Box<Diagnostic>> {
        let mut module = source.successor();
        let builder = Builder::at_top(&mut module);
        let mut sweep = Sweep {
            prologue: builder.block,
            table: (builder.block, source.root()),
            builder,
            source,
            rules,
            values: IdMap::default(),
            blocks: IdMap::default(),
            types: HashMap::default(),
            uses: OnceCell::new(),
            placed: Vec::new(),
            declared: HashSet::default(),
            author: None,
            authors: Authors::default(),
        };
        source.body().ops().try_for_each(|op| sweep.visit(op))?;
        let authors = sweep.authors;
        Ok((module, authors))
    }

    /// What a value has become.
    #[inline]
    pub fn get(&self, value: Value<'_>) -> ValueId {
        self.values[value.id].expect("a definition is converted before its uses")
    }

    pub fn get_all(&self, values: ValueList<'_>) -> Values {
        values.iter().map(|value| self.get(value)).collect()
    }

    /// What a block that is branched to has become.
    pub fn target(&self, block: Block<'_>) -> BlockId {
        self.blocks[block.id].expect("a region's blocks exist before its ops")
    }

    #[inline]
    pub fn convert(&mut self, ty: Type) -> Lowered<Type> {
        let Some(TypeConverter(convert)) = self.rules.types else { return Ok(ty) };
        if let Some(&known) = self.types.get(&ty) {
            return Ok(known);
        }
        let converted = convert(ty)?;
        self.types.insert(ty, converted);
        Ok(converted)
    }

    pub fn convert_all(&mut self, types: &[Type]) -> Lowered<Types> {
        types.iter().map(|&ty| self.convert(ty)).collect()
    }

    /// The uses of the old module's values.
    pub fn uses(&self) -> &Uses {
        self.uses.get_or_init(|| Uses::of(self.source.root()))
    }

    /// Places a block from `new_block` after the current one, and goes on building in it.
    pub fn enter(&mut self, block: BlockId) {
        self.placed.push(block);
        self.builder.block = block;
    }

    /// Converts all of a block but its terminator right here, and returns that one's operands.
    pub fn inline_block(&mut self, block: Block<'_>, arguments: &[ValueId]) -> Lowered<Values> {
        self.bind(block.arguments(), arguments);
        block.body().try_for_each(|op| self.visit(op)).map_err(Failure::Located)?;
        Ok(self.get_all(block.yielded()))
    }

    /// Converts a region without arguments right here. `leave` may replace a terminator, given its
    /// operands, and returns whether it did.
    pub fn inline_region(
        &mut self,
        region: Region<'_>,
        mut leave: impl FnMut(Op<'_>, &[ValueId], &mut Self) -> bool,
    ) -> Lowered<()> {
        let order = region.reachable_blocks();
        self.blocks[order[0]] = Some(self.builder.block);
        for &block in &order[1..] {
            self.open(region.module.block(block))?;
        }
        // Blocks are converted in dominance order, but keep their order in the text.
        let (start, mut spans) = (self.placed.len(), HashMap::default());
        for &id in &order {
            let (block, first) = (region.module.block(id), self.placed.len() - start);
            if id != order[0] {
                self.enter(self.target(block));
            }
            block.body().try_for_each(|op| self.visit(op)).map_err(Failure::Located)?;
            if let Some(last) = block.terminator()
                && !leave(last, &self.get_all(last.operands()), self)
            {
                self.visit(last).map_err(Failure::Located)?;
            }
            spans.insert(id, first..self.placed.len() - start);
        }
        let converted = self.placed.split_off(start);
        for span in region.blocks().filter_map(|block| spans.remove(&block.id)) {
            self.placed.extend_from_slice(&converted[span]);
        }
        Ok(())
    }

    /// Converts a region into a new one, for an op that the caller creates next.
    pub fn convert_region(&mut self, region: Region<'_>) -> Lowered<RegionId> {
        let converted = self.new_region();
        let Some(owner) = region.parent().filter(|_| !region.is_empty()) else {
            return Ok(converted);
        };
        let entry = self.open(region.entry())?;
        let outer = (self.builder.block, self.prologue, self.table);
        let outer_blocks = std::mem::take(&mut self.placed);
        if owner.has(Traits::ISOLATED) {
            self.prologue = self.new_block(&[]);
        }
        if owner.has(Traits::SYMBOL_TABLE) {
            self.table = (entry, self.source.op(owner.id));
        }
        self.enter(entry);
        self.inline_region(region, |_, _, _| false)?;
        if owner.has(Traits::ISOLATED) {
            let (prologue, body) = (self.prologue, self.take_ops(entry));
            self.take_ops(prologue).into_iter().chain(body).for_each(|op| self.append(entry, op));
        }
        for block in std::mem::replace(&mut self.placed, outer_blocks) {
            self.append_block(converted, block);
        }
        (self.builder.block, self.prologue, self.table) = outer;
        Ok(converted)
    }

    /// Builds ops that run once, when the enclosing function is entered. They can use no value
    /// from elsewhere.
    pub fn at_entry<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.within(self.prologue, build)
    }

    /// Builds the symbol `name` in the enclosing module, unless that has or gets it anyway.
    pub fn declare(&mut self, name: &str, build: impl FnOnce(&mut Self)) {
        if self.is_free(name) {
            self.declared.insert((self.table.0, name.into()));
            self.within(self.table.0, build);
        }
    }

    /// A symbol name that the enclosing module does not use yet, to [`Self::declare`] next.
    pub fn fresh_symbol(&self, stem: &str) -> String {
        let mut names = (self.declared.len()..).map(|number| format!("{stem}{number}"));
        names.find(|name| self.is_free(name)).expect("a module has finitely many symbols")
    }

    fn is_free(&self, name: &str) -> bool {
        let (body, table) = self.table;
        self.source.symbol_in(table.id, name).is_none()
            && !self.declared.contains(&(body, name.into()))
    }

    fn within<T>(&mut self, block: BlockId, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.builder.block, block);
        let built = build(self);
        self.builder.block = outer;
        built
    }

    fn open(&mut self, block: Block<'_>) -> Lowered<BlockId> {
        let types = self.convert_all(&block.arguments().types())?;
        let converted = self.new_block(&types);
        self.blocks[block.id] = Some(converted);
        self.bind(block.arguments(), &self.arguments(converted));
        Ok(converted)
    }

    fn bind(&mut self, old: ValueList<'_>, new: &[ValueId]) {
        for (&old, &new) in old.ids.iter().zip(new) {
            self.values[old] = Some(new);
        }
    }

    fn visit(&mut self, op: Op<'_>) -> Result<(), Box<Diagnostic>> {
        let outer = (self.author, std::mem::replace(&mut self.builder.location, op.location()));
        let results = self.replace(op).map_err(|failure| match failure {
            Failure::Located(error) => error,
            Failure::Unsupported(reason) => {
                let error = op.error("lower.unsupported", format!("{}: {reason}", op.name()));
                self.author.iter().fold(error, |it, step| it.note(format!("in {step}"))).into()
            }
        })?;
        self.bind(op.results(), &results);
        self.builder.location = outer.1;
        self.hand_over(outer.0)
    }

    fn replace(&mut self, op: Op<'_>) -> Lowered<Values> {
        let operands = self.get_all(op.operands());
        for &rule in self.rules.by_kind.get(op.def()).into_iter().flatten() {
            match rule {
                Rule::Fold(folds) if op.results().len() == 1 => {
                    self.hand_over(Some(Step::Fold(folds))).map_err(Failure::Located)?;
                    if let Some(value) = (folds.fold)(op, &operands, self) {
                        return self.checked(op, smallvec::smallvec![value]);
                    }
                }
                Rule::Convert(link) if link.applies_to(op) => {
                    self.hand_over(Some(Step::Convert(link.conversion)))
                        .map_err(Failure::Located)?;
                    let results = (link.pattern.convert)(op, &operands, self)?;
                    return self.checked(op, results);
                }
                Rule::Wait(link) if link.applies_to(op) => break,
                _ => {}
            }
        }
        self.hand_over(None).map_err(Failure::Located)?;
        self.keep(op, &operands)
    }

    fn checked(&mut self, op: Op<'_>, results: Values) -> Lowered<Values> {
        let (found, expected) = (self.types(&results), self.convert_all(&op.results().types())?);
        match found == expected {
            true => Ok(results),
            false => Err(format!("its results became {found:?} instead of {expected:?}").into()),
        }
    }

    fn keep(&mut self, op: Op<'_>, operands: &[ValueId]) -> Lowered<Values> {
        let mut state = OpState::like(op, operands);
        if self.rules.types.is_some() {
            self.retype(op, &mut state)?;
        }
        state.successors = op.successors().map(|block| self.target(block)).collect();
        for region in op.regions() {
            state.regions.push(self.convert_region(region)?);
        }
        let copy = self.create(state);
        Ok(self.results(copy))
    }

    /// Converts the result types and the signatures of an op that stays.
    fn retype(&mut self, op: Op<'_>, state: &mut OpState) -> Lowered<()> {
        let results = self.convert_all(&op.results().types())?;
        for attr in &mut state.attrs {
            if let Attr::Type(ty) = &mut attr.value
                && let Some((inputs, outputs)) = ty.signature()
            {
                *ty = Type::function(&self.convert_all(inputs)?, &self.convert_all(outputs)?);
            }
        }
        self.authors.retyped_kept_ops |= results != op.results().types()
            || self.types(&state.operands) != op.operands().types()
            || state.attrs != op.attrs();
        state.results = Some(results);
        Ok(())
    }

    /// Holds the current step to its declaration for the ops built since the last call.
    fn hand_over(&mut self, next: Option<Step>) -> Result<(), Box<Diagnostic>> {
        let author = std::mem::replace(&mut self.author, next);
        let (start, end) = (self.authors.runs.last().map_or(0, |run| run.0), self.ops_created());
        if start == end {
            return Ok(());
        }
        self.authors.runs.push((end, author));
        let Some(step) = author else { return Ok(()) };
        let mut built = (start..end).map(|index| self.op(OpId::new(index)));
        match built.find(|op| !step.produces().iter().any(|ops| ops.contains(op.def()))) {
            None => Ok(()),
            Some(op) => {
                let message = format!("{step} produced {}, which it does not declare", op.name());
                Err(op.error("lower.undeclared", message).into())
            }
        }
    }
}

impl Rules {
    /// Whether the sweep might change this op.
    pub fn concern(&self, op: Op<'_>) -> bool {
        self.by_kind.get(op.def()).into_iter().flatten().any(|rule| match rule {
            Rule::Fold(_) => true,
            Rule::Convert(link) => link.applies_to(op),
            Rule::Wait(_) => false,
        })
    }
}

impl Authors {
    /// `None` for an op that was copied.
    pub fn of(&self, op: OpId) -> Option<Step> {
        self.runs.get(self.runs.partition_point(|run| run.0 <= op.index()))?.1
    }
}

impl<'s> Deref for Sweep<'s> {
    type Target = Builder<'s>;

    fn deref(&self) -> &Builder<'s> {
        &self.builder
    }
}

impl DerefMut for Sweep<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}
