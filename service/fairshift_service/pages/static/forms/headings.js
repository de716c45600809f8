// The part of a form that carries its answers, and the types that were set, over to a file with other headings.
// A column that was left out would otherwise come back as an input under its new name.
import { keyed } from "./collections.js";
import { select } from "./controls.js";
import { columnKey, columnNamed, valueOptions } from "./reading.js";
import { named } from "./roles.js";

// No column has this name, since the reader trims them.
const GONE = " gone";
// The parts of a deep answer that hold a column.
const COLUMN_PARTS = ["column", "amount", "term"];

/** `file` is the name of the field with the table. */
export const headingsPart = (file) => (spec) => {
  const { f } = spec;
  const menu = (old) => select(old, `“${old}” is now`, [], { blank: "Choose…" });
  const field = keyed("headings", "Columns under other headings", menu, {
    hint: "Your answers name columns that this file lacks. They, and the columns' types, follow what you choose here.",
  });
  // Nothing is sent or kept: the other answers hold the result.
  Object.assign(field, { read() {}, draft() {}, write() {} });
  spec.add(field);

  // `now` has, for each heading that is asked about, the name that the answers hold for it.
  let [last, types, candidates, now] = [null, {}, [], new Map()];
  field.rememberTypes = (given) => (types = given);

  const rename = (from, to) => {
    for (const each of spec.fields.filter(({ columns }) => columns)) each.write(renamed(each.draft(), from, to));
    for (const each of [f.bands, f.reference]) {
      const { [from]: moved, ...rest } = each.draft();
      if (moved !== undefined) each.write({ ...rest, [to]: moved });
    }
  };

  const retype = (chosen) => {
    const heading = (old) => sameColumn(chosen, now.get(old) ?? old);
    const differing = Object.entries(types)
      .map(([old, type]) => [columnNamed(chosen, heading(old)), type])
      .filter(([column, type]) => column && column.type !== type && !Object.hasOwn(chosen.dataset.types, column.name));
    if (!differing.length || f[file].readAs(differing.map(([{ name }, type]) => [name, type]))) return;
    // An earlier upload cannot be read again, but numbers can still be taken as codes.
    const areCodes = ([column, type]) => f.categorical && column.type === "number" && type === "category";
    const [codes, lost] = [differing.filter(areCodes), differing.filter((each) => !areCodes(each))];
    f.categorical?.write([...f.categorical.draft(), ...codes.map(([{ name }]) => name)]);
    const told = lost.map(([{ name, type }, was]) => `“${name}” was a ${was}, and is a ${type} here.`);
    if (told.length) f[file].complain(`${told.join(" ")} Upload the file again to keep the types.`);
  };

  const picked = (chosen) => {
    const before = last;
    last = chosen;
    if (chosen.isReadAgain && before && String(namesOf(before)) === String(namesOf(chosen))) return;
    if (before) types = before.dataset.types;
    const attributes = f.group_probabilities.draft().map((line) => line.attribute.trim());
    const wanted = [...new Set([...spec.fields.flatMap(named), ...Object.keys(types)])];
    const lacking = wanted.filter((name) => !columnNamed(chosen, name) && !attributes.includes(name));
    for (const name of lacking.filter((each) => sameColumn(chosen, each))) rename(name, sameColumn(chosen, name));
    const known = [...wanted, ...(before ? namesOf(before) : [])].map(columnKey);
    candidates = namesOf(chosen).filter((name) => !known.includes(columnKey(name)));
    now = new Map(lacking.flatMap((name) => (candidates.length && !sameColumn(chosen, name) ? [[name, name]] : [])));
    field.offer([...now.keys()]);
    for (const old of now.keys()) {
      const guess = before && likeliest(old, before, chosen, free(old));
      field.part(old).write(guess);
      if (guess) move(old, guess);
    }
    if (!chosen.isReadAgain) retype(chosen);
  };

  const free = (old) =>
    candidates.filter((name) => ![...now].some(([other, taken]) => other !== old && taken === name));
  const move = (old, to) => {
    rename(now.get(old), to);
    now.set(old, to);
  };
  field.element.addEventListener("change", () => {
    for (const [old, name] of now) {
      const answer = field.part(old).read();
      const to = answer === undefined || answer === GONE ? old : answer;
      if (to !== name) move(old, to);
    }
    retype(last);
  });

  return {
    picked,
    refresh: () => {
      field.showIf(now.size);
      for (const old of now.keys()) {
        field.part(old).offer([...free(old).map((name) => [name, name]), [GONE, "Not in this file"]]);
      }
    },
    check: () => {
      const open = [...now.keys()].find((old) => !field.part(old).read());
      return open && field.applies ? [["headings", `Say what “${open}” is in this file.`]] : [];
    },
  };
};

const namesOf = ({ dataset }) => dataset.columns.map(({ name }) => name);
const sameColumn = (chosen, wanted) =>
  columnNamed(chosen, wanted)?.name ?? namesOf(chosen).find((name) => columnKey(name) === columnKey(wanted));

function renamed(draft, from, to, isColumn = true) {
  if (Array.isArray(draft)) return draft.map((each) => renamed(each, from, to, isColumn));
  if (draft === null || typeof draft !== "object") return isColumn && draft === from ? to : draft;
  const parts = Object.entries(draft).map(([key, part]) => [key, renamed(part, from, to, COLUMN_PARTS.includes(key))]);
  return Object.fromEntries(parts);
}

/** The one new column with the same values; or else one of the same kind in the same place. */
function likeliest(old, before, chosen, candidates) {
  const valuesOf = (file, name) => valueOptions(file, name).map(([value]) => value);
  const [was, values] = [columnNamed(before, old), valuesOf(before, old)];
  if (!was) return undefined;
  const alike = candidates.filter(
    (name) => values.length && String(valuesOf(chosen, name).sort()) === String(values.sort()),
  );
  const there =
    namesOf(before).length === namesOf(chosen).length && chosen.dataset.columns[namesOf(before).indexOf(old)];
  const isSameKind = there && (there.type === was.type || Object.hasOwn(before.dataset.types, old));
  const fits =
    isSameKind && (values.length ? valuesOf(chosen, there.name).some((value) => values.includes(value)) : true);
  if (fits && candidates.includes(there.name)) return there.name;
  return alike.length === 1 ? alike[0] : undefined;
}
