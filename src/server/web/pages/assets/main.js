// Ties the URL, the poll and the views together, inside the frame that all views share.

import { Failure, getSummary } from "./api.js";
import { app } from "./app.js";
import { apps } from "./apps.js";
import { h, onRedraw, patch } from "./dom.js";
import { engine } from "./engine.js";
import { capitalized, moment } from "./format.js";
import { nodes } from "./nodes.js";
import { overview } from "./overview.js";
import { Poller } from "./poll.js";
import { queues } from "./queues.js";
import { Rates } from "./rates.js";
import { adoptAppPath, href, onRoute, route } from "./route.js";
import { empty, link, usersText } from "./widgets.js";

/** @import {Query, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {Sample} from "./rates.js" */

/** @typedef {(summary: Summary, samples: Sample[]) => Content} Scene */
/**
 * Fetches what its settings call for, and gives a way to draw that.
 * @typedef {(query: Query) => Promise<Scene>} View
 */

/** @type {{name: string, title: string, load: View, under?: string}[]} */
const VIEWS = [
  { name: "overview", title: "Overview", load: overview },
  { name: "queues", title: "Queues", load: queues },
  { name: "apps", title: "Applications", load: apps },
  { name: "app", title: "Application", load: app, under: "apps" },
  { name: "nodes", title: "Nodes", load: nodes },
  { name: "engine", title: "Engine", load: engine },
];

const STATUSES = { unreachable: "No connection", standby: "Standby", unavailable: "Unavailable" };

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
const rates = new Rates();
const poller = new Poller(refresh);

/** @type {Summary | undefined} */
let summary;
/** @type {{view: unknown, scene: Scene} | undefined} */
let loaded;
/** @type {Failure | undefined} */
let failure;

const currentView = () => VIEWS.find((it) => it.name === route().view) ?? VIEWS[0];

async function refresh() {
  const view = currentView();
  // Both must end before the next poll, even if one fails.
  const [totals, scene] = await Promise.allSettled([getSummary(), view.load(route().query)]);
  if (totals.status === "fulfilled") {
    summary = totals.value;
    rates.record(summary);
  }
  if (scene.status === "fulfilled") loaded = { view, scene: scene.value };
  failure = [totals, scene].find((it) => it.status === "rejected")?.reason;
  if (failure && !(failure instanceof Failure)) throw failure;
  render();
}

function render() {
  const view = currentView();
  const content = summary && loaded?.view === view && loaded.scene(summary, rates.samples);
  document.title = `${view.title} · Heddle`;
  patch(root, [
    masthead(view.under ?? view.name),
    h("div", { role: "alert" }, failure && h("p", { class: "notice alarm" }, alarm(failure))),
    summary && !failure && Object.keys(summary.nodes).length === 0 && welcome(),
    h(
      "main",
      {
        key: view.name,
        tabindex: -1,
        class: failure && "stale",
        "aria-busy": !content && !failure,
      },
      h("h1", { class: "unseen" }, view.title),
      content || (!failure && empty("Loading…")),
    ),
  ]);
}

/** @type {(current: string) => Content} */
function masthead(current) {
  const tabs = VIEWS.filter((it) => !it.under).map(({ name, title }) =>
    h("a", { href: href(name), "aria-current": name === current ? "page" : undefined }, title),
  );
  const trouble = failure && failure.kind !== "refused" && STATUSES[failure.kind];
  const status = trouble || (poller.isPaused ? "Paused" : "Live");
  const toggle = () => {
    poller.toggle();
    render();
  };
  return h(
    "header",
    { class: "masthead" },
    h("span", { class: "brand" }, h("img", { src: "/cluster/assets/icon.svg", alt: "" }), "Heddle"),
    h("nav", { "aria-label": "Views" }, tabs),
    h(
      "div",
      { class: "session" },
      summary && h("span", { class: "reader" }, "Reading as ", usersText(summary.user)),
      h(
        "span",
        { class: "status", role: "status", "data-status": trouble ? "trouble" : status },
        status,
      ),
      h("button", { on: { click: toggle } }, poller.isPaused ? "Resume" : "Pause"),
    ),
  );
}

/** @type {(failure: Failure) => Content} */
function alarm({ kind, message }) {
  const age = summary && ` What you see is from ${moment(summary.now)}.`;
  switch (kind) {
    case "unreachable":
      return [
        h("b", {}, "The server cannot be reached."),
        age,
        !poller.isPaused && " This page keeps trying.",
      ];
    case "standby":
      return [
        h("b", {}, "This server stands by."),
        age,
        " ",
        h(
          "button",
          { class: "link", on: { click: () => location.reload() } },
          "Go to the active one",
        ),
      ];
    case "unavailable":
      return [h("b", {}, "The server cannot answer now: "), `${message}.`, age];
    case "refused":
      return [
        h("b", {}, `${capitalized(message)}. `),
        link(href(currentView().under ?? currentView().name), "Start afresh"),
      ];
  }
}

const welcome = () =>
  h(
    "p",
    { class: "notice" },
    h("b", {}, "This cluster has no nodes yet. "),
    "Point NodeManagers at this server, or run ",
    h("code", {}, "heddle serve --demo"),
    " to see a made-up cluster at work.",
  );

function navigate() {
  const hadFocus = root.querySelector("main")?.contains(document.activeElement);
  render();
  // A link that leads to another view goes with the old one, and would take the focus along.
  if (hadFocus && document.activeElement === document.body) root.querySelector("main")?.focus();
  poller.now();
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const box = root.querySelector("input");
  if (event.key !== "/" || !box || event.target === box || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  box.focus();
}

adoptAppPath();
onRoute(navigate);
onRedraw(render);
addEventListener("keydown", focusSearch);
// The canvas follows neither the window's size nor its colours by itself.
addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
navigate();
