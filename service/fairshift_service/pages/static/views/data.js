// The stored data sets, so that they can be looked at and deleted.

import { card, heading, link, small } from "../dom.js";
import { deleteButton, listing } from "../listing.js";
import { loadDataset } from "../forms/picker.js";
import { datasetName, howRead, size, surprises } from "../forms/reading.js";
import { shortId, when } from "../words.js";

export async function datasetsPage(signal) {
  const columns = {
    File: (each) => [link(`#/data/${each.id}`, datasetName(each)), small(shortId(each.id))],
    Size: size,
    Uploaded: (each) => when(each.created_at),
  };
  const empty = ["No data yet", "Files that you upload for a job or an audit are listed here."];
  return [
    heading("Data", "Uploaded files are kept until you delete them."),
    await listing("datasets", { signal, name: "Data sets", columns, empty }),
  ];
}

export async function datasetPage(signal, id) {
  const loaded = await loadDataset(id, signal);
  const { dataset } = loaded;
  const question = "Delete these rows from storage? Models and reports made from them stay.";
  const deletion = deleteButton(`datasets/${id}`, question, "#/data");
  return [
    heading(datasetName(dataset), `${size(dataset)} · ${when(dataset.created_at)}`, deletion),
    card("How it was read", surprises(dataset), howRead(loaded)),
  ];
}
