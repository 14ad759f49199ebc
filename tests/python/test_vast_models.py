"""A small file that asks for vast memory or time is refused or runs, within 10 s and 4 GiB."""

import resource
import subprocess

import onnx
import places
import pytest
from onnx_text import parse


def set_limits():
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def tenon(command, folder, body, constants="int64[1] zero = {0}"):
    model = parse(f"g (float[1] x) => (float[?] y) <{constants}> {{ {body} }}")
    onnx.save(model, path := folder / "model.onnx")
    flags = ["--zeros", "--threads", "1"] if command == "run" else []
    done = subprocess.run(
        [*places.program("tenon"), command, path, *flags],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=set_limits,
    )
    assert done.returncode in (0, 1), done.stderr
    return done


def chain(first, step, length):
    """v0 = `first`, then each v is `step` of the one before, up to `last`."""
    steps = [f"v{i + 1} = {step.format(f'v{i}')}" for i in range(length)]
    return " ".join([f"v0 = {first}", *steps, f"last = Identity(v{length})"])


def test_a_chain_of_large_constants_is_not_all_kept(tmp_path):
    body = chain("Expand(one, size)", "Neg({})", 200) + " s = ReduceSum(last) y = Add(s, x)"
    done = tenon("run", tmp_path, body, "float[1] one = {1}, int64[1] size = {8000000}")
    assert "8000000" in done.stdout.replace("8e+06", "8000000")


def test_each_branch_does_not_get_its_own_allowance(tmp_path):
    def branch(name):
        constant = (
            "one = Constant <value_float = 1.0> () size = Constant <value_ints = [9999999]> ()"
        )
        return f"{name} () => (float[?] r) {{ {constant} e = Expand(one, size) r = Gather(e, i) }}"

    choice = f"If(c) <then_branch = {branch('a')}, else_branch = {branch('b')}>"
    choices = " ".join(f"c{i} = {choice}" for i in range(100))
    total = ", ".join(f"c{i}" for i in range(100))
    body = f"i = Cast <to = 7> (x) c = Cast <to = 9> (x) {choices} y = Sum({total})"
    assert "100" in tenon("run", tmp_path, body).stdout


def test_a_product_of_constants_does_not_hold_up_the_load(tmp_path):
    body = chain("Expand(one, size)", "MatMul({}, v0)", 100) + " s = ReduceSum(last) y = Add(s, x)"
    done = tenon("inspect", tmp_path, body, "float[1] one = {0}, int64[2] size = {3000, 3000}")
    assert "MatMul" in done.stdout


@pytest.mark.parametrize("side", [1 << 20, 1 << 40])
def test_a_vast_shape_is_refused(tmp_path, side):
    body = "e = Expand(x, size) y = MatMul(e, e)"
    done = tenon("run", tmp_path, body, f"int64[2] size = {{{side}, {side}}}")
    assert "memory" in done.stderr or "too large" in done.stderr


@pytest.mark.parametrize("source", ["x", "one"])
def test_a_resize_whose_tables_would_be_vast_is_refused(tmp_path, source):
    body = f'r = Resize <mode = "cubic"> ({source}, "", "", size) y = Add(r, x)'
    done = tenon("run", tmp_path, body, "float[1] one = {1}, int64[1] size = {16000000}")
    assert "its plan needs" in done.stderr


def test_a_pool_of_vastly_many_channels_is_refused(tmp_path):
    body = "wide = Expand(x, size) y = MaxPool <kernel_shape = [2]> (wide)"
    done = tenon("run", tmp_path, body, "int64[3] size = {1, 100000000000, 4}")
    assert "bytes of memory" in done.stderr


@pytest.mark.parametrize("step", ["Neg({})", "Transpose({})", "Add({}, x)", "Softmax({})"])
def test_a_graph_of_very_many_nodes_runs(tmp_path, step):
    body = chain("Identity(x)", step, 20_000) + " y = Identity(last)"
    assert tenon("run", tmp_path, body).returncode == 0
