"""A recipe is a choice of stages. Any of them can be frozen and served."""

from trainers.recipes import default, mssa_pnn, papers, pca
from trainers.recipes.recipe import Recipe

RECIPES: dict[str, Recipe] = {
    "default": default.fit,
    "pca": pca.fit,
    "svm": papers.fit_svm,
    "pca-svm": papers.fit_pca_svm,
    "svm-rfe": papers.fit_svm_rfe,
    "mssa-pnn": mssa_pnn.fit,
    "iwlspc": papers.fit_iwlspc,
}
