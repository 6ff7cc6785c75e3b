import numpy as np
import pytest
from onnx import helper

from export.mobile.tracing import Tensor, describe_tensor, open_scope
from facealign_sdk.model.session import SessionFactory


@pytest.fixture(scope="session")
def compile_function():
    """Return a function that traces `function` on tensors of `dtypes`, and wraps its graph."""

    def compile_graph(function, *dtypes):
        inputs = [Tensor(f"input{index}", dtype) for index, dtype in enumerate(dtypes)]
        with open_scope() as scope:
            outputs = [describe_tensor(function(*inputs))]
            graph = scope.build_graph(list(map(describe_tensor, inputs)), outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
        session = SessionFactory().create_session(model.SerializeToString())

        def run_graph(*values):
            pairs = zip(inputs, values, strict=True)
            feeds = {tensor.name: np.array(value, tensor.dtype) for tensor, value in pairs}
            return session.run(None, feeds)[0]

        return run_graph

    return compile_graph
