"""Real models give their own engine's answers through the server, to both clients."""

import io

import corpus
import numpy as np
import places
import pytest
import tritonclient.grpc as triton
from serving import running_server
from tritonclient.utils import np_to_triton_dtype

NAMES = [
    *("mobilenet_v2_224_uint8", "mobilenet_v2_224_int8", "mobilenet_v1_025_224_fp32"),
    *("tiny_kws_int8", "tiny_resnet8_fp32", "mnist_cnn", "resnet18"),
]


@pytest.fixture(scope="module", params=NAMES)
def served(request):
    """A model's name, and the address of a server that holds it."""
    with running_server(places.corpus_model(request.param)) as server:
        yield request.param, server.address


def cases(name):
    return [corpus.case(name, batch) for batch in ((1, 3) if name == "resnet18" else (1,))]


def as_npy_tensor(array):
    np.save(file := io.BytesIO(), array)
    return np.array([file.getvalue()], dtype=object)


@pytest.mark.emulated
def test_tenon_infer(served, tmp_path):
    name, address = served
    for case in cases(name):
        command = ["infer", name, "--server", address]
        outputs = corpus.run_tenon(command, case.feeds, len(case.expected), tmp_path)
        corpus.assert_same_answers(case, outputs)
    if name.startswith("mobilenet_v2"):
        labels = places.shared("samples/imagenet_labels.txt").read_text().splitlines()
        assert "military uniform" in labels[outputs[0].argmax()]


@pytest.mark.parametrize("npy", [False, True], ids=["raw", "npy"])
def test_tritonclient(served, npy):
    name, address = served
    with triton.InferenceServerClient(address) as client:
        metadata = client.get_model_metadata(name)
        for case in cases(name):
            inputs = []
            for declared, array in zip(metadata.inputs, case.feeds.values(), strict=True):
                sent = as_npy_tensor(array) if npy else array
                tensor = triton.InferInput(
                    declared.name, sent.shape, np_to_triton_dtype(sent.dtype)
                )
                inputs.append(tensor.set_data_from_numpy(sent))
            result = client.infer(name, inputs, parameters={"npy": True} if npy else None)
            outputs = [result.as_numpy(output.name) for output in metadata.outputs]
            if npy:
                outputs = [np.load(io.BytesIO(output[0])) for output in outputs]
            corpus.assert_same_answers(case, outputs)
