// Ticks and labels around a plot. In a deep zoom they count from a number written out in the label.

/** @import { Surface } from "./dom.js" */
import { exact, toDouble, toText } from "./exact.js";
import { decade, roundNumbers, short, tenTo, typeset } from "./numbers.js";

const MARGIN = { left: 58, right: 10, top: 8, bottom: 40 };
const MOST_RATIO = 300; // of a centre to its span, for ticks that are written in full

/**
 * What the axes leave of a surface.
 * @param {Surface} surface
 * @returns {Box}
 */
export function plotBox({ width, height }) {
  const { left, right, top, bottom } = MARGIN;
  return { left, top, width: width - left - right, height: height - top - bottom };
}

/** @param {Scale} scale @param {number} count */
function ruler({ centre, span, symbol, unit, names }, count) {
  const isFar = !names && Math.abs(toDouble(centre)) > MOST_RATIO * span;
  const base = isFar ? toText(centre, decade(span)) : "0";
  const low = toDouble(centre - exact(base)) - span / 2;
  const values = roundNumbers(low, low + span, count);
  const largest = decade(Math.max(Math.abs(low), Math.abs(low + span)));
  const power = !names && (largest < -2 || largest > 3) ? largest : 0;
  const ticks = values.map((value) => ({
    share: (value - low) / span,
    text: names ? (names[value] ?? "") : short(value / 10 ** power, 6),
  }));
  const shift = isFar
    ? ` ${base.startsWith("-") ? "+" : "−"} ${typeset(base.replace(/^-/, ""))}`
    : "";
  const units = [power ? tenTo(power) : "", unit].filter(Boolean).join(" ");
  return {
    ticks: ticks.filter(({ text }) => text),
    label: symbol + shift + (units && ` (${units})`),
  };
}

/** @param {CanvasRenderingContext2D} pen @param {Surface} surface @param {Scale[]} scales */
export function drawAxes(pen, surface, scales) {
  const { left, top, width, height } = plotBox(surface);
  const bottom = top + height;
  const x = ruler(scales[0], Math.max(3, width / 90));
  const y = ruler(scales[1], Math.max(3, height / 80));
  pen.save();
  pen.lineWidth = 1;
  pen.strokeStyle = surface.colour("rule");
  pen.fillStyle = surface.colour("faint");
  pen.beginPath();
  pen.rect(left - 0.5, top - 0.5, width + 1, height + 1);
  pen.textBaseline = "middle";
  pen.textAlign = "right";
  for (const { share, text } of y.ticks) {
    pen.moveTo(left - 4, bottom - share * height);
    pen.lineTo(left, bottom - share * height);
    pen.fillText(text, left - 7, bottom - share * height, left - 22);
  }
  pen.textAlign = "center";
  for (const { share, text } of x.ticks) {
    const half = pen.measureText(text).width / 2;
    pen.moveTo(left + share * width, bottom);
    pen.lineTo(left + share * width, bottom + 4);
    pen.fillText(text, Math.min(left + share * width, surface.width - half), bottom + 14);
  }
  pen.stroke();
  pen.fillStyle = surface.colour("ink");
  pen.fillText(x.label, left + width / 2, bottom + 32, width);
  pen.rotate(-Math.PI / 2);
  pen.fillText(y.label, -top - height / 2, 8, height);
  pen.restore();
}
