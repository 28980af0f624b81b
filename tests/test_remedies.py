"""Remedies are data: each names a real option, mends what it is offered for, and is worded by each interface."""

import ast
import inspect
import json
import pickle
import re
import shlex
import warnings
from pathlib import Path

import pandas as pd
import pytest
import typer

import sumout
from sumout import DataError, FormatError, Message, Notice, Remedy, SumoutError
from sumout import remedies as shared
from sumout.cli import remedies as shell
from sumout.cli.app import build
from sumout.data.source import DataOptions
from sumout.distributions.categorical import UnknownState
from sumout.errors import notice, prefixed
from sumout.formats.source import MissingFile
from sumout.sequence.dynamic.logs import LogOptions

ROOT = Path(sumout.__file__).parent
LIBRARY = {
    str(path.relative_to(ROOT)): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(ROOT.rglob("*.py"))
    if not {"cli", "web"} & set(path.relative_to(ROOT).parts)
}
KEYWORD_OR_FLAG = re.compile(r"(?<![\w'\\:<])[a-z_]{2,}=|(?<![\w<!-])--[a-z]|\w\(\)")
CHOICE = Remedy("pick one", "sheet", choices=("a b", "c"))


def texts(tree):
    """The strings that are no docstrings."""
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and id(node) not in docstrings)
    return [node.value for node in constants if isinstance(node.value, str)]


def calls(name):
    for file, tree in LIBRARY.items():
        yield from ((file, node) for node in ast.walk(tree) if getattr(getattr(node, "func", 0), "id", "") == name)


def test_the_library_names_no_flag():
    flagged = [(file, t) for file, tree in LIBRARY.items() for t in texts(tree) if re.search(r"[ (]--[a-z]", t)]
    assert flagged == []


def test_a_purpose_and_its_problem_name_no_keyword():
    firsts = [(file, call.args[0]) for name in ("Remedy", "Message") for file, call in calls(name) if call.args]
    assert len(firsts) > 100
    assert [(file, text) for file, first in firsts for text in texts(first) if KEYWORD_OR_FLAG.search(text)] == []


def test_each_option_is_a_public_keyword_or_function():
    public = [getattr(sumout, name) for name in sumout.__all__]
    members = [member for each in public if inspect.isclass(each) for member in inspect.getmembers(each)]
    functions = filter(inspect.isfunction, [*public, *(getattr(each, "__func__", each) for _, each in members)])
    keywords = {name for each in functions for name in inspect.signature(each).parameters}
    keywords |= {*DataOptions.__annotations__, *LogOptions.__annotations__, *re.findall(r"`(\w+)", sumout.draw.__doc__)}
    callables = {*sumout.__all__, *dict(members), *dir(pd.DataFrame), "compute"}
    for file, call in calls("Remedy"):
        if isinstance(option := call.args[1], ast.Constant):
            is_spelt = any(each.arg == "python" for each in call.keywords)
            assert option.value in (keywords | callables if is_spelt else keywords), file


def test_a_message_keeps_its_parts_wherever_it_goes():
    message = Message("Two sheets", "Did you mean 'c'?", Message("Look again.", CHOICE))
    assert message == "Two sheets. Did you mean 'c'? Look again. To pick one, give sheet=, such as 'a b'"
    with warnings.catch_warnings(record=True, action="always") as caught:
        notice(message)
    with sumout.collect_notices() as heard:
        notice(message)
    for before, carrier in [
        ("", DataError(message)),
        ("", caught[0].message),
        ("", heard[0]),
        ("net.bif, line 2: ", FormatError(message, "net.bif", 2)),
        ("In x: ", prefixed("In x: ", DataError(message))),
    ]:
        for each in (carrier, pickle.loads(pickle.dumps(carrier))):
            assert (each.problem, each.remedies) == (before + message.problem, (CHOICE,))
    assert (DataError("Plain").problem, Notice("Plain").remedies) == ("Plain", ())


@pytest.mark.parametrize("kind", [Notice, DataError, FormatError, MissingFile, UnknownState, sumout.NotIdentifiable])
def test_the_text_of_an_error_is_a_plain_string_that_any_serialiser_takes(kind):
    error = kind(message := Message("Two sheets", CHOICE))
    for each in (error, pickle.loads(pickle.dumps(error)), pickle.loads(pickle.dumps(kind(Message(error))))):
        texts = [str(each), f"{each}", each.args[0], each.problem, getattr(each, "message", "")]
        assert {type(text) for text in [*texts, str(message), f"{message}"]} == {str}
        assert (str(each), each.remedies) == (message, (CHOICE,))


