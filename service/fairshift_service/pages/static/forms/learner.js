// A job's fields about the kind of model.

import { LABELS } from "../labels.js";
import { defaults, learners } from "../words.js";
import { keyed, lines } from "./collections.js";
import { select, toggle } from "./controls.js";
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
    "If more debt clearly counts against an applicant in a plain model, fairness may not turn that round.",
  );
  monotone.write(true);
  const parts = () => [
    columnMenu(),
    select("direction", "More of it", Object.entries(DIRECTIONS), { blank: "Choose…" }),
  ];
  const directions = lines("directions", "Or hold only these directions", parts, {
    add: "Add a direction",
    answersFor: ["monotone"],
    toSpec: (all) => Object.fromEntries(all.map(({ column, direction }) => [column, direction])),
    fromSpec: (byColumn) => Object.entries(byColumn).map(([column, direction]) => ({ column, direction })),
  });
  const refresh = (chosen, except) => {
    learner.hint.textContent = ABOUT[learner.read()];
    points.showIf(learner.read() === "scorecard");
    directions.showIf(!monotone.read());
    directions.offer(columnOptions(chosen, except, "number"));
  };
  return {
    fields: [learner, points, monotone, directions],
    learner,
    layout: [points, monotone, directions].map((field) => field.element),
    refresh,
    toSpec: (values) => ({ monotone: values.monotone ? "auto" : values.directions, directions: undefined }),
    fromSpec: ({ monotone: held = {}, ...spec }) => ({
      ...spec,
      monotone: held === "auto",
      directions: held === "auto" ? {} : held,
    }),
  };
}
