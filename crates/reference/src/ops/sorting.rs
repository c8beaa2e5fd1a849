//! Ops that order the elements along one axis. All are stable.

use std::cmp::Reverse;

use downhaul_dialects::chlo::TopK;
use downhaul_dialects::stablehlo::Sort;
use downhaul_tensor::Tensor;

use super::selection::total_order_key;
use super::{Rules, Step};
use crate::elements::{Elements, Output, collect};
use crate::fault::Outcome;
use crate::index::{index_space, position, with};
use crate::scalar::Scalar;

pub const RULES: Rules = rules! {
    Stored Sort => sort,
    Stored TopK => top_k,
};

fn sort(op: Sort, step: &mut Step) -> Outcome<Vec<Tensor>> {
    let inputs = step.operands;
    let mut results = step.results.iter().map(Output::new).collect::<Outcome<Vec<_>>>()?;
    let mut is_before = |a: usize, b: usize| {
        let pairs = inputs.iter().flat_map(|input| [input.extract(a), input.extract(b)]);
        let verdict =
            step.interpreter.apply(op.comparator(), &pairs.collect::<Outcome<Vec<_>>>()?)?;
        Ok(verdict[0].get(0).is_true())
    };
    for line in lines(&inputs[0], op.axis()) {
        let line = line?;
        for (&to, from) in line.iter().zip(merge_sort(&line, &mut is_before)?) {
            for (result, input) in results.iter_mut().zip(inputs) {
                result.set_bits(to, input.bits(from));
            }
        }
    }
    results.into_iter().map(Output::finish).collect()
}

/// The standard library's sorts may panic if the comparator is not an order, and cannot fail.
fn merge_sort(
    items: &[usize],
    is_before: &mut dyn FnMut(usize, usize) -> Outcome<bool>,
) -> Outcome<Vec<usize>> {
    let mut merged = collect(items.iter().copied())?;
    if items.len() > 1 {
        let (left, right) = items.split_at(items.len() / 2);
        let (left, right) = (merge_sort(left, is_before)?, merge_sort(right, is_before)?);
        let (mut l, mut r) = (0, 0);
        for slot in &mut merged {
            if l == left.len() || (r < right.len() && is_before(right[r], left[l])?) {
                (*slot, r) = (right[r], r + 1);
            } else {
                (*slot, l) = (left[l], l + 1);
            }
        }
    }
    Ok(merged)
}

fn top_k(op: TopK, step: &Step) -> Outcome<Vec<Tensor>> {
    let (operand, k) = (step.operand(0), op.k() as usize);
    let (mut values, mut indices) =
        (Output::new(&step.results[0])?, Output::new(&step.results[1])?);
    for (row, line) in lines(operand, operand.shape().len() - 1).enumerate() {
        let mut line = line?;
        let first = line[0];
        line.sort_by_key(|&at| Reverse(total_order_key(operand, at)));
        for (rank, &at) in line[..k].iter().enumerate() {
            values.set_bits(row * k + rank, operand.bits(at));
            indices.set(row * k + rank, Scalar::Int((at - first) as i128));
        }
    }
    Ok(vec![values.finish()?, indices.finish()?])
}

/// The row-major positions of each run of elements along `axis`.
pub fn lines(tensor: &Tensor, axis: usize) -> impl Iterator<Item = Outcome<Vec<usize>>> {
    let shape = tensor.shape();
    index_space(&with(&tensor.dims(), axis, 1)).map(move |start| {
        collect((0..shape[axis]).map(|at| position(shape, &with(&start, axis, at as i64))))
    })
}