def rows(header, *lines):
    return "\n".join([header, *lines * 3, ""])


NUMBERS = [f"{n}.5,{'xy'[n % 2]}" for n in range(30)]
WET = sumout.Network(
    [
        sumout.Discrete("Rain", {"no": 0.5, "a:b=c": 0.5}),
        sumout.Discrete("Wet", {"no": {"no": 0.9, "yes": 0.1}, "a:b=c": {"no": 0.2, "yes": 0.8}}, parents=["Rain"]),
    ]
)
GRAPH = "a -> b"
QUESTIONS = {
    "sheets": (GRAPH, None, ["sheet"]),
    "missing word": (GRAPH, rows("a,b", "NA,x", "u,y"), ["missing", "recode", "missing"]),
    "letter case": (GRAPH, rows("a,b", "Male,x", "male,y", "female,y"), ["case", "case"]),
    "decimal mark": (GRAPH, rows("a,b", '"6,096",x', '"1,200",y'), ["decimal", "decimal"]),
    "stray word": (GRAPH, "\n".join(["a,b", *NUMBERS, "it's $off,x"]), ["missing", "recode", "text"]),
    "numbers for names": (None, rows("1,x", "2,y", "1,x"), ["header", "header"]),
    "repeated name": (None, rows("p,p", "u,y", "v,x"), ["header", "rename"]),
    "title or name": (None, rows("city\nOslo, E", "Bern, S", "Rome, N"), ["skip", "header", "separator"]),
    "stray quote": (GRAPH, rows("a,b", '"u"v,x', "w,y"), ["quotes"]),
    "joined files": (None, rows("a,b", "u,x", "v,y") * 2, ["faulty_rows", "header", "header"]),
    "no state": (WET, rows("Rain,Wet", "no,no", "<=5:1,yes"), ["unknown", "recode"]),
    "no column": ("H -> a, H -> b", rows("a,b", "u,x", "v,y"), ["hidden"]),
    "no column for a node": (WET, rows("Rain", "no", "a:b=c"), ["hidden"]),
}


@pytest.fixture(params=QUESTIONS)
def question(request, tmp_path, monkeypatch):
    """A structure or None, the file of a table that raises a question, and the options that answer it."""
    monkeypatch.chdir(tmp_path)
    structure, content, options = QUESTIONS[request.param]
    if content:
        Path(path := "rows.csv").write_text(content)
    else:
        with pd.ExcelWriter(path := "rows.xlsx") as book:
            for name in ("this year", "last"):
                pd.DataFrame({"a": ["u", "v"] * 3, "b": ["x", "y"] * 3}).to_excel(book, sheet_name=name, index=False)
    return structure, path, options


def model_of(structure, path, **options):
    if structure is None:
        return sumout.learn(path, max_parents=0, **options)
    return sumout.fit(sumout.parse_graph(structure) if isinstance(structure, str) else structure, path, **options)


@pytest.mark.filterwarnings("ignore::sumout.Notice")
def test_each_remedy_mends_its_error_in_python_and_in_the_shell_alike(question, run):
    structure, path, options = question
    with pytest.raises(SumoutError) as raised:
        model_of(structure, path)
    error = pickle.loads(pickle.dumps(raised.value))
    assert [remedy.option for remedy in error.remedies] == options
    assert not KEYWORD_OR_FLAG.search(error.problem)

    sumout.save(WET, "wet.json")
    command = ["fit", "wet.json" if structure is WET else structure] if structure else ["learn", "--max-parents", 0]
    command += [path, "-o", "model.json"]
    first, *advice = run(*command).err.strip().split(". To ")
    assert first == f"error: {error.problem}"
    for remedy, words in zip(error.remedies, advice, strict=True):
        value = json.loads(json.dumps(remedy.choices[0] if remedy.value is None else remedy.value))
        flags = re.sub("^(add|give) |, such as", "", words.removeprefix(f"{remedy.purpose}, "))
        assert run(*command, *shlex.split(flags)).status == 0, flags
        assert sumout.load("model.json") == model_of(structure, path, **{remedy.option: value})


