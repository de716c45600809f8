// The part of a job's form that fills in what the file suggests, each answer with its reason.
//
// It never writes over what the user has touched, and proposes anew when the file or the outcome column changes.
import { get } from "../api.js";
import { action, fill, h } from "../dom.js";
import { count } from "../words.js";
import { Field } from "./field.js";
import { onEdit } from "./form.js";
import { statusDraft } from "./meanings.js";

// The fields that ask for an option in other words.
const FIELDS = { positive_label: ["outcomes", "positive_label"], unlabelled: ["knowledge"] };
const fieldsFor = (option) => FIELDS[option] ?? [option];

export const proposalsPart = (signal) => (spec) => {
  const { f } = spec;
  const box = h("div", { class: "suggestion" });
  // `notes` has a reason and a question by field, and `filled` names those that hold a proposal.
  const blank = () => ({ notes: {}, filled: [], touched: [], about: null, isOff: false });
  let state = blank();
  const write = (given) => {
    state = given ?? blank();
    for (const field of spec.fields) field.explain(state.notes[field.name]);
  };
  const field = new Field("proposals", "Proposed from the file", box, { read() {}, draft: () => state, write });
  field.element.classList.add("unheaded");
  field.turnOff = () => (state.isOff = true);
  spec.add(field);

  const changed = () => field.element.dispatchEvent(new Event("change", { bubbles: true }));
  const withdraw = () => {
    for (const name of state.filled) f[name].write(undefined);
    if (state.filled.includes("outcomes")) f.positive_label.write(undefined);
    write({ ...state, notes: {}, filled: [] });
  };
  const about = (chosen) => JSON.stringify([chosen.dataset.id, f.label.read()]);

  const take = (proposal, chosen) => {
    const label = state.label;
    withdraw();
    state.label = proposal.spec.label;
    if (label && label !== state.label && !state.touched.includes("label")) forgetStatuses();
    const isFree = (name) => !state.touched.includes(name);
    for (const [name, fillIn] of Object.entries(fillers(proposal, chosen))) {
      if (!isFree(name) || (name === "outcomes" && !isFree("positive_label"))) continue;
      fillIn(f[name]);
      state.filled.push(name);
    }
    for (const [kind, texts] of Object.entries({ reason: proposal.reasons, question: proposal.questions })) {
      for (const [option, text] of Object.entries(texts)) {
        for (const name of fieldsFor(option).filter(isFree)) state.notes[name] = { ...state.notes[name], [kind]: text };
      }
    }
    write(state);
    state.about = JSON.stringify([chosen.dataset.id, state.label]);
    changed();
    spec.reveal();
  };
  // What was said of one column's values says nothing of another's.
  const forgetStatuses = () => {
    for (const name of FIELDS.positive_label) f[name].write(undefined);
    state.touched = state.touched.filter((name) => !FIELDS.positive_label.includes(name));
  };

  const propose = async (chosen) => {
    const [label, asked] = [f.label.read(), (state.about = about(chosen))];
    if (!label && state.touched.includes("label")) return;
    const isKnown = !label || label === chosen.proposal?.spec.label;
    const path = `datasets/${chosen.dataset.id}/proposal`;
    // The form can be filled in without it.
    const proposal = await (isKnown ? chosen.proposal : get(path, { query: { label }, signal }).catch(() => null));
    if (state.isOff || state.about !== asked || f.train.chosen !== chosen) return;
    take(proposal ?? { spec: { label }, reasons: {}, questions: {} }, chosen);
  };

  const clear = action("Clear the proposals", () => {
    withdraw();
    field.turnOff();
    changed();
    f.label.focus();
  });
  const summary = h("p");
  fill(box, summary, clear);

  for (const each of spec.fields.filter((other) => other !== field && other !== f.train)) {
    onEdit(each.element, () => {
      if (each === f.label && f.label.read() !== state.label && state.label !== undefined) {
        state.touched = state.touched.filter((name) => !FIELDS.positive_label.includes(name));
      }
      state.touched = [...new Set([...state.touched, each.name])];
      state.filled = state.filled.filter((name) => name !== each.name);
      if (each === f.positive_label) state.filled = state.filled.filter((name) => name !== "outcomes");
      // Of several answers in one field, the reason still explains the others.
      const { reason, question } = state.notes[each.name] ?? {};
      const isSingle = each.control.matches("select, input, .radio");
      state.notes[each.name] = { reason: !isSingle && reason, question: each.peek() === undefined && question };
      each.explain(state.notes[each.name]);
    });
  }

  return {
    picked: (chosen) => state.about && JSON.parse(state.about)[0] !== chosen.dataset.id && withdraw(),
    refresh: (chosen) => {
      if (!state.isOff && state.about !== about(chosen)) propose(chosen);
      const shown = spec.fields.filter((each) => each.applies && state.notes[each.name]?.reason);
      const answers = count(shown.length, "answer");
      fill(summary, h("b", {}, `The file suggests ${answers}. `), "Check each by its reason: starting confirms them.");
      field.showIf(shown.length);
    },
  };
};

/** By field, what puts the proposal into it. */
function fillers({ spec: options, amount, term }, chosen) {
  const { positive_label, negative_label, pending_label, unselected_label, unlabelled, ...plain } = options;
  const drafts = {
    outcomes:
      plain.label &&
      statusDraft(chosen, plain.label, { positive_label, negative_label, pending_label, unselected_label }),
    knowledge: unlabelled && "everyone",
    gain: amount && { form: "share", amount, term },
    loss: amount && { form: "share", amount },
  };
  return Object.fromEntries([
    ...Object.entries(drafts).flatMap(([name, draft]) => (draft ? [[name, (field) => field.write(draft)]] : [])),
    ...Object.entries(plain).flatMap(([name, value]) => (value ? [[name, (field) => field.copy(value)]] : [])),
  ]);
}
