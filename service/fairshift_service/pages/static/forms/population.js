// The part of a job's form about the people who were not selected, and the test file.

import { fill, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { warningList } from "../verdict.js";
import { count, usualDeclinedOdds } from "../words.js";
import { choices, spelledAs, toggle } from "./controls.js";
import { Picker } from "./picker.js";
import { columnKey, columnNamed, isSameTable, valueCounts, valueOptions } from "./reading.js";

const KNOWLEDGE = [
  ["file", "I have a file of everyone", "All who applied, selected or not. It needs no outcomes."],
  ["everyone", "This file holds everyone", "Only those who were selected have an outcome."],
  ["nothing", "I have only the sample", "The report cannot then show fairness without an assumption."],
];
const defaultOdds = (knowledge) => (knowledge === "everyone" ? usualDeclinedOdds : 1);

/** The options that the answers settle, as the service would, and those that were typed as JSON. */
function impliedByPopulation(f) {
  const [known, other] = [f.knowledge.read(), f.other.peek() ?? {}];
  const algorithm = ["file", "everyone"].includes(known) || other.population_shares ? "rflearn1" : "rflearn2";
  return { ...other, algorithm, unlabelled: known === "everyone" ? "unselected" : undefined };
}

export function populationLayout(spec) {
  const { knowledge, unlabelled, population, test, test_is_population: fairTest } = spec.f;
  const first = [
    knowledge,
    unlabelled,
    population,
    population.lacking,
    spec.f.incumbent,
    spec.f.incumbent_score,
    spec.f.pending_decision,
  ];
  return spec.layout(["population"], { first, last: [test, fairTest] });
}

export const populationPart = (stored) => (spec) => {
  const knowledge = choices("knowledge", "What do you have of the people who were not selected?", "radio", KNOWLEDGE, {
    required: true,
    answersFor: ["unlabelled", "population"],
  });
  const drop = toggle("unlabelled", "Leave out the rows that have no outcome");
  const population = new Picker("population", LABELS.population, stored, { required: true });
  population.lacking = h("div", { role: "status" });
  const test = new Picker("test", LABELS.test, stored, {
    hint: "Optional. Rows with outcomes that the model does not learn from.",
  });
  spec.add(knowledge, drop, population, test);
  const { f } = spec;
  test.fold = f.test_is_population.fold;
  const unlabelledRows = () => {
    const [{ chosen }, label] = [f.train, f.label.read()];
    const noLoan = [(f.outcomes.applies && f.outcomes.draft().unselected_label) || []].flat().map(String);
    const marked = valueCounts(chosen, label).filter(({ value }) => spelledAs(value, noLoan) !== undefined);
    return marked.reduce((sum, { rows }) => sum + rows, columnNamed(chosen, label)?.missing ?? 0);
  };

  const refresh = () => {
    const known = knowledge.read();
    drop.showIf(unlabelledRows() && known && known !== "everyone");
    fill(drop.hint, `${count(unlabelledRows(), "row")}. If they were turned down, this file holds everyone.`);
    population.showIf(known === "file");
    const isGiven = known === "file" && population.chosen;
    fill(population.lacking, isGiven && warningList(withoutGroups(population.chosen, f.protected.read() ?? [])));
    const followsScore = known === "everyone" && f.incumbent_score.read();
    f.declined_odds.control.placeholder = followsScore ? "From the old score" : defaultOdds(known);
    f.test_is_population.showIf(test.chosen);
  };

  const check = (values) => {
    if (!f.train.chosen) return [];
    const again = (picker) => values[picker.name] && isSameTable(picker.chosen, f.train.chosen);
    const wayOn = unlabelledRows()
      ? "If its rows without an outcome are those who were turned down, choose “This file holds everyone”."
      : "Give a file that also holds those who were turned down, or choose “I have only the sample”.";
    return [
      again(population) && ["population", `This is the training file again. ${wayOn}`],
      again(test) && ["test", "This is the training file again. Give other rows, or choose “Do without this file”."],
      values.unlabelled === false &&
        !again(population) && ["unlabelled", "Tick this, or choose “This file holds everyone”."],
    ].filter(Boolean);
  };

  return {
    refresh,
    check,
    implied: () => impliedByPopulation(f),
    toSpec: (values) => ({
      knowledge: undefined,
      unlabelled: values.knowledge === "everyone" ? "unselected" : values.unlabelled ? "drop" : undefined,
      // Values of an earlier file alone would say that this one holds everyone.
      ...(values.knowledge !== "everyone" && !values.unlabelled && { unselected_label: undefined }),
    }),
    fromSpec: ({ unlabelled, declined_odds: given, ...spec }) => {
      const known = spec.population ? "file" : unlabelled === "unselected" ? "everyone" : "nothing";
      // A stored spec holds the default odds too. As a choice, they would be refused beside population_shares.
      // Beside an old score the default depends on the data, so the odds that were used stay.
      const chosenOdds = given === defaultOdds(known) && !spec.incumbent_score ? undefined : given;
      return { ...spec, knowledge: known, unlabelled: unlabelled === "drop", declined_odds: chosenOdds };
    },
  };
};

/** The values of the old decision that are neither an approval nor a refusal. */
export function undecidedPart(spec) {
  const { f } = spec;
  const undecided = choices("pending_decision", spec.options.pending_decision.title, "checkbox");
  spec.add(undecided);
  f.incumbent.control.addEventListener("input", () => undecided.write(undefined));
  let values = [];
  return {
    refresh: (chosen) => {
      const column = f.incumbent.read();
      values = valueOptions(chosen, column);
      // The service takes NA for the empty cells too.
      const blanks = columnNamed(chosen, column)?.missing;
      if (blanks && !values.some(([value]) => value === "NA")) values.push(["NA", `Empty (${count(blanks, "row")})`]);
      undecided.offer(values);
      undecided.showIf(values.length > 2 || undecided.draft().length);
    },
    check: ({ pending_decision: ticked = [] }) => {
      if (!undecided.applies || values.length - ticked.length === 2) return [];
      const wayOut = `If several values mean one of those, choose “None” under “${f.incumbent.label}”.`;
      return [["pending_decision", `Tick all but two: the approval and the refusal. ${wayOut}`]];
    },
  };
}

function withoutGroups({ dataset }, wanted) {
  const held = dataset.columns.map((column) => columnKey(column.name));
  const absent = wanted.filter((name) => !held.includes(columnKey(name)));
  if (!absent.length) return [];
  const outcome =
    absent.length < wanted.length
      ? "It needs all of the groups' columns or none."
      : "The groups cannot be counted in it, so the verdict can be at best conditional.";
  return [
    {
      message: `The population file has no column ${absent.map((name) => `“${name}”`).join(" or ")}. ${outcome}`,
      remedy: "If it is there under another name, rename it and upload the file again. Otherwise add it if you can.",
    },
  ];
}
