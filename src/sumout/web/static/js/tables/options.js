// The options that are tucked away until they are wanted: how the file is read, and the rarer ones of a use.

import { field, h } from "../base/dom.js";
import { box } from "./controls.js";

const SEPARATORS = [
  [",", "Commas"],
  [";", "Semicolons"],
  ["tab", "Tabs"],
  ["|", "Bars"],
  ["space", "Spaces"],
  ["none", "Nothing: one column"],
];
const NAMED = { "\t": "tab", " ": "space", "\x02": "none" };
const ENCODINGS = [
  ["utf-8", "UTF-8"],
  ["utf-16", "UTF-16"],
  ["cp1252", "Western (Windows)"],
  ["cp1250", "Central European"],
  ["cp1257", "Baltic"],
  ["cp1254", "Turkish"],
  ["cp1251", "Cyrillic (Windows)"],
  ["koi8-r", "Cyrillic (KOI8-R)"],
  ["cp1253", "Greek"],
  ["cp1255", "Hebrew"],
  ["cp1256", "Arabic"],
  ["cp874", "Thai"],
  ["cp1258", "Vietnamese"],
  ["gb18030", "Chinese, simplified"],
  ["cp950", "Chinese, traditional"],
  ["cp932", "Japanese (Shift JIS)"],
  ["euc_jis_2004", "Japanese (EUC)"],
  ["cp949", "Korean"],
  ["mac_roman", "Western (old Mac)"],
  ["cp850", "Western (DOS)"],
];
const DECIMALS = [
  [".", "Point: 1,234.5"],
  [",", "Comma: 1.234,5"],
];

/** The words for an option's values. */
export const WORDS = { separator: SEPARATORS, encoding: ENCODINGS, decimal: DECIMALS };

export const wordFor = (option, value) => WORDS[option]?.find(([each]) => each === value)?.[1] ?? String(value);

function separator(form, choices, told) {
  const said = choices.get("separator");
  const isOther = said !== undefined && !SEPARATORS.some(([value]) => value === said);
  const commit = (text) => (text.length > 1 ? "Type one character" : choices.set("separator", text || undefined));
  return [
    form.choice("separator", "Cells are parted by", [told, ...SEPARATORS, ...(isOther ? [[said, said]] : [])]),
    field("Or by this character", box(isOther ? said : "", commit)),
  ];
}

export function readingOptions(form, choices, { form: file, columns }) {
  const automatic = (option, value = NAMED[file[option]] ?? file[option]) => {
    const isTold = columns.length && choices.get(option) === undefined && value;
    return [undefined, isTold ? `Automatic (${wordFor(option, value)})` : "Automatic"];
  };
  const [isText, isSheet] = [file.kind === "text", file.kind === "workbook"];
  const encoding = ["ascii", "utf-8-sig"].includes(file.encoding) ? "utf-8" : file.encoding;
  return [
    isText && separator(form, choices, automatic("separator")),
    (isText || isSheet) && [
      form.choice("header", "The first row holds", [
        [undefined, "Automatic"],
        [true, "The columns' names"],
        [false, "A case"],
      ]),
      form.number("skip", "Lines above the table", "Automatic", { least: 0 }),
      form.choice("decimal", "Decimal mark", [automatic("decimal"), ...DECIMALS]),
    ],
    !isSheet &&
      file.kind !== "parquet" &&
      form.choice("encoding", "Encoding", [automatic("encoding", encoding), ...ENCODINGS]),
    isText &&
      form.choice("quotes", "Quotes", [
        [undefined, "Automatic"],
        [true, "Enclose cells"],
        [false, "Are ordinary characters"],
      ]),
    form.choice("dates", "Dates are written", [
      [undefined, "Automatic"],
      ["dmy", "Day, month, year"],
      ["mdy", "Month, day, year"],
      ["ymd", "Year, month, day"],
    ]),
    field(
      "Also means missing",
      box("", (text) => void (text && choices.apply("missing", [text])), { placeholder: "Such as -99" }),
    ),
    choices.takes("case") &&
      form.choice("case", "Values like Male and male", [
        [undefined, "Ask"],
        ["merge", "Are one value"],
        ["keep", "Are different"],
      ]),
    choices.takes("weights") && form.column("weights", "Rows are weighted by", "Nothing"),
    (isText || isSheet) && form.flag("keep_empty", "Keep empty rows as cases", true),
    file.kind !== "parquet" && form.flag("faulty_rows", "Leave out faulty rows and totals", "skip"),
    isSheet && form.flag("formulas", "Take a formula with no result as missing", "missing"),
    choices.takes("unknown") && form.flag("unknown", "Take a value that is no state as missing", "skip"),
  ];
}

export const fileLines = (lines) =>
  lines.length > 0 &&
  h(
    "ol.file-lines.whole",
    { tabIndex: 0, "aria-label": "The file's first lines" },
    lines.map((line) => h("li", {}, line)),
  );
