"""`sumout markov fit` and `learn`: a model from sequences."""

from functools import partial
from typing import Annotated, Any

import typer

import sumout
from sumout import DataError, ModelError
from sumout.cli import options
from sumout.cli import output as out
from sumout.cli.commands.learning import HIDDEN, LOGISTIC, NUMERIC, PRIOR, Search, structure_in
from sumout.cli.commands.markov.arguments import Files, LabelledReading, LogReading, log_in, log_options, refuse
from sumout.cli.commands.markov.description import described
from sumout.cli.options import CASE, ITERATIONS, KINDS, RESTARTS, Keywords, Option
from sumout.cli.output import print_lines, quoted

app = options.Commands()

_KINDS = {
    "chain": ("MarkovChain", {"order", "max_order", "smoothing", "alpha", "criterion", "gaps"}),
    "tree": ("ContextTree", {"max_order", "gaps"}),
    "classes": ("ClassChain", {"order", "classes", "gaps"}),
    "hidden": ("HiddenMarkov", {"states", "max_states", "emissions", "restarts", "iterations", "gaps"}),
    "gaussian": ("GaussianChain", {"order", "max_order"}),
    "dynamic": (
        "DynamicNetwork",
        {"hidden", "static", "logistic", "numeric", "kinds", "prior", "restarts", "iterations"},
    ),
    "classifier": ("ChainClassifier", {"order", "smoothing", "alpha", "gaps"}),
}
"""Each kind of model, with the options that its `fit` takes."""
_KIND_HELP = f"One of {', '.join(_KINDS)}. By default, what the rest implies."
_number_or_auto = partial(Option, kind=str, convert=lambda text: int(text) if text.isdecimal() else text, metavar="N")


