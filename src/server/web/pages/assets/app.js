// One application.

import { getApp, url } from "./api.js";
import { appBadge } from "./apps.js";
import { h } from "./dom.js";
import { duration, memory, moment, number, percent, size } from "./format.js";
import { href } from "./route.js";
import { explanation } from "./waits.js";
import { badge, empty, facts, link, note, panel, table, usersText } from "./widgets.js";

/** @import {App, AppDetails, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */

/** @type {View} */
export async function app({ id = "" }) {
  const it = await getApp(id);
  const links = h(
    "div",
    { class: "links" },
    it.details && link(url(`/proxy/${it.id}/`), "Its own page"),
    link(url(`/ws/v1/cluster/apps/${it.id}`), "As JSON"),
  );
  return (summary) => [
    h("div", { class: "headline" }, h("h2", {}, usersText(it.name.trim() || it.id)), appBadge(it)),
    it.wait && panel("Why it waits", null, explanation(it.wait, summary)),
    it.details?.diagnostics
      ? panel("Diagnostics", null, h("pre", {}, it.details.diagnostics))
      : null,
    panel("Facts", links, about(it, summary)),
    it.details
      ? [attempts(it.details), containers(it.details, it.containers ?? 0, summary)]
      : empty(
          usersText(summary.user),
          " may not view its details. Add ",
          h("code", {}, "?user.name=NAME"),
          " before the # to read as somebody else.",
        ),
  ];
}

/** @type {(app: App, summary: Summary) => Content} */
const about = (it, { now, types }) =>
  facts([
    ["Id", it.id],
    ["User", usersText(it.user)],
    ["Queue", link(href("apps", { queue: it.queue }), it.queue)],
    ["Type", it.type && usersText(it.type)],
    ["Tags", it.tags.length > 0 && usersText(it.tags.join(", "))],
    ["Priority", `${it.priority}`],
    ["Submitted", moment(it.submitted)],
    ["Ended", it.ended !== undefined && moment(it.ended)],
    ["Elapsed", duration(((it.ended ?? now) - it.submitted) / 1000)],
    ["Progress", it.state === "RUNNING" && percent(it.progress)],
    ["Memory", it.memory !== undefined && memory(it.memory)],
    [
      "Waits for",
      it.wait?.ask && `${number(it.wait.ask.count)} × ${size(types, it.wait.ask.size)}`,
    ],
  ]);

/** @type {(details: AppDetails) => Content} */
const attempts = (details) =>
  panel(
    "Attempts",
    null,
    table(
      "Attempts",
      [
        { title: "Attempt", cell: (it) => it.id },
        { title: "State", cell: (it) => badge(it.state) },
        { title: "Started", cell: (it) => (it.started > 0 ? moment(it.started) : note("–")) },
        { title: "Diagnostics", class: "prose wide", cell: (it) => usersText(it.diagnostics) },
      ],
      details.attempts,
      (it) => it.id,
    ),
  );

/** @type {(details: AppDetails, count: number, summary: Summary) => Content} */
const containers = ({ containers: shown }, count, { types, now }) =>
  shown.length > 0 &&
  panel(
    "Containers",
    note(
      count > shown.length ? `The first ${shown.length} of ${number(count)}` : number(shown.length),
    ),
    table(
      "Containers",
      [
        { title: "Container", cell: (it) => it.id },
        { title: "Node", cell: (it) => link(href("nodes", { q: it.node }), it.node) },
        { title: "Size", cell: (it) => size(types, it.size) },
        { title: "Age", class: "number", cell: (it) => duration((now - it.started) / 1000) },
        { title: "Logs", cell: (it) => h("a", { href: it.logs, rel: "noreferrer" }, "Logs") },
      ],
      shown,
      (it) => it.id,
    ),
  );
