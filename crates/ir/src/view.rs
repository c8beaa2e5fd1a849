//! Borrowed, `Copy` handles for reading a module.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::attr::{AttrKind, Str};
use crate::module::{OpData, Owner};
use crate::{
    Attr, BlockId, Diagnostic, Extent, Location, Module, NamedAttr, OpDef, OpId, OpView, RegionId,
    Traits, Type, Types, ValueId, attr,
};

pub type Values = SmallVec<[ValueId; 4]>;

macro_rules! views {
    ($($name:ident($id:ty)),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name<'m> {
            pub module: &'m Module,
            pub id: $id,
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.id == other.id
            }
        }

        impl Eq for $name<'_> {}

        impl Hash for $name<'_> {
            fn hash<H: Hasher>(&self, hasher: &mut H) {
                self.id.hash(hasher);
            }
        }

        impl fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.id.fmt(f)
            }
        }
    )*};
}

views!(Op(OpId), Value(ValueId), Block(BlockId), Region(RegionId));

impl<'m> Op<'m> {
    #[inline]
    fn data(self) -> &'m OpData {
        &self.module.ops[self.id]
    }

    #[inline]
    pub fn def(self) -> &'static OpDef {
        self.data().def
    }

    pub fn name(self) -> &'static str {
        self.def().name
    }

    /// The typed view, if this is a `T`.
    #[inline]
    pub fn get<T: OpView<'m>>(self) -> Option<T> {
        self.is::<T>().then(|| T::wrap(self))
    }

    #[inline]
    pub fn is<T: OpView<'m>>(self) -> bool {
        self.def() == T::DEF
    }

    #[inline]
    pub fn has(self, traits: Traits) -> bool {
        self.def().traits.contains(traits)
    }

    pub fn interface<T: Any>(self) -> Option<&'static T> {
        self.def().interface()
    }

    /// Whether the op, with all that it contains, may be removed when its results are unused.
    pub fn is_pure(self) -> bool {
        let mut nested = self.regions().flat_map(Region::blocks).flat_map(Block::ops);
        self.has(Traits::PURE) && nested.all(|op| op.has(Traits::TERMINATOR) || op.is_pure())
    }

    #[inline]
    pub fn operands(self) -> ValueList<'m> {
        ValueList { module: self.module, ids: &self.data().operands }
    }

    #[inline]
    pub fn results(self) -> ValueList<'m> {
        ValueList { module: self.module, ids: &self.data().results }
    }

    #[inline]
    pub fn operand(self, index: usize) -> Value<'m> {
        self.operands().at(index)
    }

    #[inline]
    pub fn result(self, index: usize) -> Value<'m> {
        self.results().at(index)
    }

    #[inline]
    pub fn attrs(self) -> &'m [NamedAttr] {
        &self.data().attrs
    }

    #[inline]
    pub fn attr(self, name: &str) -> Option<&'m Attr> {
        attr::lookup(self.attrs(), name)
    }

    #[inline]
    pub fn regions(
        self,
    ) -> impl ExactSizeIterator<Item = Region<'m>> + DoubleEndedIterator + Clone {
        let ids = self.data().nested.as_ref().map_or(&[][..], |nested| &nested.regions);
        ids.iter().map(move |&id| self.module.region(id))
    }

    pub fn region(self, index: usize) -> Region<'m> {
        self.regions().nth(index).expect("the op has this region")
    }

    pub fn successors(self) -> impl ExactSizeIterator<Item = Block<'m>> + Clone {
        let ids = self.data().nested.as_ref().map_or(&[][..], |nested| &nested.successors);
        ids.iter().map(move |&id| self.module.block(id))
    }

    pub fn location(self) -> Location {
        self.data().location
    }

    pub fn block(self) -> Option<Block<'m>> {
        self.data().parent.map(|id| self.module.block(id))
    }

    pub fn parent(self) -> Option<Op<'m>> {
        self.block()?.parent()
    }

    /// The enclosing ops, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Op<'m>> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    /// The op called `@name` in the nearest enclosing symbol table. An op that is still being
    /// built sees the top-level one.
    pub fn symbol(self, name: &str) -> Option<Op<'m>> {
        let table = self.ancestors().find(|op| op.has(Traits::SYMBOL_TABLE));
        self.module.symbol_in(table.map_or(self.module.root, |table| table.id), name)
    }

    /// Visits this op and then everything inside it, in textual order.
    pub fn walk(self, visit: &mut impl FnMut(Op<'m>)) {
        self.walk_dyn(visit);
    }

    /// One copy serves the many walks.
    fn walk_dyn(self, visit: &mut dyn FnMut(Op<'m>)) {
        visit(self);
        for block in self.regions().flat_map(Region::blocks) {
            for op in block.ops() {
                if op.has_nested() { op.walk_dyn(visit) } else { visit(op) }
            }
        }
    }

    /// Whether it has regions or successors, as few ops do.
    #[inline]
    pub(crate) fn has_nested(self) -> bool {
        self.data().nested.is_some()
    }

    /// An error that underlines this op.
    pub fn error(self, code: impl Into<String>, message: impl Into<String>) -> Diagnostic {
        let error = self.module.locate(Diagnostic::error(code, message), self.location());
        let source = self.module.source();
        if !source.is_binary {
            return error;
        }
        let symbol =
            std::iter::once(self).chain(self.ancestors()).find_map(|op| op.attr("sym_name"));
        let within = symbol.and_then(Str::read).map(|name| format!(" of @{name}"));
        error.note(format!(
            "at a {}{} in {}",
            self.name(),
            within.unwrap_or_default(),
            source.name()
        ))
    }
}

impl<'m> Value<'m> {
    #[inline]
    pub fn ty(self) -> Type {
        self.module.values[self.id].ty
    }

    pub fn shape(self) -> &'static [i64] {
        self.ty().shape()
    }

    pub fn extents(self) -> &'static [Extent] {
        self.ty().extents()
    }

    pub fn rank(self) -> usize {
        self.ty().rank()
    }

    /// Whether the parser made this up, for a name that it could not resolve.
    pub(crate) fn is_pending(self) -> bool {
        matches!(self.module.values[self.id].owner, Owner::Pending)
    }

    /// The op whose result this is.
    #[inline]
    pub fn op(self) -> Option<Op<'m>> {
        match self.module.values[self.id].owner {
            Owner::Op(id) => Some(self.module.op(id)),
            Owner::Block(_) | Owner::Pending => None,
        }
    }

    /// The op whose result this is, if that is a `T`.
    pub fn producer<T: OpView<'m>>(self) -> Option<T> {
        self.op()?.get()
    }

    /// The block that defines this value, as an argument or by one of its ops.
    pub fn block(self) -> Option<Block<'m>> {
        match self.module.values[self.id].owner {
            Owner::Op(id) => self.module.op(id).block(),
            Owner::Block(id) => Some(self.module.block(id)),
            Owner::Pending => None,
        }
    }

    /// The position among its op's results, or among its block's arguments.
    pub fn position(self) -> usize {
        let siblings = self.op().map(Op::results).or_else(|| Some(self.block()?.arguments()));
        // Siblings are created in order.
        siblings.map_or(0, |list| list.ids.partition_point(|&id| id < self.id))
    }
}

