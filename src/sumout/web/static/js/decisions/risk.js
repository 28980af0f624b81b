// The risk profile: how the total utility may turn out.

import { counted, percent } from "../base/format.js";
import { h } from "../base/dom.js";
import { nameShown, state } from "../base/store.js";
import { hint, ranked } from "../base/widgets.js";
import { amount } from "./diagram.js";

export async function risk({ node, ask }) {
  const lacking = node.role === "utility" && !Object.hasOwn(state.beliefs.utilities, node.name);
  const { mean, outcomes, quantiles, draws } = await ask("risk", { utility: lacking ? node.name : null });
  const row = (label, share) => [label, share, `${percent(share)}%`];
  return [
    hint(`The total of the utilities${state.beliefs.open.length ? ", if the best strategy is followed" : ""}`),
    ranked(outcomes.map(([total, share]) => row(amount(total), share))),
    ranked(quantiles.map(([share, total]) => [`${100 * share}th percentile`, share, amount(total)])),
    draws && hint(`Estimated from ${counted(draws, "sample")}, since the totals are too many to list.`),
    lacking && h("p", {}, `${nameShown(node.name)} itself has the mean ${amount(mean)}.`),
  ].filter((part) => part && part.hasChildNodes());
}
