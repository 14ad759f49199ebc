"""What the TFLite importer makes of whole files: names, storage, refusals and damage."""

import contextlib
import subprocess

import numpy as np
import places
import pytest
import tflite_layer_cases  # noqa: F401
from tflite_case import Case
from tflite_model import Graph, Scale, TenonError, options, run_litert, run_tenon, schema

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def integers(graph, *values):
    return graph.constant(np.array(values, np.int32))


def adder():
    """Adds a constant X to its input."""
    graph = Graph()
    graph.finish("ADD", [graph.input(X), graph.constant(X)], [graph.tensor("float32")])
    return graph


def refusal(graph, folder):
    with pytest.raises(TenonError) as error:
        run_tenon(graph.pack(), graph.feeds, 1, folder)
    return str(error.value)


def test_inputs_go_by_signature_names_or_their_own(tmp_path):
    graph = Graph()
    graph.finish("SUB", [graph.input(X), graph.input(X)], [graph.tensor("float32")])
    graph.model.signatureDefs = [signature := schema.SignatureDefT()]
    signature.inputs = [schema.TensorMapT(), schema.TensorMapT()]
    for entry, (name, index) in zip(signature.inputs, [("right", 1), ("left", 0)], strict=True):
        entry.name, entry.tensorIndex = name, index
    for feeds in ({"right": X, "left": 3 * X}, {"t1": X, "t0": 3 * X}, [3 * X, X]):
        np.testing.assert_array_equal(run_tenon(graph.pack(), feeds, 1, tmp_path), [2 * X])


def test_weights_may_follow_the_flatbuffer_unaligned(tmp_path):
    graph = adder()
    buffer = graph.model.buffers[1]
    buffer.data, buffer.offset, buffer.size = None, 2001, X.nbytes
    content = graph.pack().ljust(buffer.offset) + X.tobytes()
    np.testing.assert_array_equal(run_tenon(content, [X], 1, tmp_path), [2 * X])
    with pytest.raises(TenonError, match="cut short"):
        run_tenon(content[:-1], [X], 1, tmp_path)


def test_old_files_hold_only_a_short_operator_code(tmp_path):
    graph = Graph()
    graph.finish("NEG", [graph.input(X)], [graph.tensor("float32")])
    graph.model.operatorCodes[0].builtinCode = 0
    np.testing.assert_array_equal(run_tenon(graph.pack(), [X], 1, tmp_path), [-X])


def test_shapes_computed_in_the_graph_follow_a_dynamic_batch(tmp_path):
    graph = Graph()
    x = graph.input(np.zeros((1, 2, 3), np.float32), dynamic=[0])
    shape, rows, flat = (graph.tensor("int32", size) for size in ([3], [], [2]))
    graph.add("SHAPE", [x], [shape], options("Shape", outType=schema.TensorType.INT32))
    bounds = [integers(graph, value) for value in (0, 1, 1)]
    graph.add("STRIDED_SLICE", [shape, *bounds], [rows], options("StridedSlice", shrinkAxisMask=1))
    six = graph.constant(np.array(6, np.int32))
    graph.add("PACK", [rows, six], [flat], options("Pack", valuesCount=2))
    graph.finish("RESHAPE", [x, flat], [graph.tensor("float32")])
    batch = np.stack([X, -X, 2 * X])
    np.testing.assert_array_equal(
        run_tenon(graph.pack(), [batch], 1, tmp_path)[0], batch.reshape(3, 6)
    )


def test_a_batch_baked_into_a_reshape_gives_litert_s_answer_or_an_error(tmp_path):
    def baked(*shape):
        graph = Graph()
        inputs = [graph.input(X[:1], dynamic=[0]), integers(graph, *shape)]
        graph.finish("RESHAPE", inputs, [graph.tensor("float32", [1, 3])])
        return graph.pack()

    outputs = run_tenon(baked(1, -1), [X], 1, tmp_path)
    np.testing.assert_array_equal(outputs, run_litert(baked(1, -1), [X]), strict=True)
    with pytest.raises(TenonError, match=r"(?i)reshape.*\[2,3\].*\[1,3\]"):
        run_tenon(baked(1, 3), [X], 1, tmp_path)


def test_an_operator_after_an_lstm_sees_its_last_state(tmp_path):
    case = Case("UNIDIRECTIONAL_SEQUENCE_LSTM", "float32", 0)
    cell = case.tensors[case.table.operators[0].inputs[19]]
    case.finish("NEG", [cell], [case.tensor("float32")])
    content = case.pack()
    expected = run_litert(content, case.feeds)
    np.testing.assert_allclose(run_tenon(content, case.feeds, 1, tmp_path), expected, atol=1e-5)


