"""A small file that asks for vast memory or time is refused or runs, within 10 s and 4 GiB."""

import resource
import subprocess

import onnx
import places
import pytest
from onnx_text import parse

MEMORY = 4 << 30


def outcome(folder, body, initializers=""):
    """What `tenon run` says on standard error, or nothing if it succeeds."""
    model = parse(f"g (float[1] x) => (float[] y) <{initializers}> {{ {body} }}", 20)
    onnx.save(model, path := folder / "model.onnx")
    done = subprocess.run(
        [*places.program("tenon"), "run", path, "--fill", "zeros", "--threads", "1"],
        capture_output=True,
        text=True,
        timeout=10,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )
    assert done.returncode in (0, 1), done.stderr
    return done.stderr if done.returncode else ""
