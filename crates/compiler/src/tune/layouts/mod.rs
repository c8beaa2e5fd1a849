//! Keeps the channels of images innermost in memory, where most convolutions want them.
//!
//! A convolution says which axes of its input and of its result are channels. From there the marks
//! spread, both ways, through the ops that work in any order of axes (`links`). The values that
//! they reach form a *web*. If its convolutions gain more than it costs to transpose what enters
//! and leaves it, each of its ops is rebuilt with the marked axes last (`reorder`).
//!
//! A rebuilt op transposes its operands and transposes its results back, so it is right whatever
//! its neighbours do. Inside a web those transposes cancel.

mod axes;
mod constants;
mod convolutions;
mod links;
mod reorder;
mod webs;

use foldhash::HashMap;

use self::convolutions::Convolutions;
use self::webs::Webs;
use crate::Optimization;
use crate::rules::{self, Matcher, Survey};

pub const CHANNELS_LAST: Optimization = Optimization {
    name: "channels-last",
    summary: "Keep the channels of images innermost in memory, between convolutions",
};

/// `None` if every image has the order that it should.
pub fn channels_last(survey: &Survey<'_>) -> Option<Matcher> {
    let convolutions = Convolutions::find(survey);
    let (mut webs, mut rewrites) = (Webs::new(survey, &convolutions), HashMap::default());
    for start in &convolutions.all {
        let Some(web) = webs.grow(start) else { continue };
        let (gain, ops) = (webs.gain(&web), webs.ops_to_reorder(&web));
        if gain.is_some_and(|gain| gain > webs.cost(&web, &ops)) {
            rewrites.extend(ops.into_iter().map(|(op, orders)| (op, orders.rewrite(op))));
        }
    }
    rules::planned(rewrites)
}

/// Transposes the constant kernels of the convolutions that have their channels last.
pub fn transposed_kernels(survey: &Survey<'_>) -> Option<Matcher> {
    let convolutions = Convolutions::find(survey);
    let (mut webs, mut rewrites) = (Webs::new(survey, &convolutions), HashMap::default());
    for start in &convolutions.all {
        if let Some(web) = webs.grow(start).filter(|web| webs.gain(web).is_none()) {
            rewrites.extend(web.convolutions.iter().filter_map(|one| constants::fold(one.kernel)));
        }
    }
    rules::planned(rewrites)
}
