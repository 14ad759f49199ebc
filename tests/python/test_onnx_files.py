"""ONNX files as exporters write them, those that must be refused, and external data."""

import os

import numpy as np
import onnx
import pytest
from driver import RefusedError, tenon_fixture  # noqa: F401
from onnx import TensorProto, helper
from onnx_text import parse

X = np.array([1, -2, 3], np.float32)


def unary(body, signature="(float[3] x) => (float[3] y)", rest="", opset=20):
    return parse(f"g {signature} {{ {body} }} {rest}", opset)


def refusal(tenon, model):
    with pytest.raises(RefusedError) as error:
        tenon.load(model)
    return str(error.value)


def test_nodes_may_come_in_any_order(tenon):
    model = unary("""
        y = If(c) <then_branch = a () => (float[3] p) { p = Neg(late) },
                   else_branch = b () => (float[3] q) { q = Identity(x) }>
        c = Greater(total, zero)  late = Relu(x)  total = ReduceSum(x)
        zero = Constant <value_float = 0.0> ()""")
    assert tenon.load(model).run(X)[0].tolist() == [-1, 0, -3]
    assert tenon.run(-X)[0].tolist() == [-1, 2, -3]


@pytest.mark.parametrize("size", [None, 0, -1, "batch"])
def test_dynamic_dimensions_as_exporters_write_them(tenon, size):
    model = unary("y = Relu(x)")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", TensorProto.FLOAT, [size]))
    tenon.load(model)
    assert [tenon.run(X[:count])[0].tolist() for count in (0, 1, 3)] == [[], [1], [1, 0, 3]]


def test_an_initializer_listed_as_an_input_is_a_constant(tenon):
    signature = (
        "(float[1] w, float[3] x) => (float[3] y, float[1] w, float[3] x) <float[1] w = {2}>"
    )
    outputs = tenon.load(unary("y = Mul(x, w)", signature)).run(X)
    assert [output.tolist() for output in outputs] == [[2, -4, 6], [2], [1, -2, 3]]


@pytest.mark.parametrize(
    "name", ["BOOL", "INT8", "UINT16", "UINT32", "INT64", "UINT64", "FLOAT16", "BFLOAT16", "DOUBLE"]
)
@pytest.mark.parametrize("raw", [False, True])
def test_each_way_of_storing_a_tensor(tenon, name, raw):
    code = TensorProto.DataType.Value(name)
    values = np.array([0, 1, 100]).astype(helper.tensor_dtype_to_np_dtype(code))
    model = unary("c = Cast <to = 1> (w)  y = Add(x, c)")
    stored = values.tobytes() if raw else values
    model.graph.initializer.append(helper.make_tensor("w", code, [3], stored, raw))
    np.testing.assert_array_equal(tenon.load(model).run(X)[0], X + values.astype(np.float32))


