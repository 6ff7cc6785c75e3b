"""Collects the terms of all that a network derives from, and enforces `commercial = true`."""

from facealign_sdk.model.terms import Terms, merge_terms
from training.checkpoint import read_terms
from training.config import RunOptions, TrainingConfig
from training.datasets.labels import DataError
from training.datasets.sources import get_source_terms
from training.datasets.terms import read_declared_terms
from training.recipe import resolve_checkpoint_path


def collect_terms(config: TrainingConfig, options: RunOptions) -> Terms:
    """Return the terms of one stage's data, textures, pretrained backbone and `placed_by`.

    The mean shape comes from `sources`. Labels bring the terms of their teacher or miner.
    """
    sources = [*config.sources, *filter(None, [config.textures])]
    records = [get_source_terms(source, options.data_root) for source in sources]
    if backbone := config.network.get("backbone"):
        records.append(read_declared_terms(backbone, options.data_root))
    if config.placed_by:
        path = resolve_checkpoint_path(config.placed_by, options.models_directory)
        records.append(read_terms(path))
    return merge_terms(*records)


def check_commercial_use(terms: Terms) -> None:
    """Raise `DataError` if any of `terms` does not allow commercial use."""
    if refused := [f"{entry.name} ({entry.license})" for entry in terms if not entry.commercial]:
        raise DataError(
            f"the recipe has `commercial = true`, but the model would derive from"
            f" {'; '.join(refused)}. docs/custom-data.md says how to declare terms"
        )
