//! Gives the inputs of a model static shapes.

use downhaul_tensor::{Tensor, TensorType};
use foldhash::{HashMap, HashSet};

use super::{proto, tensor};
use crate::error::{Outcome, ensure, refuse};
use crate::graph::Input;
use crate::{Fault, ImportError, Problem};

/// Where symbolic dimensions find their sizes.
#[derive(Clone, Copy, Default)]
pub struct Sizes<'a> {
    /// The tensors that a run will be given, or why they cannot be read, under their file's names.
    pub inputs: &'a [(String, Result<Tensor, String>)],
    /// Sizes by name. Axis 1 of input `x` is called `x.1` if the model gives it no name.
    pub dims: &'a [(String, usize)],
}

type Symbols = HashMap<String, usize>;

impl Sizes<'_> {
    /// The arguments of `graph`, and the size of each symbol. An input that has an initializer is
    /// an argument only if a tensor is given for it.
    pub(super) fn of_inputs(
        self,
        graph: &proto::Graph,
    ) -> Result<(Vec<Input>, Symbols), ImportError> {
        let initialized: HashSet<&str> =
            graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let given: HashMap<&str, _> = self.inputs.iter().map(|(name, x)| (&**name, x)).collect();
        let is_argument = |input: &&proto::ValueInfo| {
            !initialized.contains(&*input.name) || given.contains_key(&*input.name)
        };
        let mut symbols: Symbols = self.dims.iter().cloned().collect();
        let (mut inputs, mut faults, mut names) = (Vec::new(), Vec::new(), HashSet::default());
        for (number, info) in graph.input.iter().filter(is_argument).enumerate() {
            let spellings = [info.name.clone(), format!("arg{number}"), format!("arr_{number}")];
            let given = spellings.iter().find_map(|name| given.get(&**name).copied());
            let given =
                given.map(|offered| offered.as_ref().map_err(|why| Fault::Unreadable(why.clone())));
            match input_type(info, given.transpose()?.map(Tensor::ty), &mut symbols, &mut names) {
                Ok(ty) => inputs.push(super::input(&info.name, Some(ty))),
                Err(Fault::Invalid(cause)) => {
                    faults.push(Fault::Invalid(format!("input `{}`: {cause}", info.name)))
                }
                Err(Fault::UnknownDimension(_)) if !self.inputs.is_empty() => {
                    faults.push(Fault::Invalid(format!(
                        "input `{}`: no tensor has this name",
                        info.name
                    )));
                }
                Err(_) => {}
            }
        }
        let mut unknown: Vec<&String> =
            names.iter().filter(|&name| !symbols.contains_key(name)).collect();
        unknown.sort();
        if faults.is_empty() {
            faults.extend(unknown.into_iter().cloned().map(Fault::UnknownDimension));
        }
        let unused = self.dims.iter().filter(|(name, _)| !names.contains(name));
        faults.extend(
            unused.map(|(name, _)| Fault::Invalid(format!("no input has a dimension `{name}`"))),
        );
        match faults.is_empty() {
            true => Ok((inputs, symbols)),
            false => Err(Vec::from_iter(faults.into_iter().map(Problem::from)).into()),
        }
    }
}

/// Adds the names of the input's symbolic dimensions to `names`, and their sizes to `symbols`.
fn input_type(
    info: &proto::ValueInfo,
    given: Option<&TensorType>,
    symbols: &mut Symbols,
    names: &mut HashSet<String>,
) -> Outcome<TensorType> {
    let Some(declared) = info.ty.as_ref().and_then(|ty| ty.tensor.as_ref()) else {
        refuse!("only tensors are supported, not sequences, maps or optionals")
    };
    let element = tensor::element_type(declared.elem_type.into())?;
    let Some(proto::Shape { dim }) = &declared.shape else {
        let Some(given) = given else { refuse!("its rank is unknown; give `--inputs`") };
        return Ok(TensorType::new(element, &*given.shape));
    };
    if let Some(given) = given {
        ensure!(given.shape.len() == dim.len(), "expected rank {}, found {given}", dim.len());
    }
    let mut shape = Vec::new();
    for (axis, dim) in dim.iter().enumerate() {
        if let Some(size) = fixed_size(dim) {
            shape.push(Ok(size));
            continue;
        }
        let is_named = !matches!(&*dim.param, "" | "?");
        let name = if is_named { dim.param.clone() } else { format!("{}.{axis}", info.name) };
        names.insert(name.clone());
        // Exporters reuse a name for sizes that differ, so a given tensor has the last word.
        let size = given.map(|given| given.shape[axis]).or(symbols.get(&name).copied());
        shape.push(size.ok_or_else(|| Fault::UnknownDimension(name.clone())));
        if let Some(size) = size {
            symbols.entry(name).or_insert(size);
        }
    }
    Ok(TensorType::new(element, shape.into_iter().collect::<Outcome<Vec<_>>>()?))
}

/// The type of a value, if the model and the symbols determine it.
pub(super) fn static_type(info: &proto::ValueInfo, symbols: &Symbols) -> Option<TensorType> {
    let declared = info.ty.as_ref()?.tensor.as_ref()?;
    let size = |dim: &proto::Dimension| fixed_size(dim).or(symbols.get(&dim.param).copied());
    let shape: Vec<usize> = declared.shape.as_ref()?.dim.iter().map(size).collect::<Option<_>>()?;
    Some(TensorType::new(tensor::element_type(declared.elem_type.into()).ok()?, shape))
}

fn fixed_size(dim: &proto::Dimension) -> Option<usize> {
    usize::try_from(dim.value?).ok()
}
