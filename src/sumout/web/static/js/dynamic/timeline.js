// What the side panel says of a card in a dynamic network: which steps it stands for, and which it sets.

import { h, icon } from "../base/dom.js";
import { nameShown, state } from "../base/store.js";
import { hint } from "../base/widgets.js";
import { editParameters } from "../editing/actions.js";
import { edit } from "../files/models.js";
import { course } from "./course.js";

const GIVEN = { filter: "the log up to that step", smooth: "the whole log" };

/** In place of the questions about a plain network, none of which the two slices could answer. */
export function timelineView(node) {
  if (!state.model.dynamic) return null;
  const { lag } = state.model.dynamic.cards[node.name];
  const element = h("section");
  function paint() {
    const step = course.cards?.step - lag;
    const given = course.timeline?.logged ? `given ${GIVEN[course.of]}` : "with no log";
    const when =
      step < 0 ? "This card lies before the first step." : `Beliefs at step ${step.toLocaleString("en")}, ${given}.`;
    const always = lag === null ? " It is static: one value holds for the whole sequence." : "";
    element.replaceChildren(hint(course.cards && when, always, " The plot under the network has every step."));
  }
  return { element, paint };
}

function stepsText(stages, at) {
  const [since, until] = [stages[at].since, stages[at + 1]?.since];
  if (until === undefined) return since ? `step ${since} onwards` : "every step";
  return until === since + 1 ? `step ${since}` : `steps ${since} to ${until - 1}`;
}

function furtherBack(node) {
  const variables = Object.keys(state.model.dynamic.stages);
  const options = variables.map((name) => h("option", { selected: name === node.name }, nameShown(name)));
  const parent = h("select.grow", { "aria-label": "The earlier parent" }, options);
  const lag = h("input.steps-box", { type: "number", min: 1, value: 2, required: true, "aria-label": "Steps back" });
  function onsubmit(event) {
    event.preventDefault();
    return edit({
      op: "add_arc",
      parent: `${variables[parent.selectedIndex]}[t-${lag.valueAsNumber}]`,
      child: node.name,
    });
  }
  return h(
    "details",
    {},
    h("summary", {}, "A parent from further back"),
    h("form.row", { onsubmit }, parent, lag, "back", h("button", { type: "submit" }, "Add")),
  );
}

/** Above the editor: for which steps this card's parents and parameters hold, and the way to those of the others. */
export function sliceSection(node) {
  if (!state.model.dynamic) return null;
  const { cards, stages, undrawn } = state.model.dynamic;
  const { variable, lag } = cards[node.name];
  if (lag === null) return h("section", {}, hint("It is static: one value holds for the whole sequence."));
  const own = stages[variable];
  const at = own.length === 1 ? 0 : own.findIndex((stage) => stage.node === node.name);
  const show = ({ node: name }) => editParameters(state.nodes.get(name) ?? undrawn.find((each) => each.name === name));
  const other = (stage, i) =>
    i !== at && h("button", { onclick: () => show(stage) }, icon("table"), `Parameters of ${stepsText(own, i)}`);
  return h(
    "section",
    {},
    lag > 1
      ? hint(`This card stands for ${nameShown(variable)} ${lag} steps earlier, and has no parameters of its own.`)
      : hint(`This card's parents and parameters hold for ${stepsText(own, at)}. Its name and states hold for all.`),
    own.length > 1 && h(".row.wrap", {}, own.map(other)),
    lag === 0 && furtherBack(node),
  );
}
