//! What NumPy, PyTorch, TensorFlow, JAX and ONNX call the ops, for suggestions.

type Synonyms = &'static [(&'static str, &'static str)];

pub const STABLEHLO: Synonyms = &[
    ("stablehlo.add", "plus addv2"),
    ("stablehlo.subtract", "sub minus"),
    ("stablehlo.multiply", "mul times"),
    ("stablehlo.divide", "div truediv realdiv truedivide"),
    ("stablehlo.remainder", "rem mod fmod"),
    ("stablehlo.power", "pow"),
    ("stablehlo.negate", "neg negative"),
    ("stablehlo.maximum", "max"),
    ("stablehlo.minimum", "min"),
    ("stablehlo.abs", "absolute fabs"),
    ("stablehlo.exponential", "exp"),
    ("stablehlo.exponential_minus_one", "expm1"),
    ("stablehlo.log", "ln"),
    ("stablehlo.log_plus_one", "log1p"),
    ("stablehlo.logistic", "sigmoid expit"),
    ("stablehlo.sine", "sin"),
    ("stablehlo.cosine", "cos"),
    ("stablehlo.atan2", "arctan2"),
    ("stablehlo.round_nearest_even", "round rint roundeven"),
    ("stablehlo.round_nearest_afz", "roundhalfaway"),
    ("stablehlo.ceil", "ceiling"),
    ("stablehlo.clamp", "clip clipbyvalue"),
    (
        "stablehlo.compare",
        "cmp eq ne lt le gt ge equal notequal less lessequal greater greaterequal",
    ),
    ("stablehlo.select", "where selectn"),
    ("stablehlo.convert", "cast astype convertelementtype"),
    ("stablehlo.bitcast_convert", "bitcast bitcastconverttype"),
    ("stablehlo.and", "bitwiseand logicaland"),
    ("stablehlo.or", "bitwiseor logicalor"),
    ("stablehlo.xor", "bitwisexor logicalxor"),
    ("stablehlo.not", "bitwisenot logicalnot invert"),
    ("stablehlo.shift_left", "shl leftshift"),
    ("stablehlo.shift_right_arithmetic", "shr ashr shiftright rightshift"),
    ("stablehlo.shift_right_logical", "lshr"),
    ("stablehlo.count_leading_zeros", "clz"),
    ("stablehlo.popcnt", "popcount populationcount"),
    ("stablehlo.dot_general", "matmul mm bmm gemm batchmatmul tensordot linear dense"),
    ("stablehlo.convolution", "conv conv1d conv2d conv3d convtranspose convgeneraldilated"),
    ("stablehlo.concatenate", "concat concatv2 cat stack"),
    ("stablehlo.transpose", "permute swapaxes"),
    ("stablehlo.reshape", "view flatten squeeze unsqueeze expanddims"),
    ("stablehlo.broadcast_in_dim", "expand broadcastto tile"),
    ("stablehlo.reverse", "flip rev"),
    ("stablehlo.slice", "narrow stridedslice split"),
    ("stablehlo.gather", "take indexselect embedding"),
    ("stablehlo.iota", "arange range"),
    ("stablehlo.constant", "const full fill zeros ones"),
    (
        "stablehlo.reduce",
        "sum mean prod reducesum reducemean reducemax reducemin reduceprod argmax argmin",
    ),
    ("stablehlo.reduce_window", "maxpool avgpool averagepool maxpool2d avgpool2d cumsum"),
    ("stablehlo.sort", "argsort"),
    ("stablehlo.batch_norm_inference", "batchnorm batchnormalization"),
    ("stablehlo.get_dimension_size", "dim size shape"),
    ("stablehlo.while", "loop for foriloop whileloop"),
    ("stablehlo.if", "cond conditional"),
    ("stablehlo.case", "switch"),
    ("stablehlo.return", "yield"),
];

pub const CHLO: Synonyms = &[
    ("chlo.asin", "arcsin"),
    ("chlo.acos", "arccos"),
    ("chlo.atan", "arctan"),
    ("chlo.asinh", "arcsinh"),
    ("chlo.acosh", "arccosh"),
    ("chlo.atanh", "arctanh"),
    ("chlo.lgamma", "gammaln"),
    ("chlo.digamma", "psi"),
    ("chlo.erf_inv", "erfinverse"),
    ("chlo.conj", "conjugate"),
];

#[test]
fn each_names_an_op() {
    for (op, _) in STABLEHLO.iter().chain(CHLO) {
        assert!(crate::registry().op(op).is_some(), "there is no {op}");
    }
}
