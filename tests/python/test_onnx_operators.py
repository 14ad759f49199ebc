"""Forms of ONNX's operators that its node tests leave out, against ONNX Runtime or NumPy."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from driver import RefusedError, tenon_fixture  # noqa: F401
from onnx import helper
from onnx_text import parse

RNG = np.random.default_rng(0)


def reals(*shape, reach=1):
    return RNG.uniform(-reach, reach, shape).astype(np.float32)


def codes(*shape, dtype=np.uint8):
    return RNG.integers(0, 100, shape).astype(dtype)


def model_of(body, inputs, opset=20, shapes="fixed"):
    """The inputs are a, b, c... and the output is y. `shapes` says what is declared of them."""
    model = parse(f"g () => (y) {{ {body} }}", opset)
    for name, array in zip("abcdefgh", map(np.asarray, inputs), strict=False):
        shape = {"fixed": array.shape, "dynamic": [None] * array.ndim, "no rank": None}[shapes]
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, shape))
    return model


def check(tenon, body, inputs, opset=20, ranks_needed=False, atol=1e-5, expected=None):
    if expected is None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(
            model_of(body, inputs, opset).SerializeToString(), options
        )
        expected = session.run(None, dict(zip("abcdefgh", map(np.asarray, inputs), strict=False)))[
            0
        ]
    for shapes in ["fixed", "dynamic"] + ([] if ranks_needed else ["no rank"]):
        (got,) = tenon.load(model_of(body, inputs, opset, shapes)).run(*inputs)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), (body, shapes)
        np.testing.assert_allclose(1.0 * got, expected, 1e-5, atol, err_msg=f"{body}, {shapes}")


IMAGE = reals(2, 4, 6, 8)
CHANNELS = [reals(4), reals(4), reals(4), reals(4) + 2]
HALF, TENTH = np.float32(0.5), np.float32(0.1)
RECURRENT = [reals(3, 2, 4), reals(2, 5, 4), reals(2, 5, 5)]


@pytest.mark.parametrize(
    ("opset", "body", "inputs"),
    [
        (7, "y = BatchNormalization(a, b, c, d, e)", [IMAGE, *CHANNELS]),
        (15, "y = BatchNormalization(a, b, c, d, e)", [reals(3, 4), *CHANNELS]),
        (7, "y = BatchNormalization <spatial = 0> (a, b, b, b, b)", [IMAGE, reals(4, 6, 8) + 2]),
        (7, "y = Clip <min = 0.25> (a)", [IMAGE]),
        (7, "y = Slice <starts = [1, -3], ends = [9, -1], axes = [3, 1]> (a)", [IMAGE]),
        (7, "y = Pad <pads = [0, 1, 0, -1, 0, 0, 2, 0], value = 1.5> (a)", [IMAGE]),
        (7, "x, y = Split <axis = 1, split = [1, 3]> (a)", [IMAGE]),
        (7, "x, y = TopK <k = 2, axis = 2> (a)", [IMAGE]),
        (7, "y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (a)", [IMAGE]),
        (9, 'y = Upsample <mode = "linear"> (a, b)', [IMAGE, np.float32([1, 1, 2, 1.5])]),
        (10, "y = Resize(a, b)", [IMAGE, np.float32([1, 1, 0.7, 1.3])]),
        (11, "y = Resize(a, b, b, c)", [IMAGE, reals(0), [2, 4, 9, 5]]),
        (11, "y = Softmax(a)", [IMAGE]),
        (11, "y = LogSoftmax <axis = -2> (a)", [IMAGE]),
        (11, "y = Hardmax <axis = 2> (a)", [IMAGE]),
        (11, "y = ReduceLogSumExp <axes = [1, -1], keepdims = 0> (a)", [200 * IMAGE]),
        (18, "y = ReduceMean(a, b)", [IMAGE, np.int64([])]),
        (18, "y = ReduceL2(a, b)", [codes(3, 4, dtype=np.int32), [1]]),
        (20, "y = GlobalAveragePool(a)", [IMAGE]),
        (20, "y = GlobalLpPool <p = 3> (a)", [IMAGE]),
        (20, "y = LpPool <kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1> (a)", [IMAGE]),
        (20, "y = InstanceNormalization(a, b, c)", [IMAGE, *CHANNELS[:2]]),
        (21, "y = GroupNormalization <num_groups = 2> (a, b, c)", [IMAGE, *CHANNELS[:2]]),
        (20, "x, m, y = LayerNormalization <axis = 2> (a, b)", [IMAGE, reals(6, 8)]),
        (20, 'y = DepthToSpace <blocksize = 2, mode = "CRD"> (a)', [IMAGE]),
        (20, "y = SpaceToDepth <blocksize = 2> (a)", [IMAGE]),
        (20, "y = Size(a)", [IMAGE]),
        (20, "y = Trilu <upper = 0> (a, b)", [IMAGE, -1]),
        (20, "y = OneHot <axis = 1> (a, b, c)", [[[0, -1], [7, 2]], 3, np.float32([-1, 5])]),
        (20, "y = Compress <axis = -1> (a, b)", [IMAGE, [False, True, True]]),
        (
            20,
            "y = Gemm <transA = 1, beta = 2.0> (a, b, c)",
            [reals(4, 3), reals(4, 5), reals(3, 1)],
        ),
        (20, "y = Conv <kernel_shape = [3, 2], group = 2> (a, b)", [IMAGE, reals(6, 2, 3, 2)]),
        (
            20,
            "y = ConvTranspose <kernel_shape = [3, 3], group = 2, strides = [2, 2], "
            "output_shape = [12, 14]> (a, b, c)",
            [IMAGE, reals(4, 3, 3, 3), reals(6)],
        ),
        (
            20,
            'y = RNN <hidden_size = 5, direction = "bidirectional", activation_beta = [2.0], '
            'activation_alpha = [0.5, 0.25], activations = ["ScaledTanh", "LeakyRelu"]> (a, b, c)',
            RECURRENT,
        ),
        (20, "y = MatMulInteger(a, b)", [codes(3, 4), codes(4, 5)]),
        (20, "y = MatMulInteger(a, b, c, d)", [codes(3, 4), codes(4, 5), codes(), codes(5)]),
        (20, "y = DequantizeLinear(a, b, c)", [codes(3, 4), HALF, codes(1)]),
    ],
)
def test_operator(tenon, opset, body, inputs):
    check(tenon, body, inputs, opset)


@pytest.mark.parametrize(
    ("node", "operands"),
    [
        (
            "QLinearSoftmax <opset = 11, axis = 1> (a, b, c, d, e)",
            [np.float32(1 / 256), np.uint8(0)],
        ),
        ("QLinearSoftmax <opset = 11> (a, b, c, d, e)", [np.float32(1 / 256), np.uint8(0)]),
        ("QLinearSoftmax <opset = 13> (a, b, c, d, e)", [np.float32(1 / 256), np.uint8(0)]),
        ("QLinearGlobalAveragePool <channels_last = 1> (a, b, c, b, c)", []),
        ("QLinearAveragePool <kernel_shape = [2, 2], channels_last = 1> (a, b, c, b, c)", []),
        ("QLinearAdd(a, b, c, d, b, c, e, c)", [codes(3), HALF]),
        ("QLinearWhere(d, a, b, c, a, e, c, e, c)", [reals(2, 3, 4, 3) > 0, HALF]),
    ],
)
def test_quantizer_operator(tenon, node, operands):
    inputs = [codes(2, 3, 4, 3), TENTH, np.uint8(20), *operands]
    check(tenon, f"y = com.microsoft.{node}", inputs, atol=1)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhid,bhjd->bhij", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("abc,cbd", [(2, 3, 4), (4, 3, 5)]),
        ("abc,cbd", [(2, 1, 4), (1, 3, 5)]),
        ("...ij,...j->i...", [(2, 1, 3, 4), (5, 4)]),
        ("iji,j->ij", [(3, 2, 3), (2,)]),
        ("iii", [(3, 3, 3)]),
        ("b, A", [(2,), (3,)]),
        ("ab,cd->a", [(2, 3), (4, 5)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(tenon, equation, shapes):
    inputs = [reals(*shape) for shape in shapes]
    body = f'y = Einsum <equation = "{equation}"> ({", ".join("abc"[: len(inputs)])})'
    expected = np.asarray(np.einsum(equation, *inputs))
    check(tenon, body, inputs, ranks_needed=True, expected=expected)


def test_a_vector_that_is_one_quantization_block(tenon):
    x, scale = codes(3), reals(1)
    body = "y = DequantizeLinear <axis = 0, block_size = 4> (a, b)"
    check(tenon, body, [x, scale], opset=21, expected=x * scale)


def test_attention_with_groups_a_past_and_a_mask(tenon):
    past = reals(2, 2, 5, 4)
    inputs = [reals(2, 3, 16), reals(2, 3, 8), reals(2, 3, 8), reals(3, 8), past, -past]
    body = (
        "y, k, v = Attention <q_num_heads = 4, kv_num_heads = 2, is_causal = 1> (a, b, c, d, e, f)"
    )
    check(tenon, body, inputs, opset=23, ranks_needed=True)


def test_grid_sample_far_outside_the_image(tenon):
    inputs = [IMAGE, reals(2, 5, 7, 2, reach=4)]
    for mode, padding, corners in itertools.product(
        ["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        options = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}'
        check(tenon, f"y = GridSample <{options}> (a, b)", inputs, ranks_needed=True, atol=1e-4)


@pytest.mark.parametrize("samples", [0, 3])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(tenon, opset, samples):
    boxes = np.float32([[0, 0, 7, 5], [-6, 2, 30, 3], [3, 3, 3.2, 3.1], [-9000, 1, 9000, 4]])
    options = (
        f"output_height = 2, output_width = 3, sampling_ratio = {samples}, spatial_scale = 0.5"
    )
    check(tenon, f"y = RoiAlign <{options}> (a, b, c)", [IMAGE, boxes, [1, 0, 1, 0]], opset)


def test_a_loop_whose_values_change_shape(tenon):
    body = """grown, y = Loop(a, "", b) <body =
        l (int64 i, bool go, float[?] v) => (bool more, w, s) {
            more = Identity(go)  w = Concat <axis = 0> (v, c)  size = Size(w)  s = Add(size, i)
        }>"""
    check(tenon, body, [4, reals(1), reals(2)], expected=np.int64([3, 6, 9, 12]))
    check(tenon, body.replace("grown, y", "y, sizes"), [2, reals(1), reals(2)])


MISFIT_BRANCH = """y = If(a) <then_branch = t () => (p) { p = Neg(b) },
                              else_branch = e () => (q) { q = %s }>"""


def test_a_branch_that_cannot_fit_fails_only_the_runs_that_take_it(tenon):
    x = reals(3)
    tenon.load(model_of(MISFIT_BRANCH % "Transpose <perm = [1, 0]> (b)", [True, x]))
    np.testing.assert_array_equal(tenon.run(True, x)[0], -x)
    with pytest.raises(RefusedError, match="Transpose 'q'"):
        tenon.run(False, x)


def test_only_a_constant_condition_excuses_an_unsupported_branch(tenon):
    model = model_of(MISFIT_BRANCH % "Det(b)", [True, x := reals(3)])
    with pytest.raises(RefusedError, match="unsupported operators: Det"):
        tenon.load(model)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(True), "a"))
    np.testing.assert_array_equal(tenon.load(model).run(x)[0], -x)
