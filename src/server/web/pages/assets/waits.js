// Why applications wait.

import { h } from "./dom.js";
import { capitalized, duration, number, size } from "./format.js";
import { href } from "./route.js";
import { empty, link, meter, note, table } from "./widgets.js";

/** @import {Summary, Wait} from "./api.js" */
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
        title: "Cause",
        cell: ({ cause }) => link(href("apps", { cause, sort: "-waited" }), causeName(cause)),
      },
      {
        title: "Apps",
        class: "number",
        cell: (it) =>
          h("div", { class: "beside" }, meter(it.count, most, "warm"), number(it.count)),
      },
      { title: "Longest", class: "number", cell: (it) => duration(it.seconds) },
      { title: "What would help", class: "prose", cell: (it) => note(capitalized(it.remedy)) },
    ],
    waits.toSorted((one, other) => other.count - one.count),
    (it) => it.cause,
  );
}

/** @type {(wait: Wait, summary: Summary) => Content} */
export function explanation({ cause, seconds, ask, reason, remedy }, { types }) {
  const what = ask ? `for ${number(ask.count)} × ${size(types, ask.size)}` : "to start";
  return h(
    "div",
    { class: "why" },
    h("div", {}, h("b", {}, causeName(cause)), ` · ${duration(seconds)} ${what}`),
    note(`${capitalized(reason)}. To change that, ${remedy}.`),
  );
}
