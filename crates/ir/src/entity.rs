//! Ids into arenas, and the side tables that analyses keep their facts in.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use downhaul_tensor::prefer_huge_pages;

/// A dense index into one arena.
pub trait Id: Copy + Eq {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares a `u32` newtype that implements [`Id`].
#[macro_export]
macro_rules! id_type {
    ($(#[$meta:meta])* $visibility:vis $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(::std::num::NonZeroU32);

        impl $crate::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                let id = u32::try_from(index + 1).ok().and_then(::std::num::NonZeroU32::new);
                Self(id.expect("an arena holds fewer than 2^32 entries"))
            }

            #[inline]
            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    };
}

id_type!(pub OpId);
id_type!(pub ValueId);
id_type!(pub BlockId);
id_type!(pub RegionId);

/// An arena: it hands out an id for each entry.
#[derive(Clone, Debug)]
pub struct IdVec<K, V>(Vec<V>, PhantomData<K>);

impl<K, V> Default for IdVec<K, V> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<K: Id, V> IdVec<K, V> {
    pub fn push(&mut self, value: V) -> K {
        self.0.push(value);
        K::new(self.0.len() - 1)
    }

    /// Makes room for a guessed number of entries, if there is that much.
    pub(crate) fn reserve(&mut self, more: usize) {
        _ = self.0.try_reserve(more);
        prefer_huge_pages(self.0.spare_capacity_mut());
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = K> + use<K, V> {
        (0..self.0.len()).map(K::new)
    }

    pub fn values(&self) -> std::slice::Iter<'_, V> {
        self.0.iter()
    }

    pub fn values_mut(&mut self) -> std::slice::IterMut<'_, V> {
        self.0.iter_mut()
    }
}

impl<K: Id, V> Index<K> for IdVec<K, V> {
    type Output = V;

    fn index(&self, id: K) -> &V {
        &self.0[id.index()]
    }
}

impl<K: Id, V> IndexMut<K> for IdVec<K, V> {
    fn index_mut(&mut self, id: K) -> &mut V {
        &mut self.0[id.index()]
    }
}

/// A side table in which every id has an entry, the default until it is written.
#[derive(Clone, Debug)]
pub struct IdMap<K, V> {
    entries: Vec<V>,
    default: V,
    key: PhantomData<K>,
}

impl<K, V: Default> Default for IdMap<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), default: V::default(), key: PhantomData }
    }
}

impl<K: Id, V> Index<K> for IdMap<K, V> {
    type Output = V;

    fn index(&self, id: K) -> &V {
        self.entries.get(id.index()).unwrap_or(&self.default)
    }
}

impl<K: Id, V: Default> IndexMut<K> for IdMap<K, V> {
    fn index_mut(&mut self, id: K) -> &mut V {
        if id.index() >= self.entries.len() {
            self.entries.resize_with(id.index() + 1, V::default);
        }
        &mut self.entries[id.index()]
    }
}
