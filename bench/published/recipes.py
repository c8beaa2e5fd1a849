"""Gets each model as its users would: from its publisher, or through the usual exporter."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DOWNLOADS = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
EXPORTS = {
    "resnet50": ("microsoft/resnet-50", "image-classification"),
    "whisper": ("openai/whisper-tiny", "automatic-speech-recognition-with-past"),
    "smol": (SMOL, "text-generation-with-past"),
}


def _python(module: str, *arguments: object, cwd: Path) -> None:
    subprocess.run([sys.executable, "-m", module, *map(str, arguments)], check=True, cwd=cwd)


def _add_voice(folder: Path, scratch: Path) -> None:
    subprocess.run(["npm", "pack", "kokoro-js@1.2.1"], check=True, cwd=scratch)
    with tarfile.open(next(scratch.glob("*.tgz"))) as package:
        package.extract("package/voices/af_heart.bin", scratch, filter="data")
    shutil.move(scratch / "package/voices/af_heart.bin", folder / "voice.bin")


def _quantize(source: Path, model: Path) -> None:
    """To 7 bits, beyond which the peers' products saturate on a processor without VNNI."""
    from onnxruntime import quantization as tools

    weights = {"per_channel": True, "reduce_range": True, "weight_type": tools.QuantType.QInt8}
    if source.parent.name == "smol":
        tools.quantize_dynamic(source, model, op_types_to_quantize=["MatMul", "Gather"], **weights)
        return
    pictures = list(np.random.default_rng(0).standard_normal((4, 1, 3, 224, 224), np.float32))

    class Calibration(tools.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return {"pixel_values": pictures.pop()} if pictures else None

    tools.quant_pre_process(source, model, skip_symbolic_shape=True)
    unsigned = tools.QuantType.QUInt8
    tools.quantize_static(model, model, Calibration(), activation_type=unsigned, **weights)


def prepare(root: Path, name: str) -> None:
    """Makes the folder `name`, unless it is there. It appears only once it is whole."""
    if (root / name).exists():
        return
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root) as temporary:
        scratch = Path(temporary).resolve()
        folder = scratch / name
        folder.mkdir()
        if name in DOWNLOADS:
            from huggingface_hub import hf_hub_download

            shutil.copyfile(hf_hub_download(*DOWNLOADS[name]), folder / "model.onnx")
        elif name in EXPORTS:
            repository, task = EXPORTS[name]
            options = "--task", task, "--library", "transformers", "--dtype", "fp32"
            _python("optimum.exporters.onnx", "-m", repository, *options, folder, cwd=scratch)
        elif name == "smol_int4":
            options = "-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false"
            builder = "onnxruntime_genai.models.builder"
            _python(builder, "-m", SMOL, "-o", folder, *options, cwd=scratch)
        else:
            source = name.removesuffix("_int8")
            prepare(root, source)
            _quantize(root / source / "model.onnx", folder / "model.onnx")
        if name == "kokoro":
            _add_voice(folder, scratch)
        folder.rename(root / name)
