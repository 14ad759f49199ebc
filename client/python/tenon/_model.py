"""What a server says of its models."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tenon._messages import Message, enum_name


@dataclass(frozen=True)
class Quantization:
    """real = scale * (code - offset): one pair, or one for each index along `axis`."""

    scales: tuple[float, ...]
    offsets: tuple[int, ...]
    axis: int = 0


@dataclass(frozen=True)
class Binding:
    """An input or output of a model."""

    name: str
    id: int
    dtype: str
    """NumPy's name for the type, or "bfloat16", which goes and comes as float32."""
    shape: tuple[int | None, ...] | None
    """None for a dimension that each call chooses, or in place of all if even the rank may vary."""
    quantization: Quantization | None = None
    labels: tuple[str, ...] = field(default=(), repr=False)

    def quantize(self, values: ArrayLike) -> NDArray[Any]:
        """Real values as this tensor's codes, clamped to their range. Plain tensors need none."""
        if self.quantization is None:
            return np.asarray(values)
        real = np.asarray(values, np.float32)
        if np.isnan(real).any():
            raise ValueError(f"NaN has no code in {self.name!r}")
        scales, offsets = _broadcast(self.quantization, real.ndim)
        limits = np.iinfo(self.dtype)
        codes = np.clip(np.rint(real / scales) + offsets, limits.min, limits.max)
        return np.asarray(codes, self.dtype)

    def dequantize(self, codes: ArrayLike) -> NDArray[Any]:
        """This tensor's codes as float32. A plain tensor's values are returned as they are."""
        stored = np.asarray(codes)
        if self.quantization is None:
            return stored
        scales, offsets = _broadcast(self.quantization, stored.ndim)
        return np.asarray(scales * (stored.astype(np.float64) - offsets), np.float32)


@dataclass(frozen=True)
class Model:
    """One version of a model. Only one that is ready has a format, inputs and outputs."""

    name: str
    version: int
    state: str
    """One of "ready", "loading", "failed" and "unloaded"."""
    reason: str
    """Why its last load failed."""
    format: str
    inputs: dict[str, Binding]
    outputs: dict[str, Binding]


def _broadcast(pairs: Quantization, rank: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The scales and offsets, shaped to line up with an array of `rank` dimensions."""
    shape = [-1] + [1] * (rank - pairs.axis - 1) if len(pairs.scales) > 1 else []
    scales, offsets = np.array(pairs.scales, np.float32), np.array(pairs.offsets, np.float64)
    return scales.reshape(shape), offsets.reshape(shape)


def read_model(model: Message) -> Model:
    inputs, outputs = (
        {binding.name: _read_binding(binding) for binding in side}
        for side in (model.inputs, model.outputs)
    )
    state = enum_name(model, "state")
    return Model(model.name, model.version, state, model.reason, model.format, inputs, outputs)


def _read_binding(binding: Message) -> Binding:
    shape = tuple(None if size < 0 else size for size in binding.shape)
    pairs = binding.quantization
    return Binding(
        binding.name,
        binding.id,
        enum_name(binding, "dtype"),
        None if binding.any_rank else shape,
        Quantization(tuple(pairs.scales), tuple(pairs.offsets), pairs.axis)
        if pairs.scales
        else None,
        tuple(binding.labels),
    )