@pytest.mark.parametrize("index", [-1, 2])
@pytest.mark.parametrize("name", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "SLICE"])
def test_an_index_out_of_range_fails_the_run(name, index, tmp_path):
    graph = Graph()
    inputs = [graph.constant(X[:, 0].copy()), graph.input(np.array([index], np.int32))]
    inputs = {"EMBEDDING_LOOKUP": inputs[::-1], "SLICE": [*inputs, integers(graph, 1)]}.get(
        name, inputs
    )
    graph.finish(name, inputs, [graph.tensor("float32")])
    assert "'t" in refusal(graph, tmp_path)
    assert run_tenon(graph.pack(), [np.array([1], np.int32)], 1, tmp_path)[0] == 3


def test_a_vast_mirrored_padding_fails_the_run(tmp_path):
    graph = Graph()
    counts = graph.input(np.array([[2**31 - 1, 0], [0, 2**12]], np.int32))
    graph.finish("MIRROR_PAD", [graph.input(X), counts], [graph.tensor("float32")])
    assert "bytes" in refusal(graph, tmp_path)


def test_one_error_lists_all_that_is_unsupported(tmp_path):
    graph = Graph()
    x = graph.input(X)
    for name in ("RFFT2D", "SVDF", "SVDF", "FlexErf", "edgetpu-custom-op", "Convolution2DBias"):
        graph.add(name, [x], [x := graph.tensor("float32", X.shape)])
    tanh = options("Mul", fusedActivationFunction=schema.ActivationFunctionType.TANH)
    graph.finish("MUL", [x, x], [graph.tensor("float32")], tanh)
    message = refusal(graph, tmp_path)
    for part in ("RFFT2D", "SVDF (2 nodes)", "FlexErf", "SELECT_TF_OPS", "Edge TPU"):
        assert part in message
    for part in ("Convolution2DBias", "use the plain export", "fused activation TANH"):
        assert part in message


def quantized(**fields):
    table = schema.QuantizationParametersT()
    vars(table).update({"scale": [1.0], "zeroPoint": [0]} | fields)
    return {"type": schema.TensorType.INT8, "shape": [6, 4], "quantization": table}


@pytest.mark.parametrize(
    ("part", "fields", "cause"),
    [
        ("weights", {"type": schema.TensorType.STRING}, "STRING"),
        ("weights", {"type": schema.TensorType.COMPLEX64}, "COMPLEX64"),
        ("weights", {"type": 99}, "type number 99"),
        ("weights", {"sparsity": schema.SparsityParametersT()}, "sparse"),
        ("weights", {"externalBuffer": 1}, "external buffer"),
        ("weights", {"buffer": 7}, "no buffer 7"),
        ("weights", {"buffer": 0}, "read before anything writes it"),
        ("weights", {"shape": [2, 4]}, "32"),
        ("weights", {"shape": [-2, -3]}, "negative"),
        ("weights", {"shape": [1 << 30] * 3}, "too large"),
        ("weights", {"shape": [1] * 33}, "rank 33"),
        ("weights", {"shape": [3, 2]}, "do not broadcast"),
        ("weights", quantized(detailsType=2), "blockwise"),
        ("weights", quantized(scale=[np.nan]), "not finite"),
        ("weights", quantized(zeroPoint=[128]), "zero point"),
        ("weights", quantized(scale=[1, 2], zeroPoint=[0, 0]), "2 scales"),
        ("weights", quantized(scale=[1] * 6, quantizedDimension=2), "axis 2"),
        ("input", {"type": schema.TensorType.STRING}, "STRING"),
        ("output", {"type": schema.TensorType.INT32}, "declared as int32"),
        ("operator", {"opcodeIndex": 5}, "no operator code 5"),
        ("operator", {"inputs": [0]}, "input 1 is missing"),
        ("operator", {"inputs": [0, 1, 1]}, "at most 2 inputs"),
        ("operator", {"inputs": [0, 3]}, "no tensor 3"),
        ("operator", {"inputs": [0, -2]}, "no tensor -2"),
        ("operator", {"inputs": [0, 2]}, "read before anything writes it"),
        ("operator", {"outputs": []}, "0 outputs"),
        ("graph", {"outputs": [9]}, "no tensor 9"),
        ("graph", {"outputs": []}, "no outputs"),
        ("model", {"version": 4}, "version 4"),
        ("model", {"subgraphs": []}, "no subgraph 0"),
    ],
)
def test_a_fault_is_refused_by_name(part, fields, cause, tmp_path):
    graph = adder()
    parts = dict(zip(["input", "weights", "output"], graph.table.tensors, strict=True))
    parts |= {"operator": graph.table.operators[0], "graph": graph.table, "model": graph.model}
    vars(parts[part]).update(fields)
    assert cause in refusal(graph, tmp_path)


