// The held-out accuracy of a learned model, in the overview.

import { state } from "../base/store.js";
import { questionsView } from "../panel/asking.js";

export const ACCURACY = ["Held-out accuracy", async (subject) => (await import("./held-out.js")).answer(subject)];

export function accuracyView() {
  if (!state.model.learned || state.model.dynamic) return null;
  const view = questionsView([ACCURACY]);
  // No finding changes it, so it is asked for only until it has come.
  return { ...view, paint: () => view.element[0].hasChildNodes() || view.paint() };
}
