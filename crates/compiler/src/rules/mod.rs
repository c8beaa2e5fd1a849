//! Rewrites that a program is right without, as rows of a table, so that each can be switched off.

pub mod calls;
pub mod folding;

use downhaul_dialects::stablehlo::{Reshape, While};
use downhaul_ir::rewrite::{self, Rewrite};
use downhaul_ir::{Module, Op, OpId, Type, Uses, ValueId};
use downhaul_target::Target;
use foldhash::HashMap;

use crate::{Optimization, Options};

pub struct Rule {
    pub optimization: Optimization,
    pub finder: Finder,
}

/// What a rule must know in order to match.
#[derive(Clone, Copy)]
pub enum Finder {
    /// An op, and what leads up to it.
    Local(fn(Op<'_>) -> Option<Rewrite>),
    /// The processor too.
    Costed(fn(Op<'_>, &Target) -> Option<Rewrite>),
    /// What it has worked out for earlier ops.
    Caching(fn() -> Matcher),
    /// The whole function, as it is before the sweep. `None` if there is nothing to do.
    Surveying(fn(&Survey<'_>) -> Option<Matcher>),
}

/// Gives the rewrite for an op of a sweep, if there is one.
pub type Matcher = Box<dyn FnMut(Op<'_>) -> Option<Rewrite>>;

/// A function between two sweeps.
pub struct Survey<'m> {
    /// All of its ops, in the order of the text.
    pub ops: Vec<Op<'m>>,
    pub uses: Uses,
    pub target: Target,
}

impl Rule {
    pub const fn new(name: &'static str, summary: &'static str, finder: Finder) -> Self {
        Self { optimization: Optimization { name, summary }, finder }
    }
}

/// The finders of the rules that are switched on.
pub fn enabled<'a>(rules: &'a [Rule], options: &'a Options) -> impl Iterator<Item = Finder> + 'a {
    rules.iter().filter(|rule| options.allows(&rule.optimization)).map(|rule| rule.finder)
}

/// Applies rules to a function until none matches. What a rule builds may spell an open size in
/// another way than the value that it replaces, and is then reshaped.
pub fn sweep(
    module: &mut Module,
    function: OpId,
    rules: &mut dyn FnMut(Op<'_>) -> Option<Rewrite>,
) {
    rewrite::apply(module, function, &mut |op| match rules(op)? {
        Rewrite::Built(build) if op.results().iter().any(|result| result.ty().is_open()) => {
            let types = op.results().types();
            Rewrite::with_all(move |b| {
                let values = build(b);
                let respell = |(value, ty): (ValueId, Type)| match b.ty(value) == ty {
                    true => value,
                    false => Reshape::build(b, value, ty),
                };
                values.into_iter().zip(types).map(respell).collect()
            })
        }
        other => Some(other),
    });
}

/// Tries matchers in their order.
pub fn first_of(matchers: impl IntoIterator<Item = Matcher>) -> Matcher {
    let mut matchers = Vec::from_iter(matchers);
    Box::new(move |op| matchers.iter_mut().find_map(|matcher| matcher(op)))
}

impl Finder {
    /// `None` for a finder that needs a survey.
    pub fn without_survey(self, target: Target) -> Option<Matcher> {
        match self {
            Self::Local(find) => Some(Box::new(find)),
            Self::Costed(find) => Some(Box::new(move |op| find(op, &target))),
            Self::Caching(start) => Some(start()),
            Self::Surveying(_) => None,
        }
    }
}

impl<'m> Survey<'m> {
    pub fn of(function: Op<'m>, target: Target) -> Self {
        let mut ops = Vec::new();
        function.walk(&mut |op| ops.push(op));
        Self { ops, uses: Uses::of(function), target }
    }

    /// Decides now which ops the sweep rewrites, and how.
    pub fn plan(&self, find: impl Fn(Op<'m>) -> Option<(OpId, Rewrite)>) -> Option<Matcher> {
        planned(self.ops.iter().copied().filter_map(find).collect())
    }
}

/// The values that these rewrites name may be replaced before their turn: the sweep follows that.
pub fn planned(mut rewrites: HashMap<OpId, Rewrite>) -> Option<Matcher> {
    (!rewrites.is_empty()).then(|| Box::new(move |op: Op<'_>| rewrites.remove(&op.id)) as Matcher)
}

/// A copy of a loop's body for each of its trips, unless testing its condition has an effect.
pub fn unrolled(op: While<'_>, trips: i64) -> Option<Rewrite> {
    if !op.cond().entry().body().all(Op::is_pure) {
        return None;
    }
    let (inits, body) = (op.operand().to_ids(), op.body().entry().id);
    Rewrite::with_all(move |b| (0..trips).fold(inits, |carried, _| b.inline(body, &carried)))
}
