"""`sumout query`, `explain`, `predict` and `sample`: the questions that a network answers."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sumout
from sumout import EvidenceError, NotIdentifiable, TooLarge, Unreliable
from sumout.cli import options
from sumout.cli import output as out
from sumout.cli.evidence import question
from sumout.cli.output import Report, destination, progress_bar

if TYPE_CHECKING:
    import pandas as pd

    from sumout import Label, Posterior

app = options.Commands()

_BEST_HELP = "Print the K most probable explanations: the MPE, or the marginal MAP of the variables named."
_Interval = Annotated[bool, typer.Option("--interval", help="Add credible intervals, from a fitted network's counts.")]
_Level = Annotated[float | None, typer.Option(help="Their level, if not 0.95. It implies --interval.")]
_OUTCOMES = 20  # of one candidate
_TITLES = {
    "findings": "What each finding does to {}, given the others, and its Shapley share",
    "next": "What to observe next",
    "sensitivity": "The parameters that matter most to {}",
}


@app.command()
def query(
    model: options.Model,
    evidence: Annotated[options.Evidence, options.DECIDE],
    inference: options.Inference,
    variables: options.Targets = None,
    joint: Annotated[bool, typer.Option("--joint", help="Print the variables' joint distribution.")] = False,
    best: Annotated[int | None, typer.Option(min=1, metavar="K", help=_BEST_HELP)] = None,
    steps: Annotated[bool, typer.Option("--steps", help="Show the sums of variable elimination.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Show those sums in LaTeX.")] = False,
    above: Annotated[list[float] | None, typer.Option(metavar="X", help="Print the chance of more than X.")] = None,
    below: Annotated[list[float] | None, typer.Option(metavar="X", help="Print the chance of X or less.")] = None,
    interval: _Interval = False,
    level: _Level = None,
    seed: options.Seed = 0,
) -> Report:
    """Print the posterior marginals of variables."""
    level = _level(interval, level)
    if joint + bool(best) + (steps or latex) + (level is not None) + bool(above or below) > 1:
        raise EvidenceError(
            "Ask for one of --joint, --best, --steps, --interval and the tails (--above, --below) at a time"
        )
    network, targets, findings, _ = question(options.load_network(model), variables, **evidence)
    posterior = network.given(findings, method=options.method_of(network, findings, seed, **inference))
    if above or below:
        return _tails(posterior, targets, above or [], below or [])
    if best:
        return _best(posterior, best, targets)
    if joint:
        return _joint(posterior, targets)
    if steps or latex:
        return _steps(posterior, targets, latex)
    report = _marginals(posterior, targets)
    return report if level is None else _with_intervals(report, posterior, targets, level, seed)


def _level(interval: bool, level: float | None) -> float | None:
    return 0.95 if interval and level is None else level


def _with_intervals(report: Report, posterior: "Posterior", targets: list["Label"], level: float, seed: int) -> Report:
    intervals = {}
    for name in targets or (name for name in posterior.network if name not in posterior.observed):
        found = posterior.interval(name, level, seed=seed)
        intervals[str(name)] = (
            {str(k): ends for k, ends in found.items()} if isinstance(found, dict) else {"mean": found}
        )
    rows = ((name, field, *ends) for name, own in intervals.items() for field, ends in own.items())
    table = out.table_lines(f"{100 * level:g}% credible intervals", ["variable", "of", "low", "high"], rows)
    assert isinstance(report.document, dict)
    return Report(report.document | {"level": level, "intervals": intervals}, chain(report.lines, ["", *table]))


def _marginals(posterior: "Posterior", targets: list["Label"]) -> Report:
    marginals, evidence = posterior.marginals(*targets), posterior.evidence
    lines = []
    try:
        log_evidence = posterior.log_evidence
    except (NotIdentifiable, TooLarge, Unreliable) as error:
        out.note(
            sumout.Message(
                f"The marginals stand, but the probability of the evidence is left out: {error.problem}",
                *error.remedies,
            )
        )
        log_evidence = None
    samples = posterior.effective_samples
    document: dict[str, object] = {"marginals": out.marginals_fields(marginals), "log_evidence": log_evidence}
    if evidence and log_evidence is not None:
        soft = any(isinstance(value, sumout.Likelihood) for value in evidence.values())
        continuous = not all(posterior.network[name].is_discrete for name in posterior.observed)
        measure = "Weight" if soft else "Density" if continuous else "Probability"
        lines += ["", f"{measure} of the evidence: {'about ' * bool(samples)}{out.from_logarithm(log_evidence)}"]
    if samples is not None:
        errors = {
            str(name): out.error_fields(found.stderr) for name, found in marginals.items() if found.stderr is not None
        }
        document |= {"stderr": errors, "effective_samples": samples}
        lines.append(f"Effective samples: {samples:,.0f}; +/- is one standard error")
    return Report(document, chain(out.marginal_lines(marginals, evidence), lines))


def _tails(posterior: "Posterior", targets: list["Label"], above: list[float], below: list[float]) -> Report:
    if not targets:
        raise EvidenceError("--above and --below need the names of one or more variables that are numbers")
    tails, lines = [], []
    for name, marginal in posterior.marginals(*targets).items():
        for key, sign, x in [*(("above", ">", x) for x in above), *(("below", "<=", x) for x in below)]:
            p = marginal.sf(x) if key == "above" else marginal.cdf(x)
            stderr = getattr(p, "stderr", 0.0)
            tails.append({"variable": name, key: x, "probability": float(p), "stderr": stderr})
            lines.append(f"P({name} {sign} {x:.15g}) = {out.probability_text(p)}" + f" +/- {stderr:.2g}" * bool(stderr))
    return Report({"tails": tails}, lines)


def _best(posterior: "Posterior", k: int, targets: list["Label"]) -> Report:
    explanations, lines = [], []
    for rank, each in enumerate(posterior.most_probable(k, targets or None), 1):
        explanations.append(each._asdict() | {"states": {str(name): state for name, state in each.states.items()}})
        states = ", ".join(f"{name}={state}" for name, state in each.states.items())
        lines.append(f"{rank}. {out.from_logarithm(each.log_probability)}  {states}")
    return Report({"most_probable": explanations}, lines)


def _joint(posterior: "Posterior", targets: list["Label"]) -> Report:
    if not targets or not all(posterior.network[name].is_discrete for name in targets):
        raise EvidenceError("--joint needs the names of one or more discrete variables")
    joint = posterior.joint(*targets)
    assert isinstance(joint, sumout.Joint)
    errors = joint.stderr
    cells = ({"states": k, "probability": p} | ({"stderr": errors[k]} if errors else {}) for k, p in joint.items())
    return Report({"variables": targets, "joint": cells}, out.bar_lines([(", ".join(map(str, targets)), joint)]))


def _steps(posterior: "Posterior", targets: list["Label"], latex: bool) -> Report:
    if not targets:
        raise EvidenceError("Name the variable whose steps you want to see")
    texts = {str(name): posterior.steps(name, latex) for name in targets}
    return Report({"steps": texts}, "\n\n".join(texts.values()).split("\n"))


@app.command()
def explain(
    model: options.Model,
    words: Annotated[list[str], typer.Argument(metavar="VAR", help="The variable to explain.")],
    evidence: Annotated[options.Evidence, options.DECIDE],
    inference: Annotated[options.Keywords, options.MEMORY, options.TOLERANCE],
    state: Annotated[str | None, typer.Option(help="Its state to explain; by default the most probable.")] = None,
    candidate: Annotated[
        list[str] | None, typer.Option(metavar="VAR[=COST]", help="What could be observed next; by default anything.")
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many candidates and parameters to list.")] = 5,
    all_entries: Annotated[
        bool, typer.Option("--all-entries", help="List deterministic CPTs too, and both entries of a row of two.")
    ] = False,
) -> Report:
    """Explain a variable's marginal. Show what each finding does, what to observe next, and its sensitivities."""
    network, targets, given, _ = question(options.load_network(model), words, **evidence)
    if len(targets) != 1:
        raise EvidenceError("Name exactly one variable to explain")
    target, posterior = targets[0], network.given(given, method=options.method_of(network, given, **inference))
    marginal, findings = posterior.marginal(target), posterior.explain(target, state)
    state = findings.attrs["state"]
    tables = {"findings": findings.reset_index().assign(value=[str(value) for value in findings["value"]])}
    tables["next"] = _next(posterior, target, candidate or []).head(top).reset_index()
    if state is not None and network.is_discrete and network.is_exact:
        tables["sensitivity"] = posterior.sensitivity(target, str(state), all_entries=all_entries).head(top)
    document = {"target": target, "state": state, "marginal": out.marginal_fields(marginal)}
    lines = list(out.marginal_lines({target: marginal}))
    subject = f"the mean of {target}" if state is None else f"P({target}={state})"
    unshown = ["impact", "outcomes", "posteriors", *["share_stderr"] * (not findings["share_stderr"].any())]
    for key, table in tables.items():
        rows = out.records(table.drop(columns=unshown, errors="ignore"))
        if key == "next":
            for row, posteriors in zip(rows, table["posteriors"], strict=True):
                after = {seen: p["mean" if state is None else state] for seen, p in posteriors.items()}
                texts = [f"{seen}: {out.figure_text(p, '.3g')}" for seen, p in after.items()]
                row[f"{subject} if seen"] = ", ".join(texts[:_OUTCOMES] + ["..."] * (len(texts) > _OUTCOMES))
        if rows:
            lines += ["", *out.table_lines(_TITLES[key].format(subject), list(rows[0]), (row.values() for row in rows))]
    document |= {} if marginal.stderr is None else {"stderr": out.error_fields(marginal.stderr)}
    return Report(document | {key: out.records(table) for key, table in tables.items()}, lines)


