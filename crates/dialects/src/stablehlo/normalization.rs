//! Batch normalisation: statistics over all axes but one of features.

use downhaul_ir::attr::I64;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, Op, OpDef, Value, op};

use super::Epsilon;
use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] =
    &[BatchNormInference::DEF, BatchNormTraining::DEF, BatchNormGrad::DEF];

op! {
    /// Normalises each feature by a given mean and variance, then scales and shifts it.
    "stablehlo.batch_norm_inference" BatchNormInference(
        operand: REALS,
        scale: REAL_VECTOR,
        offset: REAL_VECTOR,
        mean: REAL_VECTOR,
        variance: REAL_VECTOR,
    ) { epsilon: Epsilon, feature_index: I64 } -> (result: REALS)
    traits(PURE)
    infer(|op| one(op.operand().ty()))
    requires {
        C1 "`feature_index` is an axis of the operand." => |op| has_features(*op),
        C3 "`scale` has an element for each feature." => |op| one_for_each_feature(*op, op.scale()),
        C4 "`offset` has an element for each feature." => |op| one_for_each_feature(*op, op.offset()),
        C5 "`mean` has an element for each feature." => |op| one_for_each_feature(*op, op.mean()),
        C6 "`variance` has an element for each feature." => |op| one_for_each_feature(*op, op.variance()),
    }
    ensures {
        C2 "All operands and the result have one element type, apart from quantization parameters."
            => |op| same_baselines(all_types(*op)),
        C7 "The result has the operand's shape." => |op| inferred_shapes(*op),
    }

    /// Normalises each feature by its own mean and variance, and gives those too.
    "stablehlo.batch_norm_training"
    BatchNormTraining(operand: REALS, scale: REAL_VECTOR, offset: REAL_VECTOR) {
        epsilon: Epsilon,
        feature_index: I64,
    } -> (output: REALS, batch_mean: REAL_VECTOR, batch_var: REAL_VECTOR)
    traits(PURE)
    infer(|op| operand_and_two_vectors(*op))
    requires {
        C1 "`feature_index` is an axis of the operand." => |op| has_features(*op),
        C3 "`scale` has an element for each feature." => |op| one_for_each_feature(*op, op.scale()),
        C4 "`offset` has an element for each feature." => |op| one_for_each_feature(*op, op.offset()),
    }
    ensures {
        C2 "All operands and results have one element type, apart from quantization parameters."
            => |op| same_baselines(all_types(*op)),
        C5 "`batch_mean` has an element for each feature."
            => |op| one_for_each_feature(*op, op.batch_mean()),
        C6 "`batch_var` has an element for each feature." => |op| one_for_each_feature(*op, op.batch_var()),
        C7 "`output` has the operand's shape." => |op| inferred_shapes(*op),
    }

    /// The gradients of `batch_norm_training` for its operand, scale and offset.
    "stablehlo.batch_norm_grad" BatchNormGrad(
        operand: REALS,
        scale: REAL_VECTOR,
        mean: REAL_VECTOR,
        variance: REAL_VECTOR,
        grad_output: REALS,
    ) { epsilon: Epsilon, feature_index: I64 }
        -> (grad_operand: REALS, grad_scale: REAL_VECTOR, grad_offset: REAL_VECTOR)
    traits(PURE)
    infer(|op| operand_and_two_vectors(*op))
    requires {
        C1 "`feature_index` is an axis of the operand." => |op| has_features(*op),
        C5 "`scale` has an element for each feature." => |op| one_for_each_feature(*op, op.scale()),
    }
    ensures {
        C2 "All operands and results have one element type, apart from quantization parameters."
            => |op| same_baselines(all_types(*op)),
        C3 "`operand`, `grad_output` and `grad_operand` have one shape."
            => |op| same_shapes([op.operand(), op.grad_output(), op.grad_operand()].map(Value::ty)),
        C4 "`scale`, `mean`, `variance`, `grad_scale` and `grad_offset` have one shape." => |op| {
            let vectors = [op.scale(), op.mean(), op.variance(), op.grad_scale(), op.grad_offset()];
            same_shapes(vectors.map(Value::ty)).and_then(|()| inferred_shapes(*op))
        },
    }
}

fn feature_axis(op: Op<'_>) -> i64 {
    op.attr("feature_index").and_then(|attr| attr.as_int()).expect("the op's structure is verified")
}

fn has_features(op: Op<'_>) -> Check {
    in_rank("feature_index", &[feature_axis(op)], op.operand(0).rank())
}

fn one_for_each_feature(op: Op<'_>, vector: Value<'_>) -> Check {
    paired_sizes((vector.ty(), &[0]), (op.operand(0).ty(), &[feature_axis(op)]))
}

fn operand_and_two_vectors(op: Op<'_>) -> Inferred {
    let operand = op.operand(0).ty();
    let vector = tensor_of(&[dims(operand)[feature_axis(op) as usize]], operand.element());
    Ok([operand, vector, vector].into_iter().collect())
}
