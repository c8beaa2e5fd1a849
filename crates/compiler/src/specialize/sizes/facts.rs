//! What follows for the sizes of a run that has passed some checks.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::Extent;
use downhaul_ir::extent::{Factor, Operator, gcd};
use foldhash::{HashMap, HashSet};

/// How many of the latest inequalities are kept for proofs.
const MOST_PREMISES: usize = 256;

/// Replacing a factor by more than this would make sizes longer than they are alike.
const HEAVIEST_REPLACEMENT: u32 = 64;

/// Spelling a size tries them all, so beyond this many, equal sizes keep their own spellings.
const MOST_REPLACEMENTS: usize = 1024;

/// One replacement can bring back what an earlier one is for.
const MOST_ROUNDS: usize = 4;

/// The default respells nothing, and proves only by adding inequalities up.
#[derive(Clone, Default)]
pub struct Facts {
    respells: bool,
    /// Applied in this order.
    replacements: Vec<(Factor, Extent)>,
    nonnegative: Vec<Extent>,
    zero: Vec<Extent>,
    stretching: HashSet<[Extent; 2]>,
    /// The least value of each symbol that cannot be 0.
    least: HashMap<&'static str, i64>,
    /// When each symbol was bound: the arguments' at 0, and then a number for each.
    bound: HashMap<&'static str, [usize; 2]>,
    spelled: HashMap<Extent, Extent>,
}

impl Facts {
    pub fn respelling() -> Self {
        Self { respells: true, ..Self::default() }
    }

    pub fn bind(&mut self, symbol: Extent, is_argument: bool) {
        let number = self.bound.len() + 1;
        if let Some(name) = symbol.as_symbol() {
            self.bound.entry(name).or_insert([if is_argument { 0 } else { number }, number]);
        }
    }

    /// The one spelling of all the extents that are known to equal this.
    pub fn spell(&mut self, extent: Extent) -> Extent {
        if !(self.respells && extent.is_open()) {
            return extent;
        }
        if let Some(&known) = self.spelled.get(&extent) {
            return known;
        }
        let mut spelled = extent;
        for _ in 0..MOST_ROUNDS {
            let next = self.replacements.iter().fold(spelled, replaced);
            let next = next.substitute(&mut |factor| self.decided(factor));
            if std::mem::replace(&mut spelled, next) == next {
                break;
            }
        }
        self.spelled.insert(extent, spelled);
        spelled
    }

    /// Whether a relation of [spelled](Self::spell) extents surely holds, or surely does not.
    pub fn decide(&self, left: Extent, relation: Relation, right: Extent) -> Option<bool> {
        let differ = |a: Extent, b: Extent| self.is_at_most(a + 1, b) || self.is_at_most(b + 1, a);
        relation.decide(left, right).or_else(|| match relation {
            Relation::AtMost if self.is_at_most(left, right) => Some(true),
            Relation::AtMost => self.is_at_most(right + 1, left).then_some(false),
            _ if self.are_equal(left, right) => Some(true),
            Relation::Equal => differ(left, right).then_some(false),
            Relation::Stretches if self.stretching.contains(&[left, right]) => Some(true),
            Relation::Stretches => {
                (differ(left, right) && differ(left, Extent::ONE)).then_some(false)
            }
        })
    }

    /// Takes a relation of spelled extents for granted.
    pub fn learn(&mut self, left: Extent, relation: Relation, right: Extent) {
        self.spelled.clear();
        match relation {
            Relation::AtMost => self.learn_nonnegative(right - left),
            Relation::Stretches if !self.is_one_only_with(left, right) => {
                self.stretching.insert([left, right]);
            }
            _ => {
                let zero = reduced(right - left);
                match self.can_replace().then(|| self.solved(zero)).flatten() {
                    Some((factor, replacement)) => self.replace(factor, replacement),
                    None => {
                        self.zero.push(zero);
                        [zero, -zero].into_iter().for_each(|side| self.learn_nonnegative(side));
                    }
                }
            }
        }
    }

    /// Takes a symbol for another that has the same value, if it can.
    pub fn rename(&mut self, symbol: Factor, other: Extent) -> bool {
        self.can_replace().then(|| self.replace(symbol, other)).is_some()
    }

    fn can_replace(&self) -> bool {
        self.respells && self.replacements.len() < MOST_REPLACEMENTS
    }

    fn replace(&mut self, factor: Factor, replacement: Extent) {
        let rule = (factor, replacement);
        self.spelled.clear();
        // What an earlier replacement is for may be spelled otherwise now.
        let moved = self.replacements.iter().filter_map(|&(old, new)| {
            let moved = replaced(old.into(), &rule).as_factor()?;
            let new = replaced(new, &rule);
            (moved != old && matches!(moved, Factor::Apply(..)) && !contains(new, moved))
                .then_some((moved, new))
        });
        let moved = Vec::from_iter(moved.take(MOST_ROUNDS));
        self.replacements.push(rule);
        self.replacements.extend(moved);
        self.zero.iter_mut().for_each(|zero| *zero = replaced(*zero, &rule));
        let pairs = self.stretching.iter().map(|pair| pair.map(|size| replaced(size, &rule)));
        self.stretching = pairs.collect();
        for known in std::mem::take(&mut self.nonnegative) {
            self.learn_nonnegative(replaced(known, &rule));
        }
        if matches!(factor, Factor::Symbol(_)) {
            self.learn_nonnegative(replacement);
        }
    }

