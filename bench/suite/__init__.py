"""The workloads. A builder's name and docstring are its workload's name and description."""

from suite import cliffs, gemma, gpt2, kernels, minilm, resnet, scientific, training

BUILDERS = (
    gpt2.gpt2_prefill,
    gpt2.gpt2_decode,
    minilm.minilm,
    resnet.resnet18,
    gemma.gemma_block,
    training.mlp_adam,
    training.cnn_train,
    training.transformer_train,
    scientific.lstm_scan,
    scientific.rk4_ode,
    scientific.stencil,
    scientific.nbody,
    scientific.kmeans,
    scientific.sort_topk,
    scientific.monte_carlo,
    kernels.matmul_1024,
    kernels.softmax,
    kernels.layernorm,
)

CLIFFS = (
    cliffs.depthwise_conv,
    cliffs.grouped_conv,
    cliffs.conv_1d,
    cliffs.transposed_conv,
    cliffs.matmul_f64,
    cliffs.matmul_bf16,
    cliffs.matmul_int8,
    cliffs.tiny_matmuls,
    cliffs.reduce_leading,
    cliffs.reduce_middle,
    cliffs.transpose,
    cliffs.gather_rows,
    cliffs.scatter_rows,
    cliffs.scan_gradient,
    cliffs.scan_3x3,
    cliffs.small_updates,
    cliffs.while_arrays,
)
