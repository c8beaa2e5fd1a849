//! The arenas behind a module, and the few ways to edit them in place.
//!
//! There are no use lists and no linked lists. A block is a vector of ops that only grows at its
//! end; a pass takes the vector and appends what it keeps, or builds a new module. Ops that no
//! block holds are garbage, which stays in the arena until the module is copied.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use downhaul_tensor::Bytes;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::attr::{AttrKind, Str};
use crate::{
    Attr, Block, BlockId, Diagnostic, IdVec, Location, NamedAttr, Op, OpDef, OpId, OpState, Origin,
    OriginId, Region, RegionId, Source, Traits, Type, Value, ValueId, Values, builtin,
};

/// A tree of ops under one `builtin.module`.
#[derive(Clone)]
pub struct Module {
    pub(crate) ops: IdVec<OpId, OpData>,
    pub(crate) values: IdVec<ValueId, ValueData>,
    pub(crate) blocks: IdVec<BlockId, BlockData>,
    pub(crate) regions: IdVec<RegionId, RegionData>,
    pub(crate) root: OpId,
    pub(crate) source: Arc<Source>,
    pub(crate) origins: Arc<IdVec<OriginId, Origin>>,
    /// Where block arguments came from, as far as the text says.
    pub(crate) argument_origins: Vec<(ValueId, OriginId)>,
    /// The bytes of each `dense_resource`, by name.
    pub resources: BTreeMap<Arc<str>, Bytes>,
    /// For each symbol table, its first op of each name. Rebuilt after an edit that matters.
    symbols: OnceLock<HashMap<OpId, HashMap<Box<str>, OpId>>>,
}

#[derive(Clone)]
pub(crate) struct OpData {
    pub def: &'static OpDef,
    pub operands: Values,
    pub results: Values,
    /// Sorted by name.
    pub attrs: Box<[NamedAttr]>,
    pub nested: Option<Box<Nested>>,
    pub location: Location,
    pub parent: Option<BlockId>,
}

const _: () = assert!(size_of::<OpData>() <= 96 && size_of::<ValueData>() <= 16);

/// What few ops have.
#[derive(Clone)]
pub(crate) struct Nested {
    pub regions: SmallVec<[RegionId; 4]>,
    pub successors: SmallVec<[BlockId; 4]>,
}

#[derive(Clone, Copy)]
pub(crate) struct ValueData {
    pub ty: Type,
    pub owner: Owner,
}

#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Op(OpId),
    Block(BlockId),
    /// Stands for a value that the parser has not reached yet.
    Pending,
}

#[derive(Clone, Default)]
pub(crate) struct BlockData {
    pub arguments: Values,
    pub ops: Vec<OpId>,
    pub parent: Option<RegionId>,
}

#[derive(Clone, Default)]
pub(crate) struct RegionData {
    pub blocks: SmallVec<[BlockId; 4]>,
    pub parent: Option<OpId>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new(Arc::default())
    }
}

impl Module {
    /// An empty module whose locations refer to `source`.
    pub fn new(source: Arc<Source>) -> Self {
        let mut module = Self {
            ops: IdVec::default(),
            values: IdVec::default(),
            blocks: IdVec::default(),
            regions: IdVec::default(),
            root: crate::Id::new(0),
            source,
            origins: Arc::default(),
            argument_origins: Vec::new(),
            resources: BTreeMap::new(),
            symbols: OnceLock::new(),
        };
        let (region, body) = (module.new_region(), module.new_block(&[]));
        module.append_block(region, body);
        let mut state = OpState::new(builtin::ModuleOp::DEF);
        state.regions.push(region);
        module.root = module.new_op(state, Location::default());
        module
    }

    /// An empty module to translate this one into. It shares the source, the resources and the
    /// top-level attributes.
    pub fn successor(&self) -> Self {
        let mut module = Self::new(self.source.clone());
        module.origins = self.origins.clone();
        module.resources = self.resources.clone();
        module.ops[module.root].attrs = self.ops[self.root].attrs.clone();
        module
    }

