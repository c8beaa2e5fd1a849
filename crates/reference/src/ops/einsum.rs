//! Sums of products that a string of letters describes, such as `ab,bc->ac`.

use downhaul_dialects::stablehlo::{Einsum, UnaryEinsum};
use downhaul_tensor::Tensor;
use foldhash::HashMap;

use super::{Rules, Step};
use crate::elements::{Elements, dims, from_indices};
use crate::fault::Outcome;
use crate::index::{Index, index_space};
use crate::scalar::Scalar;

pub const RULES: Rules = rules! {
    Numeric Einsum => |op: Einsum, step| einsum(op.einsum_config(), step),
    Numeric UnaryEinsum => |op: UnaryEinsum, step| einsum(op.einsum_config(), step),
};

fn einsum(config: &str, step: &Step) -> Outcome<Tensor> {
    let misfit =
        || format!("{config:?} does not give a letter to each axis of the operands and the result");
    let (inputs, output) = config.split_once("->").ok_or_else(misfit)?;
    let words: Vec<&[u8]> =
        inputs.split(',').chain([output]).map(|word| word.trim().as_bytes()).collect();
    let shapes: Vec<Index> =
        step.operands.iter().map(Tensor::dims).chain([dims(step.result())]).collect();
    let mut sizes = HashMap::default();
    let mut fits = |(word, shape): (&&[u8], &Index)| {
        let agrees = |(&letter, &size): (&u8, &i64)| {
            letter.is_ascii_alphabetic() && *sizes.entry(letter).or_insert(size) == size
        };
        word.len() == shape.len() && word.iter().zip(shape).all(agrees)
    };
    if words.len() != shapes.len() || !words.iter().zip(&shapes).all(&mut fits) {
        return Err(misfit().into());
    }

    let kept = words[words.len() - 1];
    let summed: Vec<u8> = (0..=u8::MAX)
        .filter(|letter| sizes.contains_key(letter) && !kept.contains(letter))
        .collect();
    let summed_sizes: Index = summed.iter().map(|letter| sizes[letter]).collect();
    let mut at = [0; 256];
    from_indices(step.result(), |index| {
        index_space(&summed_sizes).fold(Scalar::Int(0), |sum, within| {
            for (&letter, &value) in kept.iter().chain(&summed).zip(index.iter().chain(&within)) {
                at[usize::from(letter)] = value;
            }
            let index =
                |word: &[u8]| word.iter().map(|&letter| at[usize::from(letter)]).collect::<Index>();
            let factors =
                step.operands.iter().zip(&words).map(|(operand, word)| operand.at(&index(word)));
            sum.plus(factors.fold(Scalar::Int(1), Scalar::times))
        })
    })
}
