//! Copies ops, with all that they contain, within a module or from one module to another.

use foldhash::HashMap;

use crate::{BlockId, Builder, Module, Op, OpId, OpState, Region, RegionId, ValueId, Values};

/// What each original value and block has become. Anything else stands for itself.
#[derive(Clone, Default)]
pub struct Mapping {
    values: HashMap<ValueId, ValueId>,
    blocks: HashMap<BlockId, BlockId>,
}

impl Mapping {
    pub fn insert(&mut self, original: ValueId, copy: ValueId) {
        self.values.insert(original, copy);
    }

    pub fn insert_all(&mut self, originals: &[ValueId], copies: &[ValueId]) {
        debug_assert_eq!(originals.len(), copies.len());
        self.values.extend(originals.iter().copied().zip(copies.iter().copied()));
    }

    pub fn contains(&self, original: ValueId) -> bool {
        self.values.contains_key(&original)
    }

    pub fn get(&self, original: ValueId) -> ValueId {
        self.values.get(&original).copied().unwrap_or(original)
    }

    pub fn get_all(&self, originals: &[ValueId]) -> Values {
        originals.iter().map(|&original| self.get(original)).collect()
    }
}

impl Builder<'_> {
    /// Appends a copy of an op of another module. `mapping` must cover the values that it uses.
    pub fn import(&mut self, op: Op<'_>, mapping: &mut Mapping) -> OpId {
        Copier { builder: self, source: Some(op.module), mapping }.op(op.id)
    }

    /// A copy of a region of another module.
    pub fn import_region(&mut self, region: Region<'_>, mapping: &mut Mapping) -> RegionId {
        Copier { builder: self, source: Some(region.module), mapping }.region(region.id)
    }

    /// Appends a copy of an op of this module.
    pub fn duplicate(&mut self, op: OpId, mapping: &mut Mapping) -> OpId {
        Copier { builder: self, source: None, mapping }.op(op)
    }

    /// A copy of a region of this module.
    pub fn duplicate_region(&mut self, region: RegionId, mapping: &mut Mapping) -> RegionId {
        Copier { builder: self, source: None, mapping }.region(region)
    }

    /// Appends a copy of a block's body, applied to `arguments`, and returns what it yields.
    pub fn inline(&mut self, block: BlockId, arguments: &[ValueId]) -> Values {
        let mut mapping = Mapping::default();
        mapping.insert_all(&self.arguments(block), arguments);
        let body: Vec<OpId> = self.block(block).body().map(|op| op.id).collect();
        for op in body {
            self.duplicate(op, &mut mapping);
        }
        mapping.get_all(self.block(block).yielded().ids)
    }
}

struct Copier<'a, 'm> {
    builder: &'a mut Builder<'m>,
    /// `None` if the originals are in the builder's own module.
    source: Option<&'a Module>,
    mapping: &'a mut Mapping,
}

impl Copier<'_, '_> {
    fn source(&self) -> &Module {
        self.source.unwrap_or(self.builder)
    }

    fn op(&mut self, id: OpId) -> OpId {
        let op = self.source().op(id);
        let (location, results) = (op.location(), op.results().to_ids());
        let mut state = OpState::like(op, &self.mapping.get_all(op.operands().ids));
        let targets = op.successors().map(|to| *self.mapping.blocks.get(&to.id).unwrap_or(&to.id));
        state.successors = targets.collect();
        state.regions = op.regions().map(|region| region.id).collect();
        for region in &mut state.regions {
            *region = self.region(*region);
        }
        let (copy, block) = (self.builder.new_op(state, location), self.builder.block);
        self.builder.append(block, copy);
        self.mapping.insert_all(&results, self.builder.op(copy).results().ids);
        copy
    }

    fn region(&mut self, id: RegionId) -> RegionId {
        let (region, outer) = (self.builder.new_region(), self.builder.block);
        let blocks = self.source().regions[id].blocks.clone();
        for &block in &blocks {
            let arguments = self.source().block(block).arguments();
            let (types, originals) = (arguments.types(), arguments.to_ids());
            let copy = self.builder.new_block(&types);
            self.builder.append_block(region, copy);
            self.mapping.blocks.insert(block, copy);
            self.mapping.insert_all(&originals, &self.builder.arguments(copy));
        }
        // Dominance order reaches each definition before its uses.
        for block in self.source().region(id).dominance_order() {
            self.builder.block = self.mapping.blocks[&block];
            for index in 0..self.source().blocks[block].ops.len() {
                self.op(self.source().blocks[block].ops[index]);
            }
        }
        self.builder.block = outer;
        region
    }
}
