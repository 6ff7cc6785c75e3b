"""The three graphs of a model, with their inputs and outputs."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from export.mobile.attributes import compute_openness, estimate_gaze, estimate_pose
from export.mobile.cascade import Cascade, Options
from export.mobile.detector import Detector
from export.mobile.frame import make_frame
from export.mobile.networks import FUNCTION_DOMAIN
from export.mobile.pipeline import Pipeline
from export.mobile.tracing import (
    Tensor,
    branch,
    concatenate,
    describe_tensor,
    for_loop,
    op,
    open_scope,
    to_tensor,
)
from export.mobile.tracker import Tracker
from facealign_sdk.markup import IBUG68
from facealign_sdk.model.loader import Model
from facealign_sdk.model.terms import is_commercial, serialize_terms

_IR_VERSION = 10
_OPSET_VERSION = 21
_DEFAULTS = {"rotation": 0, "min_score": 0.5, "max_faces": 0}
_BASIC_OUTPUTS = "landmarks", "scores", "boxes", "confidence", "visible", "pose", "pose_matrix"

type Inputs = dict[str, Tensor]
type Outputs = dict[str, tuple[Tensor, list[Any]]]  # each with its shape


class GraphBuilder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._detector = Detector(model.detector)
        self._pipeline = Pipeline(model)

    def build_app_graph(self) -> onnx.ModelProto:
        """`Aligner` and `Tracker` in one graph. Every input is required, and outputs are float."""

        def trace_graph(inputs: Inputs) -> Outputs:
            cascade = self._make_cascade(inputs)
            boxes, state = inputs["input_boxes"], inputs["state"]
            faces, track_ids, next_state = branch(
                boxes.count_rows() > 0,
                lambda: (cascade.align_boxes(boxes), boxes[:, 0] * 0 - 1, state),
                lambda: Tracker(cascade).update(state, inputs["elapsed_seconds"], inputs["smooth"]),
            )
            metadata = np.frombuffer(self._serialize_metadata(), np.uint8)
            outputs: Outputs = self._describe_faces(faces) | {
                "track_ids": (track_ids, ["faces"]),
                "next_state": (next_state, ["next_state_size"]),
                "metadata": (to_tensor(metadata), [len(metadata)]),
            }
            if triangles := self._model.markup.triangles:  # for ports that have no JSON parser
                outputs["triangles"] = to_tensor(triangles, np.float32), [len(triangles), 3]
            return outputs

        names = "image", "rotation", *Options._fields, "input_boxes"
        return self._build_model(trace_graph, (*names, "state", "elapsed_seconds", "smooth"), {})

    def build_detection_graph(self) -> onnx.ModelProto:
        """`Aligner.detect`. Only `image` is required."""

        def trace_graph(inputs: Inputs) -> Outputs:
            fixed_options = {"min_face_size": to_tensor(0.0), "any_rotation": to_tensor(0)}
            faces = self._make_cascade(inputs | fixed_options).detect_faces()
            return self._describe_basic_fields(faces)

        return self._build_model(trace_graph, ("image", *_DEFAULTS), _DEFAULTS)

    def build_landmark_graph(self) -> onnx.ModelProto:
        """One face near each of `last_landmarks`, with no detector."""
        pipeline = self._pipeline

        def trace_graph(inputs: Inputs) -> Outputs:
            frame, shapes = (
                make_frame(inputs["image"], inputs["rotation"]),
                inputs["last_landmarks"],
            )

            def append_face(index: Tensor, faces: Tensor) -> Tensor:
                return concatenate(faces, pipeline.align_landmarks(frame, shapes[index]))

            faces = for_loop(shapes.count_rows(), append_face, pipeline.layout.make_zeros(0))
            return self._describe_basic_fields(faces)

        names = "image", "last_landmarks", "rotation"
        return self._build_model(trace_graph, names, {"rotation": 0}, has_detector=False)

    def _make_cascade(self, inputs: Inputs) -> Cascade:
        frame = make_frame(inputs["image"], inputs["rotation"])
        options = Options._make(inputs[name] for name in Options._fields)
        return Cascade(self._detector, self._pipeline, frame, options)

    def _serialize_metadata(self) -> bytes:
        pose = self._model.pose
        mean_face = None if pose is None else pose.mean_face.astype(float).round(5).ravel().tolist()
        metadata = {
            "markup": self._model.markup.to_dict(),
            "mean_face": mean_face,
            "commercial": is_commercial(self._model.terms),
            "terms": serialize_terms(self._model.terms),
        }
        if self._model.markup != IBUG68:
            metadata["ibug68_markup"] = IBUG68.to_dict()
        return json.dumps(metadata, separators=(",", ":")).encode()

    def _describe_faces(self, rows: Tensor) -> Outputs:
        """Return the fields that the model has."""
        markup, count = self._model.markup, self._pipeline.landmark_count
        # ONNX Runtime's MatMul cannot broadcast over an empty batch, so a row is added for now.
        face_count = rows.count_rows()
        faces = self._pipeline.layout.unpack(op("Pad", rows, [0, 0, 1, 0]))
        landmarks = faces.points[:, :count]
        irises = angles = matrices = gaze = None
        if self._model.pose is not None:
            angles, matrices = estimate_pose(landmarks, self._model.pose)
        if self._pipeline.point_count > count:
            irises = faces.points[:, count:]
        elif markup.irises:
            irises = landmarks[:, list(markup.irises)]
        if irises is not None and matrices is not None:
            gaze = estimate_gaze(landmarks, irises, markup, matrices)
        eye_openness, mouth_openness = compute_openness(landmarks, markup, matrices)
        fields: dict[str, tuple[Tensor | None, list[int]]] = {
            "landmarks": (landmarks, [count, 2]),
            "scores": (faces.score, []),
            "boxes": (faces.box.reshape(-1, 4), [4]),
            "confidence": (faces.confidence, [count]),
            "visible": (faces.visible, [count]),
            "pose": (angles, [3]),
            "pose_matrix": (matrices, [4, 4]),
            "depth": (faces.depth, [count]),
            "irises": (irises, [2, 2]),
            "gaze": (gaze, [2]),
            "eye_openness": (eye_openness, [2]),
            "mouth_openness": (mouth_openness, []),
        }
        return {
            name: (tensor[:face_count], ["faces", *shape])
            for name, (tensor, shape) in fields.items()
            if tensor is not None
        }

    def _describe_basic_fields(self, rows: Tensor) -> Outputs:
        return {
            name: (tensor > 0 if name == "visible" else tensor, shape)
            for name, (tensor, shape) in self._describe_faces(rows).items()
            if name in (*_BASIC_OUTPUTS, "depth")
        }

    def _build_model(
        self,
        trace_graph: Callable[[Inputs], Outputs],
        input_names: tuple[str, ...],
        defaults: dict[str, Any],
        *,
        has_detector: bool = True,
    ) -> onnx.ModelProto:
        pipeline = self._pipeline
        input_types: dict[str, tuple[type, list[Any]]] = {
            "image": (np.uint8, ["height", "width", "channels"]),
            "input_boxes": (np.float32, ["box_count", 4]),
            "last_landmarks": (np.float32, ["faces", pipeline.landmark_count, 2]),
            "state": (np.float32, ["state_size"]),
            **dict.fromkeys(("rotation", "max_faces", "any_rotation", "smooth"), (np.int64, [])),
            **dict.fromkeys(("min_score", "min_face_size", "elapsed_seconds"), (np.float32, [])),
        }
        inputs = {name: Tensor(name, input_types[name][0]) for name in input_names}
        with open_scope() as scope:
            outputs = []
            for name, (tensor, shape) in trace_graph(inputs).items():
                scope.nodes.append(helper.make_node("Identity", [tensor.name], [name]))
                outputs.append(describe_tensor(Tensor(name, tensor.dtype), shape))
            described = [describe_tensor(inputs[name], input_types[name][1]) for name in inputs]
            graph = scope.build_graph(described, outputs)
        graph.initializer.extend(  # an input that has an initializer is optional
            numpy_helper.from_array(np.array(value, inputs[name].dtype), name)
            for name, value in defaults.items()
        )
        networks = [pipeline.fnm.network, pipeline.lam.network]
        if has_detector:
            networks += self._detector.network, pipeline.verifier.network
        opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(FUNCTION_DOMAIN, 1)]
        functions = [network.function for network in dict.fromkeys(networks)]
        return helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, functions=functions
        )
