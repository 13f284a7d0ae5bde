// Why applications wait.

import { h } from "./dom.js";
import { capitalized, duration, number, size } from "./format.js";
import { href } from "./route.js";
import { empty, link, meter, note, table } from "./widgets.js";

/** @import {ResourceType, Summary, Wait} from "./api.js" */
/** @import {Content} from "./dom.js" */

const CAUSES = new Map([
  ["empty-cluster", "No nodes"],
  ["parallel-apps", "Limit on parallel applications"],
  ["master-limit", "Limit on masters"],
  ["user-limit", "User limit"],
  ["queue-maximum", "Queue at its maximum"],
  ["no-node-with-label", "No node with the label"],
  ["no-node-large-enough", "No node large enough"],
  ["fragmentation", "Room is in pieces"],
  ["constraint", "Placement constraint"],
  ["locality", "Preferred hosts are full"],
  ["lent", "Guarantee is lent out"],
  ["others-ahead", "Others are ahead"],
  ["gang-ahead", "A gang is ahead"],
  ["held", "Room is held for others"],
  ["preempting", "Preemption is under way"],
  ["too-few-nodes", "Too few nodes for the gang"],
  ["paused", "Scheduling is paused"],
  ["topology", "No place suits the whole gang"],
  ["protection", "Too much that cannot be preempted"],
  ["least-run", "Borrowers have their least run time"],
  ["time-limit", "Too long to borrow held room"],
  ["node-full", "No room to grow on its node"],
]);

/** @type {(cause: string) => string} */
export const causeName = (cause) => CAUSES.get(cause) ?? cause;

/** @type {(summary: Summary) => Content} */
export function waitsByCause({ waits }) {
  if (waits.length === 0) return empty("Nothing waits.");
  const most = Math.max(...waits.map((it) => it.count));
  return table(
    "Waits by cause",
    [
      {
        title: "Cause, and what would help",
        class: "prose",
        cell: ({ cause, remedy }) => [
          link(href("apps", { cause, sort: "-waited" }), causeName(cause)),
          note(withCode(capitalized(remedy))),
        ],
      },
      {
        title: "Apps",
        class: "number",
        cell: (it) =>
          h("div", { class: "beside" }, meter(it.count, most, "warm"), number(it.count)),
      },
      { title: "Longest", class: "number", cell: (it) => duration(it.seconds) },
    ],
    waits.toSorted((one, other) => other.count - one.count),
    (it) => it.cause,
  );
}

/** @type {(wait: Wait, summary: Summary) => Content} */
export const explanation = ({ cause, seconds, reason, remedy }, { types }) =>
  h(
    "div",
    { class: "why" },
    h("div", {}, h("b", {}, causeName(cause)), ` · for ${duration(seconds)}`),
    note(`${capitalized(withSizes(reason, types))}. To change that, `, withCode(remedy), "."),
  );

/**
 * The engine writes amounts as its settings take them, as in `memory=4096,vcores=2`.
 * @type {(text: string, types: ResourceType[]) => string}
 */
const withSizes = (text, types) =>
  text.replace(/memory=\d+(,[\w./-]+=\d+(\.\d+)?)+/g, (written) => {
    const amounts = new URLSearchParams(
      written.replace("memory", "memory-mb").replaceAll(",", "&"),
    );
    return (
      size(
        types,
        types.map((it) => Number(amounts.get(it.name))),
      ) || "nothing"
    );
  });

/** @type {(text: string) => Content} */
const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));
