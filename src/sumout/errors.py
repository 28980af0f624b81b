"""Every fault of the user's is one of these, and says what is wrong, where, and how to mend it."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, Self


class Remedy(NamedTuple):
    """A setting that would mend an error, or change what a notice tells of. Each interface words it in its own way.

    Attributes:
        purpose: What it would do, as the words after "To". They name no keyword, flag or control.
        option: The keyword that takes the setting, or the function to call.
        value: What to give it, as plain JSON data, or None if the user must choose. For an option that takes a list or
            a mapping, the items to add.
        choices: Values to choose from, where some are known.
        unset: Whether the remedy is to leave the option out.
        python: Python's words for it, where they are not just the keyword and the value.

    Example:
        >>> print(sumout.Remedy("read the first row as a case", "header", False))
        To read the first row as a case, say header=False
    """

    purpose: str
    option: str
    value: Any = None
    choices: tuple[Any, ...] = ()
    unset: bool = False
    python: str = ""

    def __str__(self) -> str:
        if self.unset:
            how = f"leave out {self.option}="
        elif self.value is not None:
            how = f"say {self.option}={self.value!r}"
        else:
            how = f"give {self.option}=" + (f", such as {self.choices[0]!r}" if self.choices else "")
        return f"To {self.purpose}, {self.python or how}"


class Message(str):
    """The text of an error or a notice as Python words it, which also holds its parts.

    Args:
        problem: What is wrong and where, in words that suit any interface. A `Message`, an error or a notice
            brings its remedies along.
        *parts: The settings that would mend it, and any further sentences of the problem.

    Example:
        >>> text = sumout.Message("The book has two sheets", sumout.Remedy("pick one", "sheet", choices=("a", "b")))
        >>> print(text)
        The book has two sheets. To pick one, give sheet=, such as 'a'
        >>> text.problem, text.remedies[0].choices
        ('The book has two sheets', ('a', 'b'))
    """

    problem: str
    remedies: tuple[Remedy, ...]

    def __new__(cls, problem: str | Exception, *parts: Remedy | str | Exception) -> Self:
        flat: list[Remedy | str] = []
        for part in (problem, *parts):
            if isinstance(part, Message | _WithRemedies):
                flat += [part.problem, *part.remedies]
            else:
                flat.append(part if isinstance(part, Remedy) else str(part))
        problem = sentences(part for part in flat if isinstance(part, str))
        remedies = tuple(part for part in flat if isinstance(part, Remedy))
        message = super().__new__(cls, sentences([problem, *map(str, remedies)]))
        message.problem, message.remedies = problem, remedies
        return message

    def __reduce__(self) -> tuple[Any, ...]:
        return Message, (self.problem, *self.remedies)


def sentences(texts: Iterable[str]) -> str:
    """The texts that are not empty, with one full stop or question mark between each and the next."""
    *earlier, last = [text for text in texts if text] or [""]
    return "".join(text + (" " if text.endswith((".", "?")) else ". ") for text in earlier) + last


def prefixed(words: str, cause: str | Exception) -> Message:
    """The message of an error or a notice with some words before it, such as a place. It keeps its remedies."""
    message = Message(cause)
    return Message(words + message.problem, *message.remedies)


class _WithRemedies:
    """Its text and `args` are plain, since many serialisers refuse a subclass of `str`. `parts` has the `Message`."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(str(each) if isinstance(each, Message) else each for each in args))
        self.parts = args[0] if args and isinstance(args[0], Message) else Message(str(args[0]) if args else "")

    @property
    def problem(self) -> str:
        """What is wrong and where, without the `remedies`."""
        return self.parts.problem

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        """The settings that would mend it. Its text words them as Python's keywords."""
        return self.parts.remedies


class SumoutError(_WithRemedies, Exception):
    """The base of every error that sumout raises on purpose.

    Attributes:
        problem: What is wrong and where, in words that name no keyword.
        remedies: Each `Remedy` that would mend it.

    Example:
        >>> try:
        ...     sumout.example("asia").given({"Smoker": "often"})
        ... except sumout.SumoutError as error:
        ...     print(error)
        'often' is not a state of 'Smoker'...
    """


class ModelError(SumoutError, ValueError):
    """A model, or an argument that describes one, is not valid.

    Example:
        >>> sumout.Discrete("Rain", {"no": 0.7, "yes": 0.2})
        Traceback (most recent call last):
        sumout.errors.ModelError: The row of 'Rain' sums to 0.9...
    """


