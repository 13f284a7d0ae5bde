// Nodes as coloured cells. It is one canvas, so that ten thousand cost no more elements than ten.

import { h } from "./dom.js";
import { counted, labelName, percent, ratio, stateName } from "./format.js";
import { cellAt, step, tile } from "./tiling.js";
import { legend } from "./widgets.js";

/** @import {NodeGroup} from "./api.js" */
/** @import {Content} from "./dom.js" */
/** @import {Cell, Tiling} from "./tiling.js" */
/** @typedef {Record<string, string>} Palette Colours by name, and shades by percentage. */
/**
 * @typedef {object} HeatMap
 * @property {NodeGroup[]} groups
 * @property {string} measure What the percentages are, as in "of memory allocated".
 * @property {number} room The height to fit into.
 * @property {string} [chosen] The name of the node that is outlined.
 * @property {(name: string) => void} choose
 * @property {(name: string) => void} [open]
 */

/** The colours of 1% to 100%, between which the others are mixed. */
const RAMP = ["heat-1", "heat-2", "heat-3", "heat-4", "heat-5"];
/** From this percentage on, figures are written in the panel's colour. */
const STRONG_SHADE = 66;
const COLOURS = ["ink", "muted", "panel", "edge", "bad", "idle", ...RAMP];
const PITCH_FOR_FIGURES = 28;
/** Browsers refuse a taller canvas. */
const MOST_PIXELS = 16_384;

const LEGEND = h(
  "div",
  { class: "legends" },
  h("div", { class: "ramp" }, "0", h("i"), "100%"),
  legend([
    ["unhealthy", "Unhealthy"],
    ["draining", "Draining"],
    ["departed", "Left"],
    ["unmeasured", "No figure"],
  ]),
);

/** @type {(node: {state: string, percent: number | null}, measure: string) => string} */
export function reading({ state, percent: figure }, measure) {
  const parts = [
    state !== "RUNNING" && stateName(state),
    figure !== null && `${figure}% ${measure}`,
  ];
  return parts.filter(Boolean).join(", ") || "No figure";
}

/** @type {(map: HeatMap) => Content} */
export function heatMap(map) {
  /** @type {Tiling} */
  let tiling;
  /** @type {(cell: Cell | undefined) => void} */
  const choose = (cell) => {
    if (cell && cell.name !== map.chosen) map.choose(cell.name);
  };
  /** @type {(event: MouseEvent) => Cell | undefined} */
  const pointedAt = (event) => cellAt(tiling, event.offsetX, event.offsetY);
  /** @type {(name: string | undefined) => void} */
  const open = (name) => {
    if (name) map.open?.(name);
  };
  /** @type {(event: KeyboardEvent) => void} */
  const keydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "Enter") open(map.chosen);
    const next = step(tiling, map.chosen, event.key);
    if (!next) return;
    event.preventDefault();
    choose(next);
    reveal(/** @type {Element} */ (event.target), next, tiling.pitch);
  };
  const group = map.groups.find((it) => map.chosen && it.names.includes(map.chosen));
  const chosen = group &&
    map.chosen && {
      state: group.states[map.chosen] ?? "RUNNING",
      percent: group.percents[group.names.indexOf(map.chosen)],
    };
  return [
    h("canvas", {
      class: "heat-map",
      tabindex: 0,
      role: "application",
      "aria-label": "Heat map of nodes. The arrow keys move from node to node.",
      on: {
        keydown,
        pointermove: (event) => choose(pointedAt(event)),
        pointerdown: (event) => choose(pointedAt(event)),
        click: (event) => open(pointedAt(event)?.name),
      },
      after: (/** @type {HTMLCanvasElement} */ canvas) => {
        tiling = tile(map.groups, canvas.clientWidth, map.room);
        paint(canvas, tiling, map);
      },
    }),
    h(
      "div",
      { class: "map-foot" },
      LEGEND,
      // By key, so that a screen reader tells of another node, and not of every update.
      h(
        "p",
        { class: "reading", "aria-live": "polite", "aria-relevant": "additions" },
        chosen
          ? h(
              "span",
              { key: map.chosen },
              h("b", {}, map.chosen),
              ` ${reading(chosen, map.measure)}`,
            )
          : null,
      ),
    ),
  ];
}

/** @type {(canvas: Element, cell: Cell, pitch: number) => void} */
function reveal(canvas, cell, pitch) {
  const top = canvas.getBoundingClientRect().top + cell.y;
  scrollBy(0, Math.min(top - pitch, 0) + Math.max(top + 2 * pitch - innerHeight, 0));
}

