// A large cluster, which `heddle load` fills and then leaves standing still.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { appIds, open, readTable, shows } from "./browser.js";
import { PORT_KEYS, Server, eventually, heddle, kill } from "./server.js";

/** @import {AddressInfo} from "node:net" */

const NODES = 10_000;
const APPS = 10_000;
const MOST_ELEMENTS = 1500;
const MOST_BYTES = 400_000;

/** The load finds the server by its conf folder, so the ports must be known beforehand. */
async function freeAddresses() {
  const listeners = PORT_KEYS.map(() => createServer().listen(0, "127.0.0.1"));
  await Promise.all(listeners.map((it) => once(it, "listening")));
  const ports = listeners.map((it) => /** @type {AddressInfo} */ (it.address()).port);
  await Promise.all(listeners.map((it) => once(it.close(), "close")));
  return Object.fromEntries(PORT_KEYS.map((key, at) => [key, `127.0.0.1:${ports[at]}`]));
}

const [addresses, conf] = [await freeAddresses(), await mkdtemp(join(tmpdir(), "heddle-page-"))];
after(() => rm(conf, { recursive: true }));
const properties = Object.entries(addresses).map(
  ([key, value]) => `<property><name>${key}</name><value>${value}</value></property>`,
);
await writeFile(
  join(conf, "yarn-site.xml"),
  `<configuration>${properties.join("")}</configuration>`,
);
const server = await Server.start([], addresses);

// One load for both would need more open files than many machines allow.
for (const [nodes, masters, ...expected] of [
  [1, APPS - 1, 1, APPS - 1],
  [NODES - 1, 1, NODES, APPS],
]) {
  const sizes = [`--nodes=${nodes}`, `--masters=${masters}`];
  const load = heddle("load", `--conf=${conf}`, "--shared-cluster", "--duration=2m", ...sizes);
  await eventually(async () => {
    const { activeNodes, appsSubmitted } = (await server.rest("/metrics")).clusterMetrics;
    assert.deepEqual([activeNodes, appsSubmitted], expected);
  }).finally(() => kill(load));
}

test("no view's document or answers grow large", async (t) => {
  const page = await open(t, server, "/cluster#engine");
  /** @type {Promise<number>[]} */
  const sizes = [];
  page.on("response", (it) => sizes.push(it.headerValue("content-length").then(Number)));
  for (const [view, sign] of [
    ["overview", "canvas"],
    ["apps", "h2:text-is('10,000 applications')"],
    ["nodes", "h2:text-is('10,000 nodes')"],
    ["nodes?as=table", "text=1–50 of 10,000"],
    ["queues", ".gauge"],
  ]) {
    await page.goto(`${server.origin}/cluster#${view}`);
    await page.locator(sign).first().waitFor();
    const elements = await page.locator("*").count();
    assert.ok(elements < MOST_ELEMENTS, `${view} has ${elements} elements`);
  }
  const largest = Math.max(...(await Promise.all(sizes)));
  assert.ok(largest > 0 && largest < MOST_BYTES, `an answer has ${largest} bytes`);
});

test("paging and search reach any application", async (t) => {
  const page = await open(t, server, "/cluster#apps?page=199");
  await page.getByRole("button", { name: "Next" }).click();
  await page.getByText("9,951–10,000 of 10,000").waitFor();
  const oldest = (await appIds(page)).at(-1) ?? assert.fail();
  const { app } = await server.rest(`/apps/${oldest}`);
  await page.getByRole("searchbox").fill(oldest);
  const found = async () => (await readTable(page, "Applications")).map((it) => it.Application);
  await shows(page, found, [`${app.name}\n${oldest}`]);
});

test("the overview's totals agree with REST", async (t) => {
  const page = await open(t, server, "/cluster");
  const figure = async (/** @type {string} */ name) => {
    const text = await page.locator(`.card[aria-label="${name}"]`).innerText();
    return text.replaceAll(",", "");
  };
  await eventually(async () => {
    const it = (await server.rest("/metrics")).clusterMetrics;
    assert.match(await figure("Nodes"), new RegExp(`\\b${it.activeNodes} running`));
    assert.match(
      await figure("Applications"),
      new RegExp(`\\b${it.containersAllocated} allocated`),
    );
    assert.match(
      await figure("Vcores allocated"),
      new RegExp(`\\b${it.allocatedVirtualCores} of ${it.totalVirtualCores}\\b`),
    );
  });
});