def test_weights_in_a_file_of_many_pages(tenon):
    weights = np.arange(3 << 20, dtype=np.float32).reshape(-1, 3)
    model = unary("y = Add(x, w)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    np.testing.assert_array_equal(tenon.load(model).run(X)[0], X + weights)


def test_one_error_lists_all_that_is_unsupported(tenon):
    model = unary(
        """a = Det(x)  b = Det(a)  c = Relu <slope = 1> (b)  d = Cast <to = 17> (c)
        e = Pad <mode = "mirror"> (d, d)  f = Softmax <axis = 1.5> (e)
        y = If(f) <then_branch = t () => (float[3] p) { p = RandomUniformLike(x) },
                   else_branch = u () => (float[3] q) {
                       q = Loop(f, f, x) <body = l (i, go, v) => (go, w) { w = Bernoulli(v) }>
                   }>""",
        "(float[3] x, string[1] s, seq(float) list) => (float[3] y)",
    )
    message = refusal(tenon, model)
    assert message.startswith("UNIMPLEMENTED: unsupported operators: Bernoulli, Det (2 nodes), Ran")
    for part in ("attribute 'slope'", "float8e4m3fn", "mode 'mirror'", "string", "sequence"):
        assert part in message
    assert "attribute 'axis': its value is of the wrong kind" in message
    assert message.count(";") == 6, "a failure must not be reported again by its readers"


@pytest.mark.parametrize(
    ("body", "opset", "cause"),
    [
        ("y = Add(x, x)", 6, "unsupported opset 6 (Tenon reads 7 to "),
        ("y = Relu(x)", 99, "unsupported opset 99"),
        ("y = com.microsoft.FusedConv(x, x)", 20, "use the plain export"),
        ("y = com.microsoft.nchwc.ReorderInput(x)", 20, "use the plain export"),
        ("y = Relu(x, x)", 20, "unsupported input 1"),
        ("y, z = Relu(x)", 20, "unsupported output 1"),
        ("y = Add(x)", 20, "Add 'y': input 1 is missing"),
        ("y = Concat(x, x)", 20, "attribute 'axis' is missing"),
        ("y = Relu(z)", 20, "value 'z': nothing defines it"),
        ("z = Relu(x)", 20, "value 'y': nothing defines it"),
        ("y = Relu(x)  y = Neg(x)", 20, "'y' is defined twice"),
        ("y = Add(x, z)  z = Relu(y)", 20, "cycle"),
        ("c = Constant <value_floats = [1.0, 2.0]> ()  y = Add(x, c)", 20, "do not broadcast"),
        ('y = Constant <value_string = "a"> ()', 20, "attribute 'value_string'"),
        ('y = Einsum <equation = "ij->i"> (x)', 20, "does not fit an input's rank"),
    ],
)
def test_a_refusal_names_its_cause(tenon, body, opset, cause):
    assert cause in refusal(tenon, unary(body, opset=opset))


def test_a_tensor_with_too_few_values_is_refused(tenon):
    model = unary("y = Add(x, w)", "(float[3] x) => (float[3] y) <float[3] w = {1, 2}>")
    assert "initializer 'w': float32 [3] takes 12 bytes, but got 8" in refusal(tenon, model)


def test_a_cut_file_is_refused(tenon, tmp_path):
    content = unary("y = Relu(x)").SerializeToString()
    # Any later cut leaves a sound model, short of an opset that it does not use.
    for size in range(1, content.index(b"com.microsoft") - 8):
        (path := tmp_path / "cut.onnx").write_bytes(content[:size])
        with pytest.raises(RefusedError, match=r"not an ONNX model|opset"):
            tenon.load_file(path)


def function(name, body):
    return f'<domain: "local", opset_import: ["": 20, "local": 1]> {name} (x) => (y) {{ {body} }}'


def test_functions_take_attributes_and_optional_inputs(tenon):
    functions = """
        <domain: "local", opset_import: ["": 20, "local": 1]>
        Outer <slope: float = 0.5> (x, top) => (y) {
            leaky = local.Inner <alpha: float = @slope> (x)
            y = Clip(leaky, "", top)
        }
        <domain: "local", opset_import: ["": 20]>
        Inner <alpha> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }"""
    model = unary(
        """top = Constant <value_float = 2.0> ()
        a = local.Outer(x)  b = local.Outer <slope = 2.0> (x, top)  c = local.Inner(x)""",
        "(float[3] x) => (float[3] a, float[3] b, float[3] c)",
        functions,
    )
    np.testing.assert_allclose(tenon.load(model).run(X), [[1, -1, 3], [1, -4, 2], [1, -0.02, 3]])


def test_functions_cannot_unfold_without_end(tenon):
    endless = function("F", "a = local.F(x)  y = local.F(a)")
    assert "call themselves" in refusal(tenon, unary("y = local.F(x)", rest=endless))
    doubling = [
        function(f"F{i}", f"a = local.F{i + 1}(x)  y = local.F{i + 1}(a)") for i in range(40)
    ]
    rest = " ".join([*doubling, function("F40", "y = Identity(x)")])
    assert "too many nodes" in refusal(tenon, unary("y = local.F0(x)", rest=rest))


def nested_branches(depth):
    """Built as bytes, since the onnx package has a limit of its own."""

    def field(number, content):
        size, length = len(content), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + content

    leaf = unary("y = Neg(x)", "() => (float[3] y)").graph
    choice = helper.make_node("If", ["c"], ["y"], else_branch=leaf).SerializeToString()
    then = onnx.AttributeProto(name="then_branch", type=onnx.AttributeProto.GRAPH)
    graph = leaf.SerializeToString()
    for _ in range(depth):
        node = choice + field(5, then.SerializeToString() + field(6, graph))
        graph = field(1, node) + onnx.GraphProto(output=leaf.output).SerializeToString()
    return unary("", "(bool c, float[3] x) => ()").SerializeToString() + field(7, graph)


def test_subgraphs_nest_up_to_a_limit(tenon, tmp_path):
    (path := tmp_path / "nested.onnx").write_bytes(nested_branches(30))
    assert tenon.load_file(path).run(True, X)[0].tolist() == [-1, 2, -3]
    path.write_bytes(nested_branches(1000))
    with pytest.raises(RefusedError, match="nests"):
        tenon.load_file(path)


def save_with_external_data(folder, location="weights.bin", **settings):
    """Writes the model alone, and gives its path. The data should be X's bytes."""
    model = unary("y = Add(x, w)")
    weights = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[3])
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **settings}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "model.onnx").write_bytes(model.SerializeToString())
    return path


