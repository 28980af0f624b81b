// Where beliefs come from.

import { call } from "../base/api.js";
import { modelPath, state } from "../base/store.js";
import { asCase } from "./case.js";

const sources = [];

/** Where `applies()`, beliefs come from `ask({body, signal})`, which takes and gives what `/query` does, or more. */
export const addSource = (applies, ask) => sources.push({ applies, ask });

/** The beliefs under some findings. Once `signal` is aborted, the server stops its work and this throws. */
export async function query(findings, signal, densities = true) {
  const request = { body: { ...asCase(findings), densities, samples: state.samples }, signal };
  const source = sources.find(({ applies }) => applies());
  const beliefs = await (source?.ask(request) ?? call("POST", modelPath("query"), request));
  signal.throwIfAborted();
  return beliefs;
}
