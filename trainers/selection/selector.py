"""What the selectors have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

Mask = NDArray[np.bool_]


class Selector(SelectorMixin, BaseEstimator):
    """A transformer that learns from classes, and keeps the features marked in `support_`."""

    classes_: NDArray[Any]
    support_: Mask

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
