"""GPT-2 small with its pretrained weights."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from workload import OnnxForm, Rng, Workload

from suite.layers import MASKED, Params, attention, causal, layer_norm, pretrained, split_heads
from suite.onnx_graph import Graph

LAYERS, HEADS, HEAD_SIZE, VOCABULARY = 12, 12, 64, 50257
PROMPT, CACHE = 128, 256
Cache = list[tuple[Array, Array]]  # keys and values of each layer, as [token, head, feature]


def weights() -> Params:
    stored = pretrained("openai-community/gpt2")
    return {k: v for k, v in stored.items() if not k.endswith(".attn.bias")}  # drop stored masks


def forward(
    p: Params,
    x: Array,
    visible: Array,
    remember: Callable[[int, Array, Array], tuple[Array, Array]],
) -> tuple[Array, Cache]:
    """Returns the last token's logits and the cache; `remember` gives a layer's cache entry."""

    def linear(x: Array, name: str) -> Array:
        return x @ p[f"{name}.weight"] + p[f"{name}.bias"]

    def norm(x: Array, name: str) -> Array:
        return layer_norm(x, p[f"{name}.weight"], p[f"{name}.bias"])

    cache = []
    for i in range(LAYERS):
        qkv = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
        q, k, v = (split_heads(part, HEADS) for part in jnp.split(qkv, 3, -1))
        cache.append(remember(i, k, v))
        x += linear(attention(q, *cache[i], visible), f"h.{i}.attn.c_proj")
        hidden = jax.nn.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"))
        x += linear(hidden, f"h.{i}.mlp.c_proj")
    return jnp.einsum("td,vd->tv", norm(x[-1:], "ln_f"), p["wte.weight"]), cache


def prefill(p: Params, tokens: Array) -> tuple[Array, Cache]:
    x = p["wte.weight"][tokens] + p["wpe.weight"][: len(tokens)]
    return forward(p, x, causal(len(tokens)), lambda _, k, v: (k, v))


def decode(p: Params, token: Array, position: Array, cache: Cache) -> tuple[Array, Cache]:
    def remember(i: int, k: Array, v: Array) -> tuple[Array, Array]:
        update = lax.dynamic_update_slice_in_dim
        return update(cache[i][0], k, position, 0), update(cache[i][1], v, position, 0)

    x = p["wte.weight"][token] + p["wpe.weight"][position]
    return forward(p, x, jnp.arange(CACHE) <= position, remember)


def onnx_form(p: Params, feeds: dict[str, np.ndarray]) -> OnnxForm:
    """The decode step if `feeds` holds a cache, otherwise the prefill."""
    g = Graph(feeds, p)
    decoding = "k0" in feeds
    length = CACHE if decoding else PROMPT

    def linear(x: str, name: str) -> str:
        return g("Gemm", x, f"{name}.weight", f"{name}.bias")

    def norm(x: str, name: str) -> str:
        return g("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-5)

    x = g("Add", g("Gather", "wte.weight", "tokens"), g("Gather", "wpe.weight", "positions"))
    rows = g("Unsqueeze", "positions", [1])
    mask = g("Where", g("LessOrEqual", np.arange(length), rows), np.float32(0), np.float32(MASKED))
    cache = []
    for i in range(LAYERS):
        qkv = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
        parts = g.multi("Split", 3, qkv, axis=1, num_outputs=3)
        q, k, v = (g("Reshape", part, [-1, HEADS, HEAD_SIZE]) for part in parts)
        if decoding:
            k, v = g("ScatterND", f"k{i}", rows, k), g("ScatterND", f"v{i}", rows, v)
        cache += [(k, (length, HEADS, HEAD_SIZE)), (v, (length, HEADS, HEAD_SIZE))]
        scores = g("MatMul", g("Transpose", q, perm=[1, 0, 2]), g("Transpose", k, perm=[1, 2, 0]))
        shares = g("Softmax", g("Add", g("Mul", scores, np.float32(HEAD_SIZE**-0.5)), mask))
        mixed = g("MatMul", shares, g("Transpose", v, perm=[1, 0, 2]))
        joined = g("Reshape", g("Transpose", mixed, perm=[1, 0, 2]), [-1, HEADS * HEAD_SIZE])
        x = g("Add", x, linear(joined, f"h.{i}.attn.c_proj"))
        hidden = g("Gelu", linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
        x = g("Add", x, linear(hidden, f"h.{i}.mlp.c_proj"))
    logits = g("Gemm", norm(g("Gather", x, [-1]), "ln_f"), "wte.weight", transB=1)
    return g.finish((logits, (1, VOCABULARY)), *cache)


def gpt2_prefill(rng: Rng) -> Workload:
    """GPT-2 small, pretrained: 128 tokens to next-token logits and a KV cache."""
    p, tokens = weights(), rng.integers(VOCABULARY, size=PROMPT, dtype=np.int32)
    feeds = {"tokens": tokens.astype(np.int64), "positions": np.arange(PROMPT)}
    return Workload(prefill, (p, tokens), 2e-4, onnx_form=lambda: onnx_form(p, feeds))


def gpt2_decode(rng: Rng) -> Workload:
    """GPT-2 small, pretrained: one token at position 128 of a 256-slot KV cache."""
    p, tokens = weights(), rng.integers(VOCABULARY, size=PROMPT + 1, dtype=np.int32)
    _, filled = jax.jit(prefill)(p, tokens[:PROMPT])
    cache = jax.tree.map(lambda x: np.pad(x, ((0, CACHE - PROMPT), (0, 0), (0, 0))), filled)
    feeds = {"tokens": tokens[PROMPT:].astype(np.int64), "positions": np.array([PROMPT])}
    for i, (k, v) in enumerate(cache):
        feeds |= {f"k{i}": k, f"v{i}": v}
    args = (p, tokens[PROMPT:], np.int32(PROMPT), cache)
    return Workload(decode, args, onnx_form=lambda: onnx_form(p, feeds))
