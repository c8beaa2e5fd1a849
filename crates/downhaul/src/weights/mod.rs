//! The weights that a program names. Given to the compiler, they become constants. Left out of a
//! precompiled program, they become arguments, which loading binds.

#[cfg(feature = "compiler")]
mod arguments;
#[cfg(feature = "compiler")]
mod constants;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use downhaul_tensor::{Bytes, Tensor, TensorType, read_each_tensor};

#[cfg(feature = "compiler")]
pub(crate) use self::{arguments::defer, constants::bind};
use crate::compiled::Weights;
use crate::error::Report;
use crate::{Error, Result};

/// A tensor of a file, or why it cannot be read, which matters only if a program uses it.
pub(crate) type Offered = Result<Tensor, String>;

type Given = HashMap<String, Offered>;

pub(crate) fn read_offered(path: &Path) -> Result<Vec<(String, Offered)>> {
    let entries = read_each_tensor(path)?.into_iter();
    Ok(entries.map(|(name, tensor)| (name, tensor.map_err(|why| why.to_string()))).collect())
}

/// The data of each weight that a compiled program lacks.
pub(crate) fn for_loading(weights: &Weights, given: &Given) -> Result<Vec<Bytes>> {
    let late = match weights {
        Weights::Late(late) if late.is_empty() && !given.is_empty() => return Err(none_named()),
        Weights::Late(late) => late,
        &Weights::Inside(held) if given.is_empty() || checksum(given) == held => &Vec::new(),
        Weights::Inside(_) => {
            let message = "the weights that were given are not those that the program holds";
            let advice = "compile it without weights to choose them when it is loaded";
            return Err(Error::noted("weight", message, advice));
        }
    };
    let found = late.iter().map(|it| find(given, it.name(), Some(it.ty().clone()), it.ty()));
    found.map(|tensor| Ok(tensor?.data().clone())).collect()
}

/// Tells one set of weights from another.
pub(crate) fn checksum(given: &Given) -> u32 {
    let readable = given.iter().filter_map(|(name, tensor)| Some((name, tensor.as_ref().ok()?)));
    let mut sorted = Vec::from_iter(readable);
    sorted.sort_unstable_by_key(|&(name, _)| name);
    crate::checksum::of(sorted.iter().flat_map(|(name, tensor)| [name.as_bytes(), tensor.bytes()]))
}

fn none_named() -> Error {
    Error::new("weight", "weights were given, but the program names none")
}

/// Exporters may store a weight flat, so a tensor of rank 1 takes whatever shape is declared.
fn find(
    given: &Given,
    name: &str,
    ty: Option<TensorType>,
    declared: impl Display,
) -> Result<Tensor, Report> {
    let error = |found: &str| {
        Report::error("weight", format!("weight `{name}`: expected {declared}, found {found}"))
    };
    let Some(found) = given.get(name) else {
        return Err(match given.is_empty() {
            true => {
                error("nothing").note("no weights were given; `--weights` names a file of them")
            }
            #[cfg(feature = "compiler")]
            false => error("nothing").suggest(name, given.keys().map(String::as_str)),
            #[cfg(not(feature = "compiler"))]
            false => error("nothing"),
        });
    };
    let found = found.as_ref().map_err(|why| Report::error("file", why))?;
    let fitting = ty.filter(|ty| {
        ty.element == found.element_type()
            && (ty.shape == found.shape() || found.shape().len() == 1)
    });
    let reshaped = fitting.and_then(|ty| Tensor::new(ty, found.data().clone()).ok());
    reshaped.ok_or_else(|| error(&found.ty().to_string()))
}
