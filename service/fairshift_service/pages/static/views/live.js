// Live models. A model is live while an alias points to it: callers score with that name, whichever model it means.

import { get, getIfKept, post, put, send } from "../api.js";
import { action, card, footer, h, heading, link, muted, small } from "../dom.js";
import { form } from "../forms/form.js";
import { listing, tableOf } from "../listing.js";
import { badge } from "../verdict.js";
import { joined, particulars, shortId, titleOf, when } from "../words.js";
import { doubtsAbout, lastAudit, reviewMark } from "./findings.js";
import { named, overrideField, unlessMoved } from "./promotion.js";

const ACTIONS = {
  set: "Put live",
  rollback: "Rolled back",
  delete: "Taken out of use",
  require_review: "Reviews required",
  lift_review: "Reviews no longer required",
};

export const showAgain = () => dispatchEvent(new Event("hashchange"));

export async function livePage(signal, name) {
  const moves = await history(name, signal);
  const past = [h("h2", { class: "part" }, "History"), moves];
  const alias = await getIfKept(`aliases/${name}`, { signal });
  if (!alias)
    return [heading(`Out of use: ${name}`, "Calls with this name fail until a model is put live under it."), past];

  const [model, previous] = await Promise.all(
    [alias.model_id, alias.previous_model_id].map((id) => id && getIfKept(`models/${id}`, { signal })),
  );
  // Each change names the model that this page shows, so it cannot act on one that another tab has put there since.
  const seen = { if_model_id: alias.model_id };
  const retire = async () => {
    const effect = `It stands for ${named(model)}, which stays. Every call that scores with this name will fail.`;
    if (!confirm(`Take “${name}” out of use? ${effect}`)) return;
    await unlessMoved(send("DELETE", `aliases/${name}`, { query: seen }));
    location.hash = "#/models";
  };
  const switchReviews = async () => {
    await unlessMoved(put(`aliases/${name}`, { ...seen, model_id: model.id, requires_review: !alias.requires_review }));
    showAgain();
  };
  const reviews = alias.requires_review
    ? [
        muted("Only a model that a reviewer has approved may take this name."),
        footer(action("Lift this", switchReviews)),
      ]
    : [muted("A model needs no review to take this name."), footer(action("Require reviews", switchReviews))];
  const noWayBack = "There is no earlier model to roll back to, or it has been deleted.";
  return [
    heading(`Live: ${name}`, `Calls that name “${name}” are scored by this model, since ${when(alias.updated_at)}.`),
    card("Live now", modelFacts(model)),
    card("Before it", previous ? [modelFacts(previous), rollbackForm(name, previous, seen)] : muted(noWayBack)),
    card("Reviews", reviews, small("Only an admin may lift the need for a review.")),
    past,
    footer(action("Take out of use", retire, { class: "danger" })),
  ];
}

function rollbackForm(name, { id, review }, seen) {
  const override = overrideField("A review rejects this model, so only an admin may return to it.");
  override.showIf(review === "reject");
  return form([override], "Roll back", async (values) => {
    const [previous, live] = await Promise.all([get(`models/${id}`), get(`models/${seen.if_model_id}`)]);
    override.showIf(previous.review === "reject");
    const sent = new Set(live.inputs.map((column) => column.name));
    const more = previous.inputs.flatMap((column) => (sent.has(column.name) ? [] : column.name));
    const question = [
      `Roll “${name}” back to ${named(previous)}? It takes effect at once.`,
      more.length > 0 &&
        `It needs columns that the live model does not: ${more.join(", ")}. Calls without them will fail.`,
      ...doubtsAbout(previous, live),
    ];
    if (!confirm(question.filter(Boolean).join("\n\n"))) return;
    await unlessMoved(post(`aliases/${name}/rollback`, { ...values, ...seen, if_previous_model_id: id }));
    showAgain();
  });
}

function modelFacts(model) {
  const facts = {
    Model: [link(`#/models/${model.id}`, titleOf(model)), small(joined(particulars(model), when(model.created_at)))],
    "At training": badge(model),
    "Last audit": lastAudit(model),
    Review: reviewMark(model) || small("Not reviewed"),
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
  const change = (move) => [
    ACTIONS[move.action],
    move.action === "set" && move.requires_review && small("with a review required"),
    move.override && small(h("b", {}, "Override: "), move.override),
  ];
  const columns = {
    Model: modelOf,
    Change: change,
    By: (move) => move.actor ?? "–",
    When: (move) => when(move.created_at),
  };
  const empty = ["No moves yet", "Each model that is put live under this name is listed here."];
  return listing(`aliases/${name}/history`, { signal, name: "History", columns, empty });
}

/** For the list of models: the way to the history of each name that was removed. */
export async function namesOutOfUse(signal) {
  const { items } = await get("views/removed-aliases", { query: { limit: 1000 }, signal });
  const columns = {
    Name: (move) => link(`#/models/live/${move.alias}`, move.alias),
    By: (move) => move.actor ?? "–",
    "Taken out": (move) => when(move.created_at),
  };
  const title = "Names out of use";
  return (
    items.length > 0 && [
      h("h2", { class: "part" }, title),
      h("section", { class: "card listing" }, tableOf(title, columns, items)),
    ]
  );
}