@pytest.mark.parametrize(
    ("name", "fields", "cause"),
    [
        ("CONV_2D", {"padding": 2}, "padding number 2"),
        ("CONV_2D", {"strideW": 0}, "stride"),
        ("FULLY_CONNECTED", {"weightsFormat": 1}, "weights_format"),
        ("FULLY_CONNECTED", {"fusedActivationFunction": 5}, "SIGN_BIT"),
        ("RESIZE_BILINEAR", {"alignCorners": True, "halfPixelCenters": True}, "align_corners"),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", {"diagonalRecurrentTensors": True}, "diagonal"),
        ("WHILE", {"condSubgraphIndex": 3}, "no subgraph 3"),
    ],
)
def test_an_option_that_is_not_handled_is_refused(name, fields, cause, tmp_path):
    case = Case(name, "float32", 0)
    vars(case.table.operators[0].builtinOptions).update(fields)
    assert cause in refusal(case, tmp_path)


def test_weights_quantised_along_the_wrong_axis_are_refused(tmp_path):
    graph = Graph()
    weights = graph.constant(np.ones((3, 3), np.int8), Scale([1, 2, 3], axis=1))
    graph.finish("FULLY_CONNECTED", [graph.input(X), weights], [graph.tensor("float32")])
    assert "along axis 1" in refusal(graph, tmp_path)


def nested_branches(depth, calls):
    """Each level calls the next in both branches of `calls` IF operators."""
    graphs = [Graph()]
    graphs += [Graph(graphs[0].model) for _ in range(depth)]
    for level, graph in enumerate(graphs):
        flag, x = graph.input(np.array([True])), graph.input(X)
        table = options("If", thenSubgraphIndex=level + 1, elseSubgraphIndex=level + 1)
        for _ in range(calls if level < depth else 0):
            graph.add("IF", [flag, flag, x], [x := graph.tensor("float32")], table)
        graph.finish("NEG", [x], [graph.tensor("float32")])
    return graphs[0]


def test_subgraphs_nest_but_cannot_multiply_without_bound(tmp_path):
    graph = nested_branches(4, 1)
    np.testing.assert_array_equal(run_tenon(graph.pack(), graph.feeds, 1, tmp_path), [-X])
    graph.model.subgraphs[1].operators[0].builtinOptions.elseSubgraphIndex = 0
    assert "subgraphs call themselves" in refusal(graph, tmp_path)
    assert "many times its own size" in refusal(nested_branches(15, 3), tmp_path)


def test_inspect_shows_quantisation_and_what_is_unsupported(tmp_path):
    graph = Graph()
    x = graph.input(X.astype(np.uint8), Scale(0.125, 77), dynamic=[0])
    graph.finish("SVDF", [x], [graph.tensor("float32")])
    (path := tmp_path / "model.tflite").write_bytes(graph.pack())
    command = [*places.program("tenon"), "inspect", str(path)]
    done = subprocess.run(command, capture_output=True, text=True)
    for part in ("uint8", "0.125", "77", "SVDF"):
        assert part in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("DEPTHWISE_CONV_2D", "q_int8_per_channel"),
        ("IF", "float32"),
        ("TFLite_Detection_PostProcess", "q_uint8"),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "q_int8"),
    ],
)
def test_a_cut_or_corrupted_file_is_refused_or_runs(name, form, tmp_path):
    case = Case(name, form, 0)
    content, outputs = case.pack(), len(case.table.outputs)
    for size in (0, 7, 8, len(content) // 2, len(content) - 8):
        with pytest.raises(TenonError):
            run_tenon(content[:size], case.feeds, outputs, tmp_path)
    for _ in range(20):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[case.rng.integers(8, len(content), 3)] = case.rng.choice([0, 1, 2, 9, 255], 3)
        with contextlib.suppress(TenonError):
            run_tenon(damaged.tobytes(), case.feeds, outputs, tmp_path)
