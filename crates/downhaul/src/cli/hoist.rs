//! Rewrites a test into an ordinary function that any engine can run.
//!
//! Calls are inlined. Constants become arguments, so that nothing can be folded, and the operands
//! of assertions become results, which the host judges afterwards. Whatever lies inside a region
//! stays where it is.

use std::collections::{HashMap, HashSet};

use downhaul_dialects::func::{Call, Func, Return};
use downhaul_dialects::stablehlo::{BitcastConvert, Constant};
use downhaul_ir::{Attr, Block, Builder, Dense, Mapping, Op, Type, ValueId, Values};
use downhaul_reference::{Assertion, Criterion, Expected, constant, host_type};
use downhaul_tensor::Tensor;

use crate::entry::unused_name;
use crate::{Error, Module, Result};

pub struct Hoisted<'m> {
    pub module: Module,
    pub entry: String,
    pub inputs: Vec<Tensor>,
    claims: Vec<Claim<'m>>,
}

struct Claim<'m> {
    op: Op<'m>,
    criterion: Criterion,
    actual: Side,
    expected: Side,
}

enum Side {
    Known(Tensor),
    Output(usize),
}

/// Calls beyond these bounds stay calls, which keeps recursion finite.
const MAX_INLINE_DEPTH: usize = 64;
const MAX_INLINED_OPS: usize = 1 << 18;

impl<'m> Hoisted<'m> {
    pub fn new(test: Func<'m>) -> Result<Self> {
        let mut ir = test.module.successor();
        let mut builder = Builder::at_top(&mut ir);
        let top = builder.block;
        let (region, body) = builder.open_region(&[]);
        builder.block = body;
        let (inputs, known, outputs, claims) = Default::default();
        let mut hoister = Hoister { builder, inputs, known, outputs, claims };
        // The test's own results are computed too, although nothing judges them.
        for result in hoister.inline(test.body().entry(), &[], 0)? {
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
        Ok(Self { module: Module::verify(ir)?, entry, inputs, claims })
    }

    /// Fails with every assertion that does not hold for these outputs.
    pub fn judge(&self, outputs: &[Tensor]) -> Result<()> {
        let verdicts = self.claims.iter().map(|claim| {
            let [actual, expected] = [&claim.actual, &claim.expected].map(|side| match side {
                Side::Known(tensor) => tensor,
                Side::Output(number) => &outputs[*number],
            });
            claim.criterion.judge(claim.op, actual, expected)
        });
        Error::gather(verdicts.filter_map(Result::err).map(Error::from))
    }
}

struct Hoister<'b, 'm> {
    builder: Builder<'b>,
    inputs: Vec<Tensor>,
    /// The constant behind each argument.
    known: HashMap<ValueId, Tensor>,
    outputs: Vec<ValueId>,
    claims: Vec<Claim<'m>>,
}

impl<'m> Hoister<'_, 'm> {
    fn inline(&mut self, block: Block<'m>, arguments: &[ValueId], depth: usize) -> Result<Values> {
        let mut mapping = Mapping::default();
        mapping.insert_all(block.arguments().ids, arguments);
        for op in block.body() {
            self.builder.location = op.location();
            match self.replace(op, &mapping, depth)? {
                Some(results) => mapping.insert_all(op.results().ids, &results),
                None => drop(self.builder.import(op, &mut mapping)),
            }
        }
        Ok(mapping.get_all(block.yielded().ids))
    }

    /// What stands for the results of `op`, unless it is to be copied.
    fn replace(&mut self, op: Op<'m>, mapping: &Mapping, depth: usize) -> Result<Option<Values>> {
        if let Some(callee) = op.get().and_then(Call::function)
            && callee.body().blocks().len() == 1
            && depth < MAX_INLINE_DEPTH
            && self.builder.ops_created() + self.inputs.len() + self.claims.len() < MAX_INLINED_OPS
        {
            let arguments = mapping.get_all(op.operands().ids);
            return self.inline(callee.body().entry(), &arguments, depth + 1).map(Some);
        }
        if let Some(value) = op.get().map(Constant::value)
            && op.result(0).ty().host_tensor().is_some()
        {
            return Ok(Some(Values::from_slice(&[self.argument(constant(op, value)?)])));
        }
        let Some(Assertion { actual, expected, criterion }) = Assertion::of(op) else {
            return Ok(None);
        };
        let actual = self.observe(mapping.get(actual.id));
        let expected = match expected {
            Expected::Value(value) => self.observe(mapping.get(value.id)),
            Expected::Constant(value) => Side::Known(constant(op, value)?),
        };
        self.claims.push(Claim { op, criterion, actual, expected });
        // An assertion that has a result returns true: otherwise the test has failed anyway.
        let truth =
            |result: downhaul_ir::Value| constant(op, &Dense::splat(result.ty(), 1.0).into());
        op.results()
            .iter()
            .map(|result| Ok(self.argument(truth(result)?)))
            .collect::<Result<_>>()
            .map(Some)
    }

    fn argument(&mut self, tensor: Tensor) -> ValueId {
        let block = self.builder.block;
        let argument = self.builder.add_argument(block, tensor.ty().into());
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

/// Copies from `source` every symbol that `user` refers to, directly or through others.
fn import_callees(
    builder: &mut Builder<'_>,
    user: downhaul_ir::OpId,
    source: &downhaul_ir::Module,
) {
    let (mut pending, mut imported) = (vec![user], HashSet::new());
    while let Some(user) = pending.pop() {
        let mut attrs: Vec<&Attr> = Vec::new();
        builder.op(user).walk(&mut |op| attrs.extend(op.attrs().iter().map(|attr| &attr.value)));
        let mut symbols = Vec::new();
        while let Some(attr) = attrs.pop() {
            match attr {
                Attr::Symbol(name) => symbols.extend(source.symbol(name)),
                Attr::Array(items) => attrs.extend(items.iter()),
                _ => {}
            }
        }
        for symbol in symbols.into_iter().filter(|symbol| imported.insert(symbol.id)) {
            pending.push(builder.import(symbol, &mut Mapping::default()));
        }
    }
}
