//! Specialises functions for what their callers know.

use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Composite;
use downhaul_ir::{Attr, Builder, Dense, Mapping, Op, OpState, Type, Types, ValueId, Values};

use super::ops::{cast_all, constant, could_be_sizes, small_constant};
use super::{Refined, Refiner};

/// Calls whose arguments keep changing could multiply the functions without end.
const MOST_SPECIALIZATIONS: usize = 100_000;

/// What is known of a value that crosses a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Fact {
    pub ty: Type,
    pub constant: Option<Dense>,
}

#[derive(Clone)]
pub(super) struct Specialization {
    name: String,
    results: Vec<Fact>,
}

impl Fact {
    fn of(builder: &Builder<'_>, value: ValueId) -> Self {
        Self { ty: builder.ty(value), constant: small_constant(builder.value(value)).cloned() }
    }

    /// The constant, or else `value`.
    fn or(&self, builder: &mut Builder<'_>, value: ValueId) -> ValueId {
        self.constant.clone().map_or(value, |dense| constant(builder, dense))
    }
}

impl<'m> Refiner<'m> {
    /// Translates a call or a composite, which names `callee` in the attribute `key`.
    pub(super) fn call(
        &mut self,
        builder: &mut Builder<'_>,
        op: Op<'m>,
        (key, callee): (&'static str, Func<'m>),
        mut state: OpState,
    ) -> Refined<Values> {
        let mut inputs: Vec<_> =
            state.operands.iter().map(|&operand| Fact::of(builder, operand)).collect();
        if op.is::<Composite>() {
            // Its decomposition must go on meaning the same as the op, for any operands.
            inputs.iter_mut().for_each(|input| input.constant = None);
        }
        let Some(Specialization { name, results }) =
            self.specialization(builder, op, callee, inputs)?
        else {
            state.operands = cast_all(builder, &state.operands, callee.inputs());
            let call = builder.create(state);
            return Ok(builder.results(call));
        };
        let types: Types = results.iter().map(|result| result.ty).collect();
        let call =
            builder.create(state.with_attr(key, Attr::Symbol(name.into())).with_results(&types));
        Ok(results
            .iter()
            .zip(builder.results(call))
            .map(|(known, other)| known.or(builder, other))
            .collect())
    }

    /// `None` if the call should go to the function as it is.
    fn specialization(
        &mut self,
        builder: &mut Builder<'_>,
        call: Op<'m>,
        callee: Func<'m>,
        inputs: Vec<Fact>,
    ) -> Refined<Option<Specialization>> {
        let is_recursive = call.ancestors().any(|ancestor| ancestor == *callee);
        // JAX computes some sizes, such as quotients, in functions that have no dynamic type.
        let computes_sizes = callee.outputs().iter().copied().all(could_be_sizes)
            && inputs.iter().all(|input| input.constant.is_some());
        let can_gain = computes_sizes || self.dynamic.contains(&callee.id);
        if !can_gain || callee.body().blocks().len() != 1 || is_recursive {
            return Ok(None);
        }
        let key = (callee.id, inputs);
        if let Some(known) = self.specializations.get(&key) {
            return Ok(known.clone());
        }
        if self.specializations.len() == MOST_SPECIALIZATIONS {
            let message = format!("functions are called in more than {MOST_SPECIALIZATIONS} ways");
            return Err(call.error("refine.limit", message).into());
        }
        self.specializations.insert(key.clone(), None);
        let mut name = format!("{}.{}", callee.sym_name(), self.specializations.len());
        while self.source.symbol(&name).is_some() {
            name.push('_');
        }
        let top = builder.body().id;
        let results = self.function(&mut Builder::new(builder, top), callee, &key.1, &name)?;
        let done = Some(Specialization { name, results });
        self.specializations.insert(key, done.clone());
        Ok(done)
    }

    /// Appends a refined copy of a function of one block, and says what it returns.
    pub(super) fn function(
        &mut self,
        builder: &mut Builder<'_>,
        function: Func<'m>,
        inputs: &[Fact],
        name: &str,
    ) -> Refined<Vec<Fact>> {
        let types: Types = inputs.iter().map(|input| input.ty).collect();
        let (body, (region, entry)) = (function.body().entry(), builder.open_region(&types));
        let (inner, mut mapping) = (&mut Builder::new(builder, entry), Mapping::default());
        inner.location = function.location();
        for ((old, new), known) in body.arguments().iter().zip(inner.arguments(entry)).zip(inputs) {
            mapping.insert(old.id, known.or(inner, new));
        }
        let returned = self.block(inner, body, &mut mapping)?;
        super::control::terminate(inner, body, &returned);
        let results = returned.iter().map(|&value| Fact::of(builder, value)).collect();

        let signature = Attr::Type(Type::function(&types, &builder.types(&returned)));
        let mut state = OpState::like(*function, &[]).with_attr("function_type", signature);
        if name != function.sym_name() {
            state = state.with_attr("sym_name", Attr::string(name));
            state = state.with_attr("sym_visibility", Attr::string("private"));
        }
        state.regions.push(region);
        builder.location = function.location();
        builder.create(state);
        Ok(results)
    }
}
