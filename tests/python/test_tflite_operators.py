"""Every TFLite operator, in each of its forms, gives LiteRT's answers on random models.

TENON_TEST_ROUNDS=50 tries that many models of each, in place of one.
"""

import os
import re

import places
import pytest
import tflite_layer_cases  # noqa: F401
import tflite_math_cases  # noqa: F401
import tflite_move_cases  # noqa: F401
from tflite_case import MAKERS, Case, assert_matches
from tflite_model import run_litert, run_tenon

ROUNDS = int(os.environ.get("TENON_TEST_ROUNDS", "1"))
FORMS = [(name, form) for name, (_, forms) in sorted(MAKERS.items()) for form in forms]


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize(("name", "form"), FORMS)
def test_operator(name, form, seed, tmp_path):
    case = Case(name, form, seed)
    content = case.pack()
    expected = run_litert(content, case.feeds)
    assert_matches(case, run_tenon(content, case.feeds, len(expected), tmp_path), expected)


def test_every_supported_operator_has_a_maker():
    table = (places.ROOT / "runtime/import/tflite/operators.cc").read_text()
    assert set(re.findall(r'^    \{"(\w+)", ', table, re.MULTILINE)) == set(MAKERS)
