"""The runtime in one long-lived process (tests/driver), for tests of many small ONNX models."""

import os
import subprocess

import numpy as np
import places
import pytest


class RefusedError(Exception):
    """Tenon gave an error. The text starts with its status code."""


class Driver:
    def __init__(self, folder):
        self.folder = folder
        self._process = None

    def _ask(self, line):
        if self._process is None:
            pipe = subprocess.PIPE
            command = places.program("test-driver")
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        print(line, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, f"the runtime crashed with status {self.close()}"
        if not answer.startswith("ok "):
            raise RefusedError(answer.strip())
        return int(answer[3:])

    def load_file(self, path):
        self._ask(f"load {path}")
        return self

    def load(self, model):
        (path := self.folder / "model.onnx").write_bytes(model.SerializeToString())
        return self.load_file(path)

    def run(self, *inputs):
        """The outputs of the model loaded last. bfloat16 travels as float32."""
        for position, array in enumerate(inputs):
            np.save(self.folder / f"input{position}.npy", storable(array))
        count = self._ask(f"run {self.folder}")
        return [np.load(self.folder / f"output{position}.npy") for position in range(count)]

    def close(self):
        process, self._process = self._process, None
        if process is None:
            return 0
        process.communicate()
        return process.returncode


def seeds(count):
    """The first `count`, unless TENON_TEST_SEEDS=START:STOP asks for others."""
    return range(*map(int, os.environ.get("TENON_TEST_SEEDS", f"0:{count}").split(":")))


def storable(array):
    array = np.asarray(array)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


@pytest.fixture(scope="module", name="tenon")
def tenon_fixture(tmp_path_factory):
    driver = Driver(tmp_path_factory.mktemp("driver"))
    yield driver
    assert driver.close() == 0
