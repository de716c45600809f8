// The fields that say what counts as fair, for a job and for an audit.

import { numeric, select } from "./form.js";
import { criteria, defaults } from "./words.js";

export function criterionFields() {
  const criterion = select(
    "criterion",
    "Criterion",
    Object.entries(criteria).map(([code, { name }]) => [code, name]),
  );
  const tolerance = numeric("tolerance", "Largest gap", {
    placeholder: defaults.tolerance,
    hint: "Between any two groups. 0.05 is five points.",
  });
  const ratio = numeric("min_ratio", "Lowest ratio", {
    placeholder: defaults.min_ratio,
    hint: "Of the lowest selection rate to the highest.",
  });
  const confidence = numeric("confidence", "Confidence", {
    placeholder: defaults.confidence,
    hint: "How sure the verdict must be.",
  });
  const refresh = () => {
    criterion.hint.textContent = criteria[criterion.read()].meaning;
    ratio.element.hidden = criterion.read() !== "impact_ratio";
    tolerance.element.hidden = !ratio.element.hidden;
  };
  return { fields: [criterion, tolerance, ratio, confidence], refresh };
}
