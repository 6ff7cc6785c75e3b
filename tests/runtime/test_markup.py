import pickle
from collections import Counter
from itertools import pairwise

import pytest

from facealign_sdk.markup import IBUG68, MESH478, Markup, parse_markup


def count_mesh_edges():
    return Counter(
        frozenset(edge) for a, b, c in MESH478.triangles for edge in ((a, b), (b, c), (c, a))
    )


def test_mesh_boundary_is_oval_eyes_and_mouth():
    boundary = {edge for edge, count in count_mesh_edges().items() if count == 1}
    contours = [
        MESH478.regions[name] for name in ("face_oval", "right_eye", "left_eye", "inner_lips")
    ]
    assert boundary == {frozenset(edge) for c in contours for edge in pairwise(c + c[:1])}


def test_mesh_curves_follow_edges():
    edges = count_mesh_edges()
    assert all(frozenset(edge) in edges for curve in MESH478.curves for edge in pairwise(curve))


def test_mesh_mirror_preserves_edges():
    edges = count_mesh_edges()
    mirrored = {frozenset(MESH478.mirror[index] for index in edge) for edge in edges}
    assert len(mirrored - edges.keys()) <= 6  # a few quads are split along different diagonals


def test_mesh_ibug68_view_commutes_with_mirror():
    view = MESH478.ibug68
    assert [MESH478.mirror[index] for index in view] == [view[index] for index in IBUG68.mirror]
    assert len(set(view)) == 68


@pytest.mark.parametrize("markup", [IBUG68, MESH478, Markup((1, 0), triangles=((0, 1, 0),))])
def test_markup_round_trips(markup):
    assert parse_markup(markup.serialize()) == markup
    assert parse_markup(markup.to_dict()) == markup
    assert pickle.loads(pickle.dumps(markup)) == markup


def test_markup_serializes_mesh_by_name():
    assert MESH478.serialize() == "mediapipe478"
    assert len(pickle.dumps(MESH478)) < 100


def test_parse_markup_rejects_unknown_name():
    with pytest.raises(ValueError, match="unknown markup 'mesh': choose from ibug68, mediapipe478"):
        parse_markup("mesh")
