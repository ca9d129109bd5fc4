"""Importing hand-built ONNX files, with the base install alone."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from edgegastro import InputError, ModelError, OutputError, Segmenter, build_engines
from edgegastro.backends import open_backend
from edgegastro.models.bundle import open_bundle
from edgegastro.models.labels import read_label
from edgegastro_export import export, import_model
from tests.support.commands import refusal
from tests.support.pictures import mucosa, save

MEAN, STD = (0.4, 0.5, 0.6), (0.2, 0.25, 0.3)
SCALING = {"mean": MEAN, "std": STD}
THREE = ["background", "red", "blue"]
# Over scaled R, G and B: grey is background, and pure red and pure blue are found.
WEIGHTS = np.array([[0, 4, 0], [2, 0, -2], [-2, 0, 3]], np.float32)
RED, BLUE = (8, 4, 24, 16), (28, 16, 44, 28)
FOUND = [("blue", BLUE), ("red", RED)]


def picture():
    rgb = np.full((32, 48, 3), (110, 200, 150), np.uint8)
    for (x0, y0, x1, y1), colour in ((RED, (255, 0, 0)), (BLUE, (0, 0, 255))):
        rgb[y0:y1, x0:x1] = colour
    return rgb


def write_model(
    *tail,
    weights=WEIGHTS,
    shape=(1, 3, 32, 48),
    head=(),
    kind=TensorProto.FLOAT,
    opset=17,
    outputs=(),
    metadata=None,
    path="model.onnx",
):
    """A 1x1 convolution between steps, each an operator with its constants and attributes."""
    nodes, constants = [], []
    dtype = np.float16 if kind == TensorProto.FLOAT16 else np.float32
    for index, step in enumerate([*head, ("Conv", weights[..., None, None].astype(dtype)), *tail]):
        operator, *rest = [step] if isinstance(step, str) else step
        attributes = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        names = [f"t{index}_{number}" for number in range(len(rest))]
        constants += map(numpy_helper.from_array, map(np.asarray, rest), names)
        nodes.append(
            helper.make_node(operator, [f"t{index}", *names], [f"t{index + 1}"], **attributes)
        )
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("t0", kind, shape)],
        [onnx.ValueInfoProto(name=name) for name in (*outputs, nodes[-1].output[0])],
        constants,
    )
    opsets = [helper.make_opsetid(node.domain, 1) for node in nodes if node.domain]
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", opset), *opsets], ir_version=8
    )
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def found(bundle):
    with Segmenter(bundle, "onnxruntime") as segment:
        lesions = segment(picture(), (0, 0, 48, 32)).lesions
    return sorted((lesion.label, lesion.box) for lesion in lesions)


TO_NCHW, TO_NHWC = (("Transpose", {"perm": perm}) for perm in ([0, 3, 1, 2], [0, 2, 3, 1]))
SOFTMAX = "Softmax", {"axis": 1}
SAME_SIZE = "Resize", np.float32([]), np.float32([1, 1, 1, 1]), {"mode": "linear"}
POOLED = "GlobalAveragePool", "Flatten"
OWN_SCALING = [
    ("Cast", {"to": TensorProto.FLOAT}),
    ("Sub", 255 * np.float32(MEAN)),
    ("Div", 255 * np.float32(STD)),
    TO_NCHW,
]
FORMS = {
    "logits": ([], {}, {"activation": "softmax"}),
    "logits with a background": ([], {}, {}),
    "a background by its short name": ([], {}, {"classes": "BG,red,blue"}),
    "own softmax": ([SOFTMAX], {}, {}),
    "own softmax, said again": ([SOFTMAX], {}, {"activation": "softmax"}),
    "own softmax, as probabilities": ([SOFTMAX], {}, {"activation": "none"}),
    "log softmax": ([("LogSoftmax", {"axis": 1})], {}, {}),
    "softmax, then resized": ([SOFTMAX, SAME_SIZE], {}, {}),
    "hidden softmax": ([SOFTMAX, "Abs"], {}, {"activation": "none"}),
    "label map": ([("ArgMax", {"axis": 1}), ("Cast", {"to": TensorProto.INT32})], {}, {}),
    "NHWC": ([TO_NHWC, ("Softmax", {"axis": 3})], {"head": [TO_NCHW], "shape": (1, 32, 48, 3)}, {}),
    "BGR": ([], {"weights": WEIGHTS[:, ::-1]}, {"bgr": True}),
    "dynamic axes": ([], {"shape": ("n", "channels", "h", "w")}, {"size": "48x32"}),
    "FP16": ([], {"kind": TensorProto.FLOAT16}, {}),
    "opset 7": ([TO_NHWC, ("Softmax", {"axis": 3})], {"opset": 7}, {}),
    "opset 21": ([], {"opset": 21}, {}),
    "several outputs": (POOLED, {"outputs": ["t1"]}, {}),
    "a chosen output": (["Neg"], {"outputs": ["t1"]}, {"output": "t1"}),
    "an inner tensor": ([("Greater", np.float32(0))], {}, {"output": "t1"}),
    "uint8": (
        [],
        {"head": OWN_SCALING, "shape": (1, 32, 48, 3), "kind": TensorProto.UINT8},
        {"mean": None, "std": None},
    ),
    "metadata": (
        [],
        {
            "weights": WEIGHTS[:, ::-1],
            "metadata": {
                "names": json.dumps(dict(enumerate(["__Background__", "red", "blue"]))),
                "mean": str(list(MEAN)),
                "std": ",".join(map(str, STD)),
                "Image.BitmapPixelFormat": "Bgr8",
            },
        },
        {"mean": None, "std": None, "classes": None},
    ),
}


@pytest.fixture(scope="module")
def plain_answer():
    """What NumPy makes of the picture: each class's probability."""
    logits = ((picture() / 255 - MEAN) / STD @ WEIGHTS.T).transpose(2, 0, 1)
    return np.exp(logits) / np.exp(logits).sum(axis=0)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_segmenter_gives_the_same_answer(form, plain_answer):
    tail, graph, arguments = FORMS[form]
    path = write_model(*tail, **graph)
    imported = import_model(path, "b", **SCALING | {"classes": THREE} | arguments)
    assert not imported.lacking_in_tensorrt and found("b") == FOUND
    with open_backend(imported.bundle, "onnxruntime") as backend:
        powers = np.exp(backend.infer(picture()))
    assert np.abs(powers / powers.sum(axis=0) - plain_answer).max() < 0.002


