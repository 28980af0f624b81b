// Carrying the findings over an edit.

import { state } from "../base/store.js";
import { currentFindings } from "./findings.js";

/** The findings, once they and the chosen nodes have followed a change of name. */
export function following({ body }) {
  const findings = new Map(currentFindings());
  const found = findings.get(body?.node);
  const name = body?.name?.trim();
  if (body?.op === "rename_node") {
    for (const role of ["target", "other", "cursor"]) if (state[role] === body.node) state[role] = name;
    findings.delete(body.node);
    if (found) findings.set(name, found);
    state.nodes.get(body.node).name = name; // for the controls that still hold the old node
  }
  if (body?.op === "rename_state" && found?.value === body.state) findings.set(body.node, { ...found, value: name });
  return findings;
}
