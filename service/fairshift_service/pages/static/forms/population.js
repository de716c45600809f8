// A job's fields about the people who were not selected, and the test file.

import { fill, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { warningList } from "../verdict.js";
import { count, usualDeclinedOdds } from "../words.js";
import { choices, select, toggle } from "./controls.js";
import { grid } from "./form.js";
import { numeric } from "./numbers.js";
import { Picker } from "./picker.js";
import { columnNamed, columnOptions, isSameTable } from "./reading.js";

const KNOWLEDGE = [
  ["file", "I have a file of everyone", "All who applied, selected or not. It needs no outcomes."],
  ["everyone", "This file holds everyone", "Only those who were selected have an outcome."],
  ["nothing", "I have only the sample", "The report cannot then show fairness without an assumption."],
];
const defaultOdds = (knowledge) => (knowledge === "everyone" ? usualDeclinedOdds : 1);

/** `ignore` is the field of the columns to leave out, and `protectedColumns` gives those that are ticked as groups. */
export function populationFields(stored, ignore, protectedColumns) {
  const knowledge = choices("knowledge", "What do you have of the people who were not selected?", "radio", KNOWLEDGE, {
    required: true,
    answersFor: ["unlabelled", "population"],
  });
  const drop = toggle("unlabelled", "Leave out the rows that have no outcome");
  const population = new Picker("population", LABELS.population, stored, { required: true });
  const incumbent = select("incumbent", LABELS.incumbent, [], {
    blank: "None",
    hint: "With none, whoever has an outcome or an open loan counts as approved. It is never an input.",
  });
  const lottery = select("random_approval", LABELS.random_approval, [], {
    blank: "None",
    hint: "If some of the declined were approved at random, they show how risky the rest are. It is never an input.",
  });
  const odds = numeric("declined_odds", LABELS.declined_odds, {
    hint: "Their odds of going bad, as a multiple of those of approved people who look the same. Lenders use 2 to 4.",
  });
  const test = new Picker("test", LABELS.test, stored, {
    hint: "Optional. Rows with outcomes that the model does not learn from.",
  });
  const fairTest = toggle(
    "test_is_population",
    LABELS.test_is_population,
    "Not so if they were split off the training rows.",
  );
  const lacking = h("div", { role: "status" });
  let [train, unlabelledRows] = [null, 0];

  const refresh = (chosen, [label]) => {
    [train, unlabelledRows] = [chosen, columnNamed(chosen, label)?.missing ?? 0];
    const known = knowledge.read();
    drop.showIf(unlabelledRows && known && known !== "everyone");
    fill(drop.hint, `${count(unlabelledRows, "row")}. If they were turned down, this file holds everyone.`);
    population.showIf(known === "file");
    fill(lacking, known === "file" && population.chosen && warningList(withoutGroups(population.chosen, protectedColumns())));
    for (const field of [incumbent, lottery]) {
      field.offer(columnOptions(chosen, [label]));
      field.showIf(known === "everyone");
      if (known !== "everyone" && field.read()) leaveOut(field, ignore);
    }
    odds.showIf(["file", "everyone"].includes(known) && !lottery.read());
    odds.control.placeholder = defaultOdds(known);
    fairTest.showIf(test.chosen);
  };

  const check = (values) => {
    const again = (picker) => values[picker.name] && isSameTable(picker.chosen, train);
    const wayOn = unlabelledRows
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
    fields: [knowledge, drop, population, incumbent, lottery, odds, test, fairTest],
    knowledge,
    layout: [
      knowledge.element,
      drop.element,
      population.element,
      lacking,
      grid(incumbent, lottery, odds),
      test.element,
      fairTest.element,
    ],
    refresh,
    check,
    toSpec: (values) => ({
      knowledge: undefined,
      unlabelled: values.knowledge === "everyone" ? "unselected" : values.unlabelled ? "drop" : undefined,
    }),
    fromSpec: ({ unlabelled, declined_odds: given, ...spec }) => {
      const known = spec.population ? "file" : unlabelled === "unselected" ? "everyone" : "nothing";
      // A stored spec holds the default odds too. As a choice, they would be refused beside population_shares.
      const chosenOdds = given === defaultOdds(known) ? undefined : given;
      return { ...spec, knowledge: known, unlabelled: unlabelled === "drop", declined_odds: chosenOdds };
    },
  };
}

/** The service finds a column whatever its case, and whether a space, a dash or an underscore parts its words. */
const columnKey = (name) => name.normalize("NFKC").trim().toLowerCase().replace(/[\s_-]+/g, "_");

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

/** A column that was named in a field which no longer applies must not become an input unseen. */
function leaveOut(field, ignore) {
  ignore.write([...ignore.draft(), field.read()]);
  ignore.reveal();
  field.write(undefined);
}
