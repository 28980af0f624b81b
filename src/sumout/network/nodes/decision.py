"""A decision node: a variable whose state is chosen."""

from collections.abc import Iterable, Sequence
from typing import NoReturn, Self, Unpack

from sumout.errors import EvidenceError, Message, Remedy
from sumout.labels import Label
from sumout.network.nodes.node import Node, Notes

OPEN_ADVICE = Message(
    "Give its option as evidence, or set it by an intervention",
    Remedy("follow the best policy", "decide", True, python="ask decide().network"),
)


class Decision(Node):
    """A choice among options. A network with decisions and utilities is an influence diagram, which `decide` solves.

    Args:
        name: The decision's name.
        states: The options in order.
        parents: What is known when it is taken. Earlier decisions, and what they knew, are remembered and need not be
            listed again.
        **notes: `title`, `description` and `position`, which change no answer.

    Example:
        >>> sumout.Decision("Drill", ["no", "yes"], parents=["Result"])
        <Decision 'Drill': states ['no', 'yes'], parents ['Result']>
    """

    kind = "decision"
    role = "decision"

    def __init__(
        self, name: Label, states: Iterable[Label], parents: Iterable[Label] = (), **notes: Unpack[Notes]
    ) -> None:
        super().__init__(name, parents, **notes)
        self._set_states(states)

    @property
    def n_parameters(self) -> int:
        """A decision has none."""
        return 0

    def bind(self, parents: Sequence[Node]) -> Self:
        states = tuple(parent.states for parent in parents if parent.is_discrete)
        return self._with(parents=tuple(parent.name for parent in parents), parent_states=states)

    def _identity(self) -> str:
        return repr((self.name, self.states, self.parents, self.notes))

    def _lacks(self, what: str) -> NoReturn:
        raise EvidenceError(Message(f"The decision {self.name!r} is still open, so it has no {what}", OPEN_ADVICE))
