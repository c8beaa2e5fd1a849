"""Compiles programs with IREE and caches the modules beside them."""

import hashlib
import json
import platform
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_features__ as CPU_FEATURES
from process import Failure, Launcher

FLAGS = (
    "--iree-input-type=stablehlo",
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-llvmcpu-stack-allocation-limit=262144",  # the default rejects GPT-2 and MiniLM
)
# Data tiling speeds some programs up, slows others and breaks a few, so both builds compete.
VARIANTS = {
    "tiled": ("--iree-opt-level=O3", "--iree-opt-data-tiling"),
    "plain": ("--iree-opt-level=O2",),
}


@dataclass(frozen=True)
class Module:
    path: Path
    compile_ms: float
    compiler_rss_mb: float


def build(program: Path, variant: str, launch: Launcher) -> Module:
    """Failures are cached too; a timeout only until the limit is raised."""
    from iree.compiler.tools.binaries import find_tool

    flags = FLAGS + VARIANTS[variant]
    host = platform.machine(), CPU_FEATURES, launch.threads
    identity = repr((program.read_text(), flags, version("iree-base-compiler"), host))
    stem = program.parent / "iree-cache" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    module, record = stem.with_suffix(".vmfb"), stem.with_suffix(".json")

    entry = json.loads(record.read_text()) if record.exists() else None
    if entry is None or (entry.get("status") == "TIMEOUT" and entry["limit"] < launch.timeout):
        stem.parent.mkdir(exist_ok=True)
        try:
            done = launch(find_tool("iree-compile"), *flags, program, "-o", module)
            entry = {"compile_ms": done.wall_ms, "compiler_rss_mb": done.rss_mb}
        except Failure as failure:
            entry = {"status": failure.status, "detail": str(failure), "limit": launch.timeout}
        record.write_text(json.dumps(entry))
    if "status" in entry:
        raise Failure(entry["status"], f"compiling: {entry['detail']}")
    return Module(module, **entry)
