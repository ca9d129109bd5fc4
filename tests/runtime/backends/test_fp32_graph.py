import pytest

from edgegastro.backends import onnx_runtime
from edgegastro.models.bundle import open_bundle

onnx = pytest.importorskip("onnx")


@pytest.mark.parametrize("model", ["polyp", "colorectal-tissue"])
def test_on_arm_onnx_runtime_is_given_nothing_in_fp16(monkeypatch, model):
    given, cpu_session = [], onnx_runtime.cpu_session

    def recording(content, threads):
        given.append(onnx.load_from_string(content))
        return cpu_session(content, threads)

    monkeypatch.setattr(onnx_runtime, "IS_X86_64", False)
    monkeypatch.setattr(onnx_runtime, "cpu_session", recording)
    with onnx_runtime.OnnxRuntimeBackend(open_bundle(model), "fp16") as backend:
        assert backend.deviation.relative_logit < 0.01
    graph = onnx.shape_inference.infer_shapes(given[0], strict_mode=True).graph
    types = {value.type.tensor_type.elem_type for value in graph.value_info}
    types |= {tensor.data_type for tensor in graph.initializer}
    assert onnx.TensorProto.FLOAT in types and onnx.TensorProto.FLOAT16 not in types
