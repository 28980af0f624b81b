"""`sumout.draw`: which picture a value gets, and the files that a picture writes."""

import inspect
import io
import math
import os
import re
import threading
import warnings
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property, singledispatch
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from sumout.distributions.categorical import Marginal
from sumout.distributions.gaussian.distribution import Gaussian
from sumout.distributions.mixture import ContinuousDistribution
from sumout.drawing import networks
from sumout.drawing.diagram import Diagram
from sumout.drawing.scene import PIXELS_PER_INCH, Scene, svg
from sumout.errors import FormatError, Message, ModelError, TooLarge, listing
from sumout.files import PathLike, replacing
from sumout.inference.posterior import Posterior
from sumout.remedies import DRAW_PART

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTS = ("explain", "sensitivity", "density")
_PART = ("around", "depth", "arrange")
_DPI, _LEAST_DPI = 192, 60
_MOST_PIXELS, _LONGEST_SIDE = 64e6, 32_000
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "png": {}, "pdf": {"CreationDate": None}}
_RANDOM_ID = re.compile(r'(?:(?<=["#][pm])|(?<="image)|(?<=_\d_))([0-9a-f]{10})(?=[")])')
_LOCK = threading.Lock()  # a figure holds state while it is being rendered


def _format_of(path: PathLike) -> str:
    if not isinstance(path, str | os.PathLike):
        raise FormatError(f"A picture is written to a path, such as 'out.svg', not to a {type(path).__name__}")
    if (kind := Path(path).suffix[1:].lower()) not in _UNDATED:
        raise FormatError("The name of a picture must end in .svg, .png or .pdf", str(path))
    return kind


def _steady(text: str) -> str:
    """Matplotlib's ids are random unless a global setting says otherwise. These depend on the picture alone."""
    ids: dict[str, int] = {}
    checksum = zlib.crc32(_RANDOM_ID.sub("", text).encode())
    return _RANDOM_ID.sub(lambda found: f"{checksum:08x}-{ids.setdefault(found[1], len(ids))}", text)


class Picture:
    """A diagram or a plot, as `draw` gives it. It shows itself in a notebook.

    Example:
        >>> sumout.draw(sumout.example("rain")).svg[:4]
        '<svg'
    """

    formats: ClassVar[tuple[str, ...]] = tuple(_UNDATED)
    """The kinds of file that `save` writes: "svg", "png" and "pdf"."""

    def __init__(self, content: "Scene | Figure") -> None:
        self._content = content

    @cached_property
    def figure(self) -> "Figure":
        """A Matplotlib figure. Changes to that of a plot show in whatever is saved afterwards."""
        from sumout.drawing.canvas import painted

        return painted(self._content) if isinstance(self._content, Scene) else self._content

    @property
    def svg(self) -> str:
        """The picture as the text of an SVG file."""
        return svg(self._content) if isinstance(self._content, Scene) else _steady(self._rendered("svg").decode())

    def save(self, path: PathLike) -> None:
        """Write the picture to a file.

        Args:
            path: A name that ends in .svg, .png or .pdf.

        Raises:
            TooLarge: The picture could not be read as a PNG.

        Example:
            >>> sumout.draw(sumout.example("rain")).save("rain.svg")
        """
        kind = _format_of(path)
        with replacing(path) as temporary:
            temporary.write_bytes(self.svg.encode() if kind == "svg" else self._rendered(kind))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return {"image/svg+xml": self.svg}

    def __repr__(self) -> str:
        return "<Picture: save it as .svg, .png or .pdf>"

    def _rendered(self, kind: str) -> bytes:
        if isinstance(content := self._content, Scene):  # a large one is refused before it is painted
            width, height = content.width / PIXELS_PER_INCH, content.height / PIXELS_PER_INCH
        else:
            width, height = content.get_size_inches()
        dpi = min(_DPI, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))
        if kind == "png" and dpi < _LEAST_DPI:
            raise TooLarge(Message("This is too large to be read as a PNG. Write SVG or PDF", DRAW_PART))
        buffer = io.BytesIO()
        with _LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # one notice has named them all
            self.figure.savefig(buffer, format=kind, dpi=dpi, facecolor="auto", metadata=_UNDATED[kind])
        return buffer.getvalue()


