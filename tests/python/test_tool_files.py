"""`tenon run` and `tenon inspect`: from a file to an answer."""

import io
import json
import resource
import signal

import numpy as np
import pytest
import server_models as models
from onnx import helper
from PIL import Image, ImageOps
from tool import DIGITS, EXAMPLES, SAMPLES, as_json, quantised_mirror, refusal, tenon

X = np.array([[1.5, -2, 3, 0.1], [4, 5, 6.25, 1e-8]], np.float32)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def mirror(tmp_path):
    """Makes a model whose outputs are its inputs, so that a test sees what a file became."""

    def make(shape, dtype=np.float32, names=("x",)):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        nodes = [models.node("Identity", [name], [name + "'"]) for name in names]
        ends = [[models.value(name + mark, element, shape) for name in names] for mark in ("", "'")]
        return models.save(tmp_path / "mirror.onnx", nodes, *ends)

    return make


@pytest.fixture
def quantised(tmp_path):
    return quantised_mirror(tmp_path / "quantised.tflite")


def seen(model, *arguments, **options):
    return np.load(
        io.BytesIO(tenon("run", model, *arguments, "-o", "-", text=False, **options).stdout)
    )


def photograph(width=37, height=23):
    pixels = np.random.default_rng(1).integers(0, 256, (height, width, 3), np.uint8)
    return Image.fromarray(pixels)


def test_arrays_arrive_from_every_kind_of_file(mirror, tmp_path):
    model = mirror(["N", 4])
    np.save("wide.npy", np.asfortranarray(X.astype(">f8")))
    np.savez_compressed("any_name.npz", data=X)
    np.savetxt("saved.csv", X, delimiter=",", header="a,b,c,d")
    X.tofile("bytes.raw")
    for name in ("wide.npy", "any_name.npz", "saved.csv", "bytes.raw"):
        np.testing.assert_array_equal(seen(model, "-i", name), X, strict=True)
    for name in ("wide.npy", "any_name.npz", "saved.csv"):
        np.testing.assert_array_equal(
            seen(model, "-i", "-", input=(tmp_path / name).read_bytes()), X
        )


def test_names_may_hold_any_mark_and_the_rest_go_by_position(mirror):
    model = mirror([1], names=("a", "a=b", "/c:0"))
    for number in range(3):
        np.save(f"n={number}.npy", np.float32([number]))
    tenon(
        "run",
        model,
        "-i",
        "a=b=n=1.npy",
        "-i",
        "n=0.npy",
        "n=2.npy",
        "-o",
        "all.npz",
        "-o",
        "/c:0'=c.npy",
    )
    assert {name: array[0] for name, array in np.load("all.npz").items()} == {
        "a'": 0,
        "a=b'": 1,
        "/c:0'": 2,
    }
    assert np.load("c.npy") == 2
    assert "did you mean '/c:0'?" in refusal("run", model, "-i", "c:0=n=2.npy")
    assert "no file is given for the input 'a=b'" in refusal("run", model, "-i", "n=0.npy")
    assert (
        "no file for '/c:0': using zeros" in tenon("run", model, "-i", "n=0.npy", "--zeros").stderr
    )


def test_an_archive_supplies_inputs_by_name_or_position(mirror):
    model = mirror([], names=("first", "second"))
    np.savez("named.npz", second=2.0, first=1.0)
    np.savez("plain.npz", 1.0, 2.0)
    np.savez("slip.npz", first=1.0, secnd=2.0)
    for name in ("named.npz", "plain.npz"):
        assert [out["values"] for out in as_json("run", model, "-i", name)["outputs"]] == [[1], [2]]
    assert "did you mean 'second'?" in refusal("run", model, "-i", "slip.npz")


def test_made_up_inputs_are_announced_and_seeded(mirror):
    model = mirror(["N", 4])
    assert "using zeros, float32 [1,4]" in tenon("run", model).stderr
    first, again, other = (seen(model, "--shape", "3,4", "--seed", seed) for seed in (1, 1, 2))
    assert first.shape == (3, 4) and (first == again).all() and (first != other).all()
    assert "float32 [?,4], but got float32 [3,5]" in refusal("run", model, "--shape", "3,5")


def test_made_up_inputs_grow_until_the_model_takes_them(tmp_path):
    pool = models.node("Conv", ["x", "w"], ["y"])
    ends = [[models.value(name, models.FLOAT, [1, 1, name + "h", name + "w"])] for name in "xy"]
    model = models.save(
        tmp_path / "window.onnx", [pool], *ends, w=np.ones((1, 1, 7, 7), np.float32)
    )
    assert "float32 [1,1,32,32]" in tenon("run", model).stderr


