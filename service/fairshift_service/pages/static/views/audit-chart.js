// One model's audits as dots with intervals on a time axis. Places are in percent, so it fits any width.

import { h, svg } from "../dom.js";
import { verdictOf } from "../verdict.js";
import { disparity, metrics, number, when } from "../words.js";

// The distances between ticks, from which the smallest that needs at most four steps is taken.
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.25];

export function auditChart(audits) {
  const { metric, limit } = audits[0].verdict;
  const isFloor = metric === "impact_ratio";
  const points = audits
    .map((audit) => {
      const [value, interval] = disparity(audit.metrics, audit.criterion);
      return {
        value,
        interval: interval ?? [value, value],
        time: Date.parse(audit.created_at),
        verdict: verdictOf(audit),
      };
    })
    .filter((point) => point.value !== null)
    .reverse();
  if (!points.length) return null;

  const highest = isFloor ? 1 : Math.min(Math.max(limit * 1.2, ...points.map((point) => point.interval[1])), 1);
  const step = STEPS.find((each) => each * 4 >= highest);
  const ticks = Array.from({ length: Math.ceil(highest / step) + 1 }, (_, place) => Number((place * step).toFixed(2)));
  const [first, last] = [points[0].time, points.at(-1).time];
  const x = (time) => `${last > first ? 4 + ((time - first) / (last - first)) * 92 : 50}%`;
  const y = (value) => `${(1 - value / ticks.at(-1)) * 100}%`;
  const rule = (kind, value) => svg("line", { class: kind, x2: "100%", y1: y(value), y2: y(value) });
  const beyond = isFloor ? { y: y(limit), height: y(ticks.at(-1) - limit) } : { height: y(limit) };
  const join = (from, to) =>
    svg("line", { class: "trend", x1: x(from.time), y1: y(from.value), x2: x(to.time), y2: y(to.value) });
  const dot = ({ value, interval, time, verdict }) =>
    svg(
      "g",
      { class: `audit ${verdict.colour}` },
      svg("title", {}, `${when(time)}: ${number(value, interval)}. ${verdict.name}.`),
      svg("line", { x1: x(time), x2: x(time), y1: y(interval[0]), y2: y(interval[1]) }),
      svg("circle", { cx: x(time), cy: y(value), r: 5 }),
    );
  const title = `${metrics[metric].name} over time`;
  const picture = svg(
    "svg",
    { role: "img", "aria-label": `${title}. Its figures are in the table that follows.` },
    svg("rect", { class: "beyond", width: "100%", ...beyond }),
    ticks.map((tick) => [rule("grid", tick), svg("text", { x: -8, y: y(tick), dy: 4 }, tick)]),
    rule("limit", limit),
    points.slice(1).map((point, place) => join(points[place], point)),
    points.map(dot),
  );
  const reading = `Each dot is one audit with its interval, in the colour of its verdict. The shaded side is beyond the limit of ${limit}.`;
  const dates = h(
    "div",
    { class: "dates" },
    [...new Set([first, last])].map((time) => h("small", {}, when(time))),
  );
  return h("div", { class: "timeline" }, h("h3", {}, title), h("small", {}, reading), picture, dates);
}
