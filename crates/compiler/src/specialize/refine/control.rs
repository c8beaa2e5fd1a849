//! Refines blocks, branches and loops.
//!
//! A value whose size differs between branches, or between trips, crosses with a `?` in its type,
//! and is pinned at once on the other side.

use downhaul_builder::ids;
use downhaul_dialects::downhaul::bound_by;
use downhaul_dialects::stablehlo::{If, While};
use downhaul_ir::text::MAX_NESTING;
use downhaul_ir::{
    Block, BlockId, Diagnostic, Extent, Extents, Op, OpState, Region, RegionId, Type, Types,
    ValueId,
};

use super::Refiner;
use super::dynamic::held;
use super::mixed::ending;
use super::output::{Array, Fault, Refined};
use super::symbols::{Frame, as_declared};
use crate::specialize::sizes::zeros;

/// A translated region whose block still lacks its terminator.
struct Open<'m, 'e> {
    original: Block<'m>,
    region: RegionId,
    block: BlockId,
    /// An error if every run that enters the region fails.
    yielded: Result<Vec<Array<'e>>, Box<Diagnostic>>,
}

impl<'m, 'e> Refiner<'m, 'e> {
    /// Appends the refined body of `block`, and returns what it yields.
    pub(super) fn block(&mut self, block: Block<'m>, frame: &mut Frame) -> Refined<Vec<Array<'e>>> {
        self.depth += 1;
        let outcome = block.body().try_for_each(|op| {
            if self.depth > MAX_NESTING {
                let message =
                    format!("calls and regions nest deeper than the limit of {MAX_NESTING}");
                return Err(op.error("refine.limit", message).into());
            }
            let results = self.op(op, frame)?;
            frame.values.insert_all(op.results().ids, &ids(&results));
            Ok(())
        });
        self.depth -= 1;
        outcome.map(|()| self.arrays(block.yielded().ids, frame))
    }

    pub(super) fn terminate(&self, original: Block<'_>, yielded: &[ValueId]) {
        if let Some(terminator) = original.terminator() {
            self.out.attribute_to(terminator);
            self.e.edit(|b| {
                b.create(OpState { def: ending(terminator), ..OpState::like(terminator, yielded) })
            });
        }
    }

    /// Translates the regions of `op`, which keep their signatures.
    pub(super) fn regions(&mut self, op: Op<'m>, frame: &mut Frame) -> Refined<Vec<RegionId>> {
        let mut translate = |region: Region<'m>| {
            if region.blocks().len() != 1 {
                return Ok(self.e.edit(|b| b.import_region(region, &mut frame.values)));
            }
            let (original, types) =
                (region.entry(), frame.types(&region.entry().arguments().types())?);
            let (region, block) = self.e.edit(|b| b.open_region(&types));
            frame.values.insert_all(original.arguments().ids, &self.e.edit(|b| b.arguments(block)));
            self.out.inside(block, || {
                let yielded = self.block(original, frame)?;
                self.terminate(original, &ids(&yielded));
                Ok(region)
            })
        };
        op.regions().map(&mut translate).collect()
    }

