//! Lowers a module to a set of dialects, in an order that nobody writes down.
//!
//! Each [`Conversion`] and each dialect's [`Folds`] declares what it may produce.
//! [`LoweringPlan::new`] looks at the ops that a module holds, closes over what can appear on the
//! way, and groups the steps into sweeps. A sweep reads one module and builds the next, so a
//! failure changes nothing and types convert without casts. Whatever a step emits is checked
//! against its declaration.

mod plan;
mod routes;
mod run;
mod sweep;
mod tidy;

pub use plan::LoweringPlan;
pub use run::Watch;
pub use sweep::Sweep;

use crate::{Diagnostic, Dialect, Op, OpDef, OpId, Type, ValueId, Values};

/// Everything that a planner may choose from. The order means nothing.
#[derive(Clone, Default)]
pub struct Catalog {
    pub conversions: Vec<&'static Conversion>,
    pub folds: Vec<&'static Folds>,
}

impl Catalog {
    pub fn with(mut self, conversion: &'static Conversion) -> Self {
        self.conversions.push(conversion);
        self
    }

    /// The names by which a [`Watch`] hears of the steps.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let folds = self.folds.iter().map(|&folds| Step::Fold(folds));
        folds
            .chain(self.conversions.iter().map(|&conversion| Step::Convert(conversion)))
            .map(Step::name)
    }
}

pub struct Conversion {
    pub name: &'static str,
    /// The ops that it consumes, each with the way to convert it, in one list for each family.
    pub patterns: &'static [&'static [Pattern]],
    pub produces: &'static [Ops],
    /// Conversions that share a converter run in one sweep, which converts every value's type.
    pub types: Option<&'static TypeConverter>,
}

/// Simplifications of one dialect's ops. They run in the first sweep, ahead of any pattern, unless
/// something that they may produce cannot reach the target.
pub struct Folds {
    pub dialect: &'static Dialect,
    pub produces: &'static [Ops],
    /// Given an op of one result and its converted operands, what should replace the result.
    pub fold: fn(Op<'_>, &[ValueId], &mut Sweep<'_>) -> Option<ValueId>,
}

/// The type that stands for another after a sweep, or why none can.
pub struct TypeConverter(pub fn(Type) -> Result<Type, String>);

/// A set of op kinds.
#[derive(Clone, Copy)]
pub enum Ops {
    Dialect(&'static Dialect),
    Op(&'static OpDef),
}

/// How to convert one kind of op. [`patterns!`](crate::patterns) writes them.
pub struct Pattern {
    pub def: &'static OpDef,
    /// Restricts the pattern to some ops of the kind, going by their types and attributes alone.
    pub when: Option<fn(Op<'_>) -> bool>,
    /// Given the op and its converted operands, emits what replaces it and returns its results.
    pub convert: fn(Op<'_>, &[ValueId], &mut Sweep<'_>) -> Lowered<Values>,
}

/// A list of patterns, each `View => function,` or `View, if guard => function,`.
///
/// The function takes the typed view, the converted operands and the [`Sweep`], and returns any
/// [`Replacement`]. The guard takes the untyped op.
#[macro_export]
macro_rules! patterns {
    ($($view:path $(, if $when:expr)? => $convert:expr),* $(,)?) => {
        &[$($crate::lower::Pattern {
            def: <$view>::DEF,
            when: $crate::patterns!(@guard $($when)?),
            convert: |op, operands, sweep| {
                let view = <$view as $crate::OpView>::wrap(op);
                $crate::lower::call_pattern(view, operands, sweep, $convert)
            },
        }),*]
    };
    (@guard) => { None };
    (@guard $when:expr) => { Some($when) };
}

/// Lets the closures in [`patterns!`](crate::patterns) go without type annotations.
#[doc(hidden)]
#[inline]
pub fn call_pattern<'s, V, R: Replacement>(
    view: V,
    operands: &[ValueId],
    sweep: &mut Sweep<'s>,
    convert: impl FnOnce(V, &[ValueId], &mut Sweep<'s>) -> R,
) -> Lowered<Values> {
    convert(view, operands, sweep).values(sweep)
}

pub type Lowered<T = ValueId> = Result<T, Failure>;

pub enum Failure {
    /// Why the current op cannot be converted. The sweep adds its name and location.
    Unsupported(String),
    Located(Box<Diagnostic>),
}

/// What stands for the results of a converted op: values, or the results of another op.
pub trait Replacement {
    fn values(self, sweep: &Sweep<'_>) -> Lowered<Values>;
}

impl Replacement for Values {
    fn values(self, _: &Sweep<'_>) -> Lowered<Values> {
        Ok(self)
    }
}

impl Replacement for ValueId {
    fn values(self, _: &Sweep<'_>) -> Lowered<Values> {
        Ok(smallvec::smallvec![self])
    }
}

impl Replacement for OpId {
    fn values(self, sweep: &Sweep<'_>) -> Lowered<Values> {
        Ok(sweep.results(self))
    }
}

impl Replacement for () {
    fn values(self, _: &Sweep<'_>) -> Lowered<Values> {
        Ok(Values::new())
    }
}

impl<R: Replacement> Replacement for Lowered<R> {
    fn values(self, sweep: &Sweep<'_>) -> Lowered<Values> {
        self?.values(sweep)
    }
}

impl From<String> for Failure {
    fn from(reason: String) -> Self {
        Self::Unsupported(reason)
    }
}

impl From<&str> for Failure {
    fn from(reason: &str) -> Self {
        Self::Unsupported(reason.into())
    }
}

impl Conversion {
    fn patterns(&self) -> impl Iterator<Item = &'static Pattern> + use<> {
        self.patterns.iter().copied().flatten()
    }
}

impl Ops {
    fn name(self) -> &'static str {
        match self {
            Self::Dialect(dialect) => dialect.name,
            Self::Op(def) => def.name,
        }
    }

    #[inline]
    fn contains(self, def: &OpDef) -> bool {
        match self {
            Self::Dialect(dialect) => is_in(def, dialect.name),
            Self::Op(only) => only == def,
        }
    }

    fn defs(self) -> impl Iterator<Item = &'static OpDef> {
        let (dialect, only) = match self {
            Self::Dialect(dialect) => (Some(dialect), None),
            Self::Op(def) => (None, Some(def)),
        };
        dialect.into_iter().flat_map(Dialect::ops).chain(only)
    }
}

#[inline]
fn is_in(def: &OpDef, dialect: &str) -> bool {
    def.name.strip_prefix(dialect).is_some_and(|rest| rest.starts_with('.'))
}

/// One entry of a plan.
#[derive(Clone, Copy)]
enum Step {
    Fold(&'static Folds),
    Convert(&'static Conversion),
}

impl Step {
    fn name(self) -> String {
        self.to_string().replace(' ', "-")
    }

    fn produces(self) -> &'static [Ops] {
        match self {
            Self::Fold(folds) => folds.produces,
            Self::Convert(conversion) => conversion.produces,
        }
    }

    fn types(self) -> Option<&'static TypeConverter> {
        match self {
            Self::Fold(_) => None,
            Self::Convert(conversion) => conversion.types,
        }
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Fold(a), Self::Fold(b)) => std::ptr::eq(a, b),
            (Self::Convert(a), Self::Convert(b)) => a.name == b.name,
            _ => false,
        }
    }
}

impl PartialEq for TypeConverter {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Fold(folds) => write!(f, "{} folds", folds.dialect.name),
            Self::Convert(conversion) => f.write_str(conversion.name),
        }
    }
}
