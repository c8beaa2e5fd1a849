//! Random numbers.

use downhaul_ir::decl::one;
use downhaul_ir::text::MAX_RANK;
use downhaul_ir::{DYNAMIC, OpDef, Type, op, require};

use super::rules::*;
use super::types::*;
use super::{RngAlgorithm, RngDistribution};

pub(super) const OPS: &[&OpDef] = &[Rng::DEF, RngBitGenerator::DEF];

op! {
    /// Samples from `[a, b)`, or from the normal distribution with mean `a` and deviation `b`.
    "stablehlo.rng" Rng(a: SCALAR_SAMPLE, b: SCALAR_SAMPLE, shape: SIZES) {
        rng_distribution: RngDistribution,
    } -> (result: SAMPLES)
    syntax "$a, $b, $shape, distribution = $rng_distribution $attrs : $signature"
    infer(|op| {
        let unknown = || vec![DYNAMIC; MAX_RANK.min(op.shape().shape()[0] as usize)].into();
        one(Type::tensor(&constant_ints(op.shape()).unwrap_or_else(unknown), op.a().ty().element()))
    })
    requires {
        C2 "A normal distribution has float parameters." => |op| {
            let element = op.a().ty().element();
            let is_uniform = op.rng_distribution() == RngDistribution::Uniform;
            require!(is_uniform || element.is_float(), "they are {element}")
        },
    }
    ensures {
        C1 "`a`, `b` and the result have one element type."
            => |op| same_elements([op.a().ty(), op.b().ty(), op.result().ty()]),
        C3 "`shape` gives the result's shape." => |op| gives_shape(op.shape(), op.result().ty()),
    }

    /// Fills a tensor with random bits that follow from a state, and gives the next state.
    "stablehlo.rng_bit_generator" RngBitGenerator(initial_state: INTEGERS_OR_FLOATS) {
        rng_algorithm: RngAlgorithm,
    } -> (output_state: INTEGERS_OR_FLOATS, output: STATIC_INTEGERS_OR_FLOATS)
    traits(PURE)
    syntax "$initial_state, algorithm = $rng_algorithm $attrs : $signature"
    requires {
        C2 warning "The state has two elements for THREE_FRY, and two or three for PHILOX." => |op| {
            let (algorithm, state) = (op.rng_algorithm(), op.initial_state().ty());
            let fits = matches!(
                (algorithm, state.element_count()),
                (RngAlgorithm::Default, _) | (_, None | Some(2)) | (RngAlgorithm::Philox, Some(3))
            );
            require!(fits, "the state of {} is {state}", algorithm.keyword())
        },
    }
    ensures {
        C1 "The next state has the type of the initial one." => |op| {
            let states = [op.initial_state().ty(), op.output_state().ty()];
            same_elements(states).and(same_shapes(states))
        },
    }
}