@pytest.mark.parametrize(
    ("content", "meant"),
    [
        ('a,b\n"6,096",x\n', {"read 6,096 as 6096": 6096, "read 6,096 as 6.096": 6.096}),
        ("a;b\n6.096;x\n", {"read 6.096 as 6096": 6096, "read 6.096 as a fraction": 6.096}),
    ],
)
def test_a_decimal_mark_does_what_its_purpose_says(tmp_path, content, meant):
    (path := tmp_path / "a.csv").write_text(content)
    with pytest.raises(DataError) as raised:
        sumout.read_table(path)
    found = {each.purpose: sumout.read_table(path, decimal=each.value)["a"][0] for each in raised.value.remedies}
    assert found == meant


def test_an_order_of_dates_does_what_its_purpose_says():
    days = pd.DataFrame({"Day": ["01/02/2024", "03/02/2024", "01/05/2024"], "Wet": ["yes", "no", "no"]})
    with pytest.raises(DataError) as raised:
        sumout.learn(days, kinds={"Day": "date"})
    assert [(each.purpose, each.value) for each in raised.value.remedies] == [
        ("read the day first", "dmy"),
        ("read the month first", "mdy"),
    ]


def commands(command=None, parent=None, name="sumout"):
    command = command or typer.main.get_command(build())
    context = typer.Context(command, parent, name)
    if not hasattr(command, "commands"):
        return {context.command_path: context}
    return {path: own for key, each in command.commands.items() for path, own in commands(each, context, key).items()}


@pytest.fixture(scope="module")
def worded():
    contexts = commands()

    def worded(command, remedy):
        shell.word_for(contexts[f"sumout {command}"])
        return shell.worded(Message("No", remedy._replace(purpose="go")))

    worded.contexts = contexts
    yield worded
    shell.word_for(None)


@pytest.mark.parametrize(
    ("command", "remedy", "advice"),
    [
        ("query", shared.ESTIMATE, "add --samples 100000"),
        ("explain", shared.ESTIMATE, None),
        ("predict", shared.USUAL_METHOD, "leave out --samples"),
        ("learn", shared.USUAL_METHOD, "leave out --method"),
        ("decide", shared.LOCAL_OPTIMUM, "add --local"),
        ("markov filter", shared.PARTICLES, "add --particles 100000"),
        ("markov filter", shared.MORE_TIME, "start with sumout --hours N markov filter"),
        ("markov fit", shared.ONE_SEQUENCE, "add --id ''"),
        ("query", shared.ASSUME_CAUSAL, "add --assume-causal"),
        ("query", shared.CHOOSE_VARIABLES, None),
        ("draw", shared.CHOOSE_VARIABLES, "give --variable"),
        ("learn", shared.SKIP_UNKNOWN, None),
        ("learn", shared.as_kind("binned", "a", "b c"), "add --kind a=binned --kind 'b c=binned'"),
        ("learn", CHOICE, "give --sheet, such as 'a b'"),
        ("classify train", Remedy("", "column"), "give --words"),
        ("classify train", Remedy("", "calibrated", False), "leave out --calibrated"),
        ("convert", shared.refitting("", numeric="binned"), "run sumout learn or fit with --numeric binned"),
    ],
)
def test_the_shell_words_a_remedy_with_the_flags_of_the_command(worded, command, remedy, advice):
    assert worded(command, remedy) == (f"No. To go, {advice}" if advice else "No")


def test_a_command_prints_only_flags_that_it_has(worded):
    options = {call.args[1].value for _, call in calls("Remedy") if isinstance(call.args[1], ast.Constant)}
    offered = set()
    for path, context in worded.contexts.items():
        own = {flag for each in context.command.params for flag in (*each.opts, *each.secondary_opts)} | {"--hours"}
        for option in options - {"fit"}:
            printed = set(re.findall(r"--[a-z-]+", worded(path.removeprefix("sumout "), Remedy("", option))))
            assert printed <= own, (path, option)
            offered |= printed
    assert {"--sheet", "--kind", "--max-lag", "--words", "--writer"} <= offered


def test_a_notice_is_worded_for_the_shell(run, tmp_path):
    (path := tmp_path / "rows.csv").write_text("a,b\nu,x\n,\nv,y\n")
    done = run("fit", GRAPH, path, "-o", tmp_path / "model.json")
    assert f"note: Left out 1 empty row(s) of {path}. To keep them as cases, add --keep-empty\n" in done.err
