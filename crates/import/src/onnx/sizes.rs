//! Makes the inputs of a model into the arguments of a program.
//!
//! A symbolic dimension that is given no size stays open. A sequence becomes an argument for each
//! of its tensors, and an optional becomes one unless the given inputs lack it.

use downhaul_ir::{Extent, Extents, Type};
use downhaul_tensor::{Tensor, TensorType};
use foldhash::{HashMap, HashSet};

use super::{needed, proto, tensor};
use crate::compound::MOST_LISTED;
use crate::emit::RESERVED;
use crate::error::{Outcome, ensure, refuse};
use crate::graph::Input;
use crate::{Fault, ImportError, Node, Port, Problem};

/// Where symbolic dimensions find their sizes.
#[derive(Clone, Copy, Default)]
pub struct Sizes<'a> {
    /// The tensors that a run will be given, or why they cannot be read, under their file's names.
    pub inputs: &'a [(String, Result<Tensor, String>)],
    /// Sizes by name. Axis 1 of input `x` is called `x.1` if the model gives it no name, and the
    /// length of a sequence `x` is called `x`.
    pub dims: &'a [(String, usize)],
}

pub(super) type Symbols = HashMap<String, usize>;

#[derive(Default)]
pub(super) struct Arguments {
    pub inputs: Vec<Input>,
    /// Those that make the inputs which are not tensors.
    pub nodes: Vec<Node>,
    /// The sizes that are fixed.
    pub symbols: Symbols,
}

/// A tensor that the program takes.
struct Argument<'a> {
    name: String,
    declared: &'a proto::TensorType,
    given: Option<&'a TensorType>,
    /// The tensors of a sequence may differ in size, whatever its dimensions are called.
    shares_names: bool,
}

impl<'a> Sizes<'a> {
    /// An input that has an initializer is an argument only if a tensor is given for it.
    pub(super) fn arguments(self, graph: &'a proto::Graph) -> Result<Arguments, ImportError> {
        let initialized: HashSet<&str> =
            graph.initializer.iter().map(|tensor| &*tensor.name).collect();
        let given: HashMap<&str, _> = self.inputs.iter().map(|(name, x)| (&**name, x)).collect();
        let (mut all, mut nodes, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        let mut names = HashSet::default();
        for info in &graph.input {
            if !initialized.contains(&*info.name) || given.contains_key(&*info.name) {
                match self.take_apart(&info.name, info.ty.as_ref(), &given, &mut all) {
                    Ok(node) => nodes.extend(node),
                    Err(fault) => faults.push(of_input(&info.name, fault)),
                }
            }
        }
        names.extend(nodes.iter().map(|node| node.id.to_string()));

        let mut symbols: Symbols = self.dims.iter().cloned().collect();
        for argument in &all {
            for (axis, name) in argument.dimension_names() {
                let size = argument.given.and_then(|given| given.shape.get(axis));
                symbols.extend(
                    size.filter(|_| !symbols.contains_key(&name)).map(|&size| (name.clone(), size)),
                );
                names.insert(name);
            }
        }
        let (renamed, mut inputs) = (apart_by_branch(graph, &all), Vec::new());
        for argument in &all {
            match argument.ty(&symbols, &renamed) {
                Ok(ty) => inputs.push(super::input(&argument.name, Some(ty))),
                Err(fault) => faults.push(of_input(&argument.name, fault)),
            }
        }
        let unused = self.dims.iter().filter(|(name, _)| !names.contains(name));
        faults.extend(
            unused.map(|(name, _)| Fault::Invalid(format!("no input has a dimension `{name}`"))),
        );
        match faults.is_empty() {
            true => Ok(Arguments { inputs, nodes, symbols }),
            false => Err(Vec::from_iter(faults.into_iter().map(Problem::from)).into()),
        }
    }

    /// Adds the tensors of an input to `all`. Unless it is one, also gives the node that makes it.
    fn take_apart(
        self,
        name: &str,
        ty: Option<&'a proto::Type>,
        given: &HashMap<&str, &'a Result<Tensor, String>>,
        all: &mut Vec<Argument<'a>>,
    ) -> Outcome<Option<Node>> {
        let find = |name: &str, number: usize| {
            let spellings = [name.into(), format!("arg{number}"), format!("arr_{number}")];
            let offered = spellings.iter().find_map(|name| given.get(&**name).copied());
            let read = |offered: &'a Result<Tensor, String>| {
                offered.as_ref().map(Tensor::ty).map_err(|why| Fault::Unreadable(why.clone()))
            };
            offered.map(read).transpose()
        };
        let maker = |op, operands: &[Port]| Node {
            names: Some(vec![Some(Port::named(name))]),
            ..Node::new(op, operands).id(name)
        };
        let listed = (0..).take_while(|at| given.contains_key(&*format!("{name}.{at}"))).count();
        let held = ty.and_then(|ty| ty.optional.as_deref()?.element.as_deref());
        if held.is_some() && !given.is_empty() && listed == 0 && find(name, all.len())?.is_none() {
            return Ok(Some(maker("onnx.Optional", &[])));
        }
        let ty = held.or(ty);
        if let Some(declared) = ty.and_then(|ty| ty.tensor.as_ref()) {
            let given = find(name, all.len())?;
            all.push(Argument { name: name.into(), declared, given, shares_names: true });
            return Ok(None);
        }
        let element = ty.and_then(|ty| ty.sequence.as_deref()?.element.as_deref()?.tensor.as_ref());
        let Some(declared) = element else {
            refuse!("only tensors, sequences of them and optionals are supported")
        };
        let fixed = self.dims.iter().find(|dim| dim.0 == name).map(|dim| dim.1);
        let Some(count) = fixed.or((!given.is_empty()).then_some(listed)) else {
            refuse!(
                "a program takes a fixed number of tensors, so this sequence needs a length; \
                 give `--dim {name}=LENGTH`, or `--inputs` with `{name}.0`, `{name}.1` and so on"
            )
        };
        ensure!(count <= MOST_LISTED, "a sequence may list at most {MOST_LISTED} tensors");
        let mut items = Vec::new();
        for name in (0..count).map(|at| format!("{name}.{at}")) {
            let given = find(&name, all.len())?;
            items.push(Port::named(&name));
            all.push(Argument { name, declared, given, shares_names: false });
        }
        Ok(Some(maker("onnx.SequenceConstruct", &items)))
    }
}

