"""Each format's own engine (LiteRT, ONNX Runtime), and plausible inputs for any model."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where the file leaves a dimension open.


class LiteRt:
    name = "LiteRT"

    def __init__(self, path: Path, threads: int = 1, plain: bool = False, exact: bool = False):
        from ai_edge_litert import interpreter

        del exact
        kinds = interpreter.OpResolverType
        self._engine = interpreter.Interpreter(
            str(path),
            num_threads=threads,
            experimental_op_resolver_type=kinds.BUILTIN_REF if plain else kinds.AUTO,
        )
        details = self._engine.get_input_details()
        self._indices = [each["index"] for each in details]
        self.inputs = [
            Input(
                each["name"],
                np.dtype(each["dtype"]),
                tuple(None if size < 0 else int(size) for size in each["shape_signature"]),
            )
            for each in details
        ]

    def bind(self, feeds: Arrays) -> Callable[[], list[np.ndarray]]:
        engine = self._engine
        pairs = list(zip(self._indices, feeds.values(), strict=True))
        for index, array in pairs:
            engine.resize_tensor_input(index, array.shape)
        engine.allocate_tensors()
        outputs = [each["index"] for each in engine.get_output_details()]

        def run() -> list[np.ndarray]:
            for index, array in pairs:
                engine.set_tensor(index, array)
            engine.invoke()
            return [engine.get_tensor(index) for index in outputs]

        return run


class OnnxRuntime:
    name = "ONNX Runtime"

    def __init__(self, path: Path, threads: int = 1, plain: bool = False, exact: bool = False):
        import onnx
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        if exact:  # Its default 8-bit sums saturate on AVX2.
            options.add_session_config_entry("session.x64quantprecision", "1")
        if plain:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(str(path), options)

        def describe(value: Any) -> Input:
            code = onnx.TensorProto.DataType.Value(value.type[len("tensor(") : -1].upper())
            shape = tuple(size if isinstance(size, int) else None for size in value.shape)
            return Input(value.name, onnx.helper.tensor_dtype_to_np_dtype(code), shape)

        self.inputs = [describe(value) for value in self._session.get_inputs()]

    def bind(self, feeds: Arrays) -> Callable[[], list[np.ndarray]]:
        return lambda: self._session.run(None, feeds)


def own_engine(path: Path, **options: Any) -> LiteRt | OnnxRuntime:
    """`plain` picks its unoptimised kernels, and `exact` rules out its saturating ones."""
    return (LiteRt if path.suffix == ".tflite" else OnnxRuntime)(path, **options)


def _photograph(spec: Input, shape: tuple[int, ...], photo: Path) -> np.ndarray | None:
    if len(shape) != 4 or shape[2] < 32 or 3 not in (shape[1], shape[3]):
        return None
    channels_last = shape[3] == 3
    size = (shape[2], shape[1]) if channels_last else (shape[3], shape[2])
    pixels = np.asarray(Image.open(photo).convert("RGB").resize(size), np.float64)
    # Each row of a batch is a different picture.
    batch = np.stack([np.roll(pixels, 9 * row, axis=1) for row in range(shape[0])])
    scaled = {"u": batch, "i": batch - 128, "f": batch / 127.5 - 1}[spec.dtype.kind]
    return scaled if channels_last else scaled.transpose(0, 3, 1, 2)


def _plausible(spec: Input, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    usual = {"attention_mask": 1, "token_type_ids": 0, "sr": 16000}
    if spec.name in usual:
        return np.full(shape, usual[spec.name])
    if spec.dtype.kind in "fb":
        return rng.random(shape)
    if spec.dtype.itemsize >= 4:
        return rng.integers(256, size=shape)
    limits = np.iinfo(spec.dtype)
    return rng.integers(limits.min // 2, limits.max // 2, shape)


def make_inputs(
    specs: list[Input],
    batch: int = 1,
    length: int = 128,
    shapes: dict[str, tuple[int, ...]] | None = None,
    photo: Path | None = None,
) -> Arrays:
    """Seeded inputs. An open first axis takes `batch`, and any other `length`."""
    rng = np.random.default_rng(0)
    feeds = {}
    for spec in specs:
        filled = tuple(size or (length if axis else batch) for axis, size in enumerate(spec.shape))
        shape = (shapes or {}).get(spec.name, filled)
        values = _photograph(spec, shape, photo) if photo else None
        values = _plausible(spec, shape, rng) if values is None else values
        feeds[spec.name] = np.array(values, spec.dtype, order="C")
    return feeds


def input_flags(feeds: Arrays, folder: Path) -> list[str]:
    """Saves the inputs, and gives the flags that hand them to `tenon` by position."""
    flags = []
    for position, array in enumerate(feeds.values()):
        np.save(file := folder / f"input{position}.npy", array)
        flags += ["-i", str(file)]
    return flags