def assert_doubles(tenon, path):
    assert tenon.load_file(path).run(X)[0].tolist() == [2, -4, 6]


def test_external_data_in_a_subfolder_at_an_odd_offset(tenon, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/weights.bin").write_bytes(b"pad" + X.tobytes() + b"more")
    path = save_with_external_data(tmp_path, "./data/weights.bin", offset=3, length=12)
    assert_doubles(tenon, path)
    assert_doubles(tenon, os.path.relpath(path))


def test_external_data_in_a_hugging_face_cache(tenon, tmp_path):
    save_with_external_data(blobs := tmp_path / "blobs").rename(blobs / "0a1b")
    X.tofile(blobs / "2c3d")
    (snapshot := tmp_path / "snapshots/4e5f/onnx").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../../blobs/0a1b")
    (snapshot / "weights.bin").symlink_to("../../../blobs/2c3d")
    assert_doubles(tenon, snapshot / "model.onnx")


def test_external_data_in_a_kubernetes_volume(tenon, tmp_path):
    save_with_external_data(version := tmp_path / "..2025_01_01")
    X.tofile(version / "weights.bin")
    (tmp_path / "..data").symlink_to(version.name)
    for name in ("model.onnx", "weights.bin"):
        (tmp_path / name).symlink_to(f"..data/{name}")
    assert_doubles(tenon, tmp_path / "model.onnx")


def test_external_data_beside_the_target_of_a_link(tenon, tmp_path):
    (tmp_path / "repository").mkdir()
    (link := tmp_path / "repository/m.onnx").symlink_to(save_with_external_data(tmp_path / "store"))
    X.tofile(tmp_path / "store/weights.bin")
    assert_doubles(tenon, link)


def with_more_weights(path, offsets, count):
    model = onnx.load(path, load_external_data=False)
    for offset in offsets:
        weights = model.graph.initializer.add()
        weights.CopyFrom(model.graph.initializer[0])
        weights.name, weights.dims[0] = f"w{offset}", count
        weights.external_data.add(key="offset", value=str(offset))
        model.graph.output.add(name=weights.name)
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data_cannot_fill_the_memory(tenon, tmp_path):
    with (tmp_path / "weights.bin").open("wb") as sparse:
        sparse.truncate(1 << 32)
    with pytest.raises(RefusedError, match="RESOURCE_EXHAUSTED"):
        tenon.load_file(with_more_weights(save_with_external_data(tmp_path), [12], 1 << 29))
    (tmp_path / "weights.bin").write_bytes(bytes(1000))
    with pytest.raises(RefusedError, match="overlap"):
        tenon.load_file(with_more_weights(save_with_external_data(tmp_path), [12, 16], 200))


@pytest.mark.parametrize(
    ("location", "settings", "cause"),
    [
        ("../model2/secret", {}, "inside the model's folder"),
        ("sub/../../model2/secret", {}, "inside the model's folder"),
        ("{outside}", {}, "inside the model's folder"),
        ("file_link", {}, "inside the model's folder"),
        ("folder_link/secret", {}, "inside the model's folder"),
        ("weights.bin\0more", {}, "inside the model's folder"),
        ("", {}, "inside the model's folder"),
        ("missing", {}, "external data 'missing': cannot open the file"),
        ("pipe", {}, "not a regular file"),
        ("weights.bin", {"offset": 1}, "cut short"),
        ("weights.bin", {"offset": 2**64 - 4}, "cut short"),
        ("weights.bin", {"offset": -1}, "the offset of external data is '-1'"),
        ("weights.bin", {"length": 8}, "takes 12 bytes, but got 8"),
    ],
)
def test_external_data_that_is_refused(tenon, tmp_path, location, settings, cause):
    # The other folder's name starts with that of the model's.
    (outside := tmp_path / "model2/secret").parent.mkdir()
    folder = tmp_path / "model"
    path = save_with_external_data(folder, location.format(outside=outside), **settings)
    for file in (outside, folder / "weights.bin"):
        X.tofile(file)
    (folder / "file_link").symlink_to(outside)
    (folder / "folder_link").symlink_to(outside.parent)
    os.mkfifo(folder / "pipe")
    with pytest.raises(RefusedError, match=cause) as error:
        tenon.load_file(path)
    assert str(folder) + "/" not in str(error.value)