/// By the name of an argument and that of its dimension, the name of the symbol.
type Renamed<'a> = HashMap<(&'a str, String), String>;

impl Argument<'_> {
    /// The axes that the model gives no size, and what they are called.
    fn dimension_names(&self) -> impl Iterator<Item = (usize, String)> {
        let dims = self.declared.shape.iter().flat_map(|shape| &shape.dim).enumerate();
        dims.filter(|(_, dim)| fixed_size(dim).is_none()).map(|(axis, dim)| {
            let is_named = !matches!(&*dim.param, "" | "?" | "-1" | "None") && self.shares_names;
            (axis, if is_named { dim.param.clone() } else { format!("{}.{axis}", self.name) })
        })
    }

    fn ty(&self, symbols: &Symbols, renamed: &Renamed<'_>) -> Outcome<Type> {
        let element = tensor::element_type(self.declared.elem_type.into())?;
        let Some(proto::Shape { dim }) = &self.declared.shape else {
            let Some(given) = self.given else { refuse!("its rank is unknown; give `--inputs`") };
            return Ok((&TensorType::new(element, &*given.shape)).into());
        };
        if let Some(given) = self.given {
            ensure!(given.shape.len() == dim.len(), "expected rank {}, found {given}", dim.len());
        }
        let mut shape = Extents::from_iter(dim.iter().map(|dim| dim.value.unwrap_or(0)));
        for (axis, name) in self.dimension_names() {
            ensure!(!name.starts_with(RESERVED), "a dimension cannot be called `{name}`");
            // Exporters reuse a name for sizes that differ, so a given tensor has the last word.
            let size = self.given.map(|given| given.shape[axis]).or(symbols.get(&name).copied());
            shape[axis] = match size {
                Some(size) => i64::try_from(size).unwrap_or(i64::MAX).into(),
                None => Extent::symbol(renamed.get(&(&*self.name, name.clone())).unwrap_or(&name)),
            };
        }
        Ok(Type::sized(&shape, element.into()))
    }
}

/// A model that merges two others under an `If` is given placeholders for the inputs of the branch
/// that does not run. So where all the inputs with a dimension belong to one branch or another, it
/// is a symbol of its own in each.
fn apart_by_branch<'a>(graph: &proto::Graph, all: &'a [Argument<'_>]) -> Renamed<'a> {
    let branches = needed::sole_branches(graph);
    let mut users: HashMap<String, Vec<_>> = HashMap::default();
    for argument in all {
        for (axis, name) in argument.dimension_names() {
            let branch = branches.get(&*argument.name).copied();
            users.entry(name).or_default().push((&*argument.name, axis, branch));
        }
    }
    let mut renamed = Renamed::default();
    for (name, users) in users.iter().filter(|(_, users)| users.iter().all(|user| user.2.is_some()))
    {
        let mut symbols = HashMap::from_iter([(users[0].2, name.clone())]);
        for &(input, axis, branch) in users {
            let symbol = symbols.entry(branch).or_insert_with(|| format!("{input}.{axis}"));
            renamed.insert((input, name.clone()), symbol.clone());
        }
    }
    renamed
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

fn of_input(name: &str, fault: Fault) -> Fault {
    match fault {
        Fault::Invalid(cause) => Fault::Invalid(format!("input `{name}`: {cause}")),
        other => other,
    }
}
