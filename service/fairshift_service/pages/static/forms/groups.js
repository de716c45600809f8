// The part of a form that says what counts as fair and who is compared with whom, for a job and for both audits.

import { fill, h } from "../dom.js";
import { LABELS } from "../labels.js";
import { mistake } from "../problem.js";
import { criteria, defaults } from "../words.js";
import { keyed, lines } from "./collections.js";
import { choices, select, text } from "./controls.js";
import { numberList } from "./numbers.js";
import { columnNamed, valueOptions } from "./reading.js";
import { named } from "./roles.js";

const COMBINATIONS = [
  ["separately", "Each column by itself", "As reviewers do: women against men, and each race against its reference."],
  ["crossed", "Every combination", "Groups such as older women. They are small, and a row must have every column."],
];

export function groupsPart(spec) {
  const { protected: groups, monitor, criterion } = spec.f;
  const combine = choices("combine", LABELS.combine, "radio", COMBINATIONS);
  const bands = keyed("bands", LABELS.bands, (name) => numberList(name, `Cut ${name} at`, { placeholder: "25, 62" }));
  const reference = keyed("reference", LABELS.reference, (name) =>
    select(name, `Reference for ${name}`, [], { blank: "None" }),
  );
  const probabilities = probabilityLines();
  spec.add(combine, bands, reference, probabilities);
  combine.write(defaults.combine);
  criterion.offer(Object.entries(criteria).map(([code, { title }]) => [code, title]));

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
  monitor.moreColumns = (chosen) =>
    [...inferred().keys()].flatMap((name) => (columnNamed(chosen, name) ? [] : [[name, name, "by probability"]]));

  // A band is named for its cuts. For each column, which of how many bands its reference last was.
  const places = new Map();
  const followBands = (name, names) => {
    const [menu, was] = [reference.part(name), places.get(name)];
    if (menu.draft() && !menu.read() && was?.of === names.length) menu.write(names[was.place]);
    if (menu.read()) places.set(name, { place: names.indexOf(menu.read()), of: names.length });
  };

  // They tell of the same groups, and so are no inputs either.
  let siblings = [];
  const aboutSiblings = h("small", { role: "status" });
  probabilities.hint.after(aboutSiblings);
  const findSiblings = ({ proposal }) => {
    const chosen = probabilities.draft().map((line) => line.column);
    const families = (proposal?.probabilities ?? []).filter((family) => family.some((name) => chosen.includes(name)));
    const isPlaced = (name) => spec.fields.some((field) => placesColumn(field) && named(field).includes(name));
    siblings = spec.f.features?.read() ? [] : families.flat().filter((name) => !isPlaced(name));
    const listed = siblings.map((name) => `“${name}”`).join(", ");
    fill(
      aboutSiblings,
      siblings.length > 0 && `Also left out of the inputs, as probabilities of other groups: ${listed}.`,
    );
  };

  const refresh = (chosen) => {
    findSiblings(chosen);
    criterion.hint.textContent = criteria[criterion.read()].meaning;
    const [constrained, watched, byProbability] = [held(), monitor.read() ?? [], inferred()];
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
      const names = cuts ? bandNames(cuts) : byProbability.get(name)?.map((line) => line.group.trim());
      reference.part(name).offer(names?.filter(Boolean).map((each) => [each, each]) ?? valueOptions(chosen, name));
      if (cuts) followBands(name, names);
    }
  };

  return {
    refresh,
    check: () => {
      const compared = reference.applies ? reference.keys().map(reference.part) : [];
      const lost = compared.find((menu) => menu.draft() && !menu.read());
      return [
        groups.applies && !held().length && ["protected", "Tick at least one column."],
        lost && ["reference", `“${lost.draft()}” is no group of “${lost.name}” now. Choose another, or “None”.`],
      ].filter(Boolean);
    },
    toSpec: ({ ignore = [] }) => ({
      ...(groups.applies && { protected: held() }),
      ...(siblings.length > 0 && { ignore: [...ignore, ...siblings] }),
    }),
    /** With one column a spec's `combine` was no choice. */
    fromSpec: ({ protected: names, combine: how = "crossed", ...spec }) => ({
      ...spec,
      protected: names.filter((name) => !Object.hasOwn(spec.group_probabilities ?? {}, name)),
      combine: names.length > 1 ? how : defaults.combine,
    }),
  };
}

const placesColumn = ({ name, columns }) => ["ignore", "allow_inputs"].includes(name) || columns?.role === "exclusive";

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
    carry: ["attribute"],
    toSpec: (all) =>
      Object.fromEntries([...Map.groupBy(all, (line) => line.attribute)].map(([name, own]) => [name, columnsOf(own)])),
    fromSpec: (attributes) =>
      Object.entries(attributes).flatMap(([attribute, columns]) =>
        Object.entries(columns).map(([group, column]) => ({ attribute, group, column })),
      ),
  });
}
