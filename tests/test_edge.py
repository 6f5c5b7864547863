"""The export for a small box, in the runtimes that such boxes have."""

import sys

import cv2
import numpy as np
import pytest

from dehaze_nb import dehaze, measure_haze
from dehaze_nb.images.applying import apply_maps
from dehaze_nb.images.maps import Maps
from dehaze_nb.images.photos import read_rgb
from dehaze_nb.runtime.export import export
from dehaze_nb.runtime.onnx_graphs import open_session

pytestmark = pytest.mark.slow
SIZE = (320, 180)
STRENGTH = np.float32([1.3])


def in_onnx_runtime(path, inputs, outputs):
    return open_session(str(path)).run(outputs, inputs)


def in_opencv(path, inputs, outputs):
    network = cv2.dnn.readNetFromONNX(str(path))
    for name, values in inputs.items():
        network.setInput(values, name)
    return network.forward(outputs)


def in_openvino(path, inputs, outputs):
    sys.modules.setdefault("openvino_telemetry", None)  # OpenVINO then reports to no one
    import openvino

    results = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)
    return [results[name] for name in outputs]


@pytest.fixture(scope="module")
def frame(samples):
    return cv2.resize(read_rgb(samples / "foggy/aitzgorri.jpg"), SIZE, interpolation=cv2.INTER_AREA)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge")
    export("swift", folder / "picture.onnx", size=SIZE, eight_bit=True, controls=True)
    export("swift", folder / "maps.onnx", size=SIZE, eight_bit=True, controls=True, maps=True)
    export("swift", folder / "default.onnx")
    return folder


@pytest.mark.parametrize("run", [in_onnx_runtime, in_opencv, in_openvino])
def test_a_fixed_8_bit_export_gives_pythons_result(run, files, frame):
    inputs = {"image": frame[None], "strength": STRENGTH}
    expected = dehaze(frame, strength=STRENGTH.item()).astype(int)
    dehazed, level = run(files / "picture.onnx", inputs, ["dehazed", "level"])
    assert dehazed.dtype == np.uint8 and np.abs(dehazed[0] - expected).max() <= 2
    assert level.item() == pytest.approx(measure_haze(frame).level, abs=0.005)
    (planes,) = run(files / "maps.onnx", inputs, ["maps"])
    assert np.abs(apply_maps(frame, Maps.unpacked(planes[0])) - expected).max() <= 2


@pytest.mark.parametrize("run", [in_opencv, in_openvino])
def test_the_default_export_runs_there_too(run, files, frame):
    image = frame.transpose(2, 0, 1)[None] / np.float32(255)
    (dehazed,) = run(files / "default.onnx", {"image": np.ascontiguousarray(image)}, ["dehazed"])
    assert np.abs(255 * dehazed[0].transpose(1, 2, 0) - dehaze(frame)).max() < 2


def test_the_command_writes_a_free_size_8_bit_file_and_refuses_what_cannot_be(command, frame, tmp_path):
    command("export", "--8-bit")
    (dehazed,) = in_onnx_runtime(tmp_path / "swift.onnx", {"image": frame[None]}, ["dehazed"])
    assert np.abs(dehazed[0].astype(int) - dehaze(frame)).max() <= 2
    assert "WIDTHxHEIGHT" in command("export", "-o", "a.onnx", "--size", "1080p", status=1).err
    assert "to 8K" in command("export", "-o", "a.onnx", "--size", "99999x99999", status=1).err
    assert "only Swift" in command("export", "aodnet", "--maps", status=1).err
