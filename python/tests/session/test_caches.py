"""Decoders that append to their caches in place."""

import weakref

import numpy as np
import onnx.parser
import pytest
from downhaul import Error, InferenceSession, InvalidArgument

JOINED = """
joined (float[batch, new, 48] x, float[batch, 2, past, 24] keys, float[batch, past, 48] values)
    => (float y, float more_keys, float more_values)
<int64[4] heads = {0, 0, 2, 24}, float half = {0.5}, int64[1] one = {1}>
{
    split = Reshape(x, heads)
    own = Transpose<perm = [0, 2, 1, 3]>(split)
    more_keys = Concat<axis = 2>(keys, own)
    more_values = Concat<axis = 1>(values, x)
    turned = Transpose<perm = [0, 1, 3, 2]>(more_keys)
    scaled = Mul(turned, half)
    queries = Tanh(own)
    scores = MatMul(queries, scaled)
    weights = Softmax(scores)
    shared = Unsqueeze(more_values, one)
    y = MatMul(weights, shared)
}
"""

GROUPED = """
grouped (float[batch, new, 48] x, float[batch, 1, past, 16] keys, float[batch, 1, past, 16] values,
         int32[batch] last, int32 total) => (float y, float more_keys, float more_values)
{
    y, more_keys, more_values = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
        x, "", "", keys, values, last, total)
}
"""

EMPTY = {JOINED: [(2, 2, 0, 24), (2, 0, 48)], GROUPED: [(2, 1, 0, 16)] * 2}


class Decoder:
    def __init__(self, graph, **options):
        header = '<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>'
        model = onnx.parser.parse_model(header + graph)
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        self.session = InferenceSession(model.SerializeToString(), **options)
        self.empty = [np.zeros(shape, np.float32) for shape in EMPTY[graph]]

    def step(self, caches, count, seed=0):
        total = caches[0].shape[2] + count
        feed = {
            "x": np.random.default_rng([seed, total]).standard_normal((2, count, 48), np.float32),
            "keys": caches[0],
            "values": caches[1],
            "last": np.full(2, total - 1, np.int32),
            "total": np.array(total, np.int32),
        }
        y, *caches = self.session.run(
            None, {x.name: feed[x.name] for x in self.session.get_inputs()}
        )
        return y, caches


@pytest.fixture(scope="module", params=[JOINED, GROUPED], ids=["joined", "grouped"])
def pair(request):
    return Decoder(request.param), Decoder(request.param, append_in_place=True)


def assert_same(found, expected):
    np.testing.assert_allclose(found[0], expected[0], atol=1e-5)
    for own, other in zip(found[1], expected[1], strict=True):
        np.testing.assert_array_equal(own, other, strict=True)


def test_the_signature_is_the_models_own(pair):
    plain, appending = (decoder.session for decoder in pair)
    assert appending.get_inputs() == plain.get_inputs()
    assert appending.get_outputs() == plain.get_outputs()


def test_a_step_copies_only_when_the_room_runs_out(pair):
    plain, appending = pair
    expected, found, copies = (None, plain.empty), (None, plain.empty), 0
    for count in [5, *[1] * 150, 200, 1]:
        past = found[1]
        expected, found = plain.step(expected[1], count), appending.step(past, count)
        assert_same(found, expected)
        copies += not all(map(np.shares_memory, past, found[1]))
    assert copies == 3


def test_two_continuations_of_one_cache_stay_apart(pair):
    plain, appending = pair
    _, start = appending.step(plain.empty, 3)
    kept = [cache.copy() for cache in start]
    branches = [appending.step(start, 1, seed) for seed in (1, 2)]
    for seed, found in zip((1, 2), branches, strict=True):
        assert_same(found, plain.step(kept, 1, seed))
    assert all(map(np.array_equal, start, kept))


def test_an_array_of_the_callers_is_never_written(pair):
    plain, appending = pair
    _, start = appending.step(plain.empty, 3)
    mixed = [start[0], start[1][::-1].copy()]
    mixed[1].flags.writeable = False
    assert_same(appending.step(mixed, 1), plain.step(mixed, 1))


def test_the_room_goes_with_the_last_view(pair):
    _, caches = pair[1].step(pair[1].empty, 3)
    room = weakref.ref(caches[0].base)
    del caches
    assert room() is None


def test_wrong_caches_are_named(pair):
    _, (keys, values) = pair[1].step(pair[1].empty, 3)
    with pytest.raises(InvalidArgument, match="`past` is 3 in an earlier cache, but 0 in `values`"):
        pair[1].step([keys, pair[1].empty[1]], 1)
    with pytest.raises(InvalidArgument, match="input `values`: expected the shape"):
        pair[1].step([keys, values[0]], 1)
    with pytest.raises(InvalidArgument, match="input `values`: expected an array of float32"):
        pair[1].step([keys, values.astype(np.float64)], 1)


def test_a_model_without_a_cache_is_refused(affine):
    with pytest.raises(Error, match="no input is a cache"):
        InferenceSession(affine, append_in_place=True)