@pytest.mark.parametrize(
    ("tail", "activation"), [([], "sigmoid"), (["Sigmoid"], None), (["Sigmoid", "Abs"], "none")]
)
def test_sigmoids_for_one_class_or_several(tail, activation):
    weights = np.float32([[2, -1, -2], [-2, -1, 3]])
    path = write_model(*tail, weights=weights)
    import_model(path, "two", classes="red, blue", activation=activation, **SCALING)
    assert open_bundle("two").manifest.overlapping and found("two") == FOUND
    path = write_model(*tail, weights=weights[:1])
    import_model(path, "one", classes="background,red", activation=activation, **SCALING)
    assert found("one") == [("red", RED)]


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_an_old_upsampling_keeps_its_place(mode):
    smaller = "AveragePool", {"kernel_shape": [4, 4], "strides": [4, 4]}
    larger = "Upsample", np.float32([1, 1, 4, 4]), {"mode": mode}
    import_model(write_model(smaller, larger, opset=9), "b", classes=THREE, **SCALING)
    left = dict(found("b"))["red"][0]
    assert left == (8 if mode == "nearest" else 5)


def test_external_data_is_taken_in_and_missing_data_is_named():
    model = onnx.load(write_model())
    onnx.save(
        model,
        "my model.ONNX",
        "protobuf",
        save_as_external_data=True,
        location="w.data",
        size_threshold=0,
    )
    import_model("my model.ONNX", "b", classes=THREE, **SCALING)
    Path("w.data").unlink()
    assert found("b") == FOUND
    with pytest.raises(ModelError, match=r"keeps in another file.*w\.data"):
        import_model("my model.ONNX", "c", classes=THREE, **SCALING)


def test_classifiers_of_frames_and_of_patches():
    def answer(bundle):
        with open_backend(bundle, "onnxruntime") as backend:
            return read_label(
                backend.infer(picture()[4:16, 8:24].repeat(3, 0).repeat(3, 1)[:32]), bundle.manifest
            )

    path = write_model(*POOLED, "Softmax")
    frames = import_model(path, "frames", classes="a,b,c", **SCALING).bundle
    patches = import_model(path, "patches", classes="a,b,c", patch_microns=100, **SCALING).bundle
    assert (frames.manifest.task, answer(frames).label) == ("frame-classification", "b")
    assert (patches.manifest.task, patches.manifest.patch_microns) == ("classification", 100)
    path = write_model(*POOLED, "Sigmoid", weights=WEIGHTS[:1] / 8)
    binary = import_model(path, "binary", classes="no,yes", **SCALING).bundle
    assert answer(binary).probabilities["yes"] == pytest.approx(1 / (1 + np.e), abs=1e-4)


