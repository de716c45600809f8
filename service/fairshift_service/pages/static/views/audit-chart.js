// Gaps as dots with intervals on a time axis. Places are in percent, so a chart fits any width.

import { h, svg } from "../dom.js";
import { verdictOf } from "../verdict.js";
import { disparity, metrics, number, when } from "../words.js";

// The distances between ticks, from which the smallest that needs at most four steps is taken.
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.25];

export function auditChart(audits) {
  const points = audits.map((audit) => {
    const [value, interval] = disparity(audit.metrics, audit.criterion);
    const { name, colour } = verdictOf(audit);
    return {
      value,
      interval,
      time: Date.parse(audit.created_at),
      name: when(audit.created_at),
      note: `${name}.`,
      colour,
    };
  });
  return chart(
    points.reverse(),
    audits[0].verdict,
    "Each dot is one audit with its interval, in the colour of its verdict.",
  );
}

/** `gapOf` gives a period's figure and interval. A period has no verdict, so its dot has no verdict's colour. */
export function periodChart(periods, gapOf, verdict) {
  const points = periods.map((period) => {
    const [value, interval] = gapOf(period);
    return { value, interval, time: Date.parse(period.start), name: period.name, note: "", colour: "" };
  });
  return chart(points, verdict, "Each dot is one period with its interval.");
}

function chart(all, { metric, limit }, dots) {
  const isFloor = metric === "impact_ratio";
  const points = all
    .filter((point) => point.value !== null)
    .map((point) => ({ ...point, interval: point.interval ?? [point.value, point.value] }));
  if (!points.length) return null;

  const highest = Math.max(
    isFloor ? 1 : Math.min(limit * 1.2, 1),
    ...points.map((point) => (isFloor ? point.value : Math.min(point.interval[1], 1))),
  );
  const step = STEPS.find((each) => each * 4 >= highest) ?? Math.ceil(highest / 2) / 2;
  const ticks = Array.from({ length: Math.ceil(highest / step) + 1 }, (_, place) => Number((place * step).toFixed(2)));
  const [first, last] = [points[0].time, points.at(-1).time];
  const x = (time) => `${last > first ? 4 + ((time - first) / (last - first)) * 92 : 50}%`;
  const y = (value) => `${(1 - Math.min(Math.max(value / ticks.at(-1), 0), 1)) * 100}%`;
  const rule = (kind, value) => svg("line", { class: kind, x2: "100%", y1: y(value), y2: y(value) });
  const beyond = isFloor ? { y: y(limit), height: y(ticks.at(-1) - limit) } : { height: y(limit) };
  const join = (from, to) =>
    svg("line", { class: "trend", x1: x(from.time), y1: y(from.value), x2: x(to.time), y2: y(to.value) });
  const dot = ({ value, interval, time, name, note, colour }) =>
    svg(
      "g",
      { class: `audit ${colour}` },
      svg("title", {}, `${name}: ${number(value, interval)}. ${note}`),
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
  const reading = `${dots} The shaded side is beyond the limit of ${limit}.`;
  const dates = h(
    "div",
    { class: "dates" },
    [...new Set([points[0], points.at(-1)])].map(({ name }) => h("small", {}, name)),
  );
  return h("div", { class: "timeline" }, h("h3", {}, title), h("small", {}, reading), picture, dates);
}
