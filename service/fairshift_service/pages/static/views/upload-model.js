// Bringing in a model that was trained elsewhere.

import { sendFile } from "../api.js";
import { card, h, heading } from "../dom.js";
import { text } from "../forms/controls.js";
import { Field } from "../forms/field.js";
import { form } from "../forms/form.js";
import { Problem } from "../problem.js";

export function uploadModelPage(signal) {
  const input = h("input", { type: "file" });
  const hint = "As “Download” on a model's page or the command line gives it.";
  const file = new Field("file", "Model file", input, { read: () => input.files[0], required: true, hint });
  const name = text("name", "Name", { hint: "Optional. By default, the file's name." });
  const submit = async ({ file: body, name = body.name }) => {
    try {
      const reply = await sendFile("models", body, { query: { name }, signal });
      location.hash = `#/models/${JSON.parse(await reply.response.text()).id}`;
    } catch (error) {
      throw ["invalid_model", "body_too_large"].includes(error.code) ? Problem.at("file", error.message) : error;
    }
  };
  return [
    heading("Upload a model", "It scores exactly as it did. Its report, audits and reviews do not come with it."),
    card(null, form([file, name], "Upload", submit)),
  ];
}