    /// Translates a region of a branch or a loop, which yields values that are `declared` so. Some
    /// arguments may stand for `fixed` values from outside.
    fn open(
        &mut self,
        region: Region<'m>,
        (types, fixed): (&[Type], &[Option<Array<'e>>]),
        declared: &[Type],
        frame: &mut Frame,
    ) -> Refined<Open<'m, 'e>> {
        let (original, (region, block)) = (region.entry(), self.e.edit(|b| b.open_region(types)));
        let yielded = self.out.inside(block, || {
            let arguments = self.e.edit(|b| b.arguments(block)).into_iter().zip(fixed);
            let arguments =
                arguments.map(|(new, fixed)| fixed.unwrap_or(self.e.array(new)).pinned());
            for (old, new) in
                original.arguments().iter().zip(arguments.collect::<Refined<Vec<_>>>()?)
            {
                frame.values.insert(old.id, as_declared(new, frame.ty(old.ty())?)?.id);
            }
            let yielded = self.block(original, frame)?;
            yielded.into_iter().zip(declared).map(|(value, &ty)| as_declared(value, ty)).collect()
        });
        let yielded = match yielded {
            Ok(yielded) => Ok(yielded),
            Err(Fault::Fails(error)) => Err(error),
            Err(Fault::Unfit(problem)) if let Some(end) = original.terminator() => {
                Err(end.error("size", problem).into())
            }
            Err(other) => return Err(other),
        };
        Ok(Open { original, region, block, yielded })
    }

    fn close(&self, open: Open<'m, 'e>, types: &[Type]) -> Refined<RegionId> {
        self.out.inside(open.block, || {
            let yielded = match open.yielded {
                Ok(yielded) => ids(&crossing(&yielded, types)?),
                Err(error) => {
                    self.out.fail(&error.message);
                    self.e.edit(|b| types.iter().map(|&ty| zeros(b, ty)).collect())
                }
            };
            self.terminate(open.original, &yielded);
            Ok(open.region)
        })
    }

    /// A result is refined as far as all branches agree. If it is known which one runs, that is all.
    /// `state` is the `if` or the `case` that `op` becomes, without operands.
    pub(super) fn branches(
        &mut self,
        op: Op<'m>,
        mut state: OpState,
        regions: &[Region<'m>],
        choice: Array<'e>,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        if let Some(number) = held(choice).and_then(|held| held[0].known()) {
            let (last, number) = (
                regions.len() - 1,
                if state.def == If::DEF { i64::from(number == 0) } else { number },
            );
            return self.block(
                regions[usize::try_from(number).map_or(last, |at| at.min(last))].entry(),
                frame,
            );
        }
        let declared = frame.types(&op.results().types())?;
        let branches =
            regions.iter().map(|&region| self.open(region, (&[], &[]), &declared, frame));
        let mut branches = branches.collect::<Refined<Vec<_>>>()?;
        let yields = branches.iter().filter_map(|branch| self.seen_from_outside(branch));
        let Some(types) = yields.reduce(|a, b| self.either(&a, &b)) else {
            return branches.remove(0).yielded.map_err(Fault::Fails);
        };
        state = state.with_results(&types);
        state.operands.push(choice.id);
        for branch in branches {
            state.regions.push(self.close(branch, &types)?);
        }
        self.out.attribute_to(op);
        self.e.many(state)?.into_iter().map(Array::pinned).collect()
    }

    /// Assumes that each carried value keeps the shape that it starts with, and tries again with
    /// less for those that do not.
    pub(super) fn repeat(
        &mut self,
        op: While<'m>,
        mut initial: Vec<Array<'e>>,
        frame: &mut Frame,
    ) -> Refined<Vec<Array<'e>>> {
        let body = op.body().entry();
        let declared = frame.types(&body.arguments().types())?;
        for (value, &ty) in initial.iter_mut().zip(&declared) {
            *value = as_declared(*value, ty)?;
        }
        // JAX carries the sizes that the body needs through the loop unchanged.
        let is_fixed = |(index, &value): (usize, &Array<'e>)| {
            Some(value).filter(|_| {
                body.yielded().ids[index] == body.arguments().ids[index] && held(value).is_some()
            })
        };
        let fixed = Vec::from_iter(initial.iter().enumerate().map(is_fixed));
        let mut types: Types = initial.iter().map(|value| value.ty).collect();
        let next = loop {
            self.out.attribute_to(*op);
            let next = self.open(op.body(), (&types, &fixed), &declared, frame)?;
            match self.seen_from_outside(&next).map(|found| self.either(&types, &found)) {
                Some(kept) if kept != types => types = kept,
                _ => break next,
            }
        };
        let truth = op.cond().entry().yielded().types();
        self.out.attribute_to(*op);
        let cond = self.open(op.cond(), (&types, &fixed), &truth, frame)?;
        let regions = [self.close(cond, &truth)?, self.close(next, &types)?];
        self.out.attribute_to(*op);
        let mut state = OpState::like(*op, &ids(&crossing(&initial, &types)?)).with_results(&types);
        state.regions.extend(regions);
        let results = self.e.many(state)?.into_iter().zip(fixed);
        results.map(|(value, fixed)| fixed.unwrap_or(value).pinned()).collect()
    }

    /// The types that a region yields, with a `?` for each size that is bound inside it.
    fn seen_from_outside(&self, open: &Open<'m, 'e>) -> Option<Types> {
        let local = self.e.edit(|b| Vec::from_iter(b.block(open.block).ops().flat_map(bound_by)));
        let is_local = |name: &&str| local.iter().any(|symbol| symbol.as_symbol() == Some(name));
        let hide = &mut |size: Extent| {
            if size.symbols().iter().any(is_local) { Extent::UNKNOWN } else { size }
        };
        Some(open.yielded.as_ref().ok()?.iter().map(|value| value.ty.map_extents(hide)).collect())
    }

    /// The types of values that have those of `a` or those of `b`.
    fn either(&self, a: &[Type], b: &[Type]) -> Types {
        let size = |(&a, &b): (&Extent, &Extent)| {
            let is_same = ![a, b].contains(&Extent::UNKNOWN) && self.out.are_equal(a, b);
            if is_same { a } else { Extent::UNKNOWN }
        };
        let ty = |(&a, &b): (&Type, &Type)| match a == b || !a.is_tensor() {
            true => a,
            false => Type::sized(
                &Extents::from_iter(a.extents().iter().zip(b.extents()).map(size)),
                a.element(),
            ),
        };
        a.iter().zip(b).map(ty).collect()
    }
}

/// The values under `types`, which are known to describe them.
fn crossing<'e>(values: &[Array<'e>], types: &[Type]) -> Refined<Vec<Array<'e>>> {
    let cross = |(&value, &ty): (&Array<'e>, &Type)| match value.ty.is_tensor() {
        true => as_declared(value, ty)?.loosened(ty.with_element(value.element())),
        false => Ok(value),
    };
    values.iter().zip(types).map(cross).collect()
}
