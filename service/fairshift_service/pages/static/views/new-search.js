// The page that starts a search for alternatives: a job's form, and what to vary.

import { get } from "../api.js";
import { folded, heading, muted } from "../dom.js";
import { choices, select } from "../forms/controls.js";
import { Draft } from "../forms/draft.js";
import { grid } from "../forms/form.js";
import { jobForm } from "../forms/job.js";
import { numberList, numeric } from "../forms/numbers.js";
import { columnOptions } from "../forms/reading.js";
import { LABELS } from "../labels.js";
import { learners, ranges, shortId } from "../words.js";

const DROPS = {
  2: "The two that carry most of the gap",
  1: "The one that carries most of the gap",
  3: "The three that carry most of the gap",
  0: "None",
  named: "Those that I tick",
};

export async function newSearchPage(signal, collection, earlierId) {
  const earlier = earlierId && (() => get(`${collection}/${earlierId}`, { signal }));
  const from = earlierId ? ` Filled in from ${shortId(earlierId)}.` : "";
  const settings = { signal, draft: new Draft(), path: "searches", verb: "Start the search", earlier };
  return [
    heading("New search", `Look for a model that is less discriminatory and serves as well.${from}`),
    await jobForm({ ...settings, extra: searchFields() }),
  ];
}

function searchFields() {
  let limit = "tolerance";
  const kinds = choices("learners", "Kinds of model to try", "checkbox", Object.entries(learners), {
    hint: "With none ticked: the one above, logistic regression and boosted trees.",
  });
  const limits = numberList("limits", "Limits to try", {
    range: () => ranges[limit],
    hint: "With commas between them. If empty: the one above, and one twice as strict. Only a model that keeps the one above is recommended.",
  });
  const drops = select("drops", "Columns to try without", Object.entries(DROPS), {
    hint: "Each alone, and then all together.",
    answersFor: ["drop_features"],
  });
  drops.write("2");
  const named = choices("drop_features", "Try without these", "checkbox", [], { required: true });
  const heldBack = numeric("hold_back", "Share of the rows kept for the comparison", {
    placeholder: 0.25,
    hint: "No candidate learns from them.",
  });
  const advice = muted(
    `Set “${LABELS.selection_rate}” above, so that all candidates approve as many and their bad rates compare.`,
  );
  const own = ["learners", "limits", "drops", "drop_features", "hold_back"];
  return {
    title: "What to try",
    fields: [kinds, limits, drops, named, heldBack],
    layout: [
      advice,
      kinds.element,
      grid(limits, drops),
      named.element,
      folded("How candidates are compared", grid(heldBack)),
    ],
    refresh: (chosen, except, { criterion, hasRate }) => {
      limit = criterion === "impact_ratio" ? "min_ratio" : "tolerance";
      limits.control.placeholder = limit === "tolerance" ? "0.05, 0.025" : "0.8, 0.9";
      named.offer(columnOptions(chosen, except));
      named.showIf(drops.read() === "named");
      advice.hidden = hasRate;
    },
    toSpec: (values) => ({
      ...Object.fromEntries(own.map((name) => [name, undefined])),
      search: {
        learners: values.learners,
        limits: values.limits,
        drop_features: values.drop_features ?? Number(values.drops),
        hold_back: values.hold_back,
      },
    }),
    fromSpec: ({ search: { drop_features: dropped, ...search } = {}, ...spec }) => {
      const isNamed = Array.isArray(dropped);
      if (Number.isInteger(dropped) && !(dropped in DROPS)) {
        drops.offer([...Object.entries(DROPS), [dropped, `The ${dropped} that carry most of the gap`]]);
      }
      return { ...spec, ...search, drops: isNamed ? "named" : dropped, drop_features: isNamed ? dropped : undefined };
    },
  };
}
