"""Real models, inputs for them, and how close to their own engine's an answer must be."""

import functools
import os
import subprocess
from dataclasses import dataclass

import numpy as np
import places
import reference

FLOAT_MODELS = [
    *("basic_pitch", "blazeface_short_fp16", "magika_v3_3", "mnist_cnn", "mnist_lstm_fp32"),
    *("mobilenet_v1_025_224_fp32", "silero_vad", "super_resolution", "tiny_resnet8_fp32"),
    *("ultraface_rfb_320", "vit_tracker", "yunet_dynamic"),
    *("distilbert_sst2", "minilm", "resnet18", "resnet50", "vit_base"),
]
QUANTIZED_CLASSIFIERS = [
    *("ds_cnn_kws_int16x8", "mobilenet_v2_224_int8", "mobilenet_v2_224_uint8", "resnet50_qdq"),
    *("shufflenet_v2_int8", "tiny_kws_int8", "tiny_resnet8_int8", "tiny_vww_int8"),
]
MODELS = sorted(
    [
        *FLOAT_MODELS,
        *QUANTIZED_CLASSIFIERS,
        *("deeplab_v3_mnv2_uint8", "dtln_stage1_dynrange", "minilm_dynq"),
        *("ssd_mobilenet_v1_uint8", "tiny_anomaly_int8"),
    ]
)


@dataclass
class Case:
    name: str
    feeds: dict
    expected: list
    # From the engine's plain kernels: how far honest engines differ on this model.
    plain: list


def shapes_for(name, batch, length):
    if name == "silero_vad":
        return {"input": (batch, 576), "state": (2, batch, 128)}
    if name == "yunet_dynamic":
        return {"input": (batch, 3, 32 * (length // 16 + 2), 320 - 32 * batch)}
    return {}


def compute_case(name, path, batch, length):
    engine = reference.own_engine(path, exact=True)
    photo = places.shared("samples/grace_hopper.bmp")
    feeds = reference.make_inputs(
        engine.inputs, batch, length, shapes_for(name, batch, length), photo
    )
    plain = reference.own_engine(path, exact=True, plain=True)
    return Case(name, feeds, engine.bind(feeds)(), plain.bind(feeds)())


@functools.cache
def case(name, batch=1, length=128):
    return compute_case(name, places.corpus_model(name), batch, length)


def run_tenon(arguments, feeds, output_count, folder, isa=""):
    """The outputs of `tenon run` or `tenon infer`."""
    files = [folder / f"output{i}.npy" for i in range(output_count)]
    command = [*places.program("tenon"), *map(str, arguments)]
    command += reference.input_flags(feeds, folder)
    command += [word for file in files for word in ("-o", str(file))]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"TENON_ISA": isa}, check=False
    )
    assert done.returncode == 0, done.stderr
    return [np.load(file) for file in files]


def distance(a, b):
    return np.linalg.norm(a.astype(np.float64) - b)


def strong_detections(outputs):
    """Weak boxes may come in any order, so only those well clear of the rest are compared."""
    boxes, classes, scores, _ = (output[0] for output in outputs)
    return [
        np.append(boxes[i], (classes[i] / 100, scores[i])) for i in np.flatnonzero(scores > 0.6)
    ]


def assert_same_answers(case, outputs):
    assert [(o.dtype, o.shape) for o in outputs] == [(e.dtype, e.shape) for e in case.expected]
    answers = [outputs, case.expected, case.plain]
    if case.name.startswith("ssd_"):
        answers = [strong_detections(each) for each in answers]
        assert answers[1], "the photograph should hold something to find"
    share = 1e-4 if case.name in FLOAT_MODELS else 0.07
    for index, (got, expected, plain) in enumerate(zip(*answers, strict=True)):
        allowed = max(share * distance(expected, 0), 3 * distance(plain, expected))
        assert distance(got, expected) <= allowed, f"output {index} of {case.name}"
    if case.name in QUANTIZED_CLASSIFIERS:
        for got, expected in zip(outputs[0], case.expected[0], strict=True):
            assert expected[got.argmax()] >= np.sort(expected)[-3:][0]
