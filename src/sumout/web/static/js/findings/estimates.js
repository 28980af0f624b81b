// Answers that are estimates, from sampling or from numerical integration, in words.

import { figure, percent } from "../base/format.js";

const SURE = 3; // standard errors

/** The standard error of a state's probability or of the "mean". It is 0 where that is exact. */
export const errorOf = (answer, name, field) => answer?.stderr?.[name]?.[field] ?? 0;

/** A probability in percent, without the sign. An estimate never shows as 0 or 100, though no sample says otherwise. */
export function beliefText(answer, name, label) {
  const [p, error] = [answer?.marginals[name]?.[label], errorOf(answer, name, label)];
  if (p === undefined) return "–";
  if (!error || (p > 0 && p < 1 - 1e-14)) return percent(p);
  const room = Math.min(50, Math.ceil(1000 * SURE * error) / 10);
  return p === 0 ? `<${room}` : `>${figure(100 - room)}`;
}

/** Whether that text needs the mark of an estimate, which a bound such as "<0.1" does not. */
export const isRough = (answer, name, label) =>
  errorOf(answer, name, label) > 0 && /^\d/.test(beliefText(answer, name, label));

/** How rough the answer for one node is, or "" if it is exact. */
export function errorText(answer, node) {
  if (!node.discrete) {
    const error = errorOf(answer, node.name, "mean");
    return error ? `An estimate. The mean has a standard error of ${figure(error, 2)}.` : "";
  }
  const error = Math.max(...node.states.map((label) => errorOf(answer, node.name, label)));
  return error ? `Estimates, with a standard error of up to ${figure(100 * error, 2)} percentage points.` : "";
}

export const isEstimate = (answer) =>
  Object.values(answer?.stderr ?? {}).some((errors) => Object.values(errors).some(Boolean));