def test_an_ultralytics_classifier_needs_no_options():
    metadata = {"task": "classify", "stride": "1", "imgsz": "[32, 48]", "names": "['a', 'b', 'c']"}
    imported = import_model(write_model(*POOLED, "Softmax", metadata=metadata), "b")
    manifest = open_bundle("b").manifest
    assert (manifest.task, manifest.classes) == ("frame-classification", ["a", "b", "c"])
    assert ("Std", "1, 1, 1", "the file") in imported.settled and not manifest.is_letterboxed
    assert manifest.format_version == 2  # so that a reader of version 1 asks for an upgrade


@pytest.mark.parametrize(
    ("tail", "graph", "arguments", "message"),
    [
        ([], {}, {"std": None}, "does not say how pixels were scaled"),
        ([], {}, {"mean": "123.7,116.3,103.5"}, "divide .* by 255"),
        ([], {}, {"std": "0"}, "above 0"),
        ([], {}, {"mean": "0.5,0.5"}, "one number, or three"),
        ([], {}, {"classes": None}, "gives 3 maps, and none are named"),
        ([], {}, {"classes": "a,A,b"}, "different names"),
        ([], {}, {"classes": "a,b,c"}, "what makes its output probabilities"),
        ([SOFTMAX], {}, {"classes": "a,b,c"}, "not to be marked background"),
        ([SOFTMAX], {}, {"activation": "sigmoid"}, "ends in its own softmax"),
        ([SOFTMAX, "Abs"], {}, {"activation": "softmax"}, "probabilities already"),
        ([("Softmax", {"axis": 3})], {}, {}, "not over its classes"),
        ([], {}, {"activation": "none"}, "are no probabilities"),
        ([], {"shape": (1, 3, "h", "w")}, {}, "takes any size"),
        ([], {}, {"size": 64}, "takes only 48 x 32"),
        ([], {"shape": (4, 3, 32, 48)}, {}, "one colour picture"),
        (["Neg"], {"outputs": ["t1"]}, {}, r"t1 \(.*t2 \(.*choose one"),
        ([], {}, {"output": "absent"}, "has no tensor absent"),
        ([("Reshape", [1, 6, 768])], {}, {}, "only Ultralytics' own exports"),
        ([("MaxPool", {"kernel_shape": [9, 9]})], {}, {}, "no float map"),
        (["Log"], {}, {}, "NaN"),
        ([("Odd", {"domain": "acme"})], {}, {}, "does not run.*Odd"),
        ([], {}, {"precisions": ["fp16"]}, "name an annotated folder"),
        ([], {}, {"check": "absent"}, "absent"),
        ([], {}, {"threshold": 1}, "below 1"),
    ],
)
def test_what_is_not_stated_or_cannot_be_is_refused(tail, graph, arguments, message):
    path = write_model(*tail, **graph)
    with pytest.raises((InputError, ModelError), match=message):
        import_model(path, "b", **SCALING | {"classes": THREE} | arguments)
    assert not Path("b").exists()


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a checkpoint", "cut"])
def test_a_file_that_is_no_model_is_refused(content):
    whole = Path(write_model()).read_bytes()
    Path("model.onnx").write_bytes(whole[:90] if content == "cut" else content)
    with pytest.raises(ModelError, match="is no ONNX file"):
        import_model("model.onnx", "b", **SCALING)


@pytest.mark.parametrize(
    ("tail", "name"),
    [
        (("Compress", [True] * 3, {"axis": 1}), "Compress"),
        (("QuickGelu", {"domain": "com.microsoft"}), "com.microsoft.QuickGelu"),
    ],
)
def test_an_operator_that_tensorrt_lacks_is_named_and_runs_on_the_cpu(tail, name):
    imported = import_model(write_model(tail), "b", classes=THREE, **SCALING)
    assert imported.lacking_in_tensorrt == [name]
    assert [label for label, _ in found("b")] == ["blue", "red"]


