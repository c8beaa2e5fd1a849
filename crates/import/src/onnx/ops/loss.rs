//! Losses for classification. The classes are on axis 1.

use downhaul_ir::Extent;

use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::activation::log_softmax;
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("NegativeLogLikelihoodLoss", One(|c| likelihood(c, c.x()?))),
    ("SoftmaxCrossEntropyLoss", Many(cross_entropy)),
];

fn cross_entropy(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let logarithms = log_softmax(c.x()?, &[1])?;
    Ok(vec![likelihood(c, logarithms)?, logarithms])
}

fn likelihood<'a>(c: Site<'a>, logarithms: Array<'a>) -> Outcome<Array<'a>> {
    let (x, labels) = (logarithms.widened()?, c.operand(1)?);
    let counts = match c.int("ignore_index")? {
        Some(ignored) => labels.differs(ignored as f64)?,
        None => labels.equals(labels)?,
    };
    let classes = x.extent(1)?;
    let shown = classes.known().map_or("{1}".into(), |classes| classes.to_string());
    let problem = format!("the target {{0}} is out of range for {shown} classes");
    let labels = labels.when(counts, 0.0)?.within(Extent::ZERO..classes, &problem)?;
    let weights = match c.optional(2) {
        Some(all) => {
            ensure!(all.rank() == 1, "expected a vector of weights, found {}", all.ty);
            all.of_size(0, classes, || "expected {1} weights, found {0}".into())?
                .widened()?
                .take_within(0, labels)?
        }
        None => x.number(1.0)?,
    };
    let picked = x.take_along_within(1, labels.unsqueeze(&[1])?)?.squeeze(Some(&[1]))?;
    let losses = picked.negated()?.times(weights)?.when(counts, 0.0)?;
    let total = |x: Array<'a>| x.sum(&x.axes_from(0))?.only();
    let loss = match c.choice("reduction", &["mean", "sum", "none"])? {
        "mean" => total(losses)?.over(total(weights.when(counts, 0.0)?)?)?,
        "sum" => total(losses)?,
        _ => losses,
    };
    loss.cast(logarithms.element())
}
