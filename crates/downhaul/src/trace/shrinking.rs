//! Between a run and what the reducer works on.

use downhaul_compiler::specialize::find_entry;
use downhaul_dialects::downhaul::Watched;
use downhaul_dialects::stablehlo::Token;
use downhaul_ir::{self as ir, Id, IdMap, Type, TypeKind, ValueId};
use downhaul_reduce::{Candidate, Contents};

use super::{Case, watches};
use crate::{Engine, Module, Options, Result, Tensor};

/// A candidate's loop may have lost its end, and the values of its first trips are all that count.
const MOST_TURNS: usize = 10_000;

impl Case {
    /// `inputs` are those of a run of `module`, if any is known.
    pub fn candidate(
        module: ir::Module,
        entry: Option<&str>,
        inputs: Option<Vec<Tensor>>,
    ) -> Candidate {
        let function = module
            .body()
            .ops()
            .all(ir::Op::is_well_formed)
            .then(|| find_entry(&module, entry).ok())
            .flatten();
        let inputs = function.zip(inputs).map(|(function, inputs)| {
            let mut rest = inputs.into_iter();
            function
                .inputs()
                .iter()
                .map(|&ty| rest.by_ref().take(tensors_in(ty)).collect())
                .collect()
        });
        Candidate { entry: function.map(|function| function.sym_name().into()), inputs, module }
    }

    /// Fails if the candidate does not verify.
    pub fn of(candidate: &Candidate, options: &Options) -> Result<Self> {
        let options = Options { entry: candidate.entry.clone(), ..options.clone() };
        let inputs = candidate.inputs.iter().flatten().flatten().cloned().collect();
        Self::new(Module::verify(candidate.module.clone())?, options, inputs)
    }

    /// What each value holds first on the reference engine, as far as the run gets.
    pub fn contents(candidate: &Candidate, options: &Options) -> Contents {
        let (mut watched, mut contents) = (IdMap::default(), Contents::default());
        for value in watches::values(&candidate.module) {
            watched[value.id] =
                Some(Watched { names: vec![value.id.index().to_string()], ..Watched::default() });
        }
        let case = Self::of(candidate, &options.clone().engine(Engine::Reference));
        let case = case.and_then(|case| {
            Ok(Self { module: watches::with(&candidate.module, &watched)?, ..case })
        });
        let values = case.map(|case| case.values(Some(MOST_TURNS)).0).unwrap_or_default();
        // The members of a tuple come in order, with its number before a dot.
        for (name, tensor) in values.firsts() {
            let id =
                name.split('.').next().and_then(|number| number.parse().ok()).map(ValueId::new);
            id.into_iter().for_each(|id| contents[id].get_or_insert_default().push(tensor.clone()));
        }
        contents
    }
}

fn tensors_in(ty: Type) -> usize {
    match ty.kind() {
        TypeKind::Tuple(members) => members.iter().copied().map(tensors_in).sum(),
        _ => usize::from(ty.get::<Token>().is_none()),
    }
}
