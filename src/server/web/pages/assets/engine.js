// How hard the engine works, by lane and by kind of event.

import { chart, sparkline } from "./chart.js";
import { h } from "./dom.js";
import { number, percent, ratio, sum } from "./format.js";
import { backlog, eventKinds } from "./rates.js";
import { meter, note, panel, table } from "./widgets.js";

/** @import {Summary} from "./api.js" */
/** @import {Reading} from "./chart.js" */
/** @import {Content} from "./dom.js" */
/** @import {View} from "./main.js" */
/** @import {LaneRates, Sample} from "./rates.js" */

/** What the names of each role's lanes begin with. */
const ROLES = { Queues: "queues", Schedulers: "scheduler-", Shards: "shard-" };

/** @type {View} */
export const engine = async () => (summary, samples) => [
  h(
    "div",
    { class: "charts" },
    [
      containerChart(samples),
      chart("Events a second", samples, byRole("events", sum)),
      chart("Backlog", samples, byRole("backlog", sum)),
      chart(
        "Busiest lane",
        samples,
        byRole("busy", (all) => Math.max(0, ...all)),
        { format: percent, least: 0.1 },
      ),
    ].map((it) => h("div", { class: "panel" }, it)),
  ),
  h(
    "div",
    { class: "halves" },
    panel("Lanes", note("Each handles its events in turn"), laneTable(summary, samples)),
    panel("Events by kind", null, kindTable(summary, samples)),
  ),
];

/** @type {(samples: Sample[]) => Content} */
export const containerChart = (samples) =>
  chart("Containers a second", samples, { Granted: (it) => it.granted, Ended: (it) => it.ended });

/** @type {(figure: keyof LaneRates, combine: (all: number[]) => number) => Record<string, Reading>} */
function byRole(figure, combine) {
  /** @type {(prefix: string) => Reading} */
  const reading = (prefix) => (sample) => {
    const lanes = Object.entries(sample.lanes).filter(([name]) => name.startsWith(prefix));
    return combine(lanes.map(([, rates]) => rates[figure]));
  };
  return Object.fromEntries(Object.entries(ROLES).map(([role, prefix]) => [role, reading(prefix)]));
}

/** @type {(samples: Sample[], read: Reading, format?: (value: number) => string) => string} */
function latest(samples, read, format = number) {
  const sample = samples.at(-1);
  return sample ? format(read(sample)) : "–";
}

/** @type {(summary: Summary, samples: Sample[]) => Content} */
function laneTable({ lanes }, samples) {
  /** @type {(name: string, figure: keyof LaneRates) => Reading} */
  const of = (name, figure) => (sample) => sample.lanes[name]?.[figure] ?? 0;
  /** @type {(name: string, figure: keyof LaneRates) => Content} */
  const trend = (name, figure) =>
    h(
      "div",
      { class: "beside" },
      sparkline(samples, of(name, figure)),
      latest(samples, of(name, figure)),
    );
  return table(
    "Lanes",
    [
      { title: "Lane", cell: (it) => it.name },
      {
        title: "Busy",
        class: "number",
        cell: ({ name }) =>
          h(
            "div",
            { class: "beside" },
            meter(samples.at(-1)?.lanes[name]?.busy ?? 0, 1),
            latest(samples, of(name, "busy"), percent),
          ),
      },
      { title: "Events/s", class: "number", cell: (it) => trend(it.name, "events") },
      { title: "Backlog", class: "number", cell: (it) => number(backlog(it)) },
      {
        title: "Collisions/s",
        class: "number",
        cell: ({ name }) =>
          name.startsWith(ROLES.Schedulers) ? trend(name, "collisions") : note("–"),
      },
    ],
    lanes,
    (it) => it.name,
  );
}

/** @type {(summary: Summary, samples: Sample[]) => Content} */
function kindTable(summary, samples) {
  const rows = eventKinds(summary).map((kind) => {
    const events = summary.lanes.flatMap((lane) => lane.events).filter((it) => it.kind === kind);
    const handled = sum(events.map((it) => it.handled));
    return {
      kind,
      handled,
      backlog: sum(events.map((it) => it.backlog)),
      meanSeconds: ratio(sum(events.map((it) => it.meanSeconds * it.handled)), handled),
      rate: (/** @type {Sample} */ sample) => sample.kinds[kind] ?? 0,
    };
  });
  return table(
    "Events by kind",
    [
      { title: "Kind", cell: (it) => it.kind },
      {
        title: "Events/s",
        class: "number",
        cell: (it) =>
          h("div", { class: "beside" }, sparkline(samples, it.rate), latest(samples, it.rate)),
      },
      { title: "Backlog", class: "number", cell: (it) => number(it.backlog) },
      { title: "Handled", class: "number", cell: (it) => number(it.handled) },
      { title: "Mean time", class: "number", cell: (it) => `${number(it.meanSeconds * 1e6)} µs` },
    ],
    rows,
    (it) => it.kind,
  );
}
