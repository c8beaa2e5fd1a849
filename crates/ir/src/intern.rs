//! Process-wide interning of types and attribute names.
//!
//! Interned things live as long as the process, which makes them `Copy`, comparable by address
//! and readable without a context. Memory grows with the number of distinct ones only.
//! Attributes, which may be huge, are reference counted instead.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{LazyLock, PoisonError, RwLock};

use foldhash::HashSet;

/// The one immortal copy of `name`.
pub fn intern(name: &str) -> &'static str {
    static NAMES: LazyLock<Interner<str>> = LazyLock::new(|| Interner::new([]));
    NAMES.get(name).unwrap_or_else(|| NAMES.insert(name.into()))
}

pub(crate) struct Interner<T: ?Sized + 'static>(RwLock<HashSet<&'static T>>);

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub fn new(predefined: impl IntoIterator<Item = &'static T>) -> Self {
        Self(RwLock::new(predefined.into_iter().collect()))
    }

    pub fn get<K: ?Sized + Eq + Hash>(&self, value: &K) -> Option<&'static T>
    where
        &'static T: Borrow<K>,
    {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(value).copied()
    }

    pub fn insert(&self, value: Box<T>) -> &'static T {
        let mut set = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(raced) = set.get(&*value) {
            return raced;
        }
        let immortal = Box::leak(value);
        set.insert(immortal);
        immortal
    }
}

/// Lets an interner find a record by the one field from which its others follow.
macro_rules! interned_by {
    ($record:ty, $field:ident: $key:ty) => {
        impl PartialEq for $record {
            fn eq(&self, other: &Self) -> bool {
                self.$field == other.$field
            }
        }

        impl Eq for $record {}

        impl std::hash::Hash for $record {
            fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
                self.$field.hash(hasher);
            }
        }

        impl std::borrow::Borrow<$key> for &$record {
            fn borrow(&self) -> &$key {
                &self.$field
            }
        }
    };
}

pub(crate) use interned_by;
