"""What to check next: the value of information."""

from fastapi import APIRouter
from pydantic import Field

from sumout import Network
from sumout.web.answers.asking import About, FrameView, served
from sumout.web.answers.costs import cost_of, sampling_cost
from sumout.web.lanes import LaneTask

router = APIRouter()

_CASES = 100_000  # that are drawn where a number's bits have no closed form
_PER_NUMBER = 5e6  # operations for the bits of one candidate from those cases
_PER_PAIR = 1e8  # or from their nearest neighbours, where the target is a number too


class Candidates(About):
    numbers: bool = Field(False, description="Take continuous variables as candidates too.")


@served(router, "/next")
def what_next(net: Network, about: Candidates) -> LaneTask[FrameView]:
    """What each further finding would tell, as `Posterior.value_of_information` gives it."""
    post, target = about.posterior(net), net[about.target]
    undecided = [node.name for node in post.network.nodes if node.role == "decision" and node.name not in post.observed]
    passed = {*post.observed, *about.fixed(net), target.name, *net.graph.descendants(*undecided)}
    nodes = [n for n in net.nodes if n.role == "chance" and n.name not in passed and (n.is_discrete or about.numbers)]

    def run() -> FrameView:
        return FrameView.of(post.value_of_information(target.name, [n.name for n in nodes]).reset_index(), about.top)

    operations, numbers = cost_of(post) * (len(target.states) or 1), sum(not node.is_discrete for node in nodes)
    is_normal = post.method.is_exact and not any(node.is_discrete for node in net.nodes)
    if (numbers or not target.is_discrete) and not is_normal:
        operations += sampling_cost(post.network, _CASES) + numbers * (_PER_NUMBER if target.is_discrete else _PER_PAIR)
    return LaneTask(operations, run)
