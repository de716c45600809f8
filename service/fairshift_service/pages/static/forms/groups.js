// The fields that say who is compared with whom, for a job and for both kinds of audit.

import { folded, muted } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake } from "../problem.js";
import { defaults } from "../words.js";
import { keyed, lines } from "./collections.js";
import { choices, select, text } from "./controls.js";
import { grid } from "./form.js";
import { numberList, numeric } from "./numbers.js";
import { columnNamed, columnOptions, valueOptions } from "./reading.js";

const COMBINATIONS = [
  ["separately", "Each column by itself", "As reviewers do: women against men, and each race against its reference."],
  ["crossed", "Every combination", "Groups such as older women. They are small, and a row must have every column."],
];

export function groupFields() {
  const groups = choices("protected", LABELS.protected, "checkbox", [], {
    hint: "Such as sex, race and age. They are never inputs of a model.",
  });
  const combine = choices("combine", LABELS.combine, "radio", COMBINATIONS);
  combine.write(defaults.combine);
  const bands = keyed("bands", LABELS.bands, (name) => numberList(name, `Cut ${name} at`), {
    hint: "62 makes the groups <62 and 62+. Put commas between several cuts. With none, each number is a group.",
  });
  const reference = keyed(
    "reference",
    LABELS.reference,
    (name) => select(name, `Reference for ${name}`, [], { blank: "None" }),
    {
      hint: "Each other group is held against it, and one that does better is left alone. With none, every pair is held both ways.",
    },
  );
  const monitor = choices("monitor", LABELS.monitor, "checkbox", [], {
    hint: "Their groups are measured, but not held to the limit. They are never inputs either.",
  });
  const smallest = numeric("min_group_share", LABELS.min_group_share, {
    hint: "With 0.05, a group under 5% of the rows is only measured, and the verdict does not cover it.",
  });
  const probabilities = probabilityLines();

  /** The groups of each attribute that is known by probability, as far as they have been typed. */
  const inferred = () =>
    Map.groupBy(
      probabilities.draft().filter((line) => line.attribute.trim()),
      (line) => line.attribute.trim(),
    );
  /** An attribute that is known by probability is held to the limit, unless it is ticked as only watched. */
  const held = () => [
    ...new Set([...(groups.read() ?? []), ...[...inferred().keys()].filter((name) => !monitor.read()?.includes(name))]),
  ];

  /** `except` are columns that have another role. */
  const refresh = (chosen, except) => {
    const [columns, byProbability] = [columnOptions(chosen, except), inferred()];
    const unrecorded = [...byProbability.keys()].filter((name) => !columnNamed(chosen, name));
    groups.offer(columns);
    monitor.offer([...columns, ...unrecorded.map((name) => [name, name, "by probability"])]);
    probabilities.offer(columnOptions(chosen, except, "number"));
    const [constrained, watched] = [held(), monitor.read() ?? []];
    combine.showIf(constrained.length > 1);
    const hasManyNumbers = (column) => column?.type === "number" && column.distinct > 2;
    const numbers = [...new Set([...constrained, ...watched])].filter(
      (name) => hasManyNumbers(columnNamed(chosen, name)) && !byProbability.has(name),
    );
    bands.offer(numbers);
    bands.showIf(numbers.length);
    const isCrossed = constrained.length > 1 && combine.read() === "crossed";
    const compared = [...new Set([...(isCrossed ? [] : constrained), ...watched])];
    reference.offer(compared);
    reference.showIf(compared.length);
    for (const name of compared) {
      const cuts = numbers.includes(name) && bands.part(name).peek();
      const named = cuts ? bandNames(cuts) : byProbability.get(name)?.map((line) => line.group.trim());
      reference.part(name).offer(named?.filter(Boolean).map((each) => [each, each]) ?? valueOptions(chosen, name));
    }
  };

  return {
    fields: [groups, combine, bands, reference, monitor, smallest, probabilities],
    layout: [
      [groups, combine, bands, reference].map((field) => field.element),
      folded("Measure other groups, or small ones, without a limit", monitor.element, grid(smallest)),
      folded(
        "Race or another attribute is known only by probability",
        muted("Such as race inferred from surname and address. The verdict is then at best conditional."),
        probabilities.element,
      ),
    ],
    refresh,
    /** The protected attributes that are columns of their own. */
    recorded: () => groups.read() ?? [],
    check: () => (groups.applies && !held().length ? [["protected", "Tick at least one column."]] : []),
    /** What the spec needs beside the fields' own values. */
    toSpec: () => ({ protected: held() }),
    /** A spec's options as the fields take them. With one column its `combine` was no choice. */
    fromSpec: ({ protected: names, combine: how = "crossed", ...spec }) => ({
      ...spec,
      protected: names.filter((name) => !Object.hasOwn(spec.group_probabilities ?? {}, name)),
      combine: names.length > 1 ? how : defaults.combine,
    }),
  };
}

/** As the service names them. */
function bandNames(cuts) {
  const edges = [...new Set(cuts)].sort((one, other) => one - other);
  const between = edges.slice(1).map((edge, place) => `${edges[place]} to <${edge}`);
  return [`<${edges[0]}`, ...between, `${edges.at(-1)}+`];
}

function probabilityLines() {
  const parts = () => [
    text("attribute", "Attribute", { placeholder: "race" }),
    text("group", "Group", { placeholder: "Black" }),
    select("column", "Column with its probability", [], { blank: "Choose…" }),
  ];
  const columnsOf = (own) => {
    if (new Set(own.map(({ group }) => group)).size < own.length)
      throw mistake("A group is on two lines. Give it one.");
    return Object.fromEntries(own.map(({ group, column }) => [group, column]));
  };
  return lines("group_probabilities", LABELS.group_probabilities, parts, {
    add: "Add a group",
    hint: "One line for each group. A row's probabilities may not add to more than 1.",
    carry: ["attribute"],
    toSpec: (all) =>
      Object.fromEntries([...Map.groupBy(all, (line) => line.attribute)].map(([name, own]) => [name, columnsOf(own)])),
    fromSpec: (attributes) =>
      Object.entries(attributes).flatMap(([attribute, columns]) =>
        Object.entries(columns).map(([group, column]) => ({ attribute, group, column })),
      ),
  });
}
