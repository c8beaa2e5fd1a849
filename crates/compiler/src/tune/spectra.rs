//! Lets the transform of real signals write complex numbers as a caller has them.

use downhaul_builder::expr::resized;
use downhaul_dialects::downhaul::Fourier;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type, Uses, Value};

use crate::build;

/// The two parts of a spectrum along the last axis, if they are only ever put side by side.
pub fn in_pairs(op: Op<'_>, uses: &Uses) -> Option<Rewrite> {
    let op = op
        .get::<hlo::Concatenate>()
        .filter(|op| op.inputs().len() == 2 && op.result().ty().is_static())?;
    let [re, im] = [0, 1].map(|side| op.operand(side));
    let part = |column| {
        let part = Value::producer::<hlo::Reshape>(column)?.operand();
        (uses.count(column) == 1 && uses.count(part) == 1).then_some(part)
    };
    let parts = [part(re)?.id, part(im)?.id];
    let transform =
        part(re)?.producer::<Fourier>().filter(|transform| transform.outputs().ids == parts)?;
    let (signal, axis, shape) = (transform.operand(0), transform.axis(), op.result().extents());
    let is_last = |axis: i64, value: Value<'_>| axis + 1 == value.rank() as i64;
    if transform.inputs().len() > 1
        || !is_last(axis, signal)
        || !is_last(op.dimension(), re)
        || re.shape().last() != Some(&1)
    {
        return None;
    }
    let length = 2 * transform.result(0).shape()[axis as usize];
    let pairs =
        Type::sized(&resized(signal.extents(), axis as usize, length), signal.ty().element());
    let signal = signal.id;
    Rewrite::with(move |b| {
        let transform = Fourier::build(b, &[signal], axis, &[pairs]);
        let pairs = b.results(transform)[0];
        build::reshape(b, pairs, shape)
    })
}
