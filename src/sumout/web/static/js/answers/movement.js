// How far the findings moved a node.

import { state } from "../base/store.js";

/** How far the findings moved a node, from 0 to 1: the rise of the state that rose most, or its mean's shift in sds. */
export function movement(node) {
  const [now, prior] = [state.beliefs?.marginals[node.name], state.prior?.marginals[node.name]];
  if (!now || !prior) return { size: 0 };
  if (!node.discrete) {
    const shift = prior.sd ? (now.mean - prior.mean) / prior.sd : 0;
    return { size: Math.min(1, Math.abs(shift) / 2.5), shift, now };
  }
  const label = node.states.reduce((a, b) => (now[b] - prior[b] > now[a] - prior[a] ? b : a));
  return { size: Math.max(0, now[label] - prior[label]), label, now, prior };
}
