"""The fields that both classifiers have. A file holds the settings and the counts, from which the rest follows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sumout.arrays import Floats
from sumout.classify.base import Classifier
from sumout.classify.fitted import Calibration, ClassStatistics
from sumout.data.schema import Schema
from sumout.errors import DataError, FormatError, Message, TooLarge
from sumout.formats.codecs.codec import Codec
from sumout.formats.codecs.schema import encode_schema, read_schema
from sumout.formats.fields import (
    ANY,
    FLAG,
    LABEL,
    LABELS,
    NUMBER,
    NUMBERS,
    OBJECT,
    OBJECTS,
    Field,
    FieldTypes,
    list_of,
    number,
    one_of,
    optional,
)

_TOTALS = list_of(number(ge=0, lt=1e200))
COUNTS = list_of(_TOTALS)

_COMMON = {
    "settings": OBJECT,
    "target": optional(LABEL),
    "classes": LABELS,
    "class_type": optional(one_of("float")),
    "totals": _TOTALS,
    "rows": optional(number(gt=0, lt=1e200)),
    "row_weight": optional(number(gt=0, le=1)),
    "calibration": optional(OBJECT),
    "schema": optional(OBJECT),
}
_CALIBRATION = FieldTypes(slope=number(gt=0, lt=1000), biases=NUMBERS, rows=NUMBER, final=optional(FLAG))
_MAPPING = FieldTypes(entries=OBJECTS)
_ENTRY = FieldTypes(**{"for": LABEL, "value": ANY})
_Reader = Callable[[Field, Floats], ClassStatistics]


def classifier_codec(kind: type[Classifier], types: FieldTypes, write: Callable[[Any], Any], read: _Reader) -> Codec:
    """The statistics have fields of these `types`, which `write` gives and `read` takes with the classes' totals."""
    return Codec(kind, FieldTypes(**_COMMON, **types.fields), partial(_encode, write), partial(_decode, kind, read))


def _encode(write: Callable[[Any], Any], classifier: Classifier) -> dict[str, object]:
    if not hasattr(classifier, "fitted_"):
        raise FormatError(f"This {type(classifier).__name__} is not fitted yet, so there is nothing to save")
    fitted = classifier.fitted_
    return {
        "settings": {name: _written(value) for name, value in fitted.settings.items() if value is not None},
        "target": fitted.target,
        "classes": fitted.classes.values,
        "class_type": fitted.class_type,
        "totals": fitted.statistics.totals,
        "rows": None if fitted.rows == fitted.statistics.totals.sum() else fitted.rows,
        "row_weight": None if fitted.row_weight == 1 else fitted.row_weight,
        "calibration": fitted.calibration and {k: v for k, v in fitted.calibration._asdict().items() if v is not False},
        "schema": None if fitted.reading == Schema().told(fitted.settings) else encode_schema(fitted.reading),
        **write(fitted.statistics),
    }


def _decode(kind: type[Classifier], read: _Reader, field: Field) -> Classifier:
    statistics = read(field, field.at("totals").array(len(field["classes"])))
    settings = field.at("settings").checked(FieldTypes(**dict.fromkeys(kind.defaults(), optional(ANY))))
    classifier = kind(**{name: _setting(settings.at(name)) for name in kind.defaults() if settings[name] is not None})
    calibration = None
    if stored := field.get("calibration", _CALIBRATION):
        biases = stored.at("biases").array(len(statistics.totals))
        calibration = Calibration(stored["slope"], biases, stored["rows"], bool(stored["final"]))
    try:
        reading = Schema().told(classifier.get_params()) if field["schema"] is None else read_schema(field)
        fitted = classifier.assembled(reading, field["target"], field["classes"], statistics)
    except (DataError, TooLarge) as error:
        raise field.invalid(Message(error)) from None
    fitted = fitted._replace(
        rows=field["rows"] or float(statistics.totals.sum()), row_weight=field["row_weight"] or 1.0
    )
    return classifier.adopt(fitted._replace(calibration=calibration, class_type=field["class_type"]))


def _written(value: object) -> object:
    """The keys of a JSON object are text, and ours are labels."""
    return {"entries": [{"for": k, "value": v} for k, v in value.items()]} if isinstance(value, Mapping) else value


def _setting(field: Field) -> Any:
    if not isinstance(field.value, dict):
        return field.value
    return {entry["for"]: entry["value"] for entry in field.checked(_MAPPING).at("entries").items(_ENTRY)}
