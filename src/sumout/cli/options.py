"""Arguments and options that several commands take, and the checks on them."""

import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar, cast

import typer
from typer.core import TyperCommand

import sumout
from sumout import DataError, EvidenceError, ModelError
from sumout.cli import paths
from sumout.cli.output import Report
from sumout.cli.remedies import word_for

Keywords = dict[str, Any]
_Model = TypeVar("_Model")
_KEYWORD = inspect.Parameter.KEYWORD_ONLY
_UNROLL = (
    ". Run it on a log with sumout markov filter, smooth or forecast, or make a plain network with: "
    "sumout markov unroll {} --steps 10 -o unrolled.json"
)


class Option:
    """An option that stands for a keyword argument of the library.

    A command's parameter of the type `Annotated[Keywords, Option(...), ...]` gets just those that the user typed. So
    the library's defaults hold for the rest, and so does the schema that a model has stored.
    """

    def __init__(self, keyword: str, kind: Any, *flags: str, convert: Any = None, panel: str = "", **more: Any) -> None:
        option = typer.Option(*flags, rich_help_panel=panel or None, show_default=False, **more)
        self.keyword, self.convert = keyword, convert or (lambda value: value)
        self.parameter = inspect.Parameter(keyword, _KEYWORD, default=None, annotation=Annotated[kind | None, option])


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        word_for(ctx)
        return super().invoke(ctx)


class Commands(typer.Typer):
    """A Typer whose commands may take groups of `Option`. One that returns a `Report` gets the option --json.

    Before a command runs, its `paths` are checked and their wildcards expanded.

    A command's first sentence has at most 45 characters, since Typer's list of commands cuts a longer one short.
    """

    def command(self, *arguments: Any, **settings: Any) -> Callable[[Any], Any]:
        settings.setdefault("cls", _Command)
        register = super().command(*arguments, **settings)
        return lambda function: register(_adapted(function))


def _adapted(command: Callable[..., Report | None]) -> Callable[..., None]:
    own = inspect.signature(command).parameters
    groups = {name: _marks(each) for name, each in own.items() if isinstance(_marks(each)[0], Option)}

    @functools.wraps(command)
    def run(as_json: bool | None = None, **arguments: Any) -> None:
        arguments = paths.checked(arguments, metavars)
        typed = {name: [(option, arguments.pop(option.keyword)) for option in group] for name, group in groups.items()}
        for name, pairs in typed.items():
            arguments[name] = {option.keyword: option.convert(value) for option, value in pairs if value is not None}
        if report := command(**arguments):
            report.print(bool(as_json))
        sys.stdout.flush()  # at exit, a full disk could no longer be reported as a mistake

    parameters = [parameter.replace(kind=_KEYWORD) for name, parameter in own.items() if name not in groups]
    parameters += [_JSON.parameter] if command.__annotations__["return"] in (Report, Report | None) else []
    parameters += [option.parameter for group in groups.values() for option in group]
    metavars = {each.name: getattr(_marks(each)[-1], "metavar", None) for each in parameters}
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _marks(parameter: inspect.Parameter) -> Any:
    return getattr(parameter.annotation, "__metadata__", [None])


