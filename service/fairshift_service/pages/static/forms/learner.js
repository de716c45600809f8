// A job's fields about the kind of model.

import { folded } from "../dom.js";
import { LABELS } from "../labels.js";
import { defaults, learners } from "../words.js";
import { keyed, lines } from "./collections.js";
import { choices, select, toggle } from "./controls.js";
import { columnMenu } from "./inputs.js";
import { numeric } from "./numbers.js";
import { columnOptions } from "./reading.js";

const ABOUT = {
  logistic: "One weight for each column.",
  scorecard: "A table of points, which add up to the decision.",
  boosted_trees: "Often more accurate, and harder to explain.",
  mlp: "The hardest to explain. It cannot be exported as SQL.",
};
const SCALE = { base: "Base score", odds: "Good-to-bad odds at that score", pdo: "Points that double the odds" };
const DIRECTIONS = { increasing: "Never lowers the score", decreasing: "Never raises the score" };

export function learnerFields() {
  const learner = select("learner", LABELS.learner, Object.entries(learners));
  const points = keyed("points", LABELS.points, (name) =>
    numeric(name, SCALE[name], { placeholder: defaults.points[name] }),
  );
  points.offer(Object.keys(SCALE));
  const monotone = toggle(
    "monotone",
    LABELS.monotone,
    "If more debt goes with worse outcomes, fairness may not turn that round.",
  );
  monotone.write(defaults.monotone === "auto");
  const freed = choices("freed", "Columns that may go either way", "checkbox", [], {
    hint: "The report says which one would help where holding them is costly. Its reasons may then be hard to defend.",
    answersFor: ["monotone"],
  });
  const exceptions = folded("Free some columns", freed.element);
  const parts = () => [
    columnMenu(),
    select("direction", "More of it", Object.entries(DIRECTIONS), { blank: "Choose…" }),
  ];
  const directions = lines("directions", "Hold these directions", parts, {
    add: "Add a direction",
    answersFor: ["monotone"],
    toSpec: (all) => Object.fromEntries(all.map(({ column, direction }) => [column, direction])),
    fromSpec: (byColumn) => Object.entries(byColumn).map(([column, direction]) => ({ column, direction })),
  });
  const refresh = (chosen, except) => {
    learner.hint.textContent = ABOUT[learner.read()];
    points.showIf(learner.read() === "scorecard");
    exceptions.hidden = !monotone.read();
    freed.offer(columnOptions(chosen, except));
    directions.showIf(!monotone.read() || freed.read());
    directions.offer(columnOptions(chosen, except, "number"));
  };
  return {
    fields: [learner, points, monotone, freed, directions],
    learner,
    layout: [points.element, monotone.element, exceptions, directions.element],
    refresh,
    toSpec: (values) => {
      const free = Object.fromEntries((values.freed ?? []).map((column) => [column, "free"]));
      const held = values.monotone && !values.freed ? "auto" : { ...values.directions, ...free };
      return { monotone: held, freed: undefined, directions: undefined };
    },
    check: ({ freed: free = [], directions: given = {} }) =>
      free
        .filter((column) => Object.hasOwn(given, column))
        .map((column) => ["directions", `“${column}” is also free to go either way. Choose one of the two.`]),
    fromSpec: ({ monotone: held = "auto", ...spec }) => {
      const ways = Object.entries(held === "auto" ? {} : held);
      const free = ways.flatMap(([column, way]) => (way === "free" ? [column] : []));
      const directions = Object.fromEntries(ways.filter(([, way]) => way !== "free"));
      return { ...spec, monotone: held === "auto" || free.length > 0, freed: free, directions };
    },
  };
}
