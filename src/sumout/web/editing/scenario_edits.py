"""Edits of the scenarios that are kept with a model."""

from typing import Literal, TypeAlias

from sumout import Labels, ModelError, Network, TooLarge
from sumout.web import limits
from sumout.web.answers.cases import Stated
from sumout.web.bodies import Body, NewLabel
from sumout.web.editing.change import Change


class AddScenario(Stated):
    """Keep findings with the model, under a name."""

    op: Literal["add_scenario"]
    name: NewLabel

    def apply(self, change: Change) -> None:
        kept = change.net.scenarios
        _require_unused(change.net, self.name)
        if len(kept) >= limits.SCENARIOS:
            raise TooLarge(
                f"A model may have up to {limits.SCENARIOS} scenarios here; delete one before you add another"
            )
        change.net = change.net.with_scenarios({**kept, self.name: self.as_scenario()})


class UpdateScenario(Stated):
    """These findings take the place of all that it had."""

    op: Literal["update_scenario"]
    scenario: str

    def apply(self, change: Change) -> None:
        name = _existing(change.net, self.scenario)
        change.net = change.net.with_scenarios({**change.net.scenarios, name: self.as_scenario()})


class RenameScenario(Body):
    op: Literal["rename_scenario"]
    scenario: str
    name: NewLabel

    def apply(self, change: Change) -> None:
        old, kept = _existing(change.net, self.scenario), change.net.scenarios
        if self.name != old:
            _require_unused(change.net, self.name)
        change.net = change.net.with_scenarios({self.name if name == old else name: kept[name] for name in kept})


class RemoveScenario(Body):
    op: Literal["remove_scenario"]
    scenario: str

    def apply(self, change: Change) -> None:
        gone, kept = _existing(change.net, self.scenario), change.net.scenarios
        change.net = change.net.with_scenarios({name: kept[name] for name in kept if name != gone})


ScenarioEdit: TypeAlias = AddScenario | UpdateScenario | RenameScenario | RemoveScenario


def _existing(net: Network, name: str) -> str:
    if not net.scenarios:
        raise ModelError(f"The model has no scenarios, so none is named {name!r}")
    return str(Labels(net.scenarios, "scenario", "the model").match(name, ModelError))


def _require_unused(net: Network, name: str) -> None:
    if name in net.scenarios:
        raise ModelError(f"There is already a scenario named {name!r}")
