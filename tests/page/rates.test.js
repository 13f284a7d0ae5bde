// The arithmetic behind the charts, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Rates } from "../../src/server/web/pages/assets/rates.js";

/**
 * The samples of a server whose counters all follow `count`.
 * @param {{now: number, count: number, activeSince?: number}[]} readings
 */
function samplesOf(...readings) {
  const rates = new Rates();
  for (const { now, count, activeSince = 1 } of readings) {
    const events = [{ kind: "grant", handled: 3 * count, backlog: 7 }];
    const lanes = [{ name: "shard-0", busySeconds: count / 100, collisions: count / 10, events }];
    rates.record(
      /** @type {any} */ ({ now, activeSince, granted: count, ended: count / 2, lanes }),
    );
  }
  return rates.samples;
}

test("a rate is a counter's growth over the server's time", () => {
  const lanes = { "shard-0": { busy: 0.5, events: 150, collisions: 5, backlog: 7 } };
  assert.deepEqual(
    samplesOf({ now: 0, count: 100 }, { now: 10, count: 190 }, { now: 2000, count: 200 }),
    [{ from: 0, to: 2000, granted: 50, ended: 25, lanes, kinds: { grant: 150 } }],
  );
});

test("a restart and a pause each leave a gap", () => {
  const samples = samplesOf(
    { now: 0, count: 500 },
    { now: 2000, count: 0, activeSince: 2 },
    { now: 4000, count: 10, activeSince: 2 },
    { now: 100_000, count: 20, activeSince: 2 },
  );
  assert.deepEqual(
    samples.map((it) => [it.from, it.granted]),
    [[2000, 5]],
  );
});

test("only five minutes are kept", () => {
  const readings = Array.from({ length: 1000 }, (_, at) => ({ now: 2000 * at, count: at }));
  assert.equal(samplesOf(...readings).length, 150);
});
