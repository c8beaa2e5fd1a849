"""Speaks a text with Piper, into a WAV file. The model itself decides how long that is.

python examples/speak.py "Hello, world."
"""

import argparse
import json
import os
import wave
from pathlib import Path

import downhaul
import espeakng_loader
import numpy as np
from huggingface_hub import hf_hub_download
from phonemizer import phonemize

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def encode(text: str, numbers: dict[str, list[int]]) -> list[int]:
    """The phonemes that eSpeak gives, between `^` and `$`, with `_` after each."""
    os.environ["PHONEMIZER_ESPEAK_LIBRARY"] = espeakng_loader.get_library_path()
    os.environ["ESPEAK_DATA_PATH"] = espeakng_loader.get_data_path()
    phonemes = phonemize(text, "en-us", preserve_punctuation=True, with_stress=True, strip=True)
    known = [phoneme for phoneme in f"^{phonemes}" if phoneme in numbers]
    return [number for symbol in "_".join([*known, "$"]) for number in numbers[symbol]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Speaks a text with Piper.")
    parser.add_argument("text", nargs="?", default="Hello! One program speaks text of any length.")
    parser.add_argument("-o", "--output", default="speech.wav")
    arguments = parser.parse_args()

    session = downhaul.InferenceSession(hf_hub_download(REPOSITORY, VOICE))
    voice = json.loads(Path(hf_hub_download(REPOSITORY, f"{VOICE}.json")).read_bytes())
    phonemes = encode(arguments.text, voice["phoneme_id_map"])
    scales = [voice["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    feed = {"input": [phonemes], "input_lengths": [len(phonemes)], "scales": scales}
    samples = session.run(None, feed)[0].ravel()

    rate = voice["audio"]["sample_rate"]
    with wave.open(arguments.output, "wb") as file:
        file.setparams((1, 2, rate, len(samples), "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    print(f"{arguments.output} holds {len(samples) / rate:.1f} s of speech")


if __name__ == "__main__":
    main()
