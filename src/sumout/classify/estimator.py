"""scikit-learn's conventions for an estimator, kept without importing it unless metadata is routed."""

import copy
import inspect
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any, Self

import numpy as np

from sumout.data.inputs import ArrayTable, as_array, is_array
from sumout.errors import DataError, ModelError, listing
from sumout.labels import Label

_METADATA = {"fit": ["sample_weight"], "partial_fit": ["classes", "sample_weight"], "score": ["sample_weight"]}


class Estimator:
    """The constructor stores its arguments unchanged, and fitting checks them."""

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each setting's default.

        :meta private:
        """
        return {name: parameter.default for name, parameter in inspect.signature(cls).parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the settings.

        Args:
            deep: scikit-learn passes it. No setting is itself an estimator, so it changes nothing.

        Returns:
            The arguments of the constructor, by name.

        Example:
            >>> sumout.NaiveBayes(select=3).get_params()["select"]
            3
        """
        return {name: getattr(self, name) for name in self.defaults()}

    def set_params(self, **settings: Any) -> Self:
        """Change settings, for the next fit.

        Args:
            **settings: Arguments of the constructor.

        Returns:
            This classifier.

        Example:
            >>> sumout.NaiveBayes().set_params(smoothing=0.5)
            NaiveBayes(smoothing=0.5)
        """
        if strange := settings.keys() - self.defaults():
            raise ModelError(f"{listing(strange)} is no setting here; the settings are {listing(self.defaults())}")
        vars(self).update(settings)
        return self

    def set_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn is to route to `fit`, under ``enable_metadata_routing=True``.

        Args:
            **requests: For `sample_weight`: True to take it, False to do without, None to refuse it, or
                the name under which it is passed.

        Returns:
            This classifier.

        Example:
            >>> sumout.NaiveBayes().set_fit_request(sample_weight=True)
            NaiveBayes()
        """
        return self._request("fit", requests)

    def set_partial_fit_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn is to route to `partial_fit`, under ``enable_metadata_routing=True``.

        Args:
            **requests: For `sample_weight` or `classes`: True to take it, False to do without, None to refuse it, or
                the name under which it is passed.

        Returns:
            This classifier.

        Example:
            >>> sumout.NaiveBayes().set_partial_fit_request(sample_weight=True)
            NaiveBayes()
        """
        return self._request("partial_fit", requests)

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Say which metadata scikit-learn is to route to `score`, under ``enable_metadata_routing=True``.

        Args:
            **requests: For `sample_weight`: True to take it, False to do without, None to refuse it, or
                the name under which it is passed.

        Returns:
            This classifier.

        Example:
            >>> sumout.NaiveBayes().set_score_request(sample_weight=True)
            NaiveBayes()
        """
        return self._request("score", requests)

    def get_metadata_routing(self) -> Any:
        """The requests, as scikit-learn's `MetadataRequest`.

        :meta private:
        """
        if hasattr(self, "_metadata_request"):  # `clone` copies the attribute of this name
            return copy.deepcopy(self._metadata_request)
        routing = import_module("sklearn.utils.metadata_routing").MetadataRequest(owner=type(self).__name__)
        for method, names in _METADATA.items():
            for name in names:
                getattr(routing, method).add_request(param=name, alias=None)
        return routing

    def _request(self, method: str, requests: dict[str, bool | str | None]) -> Self:
        if strange := requests.keys() - _METADATA[method]:
            raise ModelError(f"{method} takes no metadata {listing(strange)}; it takes {listing(_METADATA[method])}")
        routing = self.get_metadata_routing()
        for name, alias in requests.items():
            getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = routing
        return self

    def _require_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise also(ModelError, "NotFittedError")(f"This {type(self).__name__} is not fitted yet; call fit first")

    def _set_columns(self, columns: Collection[Label]) -> None:
        """Remember those of X, under scikit-learn's names too."""
        vars(self).update(columns_=tuple(columns), n_features_in_=len(columns))
        vars(self).pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns):
            vars(self)["feature_names_in_"] = np.array(list(columns), object)

    def __repr__(self) -> str:
        given = ((name, repr(getattr(self, name)), repr(usual)) for name, usual in self.defaults().items())
        return f"{type(self).__name__}({', '.join(f'{name}={text}' for name, text, usual in given if text != usual)})"

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it has been imported."""
        utils = sys.modules["sklearn.utils"]
        inputs = utils.InputTags(allow_nan=True, categorical=False, string=True)
        return utils.Tags(
            "classifier", utils.TargetTags(True), classifier_tags=utils.ClassifierTags(), input_tags=inputs
        )


def named_rows(X: Any, estimator: str, columns: Sequence[Label] | None) -> object:
    """An array as a table with the columns of training, if any. The errors use the words that scikit-learn seeks."""
    if not is_array(X := list(X) if isinstance(X, Iterator) else X):
        return X
    if (matrix := as_array(X)).ndim != 2:
        raise DataError(
            f"X needs rows of equal length, and has the shape {matrix.shape}. Reshape your data, as [row] for one "
            "row or [[value], ...] for one column"
        )
    if not (width := matrix.shape[1]):
        raise DataError(f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    if columns is not None and width != len(columns):
        raise DataError(f"X has {width} features, but {estimator} is expecting {len(columns)} features as input")
    return ArrayTable(matrix, columns)


def also(ours: Any, theirs: str) -> Any:
    """Our class of error or warning which, where scikit-learn is in use, is also the one that it knows."""
    exceptions = sys.modules.get("sklearn.exceptions")
    return _both(ours, getattr(exceptions, theirs)) if exceptions else ours


@cache
def _both(ours: type[Any], theirs: type[Any]) -> type[Any]:
    return type(theirs.__name__, (ours, theirs), {"__reduce__": lambda self: (ours, self.args, vars(self))})