def test_a_bundle_is_not_replaced_unasked_and_must_fit_its_manifest():
    import_model(write_model(), "b", classes=THREE, **SCALING)
    with pytest.raises(OutputError, match="exists"):
        import_model("model.onnx", "b", classes=THREE, **SCALING)
    path = Path("b/manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"classes": ["red"]}))
    with pytest.raises(ModelError, match=r"output of 3 x 32 x 48.*needs any x any"):
        open_bundle("b")


def write_red_squares(count):
    for index in range(count):
        rgb, mask = mucosa(False, (96 + index, 96)).copy(), np.zeros((96, 96 + index), np.uint8)
        rgb[30:70, 20 + index : 60 + index], mask[30:70, 20 + index : 60 + index] = (255, 0, 0), 255
        save(Path(f"set/images/{index}.png"), rgb)
        save(Path(f"set/masks/{index}.png"), mask)


FINDS_RED = np.float32([[-1, -4, 0]])


def test_an_imported_bundle_gets_lower_precisions_through_the_gates():
    write_red_squares(36)
    import_model(write_model(weights=FINDS_RED), "b", **SCALING)
    manifest = export("b", "lower", precisions=["int8"], validate="set").manifest
    report = manifest.provenance["export"]
    assert list(manifest.variants) == ["fp16", "int8"] and "high" in manifest.operating_points
    assert (report["calibration_images"], report["scored_images"]) == (32, 4)
    assert report["files"]["int8"]["dice"] > 0.9


@pytest.mark.parametrize("task", ["frame-classification", "patch-classification"])
def test_a_classifier_is_checked_and_gated_on_a_folder_for_each_class(task):
    for index in range(4):
        for name, order in (("red", 1), ("blue", -1)):
            save(
                Path(f"set/{name}/{index}.png"),
                mucosa(False, (96 + index, 96))[..., ::order].copy(),
            )
    path = write_model(*POOLED, "Softmax", weights=WEIGHTS[1:])
    imported = import_model(
        path, "b", classes="red,blue", task=task, check="set", validate="set", **SCALING
    )
    assert imported.scores.accuracy == 1 and imported.sheet.is_file()
    assert list(imported.bundle.manifest.variants) == ["fp32", "fp16"]


def test_the_masks_of_check_and_validate_get_their_classes_from_a_map():
    mask = np.zeros((32, 48), np.uint8)
    for value, (x0, y0, x1, y1) in enumerate((RED, BLUE), 1):
        mask[y0:y1, x0:x1] = value
    for index in range(4):
        save(Path(f"set/images/{index}.png"), mucosa(False, (96, 96))[index:][:32, :48].copy())
        save(Path(f"set/masks/{index}.png"), mask)
    path, options = write_model(), SCALING | {"classes": THREE, "check": "set"}
    with pytest.raises(InputError, match=r"has no class 1, 2.*class_map"):
        import_model(path, "b", **options)
    import_model(path, "unchecked", classes=THREE, **SCALING)
    with pytest.raises(InputError, match="`class_map` names 3"):  # before it looks for a GPU
        build_engines("unchecked", validate="set", class_map={"3": "red"})
    names = {"1": "red", "2": "blue"}
    scores = import_model(path, "b", class_map=names, **options).scores
    assert [one.lesions for one in scores.classes.per_class.values()] == [4, 4]
    assert export("b", "c", precisions=["fp32"], validate="set", class_map=names).manifest.variants


def test_a_folder_that_is_checked_and_validated_on_is_read_once(caplog):
    write_red_squares(4)
    with caplog.at_level("INFO", "edgegastro"):
        import_model(write_model(weights=FINDS_RED), "b", check="set", validate="set", **SCALING)
    assert caplog.text.count("4 images with masks") == 1


def test_a_graph_that_cannot_be_lowered_is_refused_in_one_line():
    write_red_squares(4)
    path = write_model(("QuickGelu", {"domain": "com.microsoft"}), "Relu", weights=FINDS_RED)
    with pytest.raises(ModelError, match="cannot make other precisions"):
        import_model(path, "b", validate="set", **SCALING)


def test_the_command_needs_no_pytorch_and_shows_what_it_settled():
    write_red_squares(4)
    write_model(weights=FINDS_RED)
    assert "edgegastro import model.onnx --out" in refusal(
        "predict", "set/images", "--model", "model.onnx", "--out", "p", status=5
    )
    without_torch = "import sys; sys.modules['torch'] = None; import edgegastro.cli as c; c.main()"
    arguments = "import model.onnx --out b --mean 0.4,0.5,0.6 --std 1/5,1/4,0.3 --check set"
    printed = subprocess.check_output(
        [sys.executable, "-c", without_torch, *arguments.split()], text=True
    )
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert {"Std 0.2, 0.25, 0.3 you", "Layout NCHW the file", "Channel order RGB default"} < {
        *lines
    }
    assert any(line.startswith("Dice 0.9") for line in lines) and Path("b.check.png").is_file()