class FormatError(SumoutError, ValueError):
    """A model file cannot be read or written.

    Attributes:
        message: What is wrong.
        path: The file, if it is known.
        line: The line, if it is known.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("net.bif").write_text("network n {} variable Rain {")
        >>> try:
        ...     sumout.load("net.bif")
        ... except sumout.FormatError as error:
        ...     print(error.path, error.line)
        net.bif 1
    """

    def __init__(self, message: str, path: str | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message = str(message)
        self.path = path
        self.line = line

    def __reduce__(self) -> tuple[Any, ...]:
        """Without this, the pickling that Dask installs cannot rebuild a subclass that is also an `OSError`."""
        return type(self), (self.parts, self.path, self.line)

    @property
    def problem(self) -> str:
        """What is wrong and where, without the `remedies`."""
        return self._placed(self.parts.problem)

    def __str__(self) -> str:
        return self._placed(self.message)

    def _placed(self, text: str) -> str:
        place = ", ".join(part for part in (self.path, self.line and f"line {self.line}") if part)
        return f"{place}: {text}" if place else text


class DataError(SumoutError, ValueError):
    """A table or sequence cannot be read, or does not fit the model.

    Example:
        >>> sumout.example("asia").given_rows(pd.DataFrame({"Smoker": ["often"]})).marginal("Cancer")
        Traceback (most recent call last):
        sumout.errors.DataError: In the table, row 0, column 'Smoker': 'often' is not a state...
    """


class EvidenceError(SumoutError, ValueError):
    """A question names a variable or state that the model does not have, or cannot be asked as it stands.

    Example:
        >>> sumout.example("asia").given({"Smokr": "yes"})
        Traceback (most recent call last):
        sumout.errors.EvidenceError: 'Smokr' is not a variable of the network. Did you mean 'Smoker'?...
    """


class ImpossibleEvidence(EvidenceError):
    """The evidence has probability zero.

    Attributes:
        findings: Some findings that conflict, where they are known.

    Example:
        >>> net = sumout.Network([sumout.Discrete("Fault", {"no": 1, "yes": 0})])
        >>> try:
        ...     net.given({"Fault": "yes"}).marginals()
        ... except sumout.ImpossibleEvidence as error:
        ...     print(error.findings)
        {'Fault': 'yes'}
    """

    def __init__(self, message: str, findings: Mapping[Any, object] | None = None) -> None:
        super().__init__(message)
        self.findings = dict(findings or {})


class NotIdentifiable(EvidenceError):
    """A causal question has no single answer: models that agree on all the data disagree on it.

    Attributes:
        variables: Those at fault, such as the ones that hidden causes confound.
        measure: Hidden variables of which any one, if it were measured, would settle the question. The common cause
            that a bidirected edge stands for is given as the pair of its ends.

    Example:
        >>> try:
        ...     sumout.parse_graph("X -> Y, X <- U -> Y").identify("X", "Y", hidden=["U"])
        ... except sumout.NotIdentifiable as error:
        ...     print(error.variables, error.measure)
        ('X', 'Y') ('U',)
    """

    def __init__(self, message: str, variables: Iterable[Any] = (), measure: Iterable[Any] = ()) -> None:
        super().__init__(message)
        self.variables = tuple(variables)
        self.measure = tuple(measure)


class TooLarge(SumoutError):
    """The work would pass a limit of memory, time or size. It is refused before it starts.

    Example:
        >>> sumout.example("asia").sample(10**15)
        Traceback (most recent call last):
        sumout.errors.TooLarge: ...needs about...
    """


class Unreliable(SumoutError):
    """An approximate method found too little support to give an answer.

    Example:
        >>> net = sumout.Network([sumout.Discrete("Fault", {"no": 1 - 1e-9, "yes": 1e-9})])
        >>> net.given({"Fault": "yes"}, method=sumout.Sampling(1000, algorithm="rejection")).log_evidence
        Traceback (most recent call last):
        sumout.errors.Unreliable: ...
    """


class Notice(_WithRemedies, UserWarning):
    """A warning of something that the user should know about a result that is nevertheless right.

    Like an error, it has a `problem` and `remedies`.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as caught:
        ...     graph = sumout.Graph.from_independencies(["A", "B", "C"], ["A _|_ B | C"])
        >>> caught[0].category is sumout.Notice
        True
    """


listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
"""Where set, it takes the notices in place of `warnings`, whose filters all threads share."""


def notice(message: str) -> None:
    """Issue a `Notice`, attributed to the nearest caller outside this package."""
    if listen := listener.get():
        return listen(message)
    package = os.path.dirname(__file__) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Notice, stacklevel=level)


@contextmanager
def collect_notices() -> Iterator[list[str]]:
    """Collect the texts of this thread's notices, in place of issuing them as warnings.

    Unlike `warnings.catch_warnings`, it is safe in a program with several threads.

    Yields:
        A list that grows with each notice.

    Example:
        >>> with sumout.collect_notices() as notices:
        ...     graph = sumout.Graph.from_independencies(["A", "B", "C"], ["A _|_ B | C"])
        >>> notices
        ["The graph does not show 'A ⟂ B | C'..."]
    """
    found: list[str] = []
    token = listener.set(found.append)
    try:
        yield found
    finally:
        listener.reset(token)


def outside_bins(number: str, name: object, bounds: tuple[float, float]) -> str:
    """Why a measurement is neither evidence nor data for a variable whose bins have a stated range."""
    return f"{number} lies outside the bins of {name!r}, which run from {bounds[0]:.15g} to {bounds[1]:.15g}"


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote items for a message, cutting a long list short."""
    items = list(items)
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"
