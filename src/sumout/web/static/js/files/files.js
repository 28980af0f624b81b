// Files in and out: choosing or dropping one, downloading, and saving over the opened one.

import { call, download } from "../base/api.js";
import { bullets, dialog, toast } from "../base/dialogs.js";
import { byId, field, fill, h, select } from "../base/dom.js";
import { modelPath, state } from "../base/store.js";
import { offerTable } from "../tables/tables.js";
import { inTurn, refresh, show } from "./models.js";

const TABLE = /\.(csv|tsv|tab|txt|data|xlsx?|parquet|pq|arff|jsonl|ndjson)(\.gz)?$/i;
const FORMATS = [
  ["json", "sumout (.json)"],
  ["xdsl", "GeNIe (.xdsl)"],
  ["net", "Hugin (.net)"],
  ["dne", "Netica (.dne)"],
  ["bif", "BIF (.bif)"],
  ["xmlbif", "XMLBIF (.xmlbif)"],
  ["dsc", "MSBN (.dsc)"],
  ["uai", "UAI (.uai)"],
  ["dot", "Graphviz (.dot)"],
  ["dag", "dagitty (.dag)"],
];

async function receive(file, isTable = TABLE.test(file.name)) {
  toast(`Reading ${file.name}…`);
  const answer = await call("POST", isTable ? "tables" : "models/upload", { body: file, query: { name: file.name } });
  fill(byId("toasts"));
  await (isTable ? offerTable(answer) : show(answer));
}

export function chooseFile(isTable) {
  const input = h("input", { type: "file", onchange: () => input.files.length && receive(input.files[0], isTable) });
  input.click();
}

addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").hidden = false;
});
addEventListener("dragleave", (event) => event.relatedTarget || (byId("drop").hidden = true));
addEventListener("drop", (event) => {
  byId("drop").hidden = true;
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (document.querySelector("dialog[open]")) return;
  if (files.length > 1) toast("Drop one file at a time", true);
  else receive(files[0]);
});

export function offerDownload() {
  const verdict = h("", { "aria-live": "polite" });
  const format = select(FORMATS, { onchange: check });
  async function check() {
    const asked = format.value;
    const listed = (losses) => bullets(losses) || h("p.muted", {}, "This format keeps everything.");
    const content = await inTurn(() => call("GET", modelPath("losses"), { query: { format: asked } })).then(
      listed,
      (error) => h("p.fault", {}, error.message),
    );
    if (asked === format.value) fill(verdict, content);
  }
  async function submit() {
    await inTurn(() => download(modelPath("download"), { format: format.value }));
    await refresh();
  }
  dialog({ title: "Download the model", body: [field("Format", format), verdict], action: "Download", submit });
  check();
}

async function overwrite(confirm) {
  const { copy_of_old: copy } = await inTurn(() =>
    call("POST", modelPath("save"), { query: { revision: state.model.revision, confirm } }),
  );
  await refresh();
  toast(`Saved ${state.model.name}.${copy ? ` The old file is kept as ${copy}.` : ""}`);
}

export async function save() {
  if (document.activeElement.matches("#panel :is(input, textarea)")) await byId("stage").focus(); // which sends what was typed
  if (!state.model.can_save) return offerDownload();
  try {
    await overwrite(false);
  } catch (error) {
    if (error.kind === "Stale") refresh();
    if (error.kind !== "WouldLose") throw error;
    const body = [
      bullets(error.details),
      h("p.muted", {}, "To leave the file as it is, cancel and download the model instead."),
    ];
    dialog({ title: `Overwrite ${state.model.name}?`, body, action: "Overwrite", submit: () => overwrite(true) });
  }
}
