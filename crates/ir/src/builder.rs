//! Appends ops to a block, computing their result types.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{
    Attr, BlockId, Diagnostic, Location, Module, NamedAttr, Op, OpDef, OpId, RegionId, Type, Types,
    ValueId, Values, verify,
};

/// Everything that makes an op. Each declared op has a typed `state` function that fills one.
#[derive(Clone)]
pub struct OpState {
    pub def: &'static OpDef,
    pub operands: Values,
    /// `None` leaves the types to inference.
    pub results: Option<Types>,
    pub attrs: Vec<NamedAttr>,
    pub regions: SmallVec<[RegionId; 4]>,
    pub successors: SmallVec<[BlockId; 4]>,
}

impl OpState {
    #[inline]
    pub fn new(def: &'static OpDef) -> Self {
        let (regions, successors) = Default::default();
        Self { def, operands: Values::new(), results: None, attrs: Vec::new(), regions, successors }
    }

    /// The kind, attributes and result types of `op`, on other operands and without regions.
    pub fn like(op: Op<'_>, operands: &[ValueId]) -> Self {
        let (results, attrs) = (Some(op.results().types()), op.attrs().to_vec());
        Self { operands: Values::from_slice(operands), results, attrs, ..Self::new(op.def()) }
    }

    pub fn with_attr(mut self, name: &'static str, value: Attr) -> Self {
        self.attrs.retain(|attr| attr.name != name);
        self.attrs.push(NamedAttr { name, value });
        self
    }

    /// Brings attributes that older releases spelled otherwise to the form that the op declares.
    #[inline]
    pub(crate) fn upgrade_attrs(&mut self) {
        for NamedAttr { name, value } in &mut self.attrs {
            // Every older spelling is a dense constant.
            if matches!(value, Attr::Dense(_))
                && let Some(upgraded) = self.def.attr(name).and_then(|attr| (attr.upgrade)(value))
            {
                *value = upgraded;
            }
        }
    }

    pub fn with_results(mut self, types: &[Type]) -> Self {
        self.results = Some(Types::from_slice(types));
        self
    }
}

/// A position at the end of a block. It dereferences to the module.
pub struct Builder<'m> {
    module: &'m mut Module,
    /// Where the next op goes.
    pub block: BlockId,
    /// What the next op is attributed to.
    pub location: Location,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m mut Module, block: BlockId) -> Self {
        Self { module, block, location: Location::default() }
    }

    /// Appends top-level ops.
    pub fn at_top(module: &'m mut Module) -> Self {
        let body = module.body().id;
        Self::new(module, body)
    }

    /// Appends an op that the caller knows to be valid. Only debug builds check what inference
    /// relies on, and a violation is a panic.
    pub fn create(&mut self, state: OpState) -> OpId {
        let infers = state.results.is_none();
        let op = self.module.new_op(state, self.location);
        if infers {
            let view = self.module.op(op);
            let types = match view.def().infer {
                Some(_) if cfg!(debug_assertions) => {
                    verify::infer_checked(view).unwrap_or_else(|bug| panic!("{bug}"))
                }
                Some(infer) => infer(view).unwrap_or_else(|bug| panic!("{}: {bug}", view.name())),
                None => Types::new(),
            };
            self.module.add_results(op, &types);
        }
        self.module.append(self.block, op);
        op
    }

    /// Like [`Self::create`], for an op with one result.
    pub fn create_value(&mut self, state: OpState) -> ValueId {
        let op = self.create(state);
        self.op(op).results().ids[0]
    }

    /// Appends an op unless it breaks one of its constraints.
    pub fn try_create(&mut self, state: OpState) -> Result<OpId, Box<Diagnostic>> {
        let infers = state.results.is_none();
        let op = self.module.new_op(state, self.location);
        // Constraints may look at the enclosing ops.
        self.module.ops[op].parent = Some(self.block);
        if infers {
            let types = verify::infer_checked(self.op(op))?;
            self.module.add_results(op, &types);
        }
        verify::check_op(self.op(op), &mut Vec::new())?;
        self.module.append(self.block, op);
        Ok(op)
    }

    /// The result types that inference gives the op, whatever types `state` spells.
    pub fn infer(&mut self, state: OpState) -> Result<Types, Box<Diagnostic>> {
        let op = self.module.new_op(OpState { results: None, ..state }, self.location);
        verify::infer_checked(self.op(op))
    }

    /// A region of one block, which `fill` is given the arguments of. The region belongs to no op
    /// until one is created with it.
    pub fn build_region(
        &mut self,
        arguments: &[Type],
        fill: impl FnOnce(&mut Self, &[ValueId]),
    ) -> RegionId {
        let (region, entry) = self.open_region(arguments);
        let outer = (std::mem::replace(&mut self.block, entry), self.location);
        fill(self, &self.arguments(entry));
        (self.block, self.location) = outer;
        region
    }

    /// A new region and its empty entry block.
    pub fn open_region(&mut self, arguments: &[Type]) -> (RegionId, BlockId) {
        let (region, entry) = (self.module.new_region(), self.module.new_block(arguments));
        self.module.append_block(region, entry);
        (region, entry)
    }

    pub fn arguments(&self, block: BlockId) -> Values {
        self.module.block(block).arguments().to_ids()
    }

    pub fn results(&self, op: OpId) -> Values {
        self.op(op).results().to_ids()
    }

    pub fn ty(&self, value: ValueId) -> Type {
        self.value(value).ty()
    }

    pub fn types(&self, values: &[ValueId]) -> Types {
        values.iter().map(|&value| self.ty(value)).collect()
    }
}

impl Deref for Builder<'_> {
    type Target = Module;

    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}
