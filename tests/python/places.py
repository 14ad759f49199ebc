"""Where the tests find the programs, and the outside models that some of them need."""

import os
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_TEST_BUILD", ROOT / "build"))
# Such as "qemu-aarch64 -L build-arm/sysroot -cpu neoverse-n1".
EMULATOR = shlex.split(os.environ.get("TENON_TEST_EMULATOR", ""))
SHARED = ROOT.parent / "shared"
LARGE_MODELS = Path(os.environ.get("TENON_TEST_MODELS", Path.home() / ".cache/tenon/models"))


def program(name):
    """The start of a command line that runs one of the built programs."""
    return [*EMULATOR, str(BUILD / "bin" / name)]


def shared(relative):
    """A file of the outside test data; skips the test where there is none."""
    path = SHARED / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def corpus_model(stem):
    """A model of the corpus by name; skips the test where it is missing."""
    for folder in (SHARED / "models", LARGE_MODELS):
        for suffix in (".onnx", ".tflite"):
            if (path := folder / (stem + suffix)).exists():
                return path
    pytest.skip(f"needs the model {stem}")
