// Files that come in, chosen or dropped.

import { call } from "../base/api.js";
import { toast } from "../base/dialogs.js";
import { byId, fill, h } from "../base/dom.js";
import { show } from "./models.js";

const START = 1 << 16; // bytes that tell a model from a table

async function receive(file, isTable) {
  const query = { name: file.name };
  const start = await file
    .slice(0, START)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} cannot be read. If it is a folder, drop a file from it`);
    });
  isTable ??= (await call("POST", "models/detect", { body: new Blob([start]), query })) === "table";
  if (isTable) return (await import("../tables/tables.js")).openTable(file);
  toast(`Reading ${file.name}…`);
  const answer = await call("POST", "models/upload", { body: file, query });
  fill(byId("toasts"));
  await show(answer);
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