    fn learn_nonnegative(&mut self, extent: Extent) {
        let Extent::Open(polynomial) = extent else { return };
        if extent.bounds()[0] >= 0 || self.nonnegative.contains(&extent) {
            return;
        }
        if self.nonnegative.len() == MOST_PREMISES {
            self.nonnegative.remove(0);
        }
        self.nonnegative.push(extent);
        let mut terms = polynomial.terms();
        let (Some((&[factor], scale @ 1..)), Some(([], constant @ ..0))) =
            (terms.next(), terms.next())
        else {
            return;
        };
        let least = Extent::from(constant.saturating_neg()).div_ceil(scale);
        match factor {
            Factor::Symbol(name) => {
                let known = self.least.entry(name).or_default();
                *known = least.estimate().min(Extent::MOST_SYMBOL).max(*known);
            }
            Factor::Apply(Operator::Quotient, inner, Extent::Known(divisor @ 1..)) => {
                self.learn_nonnegative(inner - least * divisor);
            }
            Factor::Apply(..) => {}
        }
    }

    fn is_at_most(&self, low: Extent, high: Extent) -> bool {
        let gap = high - low;
        let is_relevant = |known: &&Extent| has_symbols_of(gap, **known);
        let mut premises = self.nonnegative.iter().rev().filter(is_relevant);
        gap.is_at_least(0)
            || (gap.is_open() && self.respells && self.shifted(gap).is_at_least(0))
            || premises.any(|&known| reduced(gap).is_at_least(known) || gap.is_at_least(known))
    }

    /// With each symbol counted from its least value, so that the bounds of extents know of that.
    fn shifted(&self, extent: Extent) -> Extent {
        extent.substitute(&mut |factor| match factor {
            Factor::Symbol(name) => Some(Extent::from(factor) + *self.least.get(name)?),
            Factor::Apply(..) => None,
        })
    }

    fn are_equal(&self, a: Extent, b: Extent) -> bool {
        let gap = a - b;
        let divides = |&zero: &Extent| has_symbols_of(gap, zero) && gap.div_exact(zero).is_some();
        self.zero.iter().rev().take(MOST_PREMISES).any(divides)
            || (self.is_at_most(a, b) && self.is_at_most(b, a))
    }

    /// Whether `size` can be 1 only if `other` is.
    fn is_one_only_with(&self, size: Extent, other: Extent) -> bool {
        other == 1
            || size == 0
            || self.is_at_most(2.into(), size)
            || (self.is_at_most(other.min(2), size) && self.is_at_most(size, other))
    }

    /// The operand that a `min` or a `max` is known to give.
    fn decided(&self, factor: Factor) -> Option<Extent> {
        let Factor::Apply(operator @ (Operator::Least | Operator::Greatest), a, b) = factor else {
            return None;
        };
        let orders = [[a, b], [b, a]].into_iter().filter(|_| !self.nonnegative.is_empty());
        let [low, high] = orders.into_iter().find(|&[low, high]| self.is_at_most(low, high))?;
        Some(if operator == Operator::Least { low } else { high })
    }

    /// The factor of `zero` that is best expressed by the rest of it, and that expression.
    fn solved(&self, zero: Extent) -> Option<(Factor, Extent)> {
        let Extent::Open(polynomial) = zero else { return None };
        let time = |extent: Extent| {
            let times = extent.symbols().iter().filter_map(|name| self.bound.get(name));
            times.copied().max().unwrap_or_default()
        };
        let candidates = polynomial.terms().filter_map(|term| {
            let (&[factor], scale @ (1 | -1)) = term else { return None };
            let own = Extent::from(factor);
            let rest = own - zero * scale;
            let (is_simpler, is_later) =
                (rest.weight() <= own.weight(), time(own)[0] > time(rest)[0]);
            let preference = match factor {
                Factor::Apply(Operator::Broadcast, ..) if is_simpler || rest.is_at_least(0) => 3,
                Factor::Apply(Operator::Least | Operator::Greatest, ..) if is_simpler => 2,
                Factor::Symbol(_) if is_later || rest.is_at_least(0) => 1,
                Factor::Apply(..) if is_simpler => 0,
                _ => return None,
            };
            let is_sound = time(own)[0] >= time(rest)[0]
                && rest.weight() <= HEAVIEST_REPLACEMENT
                && !contains(rest, factor);
            is_sound.then_some(((preference, own.weight(), time(own)), (factor, rest)))
        });
        candidates.max_by_key(|candidate| candidate.0).map(|candidate| candidate.1)
    }
}

fn replaced(extent: Extent, &(factor, replacement): &(Factor, Extent)) -> Extent {
    let may_occur = match factor {
        Factor::Symbol(name) => extent.symbols().contains(&name),
        Factor::Apply(_, a, b) => has_symbols_of(extent, a) && has_symbols_of(extent, b),
    };
    if !may_occur {
        return extent;
    }
    let new = extent.substitute(&mut |own| (own == factor).then_some(replacement));
    if new.weight() <= Extent::MOST_WEIGHT { new } else { extent }
}

fn has_symbols_of(whole: Extent, part: Extent) -> bool {
    part.symbols().iter().all(|name| whole.symbols().contains(name))
}

fn contains(extent: Extent, factor: Factor) -> bool {
    let Extent::Open(polynomial) = extent else { return false };
    polynomial.terms().flat_map(|term| term.0).any(|&own| match own {
        _ if own == factor => true,
        Factor::Symbol(_) => false,
        Factor::Apply(_, a, b) => contains(a, factor) || contains(b, factor),
    })
}

/// Divided by the positive number that all its scales have in common.
fn reduced(extent: Extent) -> Extent {
    let Extent::Open(polynomial) = extent else { return extent };
    let common = polynomial.terms().map(|term| term.1).fold(0, gcd);
    let common = common.checked_abs().filter(|&common| common > 1);
    common.and_then(|common| extent.div_exact(common)).unwrap_or(extent)
}
