//! Writes one op for the parts that it has been given.

use downhaul_dialects::stablehlo::{self as hlo, Padding};
use downhaul_ir::attr::{AttrKind, I64, I64s, Sizes};
use downhaul_ir::{Attr, Extent, Mapping, Op, OpState, Type, Types, ValueId, Values};

use super::Splitter;
use super::choice::Choice;
use crate::build;
use crate::partition::devices::Axes;
use crate::partition::factors::{Halo, Role, Rule, as_roll};
use crate::partition::spread::Spread;

impl<'m> Splitter<'_, 'm> {
    /// The parts of its results, which lie as `goals` say.
    pub(super) fn compute(&mut self, op: Op<'m>, goals: &[Spread]) -> Values {
        let rule = Rule::of(op);
        let choice = self.choose(&rule, goals);
        let values = || rule.tensors.iter().map(|tensor| tensor.value).zip(&choice.spreads);
        let operands = self.all(values().take(rule.operands));
        let types = values()
            .skip(rule.operands)
            .map(|(value, spread)| spread.part_of(value.ty(), self.devices));
        let mut state = OpState::like(op, &operands).with_results(&Types::from_iter(types));
        let parts = match choice.shares.iter().all(Axes::is_empty)
            && rule.operands == op.operands().len()
        {
            true => self.copy(op, state),
            false => {
                self.with_halos(op, &rule, &choice, &mut state);
                self.divided(op, &rule, &choice, state)
            }
        };
        let moved =
            parts.into_iter().zip(&choice.spreads[rule.operands..]).zip(goals).zip(op.results());
        moved
            .map(|(((part, from), to), result)| {
                let part = self.reshard(part, from, to);
                match result.ty().is_tensor() {
                    true => build::convert(&mut self.b, part, result.ty().element()),
                    false => part,
                }
            })
            .collect()
    }

    /// Gives `state` the regions of `op`, which get whole what they use from outside.
    pub(super) fn copy(&mut self, op: Op<'m>, mut state: OpState) -> Values {
        let mut mapping = Mapping::default();
        for value in op.captures() {
            mapping.insert(value.id, self.part(value, &Spread::whole(value.rank())));
        }
        state.regions =
            op.regions().map(|region| self.b.import_region(region, &mut mapping)).collect();
        state.attrs.retain(|attr| !attr.name.starts_with("sdy."));
        let copy = self.b.create(state);
        self.b.results(copy)
    }

    fn divided(
        &mut self,
        op: Op<'m>,
        rule: &Rule<'m>,
        choice: &Choice,
        mut state: OpState,
    ) -> Values {
        let (ty, spread) =
            (state.results.as_ref().expect("they are given")[0], &choice.spreads[rule.operands]);
        let axes_of = |role: fn(Role) -> bool| {
            let shares =
                rule.factors.iter().zip(&choice.shares).filter(|(factor, _)| role(factor.role));
            Axes::from_iter(shares.flat_map(|(_, axes)| axes.iter().copied()))
        };
        let is_partial = !axes_of(|role| role == Role::Reduced(hlo::Add::DEF)).is_empty();
        // The sum is rounded once, as it would be on one device.
        let is_narrow_sum = is_partial && ty.element().is_float() && ty.element().bits() < Some(32);

        let part = if let Some(constant) = op.get::<hlo::Constant>() {
            self.constant(constant, spread, ty)
        } else if let Some(iota) = op.get::<hlo::Iota>() {
            self.iota(iota.iota_dimension() as usize, spread, ty)
        } else if let Some(((_, length), join)) = as_roll(op).zip(op.get::<hlo::Concatenate>()) {
            self.roll(state.operands[0], spread, join.dimension() as usize, length)
        } else if let Some(slice) = op.get::<hlo::Slice>() {
            let limits = slice.limit_indices();
            let kept = spread.dimensions.iter().zip(ty.extents()).zip(limits.iter());
            let limits =
                kept.map(|((axes, &size), &limit)| if axes.is_empty() { limit } else { size });
            self.copy(op, state.with_attr("limit_indices", Sizes::write(limits.collect())))[0]
        } else if let Some(reduce) = op.get::<hlo::Reduce>() {
            if !is_narrow_sum {
                let parts = self.copy(op, state.clone());
                return self.merged(
                    reduce,
                    parts,
                    state,
                    spread,
                    axes_of(|role| role == Role::Merged),
                );
            }
            let [x, init] =
                [0, 1].map(|at| build::convert(&mut self.b, state.operands[at], Type::F32));
            build::reduce(&mut self.b, hlo::Add::DEF, x, init, reduce.dimensions())
        } else if op.is::<hlo::DotGeneral>() || op.is::<hlo::Dot>() || op.is::<hlo::Convolution>() {
            for name in ["feature_group_count", "batch_group_count"] {
                // Groups are the first factor.
                if let Some(groups) = op.attr(name).and_then(I64::read).filter(|&groups| groups > 1)
                {
                    state = state.with_attr(
                        name,
                        I64::write(groups / self.devices.parts(&choice.shares[0])),
                    );
                }
            }
            let ty = if is_narrow_sum { ty.with_element(Type::F32) } else { ty };
            self.copy(op, state.with_results(&[ty]))[0]
        } else {
            return self.indexed(op, &choice.spreads, state);
        };
        Values::from_slice(&[part])
    }

    fn constant(&mut self, op: hlo::Constant<'_>, spread: &Spread, part: Type) -> ValueId {
        match op.value() {
            Attr::Dense(dense) if dense.is_splat() => {
                build::full(&mut self.b, (**dense).clone(), part)
            }
            value => {
                let whole = hlo::Constant::build(&mut self.b, value);
                self.reshard(whole, &Spread::whole(part.rank()), spread)
            }
        }
    }

    fn iota(&mut self, dimension: usize, spread: &Spread, part: Type) -> ValueId {
        let (axes, length) = (&spread.dimensions[dimension], part.shape()[dimension]);
        if axes.is_empty() {
            return hlo::Iota::build(&mut self.b, dimension as i64, part);
        }
        let is_short = i32::try_from(length * self.devices.parts(axes)).is_ok();
        let (counter, offset) =
            (if is_short { Type::I32 } else { Type::I64 }, self.offset(axes, length));
        self.formula(&[offset], |x| {
            let positions = x[0].iota(part.extents(), dimension, counter);
            (positions + x[0].to(counter).spread(part.extents())).to(part.element())
        })
    }

    /// The whole, from `start` on and then up to there. Each part comes from at most two.
    fn roll(&mut self, x: ValueId, spread: &Spread, dimension: usize, start: i64) -> ValueId {
        let (axes, length) = (&spread.dimensions[dimension], self.b.ty(x).shape()[dimension]);
        let (distance, cut) = (start / length, start % length);
        let pieces = [(cut..length, distance), (0..cut, distance + 1)].into_iter();
        let pieces = pieces.filter(|(range, _)| !range.is_empty()).map(|(range, distance)| {
            let piece = self.slice(x, dimension, range);
            self.of_neighbour(piece, (spread, axes), distance, true)
        });
        let pieces = Vec::from_iter(pieces);
        self.join(&pieces, dimension)
    }

    /// Reduces once more, over what each device along `axes` has found.
    fn merged(
        &mut self,
        op: hlo::Reduce<'m>,
        parts: Values,
        mut state: OpState,
        spread: &Spread,
        axes: Axes,
    ) -> Values {
        if axes.is_empty() {
            return parts;
        }
        let stacked = |first: Axes| Spread::of([&[first], &spread.dimensions[..]].concat());
        let (from, to) = (stacked(axes), stacked(Axes::new()));
        for (at, part) in parts.into_iter().enumerate() {
            let shape = [&[Extent::ONE], self.b.ty(part).extents()].concat();
            let own = build::reshape(&mut self.b, part, &shape);
            state.operands[at] = self.reshard(own, &from, &to);
            let (init, element) = (at + op.inputs().len(), self.b.ty(part).element());
            state.operands[init] = build::convert(&mut self.b, state.operands[init], element);
        }
        self.copy(*op, state.with_attr("dimensions", I64s::write(&[0])))
    }

    /// Gives each part of a windowed input its neighbours' edges, in place of padding.
    fn with_halos(&mut self, op: Op<'m>, rule: &Rule<'m>, choice: &Choice, state: &mut OpState) {
        let convolution = op.get::<hlo::Convolution>();
        let spatial = convolution.map(|op| &op.dimension_numbers().input_spatial_dimensions);
        let halos = rule.factors.iter().zip(&choice.shares).filter(|(_, axes)| !axes.is_empty());
        let mut padding = None;
        for (Halo { dimension, sides, .. }, axes) in
            halos.filter_map(|(factor, axes)| Some((factor.halo?, axes)))
        {
            let inputs = op.results().len();
            for input in 0..inputs {
                let (x, filler) = (
                    state.operands[input],
                    convolution.is_none().then(|| state.operands[inputs + input]),
                );
                let length = self.b.ty(x).shape()[dimension];
                let mut edge = |range: std::ops::Range<i64>, distance: i64| {
                    let own = self.slice(x, dimension, range);
                    let edge =
                        self.of_neighbour(own, (&choice.spreads[input], axes), distance, false);
                    let Some(filler) = filler else { return edge };
                    let (place, last) = (self.offset(axes, 1), self.devices.parts(axes) - 1);
                    self.formula(&[edge, filler, place], |x| {
                        x[0].except(
                            x[2].eq(if distance < 0 { 0 } else { last }),
                            x[1].spread(x[0].extents()),
                        )
                    })
                };
                let before = (sides[0] > 0).then(|| edge(length - sides[0]..length, -1));
                let after = (sides[1] > 0).then(|| edge(0..sides[1], 1));
                let pieces = Vec::from_iter([before, Some(x), after].into_iter().flatten());
                state.operands[input] = self.join(&pieces, dimension);
            }
            let rank = spatial.map_or(op.operand(0).rank(), Vec::len);
            let stated =
                || op.attr("padding").and_then(Padding::read).unwrap_or(vec![[0, 0]; rank]);
            let number = spatial.and_then(|all| all.iter().position(|&at| at == dimension as i64));
            padding.get_or_insert_with(stated)[number.unwrap_or(dimension)] = [0, sides[1].min(0)];
        }
        if let Some(padding) = padding {
            *state = state.clone().with_attr("padding", Padding::write(padding));
        }
    }
}
