// The nodes: their heat map, the same as a table, and the details of one.

import { Failure, getNode, getNodes } from "./api.js";
import { h, redraw } from "./dom.js";
import { amount, counted, duration, isGpu, labelName, stateName, sum, typeName } from "./format.js";
import { heatMap, reading } from "./heatmap.js";
import { oneAtATime } from "./poll.js";
import { setting } from "./route.js";
import {
  badge,
  choice,
  chosenType,
  empty,
  facts,
  meter,
  note,
  paged,
  pager,
  panel,
  searchBox,
  table,
  toolbar,
  typeChoice,
  usage,
  usersText,
} from "./widgets.js";

/** @import {NodeDetails, NodeGroup, ResourceType, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */

const PAGE_SIZE = 50;
const MAP_HEIGHT = 600;

/** @type {string | undefined} */
let chosen;
/** @type {NodeDetails | undefined} */
let details;

// Apart from the poll, so that a sweep of the pointer does not fetch the whole map again.
const fetchDetails = oneAtATime(async () => {
  try {
    details = chosen === undefined ? undefined : await getNode(chosen);
  } catch (error) {
    // The poll tells the reader what is wrong with the server.
    if (!(error instanceof Failure)) throw error;
  }
  redraw();
});

/** @type {(name: string) => void} */
function choose(name) {
  chosen = name;
  redraw();
  fetchDetails();
}

export const measureChoice = () =>
  choice("Measure", "measure", [
    ["allocated", "Allocated"],
    ["used", "Really used"],
  ]);

/** @type {(type: ResourceType, measure: string) => string} */
export function measureName(type, measure) {
  const name = isGpu(type) ? typeName(type) : typeName(type).toLowerCase();
  if (measure !== "used") return `of ${name} allocated`;
  return isGpu(type) ? "used, average per GPU" : `of ${name} used`;
}

/** @type {View} */
export async function nodes({ q = "", type = "", measure = "" }) {
  const { groups } = await getNodes({ q, type, measure });
  if (!groups.some((it) => chosen && it.names.includes(chosen))) chosen = groups[0]?.names[0];
  fetchDetails();
  return (summary) => {
    const resourceType = summary.types[chosenType(summary)];
    const measured = measureName(resourceType, measure);
    const count = counted(sum(groups.map((it) => it.names.length)), "node");
    const title = isGpu(resourceType) ? `${count} with GPUs` : count;
    const states = Object.entries(summary.nodes).filter(([state]) => state !== "RUNNING");
    const troubles = states
      .map(([state, it]) => `${it} ${stateName(state).toLowerCase()}`)
      .join(", ");
    const content = () =>
      setting("as") === "table"
        ? nodeTable(groups, measured)
        : heatMap({ groups, measure: measured, room: MAP_HEIGHT, chosen, choose });
    return [
      toolbar(
        searchBox("Filter nodes", "Filter by name, rack, label, state or attribute"),
        measureChoice(),
        typeChoice(summary),
        choice("Show as", "as", [
          ["map", "Map"],
          ["table", "Table"],
        ]),
      ),
      h(
        "div",
        { class: "with-aside" },
        panel(
          title,
          troubles && note(`In the cluster: ${troubles}`),
          groups.length > 0
            ? content()
            : empty(q ? "No node matches." : "There are no nodes to show."),
        ),
        details && panel("Node", badge(details.state), about(details, summary)),
      ),
    ];
  };
}

/**
 * Those that need attention first, then the fullest.
 * @type {(groups: NodeGroup[], measure: string) => Content}
 */
function nodeTable(groups, measure) {
  const all = groups.flatMap(({ label, names, percents, states }) =>
    names.map((name, at) => ({
      name,
      label,
      percent: percents[at],
      state: states[name] ?? "RUNNING",
    })),
  );
  /** @type {(node: (typeof all)[number]) => number} */
  const urgency = (node) => (node.state === "RUNNING" ? (node.percent ?? -1) : Number.MAX_VALUE);
  const page = paged(
    all.sort((one, other) => urgency(other) - urgency(one)),
    PAGE_SIZE,
  );
  return [
    pager(page),
    table(
      "Nodes",
      [
        {
          title: "Node",
          cell: ({ name }) =>
            h(
              "button",
              { class: "link", "aria-pressed": name === chosen, on: { click: () => choose(name) } },
              name,
            ),
        },
        { title: "Label", class: "minor", cell: (it) => labelName(it.label) },
        { title: "State", cell: (it) => badge(it.state) },
        {
          title: "Figure",
          class: "wide",
          cell: (it) =>
            h(
              "div",
              { class: "beside" },
              meter(it.percent ?? 0, 100),
              reading({ ...it, state: "RUNNING" }, measure),
            ),
        },
      ],
      page.rows,
      (it) => it.name,
    ),
  ];
}

/** @type {(node: NodeDetails, summary: Summary) => Content} */
function about(node, { types }) {
  const { total, allocated } = node;
  const attributes = Object.entries(node.attributes).map(([name, value]) =>
    h("div", {}, `${name}=${value}`),
  );
  const resources = types.map(
    (type, at) =>
      total[at] > 0 &&
      h(
        "div",
        { class: "resource" },
        h(
          "div",
          {},
          h("b", {}, typeName(type)),
          ` ${amount(type, allocated[at])} of ${amount(type, total[at])} allocated`,
        ),
        usage(node, type, at),
      ),
  );
  return [
    h("h3", {}, usersText(node.name)),
    facts([
      ["Health", node.healthReport && usersText(node.healthReport)],
      ["Label", labelName(node.label)],
      ["Rack", node.rack],
      ["Containers", `${node.containers}${node.isHeld ? ", and room is held for more" : ""}`],
      ["Last heard", `${duration(node.silentSeconds)} ago`],
      ["Attributes", attributes.length > 0 && attributes],
    ]),
    resources,
  ];
}
