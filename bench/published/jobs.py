"""A round of work for each model, whose sizes are drawn anew each time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from .engines import Arrays, Model

PAST, PRESENT = "past_key_values", "present"
HEAD_SIZE = 64


@dataclass(frozen=True)
class Round:
    models: list[Model]
    folder: Path
    random: np.random.Generator

    def about(self, size: int) -> int:
        return round(size * self.random.uniform(0.9, 1.1))

    def tokens(self, *shape: int) -> np.ndarray:
        return self.random.integers(1000, 9000, shape)

    def noise(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)


class Decoder:
    """A model that takes back its cache with each call."""

    def __init__(self, model: Model, heads: int, **context: np.ndarray) -> None:
        nothing = np.zeros((1, heads, 0, HEAD_SIZE), np.float32)
        caches = (name for name in model.inputs if name.startswith(PAST))
        self.model, self.length = model, 0
        self.state: Arrays = context | dict.fromkeys(caches, nothing)

    def read(self, tokens: np.ndarray) -> np.ndarray:
        """The logits of what follows."""
        is_first, positions = self.length == 0, self.length + np.arange(tokens.size)
        self.length += tokens.size
        results = self.model(
            input_ids=tokens[None],
            attention_mask=np.ones((1, self.length), np.int64),
            position_ids=positions[None],
            cache_position=positions,
            use_cache_branch=np.array([not is_first]),
            **self.state,
        )
        for name, array in results.items():
            # After the first call, a merged decoder returns placeholders for the encoder's keys.
            if name.startswith(PRESENT) and (is_first or ".encoder." not in name):
                self.state[PAST + name.removeprefix(PRESENT)] = array
        return results["logits"][0, -1].copy()


def embed(work: Round) -> Iterator[np.ndarray]:
    for batch, usual in (1, 8), (1, 16), (1, 24), (1, 40), (1, 200), (4, 80), (8, 64):
        ids = work.tokens(batch, work.about(usual))
        masks = {"attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        yield work.models[0](input_ids=ids, **masks)["last_hidden_state"]


def classify(work: Round) -> Iterator[np.ndarray]:
    picture = work.noise(1, 3, 224, 224)
    for batch in work.random.permutation([1, 2, 3]):
        yield work.models[0](pixel_values=picture.repeat(batch, axis=0))["logits"]


def chat(prompt: int, work: Round) -> Iterator[np.ndarray]:
    """The answer's tokens are drawn, so that all engines do the same work."""
    decoder = Decoder(work.models[0], heads=3)
    yield decoder.read(work.tokens(work.about(prompt)))
    yield from map(decoder.read, work.tokens(24, 1))


def transcribe(work: Round) -> Iterator[np.ndarray]:
    encoder, model = work.models
    sound = encoder(input_features=work.noise(1, 80, 3000) / 4)["last_hidden_state"]
    decoder = Decoder(model, heads=6, encoder_hidden_states=sound)
    yield decoder.read(work.tokens(4))
    yield from map(decoder.read, work.tokens(24, 1))


def piper(work: Round) -> Iterator[np.ndarray]:
    no_noise = np.array([0, 1, 0], np.float32)
    for length in map(work.about, (40, 90)):
        phonemes = work.random.integers(14, 39, (1, length))
        sizes = np.array([length])
        yield work.models[0](input=phonemes, input_lengths=sizes, scales=no_noise)["output"]


def kokoro(work: Round) -> Iterator[np.ndarray]:
    """Only loudness is compared, since the model takes the phase of rounding errors."""
    length, frame = work.about(20), 1200
    style = np.fromfile(work.folder / "voice.bin", np.float32, 256, offset=1024 * length)
    phonemes = np.array([[0, *work.random.integers(43, 69, length), 0]])
    results = work.models[0](input_ids=phonemes, style=style[None], speed=np.ones(1, np.float32))
    wave = results["waveform"].ravel()
    yield wave[: wave.size - wave.size % frame].reshape(-1, frame).std(axis=1)


@dataclass(frozen=True)
class Job:
    title: str
    folder: str
    work: Callable[[Round], Iterator[np.ndarray]]
    files: tuple[str, ...] = ("model.onnx",)
    # How far from ONNX Runtime's the results may be, relative to their norm.
    tolerance: float = 1e-4
    # The folder of the model that this one was quantized from, which then sets the tolerance.
    source: str | None = None


WHISPER = ("encoder_model.onnx", "decoder_model_merged.onnx")
JOBS = [
    Job("MiniLM", "minilm", embed),
    Job("MiniLM, int8", "minilm_int8", embed, source="minilm"),
    Job("ResNet-50", "resnet50", classify),
    Job("ResNet-50, int8", "resnet50_int8", classify, source="resnet50"),
    Job("SmolLM2", "smol", partial(chat, 64)),
    Job("SmolLM2, int8", "smol_int8", partial(chat, 64), source="smol"),
    Job("SmolLM2, 4 bits", "smol_int4", partial(chat, 64), source="smol"),
    Job("SmolLM2, 4 bits, long prompt", "smol_int4", partial(chat, 900), source="smol"),
    Job("Whisper", "whisper", transcribe, WHISPER),
    Job("Piper", "piper", piper, tolerance=2e-3),
    Job("Kokoro", "kokoro", kokoro, tolerance=0.35),
]
