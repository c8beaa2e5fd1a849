//! Derives loop nests from tensor ops. This is the only place that does: later roots read the
//! nests from the `kernel` dialect.

mod elements;
mod nests;

use std::ops::{Deref, DerefMut};

use downhaul_ir::Module;

use self::elements::Points;
pub use self::elements::viewed;
use super::storage::Storage;
use crate::formula::Formulas;

/// It dereferences to the formulas that it has made so far.
pub struct Deriver<'m> {
    formulas: Formulas<'m>,
    storage: &'m Storage,
    points: Points,
}

impl<'m> Deriver<'m> {
    pub fn new(module: &'m Module, storage: &'m Storage) -> Self {
        Self { formulas: Formulas::new(module), storage, points: Points::default() }
    }
}

impl<'m> Deref for Deriver<'m> {
    type Target = Formulas<'m>;

    fn deref(&self) -> &Formulas<'m> {
        &self.formulas
    }
}

impl<'m> DerefMut for Deriver<'m> {
    fn deref_mut(&mut self) -> &mut Formulas<'m> {
        &mut self.formulas
    }
}
