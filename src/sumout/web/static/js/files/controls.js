// The toolbar's parts that tell of the open model's name and file: the name, "Not saved", and Save.

import { dialog, toast } from "../base/dialogs.js";
import { field, fill, h, icon } from "../base/dom.js";
import { on, state } from "../base/store.js";
import { edit } from "./models.js";

export const save = async () => (await import("./saving.js")).save();

function describe() {
  const { model } = state;
  const title = h("input", { value: model.title ?? "", maxLength: 500, autocomplete: "off" });
  const description = h("textarea", { value: model.description ?? "", rows: 4 });
  // A box normalises the ends of lines, so it is compared with what it showed at first.
  const shown = { title: title.value, description: description.value };
  function submit() {
    const changed = Object.entries({ title, description }).filter(([key, box]) => box.value !== shown[key]);
    const notes = Object.fromEntries(changed.map(([key, box]) => [key, box.value.trim()]));
    if (changed.length) return edit({ op: "describe_model", ...notes });
  }
  async function rename() {
    await submit();
    close();
    await (await import("./saving.js")).saveAs();
  }
  const file =
    model.can_save &&
    h("p.muted", {}, `Its file is ${model.name}. `, h("button.link", { onclick: rename }, "Save as…"));
  const { close } = dialog({
    title: "Name the model",
    body: [field("Model name", title), field("Description", description), file],
    action: "Apply",
    submit,
  });
  title.select();
}

const text = h("span.clip", { id: "model-name" });

export const name = h(
  "button.quiet.naming",
  { title: "Name and describe the model", onclick: describe },
  text,
  icon("pencil"),
);
export const unsaved = h("span", { id: "unsaved" });
export const saving = h("button.primary", { onclick: save }, "Save");

let told = null;

on("model marks", () => {
  const { model } = state;
  if (!model) return;
  const fault =
    model.journal_fault &&
    `Your changes would not survive a crash: ${model.journal_fault}. Save or download the model.`;
  fill(text, model.name);
  fill(unsaved, fault ? "Not saved, at risk" : "Not saved");
  Object.assign(unsaved, { hidden: !model.unsaved, title: fault ?? "" });
  unsaved.classList.toggle("at-risk", Boolean(fault));
  saving.title = `${model.can_save ? `Save to ${model.name}` : "Save under a name"} (Ctrl S)`;
  if (fault && fault !== told) toast(fault, true);
  told = fault;
});
