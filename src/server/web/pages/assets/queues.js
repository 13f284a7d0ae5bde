// The queue tree, with what each queue holds against its guarantee and maximum.

import { getQueues } from "./api.js";
import { h, redraw } from "./dom.js";
import { amount, labelName, number, percent, ratio, realUse } from "./format.js";
import { href, setting } from "./route.js";
import {
  badge,
  chosenType,
  empty,
  extent,
  legend,
  link,
  menu,
  note,
  paged,
  pager,
  panel,
  searchBox,
  table,
  toolbar,
  typeChoice,
} from "./widgets.js";

/** @import {Queue, QueueTree, Summary} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */
/** @import {Column} from "./widgets.js" */

const PAGE_SIZE = 100;
const DEFAULT_PARTITION = "<DEFAULT_PARTITION>";
const ALL_PARTITIONS = "*";

export const QUEUE_LEGEND = legend([
  ["within", "Allocated"],
  ["borrowed", "Borrowed"],
  ["guarantee", "Guarantee"],
  ["maximum", "Maximum"],
]);

/** @type {Set<string>} */
const folded = new Set();

/** @type {View} */
export async function queues({ partition = "", type = "" }) {
  const tree = await getQueues({ partition, type });
  return (summary) => {
    const at = chosenType(summary);
    const page = paged(shownQueues(tree), PAGE_SIZE);
    /** @type {(title: string, part: "maximum" | "pending") => Column<Queue>} */
    const figure = (title, part) => ({
      title,
      class: "number",
      cell: (it) => amount(summary.types[at], it[part][at]),
    });
    /** @type {Column<Queue>} */
    const used = {
      title: "Really used, in all partitions",
      class: "number",
      cell: ({ utilization: it }) =>
        it ? realUse(summary.types[at], it.total[at], it.average[at]) : note("–"),
    };
    /** @type {Column<Queue>} */
    const apps = { title: "Apps", class: "number", cell: (it) => number(it.apps) };
    /** @type {Column<Queue>[]} */
    const columns = [
      ...queueColumns(tree, summary, at),
      figure("Maximum", "maximum"),
      figure("Asked for", "pending"),
      // These two are not kept by partition.
      ...(summary.partitions.length === 1 || tree.partition === ALL_PARTITIONS ? [apps, used] : []),
    ];
    return [
      toolbar(
        searchBox("Filter queues", "Filter by path"),
        partitionMenu(tree, summary),
        typeChoice(summary),
      ),
      panel(
        "Queue tree",
        [QUEUE_LEGEND, pager(page)],
        page.count > 0
          ? table("Queues", columns, page.rows, (it) => it.path)
          : empty("No queue matches."),
      ),
    ];
  };
}

/** @type {(tree: QueueTree, summary: Summary) => Content} */
export function partitionMenu(tree, { partitions }) {
  /** @type {[string, string][]} */
  const options = partitions.map((it) => [it || DEFAULT_PARTITION, labelName(it)]);
  options.push([ALL_PARTITIONS, "All partitions"]);
  return (
    partitions.length > 1 &&
    menu("Partition", "partition", options, tree.partition || DEFAULT_PARTITION)
  );
}

/**
 * Those that match the filter, under their parents; or else those that are not folded away.
 * @type {(tree: QueueTree) => Queue[]}
 */
export function shownQueues({ queues }) {
  const wanted = setting("q").trim().toLowerCase();
  if (!wanted) return queues.filter(({ path }) => !ancestors(path).some((it) => folded.has(it)));
  const found = queues.filter(({ path }) => path.toLowerCase().includes(wanted));
  const shown = new Set(found.flatMap(({ path }) => [path, ...ancestors(path)]));
  return queues.filter(({ path }) => shown.has(path));
}

/** @type {(path: string) => string[]} */
const ancestors = (path) => [...path.matchAll(/\./g)].map((dot) => path.slice(0, dot.index));

/** @type {(tree: QueueTree, summary: Summary, at: number) => Column<Queue>[]} */
export const queueColumns = ({ total }, { types }, at) => [
  { title: "Queue", cell: branch },
  { title: "Share", class: "wide", cell: (it) => gauge(it, total[at], at) },
  { title: "Allocated", class: "number", cell: (it) => amount(types[at], it.allocated[at]) },
  { title: "Guarantee", class: "number minor", cell: (it) => amount(types[at], it.guarantee[at]) },
];

/** @type {(queue: Queue) => Content} */
function branch({ path, isLeaf, state }) {
  const names = path.split(".");
  const toggle = () => {
    if (!folded.delete(path)) folded.add(path);
    redraw();
  };
  return h(
    "div",
    { class: isLeaf ? "branch" : "branch parent", style: { "--depth": `${names.length - 1}` } },
    !isLeaf && !setting("q").trim()
      ? h("button", {
          class: "fold",
          "aria-label": `Queues in ${path}`,
          "aria-expanded": !folded.has(path),
          on: { click: toggle },
        })
      : h("span", { class: "fold" }),
    link(href("apps", { queue: path }), names.at(-1)),
    state !== "RUNNING" && badge(state),
  );
}

/** @type {(queue: Queue, total: number, at: number) => Content} */
function gauge(queue, total, at) {
  const [allocated, guarantee, maximum] = [queue.allocated, queue.guarantee, queue.maximum].map(
    (it) => ratio(it[at], total),
  );
  const text = `${percent(allocated)} allocated, ${percent(guarantee)} guaranteed, at most ${percent(maximum)}`;
  return h(
    "div",
    { class: "gauge", role: "img", "aria-label": text, title: text },
    h("i", { class: "maximum", style: { width: extent(maximum) } }),
    h("i", {
      class: "borrowed",
      style: { left: extent(guarantee), width: extent(allocated - guarantee) },
    }),
    h("i", { class: "within", style: { width: extent(Math.min(allocated, guarantee)) } }),
    guarantee > 0 && h("i", { class: "guarantee", style: { left: extent(guarantee) } }),
  );
}
