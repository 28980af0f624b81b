// Numbers in words, and as they are typed.

/** A probability in percent, without the sign. Only certainty shows as 0 or 100. */
export function percent(p) {
  if (p === 0) return "0";
  if (p > 1 - 1e-14) return "100";
  if (p < 0.0005) return "<0.1";
  return p >= 0.9995 ? ">99.9" : (100 * p).toFixed(1);
}

export function figure(x, digits = 4) {
  const size = Math.abs(x);
  const text =
    x && (size < 1e-4 || size >= 1e9)
      ? x.toExponential(Math.min(digits, 15) - 1)
      : String(+x.toPrecision(Math.min(digits, 15)));
  return text.replace(/^-/, "−");
}

/** With enough digits to show a difference the size of `spread`. */
export function figureAt(x, spread, digits = 3) {
  if (!spread) return figure(x, 10);
  if (Math.abs(x) < spread * 1e-6) return "0";
  return figure(x, digits + Math.max(0, Math.floor(Math.log10(Math.abs(x) / spread))));
}

export const signed = (x, text) => (x > 0 ? "+" : x < 0 ? "−" : "") + text;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** The number that was typed, or NaN. A comma is a decimal mark, except where it could as well group thousands. */
export function parseNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (/^[+-]?[1-9]\d{0,2},\d{3}$/.test(text) || !/^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i.test(text)) return NaN;
  const number = Number(text.replace(",", "."));
  return Number.isFinite(number) ? number : NaN;
}

export const NUMBER_ADVICE = "Type a number such as 38.5 or 1200, with no mark between thousands";

/** The number that was typed. It throws if there is none. */
export function numberIn(text, advice = NUMBER_ADVICE) {
  const number = parseNumber(text);
  if (Number.isNaN(number)) throw new Error(advice);
  return number;
}

/** The cuts between bins that were typed. It throws unless they are rising numbers. */
export function cutsIn(text) {
  const words = text.split(/,?[\s;]+/).filter(Boolean);
  const cuts = words
    .flatMap((word) => (/[,.].*[,.]/.test(word) ? word.split(",") : word))
    .map((word) => numberIn(word));
  if (cuts.some((cut, i) => cut <= cuts[i - 1])) throw new Error("Each cut must be greater than the one before it");
  return cuts;
}
