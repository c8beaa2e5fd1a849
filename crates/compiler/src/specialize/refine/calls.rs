//! Specialises functions for what their callers know, or inlines them where sizes are open.

use downhaul_builder::ids;
use downhaul_builder::shorthands::constant;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::Composite;
use downhaul_ir::{Attr, Dense, Op, OpState, RegionId, Type, Types};

use super::Refiner;
use super::ops::{is_sized, is_static};
use super::output::{Array, Refined, could_be_sizes};
use super::symbols::{Frame, Given, as_declared, check_bounds, entry_types};
use crate::specialize::input_names;
use crate::specialize::sizes::check_scopes;

/// Calls whose arguments keep changing could multiply the functions without end.
const MOST_SPECIALIZATIONS: usize = 100_000;

/// What is known of a value that crosses a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Fact {
    ty: Type,
    constant: Option<Dense>,
}

/// Where a call goes.
#[derive(Clone)]
pub enum Callee {
    /// To the function as it is.
    Unchanged,
    Inlined,
    Copy {
        name: String,
        results: Vec<Fact>,
    },
}

impl Fact {
    pub fn of(value: Array<'_>) -> Self {
        Self { ty: value.ty, constant: value.known().ok().flatten() }
    }

    /// The constant, or else `value`.
    pub fn or<'e>(&self, value: Array<'e>) -> Array<'e> {
        self.constant
            .clone()
            .map_or(value, |dense| value.e.array(value.e.edit(|b| constant(b, dense))))
    }
}

impl<'m, 'e> Refiner<'m, 'e> {
    /// Appends a refined copy of a function that is called from outside.
    pub(super) fn root(&mut self, function: Func<'m>, given: Given<'_>) -> Refined<()> {
        let frame = &mut Frame::default();
        let types = entry_types(function, given, frame);
        if let Some((name, ty)) =
            input_names(function).iter().zip(&types).find(|input| !is_sized(*input.1))
        {
            let message = format!("`{name}` is a {ty}, not a tensor with a known shape");
            return Err(function.error("signature", message).into());
        }
        let (region, block) = self.e.edit(|b| b.open_region(&types));
        self.out.begin(block);
        self.out.attribute_to(*function);
        self.out.inside(block, || check_bounds(self.e, function, &types))?;
        let inputs = Vec::from_iter(types.iter().map(|&ty| Fact { ty, constant: None }));
        let results = self.function_body(function, &inputs, region, frame)?;
        self.define(function, function.sym_name(), region, &results);
        Ok(())
    }

