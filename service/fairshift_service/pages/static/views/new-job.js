// The pages that start a job or a search for alternatives, empty or filled in from an earlier one.

import { get } from "../api.js";
import { card, heading, muted } from "../dom.js";
import { choices, select } from "../forms/controls.js";
import { Draft } from "../forms/draft.js";
import { jobForm } from "../forms/job.js";
import { numberList } from "../forms/numbers.js";
import { columnOptions } from "../forms/reading.js";
import { LABELS } from "../labels.js";
import { criteria, learners, shortId, specs } from "../words.js";

const DROPS = {
  2: "The two that carry most of the gap",
  1: "The one that carries most of the gap",
  3: "The three that carry most of the gap",
  0: "None",
  named: "Those that I tick",
};

export async function newJobPage(signal, earlierId) {
  const earlier = earlierId && (() => get(`jobs/${earlierId}`, { signal }));
  const lead = earlierId
    ? `Filled in from job ${shortId(earlierId)}.`
    : "From past outcomes to a model and its report.";
  return [
    heading("New job", lead),
    await jobForm({ signal, draft: new Draft(), path: "jobs", verb: "Start the job", earlier }),
  ];
}

export async function newSearchPage(signal, collection, earlierId) {
  const earlier = earlierId && (() => get(`${collection}/${earlierId}`, { signal }));
  const from = earlierId ? ` Filled in from ${shortId(earlierId)}.` : "";
  const advice = muted(
    `Set “${LABELS.selection_rate}” above, so that all candidates approve as many and their bad rates compare.`,
  );
  const whatToTry = (spec) =>
    card("What to try", advice, spec.layout(["search"], { last: [spec.f.drops, spec.f.drop_features] }));
  const extra = { options: specs.search, part: searchPart(advice), card: whatToTry };
  return [
    heading("New search", `Look for a model that is less discriminatory and serves as well.${from}`),
    await jobForm({ signal, draft: new Draft(), path: "searches", verb: "Start the search", earlier, extra }),
  ];
}

const searchPart = (advice) => (spec) => {
  const { f } = spec;
  const criterion = () => criteria[f.criterion.read()];
  const limits = numberList("limits", LABELS.limits, { range: () => spec.options[criterion().limit_option].bounds });
  const drops = select("drops", "Columns to try without", Object.entries(DROPS), {
    hint: "Each alone, and then all together.",
    answersFor: ["drop_features"],
  });
  const named = choices("drop_features", LABELS.drop_features, "checkbox", [], { required: true });
  spec.add(limits, drops, named);
  drops.write(spec.options.drop_features.default);
  f.learners.offer(Object.entries(learners));
  f.frontier.showIf(false);
  const own = (valueOf) => Object.fromEntries(specs.search.map(({ name }) => [name, valueOf(name)]));

  return {
    refresh: (chosen, except) => {
      limits.control.placeholder = criterion().is_ratio ? "0.8, 0.9" : "0.05, 0.025";
      named.offer(columnOptions(chosen, except));
      named.showIf(drops.read() === "named");
      advice.hidden = Boolean(f.selection_rate.draft());
    },
    toSpec: (values) => ({
      ...own(() => undefined),
      drops: undefined,
      search: { ...own((name) => values[name]), drop_features: values.drop_features ?? Number(values.drops) },
    }),
    fromSpec: ({ search: { drop_features: dropped, ...search } = {}, ...rest }) => {
      const isNamed = Array.isArray(dropped);
      if (Number.isInteger(dropped) && !(dropped in DROPS)) {
        drops.offer([...Object.entries(DROPS), [dropped, `The ${dropped} that carry most of the gap`]]);
      }
      return { ...rest, ...search, drops: isNamed ? "named" : dropped, drop_features: isNamed ? dropped : undefined };
    },
  };
};
