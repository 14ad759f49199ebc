"""Real models give their own engine's answers."""

import subprocess

import corpus
import onnx
import places
import pytest
import reference
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import Builder

DYNAMIC_MODELS = [
    *("basic_pitch", "distilbert_sst2", "ds_cnn_kws_int16x8", "magika_v3_3", "minilm"),
    *("minilm_dynq", "resnet18", "resnet50", "resnet50_qdq", "silero_vad", "super_resolution"),
    *("tiny_anomaly_int8", "tiny_kws_int8", "tiny_resnet8_fp32", "tiny_resnet8_int8"),
    *("tiny_vww_int8", "vit_base", "yunet_dynamic"),
]


def check(case, path, folder, isa=""):
    outputs = corpus.run_tenon(["run", path], case.feeds, len(case.expected), folder, isa)
    corpus.assert_same_answers(case, outputs)


@pytest.mark.parametrize("isa", ["", "scalar"])
@pytest.mark.parametrize("name", corpus.MODELS)
def test_answers(name, isa, tmp_path):
    check(corpus.case(name), places.corpus_model(name), tmp_path, isa)


@pytest.mark.parametrize(("batch", "length"), [(2, 7), (3, 45)])
@pytest.mark.parametrize("name", DYNAMIC_MODELS)
def test_answers_at_other_shapes(name, batch, length, tmp_path):
    case = corpus.case(name, batch, length)
    assert next(iter(case.feeds.values())).shape[0] == batch
    check(case, places.corpus_model(name), tmp_path)


@pytest.mark.parametrize("name", corpus.QUANTIZED_CLASSIFIERS)
def test_scores_before_a_saturating_softmax(name, tmp_path):
    path = places.corpus_model(name)
    if path.suffix == ".onnx":
        model = onnx.load(path)
        for node in model.graph.node:
            if node.op_type == "Softmax":
                model.graph.output[0].name = node.input[0]
        content = model.SerializeToString()
    else:
        model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        graph = model.subgraphs[0]
        for operator in graph.operators:
            code = model.operatorCodes[operator.opcodeIndex]
            if max(code.builtinCode, code.deprecatedBuiltinCode) == schema.BuiltinOperator.SOFTMAX:
                graph.outputs = [operator.inputs[0]]
        model.signatureDefs = None
        builder = Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        content = builder.Output()
    (cut := tmp_path / path.name).write_bytes(content)
    check(corpus.compute_case(name, cut, 1, 128), cut, tmp_path)


@pytest.mark.parametrize("name", corpus.MODELS)
def test_no_operator_is_left_on_the_reference(name, tmp_path):
    command = [*places.program("tenon"), "run", str(places.corpus_model(name)), "--profile"]
    command += reference.input_flags(corpus.case(name).feeds, tmp_path)
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True
    )
    assert "kernel" in done.stdout.lower()
    assert not [line for line in done.stdout.splitlines() if " reference " in line]
