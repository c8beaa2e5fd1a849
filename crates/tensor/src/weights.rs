//! Tensors by name, which a program's weights are bound to when it is compiled or loaded.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::{Tensor, TensorType};

/// A tensor, or why it cannot be read, which matters only if a program uses it.
pub type Offered = Result<Tensor, String>;

/// What a caller offers for the weights that a program names.
#[derive(Clone, Debug, Default)]
pub struct Weights(pub BTreeMap<String, Offered>);

/// Why the weights do not suit a program, in the parts of a diagnostic.
#[derive(Clone, Debug)]
pub struct WeightError {
    /// The kind of problem.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// Further facts.
    pub notes: Vec<String>,
    /// A name that was not found, and those that were there.
    pub unknown: Option<(String, Vec<String>)>,
}

impl Weights {
    /// No weights at all.
    pub const NONE: &Self = &Self(BTreeMap::new());

    /// Whether none is offered.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The weight `name` as a tensor of type `ty`, which the program spells `declared`.
    ///
    /// Exporters may store a weight flat, so a tensor of rank 1 takes whatever shape is declared.
    pub fn find(
        &self,
        name: &str,
        ty: Option<TensorType>,
        declared: impl Display,
    ) -> Result<Tensor, WeightError> {
        let unfit = |found: &str| {
            WeightError::new(
                "weight",
                format!("weight `{name}`: expected {declared}, found {found}"),
            )
        };
        let found = match self.0.get(name) {
            Some(Ok(found)) => found,
            Some(Err(why)) => return Err(WeightError::new("file", why.clone())),
            None if self.is_empty() => {
                let notes = vec!["no weights were given; `--weights` names a file of them".into()];
                return Err(WeightError { notes, ..unfit("nothing") });
            }
            None => {
                let unknown = Some((name.into(), self.0.keys().cloned().collect()));
                return Err(WeightError { unknown, ..unfit("nothing") });
            }
        };
        let fitting = ty.filter(|ty| {
            ty.element == found.element_type()
                && (ty.shape == found.shape() || found.shape().len() == 1)
        });
        let reshaped = fitting.and_then(|ty| Tensor::new(ty, found.data().clone()).ok());
        reshaped.ok_or_else(|| unfit(&found.ty().to_string()))
    }
}

impl WeightError {
    fn new(code: &'static str, message: String) -> Self {
        Self { code, message, notes: Vec::new(), unknown: None }
    }

    /// For weights that are offered to a program which has no use for any.
    pub fn none_named() -> Self {
        Self::new("weight", "weights were given, but the program names none".into())
    }
}
