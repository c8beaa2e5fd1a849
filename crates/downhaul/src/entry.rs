//! What an engine is given: a function with static shapes, in a module with its weights inside.

use downhaul_compiler::{refine, unshard};
use downhaul_dialects::func::Func;
use downhaul_ir::{DYNAMIC, Diagnostic, Op, Type, Verified};
use downhaul_reference::Settings;
use downhaul_tensor::TensorType;

use crate::signature::{input_names, wrong_count, wrong_type};
use crate::{Error, Module, Options, Result, flatten, weights};

#[derive(Clone)]
pub(crate) struct Entry {
    module: Module,
    name: String,
    pub settings: Settings,
}

impl Entry {
    pub fn prepare(module: &Module, options: &Options) -> Result<Self> {
        Self::with_weights_unbound(module, options)?.bound(options)
    }

    /// Without weights in `options`, those that the program names become the last arguments. Also
    /// returns how many they are.
    pub fn prepare_to_save(module: &Module, options: &Options) -> Result<(Self, usize)> {
        let entry = Self::with_weights_unbound(module, options)?;
        let (module, late) = match options.weights.is_empty() {
            true => weights::defer(&entry.module, entry.function())?,
            false => (entry.module, 0),
        };
        Ok((Self { module, ..entry }.bound(options)?, late))
    }

    fn bound(self, options: &Options) -> Result<Self> {
        Ok(Self { module: weights::bind(&self.module, &options.weights)?, ..self })
    }

    fn with_weights_unbound(module: &Module, options: &Options) -> Result<Self> {
        downhaul_import::refuse_placeholders(module.ir.root())?;
        let flat = Self::flat(&on_one_device(&module.admitted()?)?, options)?;
        if let Some(types) = &options.input_types {
            check_input_types(flat.function(), types)?;
        }
        Ok(Self { module: with_static_shapes(&flat.module, flat.function(), options)?, ..flat })
    }

    /// The entry with only tensors in its signature, whose shapes may still be dynamic.
    pub fn flat(module: &Module, options: &Options) -> Result<Self> {
        let (function, settings) =
            (find(&module.ir, options.entry.as_deref())?, options.settings(module));
        if !flatten::is_needed(function) {
            return Ok(Self { module: module.clone(), name: function.sym_name().into(), settings });
        }
        let name = unused_name(function);
        let module = flatten::signature(function, &name, options.tokens_as_tensors)?;
        Ok(Self { module, name, settings })
    }

    pub fn ir(&self) -> &Verified {
        &self.module.ir
    }

    pub fn function(&self) -> Func<'_> {
        self.ir().symbol(&self.name).and_then(Op::get).expect("the entry was found in this module")
    }
}

fn on_one_device(module: &Module) -> Result<Module> {
    if !unshard::is_needed(&module.ir) {
        return Ok(module.clone());
    }
    Module::verify(unshard::unshard(&module.ir).map_err(|error| *error)?)
}

/// Specialises a shape-polymorphic entry for the inputs that it will be given.
fn with_static_shapes(module: &Module, entry: Func<'_>, options: &Options) -> Result<Module> {
    if !refine::is_needed(entry) {
        return Ok(module.clone());
    }
    let mut inputs = entry.inputs().to_vec();
    for (input, given) in inputs.iter_mut().zip(options.input_types.iter().flatten()) {
        *input = Type::from(given).with_element(input.element());
    }
    Module::verify(refine::specialize(entry, &inputs)?)
}

/// The top-level functions that have a body.
pub(crate) fn functions(ir: &Verified) -> impl Iterator<Item = Func<'_>> + Clone {
    ir.body().ops().filter_map(Op::get::<Func>).filter(|function| !function.body().is_empty())
}

/// The function called `name`; without a name, `@main` or the only public function.
pub(crate) fn find<'m>(ir: &'m Verified, name: Option<&str>) -> Result<Func<'m>> {
    let wanted = name.map_or("main", |name| name.trim_start_matches('@'));
    if let Some(function) = functions(ir).find(|function| function.sym_name() == wanted) {
        return Ok(function);
    }
    let public: Vec<Func> = functions(ir).filter(|function| function.is_public()).collect();
    if let (None, &[only]) = (name, &public[..]) {
        return Ok(only);
    }
    let missing = format!("{} defines no function @{wanted}", ir.source().name());
    let missing =
        Diagnostic::error("entry", missing).suggest(wanted, functions(ir).map(Func::sym_name));
    Err(match &public[..] {
        [] => missing.into(),
        _ => {
            let names = listed(public.iter().map(|function| function.sym_name()));
            missing.note(format!("name one of its public functions as the entry: {names}")).into()
        }
    })
}

/// A name for a rewritten copy of `function` that nothing in its module has.
pub(crate) fn unused_name(function: Func<'_>) -> String {
    let mut name = function.sym_name().to_owned();
    while function.module.symbol(&name).is_some() {
        name += ".entry";
    }
    name
}

/// The first few of `names`, for a message.
pub(crate) fn listed<'a>(mut names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let shown: Vec<String> = names.by_ref().take(8).map(|name| format!("`{name}`")).collect();
    match names.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn check_input_types(function: Func<'_>, given: &[TensorType]) -> Result<()> {
    if given.len() != function.inputs().len() {
        return Err(wrong_count("input", function.inputs().len(), given.len()));
    }
    let inputs = input_names(function).into_iter().zip(function.inputs()).zip(given);
    let wrong = inputs.filter(|((_, declared), given)| !admits(**declared, given));
    Error::gather(
        wrong.map(|((name, declared), given)| wrong_type("input", &name, declared, given)),
    )
}

fn admits(declared: Type, given: &TensorType) -> bool {
    let scalar = downhaul_reference::host_type(Type::tensor(&[], declared.element()));
    let fits =
        |(&declared, &given): (&i64, &usize)| declared == DYNAMIC || declared == given as i64;
    scalar.is_some_and(|scalar| scalar.element == given.element)
        && declared.rank() == given.shape.len()
        && declared.shape().iter().zip(&given.shape).all(fits)
}
