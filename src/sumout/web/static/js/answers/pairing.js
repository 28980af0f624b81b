// Choosing a second node to compare the target with.

import { nodePicker } from "../base/picker.js";
import { choose } from "../base/store.js";
import { hint } from "../base/widgets.js";

export const answer = ({ node }) => [
  hint("Shift-click a second node, or name it here, to see its effect and whether the two are independent"),
  nodePicker(
    "Compare with another node",
    (name) => choose(node.name, name),
    (other) => other !== node,
  ),
];
