"""Chats with SmolLM2. The first start exports the model to ONNX, which takes a minute.

python examples/chat.py "What is the capital of France?"
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import downhaul
import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
LONGEST_ANSWER = 300


def export(folder: Path) -> None:
    from optimum.exporters.onnx import main_export

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        made = Path(temporary) / "model"
        task = "text-generation-with-past"
        main_export(REPOSITORY, made, task=task, dtype="fp32", do_validation=False)
        made.rename(folder)


class Chat:
    """One compiled model reads each question whole, and then writes a token at a time."""

    def __init__(self, folder: Path) -> None:
        self.session = downhaul.InferenceSession(folder / "model.onnx", append_in_place=True)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.seen = 0
        self.cache = {
            value.name: np.zeros(
                [1, *(size if isinstance(size, int) else 0 for size in value.shape[1:])], np.float32
            )
            for value in self.session.get_inputs()
            if value.name.startswith("past_key_values")
        }
        self.outputs = [
            "logits",
            *(name.replace("past_key_values", "present") for name in self.cache),
        ]

    def step(self, tokens: list[int]) -> int:
        """Adds `tokens` to the cache, and returns the likeliest to follow them."""
        positions = np.arange(self.seen, self.seen + len(tokens))
        self.seen += len(tokens)
        feed = {
            "input_ids": np.array([tokens]),
            "position_ids": positions[None],
            "attention_mask": np.ones((1, self.seen), np.int64),
        }
        logits, *cache = self.session.run(self.outputs, feed | self.cache)
        self.cache = dict(zip(self.cache, cache, strict=True))
        return int(logits[0, -1].argmax())

    def answer(self, question: str) -> Iterator[str]:
        turn = f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        tokens = self.tokenizer.encode(f"<|im_end|>\n{turn}" if self.seen else turn).ids
        stream = DecodeStream(skip_special_tokens=True)
        for _ in range(LONGEST_ANSWER):
            tokens = [self.step(tokens)]
            if tokens[0] == self.tokenizer.token_to_id("<|im_end|>"):
                return
            yield stream.step(self.tokenizer, tokens[0]) or ""


def questions() -> Iterator[str]:
    print("Ask away. Ctrl-D ends the chat.", file=sys.stderr)
    while True:
        try:
            yield input("> ")
        except EOFError:
            return


def main() -> None:
    parser = argparse.ArgumentParser(description="Chats with SmolLM2.")
    parser.add_argument("question", nargs="*", help="without any, it reads them from the terminal")
    default = Path.home() / ".cache/downhaul/SmolLM2-135M-Instruct"
    parser.add_argument("--model", type=Path, default=default, help="the folder of the export")
    arguments = parser.parse_args()
    if not (arguments.model / "model.onnx").exists():
        export(arguments.model)
    chat = Chat(arguments.model)
    for question in arguments.question or questions():
        for piece in chat.answer(question):
            print(piece, end="", flush=True)
        print()


if __name__ == "__main__":
    main()
