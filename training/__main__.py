"""`python -m training RECIPE --data ROOT`: train the networks of one recipe."""

import argparse

from training.arguments import add_run_arguments, configure_run, exit_on_data_error
from training.engine.trainer import train_recipe


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description="Train one model.")
    parser.add_argument("recipe", help="a name in training/recipes, or a .toml file")
    parser.add_argument("--only", metavar="NETWORK", help="train only this table of the recipe")
    parser.add_argument("--seed", type=int, help="overrides the recipe's seed")
    add_run_arguments(parser)
    arguments = parser.parse_args()
    options = configure_run(parser, arguments)
    with exit_on_data_error():
        train_recipe(arguments.recipe, options, arguments.runs, arguments.only, arguments.seed)


if __name__ == "__main__":
    main()
