// The findings as the server takes them, and in words.

import { state } from "../base/store.js";

/** The findings as the fields of a request. */
export function asCase(findings = state.findings) {
  const those = (set) =>
    Object.fromEntries([...findings].filter(([, f]) => f.set === set).map(([name, f]) => [name, f.value]));
  return { evidence: those(false), do: those(true), assume_causal: state.assumeCausal, ...state.deciding };
}

export const findingText = (name, { value, set }) => (set ? `do(${name} = ${value})` : `${name} = ${value}`);
