"""Searches sentences by their meaning, with MiniLM.

python examples/search.py "Where does the cat nap?"
"""

import argparse
from pathlib import Path

import downhaul
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "A kitten is asleep on the warm windowsill.",
    "The central bank raised interest rates again.",
    "Knead the dough until it is smooth, then let it rise.",
    "The telescope found water on a distant planet.",
    "Our goalkeeper saved a penalty in the last minute.",
    "Trains to the coast are delayed by the storm.",
    "The compiler reports an error on line twelve.",
]


def embed(session: downhaul.InferenceSession, tokenizer: Tokenizer, texts: list[str]) -> np.ndarray:
    """A unit vector for each text: the mean of its tokens' vectors."""
    encodings = tokenizer.encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])
    feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    (vectors,) = session.run(["last_hidden_state"], feed)
    sums = (vectors * mask[..., None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Searches sentences by their meaning.")
    parser.add_argument("query", nargs="?", default="Where does the cat nap?")
    parser.add_argument("--file", type=Path, help="the sentences to search, one on each line")
    arguments = parser.parse_args()
    lines = arguments.file.read_text().splitlines() if arguments.file else SENTENCES
    sentences = [line for line in lines if line.strip()]
    if not sentences:
        parser.error(f"{arguments.file} has no sentences")

    session = downhaul.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    # To the longest text of a batch, since the model takes any length.
    tokenizer.enable_padding()
    batches = [sentences[start : start + 32] for start in range(0, len(sentences), 32)]
    vectors = np.concatenate([embed(session, tokenizer, batch) for batch in batches])
    scores = vectors @ embed(session, tokenizer, [arguments.query])[0]
    for best in np.argsort(-scores)[:3]:
        print(f"{scores[best]:5.2f}  {sentences[best]}")


if __name__ == "__main__":
    main()
