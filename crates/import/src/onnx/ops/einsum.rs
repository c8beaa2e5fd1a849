//! Matrix products and Einstein summation.

use downhaul_ir::{Extent, Type};
use foldhash::HashMap;

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::product::{as_weights, contract, matmul};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("MatMul", One(|c| matmul(c.x()?, as_weights(c.operand(1)?)?))),
    ("Gemm", One(gemm)),
    ("Einsum", One(einsum)),
];

pub fn gemm(c: Site<'_>) -> Outcome<Array<'_>> {
    let (lhs, rhs) = (c.x()?, as_weights(c.operand(1)?)?);
    ensure!(rhs.rank() == 2, "expected a matrix as operand 1, found {}", rhs.ty);
    let inner = lhs.axis(if c.flag("transA", false)? && lhs.rank() > 1 { -2 } else { -1 })?;
    let summed = [inner as i64, i64::from(c.flag("transB", false)?)];
    let (alpha, beta) = (c.float_or("alpha", 1.0)?, c.float_or("beta", 1.0)?);
    let is_whole = alpha.fract() == 0.0 && beta.fract() == 0.0;
    ensure!(is_whole || lhs.element().is_float(), "integers cannot be scaled by a fraction");
    let product = contract(lhs, rhs, [&[], &[]], [&summed[..1], &summed[1..]])?;
    product.precisely(|product| {
        let product = if alpha == 1.0 { product } else { product.times(alpha)? };
        let Some(bias) = c.optional(2).filter(|_| beta != 0.0) else { return Ok(product) };
        let bias = if beta == 1.0 { bias.widened()? } else { bias.widened()?.times(beta)? };
        product.plus(bias.broadcast(product.extents())?)
    })
}

/// A letter's code, or for an axis under `...` its negative distance from the end of those.
type Label = i64;

/// A value with a label for each axis.
struct Factor<'e> {
    term: Array<'e>,
    labels: Vec<Label>,
}

/// Multiplies the operands from left to right, and sums over each label as soon as possible.
fn einsum(c: Site<'_>) -> Outcome<Array<'_>> {
    let equation: String = c.required("equation", Call::text)?.split_whitespace().collect();
    let (inputs, output) =
        equation.split_once("->").map_or((&*equation, None), |parts| (parts.0, Some(parts.1)));
    let (mut factors, mut sizes) = (Vec::new(), HashMap::<Label, Extent>::default());
    for (port, text) in inputs.split(',').enumerate() {
        let term = c.operand(port)?;
        let labels = labels(text, (term.rank() + 3).saturating_sub(text.len()))?;
        ensure!(labels.len() == term.rank(), "`{text}` does not label the axes of {}", term.ty);
        for (&label, &size) in labels.iter().zip(term.extents()) {
            let common = sizes.entry(label).or_insert(size);
            *common = term.e.broadcast_sizes(*common, size)?;
        }
        factors.push(Factor { term, labels });
    }
    let uses = |label| {
        factors.iter().flat_map(|factor| &factor.labels).filter(|&&other| other == label).count()
    };
    let mut implied: Vec<Label> =
        sizes.keys().copied().filter(|&label| label < 0 || uses(label) == 1).collect();
    implied.sort_unstable();
    let hidden = implied.iter().filter(|&&label| label < 0).count();
    let wanted = output.map_or(Ok(implied), |text| labels(text, hidden))?;

    let mut so_far: Option<Factor<'_>> = None;
    for (position, Factor { term, labels }) in factors.iter().enumerate() {
        let later = factors[position + 1..].iter().flat_map(|factor| &factor.labels);
        let kept: Vec<Label> = later.chain(&wanted).copied().collect();
        let term = term.broadcast(&Vec::from_iter(labels.iter().map(|label| sizes[label])))?;
        let factor = Factor { term, labels: labels.clone() }.diagonals()?;
        so_far = Some(match so_far {
            None => factor.keeping(&kept)?,
            Some(lhs) => {
                let rhs = factor.keeping(&[&kept[..], &lhs.labels].concat())?;
                lhs.times(rhs, &kept)?
            }
        });
    }
    match so_far {
        Some(result) if result.axes(&wanted).len() == wanted.len() => {
            result.term.transpose(&result.axes(&wanted))
        }
        _ => refuse!("the output of `{equation}` has a label that no input has"),
    }
}

/// `hidden` is the number of axes that `...` stands for.
fn labels(text: &str, hidden: usize) -> Outcome<Vec<Label>> {
    let (before, after, hidden) =
        text.split_once("...").map_or((text, "", 0), |parts| (parts.0, parts.1, hidden));
    let is_sound = before.chars().chain(after.chars()).all(|letter| letter.is_ascii_alphabetic());
    ensure!(is_sound, "`{text}` is not made of letters and at most one `...`");
    let letters = |text: &str| Vec::from_iter(text.bytes().map(Label::from));
    Ok([letters(before), (-(hidden as i64)..0).collect(), letters(after)].concat())
}

impl Factor<'_> {
    /// The axes of those of `labels` that this has.
    fn axes(&self, labels: &[Label]) -> Vec<i64> {
        labels
            .iter()
            .filter_map(|label| Some(self.labels.iter().position(|own| own == label)? as i64))
            .collect()
    }

    /// Takes the diagonal wherever a label repeats.
    fn diagonals(mut self) -> Outcome<Self> {
        while let Some(second) =
            (0..self.labels.len()).find(|&axis| self.labels[..axis].contains(&self.labels[axis]))
        {
            let label = self.labels.remove(second);
            let (first, rank) = (self.axes(&[label])[0], self.term.rank());
            let square = self.term.move_axis(second as i64, -1)?.move_axis(first, -1)?;
            let flat = square.regroup(rank - 2..rank, &[-1])?;
            let diagonal = match square.extent(-1)? {
                Extent::Known(size) => flat.strided(-1, 0, flat.extent(-1)?, size + 1)?,
                size => {
                    flat.take_within(-1, flat.e.iota(&[size], 0, Type::I64)?.times(size + 1)?)?
                }
            };
            self.term = diagonal.move_axis(-1, first)?;
        }
        Ok(self)
    }

    /// Sums over the other labels.
    fn keeping(self, kept: &[Label]) -> Outcome<Self> {
        let (labels, summed): (Vec<Label>, Vec<Label>) =
            self.labels.iter().partition(|label| kept.contains(label));
        let axes = self.axes(&summed);
        Ok(Self { term: self.term.sum(&axes)?.squeeze(Some(&axes))?, labels })
    }

    fn times(self, rhs: Self, kept: &[Label]) -> Outcome<Self> {
        let shared =
            Vec::from_iter(self.labels.iter().copied().filter(|label| rhs.labels.contains(label)));
        let (batch, summed): (Vec<Label>, Vec<Label>) =
            shared.iter().partition(|label| kept.contains(label));
        let (batch_axes, summed_axes) =
            ([self.axes(&batch), rhs.axes(&batch)], [self.axes(&summed), rhs.axes(&summed)]);
        let term = contract(
            self.term,
            rhs.term,
            batch_axes.each_ref().map(|axes| &axes[..]),
            summed_axes.each_ref().map(|axes| &axes[..]),
        )?;
        let free = self.labels.iter().chain(&rhs.labels).filter(|label| !shared.contains(label));
        Ok(Self { term, labels: batch.iter().chain(free).copied().collect() })
    }
}