def draw(value: object, path: PathLike | None = None, **options: Any) -> Picture:
    """Make a picture of a model or an answer.

    - A network, graph or CPDAG: its graph. `against=` another shows their differences, under `names=`.
    - A posterior: the graph with bars and densities. `intervened=` marks what `do` has set. Or, for one variable,
      `explain=` (a waterfall) and `sensitivity=` (a tornado), both with `state=` and `most=`, or `density=`.
    - The table from `edge_strengths`: the links of at least the strength `least=`.
    - A Markov chain or hidden Markov model: at `most=` so many states, and the transitions of at `least=` some
      probability. With `data=`, a sequence, the hidden states over time. A context tree: its `most=` useful contexts.
    - A dynamic network: two time slices. With `data=`, a log, the beliefs about its `variables=` over time, which are
      `of=` "smooth" or "filter". `steps=` adds a forecast, under `given=` and `do=`. `id=` and `time=` name columns.
    - A Gaussian: ellipses for its `variables=`, over `data=`. A marginal: its bars or its density.

    Args:
        value: The model or answer.
        path: A file to write: .svg, .png or .pdf.
        **options: Those above. Also, `around=` cuts a graph to what lies within `depth=` arcs of some names, and
            `arrange=True` ignores stored positions. A plot goes on the Matplotlib axes `ax=`, if they are given.

    Returns:
        The `Picture`.

    Raises:
        ModelError: There is no picture of such a value, or it has no such option.
        TooLarge: The picture could not be read. Draw a part with `around=`.

    Example:
        >>> picture = sumout.draw(sumout.example("asia"), "cancer.svg", around="Cancer")
        >>> "Showing 3 of 8 nodes." in picture.svg
        True
    """
    if path is not None:
        _format_of(path)
    options = {name: option for name, option in options.items() if option is not None}
    if not (isinstance(least := options.get("least", 0), Real) and 0 <= float(least) <= 1):
        raise ModelError(f"least must be a number between 0 and 1, not {least!r}")
    make = _drawing(value, options)
    is_graph = make in (networks.structure, networks.beliefs, networks.differences, networks.strengths)
    known = [*inspect.signature(make).parameters, *_PART * is_graph][1:]
    if unknown := [name for name in options if name not in known]:
        raise ModelError(f"This kind of picture has no option {unknown[0]!r}. It has {listing(known) or 'none'}")
    if "depth" in options and "around" not in options:
        raise ModelError(Message("The depth is how far the picture reaches from some variables", DRAW_PART))
    part = {name: options.pop(name) for name in _PART if is_graph and name in options}
    made = make(value, **options).part(**part) if part else make(value, **options)
    picture = Picture(made.scene() if isinstance(made, Diagram) else made)
    if path is not None:
        picture.save(path)
    return picture


@singledispatch
def _drawing(value: object, options: Mapping[str, Any]) -> Callable[..., Any]:
    """The function that draws a value, by its class and the options asked for.

    Most of Matplotlib, pandas and the sequence models with Numba are slow to load, so they wait for a value that
    needs them.
    """
    if hasattr(value, "columns"):
        if {"parent", "child", "strength", "direction"} <= set(map(str, value.columns)):
            return networks.strengths
        raise ModelError(
            "The only table that can be drawn is that of edge_strengths. For an explanation or a sensitivity, write "
            "draw(posterior, explain=name) or draw(posterior, sensitivity=name)"
        )
    from sumout.drawing import sequences

    if found := sequences.drawing(value, options):
        return found
    raise ModelError(
        f"There is no picture of a {type(value).__name__}. There is one of a network, posterior, marginal, graph, "
        "Gaussian, chain, context tree, hidden Markov model or dynamic network"
        + "; load a file with sumout.load"
        * (type(value) is str)
    )


@_drawing.register
def _(value: networks.Structure, options: Mapping[str, Any]) -> Callable[..., Any]:
    if asked := [name for name in _PLOTS if name in options]:
        raise ModelError(f"{asked[0]}= is for a posterior; draw network.given(evidence)")
    return networks.differences if "against" in options else networks.structure


@_drawing.register
def _(value: Posterior, options: Mapping[str, Any]) -> Callable[..., Any]:
    if options.keys().isdisjoint(_PLOTS):
        return networks.beliefs
    from sumout.drawing import plots

    if "explain" in options:
        return plots.waterfall
    return plots.tornado if "sensitivity" in options else plots.posterior_density


@_drawing.register
def _(value: Gaussian | ContinuousDistribution, options: Mapping[str, Any]) -> Callable[..., Any]:
    from sumout.drawing import plots

    return plots.ellipses if isinstance(value, Gaussian) else plots.density


_drawing.register(Marginal, lambda *_: networks.bars)
