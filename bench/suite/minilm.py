"""The all-MiniLM-L6-v2 sentence encoder with its pretrained weights."""

import jax
import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from jax import Array
from workload import OnnxForm, Rng, Workload

from suite.layers import Params, attention, layer_norm, pretrained, split_heads

LAYERS, HEADS, BATCH, LENGTH = 6, 12, 8, 128


def encode(p: Params, tokens: Array, mask: Array, segments: Array) -> Array:
    def linear(x: Array, name: str) -> Array:
        return x @ p[f"{name}.weight"] + p[f"{name}.bias"]

    def norm(x: Array, name: str) -> Array:
        return layer_norm(x, p[f"{name}.LayerNorm.weight"], p[f"{name}.LayerNorm.bias"], 1e-12)

    x = p["embeddings.word_embeddings.weight"][tokens]
    x += p["embeddings.token_type_embeddings.weight"][segments]
    x = norm(x + p["embeddings.position_embeddings.weight"][:LENGTH], "embeddings")
    visible = mask[:, None, None, :] != 0
    for i in range(LAYERS):
        at = f"encoder.layer.{i}"
        q, k, v = (
            split_heads(linear(x, f"{at}.attention.self.{part}"), HEADS)
            for part in ("query", "key", "value")
        )
        x += linear(attention(q, k, v, visible), f"{at}.attention.output.dense")
        x = norm(x, f"{at}.attention.output")
        hidden = jax.nn.gelu(linear(x, f"{at}.intermediate.dense"), approximate=False)
        x = norm(x + linear(hidden, f"{at}.output.dense"), f"{at}.output")
    return x


def minilm(rng: Rng) -> Workload:
    """MiniLM-L6 encoder, pretrained: a padded batch of 8 x 128 tokens."""
    p = {
        name: x.T if name.startswith("encoder") else x  # JAX keeps matrices as [in, out]
        for name, x in pretrained("sentence-transformers/all-MiniLM-L6-v2").items()
        if not name.startswith(("pooler", "embeddings.position_ids"))
    }
    mask = (np.arange(LENGTH) < rng.integers(96, LENGTH + 1, (BATCH, 1))).astype(np.int32)
    tokens = rng.integers(2000, 30000, (BATCH, LENGTH), np.int32) * mask
    batch = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}

    def onnx_form() -> OnnxForm:
        model = onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
        return model, {name: x.astype(np.int64) for name, x in batch.items()}

    return Workload(encode, (p, *batch.values()), onnx_form=onnx_form)
