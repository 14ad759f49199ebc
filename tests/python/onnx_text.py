"""Small ONNX models from ONNX's own text syntax."""

from onnx import parser


def parse(text, opset=20):
    """`text` is a graph and any functions, which belong to the domain "local"."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    return parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]> {text}")
