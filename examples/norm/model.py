"""A layer in NumPy, which stands for a framework. It saves its inputs, and some of its values.

`model.mlir` is what an exporter with one mistake has made of it. See docs/exporters.md.
"""

import numpy as np

x = np.random.default_rng(0).normal(0, 0.1, (4, 8)).astype(np.float32)
w = np.random.default_rng(1).normal(0, 0.5, (8, 16)).astype(np.float32)
x[3] = 0  # padding

hidden = x @ w
mean = (hidden * hidden).mean(axis=1)
shifted = mean + np.float32(1e-5)
scaled = hidden / np.sqrt(shifted)[:, None]
y = np.tanh(scaled)

np.savez("inputs.npz", x, w)
np.savez("values.npz", hidden=hidden, mean=mean, shifted=shifted, y=y)
