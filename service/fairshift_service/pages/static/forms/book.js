// The parts of a form about a running book: the dates that open loans need, and statuses that a model never saw.

import { fill, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { keyed } from "./collections.js";
import { select, spelledAs, whenChanged } from "./controls.js";
import { OUTCOMES } from "./meanings.js";
import { valueOptions } from "./reading.js";

const NOTE =
  "Bad loans end early and good ones run on, so while loans are open, those that have ended overstate the bad rate. " +
  "With their dates, each loan is judged by its age.";
const [START, END] = [/appl|orig|issue|start|open/i, /end|clos|settle|paid|default|charge/i];

/** Where there are open loans and columns of dates, it shows the questions about the book together, under a note. */
export function bookPart(spec) {
  const { f } = spec;
  f.time.note = h("div", { class: "suggestion", role: "status" });
  const isRunning = (chosen) => {
    const isOpen = f.incumbent?.applies && f.incumbent.read();
    const sorted = f.outcomes?.draft().pending_label ?? f.statuses?.lists().pending_label;
    return Boolean(isOpen || sorted) && f.open_loans?.read() !== "like_ended" && dateColumns(chosen).length > 0;
  };
  const suggest = whenChanged((isShown, likely) => {
    const onclick = () => {
      for (const [name, column] of likely) f[name].write(column);
      f.time.control.dispatchEvent(new Event("input", { bubbles: true }));
      f.time.focus();
    };
    const words = likely.map(([name, column]) => `“${column}” as “${LABELS[name]}”`).join(" and ");
    const button = likely.length > 0 && h("button", { type: "button", onclick }, `Use ${words}`);
    fill(f.time.note, isShown && [h("p", {}, NOTE), button]);
  });
  return {
    // The other questions apply once `time` is given. Here they are shown before.
    implied: (chosen) => (isRunning(chosen) ? { time: f.time.read() ?? "" } : {}),
    refresh: (chosen) => suggest(isRunning(chosen), likelyDates(chosen, f.time.read(), f.ended.read())),
    check: ({ time, ended, as_of: asOf, horizon }) =>
      !time && (ended || asOf || horizon) ? [["time", "Choose this too: a loan's age counts from it."]] : [],
  };
}

const dateColumns = ({ dataset }) => dataset.columns.filter(({ type }) => type === "date");

/** [option, column] for those not chosen yet. By their names, or else: every row has a start, and only some an end. */
function likelyDates(chosen, time, ended) {
  const free = dateColumns(chosen).filter(({ name }) => name !== time && name !== ended);
  const start = time ? undefined : (free.find(({ name }) => START.test(name)) ?? free.find(({ missing }) => !missing));
  const others = ended ? [] : free.filter((column) => column !== start);
  const end = others.find(({ name }) => END.test(name)) ?? others.find(({ missing }) => missing);
  return Object.entries({ time: start, ended: end }).flatMap(([name, column]) => (column ? [[name, column.name]] : []));
}

/** A menu for each value of the model's label that it was not trained with. */
export const statusesPart = (model) => (spec) => {
  const menu = (value) => select(value, value, Object.entries(OUTCOMES), { blank: "Choose…" });
  const statuses = keyed("statuses", "What each new outcome means", menu, {
    hint: `The model has not seen these values of “${model.label}”.`,
    answersFor: [model.label, ...Object.keys(OUTCOMES)],
  });
  statuses.lists = () => {
    const sorted = statuses.read() ?? {};
    return Object.groupBy(Object.keys(sorted), (value) => sorted[value]);
  };
  spec.add(statuses);
  const known = model.label_values.map(String);
  return {
    refresh: (chosen) => {
      const held = valueOptions(chosen, spelledAs(model.label, chosen.preview.columns)).map(([value]) => value);
      const unseen = held.filter((value) => spelledAs(value, known) === undefined);
      statuses.offer(unseen);
      statuses.showIf(unseen.length);
    },
    toSpec: () => ({ statuses: undefined, ...statuses.lists() }),
  };
};
