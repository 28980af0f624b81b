"""The draft of a formula, whose parents and states follow from its text."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from sumout import Formula, FormulaText, Label, ModelError, Node, Utility
from sumout.web.editing.drafts.base import NodeDraft, needs_formula
from sumout.web.editing.priors import Priors
from sumout.web.editing.restatements import Restatement
from sumout.web.editing.revisions import require_showable


class FormulaDraft(NodeDraft):
    """For a variable or a utility, and from a node of any kind if `text` is given."""

    form = "formula"

    def __init__(self, node: Node, text: FormulaText | None = None) -> None:
        super().__init__(node)
        self._is_typed = text is not None
        if text is None:  # the label rule lets it spell a parent loosely, as no edit should have to
            text = FormulaText(getattr(node, "formula", ""))
            text = text.renamed(dict(zip(text.variables, node.parents, strict=True)))
        self.text = text
        self.within: Sequence[float] | None = getattr(node, "within", None)
        self._order: Sequence[Label] | None = getattr(node, "declared_states", node.states or None)

    def build(self, states: Sequence[Label] | None = None) -> Node:
        if self.original.role == "utility":
            return Utility(self.name, formula=str(self.text), **self.notes)
        intervals = getattr(self.original, "intervals", None)
        return Formula(self.name, str(self.text), states=states, within=self.within, intervals=intervals, **self.notes)

    def bound(self, nodes: Mapping[Label, Node]) -> Node:
        """The node with the states that it has among these nodes. An order that was given to them stays if it can."""
        by_text = {str(name): node for name, node in nodes.items()}
        parents = [by_text[name] for name in self.text.variables]
        try:
            natural = self.build().bind(parents)
        except ModelError as error:
            if self._is_typed:
                raise
            raise ModelError(f"That would break a formula, which must be changed first. {error.problem}") from None
        require_showable(natural.states)  # an escape in the text can spell any code
        if self._order and (not self._is_typed or set(map(str, self._order)) == set(map(str, natural.states))):
            with suppress(ModelError):
                return self.build(self._order).bind(parents)
        return natural

    def add_parent(self, parent: Node) -> None:
        raise needs_formula(
            f"The parents of {self.name!r} are those that its formula names. Name {parent.name!r} in it"
        )

    def drop_parent(self, parent: Label, priors: Priors) -> None:
        raise needs_formula(f"The formula of {self.name!r} names {parent!r}. Take it out of that formula first")

    def rename_parent(self, old: Label, new: Label) -> None:
        self.text = self.text.renamed({str(old): new})

    def restate_parent(self, parent: Label, change: Restatement) -> None:
        try:
            self.text = self.text.restated(str(parent), change.old, change.new, change.successors)
        except ModelError as error:
            raise ModelError(f"Change the formula of {self.name!r} first. {error.problem}") from None

    def retype_parent(self, parent: Node) -> None:
        """Binding will tell whether the text still makes sense."""

    def restate(self, change: Restatement) -> None:
        raise ModelError(
            f"The states of {self.name!r} follow from its formula. Change that, or turn it into a CPT first"
        )
