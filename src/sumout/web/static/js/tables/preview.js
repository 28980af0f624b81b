// What the dialog of a table shows, painted anew from each preview that the server gives.

import { fill, h, refill } from "../base/dom.js";
import { counted } from "../base/format.js";
import { grid, SHOWN_COLUMNS } from "./columns.js";
import { formOf, isBeingTyped } from "./controls.js";
import { fileLines, readingOptions } from "./options.js";
import { answers, asked, questionList, questionOf, sorted } from "./questions.js";
import { hiddenNodes } from "./uses.js";

function extent({ columns, rows, is_whole: isWhole }) {
  if (!columns.length) return "";
  const size = `${counted(columns.length, "column")}, ${isWhole ? "" : "judged from the first "}${counted(rows, "row")}`;
  return columns.length > SHOWN_COLUMNS ? `${size}. Up to ${SHOWN_COLUMNS} columns are shown` : size;
}

/** Keep what the user has scrolled to. */
function repaint(part, ...children) {
  const scrolled = [...part.querySelectorAll(".checks")].map((list) => list.scrollTop);
  refill(part, ...children);
  part.querySelectorAll(".checks").forEach((list, i) => (list.scrollTop = scrolled[i] ?? 0));
}

export function previewView(choices, uses, onpick) {
  const tabs = uses.map((use) => h("button", { onclick: () => onpick(use) }, use.text));
  const [size, given, fields, more] = [h("p.muted.grow"), h(".answers"), h(".fields"), h(".fields")];
  const questions = h(".stack", { role: "alert" });
  const notices = h(".stack.notices");
  const rows = h(".preview", { role: "region", "aria-label": "The first rows", tabIndex: 0 }, h("progress"));
  const search = h("input", { type: "search", placeholder: "Find a column", "aria-label": "Find a column" });
  search.oninput = () => fill(rows, grid(choices, search.value));
  search.onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  search.hidden = true;
  const element = h(
    ".table-view",
    {},
    h(".row.table-bar", {}, uses.length > 1 && h(".segments", {}, tabs), size, search),
    questions,
    given,
    fields,
    rows,
    notices,
    h("details", {}, h("summary", {}, "More options"), more),
  );

  /** A `failure` is the error of an earlier try, which is shown until it is `answered`. */
  function paint(preview, failure, answered) {
    const { use } = choices;
    const [form, said, hasColumns] = [formOf(choices), sorted(preview, choices), preview.columns.length > 0];
    const { sheet, sheets } = preview.form;
    const replace = (part, ...children) => {
      if (!(part.contains(document.activeElement) && isBeingTyped(document.activeElement))) repaint(part, ...children);
    };
    tabs.forEach((tab, i) => (tab.ariaPressed = String(uses[i] === use)));
    fill(size, extent(preview));
    search.hidden = preview.columns.length <= SHOWN_COLUMNS;
    if (search.hidden) search.value = "";
    rows.hidden = !hasColumns && !preview.lines.length;
    replace(rows, hasColumns ? grid(choices, search.value) : fileLines(preview.lines));
    replace(
      fields,
      sheets.length > 1 &&
        form.choice(
          "sheet",
          "Sheet",
          [sheet, ...sheets.filter((name) => name !== sheet)].map((name) => [name, name]),
        ),
      hasColumns && [use.fields?.(form), choices.takes("hidden") && hiddenNodes(form)],
    );
    const rare = [readingOptions(form, choices, preview), use.more?.(form)].flat(Infinity).filter(Boolean);
    replace(
      more,
      rare.filter((control) => control.matches(".field")),
      !use.submit && form.number("hours", "Hours that it may take", "1"),
      h(
        ".ticks.whole",
        {},
        rare.filter((control) => !control.matches(".field")),
      ),
      hasColumns && fileLines(preview.lines),
    );
    const isFailure = ({ message }) => message === failure?.message;
    const open = failure && !said.questions.some(isFailure) ? [questionOf(failure), ...said.questions] : said.questions;
    replace(
      questions,
      questionList(open, choices, (each) => isFailure(each) && answered()),
    );
    replace(given, answers(choices));
    replace(
      notices,
      said.notices.map((each) => asked(".notice", each, choices)),
    );
  }

  return { element, paint };
}
