//! Loop nests over scalar formulas: the `kernel` dialect as the stages work on it.
//!
//! A formula says how one element follows from elements in memory. All data movement has dissolved
//! into its address arithmetic, so that "can these fuse" and "is this load contiguous" are
//! questions about integers. Formulas are interned: equal ones are the same [`Node`].

mod index;
mod loops;
mod nest;
mod ops;

use downhaul_ir::{Attr, Extent, IdVec, Module, OpId, Type, ValueId, id_type};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

pub use self::index::{Index, strides};
pub use self::nest::{Access, Fold, Guard, Loop, LoopKind, Nest, Statement, Store, count_writes};
pub use self::ops::{can_inline, commutative_op, has_nests, is_native, is_pointwise, is_view};

id_type!(pub Node);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    /// Counts from zero up to `extent`: loop `number` of a nest, or [`ROW`].
    Variable {
        number: u32,
        extent: Extent,
    },
    /// Of an index that is never negative.
    Quotient(Index, Extent),
    Remainder(Index, Extent),
    /// An integer element used as an index, clamped to `min..=max`.
    Position {
        element: Node,
        min: Extent,
        max: Extent,
    },
    Sum(Index),
    /// The scalar's bits, and its type.
    Constant(u64, Type),
    /// An index, converted to an element.
    Iota(Index, Type),
    /// An element of a tensor in memory, by its row-major address.
    Load(ValueId, Index),
    /// Like a load, but of the tensor that the statement is updating.
    Current(ValueId, Index),
    /// The state of the fold that computes this value.
    Accumulator(ValueId),
    /// An elementwise op.
    Apply(OpId, SmallVec<[Node; 4]>),
}

/// The variable that counts a kernel's rows. Loops have lower numbers: none has a single trip, so
/// the limit on a program's work leaves room for them all.
pub const ROW: u32 = 61;

/// What a formula depends on: a bit for each variable, and two for memory that changes.
pub type Dependencies = u64;

/// Reads what an earlier nest of the kernel wrote.
pub const ON_NEST: Dependencies = 1 << 62;

/// Reads what an earlier trip of the innermost loop wrote.
pub const ON_TRIP: Dependencies = 1 << 63;

pub struct Formulas<'m> {
    pub module: &'m Module,
    all: IdVec<Node, (Formula, Dependencies)>,
    interned: HashMap<Formula, Node>,
}

impl<'m> Formulas<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self { module, all: IdVec::default(), interned: HashMap::default() }
    }

    pub fn node(&mut self, formula: Formula) -> Node {
        if let Some(&node) = self.interned.get(&formula) {
            return node;
        }
        let own = match formula {
            Formula::Variable { number, .. } => 1 << number,
            Formula::Load(value, _) if self.module.value(value).op().is_some() => ON_NEST,
            Formula::Current(..) | Formula::Accumulator(_) => ON_TRIP,
            _ => 0,
        };
        let dependencies =
            formula.children().fold(own, |all, child| all | self.dependencies(child));
        let node = self.all.push((formula.clone(), dependencies));
        self.interned.insert(formula, node);
        node
    }

    pub fn formula(&self, node: Node) -> &Formula {
        &self.all[node].0
    }

    pub fn dependencies(&self, node: Node) -> Dependencies {
        self.all[node].1
    }

    pub fn index_dependencies(&self, index: &Index) -> Dependencies {
        index.terms().fold(0, |all, (atom, _)| all | self.dependencies(atom))
    }

    /// The type of an element, with StableHLO's signedness, or `index`.
    pub fn ty(&self, node: Node) -> Type {
        match *self.formula(node) {
            Formula::Constant(_, ty) | Formula::Iota(_, ty) => ty,
            Formula::Load(value, _) | Formula::Current(value, _) | Formula::Accumulator(value) => {
                self.module.value(value).ty().element()
            }
            Formula::Apply(op, _) => self.module.op(op).result(0).ty().element(),
            _ => Type::INDEX,
        }
    }

    pub fn constant(&self, node: Node) -> Option<Attr> {
        match *self.formula(node) {
            Formula::Constant(bits, ty) if ty.is_float() => Some(Attr::Float(bits, ty)),
            Formula::Constant(bits, ty) => Some(Attr::int(bits as i64, ty)),
            _ => None,
        }
    }

    /// An index as an element.
    pub fn iota(&mut self, index: Index, ty: Type) -> Node {
        match index.as_constant() {
            Some(Extent::Known(known)) if ty.is_integer() => {
                self.node(Formula::Constant(known as u64, ty))
            }
            _ => self.node(Formula::Iota(index, ty)),
        }
    }

    /// Everything that `roots` are made of, themselves included, each node once.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut seen = HashSet::default();
        let mut found: Vec<Node> = roots.into_iter().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(self.formula(node).children().filter(|&child| seen.insert(child)));
            next += 1;
        }
        found
    }
}

impl Formula {
    pub fn index(&self) -> Option<&Index> {
        match self {
            Formula::Quotient(index, _)
            | Formula::Remainder(index, _)
            | Formula::Sum(index)
            | Formula::Iota(index, _)
            | Formula::Load(_, index)
            | Formula::Current(_, index) => Some(index),
            _ => None,
        }
    }

    fn children(&self) -> impl Iterator<Item = Node> {
        let elements: &[Node] = match self {
            Formula::Position { element, .. } => std::slice::from_ref(element),
            Formula::Apply(_, operands) => operands,
            _ => &[],
        };
        let atoms = self.index().into_iter().flat_map(Index::terms).map(|(atom, _)| atom);
        atoms.chain(elements.iter().copied())
    }
}
