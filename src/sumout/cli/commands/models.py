"""`sumout info` and `convert`: the size and cost of a model, and its file in another format."""

import math
from decimal import Decimal
from typing import Annotated, Any, Literal

import typer

import sumout
from sumout.cli.options import Commands, Model, is_dynamic, output_option
from sumout.cli.output import Report, quoted

app = Commands()

_EXACT = 2**53  # the largest count that every reader of JSON holds exactly

_Facts = tuple[dict[str, object], dict[str, str]]  # for a program, and for a person


@app.command()
def info(model: Model) -> Report:
    """Print the size of a model. For a network, add the cost of finding every marginal without evidence."""
    loaded = sumout.load(model)
    document, lines = _network_facts(loaded) if isinstance(loaded, sumout.BaseNetwork) else _other_facts(loaded)
    return Report(document, (f"{heading:<12}{text}" for heading, text in lines.items()))


@app.command()
def convert(
    model: Model,
    target: Annotated[
        str | None, typer.Argument(metavar="OUT", help="The file to write, such as alarm.json or alarm.bif.gz.")
    ] = None,
    output: Annotated[str | None, output_option("Another way to give OUT.", "OUT")] = None,
    to: Annotated[str | None, typer.Option(metavar="FORMAT", help="The format, if not OUT's extension.")] = None,
    writer: Annotated[
        Literal["standard", "agrum", "pgmpy"] | None,
        typer.Option(help="Whose order the CPTs of an XDSL or UAI file are in, if the file does not show it."),
    ] = None,
    afresh: Annotated[
        bool, typer.Option("--afresh", help="Write the file from the model alone, and do not keep the original's text.")
    ] = False,
) -> None:
    """Write a model in another format. A notice names whatever that format cannot keep."""
    paths = [path for path in (target, output) if path]
    if len(paths) != 1:
        raise sumout.FormatError("Name one file to write, as in: sumout convert alarm.bif alarm.json")
    sumout.save(sumout.load(model, writer=writer), paths[0], to, afresh=afresh)


def _network_facts(network: Any) -> _Facts:
    states = [len(node.states) for node in network.nodes if node.is_discrete]
    cells, continuous = math.prod(states), len(network) - len(states)
    cost = network.cost() if network.is_exact else None
    title, parameters = getattr(network, "title", None), network.n_parameters
    directed = isinstance(network, sumout.Network)
    links, count = ("arcs", len(network.diagram.edges)) if directed else ("factors", len(network.factors))
    roles = {
        role: [n.name for n in nodes] for role in ("decisions", "utilities") if (nodes := getattr(network, role, ()))
    }
    document = {
        "title": title,
        "variables": len(network),
        **({"continuous": continuous} if continuous else {}),
        **roles,
        links: count,
        "parameters": parameters,
        "joint_parameters": cells - 1 if cells <= _EXACT and not continuous else None,
        "log10_joint_size": math.log10(cells),
        "width": cost and cost.width,
        "operations": cost and cost.operations,
        "bytes": cost and cost.bytes,
    }
    against = (
        "" if continuous or "decisions" in roles else f", against {_count_text(cells - 1)} in the full joint table"
    )
    lines = {
        **({"Title": title} if title else {}),
        "Variables": f"{len(network):,}" + (f", of which {continuous:,} continuous" if continuous else ""),
        **{role.capitalize(): f"{len(names):,}: {quoted(names, 8)}" for role, names in roles.items()},
        links.capitalize(): f"{count:,}",
        "Parameters": f"{parameters:,}{against}",
    }
    if cost:
        lines["Width"] = f"{cost.width:,}"
        lines["Cost"] = f"{_count_text(cost.operations)} operations and {cost.memory}, without evidence"
    elif "decisions" in roles:
        lines["Inference"] = "by sumout decide"
    else:
        lines["Inference"] = "numerical, where no exact answer exists"
    return document, lines


def _other_facts(model: Any) -> _Facts:
    """Whichever of the usual counts a model has, or else how it describes itself."""
    counts: dict[str, int] = {}
    for key, attribute in (("variables", "variables"), ("variables", "nodes"), ("arcs", "edges"), ("states", "states")):
        if isinstance(listed := getattr(model, attribute, None), tuple | list) and (listed or key != "variables"):
            counts[key] = len(listed)
    if is_dynamic(model):
        counts |= {"variables": len(model.variables), "static": len(model.static)}
    for key, attribute in (("rank", "rank"), ("order", "order"), ("parameters", "n_parameters")):
        if isinstance(count := getattr(model, attribute, None), int):
            counts[key] = count
    kind = type(model).__name__
    lines = {key.capitalize(): f"{count:,}" for key, count in counts.items()} or {"Summary": repr(model)}
    return {"kind": kind, **counts}, {"Kind": kind, **lines}


def _count_text(count: float) -> str:
    return f"{round(count):,}" if count < 10**12 else f"{Decimal(count):.1e}"