    pub fn root(&self) -> Op<'_> {
        self.op(self.root)
    }

    /// The block that holds the top-level ops.
    pub fn body(&self) -> Block<'_> {
        self.root().region(0).entry()
    }

    #[inline]
    pub fn op(&self, id: OpId) -> Op<'_> {
        Op { module: self, id }
    }

    #[inline]
    pub fn value(&self, id: ValueId) -> Value<'_> {
        Value { module: self, id }
    }

    pub fn block(&self, id: BlockId) -> Block<'_> {
        Block { module: self, id }
    }

    pub fn region(&self, id: RegionId) -> Region<'_> {
        Region { module: self, id }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    pub fn origin(&self, id: OriginId) -> &Origin {
        &self.origins[id]
    }

    /// How many ops have been created, garbage included.
    pub fn ops_created(&self) -> usize {
        self.ops.len()
    }

    /// The top-level op called `@name`.
    pub fn symbol(&self, name: &str) -> Option<Op<'_>> {
        self.symbol_in(self.root, name)
    }

    pub(crate) fn symbol_in(&self, table: OpId, name: &str) -> Option<Op<'_>> {
        let tables = self.symbols.get_or_init(|| {
            let mut tables: HashMap<OpId, HashMap<Box<str>, OpId>> = HashMap::default();
            let mut pending = vec![self.root()];
            while let Some(table) = pending.pop() {
                let names = tables.entry(table.id).or_default();
                for op in table.regions().flat_map(Region::blocks).flat_map(Block::ops) {
                    if let Some(name) = op.attr("sym_name").and_then(Str::read) {
                        names.entry(name.into()).or_insert(op.id);
                    }
                    pending.extend(op.has(Traits::SYMBOL_TABLE).then_some(op));
                }
            }
            tables
        });
        let Some(names) = tables.get(&table) else {
            // A table inside a function is too rare to be worth finding in advance.
            let mut ops = self.op(table).regions().flat_map(Region::blocks).flat_map(Block::ops);
            return ops.find(|op| op.attr("sym_name").and_then(Str::read) == Some(name));
        };
        Some(self.op(*names.get(name)?))
    }

    /// Points `diagnostic` at a location, and notes the exporter's own position if it gave one.
    pub fn locate(&self, mut diagnostic: Diagnostic, location: Location) -> Diagnostic {
        if let Some(offset) = location.offset {
            diagnostic = diagnostic.at(&self.source, offset as usize);
        }
        let (mut name, mut file, mut next) = (None, None, location.origin);
        // The bound ends aliases that refer to each other.
        for _ in 0..self.origins.len() {
            let Some(id) = next.take() else { break };
            match self.origin(id) {
                Origin::Unknown => {}
                Origin::File { path, line, column: 0 } => file = Some(format!("{path}:{line}")),
                Origin::File { path, line, column } => {
                    file = Some(format!("{path}:{line}:{column}"));
                }
                Origin::Named(own, inner) => (name, next) = (name.or(Some(own)), *inner),
                Origin::CallSite { callee, .. } => next = Some(*callee),
                Origin::Fused(parts, _) => next = parts.first().copied(),
            }
        }
        match (name, file) {
            (Some(name), Some(file)) => diagnostic.note(format!("from {name} at {file}")),
            (Some(name), None) => diagnostic.note(format!("from {name}")),
            (None, Some(file)) => diagnostic.note(format!("from {file}")),
            (None, None) => diagnostic,
        }
    }

    pub fn new_origin(&mut self, origin: Origin) -> OriginId {
        Arc::make_mut(&mut self.origins).push(origin)
    }

    pub fn new_region(&mut self) -> RegionId {
        self.regions.push(RegionData::default())
    }

    /// A block that belongs to no region yet.
    pub fn new_block(&mut self, arguments: &[Type]) -> BlockId {
        let block = self.blocks.push(BlockData::default());
        for &ty in arguments {
            self.add_argument(block, ty);
        }
        block
    }

    pub fn add_argument(&mut self, block: BlockId, ty: Type) -> ValueId {
        let value = self.values.push(ValueData { ty, owner: Owner::Block(block) });
        self.blocks[block].arguments.push(value);
        value
    }

    pub fn append_block(&mut self, region: RegionId, block: BlockId) {
        self.blocks[block].parent = Some(region);
        self.regions[region].blocks.push(block);
    }

    /// An op that belongs to no block yet, with the result types that `state` spells out.
    pub fn new_op(&mut self, state: OpState, location: Location) -> OpId {
        let OpState { def, operands, results, mut attrs, regions, successors } = state;
        if attrs.len() > 1 {
            attrs.sort_by_key(|attr| attr.name);
        }
        let id: OpId = crate::Id::new(self.ops.len());
        for &region in &regions {
            self.regions[region].parent = Some(id);
        }
        let has_nested = !(regions.is_empty() && successors.is_empty());
        let nested = has_nested.then(|| Box::new(Nested { regions, successors }));
        let mut values = Values::new();
        for &ty in results.as_deref().unwrap_or_default() {
            values.push(self.values.push(ValueData { ty, owner: Owner::Op(id) }));
        }
        let attrs = attrs.into_boxed_slice();
        self.ops.push(OpData {
            def,
            operands,
            results: values,
            attrs,
            nested,
            location,
            parent: None,
        })
    }

    #[inline]
    pub(crate) fn add_results(&mut self, op: OpId, types: &[Type]) {
        for &ty in types {
            let value = self.values.push(ValueData { ty, owner: Owner::Op(op) });
            self.ops[op].results.push(value);
        }
    }

    #[inline]
    pub fn append(&mut self, block: BlockId, op: OpId) {
        self.ops[op].parent = Some(block);
        self.blocks[block].ops.push(op);
        if self.ops[op].def.traits.contains(Traits::SYMBOL) {
            self.symbols.take();
        }
    }

    /// Empties a block, so that the caller can append what should stay.
    pub fn take_ops(&mut self, block: BlockId) -> Vec<OpId> {
        if self.block(block).parent().is_some_and(|op| op.has(Traits::SYMBOL_TABLE)) {
            self.symbols.take();
        }
        std::mem::take(&mut self.blocks[block].ops)
    }

    pub fn operands_mut(&mut self, op: OpId) -> &mut [ValueId] {
        &mut self.ops[op].operands
    }

    pub fn set_type(&mut self, value: ValueId, ty: Type) {
        self.values[value].ty = ty;
    }

    /// Sets an attribute, or removes it.
    pub fn set_attr(&mut self, op: OpId, name: &'static str, value: Option<Attr>) {
        let mut attrs = std::mem::take(&mut self.ops[op].attrs).into_vec();
        attrs.retain(|attr| attr.name != name);
        if let Some(value) = value {
            attrs.insert(attrs.partition_point(|attr| attr.name < name), NamedAttr { name, value });
        }
        self.ops[op].attrs = attrs.into();
        if name == "sym_name" {
            self.symbols.take();
        }
    }

    /// Replaces the stand-ins for values that a reader met before their definitions.
    pub(crate) fn replace_operands(&mut self, resolved: &HashMap<ValueId, ValueId>) {
        if resolved.is_empty() {
            return;
        }
        for operand in self.ops.values_mut().flat_map(|op| &mut op.operands) {
            *operand = resolved.get(operand).copied().unwrap_or(*operand);
        }
    }

    /// Makes the only top-level op the root, if that is a module itself.
    pub(crate) fn without_wrapper(mut self) -> Self {
        let is_module = |op: &Op<'_>| {
            op.is::<builtin::ModuleOp>() && op.regions().map(|region| region.blocks().len()).eq([1])
        };
        let first = self.body().ops().next().filter(is_module).map(|op| op.id);
        if let Some(only) = first.filter(|_| self.body().ops().len() == 1) {
            self.ops[only].parent = None;
            self.root = only;
            self.symbols.take();
        }
        self
    }
}
