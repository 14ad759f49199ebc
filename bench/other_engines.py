"""OpenVINO and ncnn, at full precision: the rivals beyond each format's own engine."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import numpy as np
from reference import Arrays

Run = Callable[[], list[np.ndarray]]


def bind_openvino(model: Path, feeds: Arrays, threads: int) -> Run:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({position: list(array.shape) for position, array in enumerate(feeds.values())})
    settings = {
        "ENABLE_CPU_PINNING": False,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    request.set_input_tensors([openvino.Tensor(array) for array in feeds.values()])
    results = request.output_tensors

    def run() -> list[np.ndarray]:
        request.infer(share_outputs=True)
        return [result.data for result in results]

    return run


def bind_ncnn(model: Path, feeds: Arrays, threads: int) -> Run:
    import ncnn

    image, *more = feeds.values()
    if model.suffix != ".onnx" or more or image.dtype != np.float32 or image.ndim != 4:
        raise ValueError("its converter takes ONNX models of one float image")
    net = ncnn.Net()
    net.opt.num_threads = threads
    for shortcut in ("arithmetic", "packed", "storage"):
        setattr(net.opt, f"use_fp16_{shortcut}", False)
    with tempfile.TemporaryDirectory() as folder:
        for part in model.parent.glob(f"{model.name}*"):
            shutil.copy(part, folder)
        sizes = ",".join(map(str, image.shape))
        program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
        converter = [str(program), model.name, f"inputshape=[{sizes}]"]
        subprocess.run([*converter, "fp16=0"], cwd=folder, capture_output=True, check=True)
        stem = Path(folder, f"{model.stem}.ncnn")
        if net.load_param(f"{stem}.param") != 0 or net.load_model(f"{stem}.bin") != 0:
            raise ValueError("it cannot load its converter's output")

    def run() -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image[0]))
            return [np.array(extractor.extract(name)[1]) for name in sorted(net.output_names())]

    return run


def bind_all(
    model: Path, feeds: Arrays, threads: int, expected: list[np.ndarray]
) -> dict[str, Run]:
    """Those that load the model and come within a third of the norm of the expected answer."""

    def flat(arrays: list[np.ndarray]) -> np.ndarray:
        return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)

    runs = {}
    for name, bind in (("OpenVINO", bind_openvino), ("ncnn", bind_ncnn)):
        try:
            run = bind(model, feeds, threads)
            error = np.linalg.norm(flat(run()) - flat(expected))
        except (RuntimeError, ValueError, subprocess.CalledProcessError):
            continue
        if 3 * error <= np.linalg.norm(flat(expected)):
            runs[name] = run
    return runs
