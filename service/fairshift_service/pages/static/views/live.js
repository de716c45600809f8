// Live models. A model is live while an alias points to it: callers score with that name, whichever model it means.

import { get, getIfKept, post, put, remove } from "../api.js";
import { action, card, footer, h, heading, link, muted, small } from "../dom.js";
import { text } from "../forms/controls.js";
import { form } from "../forms/form.js";
import { listing } from "../listing.js";
import { mistake } from "../problem.js";
import { badge, lossesMark, verdictOf } from "../verdict.js";
import { joined, otherQuestion, particulars, shortId, titleOf, when } from "../words.js";

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
const DRIFTS = ["drift", "score_drift", "period_drift"];
const ACTIONS = { set: "Put live", rollback: "Rolled back", delete: "Taken out of use" };

const named = (model) => `“${titleOf(model)}” (${shortId(model.id)})`;
const showAgain = () => dispatchEvent(new Event("hashchange"));

/** For a job or a model. */
export const liveMarks = ({ aliases }) =>
  aliases.map((name) => h("a", { class: "badge live", href: `#/models/live/${name}` }, `Live: ${name}`));

export function lastAudit({ last_audit: audit }) {
  if (!audit) return small("Not audited yet");
  const { drift } = audit;
  const moved = drift && `most drift: ${drift.name} (PSI ${drift.psi.toFixed(3)})`;
  const hasDrifted = audit.warning_codes.some((code) => DRIFTS.includes(code));
  return [
    h("a", { href: `#/audits/${audit.id}` }, badge(audit)),
    lossesMark(audit.backtest),
    hasDrifted && [" ", h("span", { class: "badge conditional" }, "Drift")],
    small(joined(when(audit.created_at), otherQuestion(audit), moved)),
  ];
}

/** The part of a model's page that puts it live. */
export function promotion(model) {
  const parse = (typed) => {
    if (!NAME.test(typed))
      throw mistake("Use up to 64 letters, digits, points, hyphens and underscores, with no spaces.");
    return typed;
  };
  const name = text("name", "Live name", {
    required: true,
    parse,
    hint: "Callers give this name in place of a model's id.",
  });
  name.write(model.aliases.includes("production") ? "" : "production");
  const submit = async (values) => {
    const now = await getIfKept(`models/${values.name}`);
    const doubts = [
      now && now.id !== model.id && `It takes the place of ${named(now)}, at once. You can roll back.`,
      doubtOf("Its verdict at training", model),
      model.last_audit && doubtOf("Its last audit", model.last_audit),
      model.last_audit?.backtest === "worse" && "In its last audit, more loans had gone bad than its risks expected.",
    ].filter(Boolean);
    if (doubts.length && !confirm([`Put this model live as “${values.name}”?`, ...doubts].join("\n\n"))) return;
    await put(`aliases/${values.name}`, { model_id: model.id });
    location.hash = `#/models/live/${values.name}`;
  };
  const state = model.aliases.length
    ? h("p", {}, "This model is live. For its history, or to roll back, open ", liveMarks(model))
    : muted("This model is not live.");
  return card("Put it live", state, form([name], "Put live", submit));
}

function doubtOf(what, judged) {
  const { name, meaning, colour } = verdictOf(judged);
  return colour !== "met" && `${what} is “${name}”. ${meaning}.`;
}

export async function livePage(signal, name) {
  const alias = await get(`aliases/${name}`, { signal });
  const [model, previous] = await Promise.all(
    [alias.model_id, alias.previous_model_id].map((id) => id && getIfKept(`models/${id}`, { signal })),
  );
  const rollBack = async () => {
    if (!confirm(`Roll “${name}” back to ${named(previous)}? It takes effect at once.`)) return;
    // Somebody else may have moved it, and a rollback would then lead to another model than the one just named.
    const { model_id: id } = await get(`aliases/${name}`);
    if (id !== alias.model_id) throw mistake("Another model has been put live meanwhile. Reload this page.");
    await post(`aliases/${name}/rollback`);
    showAgain();
  };
  const retire = async () => {
    if (!confirm(`Take “${name}” out of use? Every call that scores with this name will fail. The model stays.`))
      return;
    await remove(`aliases/${name}`);
    location.hash = "#/models";
  };
  const noWayBack = "There is no earlier model to roll back to, or it has been deleted.";
  return [
    heading(`Live: ${name}`, `Calls that name “${name}” are scored by this model, since ${when(alias.updated_at)}.`),
    card("Live now", modelFacts(model)),
    card("Before it", previous ? [modelFacts(previous), footer(action("Roll back", rollBack))] : muted(noWayBack)),
    h("h2", { class: "part" }, "History"),
    await history(name, signal),
    footer(action("Take out of use", retire, { class: "danger" })),
  ];
}

function modelFacts(model) {
  const facts = {
    Model: [link(`#/models/${model.id}`, titleOf(model)), small(joined(particulars(model), when(model.created_at)))],
    "At training": badge(model),
    "Last audit": lastAudit(model),
  };
  const entries = Object.entries(facts).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", { class: "facts" }, entries);
}

function history(name, signal) {
  const modelOf = ({ model_id: id, model_name: title, model_exists: exists }) => {
    if (!id) return "–";
    const shown = joined(title, shortId(id));
    return exists ? link(`#/models/${id}`, shown) : `${shown} (deleted)`;
  };
  const columns = { Model: modelOf, Change: (move) => ACTIONS[move.action], When: (move) => when(move.created_at) };
  const empty = ["No moves yet", "Each model that is put live under this name is listed here."];
  return listing(`aliases/${name}/history`, { signal, name: "History", columns, empty });
}
