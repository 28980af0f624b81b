"""What refers to the nodes of a GeNIe file from elsewhere in it: costs, the comments on arcs, and cases."""

from sumout.formats.keeping.genie.section import GenieSection, parents_of
from sumout.formats.keeping.parts import Part


class GenieReferences(GenieSection):
    def update(self) -> None:
        stale = {name for costs in self.root.all("observationcost") for name in self._costs(costs)}
        for section in (part for part in self.root.children if part.key != "nodes"):
            for owner, part in section.walk():
                if part.key == "arccomment":
                    self._arc(owner, part, stale)
                elif part.key == "costcomment" and owner.id in stale:
                    owner.remove(part)
                elif "node" in part.attributes:
                    self._mention(owner, part)
        plain = self.plain.find("cases")
        if cases := self.root.find("cases"):
            self._cases(cases, {case.attributes["name"]: case for case in plain.children} if plain else {})
        elif plain:
            self.root.add(plain, "nodes", "dynamic", "observationcost")

    def _costs(self, costs: Part) -> list[str]:
        """The cost of observing a node is a table over the states of others. Give the nodes that lose theirs."""
        kept, stale = self.changes.kept, []
        for cost in costs.all("node"):
            change = kept.get(cost.id)
            if change and all(name in kept and not kept[name].reshaped for name in parents_of(cost)):
                cost.set("id", change.name)
                self.rename_parents(cost)
                continue
            if change:
                self.lose("the cost of observing {}", change.name)
            stale.append(cost.id)
            costs.remove(cost)
            if not costs.children:
                self.root.remove(costs)
        return stale

    def _arc(self, owner: Part, comment: Part, stale_costs: set[str]) -> None:
        """The arc is one of the network, or leads to the cost of observing its child."""
        parent, child = (self.changes.kept.get(comment.attributes.get(end, "")) for end in ("parent", "child"))
        if comment.attributes.get("cost") == "true":
            remains = child and child.old_name not in stale_costs
        else:
            remains = parent and child and (not child.rewired or parent.name in map(str, child.new.parents))
        if parent and child and remains:
            comment.set("parent", parent.name)
            comment.set("child", child.name)
        else:
            owner.remove(comment)
            self.lose("the comment on an arc into {}", child.name if child else comment.attributes.get("child", ""))

    def _mention(self, case: Part, part: Part) -> None:
        """A finding or a target. The findings of a scenario are the model's to keep or to lose."""
        name, state = part.attributes["node"], part.attributes.get("state")
        ids = self.state_ids.get(name)
        if name in self.changes.removed or (state and ids is not None and state not in ids):
            case.remove(part)
            title = case.attributes.get("name", "")
            self.lose("a part of the case {}", title, when=title not in self._scenarios or part.key != "evidence")
        elif name in self.changes.names:
            part.set("node", self.changes.names[name])
            part.set("state", ids[state] if ids and state else state)

    @property
    def _scenarios(self) -> list[str]:
        """The names of the cases that were read."""
        return list(getattr(self.changes.old, "scenarios", ()))

    def _cases(self, cases: Part, wanted: dict[str, Part]) -> None:
        """A case whose name is gone was renamed if a new scenario has its findings."""
        first = {case.attributes.get("name"): case for case in reversed(cases.all("case"))}
        own = {name: first[name] for name in self._scenarios if name in first}
        for name in [name for name in own if name not in wanted]:
            case = own.pop(name)
            twins = (new for new, other in wanted.items() if new not in own and _findings(other) == _findings(case))
            if twin := next(twins, None):
                own[twin] = case
                case.set("name", twin)
            else:
                cases.remove(case)
                self.lose("the case {}, which the model lacks", name, when=holds_more(case) or not wanted)
        for name, case in wanted.items():
            if name not in own:
                cases.add(own.setdefault(name, case))
            elif _findings(own[name]) != _findings(case):
                own[name].drop("evidence")
                for finding in case.children:
                    own[name].add(finding)
        cases.reorder([own[name] for name in wanted])


def holds_more(case: Part) -> bool:
    """Whether a case is more than a name and findings."""
    return len(case.attributes) > 1 or len(case.children) > len(case.all("evidence"))


def _findings(case: Part) -> dict[str | None, str | None]:
    return {each.attributes.get("node"): each.attributes.get("state") for each in case.all("evidence")}
