// How far the findings moved a node, and whether by more than the noise of sampling.

import { state } from "../base/store.js";

const VISIBLE = { probability: 0.0005, sds: 0.005 };
const SIGNIFICANT = 4.5; // standard errors, since a large network has thousands of states that could stray by chance
const ROUGHER_SD = 3; // only a mean comes with its error, and a long tail makes that of the sd larger
const HALF_MOVED = 2.5; // sds, at which a small shift counts like the share of probability that it moves

/** Whether a difference between estimates with these standard errors is more than their noise. */
export const isSignificant = (difference, errors) => Math.abs(difference) > SIGNIFICANT * Math.hypot(...errors);

/** Whether a state's probability, or the "mean" or "sd", has left the prior visibly and by more than its error. */
export function hasMoved(name, field, before = state.prior, after = state.beliefs) {
  const [prior, now] = [before?.marginals[name], after?.marginals[name]];
  if (!prior || !now) return false;
  const discrete = state.nodes.get(name)?.discrete;
  const rougher = !discrete && field === "sd" ? ROUGHER_SD : 1;
  const errors = [before, after].map(({ stderr }) => rougher * (stderr?.[name]?.[discrete ? field : "mean"] ?? 0));
  const least = discrete ? VISIBLE.probability : VISIBLE.sds * prior.sd + 1e-12 * Math.abs(prior.mean);
  return Math.abs(now[field] - prior[field]) > least && isSignificant(now[field] - prior[field], errors);
}

/**
 * `size` runs from 0 towards 1. It is the rise of the state that rose most, which is `label`. For a number it grows with
 * `sds`: how far the mean and the sd moved together, in the prior's sds.
 */
export function movement(node, before = state.prior, after = state.beliefs) {
  const [prior, now] = [before?.marginals[node.name], after?.marginals[node.name]];
  const change = (field) => (hasMoved(node.name, field, before, after) ? now[field] - prior[field] : 0);
  if (!(node.discrete ? node.states : ["mean", "sd"]).some(change)) return { size: 0 };
  if (!node.discrete) {
    const sds = Math.hypot(change("mean"), change("sd")) / prior.sd;
    return { size: 1 / (1 + HALF_MOVED / sds), sds, now, prior };
  }
  const label = node.states.reduce((a, b) => (now[b] - prior[b] > now[a] - prior[a] ? b : a));
  return { size: now[label] - prior[label], label, now, prior };
}
