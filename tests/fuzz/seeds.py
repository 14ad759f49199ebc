"""Writes each fuzz target's first inputs, from the tests' own generators, to FOLDER/TARGET/."""

import io
import sys
from pathlib import Path

import numpy as np
import server_calls
import test_tflite_operators
from onnx import numpy_helper
from random_graph import RandomGraph
from random_quantized_steps import QUANTIZED_STEPS
from random_steps import FLOAT_STEPS
from test_onnx_damaged import sound_models
from tflite_case import Case
from tritonclient.grpc import service_pb2
from tritonclient.utils import np_to_triton_dtype

ARRAYS = [
    np.arange(6).reshape(2, 3).astype(dtype)
    for dtype in ("?", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8")
]


def npy():
    for array in [*ARRAYS, ARRAYS[3].T, ARRAYS[7].astype(">f4"), np.float32(1), np.zeros((0, 3))]:
        for version in ((1, 0), (2, 0), (3, 0)):
            np.lib.format.write_array(file := io.BytesIO(), np.asarray(array), version)
            yield file.getvalue()


def text():
    tables = ["1 2 3\n4 5 6\n", "a;b;c\r\n1,5;2;3\r\n4;5;6e-1\r\n", ',0,1,2\n0,1,nan,3\n1,"4",5,6']
    for choice in range(20):
        for table in tables:
            for encoding in ("utf-8", "utf-8-sig", "utf-16"):
                yield bytes([choice]) + table.encode(encoding)


def onnx():
    for seed in range(200):
        for steps in (FLOAT_STEPS, QUANTIZED_STEPS):
            yield RandomGraph(seed, steps).model().SerializeToString()
    # Axes, shapes and indices become constants, so that the fuzzer can change them.
    for family in sound_models():
        for model, arrays in family[:8]:
            for value, array in zip(model.graph.input, arrays, strict=True):
                if array.size <= 8 and value.name != model.graph.input[0].name:
                    model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            yield model.SerializeToString()


def tflite():
    for name, form in test_tflite_operators.FORMS:
        yield Case(name, form, 0).pack()


def tenon():
    for array in ARRAYS:
        whole = server_calls.request("m", array)
        yield whole.SerializeToString()
        file = server_calls.message("Tensor", name="x", encoding="ENCODING_NPY")
        file.data = server_calls.npy(array)
        yield server_calls.request("m", inputs=[file]).SerializeToString()
        whole.more, whole.inputs[0].data = True, array.tobytes()[:3]
        rest = server_calls.message("Tensor", data=array.tobytes()[3:])
        parts = (whole, server_calls.request("", inputs=[rest]))
        yield b"|||".join(part.SerializeToString() for part in parts)


def open_inference():
    fields = {"?": "bool", "B": "uint", "h": "int", "i": "int", "l": "int64", "L": "uint64"}
    fields |= {"e": "fp32", "f": "fp32", "d": "fp64"}
    for array in ARRAYS:
        head = {"name": "x", "datatype": np_to_triton_dtype(array.dtype), "shape": array.shape}
        typed = {f"{fields[array.dtype.char]}_contents": array.ravel().tolist()}
        file = server_calls.npy(array)
        for request in (
            {"inputs": [head], "raw_input_contents": [array.tobytes()]},
            {"inputs": [head | {"contents": typed}]},
            {
                "inputs": [{"name": "x", "datatype": "BYTES", "shape": [1]}],
                "raw_input_contents": [len(file).to_bytes(4, "little") + file],
                "parameters": {"npy": {"bool_param": True}},
            },
        ):
            yield service_pb2.ModelInferRequest(**request).SerializeToString()


if __name__ == "__main__":
    for seeds in (npy, text, onnx, tflite, tenon, open_inference):
        (folder := Path(sys.argv[1], seeds.__name__)).mkdir(parents=True, exist_ok=True)
        for index, content in enumerate(seeds()):
            if len(content) <= 8192:
                (folder / f"seed{index}").write_bytes(content)
