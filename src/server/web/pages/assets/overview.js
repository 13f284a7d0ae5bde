// The first view: a little of each of the others.

import { getNodes, getQueues } from "./api.js";
import { h, redraw } from "./dom.js";
import { containerChart } from "./engine.js";
import { amount, number, percent, ratio, stateName, sum, typeName } from "./format.js";
import { heatMap } from "./heatmap.js";
import { measureChoice, measureName } from "./nodes.js";
import { QUEUE_LEGEND, partitionMenu, queueColumns, shownQueues } from "./queues.js";
import { href } from "./route.js";
import { waitsByCause } from "./waits.js";
import {
  chosenType,
  empty,
  link,
  note,
  panel,
  table,
  toolbar,
  typeChoice,
  usage,
} from "./widgets.js";

/** @import {QueueTree, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */

const QUEUES_SHOWN = 12;
const MAP_HEIGHT = 280;

/** @type {string | undefined} */
let chosen;

/** @type {(name: string) => void} */
function choose(name) {
  chosen = name;
  redraw();
}

/** @type {View} */
export async function overview({ partition = "", type = "", measure = "" }) {
  const [tree, { groups }] = await Promise.all([
    getQueues({ partition, type }),
    getNodes({ type, measure }),
  ]);
  /** @type {(name: string) => void} */
  const open = (name) => location.assign(href("nodes", { q: name, type, measure }));
  return (summary, samples) => {
    const measured = measureName(summary.types[chosenType(summary)], measure);
    const map = { groups, measure: measured, room: MAP_HEIGHT, chosen, choose, open };
    return [
      h("div", { class: "cards" }, resourceCards(summary), appCard(summary), nodeCard(summary)),
      h(
        "div",
        { class: "halves" },
        panel(
          "Queues",
          toolbar(partitionMenu(tree, summary), typeChoice(summary)),
          topQueues(tree, summary),
        ),
        panel(
          "Nodes",
          measureChoice(),
          groups.length > 0 ? heatMap(map) : empty("There are no nodes to show."),
        ),
        panel("Why applications wait", null, waitsByCause(summary)),
        h("div", { class: "panel" }, containerChart(samples)),
      ),
    ];
  };
}

/** @type {(title: string, figure: string, beside: string, ...rest: Content[]) => Content} */
const card = (title, figure, beside, ...rest) =>
  h(
    "section",
    { class: "panel card", "aria-label": title },
    h("h2", {}, title),
    h("p", {}, h("b", {}, figure), " ", note(beside)),
    rest,
  );

/** @type {(summary: Summary) => Content} */
const resourceCards = (summary) =>
  summary.types.map((type, at) => {
    const [allocated, total] = [summary.allocated[at], summary.total[at]];
    return card(
      `${typeName(type)} allocated`,
      percent(ratio(allocated, total)),
      `${amount(type, allocated)} of ${amount(type, total)}`,
      usage(summary, type, at),
    );
  });

/** @type {(summary: Summary) => Content} */
function appCard({ apps, waits, containers, pendingContainers }) {
  const waiting = sum(waits.map((it) => it.count));
  return card(
    "Applications",
    number(apps.RUNNING ?? 0),
    "running",
    h(
      "div",
      {},
      link(href("apps", { cause: "any", sort: "-waited" }), `${number(waiting)} waiting`),
    ),
    note(`Containers: ${number(containers)} allocated, ${number(pendingContainers)} asked for`),
  );
}

/** @type {(summary: Summary) => Content} */
function nodeCard({ nodes }) {
  const others = Object.entries(nodes).filter(([state]) => state !== "RUNNING");
  const links = others.map(([state, count]) =>
    link(
      href("nodes", { q: state.toLowerCase() }),
      `${number(count)} ${stateName(state).toLowerCase()}`,
    ),
  );
  return card(
    "Nodes",
    number(nodes.RUNNING ?? 0),
    "running",
    h("div", { class: "links" }, links),
    others.length === 0 && note("None is unhealthy or has left"),
  );
}

/** @type {(tree: QueueTree, summary: Summary) => Content} */
function topQueues(tree, summary) {
  const [all, at] = [shownQueues(tree), chosenType(summary)];
  return [
    table("Queues", queueColumns(tree, summary, at), all.slice(0, QUEUES_SHOWN), (it) => it.path),
    h(
      "footer",
      {},
      QUEUE_LEGEND,
      all.length > QUEUES_SHOWN && link(href("queues"), `All ${number(tree.queues.length)} queues`),
    ),
  ];
}
