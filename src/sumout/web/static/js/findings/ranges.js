// Numbers and ranges as people type them. The ends of a range are included, so "> 38" begins at the next float above 38:
// the difference counts where a number has a probability of its own, as 0 has for max(0, X).

import { NUMBER_ADVICE, numberIn } from "../base/format.js";
import { splitsBin } from "./values.js";

const ADVICE = `${NUMBER_ADVICE}; or a range such as > 38 or 36 to 38`;
const ONE_SIDED = /^(<=?|>=?|[≤≥])(.*)$/;
const JOINT = /\s+to\s+|\.{2,3}|[…–—]|(?<=\d)\s*-(?=\s*[\d.,−-])/i;

/** The float next to `x`, upwards for a `direction` of 1 and downwards for -1. */
function next(x, direction) {
  if (x === 0) return direction * Number.MIN_VALUE;
  const floats = new Float64Array([x]);
  new BigInt64Array(floats.buffer)[0] += BigInt(direction * Math.sign(x));
  return floats[0] + 0;
}

/** The finding that a number lies between two ends, of which one may be null. It throws if the node cannot take it. */
export function rangeOf(node, low, high) {
  if (low === null && high === null) throw new Error("Give at least one end of the range");
  if (low !== null && high !== null && low >= high) throw new Error("Give the lower end of the range first");
  if (node.cuts && splitsBin(node, [low, high])) {
    throw new Error(`This node has bins, so a range must end where they meet: at ${node.cuts.join(", ")}`);
  }
  return { between: [low, high] };
}

/** The number or range that was typed. It throws advice if there is neither. */
export function parseValue(node, typed) {
  const text = typed.trim();
  const [, sign, rest] = text.match(ONE_SIDED) ?? [];
  if (sign) {
    const direction = /[>≥]/.test(sign) ? 1 : -1;
    const number = numberIn(rest, ADVICE);
    const end = /^[<>]$/.test(sign) && !node.cuts ? next(number, direction) : number;
    return direction > 0 ? rangeOf(node, end, null) : rangeOf(node, null, end);
  }
  const parts = text.split(JOINT);
  if (parts.length !== 2) return numberIn(text, ADVICE);
  return rangeOf(node, ...parts.map((part) => (part.trim() ? numberIn(part, ADVICE) : null)));
}

/** An end as it was typed, and whether that number itself is left out. `inwards` is 1 for the lower end. */
export function typedEnd(end, inwards) {
  const beyond = next(end, -inwards);
  return String(beyond).length + 4 < String(end).length ? [beyond, true] : [end, false];
}

/** A range in the words that `parseValue` reads. A cut belongs to the bin above it. */
export function rangeText(node, { between: [low, high] }) {
  if (low === null && high === null) return "any value";
  if (low !== null && high !== null) return `${low} to ${high}`;
  const [end, strict] = high === null ? typedEnd(low, 1) : typedEnd(high, -1);
  return `${high === null ? (strict ? ">" : "≥") : strict || node?.cuts ? "<" : "≤"} ${end}`;
}
