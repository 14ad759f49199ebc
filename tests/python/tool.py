"""Runs the real `tenon` for a test, and names the models that such tests share."""

import json
import shutil
import subprocess

import numpy as np
import places
import server_models
import tflite_model
from serving import PATIENCE

EXAMPLES = places.ROOT / "examples"
DIGITS = EXAMPLES / "models/digits.onnx"
SAMPLES = EXAMPLES / "samples"
MODEL_NAMES = ["digits", "double", "echo", "fill", "quantised", "spin"]


def command(*arguments):
    return [*places.program("tenon"), *map(str, arguments)]


def tenon(*arguments, status=0, text=True, **options):
    """The finished process, which must have exited with `status`."""
    done = subprocess.run(
        command(*arguments), capture_output=True, text=text, timeout=PATIENCE, **options
    )
    assert done.returncode == status, done.stderr
    return done


def refusal(*arguments, status=1, **options):
    return tenon(*arguments, status=status, **options).stderr


def as_json(*arguments, **options):
    return json.loads(tenon(*arguments, "--json", **options).stdout)


def quantised_mirror(path):
    """Writes a model that returns its int8 [1,2,2,3], with a scale of 1/128 and an offset of 3."""
    graph, scale = tflite_model.Graph(), tflite_model.Scale(1 / 128, 3)
    codes = graph.input(np.zeros((1, 2, 2, 3), np.int8), scale)
    shape = graph.constant(np.array([1, 2, 2, 3], np.int32))
    graph.finish("RESHAPE", [codes, shape], [graph.tensor(np.int8, (1, 2, 2, 3), scale)])
    path.write_bytes(graph.pack())
    return path


def write_models(folder):
    """Fills `folder` with the models of MODEL_NAMES."""
    shutil.copy(DIGITS, folder)
    server_models.scale(folder / "double.onnx")
    for write in (server_models.echo, server_models.fill, server_models.spin):
        write(folder / f"{write.__name__}.onnx")
    quantised_mirror(folder / "quantised.tflite")
    return folder