impl<'m> Block<'m> {
    pub fn arguments(self) -> ValueList<'m> {
        ValueList { module: self.module, ids: &self.module.blocks[self.id].arguments }
    }

    pub fn ops(self) -> impl ExactSizeIterator<Item = Op<'m>> + DoubleEndedIterator + Clone {
        self.module.blocks[self.id].ops.iter().map(move |&id| self.module.op(id))
    }

    pub fn terminator(self) -> Option<Op<'m>> {
        self.ops().next_back().filter(|op| op.has(Traits::TERMINATOR))
    }

    /// Every op but the terminator.
    pub fn body(self) -> impl ExactSizeIterator<Item = Op<'m>> + DoubleEndedIterator + Clone {
        self.ops().take(self.ops().len() - usize::from(self.terminator().is_some()))
    }

    /// The operands of the terminator; none if there is no terminator.
    pub fn yielded(self) -> ValueList<'m> {
        self.terminator().map_or(ValueList { module: self.module, ids: &[] }, Op::operands)
    }

    pub fn region(self) -> Option<Region<'m>> {
        self.module.blocks[self.id].parent.map(|id| self.module.region(id))
    }

    pub fn parent(self) -> Option<Op<'m>> {
        self.region()?.parent()
    }
}

impl<'m> Region<'m> {
    pub fn blocks(self) -> impl ExactSizeIterator<Item = Block<'m>> + DoubleEndedIterator + Clone {
        self.module.regions[self.id].blocks.iter().map(move |&id| self.module.block(id))
    }

    pub fn is_empty(self) -> bool {
        self.blocks().len() == 0
    }

    pub fn entry(self) -> Block<'m> {
        self.blocks().next().expect("the region has a block")
    }

    pub fn parent(self) -> Option<Op<'m>> {
        self.module.regions[self.id].parent.map(|id| self.module.op(id))
    }
}

/// Operands, results or block arguments.
#[derive(Clone, Copy)]
pub struct ValueList<'m> {
    pub module: &'m Module,
    pub ids: &'m [ValueId],
}

impl<'m> ValueList<'m> {
    pub fn len(self) -> usize {
        self.ids.len()
    }

    pub fn is_empty(self) -> bool {
        self.ids.is_empty()
    }

    #[inline]
    pub fn at(self, index: usize) -> Value<'m> {
        self.module.value(self.ids[index])
    }

    pub fn first(self) -> Option<Value<'m>> {
        self.iter().next()
    }

    #[inline]
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        Self { ids: &self.ids[range], ..self }
    }

    #[inline]
    pub fn iter(self) -> ValueIter<'m> {
        ValueIter { module: self.module, ids: self.ids.iter() }
    }

    pub fn types(self) -> Types {
        self.iter().map(Value::ty).collect()
    }

    /// The ids, free of the borrow.
    pub fn to_ids(self) -> Values {
        Values::from_slice(self.ids)
    }
}

impl<'m> IntoIterator for ValueList<'m> {
    type Item = Value<'m>;
    type IntoIter = ValueIter<'m>;

    fn into_iter(self) -> ValueIter<'m> {
        self.iter()
    }
}

#[derive(Clone)]
pub struct ValueIter<'m> {
    module: &'m Module,
    ids: std::slice::Iter<'m, ValueId>,
}

impl<'m> Iterator for ValueIter<'m> {
    type Item = Value<'m>;

    #[inline]
    fn next(&mut self) -> Option<Value<'m>> {
        self.ids.next().map(|&id| self.module.value(id))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.ids.size_hint()
    }
}

impl<'m> DoubleEndedIterator for ValueIter<'m> {
    fn next_back(&mut self) -> Option<Value<'m>> {
        self.ids.next_back().map(|&id| self.module.value(id))
    }
}

impl ExactSizeIterator for ValueIter<'_> {}
