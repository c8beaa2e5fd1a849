//! What tensor ops compute, as loop nests over scalar formulas.
//!
//! Fusion and code generation share this analysis. A formula says how one element follows from
//! elements in memory; all data movement has dissolved into its address arithmetic, so that
//! "can these fuse" and "is this load contiguous" are questions about integers. Formulas are
//! interned: equal ones are the same [`Node`].

mod elements;
mod index;
mod loops;
mod nest;
mod stages;
mod vectorize;

use downhaul_ir::{Attr, IdVec, Module, OpId, Type, Value, ValueId, id_type};
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

pub use self::elements::{is_pointwise, is_view};
pub use self::index::{Index, strides};
pub use self::nest::{Access, Fold, Loop, LoopKind, Nest, Statement, Store};
pub use self::stages::commutative_op;

id_type!(pub Node);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// Counts from zero up to `extent`: loop `number` of a nest, or [`ROW`].
    Variable {
        number: u32,
        extent: i64,
    },
    /// Of an index that is never negative.
    Quotient(Index, i64),
    Remainder(Index, i64),
    /// An integer element used as an index, clamped to `min..=max`.
    Position {
        element: Node,
        min: i64,
        max: i64,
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

/// Reads what an earlier stage of the kernel wrote.
pub const ON_STAGE: Dependencies = 1 << 62;

/// Reads what an earlier trip of the innermost loop wrote.
pub const ON_TRIP: Dependencies = 1 << 63;

pub struct Formulas<'m> {
    pub module: &'m Module,
    /// Whether a value is read from memory, rather than computed where it is used.
    is_stored: &'m dyn Fn(Value<'_>) -> bool,
    terms: IdVec<Node, (Term, Dependencies)>,
    interned: HashMap<Term, Node>,
    points: elements::Points,
}

impl<'m> Formulas<'m> {
    pub fn new(module: &'m Module, is_stored: &'m dyn Fn(Value<'_>) -> bool) -> Self {
        let (terms, interned, points) = Default::default();
        Self { module, is_stored, terms, interned, points }
    }

    pub fn node(&mut self, term: Term) -> Node {
        if let Some(&node) = self.interned.get(&term) {
            return node;
        }
        let own = match term {
            Term::Variable { number, .. } => 1 << number,
            Term::Load(value, _) if self.module.value(value).op().is_some() => ON_STAGE,
            Term::Current(..) | Term::Accumulator(_) => ON_TRIP,
            _ => 0,
        };
        let dependencies = term.children().fold(own, |all, child| all | self.dependencies(child));
        let node = self.terms.push((term.clone(), dependencies));
        self.interned.insert(term, node);
        node
    }

    pub fn term(&self, node: Node) -> &Term {
        &self.terms[node].0
    }

    pub fn dependencies(&self, node: Node) -> Dependencies {
        self.terms[node].1
    }

    pub fn index_dependencies(&self, index: &Index) -> Dependencies {
        index.terms().fold(0, |all, (atom, _)| all | self.dependencies(atom))
    }

    /// The type of an element, with StableHLO's signedness, or `index`.
    pub fn ty(&self, node: Node) -> Type {
        match *self.term(node) {
            Term::Constant(_, ty) | Term::Iota(_, ty) => ty,
            Term::Load(value, _) | Term::Current(value, _) | Term::Accumulator(value) => {
                self.module.value(value).ty().element()
            }
            Term::Apply(op, _) => self.module.op(op).result(0).ty().element(),
            _ => Type::INDEX,
        }
    }

    pub fn constant(&self, node: Node) -> Option<Attr> {
        match *self.term(node) {
            Term::Constant(bits, ty) if ty.is_float() => Some(Attr::Float(bits, ty)),
            Term::Constant(bits, ty) => Some(Attr::int(bits as i64, ty)),
            _ => None,
        }
    }

    /// Everything that `roots` are made of, themselves included, each node once.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut seen = HashSet::default();
        let mut found: Vec<Node> = roots.into_iter().filter(|&root| seen.insert(root)).collect();
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            found.extend(self.term(node).children().filter(|&child| seen.insert(child)));
            next += 1;
        }
        found
    }
}

impl Term {
    pub fn index(&self) -> Option<&Index> {
        match self {
            Term::Quotient(index, _)
            | Term::Remainder(index, _)
            | Term::Sum(index)
            | Term::Iota(index, _)
            | Term::Load(_, index)
            | Term::Current(_, index) => Some(index),
            _ => None,
        }
    }

    fn children(&self) -> impl Iterator<Item = Node> {
        let elements: &[Node] = match self {
            Term::Position { element, .. } => std::slice::from_ref(element),
            Term::Apply(_, operands) => operands,
            _ => &[],
        };
        let atoms = self.index().into_iter().flat_map(Index::terms).map(|(atom, _)| atom);
        atoms.chain(elements.iter().copied())
    }
}
