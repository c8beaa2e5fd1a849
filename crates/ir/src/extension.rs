//! Types and attributes that dialects define, held as ordinary Rust values.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// Any comparable value whose `Display` is its full MLIR spelling, such as `!llvm.ptr`.
#[derive(Clone)]
pub struct Extension(Arc<dyn Erased>);

impl Extension {
    pub fn new<T: Any + Eq + Hash + Display + Send + Sync>(value: T) -> Self {
        Self(Arc::new(value))
    }

    pub fn get<T: Any>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }
}

trait Erased: Any + Display + Send + Sync {
    fn equals(&self, other: &Extension) -> bool;
    fn feed(&self, hasher: &mut dyn Hasher);
}

impl<T: Any + Eq + Hash + Display + Send + Sync> Erased for T {
    fn equals(&self, other: &Extension) -> bool {
        other.get() == Some(self)
    }

    fn feed(&self, mut hasher: &mut dyn Hasher) {
        self.hash(&mut hasher);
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
        self.0.fmt(f)
    }
}

impl Debug for Extension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