def test_a_wrong_file_is_named_with_its_cause(mirror, tmp_path):
    model = mirror([2, 2])
    np.save("pixels.npy", np.zeros((2, 2), np.uint8))
    (tmp_path / "gap.csv").write_text("1,2\n,4\n")
    (tmp_path / "short.txt").write_text("1 2 3")
    (tmp_path / "movie.gif").write_bytes(b"GIF89a\0\0")
    for name, cause in {
        "pixels.npy": "--normalize",
        "gap.csv": "line 2: value 1 is empty",
        "short.txt": "has 3 values on 1 line, but float32 [2,2] takes 4",
        "movie.gif": "is not .npy, .npz, text",
        "absent.npy": "No such file",
    }.items():
        message = refusal("run", model, "-i", name)
        assert name in message and cause in message


@pytest.mark.parametrize("ending", ["npy", "npz", "json", "txt", "csv", "raw"])
def test_each_form_of_output_serves_as_a_golden_one(mirror, ending):
    model = mirror(["N", 4])
    np.save("x.npy", X)
    np.save("other.npy", X + np.float32([[0, 0, 0, 0], [0, 0, 0.5, 0]]))
    tenon("run", model, "-i", "x.npy", "-o", f"y.{ending}")
    check = ["run", model, "--expect", f"y.{ending}", "-i"]
    assert "matches exactly" in tenon(*check, "x.npy").stdout
    assert "[1,2]: expected 6.25, got 6.75" in refusal(*check, "other.npy")
    tenon(*check, "other.npy", "--atol", "0.5")


def test_a_file_is_written_whole_or_not_at_all(mirror, tmp_path):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    model = mirror([10_000])
    (tmp_path / "y.npy").write_text("yesterday's")
    assert "cannot write y.npy" in refusal("run", model, "-o", "y.npy", preexec_fn=fill_the_disk)
    assert (tmp_path / "y.npy").read_text() == "yesterday's"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mirror.onnx", "y.npy"]
    assert "also reads it" in refusal("run", model, "-i", "y.npy", "-o", "./y.npy")


@pytest.mark.parametrize(
    ("mode", "ending"),
    [
        ("RGB", "png"),
        ("RGB", "bmp"),
        ("L", "png"),
        ("1", "png"),
        ("P", "png"),
        ("P", "bmp"),
        ("RGBA", "png"),
    ],
)
def test_images_are_resized_as_pillow_does_it(mirror, mode, ending):
    image = photograph().convert(mode)
    image.save(f"in.{ending}")
    wanted = np.asarray(image.convert("RGB").resize((16, 40), Image.BILINEAR))
    got = seen(mirror([1, 40, 16, 3], np.uint8), "-i", f"in.{ending}")
    np.testing.assert_allclose(got[0].astype(int), wanted, atol=1)


@pytest.mark.parametrize("ending", ["jpg", "png"])
def test_images_are_turned_upright(mirror, ending):
    model = mirror([1, "H", "W", 3], np.uint8)
    for orientation in range(1, 9):
        tags = Image.Exif()
        tags[0x0112] = orientation
        photograph().save(f"in.{ending}", exif=tags, subsampling=0)
        wanted = np.asarray(ImageOps.exif_transpose(Image.open(f"in.{ending}")))
        np.testing.assert_allclose(seen(model, "-i", f"in.{ending}")[0].astype(int), wanted, atol=3)


def test_deep_and_clear_pixels_keep_their_look(mirror):
    model = mirror([1, 1, 1, 2])
    flags = ["--normalize", "0..1", "--layout", "nchw"]
    Image.fromarray(np.uint16([[1000, 65535]])).save("deep.png")
    Image.fromarray(np.uint8([[[0, 0, 0, 0], [255, 0, 0, 255]]])).save("clear.png")
    np.testing.assert_allclose(
        seen(model, "-i", "deep.png", *flags).ravel(), [1000 / 65535, 1], 1e-6
    )
    np.testing.assert_allclose(seen(model, "-i", "clear.png", *flags).ravel(), [1, 0.299], 1e-6)


def test_normalisation_is_asked_for_and_applied(mirror):
    model = mirror([1, 3, 23, 23])
    photograph().save("in.png")
    pixels = np.asarray(photograph())[:, 7:30] / 255
    imagenet = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    for flags, wanted in {
        "--normalize imagenet": imagenet,
        "--normalize -1..1 --bgr": 2 * pixels[..., ::-1] - 1,
        "--mean 255,0,0 --std 255": pixels - [1, 0, 0],
    }.items():
        got = seen(model, "-i", "in.png", "--crop", *flags.split())
        np.testing.assert_allclose(got[0].transpose(1, 2, 0), wanted, atol=1e-5)
    assert "--normalize imagenet" in refusal("run", model, "-i", "in.png")
    assert "from 0 to 1" in refusal("run", model, "-i", "in.png", "--mean", "0.5")