    /// Translates a call or a composite, which names `callee` in the attribute `key`.
    pub(super) fn call(
        &mut self,
        op: Op<'m>,
        (key, callee): (&'static str, Func<'m>),
        state: OpState,
    ) -> Refined<Vec<Array<'e>>> {
        let operands = Vec::from_iter(state.operands.iter().map(|&operand| self.e.array(operand)));
        match self.callee(op, callee, &operands)? {
            Callee::Inlined => {
                self.inlining.push(callee.id);
                let results = self.body(callee, operands, &mut Frame::default());
                self.inlining.pop();
                results
            }
            Callee::Unchanged
                if callee
                    .inputs()
                    .iter()
                    .chain(callee.outputs())
                    .all(|&ty| is_sized(ty) && !ty.is_open()) =>
            {
                Ok(self.unchecked(state))
            }
            Callee::Unchanged => {
                let message =
                    format!("@{} needs fixed sizes, since it cannot be inlined", callee.sym_name());
                Err(op.error("unsupported", message).into())
            }
            Callee::Copy { name, results } => {
                let types: Types = results.iter().map(|result| result.ty).collect();
                let values = self.unchecked(
                    state.with_attr(key, Attr::Symbol(name.into())).with_results(&types),
                );
                Ok(results.iter().zip(values).map(|(known, other)| known.or(other)).collect())
            }
        }
    }

    /// Appends a call, whose callee may not be in the new module yet.
    fn unchecked(&self, state: OpState) -> Vec<Array<'e>> {
        let results = self.e.edit(|b| {
            let call = b.create(state);
            b.results(call)
        });
        results.into_iter().map(|result| self.e.array(result)).collect()
    }

    fn callee(
        &mut self,
        call: Op<'m>,
        callee: Func<'m>,
        operands: &[Array<'e>],
    ) -> Refined<Callee> {
        let is_recursive = call.ancestors().any(|ancestor| ancestor == *callee)
            || self.inlining.contains(&callee.id);
        if callee.body().blocks().len() != 1 || is_recursive {
            return Ok(Callee::Unchanged);
        }
        // JAX computes some sizes, such as quotients, in functions that have no dynamic type.
        let gives_sizes = callee.outputs().iter().copied().all(could_be_sizes);
        let is_dynamic = self.dynamic.contains(&callee.id);
        let takes_sizes = operands.iter().any(|operand| self.out.holds_open_sizes(operand.id));
        let is_open =
            operands.iter().any(|operand| !is_static(operand.ty) && !operand.ty.is_memref());
        if is_open || (takes_sizes && (gives_sizes || is_dynamic)) {
            return Ok(Callee::Inlined);
        }
        let mut inputs = Vec::from_iter(operands.iter().copied().map(Fact::of));
        if call.is::<Composite>() {
            // Its decomposition must go on meaning the same as the op, for any operands.
            inputs.iter_mut().for_each(|input| input.constant = None);
        }
        if !(is_dynamic || (gives_sizes && inputs.iter().all(|input| input.constant.is_some()))) {
            return Ok(Callee::Unchanged);
        }
        let key = (callee.id, inputs);
        if let Some(known) = self.callees.get(&key) {
            return Ok(known.clone());
        }
        if self.callees.len() == MOST_SPECIALIZATIONS {
            let message = format!("functions are called in more than {MOST_SPECIALIZATIONS} ways");
            return Err(call.error("refine.limit", message).into());
        }
        // A call of it from within goes to the original.
        self.callees.insert(key.clone(), Callee::Unchanged);
        let made = self.copy(callee, &key.1);
        // One that fails may be called in a branch, and fails again where it is inlined.
        self.callees.insert(key, made.as_ref().map_or(Callee::Inlined, Clone::clone));
        made
    }

    /// Appends a copy of a function for these inputs, unless a size in it turns out to be open.
    fn copy(&mut self, function: Func<'m>, inputs: &[Fact]) -> Refined<Callee> {
        let mut name = format!("{}.{}", function.sym_name(), self.callees.len());
        while self.source.symbol(&name).is_some() {
            name.push('_');
        }
        let types: Types = inputs.iter().map(|input| input.ty).collect();
        let ((region, _), sized_ops) =
            (self.e.edit(|b| b.open_region(&types)), self.out.sized_ops());
        let results = self.function_body(function, inputs, region, &mut Frame::default())?;
        if self.out.sized_ops() > sized_ops {
            return Ok(Callee::Inlined);
        }
        self.define(function, &name, region, &results);
        Ok(Callee::Copy { name, results })
    }

    /// Fills `region` with the body of a function of one block, and says what it returns.
    fn function_body(
        &mut self,
        function: Func<'m>,
        inputs: &[Fact],
        region: RegionId,
        frame: &mut Frame,
    ) -> Refined<Vec<Fact>> {
        let block = self.e.edit(|b| b.region(region).entry().id);
        self.out.inside(block, || {
            self.out.attribute_to(*function);
            let arguments = self.e.edit(|b| b.arguments(block)).into_iter().zip(inputs);
            let arguments =
                arguments.map(|(argument, known)| known.or(self.e.array(argument))).collect();
            let returned = self.body(function, arguments, frame)?;
            self.terminate(function.body().entry(), &ids(&returned));
            Ok(returned.into_iter().map(Fact::of).collect())
        })
    }

    /// Appends what a function does with `arguments`, and returns its results.
    fn body(
        &mut self,
        function: Func<'m>,
        arguments: Vec<Array<'e>>,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        check_scopes(function)?;
        let block = function.body().entry();
        for (declared, argument) in block.arguments().iter().zip(arguments) {
            frame.bind_arguments(declared.ty(), argument.ty);
            let argument = as_declared(argument, frame.ty(declared.ty())?)?;
            frame.values.insert(declared.id, argument.id);
        }
        self.block(block, frame)
    }

    fn define(&self, function: Func<'m>, name: &str, region: RegionId, results: &[Fact]) {
        let results: Types = results.iter().map(|result| result.ty).collect();
        self.out.inside(self.e.edit(|b| b.body().id), || {
            self.e.edit(|b| {
                let signature =
                    Type::function(&b.region(region).entry().arguments().types(), &results);
                let mut state =
                    OpState::like(*function, &[]).with_attr("function_type", Attr::Type(signature));
                if name != function.sym_name() {
                    state = state.with_attr("sym_name", Attr::string(name));
                    state = state.with_attr("sym_visibility", Attr::string("private"));
                }
                state.regions.push(region);
                b.location = function.location();
                b.create(state);
            });
        });
    }
}
