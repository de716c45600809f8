// The fields that say what counts as fair, for a job and for an audit.

import { LABELS } from "../labels.js";
import { criteria } from "../words.js";
import { select } from "./controls.js";
import { numeric } from "./numbers.js";

export function criterionFields() {
  const names = Object.entries(criteria).map(([code, { title }]) => [code, title]);
  const criterion = select("criterion", LABELS.criterion, names);
  const tolerance = numeric("tolerance", LABELS.tolerance, { hint: "Between groups. 0.05 is five points." });
  const ratio = numeric("min_ratio", LABELS.min_ratio, {
    hint: "Of a group's selection rate to the reference's, or else to the highest.",
  });
  const confidence = numeric("confidence", LABELS.confidence, { hint: "How sure the verdict must be." });
  const refresh = () => {
    criterion.hint.textContent = criteria[criterion.read()].meaning;
    ratio.showIf(criterion.read() === "impact_ratio");
    tolerance.showIf(criterion.read() !== "impact_ratio");
  };
  return { fields: [criterion, tolerance, ratio, confidence], criterion, refresh };
}
