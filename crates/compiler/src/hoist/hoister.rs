//! Copies a test, with its calls inlined and its constants and assertions taken out.

use std::collections::HashMap;

use downhaul_dialects::func::{Call, Func, Return};
use downhaul_dialects::stablehlo::{self as hlo, BitcastConvert, Constant};
use downhaul_ir::{
    Block, BlockId, Builder, Dense, Diagnostics, Mapping, Module, Op, OpState, Type, Value,
    ValueId, Values,
};
use downhaul_reference::{Assertion, Expected, constant, host_type};
use downhaul_tensor::Tensor;

use super::{Claim, Hoisted, Side};
use crate::rules::calls::import_callees;
use crate::specialize::unused_name;

type Result<T> = std::result::Result<T, Diagnostics>;

/// Calls beyond these bounds stay calls, which keeps recursion finite.
const MAX_INLINE_DEPTH: usize = 64;
const MAX_INLINED_OPS: usize = 1 << 18;

/// Adds the hoisted form of `test` to `module`, with all that it still calls.
pub fn hoist<'m>(test: Func<'m>, module: &mut Module) -> Result<Hoisted<'m>> {
    let mut builder = Builder::at_top(module);
    let top = builder.block;
    let (region, body) = builder.open_region(&[]);
    builder.block = body;
    let (inputs, known, outputs, claims, calls) = Default::default();
    let mut hoister = Hoister { builder, entry: body, inputs, known, outputs, claims, calls };
    // The test's own results are computed too, although nothing judges them.
    for result in hoister.inline(test.body().entry(), &[], &mut Mapping::default(), 0)? {
        if hoister.builder.ty(result).host_tensor().is_some() {
            hoister.outputs.push(result);
        }
    }

    let Hoister { mut builder, inputs, outputs, claims, .. } = hoister;
    builder.location = test.location();
    Return::build(&mut builder, &outputs);
    let signature =
        Type::function(&builder.types(&builder.arguments(body)), &builder.types(&outputs));
    let entry = unused_name(test);
    builder.block = top;
    let function = Func::build(&mut builder, &entry, signature, None, region);
    import_callees(&mut builder, function, test.module);
    Ok(Hoisted { entry, inputs, claims })
}

struct Hoister<'b, 'm> {
    builder: Builder<'b>,
    entry: BlockId,
    inputs: Vec<Tensor>,
    /// The constant behind each argument.
    known: HashMap<ValueId, Tensor>,
    outputs: Vec<ValueId>,
    claims: Vec<Claim<'m>>,
    /// How many calls have been inlined. They count as ops, since a call may leave none behind.
    calls: usize,
}

impl<'m> Hoister<'_, 'm> {
    fn inline(
        &mut self,
        block: Block<'m>,
        arguments: &[ValueId],
        mapping: &mut Mapping,
        depth: usize,
    ) -> Result<Values> {
        mapping.insert_all(block.arguments().ids, arguments);
        for op in block.body() {
            self.builder.location = op.location();
            match self.replace(op, mapping, depth)? {
                Some(results) => mapping.insert_all(op.results().ids, &results),
                None => drop(self.builder.import(op, mapping)),
            }
        }
        Ok(mapping.get_all(block.yielded().ids))
    }

    /// What stands for the results of `op`, unless it is to be copied.
    fn replace(
        &mut self,
        op: Op<'m>,
        mapping: &mut Mapping,
        depth: usize,
    ) -> Result<Option<Values>> {
        if let Some(callee) = op.get().and_then(Call::function)
            && callee.body().blocks().len() == 1
            && depth < MAX_INLINE_DEPTH
            && self.builder.ops_created() + self.inputs.len() + self.claims.len() + self.calls
                < MAX_INLINED_OPS
        {
            self.calls += 1;
            let arguments = mapping.get_all(op.operands().ids);
            return self
                .inline(callee.body().entry(), &arguments, &mut Mapping::default(), depth + 1)
                .map(Some);
        }
        if op.is::<hlo::While>() || op.is::<hlo::If>() || op.is::<hlo::Case>() {
            return self.control(op, mapping, depth).map(Some);
        }
        if let Some(value) = op.get().map(Constant::value)
            && host_type(op.result(0).ty()).is_some()
        {
            return Ok(Some(Values::from_slice(&[
                self.argument(op.result(0).ty(), constant(op, value)?)
            ])));
        }
        let Some(Assertion { actual, expected, criterion }) =
            Assertion::of(op).filter(|_| self.builder.block == self.entry)
        else {
            return Ok(None);
        };
        let actual = self.observe(mapping.get(actual.id));
        let expected = match expected {
            Expected::Value(value) => self.observe(mapping.get(value.id)),
            Expected::Constant(value) => Side::Known(constant(op, value)?),
        };
        self.claims.push(Claim { op, criterion, actual, expected });
        // An assertion that has a result returns true: otherwise the test has failed anyway.
        let truth = |result: Value| constant(op, &Dense::splat(result.ty(), 1.0).into());
        op.results()
            .iter()
            .map(|result| Ok(self.argument(result.ty(), truth(result)?)))
            .collect::<Result<_>>()
            .map(Some)
    }

    fn control(&mut self, op: Op<'m>, mapping: &mut Mapping, depth: usize) -> Result<Values> {
        let mut state = OpState::like(op, &mapping.get_all(op.operands().ids));
        for block in op.regions().map(|region| region.entry()) {
            let (region, inside) = self.builder.open_region(&block.arguments().types());
            let outside = std::mem::replace(&mut self.builder.block, inside);
            let yielded =
                self.inline(block, &self.builder.arguments(inside), mapping, depth + 1)?;
            hlo::Return::build(&mut self.builder, &yielded);
            self.builder.block = outside;
            state.regions.push(region);
        }
        self.builder.location = op.location();
        let copy = self.builder.create(state);
        Ok(self.builder.results(copy))
    }

    fn argument(&mut self, ty: Type, tensor: Tensor) -> ValueId {
        let argument = self.builder.add_argument(self.entry, ty);
        self.known.insert(argument, tensor.clone());
        self.inputs.push(tensor);
        argument
    }

    fn observe(&mut self, mut value: ValueId) -> Side {
        if let Some(tensor) = self.known.get(&value) {
            return Side::Known(tensor.clone());
        }
        let ty = self.builder.ty(value);
        if let (None, Some(stored)) = (ty.host_tensor(), host_type(ty)) {
            value = BitcastConvert::build(&mut self.builder, value, (&stored).into());
        }
        self.outputs.push(value);
        Side::Output(self.outputs.len() - 1)
    }
}