@pytest.mark.parametrize("ending", ["jpg", "png", "bmp"])
def test_half_an_image_is_refused(mirror, tmp_path, ending):
    path = tmp_path / f"in.{ending}"
    photograph().save(path)
    path.write_bytes(path.read_bytes()[:-150])
    assert "image" in refusal("run", mirror([1, 8, 8, 3], np.uint8), "-i", path)


def test_quantising_uses_the_tensors_own_scale(quantised):
    real = np.linspace(-0.75, 0.625, 12, dtype=np.float32).reshape(1, 2, 2, 3)
    np.save("real.npy", real)
    np.savetxt("real.txt", real.ravel())
    for name in ("real.npy", "real.txt"):
        assert "--quantize" in refusal("run", quantised, "-i", name)
        np.testing.assert_array_equal(seen(quantised, "-i", name, "--quantize"), real * 128 + 3)
    np.testing.assert_array_equal(
        seen(quantised, "-i", "real.npy", "--quantize", "--dequantize"), real
    )
    assert "--dequantize" in refusal("run", quantised, "--expect", "real.npy")
    assert (seen(quantised) == 3).all()
    Image.new("RGB", (5, 5)).save("black.png")
    assert "--normalize" in refusal("run", quantised, "-i", "black.png")
    assert (seen(quantised, "-i", "black.png", "--normalize", "-1..1") == -125).all()


def test_top_classes_carry_their_labels(tmp_path):
    names = (EXAMPLES / "models/digits_labels.txt").read_text().split()
    labels = tmp_path / "labels.txt"
    run = ["run", DIGITS, "-i", SAMPLES / "digit_7.npy", "--top", 2, "--labels", labels]
    for lines, encoding in ((names, "utf-8-sig"), (["background", *names], "utf-16")):
        labels.write_bytes("\r\n".join([*lines, "", ""]).encode(encoding))
        [[best, _]] = as_json(*run)["outputs"][0]["top"]
        assert (best["class"], best["label"]) == (7, "seven")
    labels.write_text("\n".join(["name", *names]))
    assert "11 lines, but 'probabilities' has 10 classes" in refusal(*run)


def test_one_bad_file_does_not_stop_a_folder(mirror, tmp_path):
    model = mirror([])
    (tmp_path / "in").mkdir()
    for name, text in {"a.txt": "1", "b.txt": "oops 2 3", "c.txt": "3", ".hidden": ""}.items():
        (tmp_path / "in" / name).write_text(text)
    done = tenon("run", model, "-i", "in", "-o", "out/", "-o", "{}.csv", "--json", status=1)
    assert ["error" in json.loads(line) for line in done.stdout.splitlines()] == [
        False,
        True,
        False,
    ]
    assert "1 of 3 inputs failed" in done.stderr
    assert (np.load("out/a.npy"), np.load("out/c.npy"), np.loadtxt("c.csv")) == (1, 3, 3)
    tenon("run", model, "-i", "in/a.txt", "in/c.txt", "--expect", "out")
    assert "{}" in refusal("run", model, "-i", "in", "-o", "same.npy", status=2)


def test_inspect_and_profile_show_the_operators(quantised):
    report = as_json("inspect", DIGITS, "--shape", "2,1,8,8")
    assert report["operators"]["Conv"] == 1
    assert report["multiply_adds"] == 2 * (8 * 64 * 9 + 128 * 10)
    assert "scale 0.0078125, offset 3" in tenon("inspect", quantised).stdout
    assert tenon("inspect", DIGITS, "--dot").stdout.startswith("digraph")
    assert "Conv" in [step["operator"] for step in as_json("run", DIGITS, "--profile")["profile"]]
    assert "kernel" in tenon("run", DIGITS, "--profile").stdout


def test_inspect_lists_what_is_unsupported(tmp_path):
    ends = [[models.value(name, models.FLOAT, [1])] for name in "xy"]
    model = models.save(tmp_path / "odd.onnx", [models.node("Juggle", ["x"], ["y"])], *ends)
    done = tenon("inspect", model, status=1)
    assert "Juggle" in done.stdout and "Juggle" in done.stderr


def test_a_file_is_timed():
    report = as_json("bench", DIGITS, "--requests", 25, "--threads", 1, "--check")
    assert (report["requests"], report["errors"]) == (25, 0)
    assert 0 < report["latency_ms"]["p50"] <= report["latency_ms"]["max"]


def test_wrong_usage_has_its_own_status():
    assert "did you mean 'infer'?" in refusal("infre", status=2)
    for words in ([], ["run"], ["run", DIGITS, "--top", "0"], ["bench", DIGITS, "--rate", "5"]):
        refusal(*words, status=2)
    assert "TENON_ISA" in refusal("--version", status=2, env={"TENON_ISA": "mmx"})
    assert "Examples:" in tenon("bench", "--help").stdout
