// Where each node's cell lies on the heat map, and which cell is next to which.

/** @import {NodeGroup} from "./api.js" */
/** @typedef {{name: string, state: string, percent: number | null, x: number, y: number}} Cell */
/**
 * `pitch` is from one cell to the next, in CSS pixels.
 * @typedef {{
 *   pitch: number, height: number, rows: Cell[][], titles: {group: NodeGroup, y: number}[],
 * }} Tiling
 */

const TITLE_HEIGHT = 24;
const GROUP_GAP = 8;
const SMALLEST_PITCH = 6;
const LARGEST_PITCH = 64;

/**
 * With the largest cells at which the map fits into `room`, if any do.
 * @type {(groups: NodeGroup[], width: number, room: number) => Tiling}
 */
export function tile(groups, width, room) {
  /** @type {(pitch: number) => number} */
  const columnsAt = (pitch) => Math.max(Math.floor(width / pitch), 1);
  /** @type {(pitch: number) => number} */
  const heightAt = (pitch) =>
    groups.reduce(
      (all, { names }) =>
        all + GROUP_GAP + TITLE_HEIGHT + pitch * Math.ceil(names.length / columnsAt(pitch)),
      -GROUP_GAP,
    );
  let pitch = LARGEST_PITCH;
  while (pitch > SMALLEST_PITCH && heightAt(pitch) > room) pitch -= 1;

  /** @type {Tiling} */
  const tiling = { pitch, height: Math.max(heightAt(pitch), 0), rows: [], titles: [] };
  const columns = columnsAt(pitch);
  let y = 0;
  for (const group of groups) {
    tiling.titles.push({ group, y });
    y += TITLE_HEIGHT;
    for (let first = 0; first < group.names.length; first += columns, y += pitch) {
      const row = group.names.slice(first, first + columns).map((name, at) => {
        const [state, percent] = [group.states[name] ?? "RUNNING", group.percents[first + at]];
        return { name, state, percent, x: at * pitch, y };
      });
      tiling.rows.push(row);
    }
    y += GROUP_GAP;
  }
  return tiling;
}

/** @type {(tiling: Tiling, x: number, y: number) => Cell | undefined} */
export const cellAt = ({ rows, pitch }, x, y) =>
  rows.find(([first]) => first.y <= y && y < first.y + pitch)?.[Math.floor(x / pitch)];

/**
 * Where a key leads from the named node, or nothing if it is no key for moving.
 * @type {(tiling: Tiling, name: string | undefined, key: string) => Cell | undefined}
 */
export function step({ rows }, name, key) {
  const cells = rows.flat();
  const at = cells.findIndex((cell) => cell.name === name);
  const row = rows.findIndex((it) => it.includes(cells[at]));
  /** @type {(other: Cell[] | undefined) => Cell} */
  const inLineWith = (other) =>
    other?.findLast((it) => it.x <= (cells[at]?.x ?? 0)) ?? cells[Math.max(at, 0)];
  switch (key) {
    case "ArrowLeft":
      return cells[Math.max(at - 1, 0)];
    case "ArrowRight":
      return cells[at + 1] ?? cells[at];
    case "ArrowUp":
      return inLineWith(rows[row - 1]);
    case "ArrowDown":
      return inLineWith(rows[row + 1]);
    case "Home":
      return cells[0];
    case "End":
      return cells.at(-1);
    default:
      return undefined;
  }
}
