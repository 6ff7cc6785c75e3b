from dataclasses import replace

import pytest

from training.checkpoint import MODELS, read_metadata
from training.datasets.labels import DataError
from training.recipe import RECIPES, read_recipe

RELEASED_TABLES = [
    *(f"{name}/fnm" for name in ("default", "labeller", "paper", "ablations/base")),
    *(f"{name}/lam" for name in ("default", "labeller", "paper", "ablations/base", "hourglass")),
    *(f"{name}/lam" for name in ("resnet", "sdm", "lbf", "teacher", "wide-student", "fine-tune")),
    "detector/detector",
]


@pytest.fixture
def read_table(tmp_path):
    def read(text):
        (path := tmp_path / "mine.toml").write_text(f"[lam]\n{text}")
        return read_recipe(str(path))[1]["lam"]

    return read


def test_extends_merges_nested_tables_and_drops_later_stages(read_table):
    actual = read_table(
        'extends = "default/lam"\nsteps = 7\nloss.gaps = 0.5\naugmentation.blur = 1\n'
        "network.size = 64"
    )
    base = read_recipe("default")[1]["lam"]
    assert base.fine_tune
    assert actual == replace(
        base,
        steps=7,
        loss=replace(base.loss, gaps=0.5),
        augmentation=replace(base.augmentation, blur=1),
        network=base.network | {"size": 64},
        fine_tune=[],
    )


@pytest.mark.parametrize("table", RELEASED_TABLES)
def test_extends_released_table_needs_only_own_sources(read_table, table):
    config = read_table(f'extends = "{table}"\nsources = {{ mine = 1 }}')
    assert (config.sources, config.textures, config.placed_by) == ({"mine": 1}, None, None)


def test_fine_tune_stage_inherits_from_previous_stage(read_table):
    config = read_table(
        'extends = "paper/lam"\nstart_from = "paper/lam"\n'
        "[[lam.fine_tune]]\nrate = 0.5\nloss.gaps = 2\n[[lam.fine_tune]]\nsteps = 3"
    )
    last = config.fine_tune[1]
    assert (last.steps, last.rate, last.loss.gaps, last.loss.contour) == (3, 0.5, 2, 0.8)
    assert last.start_from is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dekay = 1", "dekay"),
        ("augmentation.blurr = 1", "blurr"),
        ("occlusion = 20", r"`occlusion` must be a number in \[0, 1\], got 20"),
        ("steps = 0", "`steps`"),
        ("jitter = []", "`jitter`"),
        ("sources = {}", "`sources`"),
        ("network.scored = true", "`loss.score`"),
        ("jitter = [{ on_fnm = true, degrees = 0, scale = 0, shift = 0 }]", "`placed_by`"),
        ("[[lam.fine_tune]]\nnetwork.size = 8", "cannot set"),
    ],
)
def test_read_recipe_names_invalid_key(read_table, text, message):
    with pytest.raises(DataError, match=message):
        read_table(f'extends = "paper/lam"\n{text}')


def test_extends_rejects_unknown_table(read_table):
    with pytest.raises(DataError, match="no table 'lamb'"):
        read_table('extends = "paper/lamb"')


def test_bundled_recipes_parse():
    paths = [*RECIPES.glob("*.toml"), *RECIPES.glob("ablations/*.toml")]
    assert all(read_recipe(str(path))[1] for path in paths)


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(MODELS.glob("*/*.safetensors")) if path.parent.name != "mesh"],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_shipped_checkpoint_matches_last_stage_of_recipe(path):
    config = read_recipe(path.parent.name)[1][path.stem]
    expected = [config, *config.fine_tune][-1]
    metadata = read_metadata(path)
    stage = metadata["stage"]
    assert stage["network"] == expected.network
    assert metadata["report"]["steps"] == expected.steps
    assert (stage["batch"], stage["rate"]) == (expected.batch, expected.rate)
    assert stage.get("face_size", 0) == pytest.approx(expected.face_size)
