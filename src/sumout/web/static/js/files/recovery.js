// Offering back the work that was not saved when a server ended.

import { call } from "../base/api.js";
import { dialog, toast } from "../base/dialogs.js";
import { byId, fill, h, iconButton } from "../base/dom.js";
import { show } from "./models.js";

const MOST_LISTED = 4;

const when = (work) => new Date(work.modified).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
const discard = (work) => call("DELETE", `unsaved/${work.id}`);

async function restore(work) {
  toast(`Restoring ${work.name}…`);
  const model = await call("POST", `unsaved/${work.id}/restore`);
  fill(byId("toasts"));
  await show(model);
  toast(`${model.name} is back as you left it, and is not saved yet.`);
}

/** Ask about the changes to the model that has just been opened. Put off once, they wait on the opening page. */
export function offerBack(work) {
  const key = `offered ${work.id}`;
  if (sessionStorage.getItem(key)) return;
  const dropping = h("button.danger.apart", { onclick: () => discard(work).then(close, refused) }, "Discard");
  const { close, say } = dialog({
    title: "Restore your changes?",
    body: [
      h(
        "p",
        {},
        `${work.name} had changes that were not saved when the workbench stopped. The last change was on ${when(work)}.`,
      ),
      !work.in_place &&
        h("p", {}, "The model has changed since then, so your version opens beside it. Nothing is overwritten."),
      dropping,
    ],
    action: "Restore",
    dismiss: "Later",
    submit: () => restore(work),
    onclose: () => sessionStorage.setItem(key, "yes"),
  });
  const refused = (error) => say(error.message);
  const footer = dropping.form.querySelector("footer");
  footer.prepend(dropping);
  footer.lastElementChild.focus();
}

/** The list for the opening page, which `changed` draws again. */
export function unsavedList(works, changed) {
  const confirm = (title, those) =>
    dialog({
      title,
      body: h("p", {}, "The changes that were not saved will be gone for good."),
      action: "Discard them",
      submit: () => Promise.all(those.map(discard)).finally(changed),
    });
  const row = (work) =>
    h(
      ".opened.row",
      {},
      h(".grow", {}, h("strong", {}, work.name), " ", h("span.muted.number", {}, when(work))),
      h("button", { "aria-label": `Restore ${work.name}`, onclick: () => restore(work) }, "Restore"),
      iconButton("close", `Discard ${work.name}`, () => confirm(`Discard ${work.name}?`, [work])),
    );
  const older = works.slice(MOST_LISTED);
  const dropOlder = () => confirm(`Discard the ${older.length} older?`, older);
  return h(
    ".stack",
    {},
    works.slice(0, MOST_LISTED).map(row),
    older.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, `${older.length} older`),
        h(
          ".stack",
          {},
          older.map(row),
          h("", {}, h("button.danger", { onclick: dropOlder }, "Discard the older ones")),
        ),
      ),
  );
}
