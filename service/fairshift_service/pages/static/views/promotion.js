// The parts of a model's page that lead to going live: confirming its rules, reviewing it, and the move itself.

import { get, post, put } from "../api.js";
import { card, fill, h, link, muted } from "../dom.js";
import { choices, text, toggle } from "../forms/controls.js";
import { form, grid } from "../forms/form.js";
import { mistake } from "../problem.js";
import { warningList } from "../verdict.js";
import { shortId, titleOf } from "../words.js";
import { doubtsAbout, liveMarks } from "./findings.js";

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

export const named = (model) => `“${titleOf(model)}” (${shortId(model.id)})`;

export const overrideField = (hint) =>
  text("override", "Reason to override", { tag: "textarea", required: true, hint });

/** Waits for a change that gave `if_model_id`. */
export async function unlessMoved(change) {
  try {
    await change;
  } catch (error) {
    if (error.code !== "alias_moved") throw error;
    throw mistake("This name has been moved or removed meanwhile, so nothing was changed. Reload this page.");
  }
}

export function nameField(label, hint) {
  const parse = (typed) => {
    if (!NAME.test(typed))
      throw mistake("Use up to 64 letters, digits, points, hyphens and underscores, with no spaces.");
    return typed;
  };
  return text("name", label, { required: true, parse, hint });
}

/** What the gate says against a model, and the field for a reason to override it. */
export function holdingBack(hint) {
  const [override, held] = [overrideField(hint), h("div", { role: "alert" })];
  // A reason answers the causes that were on the page when it was written, and no others.
  let shown;
  const show = ({ causes, may_override: mayOverride }) => {
    shown = JSON.stringify(causes);
    fill(held, causes.length > 0 && [h("h3", { class: "part" }, "It may not go live yet"), warningList(causes)]);
    override.showIf(causes.length > 0 && mayOverride);
  };
  const clear = () => show({ causes: [] });
  clear();
  return { override, held, show, clear, shows: (causes) => shown === JSON.stringify(causes) };
}

export function promotion(model) {
  const name = nameField("Live name", "Callers give this name in place of a model's id.");
  name.write(model.aliases.includes("production") ? "" : "production");
  const reviewed = toggle(
    "requires_review",
    "Require a review",
    "Of this model, and of each later one under the name.",
  );
  const { override, held, show, clear, shows } = holdingBack("It stays in the name's history and in the model card.");
  held.id = "held";
  for (const field of [name, reviewed]) field.control.addEventListener("input", clear);

  const submit = async (values) => {
    const [path, asked] = [
      `aliases/${values.name}`,
      { model_id: model.id, requires_review: values.requires_review || null },
    ];
    // Asked anew, since an audit or a review may have come while the page was open.
    const [check, now] = await Promise.all([get(`${path}/check`, { query: asked }), get(`models/${model.id}`)]);
    const isAnswered = values.override && shows(check.causes);
    show(check);
    if (check.causes.length && !isAnswered) return;

    const live =
      check.live_model_id && check.live_model_id !== model.id && (await get(`models/${check.live_model_id}`));
    const doubts = [
      live && `It takes the place of ${named(live)}, at once. You can roll back.`,
      isAnswered && "Your override passes what holds it back, and stays on record.",
      ...doubtsAbout(now, live),
    ].filter(Boolean);
    if (doubts.length && !confirm([`Put this model live as “${values.name}”?`, ...doubts].join("\n\n"))) return;
    const reason = isAnswered ? values.override : null;
    await unlessMoved(put(path, { ...asked, override: reason, if_model_id: check.live_model_id ?? "" }));
    location.hash = `#/models/live/${values.name}`;
  };
  const state = model.aliases.length
    ? h("p", {}, "This model is live. For its history, or to roll back, open ", liveMarks(model))
    : muted("This model is not live.");
  const layout = [grid(name), reviewed.element, held, override.element];
  return card("Put it live", state, form([name, reviewed, override], "Put live", submit, { layout }));
}

/** `update` draws the model's sign-off anew. */
export function reviewForm(model, update) {
  const decision = choices(
    "decision",
    "Your decision",
    "radio",
    Object.entries({ approve: "Approve", reject: "Reject" }),
    {
      required: true,
    },
  );
  const comment = text("comment", "Comment", {
    tag: "textarea",
    hint: "A review is kept for good, and cannot be edited.",
  });
  const fields = [decision, comment];
  const submit = async (values) => {
    await post(`models/${model.id}/reviews`, values);
    for (const field of fields) field.write(undefined);
    await update();
  };
  return form(fields, "Add the review", submit, { layout: fields.map((field) => field.element) });
}

/** An inferred rule is confirmed by listing it in the spec, so this runs the model's job again with each one listed. */
export function ruleConfirmation(model, job, draft, signal) {
  const inferred = model.rules.filter((rule) => rule.inferred);
  if (!inferred.length || !job) return null;
  const hint = "What an applicant who meets it is told.";
  const names = inferred.map((rule, place) =>
    text(`rule${place}`, `Name for ${rule.conditions}`, { required: true, hint }),
  );
  const submit = async (values) => {
    const confirmed = inferred.map(({ where }, place) => ({ name: values[`rule${place}`], where }));
    const spec = { ...job.spec, name: job.name, rules: [...(job.spec.rules ?? []), ...confirmed] };
    location.hash = `#/jobs/${(await draft.start("jobs", spec, signal)).id}`;
  };
  const lead = [
    "An inferred rule keeps this model from going live. If it is yours and can be defended, name it, and a new job ",
    "lists it among its rules. To edit it or do without it, ",
    link(`#/jobs/new/${job.id}`, "change the job"),
    ".",
  ];
  return card("Confirm its rules", muted(lead), form(names, "Confirm and train again", submit));
}
