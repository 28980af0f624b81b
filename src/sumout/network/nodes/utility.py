"""A utility (value) node: how good an outcome is, as a table, a formula or a weighted sum."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sumout import memory
from sumout.arguments import is_finite
from sumout.arrays import Floats, frozen
from sumout.distributions.categorical import as_floats
from sumout.errors import ModelError
from sumout.labels import Label
from sumout.network.nodes.node import Node, Notes
from sumout.network.nodes.tabular import Tabular

if TYPE_CHECKING:  # the language is loaded only for a formula
    import pandas as pd

    from sumout.formula.tree import Expression


class Utility(Tabular):
    """What an outcome is worth. The utilities of a network add up, but one that another names counts only through that.

    A utility is no variable: it is in `net.utilities` and not in `net.nodes`, and questions about probability pass
    over it. Give one of `table`, `formula` and `weights`.

    Args:
        name: Its name.
        table: Maps each tuple of the parents' states (or the bare state, for one parent) to a number. Without parents
            it is a number.
        parents: For a table, the names of its discrete parents.
        default: For a table, the number for every combination that it leaves out.
        formula: As for a `Formula`, but with no random draws. It may name variables, decisions and other utilities.
        weights: The weight of each term of a sum. They are other utilities, or variables that are numbers.
        **notes: `title`, `description` and `position`, which change no answer.

    Example:
        >>> sumout.Utility("Fee", {"no": 0, "yes": -10}, parents=["Test"])
        <Utility 'Fee': parents ['Test']>
        >>> sumout.Utility("Total", weights={"Profit": 1, "Harm": -3}).parents
        ('Profit', 'Harm')
    """

    kind = "utility"
    role = "utility"
    formula: str | None = None
    """The formula as it was written, if it is one."""
    weights: dict[Label, float] | None = None
    """The weight of each parent, if it is a weighted sum."""
    expression: "Expression | None" = None  # the tree of a formula or of a weighted sum
    _row_noun = "value"
    _default: float | None = None
    _lowered: "Expression | None" = None

    def __init__(
        self,
        name: Label,
        table: Mapping[Any, float] | float | None = None,
        *,
        parents: Iterable[Label] = (),
        default: float | None = None,
        formula: str | None = None,
        weights: Mapping[Any, float] | None = None,
        **notes: Unpack[Notes],
    ) -> None:
        super().__init__(name, parents, **notes)
        if sum(form is not None for form in (table, formula, weights)) != 1:
            raise ModelError(f"The utility {name!r} needs one of table=, formula= and weights=")
        if table is not None:
            self._set_table(table, default)
        elif self.parents or default is not None:
            raise ModelError(f"The parents of {name!r} are those that it names; parents= and default= are for a table")
        else:
            self._set_expression(formula, weights)

    @classmethod
    def from_array(cls, name: Label, array: ArrayLike, parents: Iterable[Label] = (), **notes: Unpack[Notes]) -> Self:
        """Make a utility from its table as an array.

        Args:
            name: Its name.
            array: The table, with an axis for each parent in order.
            parents: The names of the parents.
            **notes: `title`, `description` and `position`.

        Returns:
            The node.

        Example:
            >>> sumout.Utility.from_array("Profit", [[0, 0], [-70, 200]], ["Drill", "Oil"]).n_parameters
            4
        """
        node = cls.__new__(cls)
        Node.__init__(node, name, parents, **notes)
        table = as_floats(array, f"The table of {name!r}")
        if table.ndim != len(node.parents) or not table.size:
            raise ModelError(
                f"The table of {name!r} has shape {table.shape}; it needs an axis for each of its "
                f"{len(node.parents)} parents"
            )
        if not np.isfinite(table).all():
            node._number(float(table[~np.isfinite(table)][0]), f"Each value of {name!r}")
        node._set_rows(frozen(table[..., None]))
        return node

    @property
    def array(self) -> Floats:
        """The table, read-only, with an axis for each parent in order."""
        if self.expression is not None:
            self._lacks("table, but a formula or weights")
        return super().array[..., 0]

    @property
    def table(self) -> dict[Any, float]:
        """A copy of the table, keyed by tuples of the parents' states."""
        if self.expression is not None:
            self._lacks("table, but a formula or weights")
        return {key: value for key, (value,) in self._keyed_rows()}

    @property
    def n_parameters(self) -> int:
        """The entries of a table, or the weights of a sum."""
        return self._array.size if self.expression is None else len(self.weights or ())

    def to_table(self) -> "Utility":
        """Expand a utility that is in a network, and whose parents are all discrete, to a table.

        Returns:
            A `Utility` with the same values.

        Example:
            >>> stock, cost = sumout.Decision("Stock", [40, 70]), sumout.Utility("Cost", formula="-2 * Stock")
            >>> sumout.Network([stock, cost])["Cost"].to_table().array.tolist()
            [-80.0, -140.0]
        """
        from sumout.formula.evaluation import evaluate
        from sumout.formula.finite import combinations

        mechanism, shape = self.mechanism(), [len(states) for states in self.parent_states or ()]
        if len(shape) < len(self.parents):
            self._lacks("table while it has a parent without states")
        memory.require(8 * (len(shape) + 4) * math.prod(shape), f"The table of {self.name!r}")
        with np.errstate(all="ignore"):
            values = evaluate(mechanism, combinations(dict(zip(self.parents, shape, strict=True))))
        table = (values + np.zeros(math.prod(shape))).reshape(shape)
        return Utility.from_array(self.name, table, self.parents, **self.notes)

    def renamed(self, name: Label, parents: Sequence[Label]) -> Self:
        from sumout.formula.tree import with_references

        node = super().renamed(name, parents)
        if self.expression is None:
            return node
        expression = with_references(self.expression, parents)
        weights = self.weights and dict(zip(parents, self.weights.values(), strict=True))
        return node._with(expression=expression, formula=self.formula and str(expression), weights=weights)

    def bind(self, parents: Sequence[Node]) -> Self:
        if self.expression is not None:
            return self._bound_expression(self.expression, parents)
        for parent in (parent for parent in parents if not parent.is_discrete):
            raise ModelError(
                f"{parent.name!r} has no states for the table of {self.name!r}; give it a formula or weights"
            )
        if self._default is None:
            return self._laid_out(parents, len(parents))
        shape = [len(parent.states) for parent in parents]
        memory.require(24 * math.prod(shape), f"The table of {self.name!r}")
        whole = np.full([*shape, 1], self._default)
        for index, position in self._key_positions(self._keys or (), [each.labels for each in parents]).items():
            whole[index] = self._array[position]
        return self._with(_array=whole, _keys=None, _default=None)._laid_out(parents, len(parents))

    def mechanism(self) -> "Expression":
        from sumout.formula.lowering import looked_up_by

        if self.parent_states is None:
            raise ModelError(f"The utility {self.name!r} has no values until it is in a network; use net[name]")
        return self._lowered or looked_up_by(self.array, self.parents)

    def parameter_table(self) -> "pd.DataFrame":
        import pandas as pd

        if self.weights is not None:
            return pd.DataFrame({"weight": self.weights})
        return super().parameter_table() if self.formula is None else pd.DataFrame({"formula": [self.formula]})

    @property
    def _columns(self) -> Sequence[Label]:
        return ["utility"]

    def _identity(self) -> tuple[object, ...]:
        if self.expression is None:
            return *super()._identity(), self._default
        return (repr((self.name, self.formula, self.weights, self.parents, self.notes)),)

    def _number(self, value: object, what: str) -> float:
        if isinstance(value, bool) or not is_finite(value):
            raise ModelError(f"{what} must be a finite number, not {value!r}")
        return float(value)

    def _set_table(self, table: Mapping[Any, float] | float, default: float | None) -> None:
        if self.parents and not isinstance(table, Mapping):
            raise ModelError(f"The table of {self.name!r} must map states to numbers; for an array use from_array")
        if isinstance(table, str):
            raise ModelError(f"For a formula, write Utility({self.name!r}, formula={table!r})")
        rows = table if isinstance(table, Mapping) else {(): table}
        keys = tuple(key if isinstance(key, tuple) else (key,) for key in rows)
        for key in (key for key in keys if len(key) != len(self.parents)):
            raise ModelError(f"The key {key!r} of {self.name!r} must name one state for each of parents={self.parents}")
        if not keys and (default is None or not self.parents):
            raise ModelError(f"The table of {self.name!r} has no entries")
        values = [self._number(value, self._row_text(key)) for key, value in zip(keys, rows.values(), strict=True)]
        self._set_rows(frozen(np.array(values).reshape(-1, 1)), keys)
        if default is not None and self.parents:
            self._set(_default=self._number(default, f"The default of {self.name!r}"))

    def _set_expression(self, formula: str | None, weights: Mapping[Any, float] | None) -> None:
        from sumout.formula.parser import parse
        from sumout.formula.tree import Constant, Reference, call, draws, references

        if weights is None:
            if not isinstance(formula, str):
                raise ModelError(f"The formula of {self.name!r} must be text, such as '80 * Hours', not {formula!r}")
            expression = parse(formula, f"The formula of {self.name!r}")
            for draw in draws(expression):
                raise ModelError(f"A utility is not random. Give {draw} a formula node, and name that in {self.name!r}")
        else:
            if not isinstance(weights, Mapping) or not weights:
                raise ModelError(f"The weights of {self.name!r} must map one or more names to numbers")
            weights = {key: self._number(each, f"The weight of {key!r}") for key, each in weights.items()}
            expression = call("+", *(call("*", Constant(each), Reference(key)) for key, each in weights.items()))
        Node.__init__(self, self.name, references(expression), **self.notes)
        self._set(formula=formula, weights=weights, expression=expression)

    def _bound_expression(self, expression: "Expression", parents: Sequence[Node]) -> Self:
        from sumout.formula.lowering import lower
        from sumout.formula.tree import references
        from sumout.network.nodes.formula import operand_of

        what, names = f"The utility {self.name!r}", tuple(parent.name for parent in parents)
        lowered = lower(expression, dict(zip(references(expression), map(operand_of, parents), strict=True)), what)
        if lowered.type == "text":
            raise ModelError(f"{what} gives a text, where it must give a number")
        return self._with(
            parents=names,
            parent_states=tuple(parent.states for parent in parents if parent.is_discrete),
            weights=self.weights and dict(zip(names, self.weights.values(), strict=True)),
            _lowered=lowered.expression,
        )
