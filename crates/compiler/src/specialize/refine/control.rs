//! Refines blocks, branches and loops.

use downhaul_dialects::stablehlo::{While, shape};
use downhaul_ir::text::MAX_NESTING;
use downhaul_ir::{
    Block, BlockId, Builder, Mapping, Op, OpState, Region, RegionId, Type, Types, ValueId, Values,
};

use super::ops::{cast_all, small_constant};
use super::{Refined, Refiner};

/// A translated region whose block still lacks its terminator.
struct Open<'m> {
    original: Block<'m>,
    region: RegionId,
    block: BlockId,
    yielded: Values,
}

impl Open<'_> {
    fn close(self, builder: &mut Builder<'_>, types: &[Type]) -> RegionId {
        let inner = &mut Builder::new(builder, self.block);
        let yielded = cast_all(inner, &self.yielded, types);
        terminate(inner, self.original, &yielded);
        self.region
    }
}

pub(super) fn terminate(builder: &mut Builder<'_>, original: Block<'_>, yielded: &[ValueId]) {
    if let Some(terminator) = original.terminator() {
        builder.location = terminator.location();
        builder.create(OpState::like(terminator, yielded));
    }
}

impl<'m> Refiner<'m> {
    /// Appends the refined body of `block`, and returns what it yields.
    pub(super) fn block(
        &mut self,
        builder: &mut Builder<'_>,
        block: Block<'m>,
        mapping: &mut Mapping,
    ) -> Refined<Values> {
        self.depth += 1;
        for op in block.body() {
            if self.depth > MAX_NESTING {
                let message =
                    format!("calls and regions nest deeper than the limit of {MAX_NESTING}");
                return Err(op.error("refine.limit", message).into());
            }
            let results = self.op(builder, op, mapping)?;
            mapping.insert_all(op.results().ids, &results);
        }
        self.depth -= 1;
        Ok(mapping.get_all(block.yielded().ids))
    }

    /// Translates a region of one block. Some arguments may stand for `fixed` values from outside.
    fn open(
        &mut self,
        builder: &mut Builder<'_>,
        region: Region<'m>,
        (types, fixed): (&[Type], &[Option<ValueId>]),
        mapping: &mut Mapping,
    ) -> Refined<Open<'m>> {
        let (original, (region, block)) = (region.entry(), builder.open_region(types));
        for (index, (old, new)) in
            original.arguments().iter().zip(builder.arguments(block)).enumerate()
        {
            mapping.insert(old.id, fixed.get(index).copied().flatten().unwrap_or(new));
        }
        let yielded = self.block(&mut Builder::new(builder, block), original, mapping)?;
        Ok(Open { original, region, block, yielded })
    }

    /// Translates the regions of `op`, which keep their signatures.
    pub(super) fn regions(
        &mut self,
        builder: &mut Builder<'_>,
        op: Op<'m>,
        mapping: &mut Mapping,
    ) -> Refined<Vec<RegionId>> {
        let mut translate = |region: Region<'m>| {
            if region.blocks().len() != 1 {
                return Ok(builder.import_region(region, mapping));
            }
            let open =
                self.open(builder, region, (&region.entry().arguments().types(), &[]), mapping)?;
            Ok(open.close(builder, &region.entry().yielded().types()))
        };
        op.regions().map(&mut translate).collect()
    }

    /// A result is refined as far as all branches agree.
    pub(super) fn branches(
        &mut self,
        builder: &mut Builder<'_>,
        op: Op<'m>,
        mapping: &mut Mapping,
    ) -> Refined<OpState> {
        let branches = op.regions().map(|region| self.open(builder, region, (&[], &[]), mapping));
        let branches = branches.collect::<Refined<Vec<_>>>()?;
        let agreed = op.results().iter().enumerate().map(|(index, result)| {
            let types = branches.iter().map(|branch| builder.ty(branch.yielded[index]));
            types.reduce(|a, b| either(a, b, result.ty())).unwrap_or(result.ty())
        });
        let types: Types = agreed.collect();
        let mut state = OpState::like(op, &mapping.get_all(op.operands().ids)).with_results(&types);
        state.regions = branches.into_iter().map(|branch| branch.close(builder, &types)).collect();
        Ok(state)
    }

    /// Assumes that each carried value keeps the shape that it starts with, and tries again with
    /// less for those that do not.
    pub(super) fn repeat(
        &mut self,
        builder: &mut Builder<'_>,
        op: While<'m>,
        mapping: &mut Mapping,
    ) -> Refined<Values> {
        let (initial, body) = (mapping.get_all(op.operands().ids), op.body().entry());
        // JAX carries the sizes that the body needs through the loop unchanged.
        let is_fixed = |index: usize| {
            body.yielded().ids[index] == body.arguments().ids[index]
                && small_constant(builder.value(initial[index])).is_some()
        };
        let fixed: Vec<_> =
            (0..initial.len()).map(|index| is_fixed(index).then_some(initial[index])).collect();
        let (mut types, declared) = (builder.types(&initial), body.arguments().types());
        let next = loop {
            let next = self.open(builder, op.body(), (&types, &fixed), mapping)?;
            let found = builder.types(&next.yielded);
            let kept: Types =
                (0..types.len()).map(|at| either(types[at], found[at], declared[at])).collect();
            if kept == types {
                break next;
            }
            types = kept;
        };
        let cond = self.open(builder, op.cond(), (&types, &fixed), mapping)?;
        let mut state =
            OpState::like(*op, &cast_all(builder, &initial, &types)).with_results(&types);
        state.regions.push(cond.close(builder, &op.cond().entry().yielded().types()));
        state.regions.push(next.close(builder, &types));
        let created = builder.create(state);
        Ok(builder
            .results(created)
            .into_iter()
            .zip(fixed)
            .map(|(value, fixed)| fixed.unwrap_or(value))
            .collect())
    }
}

/// The type of a value that has one of two types, each of which refines `declared`.
fn either(a: Type, b: Type, declared: Type) -> Type {
    if a == b || !a.is_tensor() {
        return a;
    }
    // Joining would invent a bound, which a loop could outgrow without end.
    let agreed = shape::dims(a).into_iter().zip(shape::dims(b)).zip(shape::dims(declared));
    let dims: shape::Dims =
        agreed.map(|((a, b), declared)| if a == b { a } else { declared }).collect();
    shape::tensor_of(&dims, a.element())
}