def _next(posterior: "Posterior", target: "Label", candidates: list[str]) -> "pd.DataFrame":
    names, costs = [], {}
    for text in candidates:
        name, divide, cost = text.rpartition("=")
        priced = divide and text not in posterior.network
        names.append(name if priced else text)
        if priced:
            costs[name] = options.number(cost, f"The cost of {name!r}")
    return posterior.value_of_information(target, names or None, costs or None)


@app.command()
def predict(
    model: options.Model,
    data: options.Data,
    reading: Annotated[options.Reading, options.IGNORE, options.UNKNOWN],
    intervention: Annotated[options.Intervention, options.DECIDE],
    inference: options.Inference,
    target: Annotated[
        list[str] | None, typer.Option("--target", "-t", metavar="VAR", help="A variable to predict. Repeat for more.")
    ] = None,
    impute: Annotated[
        bool, typer.Option("--impute", help="Instead, fill each row's missing values with their most probable ones.")
    ] = False,
    interval: _Interval = False,
    level: _Level = None,
    risk_tolerance: options.RiskTolerance = None,
    output: options.TableOutput = None,
    keep_form: Annotated[
        bool, typer.Option("--keep-form", help="Write with the table's own separator, decimal mark and encoding.")
    ] = False,
    seed: options.Seed = 0,
) -> None:
    """Predict a variable for each row of a table. Add the probability of each of its states, or its mean and sd.

    If the target is a decision, give its best option and the expected utility of each.

    A missing value is unobserved. The column of a target, or of a variable set by --do, is never used as evidence.
    """
    loaded = options.load_network(model)
    if impute == bool(target):
        raise EvidenceError("Give either --target, to predict a variable, or --impute, to fill in missing values")
    if (level := _level(interval, level)) is not None and impute:
        raise EvidenceError("--interval goes with --target, and not with --impute")
    if keep_form and impute:
        raise EvidenceError("--keep-form goes with --target, and not with --impute")
    network, _, _, intervened = question(loaded, **intervention)
    targets = [network[name].name for name in target or ()]
    is_decision = any(network[name].role == "decision" for name in targets)
    if is_decision and (len(targets) > 1 or level is not None):
        raise EvidenceError("A decision must be the only --target, and has no --interval")
    if risk_tolerance is not None and not is_decision:
        raise EvidenceError("--risk-tolerance is for a --target that is a decision")
    with progress_bar(writing := destination(output)) as progress:
        rows = network.given_rows(data, method=options.method_of(network, {}, seed, **inference), **reading)
        rows = rows.without(*intervened) if intervened else rows
        rows = rows if level is None else rows.with_intervals(level, seed=seed)
        if impute:
            rows.write_imputed(writing, progress=partial(progress, "Imputing"))
        elif is_decision:
            assert isinstance(rows, sumout.DecisionRows)
            deciding = partial(progress, "Deciding")
            rows.write_decisions(
                writing, targets[0], risk_tolerance=risk_tolerance, keep_form=keep_form, progress=deciding
            )
        else:
            rows.write_predictions(writing, *targets, keep_form=keep_form, progress=partial(progress, "Scoring"))


@app.command()
def sample(
    model: options.Model,
    evidence: Annotated[options.Evidence, options.DECIDE],
    inference: options.Inference,
    words: options.LooseFindings = None,
    n: Annotated[int, typer.Option("-n", "--cases", min=0, help="The number of cases.")] = 10,
    seed: options.FreshSeed = None,
    output: options.TableOutput = None,
) -> None:
    """Draw cases from a network, a row for each. Given evidence, they come from its posterior."""
    network, named, findings, _ = question(options.load_network(model), words, **evidence)
    if named:
        raise EvidenceError(f"Every variable is drawn, so {named[0]!r} needs a value, as in --given {named[0]}=VALUE")
    method = options.method_of(network, findings, seed or 0, **inference)
    source = network if isinstance(network, sumout.Network) and not findings else network.given(findings, method=method)
    with progress_bar(writing := destination(output)) as progress:

        def frames() -> Iterator[Any]:
            done = 0
            for frame in source.sample_batches(n, seed):
                yield frame
                progress("Drawing", done := done + len(frame), n)

        sumout.write_table(frames(), writing)
