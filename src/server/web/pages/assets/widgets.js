// The parts that views share.

import { h } from "./dom.js";
import { number, ratio, realUse, stateName, typeName } from "./format.js";
import { amend, setting } from "./route.js";

/** @import {ResourceType, Summary, Utilization} from "./api.js" */
/** @import {Content, Sketch} from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Content} cell
 * @property {string} [class]
 * @property {string} [sort] The order that a click on the title chooses first.
 */

/** @type {(title: string, beside: Content, ...content: Content[]) => Sketch} */
export const panel = (title, beside, ...content) =>
  h(
    "section",
    { class: "panel", "aria-label": title },
    h("header", {}, h("h2", {}, title), beside),
    content,
  );

/** @type {(...controls: Content[]) => Sketch} */
export const toolbar = (...controls) => h("div", { class: "toolbar" }, controls);

/** @type {(...content: Content[]) => Sketch} */
export const empty = (...content) => h("p", { class: "empty" }, content);

/** @type {(...content: Content[]) => Sketch} */
export const note = (...content) => h("span", { class: "note" }, content);

/** @type {(target: string, ...content: Content[]) => Sketch} */
export const link = (target, ...content) => h("a", { href: target }, content);

/**
 * Isolated, so that right-to-left marks in it cannot reorder what is around it.
 * @type {(text: string) => Sketch}
 */
export const usersText = (text) => h("bdi", {}, text);

/** @type {(state: string) => Sketch} */
export const badge = (state) =>
  h("span", { class: "badge", "data-state": state }, stateName(state));

/** @type {(share: number) => string} */
export const extent = (share) => `${(100 * Math.min(Math.max(share, 0), 1)).toFixed(2)}%`;

/** @type {(part: number, whole: number, kind?: string) => Sketch} */
export const meter = (part, whole, kind = "") =>
  h("div", { class: `meter ${kind}` }, h("i", { style: { width: extent(ratio(part, whole)) } }));

/**
 * What is allocated of one type, over what is really used.
 * @param {{total: number[], allocated: number[], utilization?: Utilization}} figures
 * @param {ResourceType} type
 * @param {number} at Its place among the types.
 * @returns {Content}
 */
export const usage = ({ total, allocated, utilization: used }, type, at) => [
  meter(allocated[at], total[at]),
  used && meter(used.total[at], total[at], "thin real"),
  note(
    used
      ? `Really used: ${realUse(type, used.total[at], used.average[at])}`
      : "Real use is not reported",
  ),
];

/**
 * Each entry is the class of a swatch, and what it stands for.
 * @type {(entries: [string, string][]) => Sketch}
 */
export const legend = (entries) =>
  h(
    "ul",
    { class: "legend" },
    entries.map(([kind, text]) => h("li", {}, h("i", { class: kind }), text)),
  );

/**
 * Those without a value are left out.
 * @type {(entries: [string, Content][]) => Sketch}
 */
export const facts = (entries) =>
  h(
    "dl",
    { class: "facts" },
    entries.map(([term, value]) => (value ? [h("dt", {}, term), h("dd", {}, value)] : null)),
  );

/** @type {(label: string, hint: string) => Sketch} */
export const searchBox = (label, hint) =>
  h("input", {
    type: "search",
    "aria-label": label,
    "aria-keyshortcuts": "/",
    placeholder: hint,
    spellcheck: false,
    value: setting("q"),
    on: { input: (event) => amend({ q: event.target.value }) },
  });

/**
 * Buttons for a setting. Each option is a value and its text, and the first is the default.
 * @type {(label: string, name: string, options: [string, string][]) => Sketch}
 */
export function choice(label, name, options) {
  const chosen = setting(name) || options[0][0];
  const buttons = options.map(([value, text]) =>
    h(
      "button",
      { "aria-pressed": value === chosen, on: { click: () => amend({ [name]: value }) } },
      text,
    ),
  );
  return h("div", { class: "choice", role: "group", "aria-label": label }, buttons);
}

/**
 * The same for a long list. It also offers a value that is only in the URL.
 * @type {(label: string, name: string, options: [string, string][], unset?: string) => Sketch}
 */
export function menu(label, name, options, unset = "") {
  const value = setting(name) || unset;
  const all = options.some(([it]) => it === value) ? options : [...options, [value, value]];
  return h(
    "select",
    {
      "aria-label": label,
      value,
      on: { change: (event) => amend({ [name]: event.target.value }) },
    },
    all.map(([it, text]) => h("option", { key: it, value: it }, text)),
  );
}

/** @type {(summary: Summary) => Sketch} */
export const typeChoice = ({ types }) =>
  choice(
    "Resource type",
    "type",
    types.map((type) => [type.name, typeName(type)]),
  );

/**
 * The place in `types` of what `typeChoice` has chosen.
 * @type {(summary: Summary) => number}
 */
export const chosenType = ({ types }) =>
  Math.max(
    types.findIndex((type) => type.name === setting("type")),
    0,
  );

/**
 * @template Row
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => string} key
 * @param {string} [order] The one that is chosen.
 */
export function table(label, columns, rows, key, order = "") {
  const body = rows.map((row) =>
    h(
      "tr",
      { key: key(row) },
      columns.map((it) => h("td", { class: it.class }, it.cell(row))),
    ),
  );
  const head = h(
    "tr",
    {},
    columns.map((column) => heading(column, order)),
  );
  return h(
    "div",
    { class: "scroll" },
    h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, body)),
  );
}

/** @type {(column: Column<never>, order: string) => Sketch} */
function heading({ title, sort, class: kind }, order) {
  if (!sort) return h("th", { scope: "col", class: kind }, title);
  const reversed = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
  const direction = order.startsWith("-") ? "descending" : "ascending";
  return h(
    "th",
    {
      scope: "col",
      class: kind,
      "aria-sort": [sort, reversed].includes(order) ? direction : undefined,
    },
    h("button", { on: { click: () => amend({ sort: order === sort ? reversed : sort }) } }, title),
  );
}

/**
 * The page of a list that the URL asks for.
 * @type {<Row>(all: Row[], pageSize: number) => {count: number, page: number, pageSize: number, rows: Row[]}}
 */
export function paged(all, pageSize) {
  const asked = Number.parseInt(setting("page")) || 1;
  const page = Math.max(Math.min(asked, Math.ceil(all.length / pageSize)), 1);
  return {
    count: all.length,
    page,
    pageSize,
    rows: all.slice((page - 1) * pageSize, page * pageSize),
  };
}

/** @type {(list: {count: number, page: number, pageSize: number}) => Content} */
export function pager({ count, page, pageSize }) {
  if (count <= pageSize) return null;
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(page * pageSize, count)];
  // Not `disabled`, which would drop the focus on reaching either end.
  /** @type {(text: string, step: number, isPossible: boolean) => Sketch} */
  const button = (text, step, isPossible) =>
    h(
      "button",
      {
        "aria-disabled": !isPossible,
        on: { click: () => isPossible && amend({ page: `${page + step}` }) },
      },
      text,
    );
  return h(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    note(`${number(first)}–${number(last)} of ${number(count)}`),
    button("Previous", -1, page > 1),
    button("Next", 1, last < count),
  );
}
