"""A recipe is a choice of stages. Any of them can be frozen and served."""

from trainers.recipes import default, pca
from trainers.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    "default": default.fit,
    "pca": pca.fit,
}