class ManyValues(_Command):
    """Lets an option whose metavar ends in "..." take all the words up to the next option, as in `--ham a b c`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        many = [each for each in self.params if (each.metavar or "").endswith("...")]
        flags, spelt, flag = [flag for each in many for flag in each.opts], list[str](), None
        for word in args:
            if flag is None or spelt[-1] != flag:  # or else this word is the first value, whatever it looks like
                if word.startswith("-"):
                    flag = next((flag for flag in flags if flag in (word.partition("=")[0], word[:2])), None)
                elif flag:
                    spelt.append(flag)
            spelt.append(word)
        return super().parse_args(ctx, spelt)


def _kind(text: str) -> tuple[str, object]:
    name, _, kind = text.rpartition("=")
    if not name:
        raise DataError(f"--kind takes COLUMN=KIND, such as Age=continuous or Age=18,65, not {text!r}")
    try:
        return name, [float(cut) for cut in kind.split(",")]
    except ValueError:
        return name, kind.strip().lower()


def _parts(text: str, form: str) -> list[str]:
    """The parts of a text of a form such as OLD=NEW. A backslash makes a colon or an equals sign plain text."""
    pattern = "".join(rf"((?:\\.|[^\\{mark}])*){mark}" for mark in re.findall("[:=]", form)) + "(.*)"
    if not (found := re.fullmatch(pattern, text, re.DOTALL)):
        raise DataError(f"Write {form}, not {text!r}")
    return [re.sub(r"\\([\\:=])", r"\1", part) for part in found.groups()]


def _renamings(texts: list[str]) -> dict[str, str]:
    return dict(_parts(text, "OLD=NEW") for text in texts)


def _recodings(texts: list[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for column, old, new in (_parts(text, "COLUMN:OLD=NEW") for text in texts):
        found.setdefault(column, {})[old] = new
    return found


def output_option(help: str, metavar: str = "FILE") -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=help)


Model = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or an example such as asia or wildcatter.")]
Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA", help="A table (CSV, TSV, Parquet, .xlsx, ARFF, JSON Lines), a folder or glob of them, or -."
    ),
]
Targets = Annotated[
    list[str] | None, typer.Argument(metavar="VAR", help="The variables to ask about; all if none is named.")
]
LooseFindings = Annotated[list[str] | None, typer.Argument(metavar="VAR=VALUE", help="More findings.")]
JsonOutput = Annotated[str | None, output_option("The .json file to save the model in.", "MODEL")]
TableOutput = Annotated[str | None, output_option("A .csv, .parquet or .xlsx file. Without it, CSV is printed.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of the random numbers.")]
FreshSeed = Annotated[int | None, typer.Option(min=0, help="A seed, to draw the same each time.")]
RiskTolerance = Annotated[float | None, typer.Option(help="For exponential utility, in the units of the utilities.")]
Folds = Annotated[int, typer.Option(min=2, help="The number of folds of the cross-validation.")]
_JSON = Option("as_json", bool, "--json", help="Print JSON, for another program.")

_reading = functools.partial(Option, panel="Reading the table")
Reading = Annotated[
    Keywords,
    _reading("separator", str, help="What stands between cells, such as ';', tab, space or none."),
    _reading("decimal", str, help="The decimal mark, '.' or ','."),
    _reading("encoding", str, help="The encoding, where it is not told rightly."),
    _reading("header", bool, "--header/--no-header", help="Whether the first row holds names."),
    _reading("skip", int, help="The number of lines above the table.", min=0),
    _reading("quotes", bool, "--quotes/--no-quotes", help="Whether quotes enclose cells."),
    _reading("keep_empty", bool, "--keep-empty/--no-keep-empty", help="Whether an empty row is a case, all missing."),
    _reading("sheet", str, help="The sheet of a workbook, by name or by number from 1."),
    _reading("missing", list[str], help="A further marker of a missing value. A model keeps these. Repeat for more."),
    _reading("text", list[str], help="A column that is text, though it holds numbers. Repeat for more."),
    _reading("dates", str, help="The order in a date such as 01/02/03: dmy, mdy or ymd."),
    _reading(
        "rename",
        list[str],
        convert=_renamings,
        metavar="OLD=NEW",
        help="A new name for a column, given by its name or by its number from 1. Repeat for more.",
    ),
    _reading(
        "recode",
        list[str],
        convert=_recodings,
        metavar="COLUMN:OLD=NEW",
        help="A value to read in place of another, or nothing for a missing value. Repeat for more.",
    ),
    _reading("faulty_rows", Literal["error", "skip"], help="Stop at a row that cannot be a case, or leave it out."),
    _reading("formulas", Literal["error", "missing"], help="What a formula is that was never worked out."),
    _reading("scheduler", str, metavar="ADDRESS", help="Read the table on the workers of this Dask cluster."),
]

KINDS = Option(
    "kinds",
    list[str],
    "--kind",
    convert=lambda texts: dict(map(_kind, texts)),
    metavar="COLUMN=KIND",
    help="A column's kind: discrete, continuous, log, binned, pooled, date, or cuts as in Age=18,65. Repeat for more.",
)
CASE = Option("case", Literal["merge", "keep"], help="Whether values that differ only in case are one.")
WEIGHTS = Option("weights", str, metavar="COLUMN", help="A column that says how much each row counts.")
_sequences = functools.partial(Option, kind=str, metavar="COLUMN", panel="Reading the sequences")
ID = _sequences("id", help="What tells the sequences of a table apart.")
TIME = _sequences("time", help="What puts the rows of a table in order.")
IGNORE = Option("ignore", list[str], metavar="COLUMN", help="A column to leave out. Repeat for more.")
UNKNOWN = Option(
    "unknown", Literal["error", "skip"], help="Stop at a value that is no state (the default), or take it as missing."
)
ITERATIONS = Option("iterations", int, min=1, help="The most iterations of EM, from each start.")
RESTARTS = Option("restarts", int, min=1, help="The random restarts of EM, where variables or states are hidden.")

_evidence = functools.partial(Option, panel="Evidence")
Intervention = Annotated[
    Keywords,
    _evidence("do", list[str], metavar="VAR=VALUE", help="Intervene: set a variable, as opposed to observing it."),
    _evidence(
        "assume_causal", bool, "--assume-causal", help="With --do, trust the model where the data could not tell."
    ),
]
DECIDE = _evidence(
    "decide", bool, "--decide", help="Let the decisions follow their best policies, which the findings do not change."
)
_GIVEN_HELP = (
    "A finding: A=x, one of A=x,y, the likelihoods A=x:3,y:1, or an interval A=3..5, A=3.. or A=..5. Several may "
    "follow one --given."
)
Evidence = Annotated[
    Intervention,
    _evidence("given", list[str], "--given", "-g", metavar="VAR=VALUE", help=_GIVEN_HELP),
    _evidence("file", str, "--evidence", metavar="FILE", help="A UAI evidence file."),
]

_inference = functools.partial(Option, panel="Inference")
MEMORY = _inference("memory", str, metavar="SIZE", help="The most memory for exact inference, such as 2GiB.")
TOLERANCE = _inference("tolerance", float, help="The greatest standard error of a numerical answer; by default 0.001.")
Inference = Annotated[
    Keywords,
    MEMORY,
    TOLERANCE,
    _inference("samples", int, min=1, help="Answer approximately, from this many samples."),
    _inference("algorithm", str, help="With --samples, the algorithm; see sumout.Sampling."),
]


def method_of(
    network: "sumout.BaseNetwork",
    findings: dict[Any, object],
    seed: int = 0,
    memory: str | None = None,
    tolerance: float | None = None,
    samples: int | None = None,
    **sampling: Any,
) -> "sumout.Method":
    """Exact where the network and the findings allow it, unless the options ask for samples."""
    if samples is not None:
        if memory or tolerance is not None:
            other = "--memory is for exact answers" if memory else "--tolerance is for answers to a stated error"
            raise EvidenceError(f"{other} and --samples for approximate ones; give one of them")
        return sumout.Sampling(n=samples, seed=seed, **sampling)
    if sampling:
        raise EvidenceError("--algorithm is for sampling; add --samples 100000")
    intervals = (name for name, value in findings.items() if isinstance(value, sumout.Between))
    if network.is_exact and all(network[name].is_discrete for name in intervals):
        return sumout.Exact(memory)
    if memory:
        raise EvidenceError("--memory is for exact answers, and this question is answered numerically; leave it out")
    return sumout.Numerical(seed=seed) if tolerance is None else sumout.Numerical(tolerance, seed=seed)


def number(text: str, what: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise EvidenceError(f"{what} must be a number such as 0.5, not {text!r}") from None


def required(model: object, path: str, kind: Callable[..., _Model], what: str) -> _Model:
    """The model from a file, if it is of the kind that the command needs."""
    if not isinstance(model, cast(type, kind)):
        is_list = isinstance(model, sumout.Graph) and path.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
        found = "is a table, or a list of edges" if is_list else f"holds a {type(model).__name__}"
        advice = _UNROLL.format(path) * is_dynamic(model)
        raise ModelError(f"{path} {found}, and this command needs {what}{advice}")
    return cast(_Model, model)


def is_dynamic(model: object) -> bool:
    """Whether it is a `DynamicNetwork`, told without importing that class."""
    return hasattr(model, "time_until")


def load_network(path: str) -> "sumout.BaseNetwork":
    return required(sumout.load(path), path, sumout.BaseNetwork, "a network")


def is_json(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(".json")


def require_json(output: str | None, what: str) -> None:
    """Refuse, before any work is done, to save `what` in another format."""
    if output and not is_json(output):
        raise ModelError(f"{what} is saved as JSON, so its name must end in .json, unlike {output}")
