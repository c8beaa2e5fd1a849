//! The weights of a saved program: inside it, or bound when it is loaded.

use downhaul_tensor::{Bytes, WeightError, Weights};

use crate::{Error, Parameter, Result};

/// Where the weights are that a program names.
#[derive(Clone)]
pub(crate) enum WeightsAt {
    /// They follow the inputs, and loading binds them. Often there are none.
    Late(Vec<Parameter>),
    /// They are among the constants, and the set that they came from had this checksum.
    Inside(u32),
}

impl WeightsAt {
    #[cfg(feature = "compiler")]
    pub fn inside(given: &Weights) -> Self {
        Self::Inside(checksum(given))
    }

    /// The data of each weight that the program lacks.
    pub fn bind(&self, given: &Weights) -> Result<Vec<Bytes>> {
        let data = |weight: &Parameter| {
            Ok(given.find(weight.name(), Some(weight.ty().clone()), weight.ty())?.data().clone())
        };
        match self {
            Self::Late(late) if late.is_empty() && !given.is_empty() => {
                Err(WeightError::none_named().into())
            }
            Self::Late(late) => late.iter().map(data).collect(),
            &Self::Inside(held) if given.is_empty() || checksum(given) == held => Ok(Vec::new()),
            Self::Inside(_) => {
                let message = "the weights that were given are not those that the program holds";
                let advice = "compile it without weights to choose them when it is loaded";
                Err(Error::noted("weight", message, advice))
            }
        }
    }
}

/// Tells one set of weights from another.
fn checksum(given: &Weights) -> u32 {
    let readable = given.0.iter().filter_map(|(name, tensor)| Some((name, tensor.as_ref().ok()?)));
    super::checksum::of(readable.flat_map(|(name, tensor)| [name.as_bytes(), tensor.bytes()]))
}
