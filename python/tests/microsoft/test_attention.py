"""The attention ops and rotary embeddings."""

import numpy as np
import pytest


def tables(data, pairs):
    angles = data(40, pairs)
    return (np.cos(angles),), (np.sin(angles),)


@pytest.mark.parametrize(("count", "past"), [(5, 0), (1, 6), (4, 6)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1, "scale": 0.3},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 3},
        {"softcap": 2.0, "smooth_softmax": 1},
    ],
)
def test_grouped_queries_with_a_growing_cache(agrees, data, count, past, options):
    cache = [data(1, 2, past, 32), data(1, 2, past, 32)]
    lengths = [np.int32([past + count - 1]), np.array(past + count, np.int32)]
    rest = [*cache, *lengths, *(tables(data, 8) if "do_rotary" in options else ())]
    options |= {"num_heads": 6, "kv_num_heads": 2, "outputs": (0, 1, 2)}
    apart = [data(1, count, 192), data(1, count, 64), data(1, count, 64)]
    agrees("GroupQueryAttention", *apart, *rest, **options)
    agrees("GroupQueryAttention", data(1, count, 320), None, None, *rest, **options)


def test_grouped_queries_with_spare_room_and_unequal_lengths(agrees, data):
    cache = [data(3, 2, 12, 16), data(3, 2, 12, 16)]
    lengths = [np.int32([8, 2, 5]), np.array(9, np.int32)]
    extras = [
        *tables(data, 8),
        data.ints(0, 40, 3, 1, dtype=np.int64),
        data(3, 1, 1, 9),
        (data(4),),
    ]
    operands = [data(3, 1, 128), None, None, *cache, *lengths, *extras]
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    agrees("GroupQueryAttention", *operands, **options, outputs=(0, 1, 2), compared=(0,))


def test_a_length_beyond_the_cache_is_an_error(refusal, data):
    cache = [data(1, 1, 4, 16), data(1, 1, 4, 16)]
    operands = [data(1, 1, 48), None, None, *cache, np.int32([7]), np.array(5, np.int32)]
    assert "`seqlens_k`" in refusal("GroupQueryAttention", *operands, num_heads=1, kv_num_heads=1)


MASKS = {
    "none": None,
    "ends": np.int32([7, 4]),
    "keys": np.int32([[1] * 7, [1, 0, 1, 1, 1, 0, 0]]),
    "pairs": np.int32(np.tri(7)[None].repeat(2, 0)),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_several_heads(agrees, data, mask, causal):
    qkv = [data(2, 7, 24), data(2, 7, 24), data(2, 7, 12)]
    extras = [(data(60),), MASKS[mask], data(1, 3, 7, 7)]
    agrees("MultiHeadAttention", *qkv, *extras, num_heads=3, unidirectional=causal, also_open=True)
    projection = [data(2, 7, 10), (data(10, 60),), (data(60),), MASKS[mask]]
    sizes = {"num_heads": 3, "qkv_hidden_sizes": [24, 24, 12]}
    agrees("Attention", *projection, **sizes, unidirectional=causal, also_open=True)


def test_several_heads_with_a_past(agrees, data):
    qkv, past = [data(2, 3, 24) for _ in range(3)], data(2, 2, 3, 5, 8)
    options = {"num_heads": 3, "unidirectional": 1}
    agrees("MultiHeadAttention", *qkv, None, None, None, *past, **options, outputs=(0, 1, 2))
    agrees("MultiHeadAttention", qkv[0], *past, (data(72),), num_heads=3, scale=0.2)
    projection = [qkv[0], (data(24, 72),), (data(72),), np.int32([8, 6, 0, 2])]
    agrees("Attention", *projection, past, **options, outputs=(0, 1))


def test_quantized_projections(agrees, data):
    operands = [data.bytes(2, 7, 16), (data.weights(16, 72),), (data(72),), data.scales()]
    zeros = [np.array(120, np.uint8), (data.weights(72),)]
    agrees("QAttention", *operands, (data.scales(72),), MASKS["ends"], *zeros, num_heads=3)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(agrees, data, interleaved):
    positions = data.ints(0, 40, 2, 5, dtype=np.int64)
    agrees("RotaryEmbedding", data(2, 5, 48), positions, *tables(data, 8), interleaved=interleaved)
    partly = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 8}
    agrees("RotaryEmbedding", data(2, 3, 5, 16), np.int64([4]), *tables(data, 4), **partly)
