//! Chooses how to divide one op, given how its operands lie and how its results should.
//!
//! Each tensor in turn gets its way, and the others take what is left. Heavy work goes to as many
//! devices as it can. Otherwise the choice that moves the fewest bytes wins.

use downhaul_dialects::stablehlo as hlo;

use super::Splitter;
use crate::partition::devices::{Axes, Axis};
use crate::partition::factors::{Linear, Role, Rule, Tensor, compose, project};
use crate::partition::spread::Spread;

pub struct Choice {
    /// The axes of each factor.
    pub shares: Vec<Axes>,
    /// Of the operands and of the results, as the op reads and writes them.
    pub spreads: Vec<Spread>,
}

/// Terms that stay unreduced through a linear op, for each operand and for the result.
type Terms = Vec<Axes>;

impl<'m> Splitter<'_, 'm> {
    pub(super) fn choose(&self, rule: &Rule<'m>, goals: &[Spread]) -> Choice {
        let lying = rule.tensors[..rule.operands].iter().map(|tensor| {
            let held = &self.held[&self.resolve(tensor.value).id];
            held.parts.first().filter(|_| held.recipe.is_none()).map(|(spread, _)| spread)
        });
        let spreads = Vec::from_iter(lying.chain(goals.iter().map(Some)));
        let terms = terms(rule, &spreads);
        let claims = rule.tensors.iter().zip(&spreads).filter_map(|(tensor, spread)| {
            Some(project(&tensor.mapping, &(*spread)?.dimensions, &rule.factors, self.devices))
        });
        let mut claims = Vec::from_iter(claims.rev().filter(|claim| !claim.is_empty()));
        claims.dedup();

        let mut candidates = Vec::new();
        let kept = terms.get(rule.operands).map_or(&[][..], |kept| kept);
        for first in 0..claims.len().max(1) {
            let mut shares = vec![Axes::new(); rule.factors.len()];
            for (factor, axes) in claims.get(first).into_iter().chain(&claims).flatten() {
                let rest = axes.strip_prefix(&shares[*factor][..]).unwrap_or_default();
                _ = rest.iter().all(|&axis| self.grant(rule, &mut shares, *factor, axis, kept));
            }
            candidates.push(self.realizable(rule, shares.clone()));
            // An axis whose own factor is needed whole may divide another.
            for &axis in claims.iter().flatten().flat_map(|(_, axes)| axes) {
                let mut free =
                    (0..shares.len()).filter(|&factor| rule.factors[factor].role == Role::Free);
                _ = free.any(|factor| self.grant(rule, &mut shares, factor, axis, kept));
            }
            candidates.push(self.realizable(rule, shares));
        }
        candidates.dedup();
        let is_open = candidates.len() > 1;
        let choices = candidates.into_iter().map(|shares| self.choice(rule, shares, &terms));
        let price = |choice: &Choice| is_open.then(|| self.price(rule, choice, goals));
        choices.min_by_key(price).expect("there is a candidate")
    }

    /// Divides a factor by one more axis, if it can be.
    fn grant(
        &self,
        rule: &Rule<'_>,
        shares: &mut [Axes],
        factor: usize,
        axis: Axis,
        kept: &[Axis],
    ) -> bool {
        let (own, parts) = (
            rule.factors[factor],
            self.devices.parts(&shares[factor]) * self.devices.parts(&[axis]),
        );
        let used = self.manual.iter().chain(kept).chain(shares.iter().flatten());
        let suits = own.role != Role::Whole
            && own.size % parts == 0
            && own
                .halo
                .is_none_or(|halo| halo.sides.iter().all(|&side| side <= halo.length / parts))
            && self.devices.are_independent(&Axes::from_iter(used.copied().chain([axis])));
        shares[factor].extend(suits.then_some(axis));
        suits
    }

    /// Without the axes of any factor that lies inside one which is not divided all the way.
    fn realizable(&self, rule: &Rule<'_>, mut shares: Vec<Axes>) -> Vec<Axes> {
        let pairs = || {
            rule.tensors.iter().flat_map(|tensor| &tensor.mapping).flat_map(|own| own.windows(2))
        };
        while let Some(pair) = pairs().find(|pair| {
            !shares[pair[1]].is_empty()
                && self.devices.parts(&shares[pair[0]]) != rule.factors[pair[0]].size
        }) {
            shares[pair[1]].clear();
        }
        shares
    }

    fn choice(&self, rule: &Rule<'_>, shares: Vec<Axes>, terms: &Terms) -> Choice {
        let spread = |(position, tensor): (usize, &Tensor<'_>)| {
            let dimensions =
                tensor.mapping.iter().map(|own| compose(own, &shares, &rule.factors, self.devices));
            let mut spread = Spread::of(dimensions.collect());
            spread.unreduced.extend(terms.get(position).into_iter().flatten().copied());
            for (factor, axes) in rule.factors.iter().zip(&shares) {
                if let Role::Reduced(reduction) = factor.role
                    && (position >= rule.operands || Some(position) == rule.addend)
                {
                    spread.unreduced.extend_from_slice(axes);
                    spread.reduction = reduction;
                }
            }
            spread
        };
        Choice { spreads: rule.tensors.iter().enumerate().map(spread).collect(), shares }
    }

    fn price(
        &self,
        rule: &Rule<'m>,
        Choice { shares, spreads }: &Choice,
        goals: &[Spread],
    ) -> [i64; 2] {
        let tolls =
            rule.tensors.iter().zip(spreads).enumerate().map(|(position, (tensor, spread))| {
                match position.checked_sub(rule.operands) {
                    None => self.nearest(tensor.value, spread).map_or(0, |(toll, _)| toll),
                    Some(result) if *spread == goals[result] => 0,
                    Some(result) => {
                        spread.toll(&goals[result], tensor.value.ty(), &self.manual, self.devices)
                    }
                }
            });
        let bytes = tolls.fold(0, i64::saturating_add);
        let workers: i64 = shares.iter().map(|axes| self.devices.parts(axes)).product();
        if rule.is_heavy { [-workers, bytes] } else { [bytes, -workers] }
    }
}

/// `spreads` are those of the operands that have one, and of the results.
fn terms(rule: &Rule<'_>, spreads: &[Option<&Spread>]) -> Terms {
    let has = |tensor: usize, axis| {
        spreads[tensor]
            .is_some_and(|one| one.reduction == hlo::Add::DEF && one.unreduced.contains(axis))
    };
    let (Linear::Jointly(operands) | Linear::Singly(operands)) = &rule.linear else {
        return Vec::new();
    };
    let mut terms = vec![Axes::new(); rule.operands + 1];
    for axis in spreads[rule.operands].iter().flat_map(|goal| &goal.unreduced) {
        let holder = operands.iter().position(|&operand| has(operand, axis));
        let Some(holder) = holder.filter(|_| has(rule.operands, axis)) else { continue };
        let holders =
            if let Linear::Singly(_) = rule.linear { &operands[holder..=holder] } else { operands };
        holders.iter().chain([&rule.operands]).for_each(|&tensor| terms[tensor].push(*axis));
    }
    terms
}
