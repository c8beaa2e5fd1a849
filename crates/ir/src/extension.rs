//! Types and attributes that dialects define, held as ordinary Rust values.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{Check, Op};

/// Any comparable value whose `Display` is its full MLIR spelling, such as `!llvm.ptr`.
#[derive(Clone)]
pub struct Extension(Arc<dyn Erased>);

/// Judges an op that carries a `T` under a dialect's name, as in `{sdy.sharding = ...}`.
pub type Annotates<T> = fn(&T, Op<'_>) -> Check;

struct Held<T>(T, Annotates<T>);

impl Extension {
    pub fn new<T: Any + Eq + Hash + Display + Send + Sync>(value: T) -> Self {
        Self::annotating(value, |_, _| Ok(()))
    }

    pub fn annotating<T: Any + Eq + Hash + Display + Send + Sync>(
        value: T,
        check: Annotates<T>,
    ) -> Self {
        Self(Arc::new(Held(value, check)))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref().map(|Held(value, _)| value)
    }

    pub(crate) fn check_on(&self, op: Op<'_>) -> Check {
        self.0.check_on(op)
    }
}

trait Erased: Any + Send + Sync {
    fn equals(&self, other: &Extension) -> bool;
    fn feed(&self, hasher: &mut dyn Hasher);
    fn spelling(&self) -> &dyn Display;
    fn check_on(&self, op: Op<'_>) -> Check;
}

impl<T: Any + Eq + Hash + Display + Send + Sync> Erased for Held<T> {
    fn equals(&self, other: &Extension) -> bool {
        other.get() == Some(&self.0)
    }

    fn feed(&self, mut hasher: &mut dyn Hasher) {
        self.0.hash(&mut hasher);
    }

    fn spelling(&self) -> &dyn Display {
        &self.0
    }

    fn check_on(&self, op: Op<'_>) -> Check {
        self.1(&self.0, op)
    }
}

impl PartialEq for Extension {
    fn eq(&self, other: &Self) -> bool {
        self.0.equals(other)
    }
}

impl Eq for Extension {}

impl Hash for Extension {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.feed(hasher);
    }
}

impl Display for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.spelling().fmt(f)
    }
}

impl Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.spelling().fmt(f)
    }
}
