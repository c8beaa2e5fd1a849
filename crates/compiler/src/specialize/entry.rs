//! The function that a run calls.

use std::sync::Arc;

use downhaul_dialects::downhaul::Checkpoint;
use downhaul_dialects::func::Func;
use downhaul_ir::{Diagnostic, Diagnostics, Module, Op, Verified, listed, verify};

use crate::signature::Cache;

const COPY_SUFFIX: &str = ".entry";

/// A function, with the module that holds it. Clones are cheap.
#[derive(Clone)]
pub struct Entry {
    module: Arc<Verified>,
    pub(super) name: String,
    /// How many of its last arguments are weights.
    pub(super) deferred_weights: usize,
    pub(super) caches: Vec<Cache>,
}

impl Entry {
    /// See [`find_entry`].
    pub fn find(module: Arc<Verified>, name: Option<&str>) -> Result<Self, Diagnostics> {
        let name = find_entry(&module, name)?.sym_name().into();
        Ok(Self { module, name, deferred_weights: 0, caches: Vec::new() })
    }

    pub fn module(&self) -> &Arc<Verified> {
        &self.module
    }

    /// Of a stage's output, this is the declaration in its checkpoint.
    pub fn function(&self) -> Func<'_> {
        let declared = Checkpoint::of(&self.module).map(Checkpoint::entry);
        declared
            .or_else(|| self.module.symbol(&self.name)?.get())
            .expect("every step keeps the entry")
    }

    /// The function of the same name in a rewritten module.
    pub(super) fn within(self, module: Module) -> Result<Self, Diagnostics> {
        Ok(Self { module: Arc::new(verify(module)?), ..self })
    }
}

/// The top-level functions that have a body.
pub fn functions(ir: &Module) -> impl Iterator<Item = Func<'_>> + Clone {
    ir.body().ops().filter_map(Op::get::<Func>).filter(|function| !function.body().is_empty())
}

/// The function called `name`; without a name, `@main` or the only public function. A stage's
/// output has only the entry that its checkpoint declares.
pub fn find_entry<'m>(ir: &'m Module, name: Option<&str>) -> Result<Func<'m>, Diagnostics> {
    let wanted = name.map_or("main", |name| name.trim_start_matches('@'));
    if let Some(declared) = Checkpoint::of(ir).map(Checkpoint::entry) {
        let own = declared.sym_name();
        if name.is_none() || wanted == own || wanted == own.trim_end_matches(COPY_SUFFIX) {
            return Ok(declared);
        }
        let message = format!("this is a stage's output for @{own}, not for @{wanted}");
        return Err(declared.error("entry", message).into());
    }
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
pub fn unused_name(function: Func<'_>) -> String {
    let mut name = function.sym_name().to_owned();
    while function.module.symbol(&name).is_some() {
        name += COPY_SUFFIX;
    }
    name
}
