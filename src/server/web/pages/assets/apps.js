// The list of applications. The server searches, sorts and pages it.

import { getApps } from "./api.js";
import { h } from "./dom.js";
import { counted, duration, memory, moment, number, stateName, sum } from "./format.js";
import { amend, href, setting } from "./route.js";
import { causeName, explanation } from "./waits.js";
import {
  badge,
  empty,
  link,
  menu,
  meter,
  note,
  pager,
  panel,
  searchBox,
  table,
  toolbar,
  usersText,
} from "./widgets.js";

/** @import {AppRow, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */
/** @import {Column} from "./widgets.js" */

const NEWEST_FIRST = "-submitted";
const STATES = ["ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"];

/** @type {View} */
export async function apps({
  q = "",
  state = "",
  queue = "",
  cause = "",
  sort = NEWEST_FIRST,
  page = "",
}) {
  const list = await getApps({ q, state, queue, cause, sort, page });
  const nothing =
    q || state || queue || cause ? "No application matches." : "There are no applications yet.";
  return (summary) => [
    toolbar(
      searchBox("Search applications", "Search by name, id, user, queue, type or tag"),
      stateMenu(summary),
      setting("queue") &&
        h(
          "button",
          { class: "chip", on: { click: () => amend({ queue: "" }) } },
          `In ${setting("queue")} ×`,
        ),
    ),
    causeChips(summary),
    panel(
      counted(list.count, "application"),
      pager(list),
      list.count > 0
        ? table(
            "Applications",
            columns(summary),
            list.rows,
            (it) => it.id,
            setting("sort") || NEWEST_FIRST,
          )
        : empty(nothing),
    ),
  ];
}

/** @type {(summary: Summary) => Content} */
function stateMenu({ apps }) {
  /** @type {[string, string][]} */
  const states = STATES.map((it) => [it, `${stateName(it)} (${number(apps[it] ?? 0)})`]);
  return menu("State", "state", [["", "All states"], ...states]);
}

/** @type {(summary: Summary) => Content} */
function causeChips({ waits }) {
  const chosen = setting("cause");
  const counts = new Map([["any", sum(waits.map((it) => it.count))]]);
  waits.forEach((it) => counts.set(it.cause, it.count));
  // It must stay, so that it can be turned off.
  if (chosen && !counts.has(chosen)) counts.set(chosen, 0);
  const chips = [...counts].map(([cause, count]) =>
    h(
      "button",
      {
        key: cause,
        class: "chip",
        "aria-pressed": cause === chosen,
        on: { click: () => amend({ cause: cause === chosen ? "" : cause }) },
      },
      cause === "any" ? "All that wait " : `${causeName(cause)} `,
      h("b", {}, number(count)),
    ),
  );
  return h("div", { class: "chips", role: "group", "aria-label": "Cause of waiting" }, chips);
}

/**
 * A master that ends in good order may still say that its work failed.
 * @type {(app: AppRow) => Content}
 */
export const appBadge = ({ state, finalStatus }) => [
  badge(state),
  state === "FINISHED" && finalStatus !== "SUCCEEDED" && finalStatus && badge(finalStatus),
];

/** @type {(summary: Summary) => Column<AppRow>[]} */
const columns = (summary) => [
  {
    title: "Application",
    sort: "name",
    class: "name",
    cell: ({ id, name }) => [link(href("app", { id }), usersText(name.trim() || id)), note(id)],
  },
  { title: "User", sort: "user", class: "short minor", cell: (it) => usersText(it.user) },
  {
    title: "Queue",
    sort: "queue",
    class: "short minor",
    cell: (it) => it.queue.replace(/^root\./, ""),
  },
  {
    title: "State",
    sort: "state",
    cell: (it) => [
      appBadge(it),
      it.state === "RUNNING" && it.progress > 0 && meter(it.progress, 1, "thin"),
    ],
  },
  {
    title: "Containers",
    sort: "-containers",
    class: "number minor",
    cell: (it) => (it.containers === undefined ? note("–") : number(it.containers)),
  },
  {
    title: "Memory",
    sort: "-memory",
    class: "number minor",
    cell: (it) => (it.memory === undefined ? note("–") : memory(it.memory)),
  },
  {
    title: "Submitted",
    sort: NEWEST_FIRST,
    class: "number minor",
    cell: (it) =>
      h(
        "span",
        { title: moment(it.submitted) },
        `${duration((summary.now - it.submitted) / 1000)} ago`,
      ),
  },
  {
    title: "Why it waits",
    sort: "-waited",
    class: "prose wide",
    cell: (it) => it.wait && explanation(it.wait, summary),
  },
];
