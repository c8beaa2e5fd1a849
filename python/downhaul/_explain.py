"""Shows the kernels that a JAX function compiles to, and where its time goes."""

import html
from collections.abc import Callable
from typing import Any, Self

from downhaul import _native
from downhaul._errors import Error


class Page(str):
    """The HTML of an explanation. A notebook shows it, and a prompt shows its table."""

    __slots__ = ("table",)
    table: str

    def __new__(cls, text: str, table: str) -> Self:
        page = super().__new__(cls, text)
        page.table = table
        return page

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return str(self), self.table

    def __repr__(self) -> str:
        return self.table

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 720px; border: 0"
        source = html.escape(self)
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Page:
    """The page that `downhaul explain` makes, for `function` on these arguments.

    The function is called, and then run for up to a second more to time its kernels. One that has
    callbacks is run only once more. Give a jitted function if some arguments are static.
    """
    import jax

    device = jax.local_devices(backend="downhaul")[0]
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)

    def moved(leaf: Any) -> Any:
        is_elsewhere = isinstance(leaf, jax.Array) and not leaf.sharding.device_set <= ours
        return jax.device_put(leaf, device) if is_elsewhere else leaf

    ours = set(jax.devices("downhaul"))
    args, kwargs = jax.tree.map(moved, (args, kwargs))
    with jax.default_device(device):
        # Tracing may run programs of its own, which are not the one to explain.
        jitted.lower(*args, **kwargs)
        found = _native.explain(lambda: jitted(*args, **kwargs))
    if found is None:
        raise Error("the function ran no compiled program on downhaul's device", "explain")
    return Page(*found)