/** @type {(canvas: HTMLCanvasElement, tiling: Tiling, map: HeatMap) => void} */
function paint(canvas, { pitch, height, rows, titles }, { measure, chosen }) {
  const [style, width] = [getComputedStyle(canvas), canvas.clientWidth];
  const palette = Object.fromEntries(COLOURS.map((it) => [it, style.getPropertyValue(`--${it}`)]));
  const font = style.fontFamily;
  const scale = Math.min(devicePixelRatio, MOST_PIXELS / height);
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * scale, height * scale];
  const pen = canvas.getContext("2d");
  if (!pen) return;
  pen.scale(scale, scale);
  pen.textBaseline = "middle";

  for (const { group, y } of titles) {
    const label = labelName(group.label);
    const share =
      group.total > 0 ? ` · ${percent(ratio(group.amount, group.total))} ${measure}` : "";
    [pen.font, pen.fillStyle] = [`600 13px ${font}`, palette.ink];
    pen.fillText(label, 0, y + 10);
    const indent = pen.measureText(label).width + 8;
    [pen.font, pen.fillStyle] = [`12px ${font}`, palette.muted];
    pen.fillText(counted(group.names.length, "node") + share, indent, y + 10);
  }

  const [cells, side] = [rows.flat(), pitch - Math.ceil(pitch / 14)];
  [pen.font, pen.textAlign] = [`${pitch < 44 ? 11 : 13}px ${font}`, "center"];
  const shades = Array.from({ length: 101 }, (_, figure) => [figure, shade(figure, palette)]);
  Object.assign(palette, Object.fromEntries(shades));
  cells.forEach((cell) => paintCell(pen, cell, side, palette));
  const outlined = cells.find((cell) => cell.name === chosen);
  if (outlined) {
    // Two rings, so that one of them shows against every shade.
    [pen.lineWidth, pen.strokeStyle] = [2, palette.panel];
    pen.strokeRect(outlined.x + 2, outlined.y + 2, side - 4, side - 4);
    pen.strokeStyle = palette.ink;
    pen.strokeRect(outlined.x, outlined.y, side, side);
  }
}

/** @type {(figure: number, palette: Palette) => string} */
function shade(figure, palette) {
  if (figure === 0) return palette.idle;
  const place = (figure / 100) * (RAMP.length - 1);
  const [below, above] = [Math.floor(place), Math.ceil(place)].map((at) => palette[RAMP[at]]);
  return `color-mix(in srgb, ${below}, ${above} ${100 * (place % 1)}%)`;
}

/**
 * Each state has a shape as well as a colour.
 * @type {(pen: CanvasRenderingContext2D, cell: Cell, side: number, palette: Palette) => void}
 */
function paintCell(pen, { x, y, state, percent: figure }, side, palette) {
  const [near, far] = [0.28 * side, 0.72 * side];
  /** @type {(colour: string, inset?: number) => void} */
  const square = (colour, inset = 0) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.roundRect(x + inset, y + inset, side - 2 * inset, side - 2 * inset, Math.floor(side / 10));
    pen.fill();
  };
  /** @type {(colour: string, from: number, to: number) => void} */
  const diagonal = (colour, from, to) => {
    [pen.strokeStyle, pen.lineWidth] = [colour, Math.max(side / 16, 1)];
    pen.beginPath();
    pen.moveTo(x + near, y + from);
    pen.lineTo(x + far, y + to);
    pen.stroke();
  };
  if (state === "UNHEALTHY") {
    square(palette.bad);
    diagonal(palette.panel, near, far);
    diagonal(palette.panel, far, near);
  } else if (figure === null) {
    const hasLeft = state !== "RUNNING" && state !== "DECOMMISSIONING";
    square(hasLeft ? palette.muted : palette.edge);
    square(palette.panel, 1);
    if (hasLeft) diagonal(palette.muted, far, near);
  } else {
    square(palette[Math.min(figure, 100)]);
    if (side >= PITCH_FOR_FIGURES) {
      pen.fillStyle = figure >= STRONG_SHADE ? palette.panel : palette.ink;
      pen.fillText(`${figure}`, x + side / 2, y + side / 2 + 1);
    }
  }
  if (state === "DECOMMISSIONING") {
    const corner = Math.max(0.4 * side, 4);
    pen.fillStyle = palette.bad;
    pen.fill(new Path2D(`M${x + side} ${y}v${corner}l${-corner} ${-corner}z`));
  }
}
