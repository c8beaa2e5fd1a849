"""What a collective costs between two devices, on the backend that JAX_PLATFORMS names.

Usage: collectives.py, for one process, or mpiexec -n 2 python collectives.py PORT, for two.
"""

import os
import sys
import time
from collections.abc import Callable

import jax
import numpy as np
from jax import lax

BYTES = [4, 2 << 10, 64 << 10, 1 << 20, 16 << 20]
COLLECTIVES: dict[str, Callable[[jax.Array], jax.Array]] = {
    "all_reduce": lambda x: lax.psum(x, "i"),
    "collective_permute": lambda x: lax.ppermute(x, "i", [(0, 1), (1, 0)]),
}


def seconds(collective: Callable[[jax.Array], jax.Array], size: int) -> float:
    """The least of seven means over the trips of a compiled loop."""
    trips = max(10, min(2000, (64 << 20) // size))
    loop = jax.pmap(lambda x: lax.fori_loop(0, trips, lambda _, x: collective(x), x), "i")
    x, times = loop(np.zeros((jax.local_device_count(), size // 4), np.float32)), []
    for _ in range(7):
        start = time.perf_counter()
        loop(x).block_until_ready()
        times.append((time.perf_counter() - start) / trips)
    return min(times)


def main() -> None:
    jax.config.update("jax_num_cpu_devices", 1 if sys.argv[1:] else 2)
    if sys.argv[1:]:
        rank = int(os.environ.get("PMI_RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
        address = f"127.0.0.1:{sys.argv[1]}"
        jax.distributed.initialize(
            address,
            2,
            rank,
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
    for name, collective in COLLECTIVES.items():
        costs = [f"{size} B {1e6 * seconds(collective, size):.1f} us" for size in BYTES]
        if jax.process_index() == 0:
            print(f"{name}: {', '.join(costs)}")


if __name__ == "__main__":
    main()
