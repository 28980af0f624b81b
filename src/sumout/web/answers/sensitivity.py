"""The parameters to which a target is most sensitive."""

from fastapi import APIRouter

from sumout import Network
from sumout.web.answers.asking import About, FrameView, served
from sumout.web.answers.costs import cost_of
from sumout.web.lanes import LaneTask

router = APIRouter()

_PER_ENTRY = 1e3  # operations for each row of the table


@served(router, "/sensitivity")
def sensitivity(net: Network, about: About) -> LaneTask[FrameView]:
    """The entries of the CPTs that move the target, as `Posterior.sensitivity` gives them."""
    post, chosen = about.posterior(net), [*about.fixed(net), *(node.name for node in net.decisions)]

    def run() -> FrameView:
        table = post.sensitivity(about.target, about.state)
        return FrameView.of(table[(table["derivative"] != 0) & ~table["variable"].isin(chosen)], about.top)

    passes = 2 * (len(net[about.target].states) or 1)
    return LaneTask(cost_of(post, [about.target]) * passes + _PER_ENTRY * post.network.n_parameters, run)
