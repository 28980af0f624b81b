// What the user has said about a table: how to read it, and the options of each use.

/** Those that say where the columns are. A change to one may give other columns. */
const LAYOUT = ["separator", "encoding", "header", "skip", "quotes", "sheet"];
const OF_CELLS = ["decimal", "formulas", "missing", "text", "dates", "recode"];
const READING = [...LAYOUT, ...OF_CELLS, "keep_empty", "faulty_rows", "rename"];
const SHARED = [...READING, "kinds", "case", "ignore", "weights", "unknown"];
const [BY_COLUMN, OF_COLUMNS] = [
  ["kinds", "recode"],
  ["ignore", "text"],
];

export const without = (mapping, key) => Object.fromEntries(Object.entries(mapping ?? {}).filter(([k]) => k !== key));
export const entry = (mapping, key) => (mapping && Object.hasOwn(mapping, key) ? mapping[key] : undefined);
export const toggled = (list, item, on) => [...(list ?? []).filter((each) => each !== item), ...(on ? [item] : [])];

export class Choices {
  use = null;
  columns = []; // of the latest preview that had any
  statesKept = false; // whether a word such as NA was said to be a state
  #shared = {};
  #own = new Map(); // task -> its options
  #naming = new Set(["weights"]); // the options whose value is one column
  #offered = new Set();

  constructor(onchange) {
    this.changed = onchange;
  }

  /** Start from a task that was sent before. */
  restore(use, task) {
    this.use = use;
    for (const [option, value] of Object.entries(task))
      if (!["task", "table", "model"].includes(option)) this.#store(option)[option] = value;
    this.statesKept = "missing" in task;
  }

  get(option) {
    return this.#store(option)[option];
  }

  /** With `undefined`, the option is left out. */
  set(option, value) {
    this.#store(option)[option] = value;
    if (LAYOUT.includes(option)) this.#shared.rename = undefined;
    this.changed();
  }

  /** Note that the present use has a control for an option of its own. */
  offer(option, namesColumn = false) {
    this.#offered.add(`${this.use.task} ${option}`);
    if (namesColumn) this.#naming.add(option);
  }

  takes(option) {
    return (
      READING.includes(option) || this.use.takes.includes(option) || this.#offered.has(`${this.use.task} ${option}`)
    );
  }

  /** The options of the present use, as the API takes them. */
  options() {
    const shared = Object.entries(this.#shared).filter(([option]) => this.takes(option));
    return { ...Object.fromEntries(shared), ...this.#store() };
  }

  /** Give the present use its first values, if it has none yet. */
  begin() {
    const own = this.#store();
    const first = Object.entries(this.use.start?.(this.columns.map((column) => column.name)) ?? {});
    const fresh = first.filter(([option, value]) => !(option in own) && value !== undefined);
    Object.assign(own, Object.fromEntries(fresh));
    return fresh.length > 0;
  }

  /** A list or a mapping adds to what was said before. */
  apply(option, value) {
    const before = this.get(option);
    if (option === "missing" && !value.length) this.statesKept = true;
    if (option === "rename") {
      const place = (key) => this.columns.findIndex((column) => column.name === key);
      for (const [key, name] of Object.entries(value)) this.rename(place(key) < 0 ? key - 1 : place(key), name);
    } else if (option === "recode") {
      const added = Object.entries(value).map(([name, pairs]) => [name, { ...entry(before, name), ...pairs }]);
      this.set(option, { ...before, ...Object.fromEntries(added) });
    } else if (Array.isArray(value)) this.set(option, [...new Set([...(before ?? []), ...value])]);
    else this.set(option, value instanceof Object ? { ...before, ...value } : value);
  }

  /** What was said of the column follows it to its new name. */
  rename(place, name) {
    const column = this.columns[place];
    const isShared = (field) => this.columns.some((other) => other !== column && other[field] === column[field]);
    const key = isShared("header") ? String(place + 1) : column.header;
    const others = without(this.#shared.rename, key);
    this.#shared.rename = name === column.header ? others : { ...others, [key]: name };
    if (!isShared("name")) this.#follow((old) => (old === column.name ? name : old));
    column.name = name;
    this.changed();
  }

  /** Forget what was said of columns that are gone, and tell whether there was any. */
  prune() {
    const [names, before] = [new Set(this.columns.map((column) => column.name)), JSON.stringify(this.options())];
    this.#follow((name) => (names.has(name) ? name : undefined));
    return JSON.stringify(this.options()) !== before;
  }

  #follow(now) {
    for (const store of [this.#shared, ...this.#own.values()])
      for (const [option, value] of Object.entries(store).filter(([, value]) => value)) {
        if (this.#naming.has(option)) store[option] = now(value);
        if (OF_COLUMNS.includes(option)) store[option] = value.map(now).filter((name) => name !== undefined);
        if (BY_COLUMN.includes(option)) {
          const moved = Object.entries(value).map(([name, said]) => [now(name), said]);
          store[option] = Object.fromEntries(moved.filter(([name]) => name !== undefined));
        }
      }
  }

  #store(option) {
    if (SHARED.includes(option)) return this.#shared;
    if (!this.#own.has(this.use.task)) this.#own.set(this.use.task, {});
    return this.#own.get(this.use.task);
  }
}
