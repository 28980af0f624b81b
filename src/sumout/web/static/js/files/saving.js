// Saving a model on the server, and downloading it. Each says first what would not be kept.

import { call, download } from "../base/api.js";
import { bullets, dialog, toast } from "../base/dialogs.js";
import { field, fill, h, select } from "../base/dom.js";
import { modelPath, state } from "../base/store.js";
import { flushTyping } from "../editing/typing.js";
import { inTurn, refresh } from "./models.js";

async function formatChoices() {
  await flushTyping();
  return inTurn(() => call("GET", modelPath("formats")));
}

function formatList(formats, chosen, onchange) {
  return select(
    formats.map(({ name, title }) => [name, title]),
    { value: chosen, onchange },
  );
}

export async function offerDownload() {
  const choices = await formatChoices();
  const verdict = h(".stack", { "aria-live": "polite" });
  const format = formatList(choices.formats, choices.format, () => (checked = check()));
  async function check() {
    const asked = format.value;
    fill(verdict, h("p.muted", {}, "Checking what this format keeps…"));
    const listed = (losses) => bullets(losses) || h("p.muted", {}, "This format keeps everything.");
    const content = await inTurn(() => call("GET", modelPath("losses"), { query: { format: asked } })).then(
      listed,
      (error) => h("p.fault", {}, error.message),
    );
    if (asked === format.value) fill(verdict, content);
  }
  async function submit() {
    await checked;
    await inTurn(() => download(modelPath("download"), { format: format.value }));
    await refresh();
  }
  let checked = check();
  dialog({ title: "Download the model", body: [field("Format", format), verdict], action: "Download", submit });
}

async function write(query) {
  try {
    const { copy_of_old: copy } = await inTurn(() =>
      call("POST", modelPath("save"), { query: { revision: state.model.revision, ...query } }),
    );
    await refresh();
    toast(`Saved ${state.model.name}.${copy ? ` The old file is kept as ${copy}.` : ""}`);
  } catch (error) {
    if (error.kind === "Stale") refresh();
    if (error.kind === "FileError") error.message += ". To keep your changes, download the model";
    throw error;
  }
}

/** Write, once the user has agreed to whatever would be lost. It gives whether that was done. */
async function writeAsking(query, otherwise) {
  try {
    await write(query);
    return true;
  } catch (error) {
    if (error.kind !== "WouldLose") throw error;
    let isDone = false;
    return new Promise((resolve) => {
      const { close } = dialog({
        title: `Save ${query.name ? "as " : ""}${query.name ?? state.model.name}?`,
        body: [bullets(error.details), otherwise?.(() => close())],
        action: "Save anyway",
        submit: () => write({ ...query, confirm: true }).then(() => (isDone = true)),
        onclose: () => resolve(isDone),
      });
      document.activeElement.form.querySelector("[type=submit]").focus(); // safe, since the old file is kept
    });
  }
}

/** Ask for a file's name. `fault` is why the model's own format cannot hold it. */
export async function saveAs(fault) {
  const { folder, format: own, formats: all } = await formatChoices();
  const formats = all.filter((each) => !each.graph_only);
  const extension = (each) => each.file.slice(each.file.lastIndexOf("."));
  const typed = () => formats.find((each) => name.value.trim().toLowerCase().endsWith(extension(each)));
  const usual = formats.find((each) => each.name === (fault ? "json" : own));
  const name = h("input", { value: usual.file, spellcheck: false, autocomplete: "off", required: true });
  const format = formatList(formats, usual.name, () => {
    const stem = typed() ? name.value.trim().slice(0, -extension(typed()).length) : name.value.trim();
    name.value = stem + extension(formats[format.selectedIndex]);
  });
  name.oninput = () => (format.value = typed()?.name ?? format.value);
  dialog({
    title: "Save the model",
    body: [
      fault && h("p", {}, fault),
      field("File name", name),
      field("Format", format),
      h("p.muted", {}, `In ${folder}`),
    ],
    action: "Save",
    submit: () => writeAsking({ name: name.value.trim(), format: format.value }),
  });
  name.setSelectionRange(0, name.value.lastIndexOf("."));
}

export async function save() {
  if (!state.model.can_save) return saveAs();
  await flushTyping();
  const otherwise = (close) =>
    h("p", {}, h("button.link", { onclick: () => (close(), saveAs()) }, "Save as another file instead"));
  await writeAsking({}, otherwise).catch((error) => {
    if (error.kind !== "BadFile") throw error;
    return saveAs(error.message);
  });
}
