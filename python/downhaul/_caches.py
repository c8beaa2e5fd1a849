"""`append_in_place`: a decoder's caches, as views of arrays that have room to grow."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from downhaul import _arrays, _native
from downhaul._errors import InvalidArgument

Description = tuple[str, str, list[int | str]]


class Cache(NamedTuple):
    data: list[int]
    """The input and the output that hold it."""
    length: list[int]
    """Those, both empty, whose first dimension is its length."""
    axis: int
    grows_with: list[int] | None
    """The input and the axis whose size is the most that a run adds, unless that is fixed."""
    fixed_growth: int


class _Returned(NamedTuple):
    views: list["weakref.ref[np.ndarray]"]
    rooms: list[np.ndarray]


class Caches:
    """Stands between the model's own signature and that of the compiled program."""

    def __init__(self, native: _native.Session) -> None:
        self._caches = [Cache(*cache) for cache in native.caches()]
        self.inputs, self.outputs = (
            self._declared(side, all)
            for side, all in enumerate([native.inputs(), native.outputs()])
        )
        self._dtypes = [_arrays.dtype_of(element) for _, element, _ in self.inputs]
        self._grows_with = {tuple(cache.grows_with) for cache in self._caches if cache.grows_with}
        self._fixed_growth = max(cache.fixed_growth for cache in self._caches)
        # The views to which nothing has been appended yet, by the `id` of the first.
        self._latest: dict[int, _Returned] = {}

    def _declared(self, side: int, all: list[Description]) -> list[Description]:
        for cache in self._caches:
            all[cache.data[side]][2][cache.axis] = all[cache.length[side]][2][0]
        return all[: min(cache.length[side] for cache in self._caches)]

    def run(
        self, values: list[Any], run: Callable[[Sequence[object]], list[np.ndarray]]
    ) -> list[np.ndarray]:
        pasts = [self._checked(values, cache.data[0]) for cache in self._caches]
        lengths: dict[int, int] = {}
        for cache, past in zip(self._caches, pasts, strict=True):
            length = past.shape[cache.axis]
            if lengths.setdefault(cache.length[0], length) != length:
                name, _, sizes = self.inputs[cache.data[0]]
                found = f"{lengths[cache.length[0]]} in an earlier cache, but {length}"
                raise InvalidArgument(f"`{sizes[cache.axis]}` is {found} in `{name}`", "input")
        added = [self._checked(values, input).shape[axis] for input, axis in self._grows_with]
        needed = max(lengths.values()) + max([self._fixed_growth, *added])
        for cache, room in zip(self._caches, self._rooms(pasts, needed), strict=True):
            values[cache.data[0]] = room
        results = run(values + [np.empty((length, 0), np.int8) for length in lengths.values()])

        rooms = [results[cache.data[1]] for cache in self._caches]
        for cache, room in zip(self._caches, rooms, strict=True):
            results[cache.data[1]] = _start(room, cache.axis, len(results[cache.length[1]]))
        self._remember([results[cache.data[1]] for cache in self._caches], rooms)
        return results[: len(self.outputs)]

    def _checked(self, values: list[Any], input: int) -> np.ndarray:
        (name, _, sizes), dtype, value = self.inputs[input], self._dtypes[input], values[input]
        if not isinstance(value, np.ndarray) or value.dtype != dtype:
            value = _arrays.convert(name, value, dtype)
        if value.ndim != len(sizes):
            message = f"input `{name}`: expected the shape {sizes}, found {list(value.shape)}"
            raise InvalidArgument(message, "input")
        return value

    def _rooms(self, pasts: list[np.ndarray], needed: int) -> list[np.ndarray]:
        """Only the first run to continue some views appends to them; any other gets a copy."""
        latest = self._latest.pop(id(pasts[0]), None)
        if (
            latest
            and all(view() is past for view, past in zip(latest.views, pasts, strict=True))
            and latest.rooms[0].shape[self._caches[0].axis] >= needed
        ):
            return latest.rooms
        rooms = []
        for cache, past in zip(self._caches, pasts, strict=True):
            shape = list(past.shape)
            shape[cache.axis] = needed + needed // 2 + 64
            rooms.append(np.zeros(shape, past.dtype))
            _start(rooms[-1], cache.axis, past.shape[cache.axis])[...] = past
        return rooms

    def _remember(self, views: list[np.ndarray], rooms: list[np.ndarray]) -> None:
        latest, key = self._latest, id(views[0])
        first = weakref.ref(views[0], lambda _: latest.pop(key, None))
        latest[key] = _Returned([first, *map(weakref.ref, views[1:])], rooms)


def _start(room: np.ndarray, axis: int, length: int) -> np.ndarray:
    return room[(slice(None),) * axis + (slice(length),)]
