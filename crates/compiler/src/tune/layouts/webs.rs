//! Spreads the marks on channels from the convolutions, and weighs each web that they form.

use std::collections::VecDeque;

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Op, OpId, Traits, Value, ValueId};
use foldhash::{HashMap, HashSet};

use super::axes::Axes;
use super::convolutions::{Convolution, Convolutions, beneath};
use super::links::Links;
use super::reorder::{Orders, frame};
use crate::cost::{elements, layouts};
use crate::rules::Survey;

/// What has been marked so far. A value keeps its first mark.
pub struct Webs<'a, 'm> {
    survey: &'a Survey<'m>,
    parts: &'a HashSet<OpId>,
    /// The convolutions that each value is an end of.
    ends: HashMap<ValueId, Vec<&'a Convolution<'m>>>,
    channels: HashMap<ValueId, Axes>,
    /// The convolutions that are in a web.
    done: HashSet<OpId>,
}

#[derive(Default)]
pub struct Web<'a, 'm> {
    pub convolutions: Vec<&'a Convolution<'m>>,
    /// Those whose channels are not last yet.
    values: Vec<Value<'m>>,
}

/// Marks that wait for their turn.
#[derive(Default)]
struct Pending<'m> {
    sure: VecDeque<(Value<'m>, Axes)>,
    /// These leave some axis open, as what a broadcast adds, and yield to those that do not.
    guessed: VecDeque<(Value<'m>, Axes)>,
}

impl<'a, 'm> Webs<'a, 'm> {
    pub fn new(survey: &'a Survey<'m>, convolutions: &'a Convolutions<'m>) -> Self {
        let mut ends: HashMap<_, Vec<_>> = HashMap::default();
        for convolution in &convolutions.all {
            for (value, _) in convolution.ends {
                ends.entry(value.id).or_default().push(convolution);
            }
        }
        let (channels, done) = Default::default();
        Self { survey, parts: &convolutions.parts, ends, channels, done }
    }

    /// The web around `start`, unless that is in an earlier one.
    pub fn grow(&mut self, start: &'a Convolution<'m>) -> Option<Web<'a, 'm>> {
        if !self.done.insert(start.id) {
            return None;
        }
        let mut web = Web { convolutions: vec![start], ..Web::default() };
        let mut pending = Pending { sure: start.ends.into(), ..Pending::default() };
        while let Some((value, channels)) = pending.next() {
            if self.channels.contains_key(&value.id)
                || !channels.divide(value.extents())
                || is_free(value)
            {
                continue;
            }
            self.channels.insert(value.id, channels);
            web.values.extend((!channels.are_last(value.extents())).then_some(value));
            for &convolution in self.ends.get(&value.id).into_iter().flatten() {
                if self.done.insert(convolution.id) {
                    web.convolutions.push(convolution);
                    pending.sure.extend(convolution.ends);
                }
            }
            self.spread(value, channels, &mut pending);
        }
        Some(web)
    }

    fn spread(&self, value: Value<'m>, channels: Axes, pending: &mut Pending<'m>) {
        let is_open = |op: &Op<'_>| !self.parts.contains(&op.id);
        if let Some(producer) = value.op().filter(is_open) {
            for operand in producer.operands() {
                let links = Links::of(producer, operand);
                pending.offer(links.map(Links::reversed), channels, operand);
            }
        }
        let is_new =
            |op: &Op<'_>| op.results().iter().any(|result| !self.channels.contains_key(&result.id));
        for user in self.survey.uses.users(value).filter(is_open).filter(is_new) {
            for result in user.results() {
                pending.offer(Links::of(user, value), channels, result);
            }
        }
    }

    /// The ops that would change.
    pub fn ops_to_reorder(&self, web: &Web<'a, 'm>) -> HashMap<OpId, Orders> {
        let near = |&value: &Value<'m>| self.survey.uses.users(value).chain(value.op());
        let distinct: HashSet<Op<'m>> = web.values.iter().flat_map(near).collect();
        let marked = |op: Op<'m>| {
            let channels = *self.channels.get(&frame(op)?.id)?;
            Some((op.id, Orders::of(op, channels)?))
        };
        distinct.into_iter().filter(|op| !self.parts.contains(&op.id)).filter_map(marked).collect()
    }

    /// The cycles that its convolutions would save. `None` if they have their channels last.
    pub fn gain(&self, web: &Web<'a, 'm>) -> Option<f64> {
        let is_moved = |value: Value<'_>| {
            self.channels.get(&value.id).is_some_and(|channels| !channels.are_last(value.extents()))
        };
        let changes = |convolution: &&&Convolution<'m>| {
            let [(input, _), (mut sums, _)] = convolution.ends;
            while let Some(view) = self.survey.uses.only_user(sums).filter(|&op| only_reorders(op))
            {
                sums = view.result(0);
            }
            is_moved(beneath(input, only_reorders)) || is_moved(sums)
        };
        let gains = web.convolutions.iter().filter(changes);
        let gains = gains.map(|changed| changed.sizes.gain_of_channels_last(&self.survey.target));
        gains.reduce(|sum, gain| sum + gain)
    }

    /// The cycles of transposing what enters and leaves it, if `reordered` are the ops that change.
    pub fn cost(&self, web: &Web<'a, 'm>, reordered: &HashMap<OpId, Orders>) -> f64 {
        let follows = |op: Op<'_>| {
            let has_strides = self.parts.contains(&op.id) || op.has(Traits::CONTRACTION);
            has_strides || reordered.contains_key(&op.id)
        };
        let crosses = |&&value: &&Value<'m>| {
            !value.op().is_some_and(follows) || !self.survey.uses.users(value).all(follows)
        };
        let copies = web.values.iter().filter(crosses);
        copies.map(|value| layouts::transposing(elements(value.ty()))).sum()
    }
}

impl<'m> Pending<'m> {
    /// Carries `channels` along `links` to `value`.
    fn offer(&mut self, links: Option<Links>, channels: Axes, value: Value<'m>) {
        let Some(links) = links else { return };
        let is_sure = links.reach() == Axes::all(value.extents());
        let queue = if is_sure { &mut self.sure } else { &mut self.guessed };
        queue.extend(links.carry(channels).map(|carried| (value, carried)));
    }

    fn next(&mut self) -> Option<(Value<'m>, Axes)> {
        self.sure.pop_front().or_else(|| self.guessed.pop_front())
    }
}

/// Whether a value costs the same in every order. Many unrelated ops may share such a one.
fn is_free(value: Value<'_>) -> bool {
    let source = beneath(value, |op| op.is::<hlo::Reshape>());
    source.op().is_some_and(|op| op.is::<hlo::Constant>() || op.is::<hlo::Iota>())
}

fn only_reorders(op: Op<'_>) -> bool {
    op.is::<hlo::Transpose>() || op.is::<hlo::Reshape>()
}
