// Fields for numbers. They check what the service would, so that a form can show all its mistakes at once.

import { mistake } from "../problem.js";
import { text } from "./controls.js";

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DAY = /^\d{4}-\d\d-\d\d$/;
const BOUNDS = {
  exclusiveMinimum: ["above", (value, bound) => value > bound],
  minimum: ["at least", (value, bound) => value >= bound],
  exclusiveMaximum: ["below", (value, bound) => value < bound],
  maximum: ["at most", (value, bound) => value <= bound],
};

export const numeric = (name, label, { range, ...options }) =>
  text(name, label, { inputmode: "decimal", parse: (typed) => toNumber(typed, range), ...options });

/** Several numbers in one line. `range` gives their bounds, which may depend on other answers. */
export function numberList(name, label, { range = () => ({}), orDates = false, ...options } = {}) {
  const parse = (typed) => {
    const unclear = typed.match(/(?<![\d.])\d+,\d+(?![\d.])/)?.[0];
    if (unclear)
      throw mistake(`“${unclear}” could be one number or two. Write one as 0.05 or 50000, and two as 25, 62.`);
    const parts = typed.split(/[\s,;]+/).filter(Boolean);
    if (!parts.length) throw mistake("Give one or more numbers, with commas between them.");
    return parts.map((part) => (orDates && DAY.test(part) ? part : toNumber(part, range())));
  };
  return text(name, label, { parse, ...options });
}

function toNumber(typed, range = {}) {
  const plain = typed.replace("−", "-");
  const value = Number(plain);
  if (!NUMBER.test(plain) || !Number.isFinite(value)) throw mistake(howToWrite(plain));
  const bounds = Object.entries(BOUNDS).filter(([kind]) => kind in range);
  const isWhole = range.type === "integer";
  if (bounds.every(([kind, [, holds]]) => holds(value, range[kind])) && (!isWhole || Number.isInteger(value))) {
    return value;
  }
  const limits = bounds.map(([kind, [words]]) => `${words} ${range[kind]}`).join(" and ");
  const isShare = (range.maximum ?? range.exclusiveMaximum) <= 1;
  const asShare = isShare && value > 1 && value < 100 ? ` For ${value}%, write ${hundredth(value)}.` : "";
  throw mistake(`Give a ${isWhole ? "whole " : ""}number that is ${limits}.${asShare}`);
}

/** It is not put right in silence: 1,000 is one to some people and a thousand to others. */
function howToWrite(typed) {
  const pointed = typed.replace(",", ".");
  const percent = pointed.match(/^(.*?)\s*%$/)?.[1];
  if (NUMBER.test(percent ?? "")) return `Write ${typed} as a share: ${hundredth(Number(percent))}.`;
  if (/^[1-9]\d{0,2}(,\d{3})+$/.test(typed)) return "Write it without commas, and with a point as the decimal mark.";
  return NUMBER.test(pointed) ? `Write the decimal mark as a point: ${pointed}.` : `“${typed}” is not a number.`;
}

// Rounded, because 7.1 / 100 is 0.07099999999999999.
const hundredth = (value) => Number((value / 100).toPrecision(12));