def _emission_kinds(texts: list[str]) -> Any:
    """One kind for all columns, or a kind for each of some."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    if not all("=" in text for text in texts):
        raise ModelError("--emissions takes one kind, or COLUMN=KIND for each of some columns")
    return dict(text.rsplit("=", 1) for text in texts)


Settings = Annotated[
    Keywords,
    _number_or_auto("order", help="The Markov order: how many steps are remembered, or 'auto'."),
    Option("max_order", int, min=0, help="The highest order, for a context tree or for --order auto."),
    Option("criterion", str, help="For --order auto: held-out or bic."),
    Option("smoothing", str, help="The smoothing of the counts: kneser-ney, plain-kneser-ney, additive or none."),
    Option("alpha", float, help="The pseudo-count of additive smoothing."),
    Option("gaps", list[str], "--gap", help="A symbol that marks a missing step. Repeat for more."),
    Option("classes", int, min=1, help="The number of classes of words."),
    _number_or_auto("states", help="The number of hidden states, or 'auto', for a hidden Markov model."),
    Option("max_states", int, min=1, help="The most hidden states that --states auto tries."),
    Option(
        "emissions",
        list[str],
        convert=_emission_kinds,
        metavar="KIND",
        help="What hidden states emit: categorical, poisson, gaussian or diagonal. Or COLUMN=KIND, repeated.",
    ),
    RESTARTS,
    ITERATIONS,
]
_STATIC = Option("static", list[str], metavar="COLUMN", help="A variable with one value for a whole sequence.")
_STRUCTURE_HELP = "For a dynamic network: a model file, a graph file, or text such as 'A[t-1] -> A, A -> B'."


@app.command()
def fit(
    files: Files,
    settings: Annotated[Settings, HIDDEN, _STATIC, LOGISTIC, NUMERIC, KINDS, PRIOR],
    reading: LabelledReading,
    output: options.JsonOutput = None,
    model: Annotated[str | None, typer.Option(metavar="KIND", help=_KIND_HELP)] = None,
    structure: Annotated[str | None, typer.Option("--structure", metavar="STRUCTURE", help=_STRUCTURE_HELP)] = None,
    seed: options.Seed = 0,
) -> None:
    """Fit a model to the sequences in files. A classifier takes each file as a class, unless there is a --label."""
    if model not in (None, *_KINDS):
        raise ModelError(f"--model must be one of {quoted(_KINDS)}, not {model!r}")
    if structure is None and model != "dynamic":
        return _fit_sequences(files, settings, reading, output, model, seed)
    if structure is None:
        raise ModelError("Give the arcs of a dynamic network with --structure, or find them with: sumout markov learn")
    refuse(["structure"] * (model not in (None, "dynamic")), f"--model {model}")
    refuse(settings.keys() - _KINDS["dynamic"][1], "a dynamic network")
    settings |= {"case": reading.pop("case")} if "case" in reading else {}
    make = partial(sumout.DynamicNetwork.fit, structure_in(structure))
    _fit_dynamic(make, files, output, seed=seed, **settings, **log_options(reading))


def _fit_sequences(
    files: list[str], settings: Keywords, reading: Keywords, output: str | None, model: str | None, seed: int
) -> None:
    options.require_json(output, "A model of sequences")
    for_networks = {"ignore", "unknown", "skipped_times", *_KINDS["dynamic"][1]} - _KINDS["hidden"][1]
    refuse(for_networks & {*reading, *settings}, "a model without --structure")
    if model == "hidden" and "states" not in settings:
        raise ModelError("Give the number of hidden states with --states")
    if model == "gaussian" or settings.get("emissions") in ("gaussian", "diagonal", "poisson"):
        reading.setdefault("unit", "numbers")
    if isinstance(settings.get("emissions"), dict):
        reading.setdefault("unit", "records")
    if "states" in settings and model in (None, "hidden"):
        reading["like"] = sumout.HiddenMarkov
    if model == "classifier":
        reading.setdefault("label", "")
    symbolic = model not in (None, "hidden", "gaussian") or settings.keys() & {"smoothing", "alpha", "gaps", "classes"}
    sequences, label = _training_sequences(files, reading, bool(symbolic)), reading.get("label")
    numbers = sequences.recipe.unit == "numbers"
    hints = {"hidden": "states" in settings, "classes": "classes" in settings, "classifier": label, "gaussian": numbers}
    name, allowed = _KINDS[kind := model or next(filter(hints.get, hints), "chain")]
    if numbers and (kind not in ("hidden", "gaussian") or settings.get("emissions") == "categorical"):
        raise DataError("These are measurements, and not symbols; fit them with --model gaussian or with --states")
    if sequences.recipe.unit == "records" and kind != "hidden":
        raise DataError("These columns are of several kinds; fit them with --states, or choose one with --column")
    refuse([*(settings.keys() - allowed), *["label"] * (bool(label) and kind != "classifier")], f"--model {kind}")
    if "gaps" in settings:
        spelt = {str(symbol): symbol for symbol in set().union(*sequences)}  # a typed gap may be a number
        settings["gaps"] = [spelt.get(text, text) for text in settings["gaps"]]
    if kind == "classifier":
        settings["labels"] = sequences.labels if label or len(files) > 1 else sequences.names
    with out.progress_bar() as progress:
        settings |= {"seed": seed, "progress": partial(progress, "Fitting")} if kind == "hidden" else {}
        fitted = getattr(sumout, name).fit(sequences, **settings)
    if output:
        sumout.save(fitted, output)
    print(f"Fitted to {sum(map(len, sequences)):,} {sequences.recipe.unit} in {len(sequences):,} sequence(s)\n")
    print_lines(described(fitted).lines)


@app.command()
def learn(
    files: Files,
    settings: Annotated[
        Search,
        Option("max_lag", int, min=1, help="How many steps back an arc may reach; by default 1."),
        _STATIC,
        NUMERIC,
        KINDS,
        CASE,
        PRIOR,
    ],
    reading: LogReading,
    output: Annotated[
        str | None, options.output_option("The model file. Only .json keeps everything.", "MODEL")
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Learn a dynamic network from a log. Its arcs within and between steps are found, and its parameters."""
    refuse(reading.keys() & {"unknown"} | settings.keys() & {"tiers"}, "learning a dynamic network")
    _fit_dynamic(sumout.DynamicNetwork.learn, files, output, seed=seed, **settings, **reading)


def _fit_dynamic(make: Any, files: list[str], output: str | None, **settings: Any) -> None:
    with out.progress_bar() as progress:
        fitted = make(log_in(files), progress=progress, **settings)
    if output:
        sumout.save(fitted, output)
    print(f"Fitted to {fitted.provenance.rows:,.0f} steps\n")
    print_lines(described(fitted).lines)


def _training_sequences(files: list[str], reading: Keywords, symbolic: bool) -> "sumout.Sequences":
    """For a model that is `symbolic`, whole numbers are events even where they look like amounts."""
    with sumout.collect_notices() as heard:
        found = sumout.read_sequences(files, **reading)
    if symbolic and found.recipe.unit == "numbers" and not any((each % 1 > 0).any(axis=None) for each in found):
        reading.setdefault("unit", "events")
        return sumout.read_sequences(files, **reading)
    for message in heard:
        out.note(message)
    return found
