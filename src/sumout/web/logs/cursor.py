"""What the cards of the slices show while the cursor is at one step of a timeline."""

from pydantic import BaseModel, Field

from sumout import EvidenceError
from sumout.web.logs.timeline import LogTimeline, Outlook, belief_columns
from sumout.web.slices.revision import Slices


class StepQuery(Outlook):
    step: int = Field(ge=0)


class StepView(BaseModel):
    """By card: `Rain` is at the step, and `Rain[t-1]` at the one before."""

    revision: int
    log: str = Field(description="The stamp of the log that was followed.")
    marginals: dict[str, dict[str, float]] = Field(description="None before step 0, or from an impossible step on.")
    stderr: dict[str, dict[str, float]] | None = Field(description="Of each marginal that is an estimate.")
    observed: dict[str, str | float]
    times: dict[int, str] = Field(description="By lag, if the log has times.")


def at_step(timeline: LogTimeline, slices: Slices, step: int, revision: int, stamp: str) -> StepView:
    if step >= len(timeline.log):
        raise EvidenceError(f"The log and the forecast end at step {len(timeline.log) - 1:,}")
    cards = [card for card in slices.cards.values() if not card.since and (card.lag or 0) <= step]
    lags = sorted({card.lag or 0 for card in cards})
    beliefs = {lag: timeline.beliefs.iloc[step - lag].to_dict() for lag in lags if step - lag < len(timeline.beliefs)}
    marginals, errors, observed = {}, {}, {}
    for card in cards:
        node, name, lag = slices.model[card.variable], str(card.name), card.lag or 0
        if row := beliefs.get(lag):
            columns = {str(field): f"{node.name}={field}" for field in belief_columns(node)}
            marginals[name] = {field: row[column] for field, column in columns.items()}
            if own := {
                field: row[f"{column}_stderr"] for field, column in columns.items() if f"{column}_stderr" in row
            }:
                errors[name] = own
        if node.name in timeline.log and len(cell := timeline.log[node.name].iloc[[step - lag]].dropna()):
            observed[name] = cell.item()
    times = dict(zip(lags, timeline.clock.texts([step - lag for lag in lags]), strict=True)) if timeline.clock else {}
    return StepView(
        revision=revision, log=stamp, marginals=marginals, stderr=errors or None, observed=observed, times=times
    )
