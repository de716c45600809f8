// Shows the view that the address names. A view is an async function of a signal and the address's ids.

import { fill } from "./dom.js";
import { auditPage, auditsPage } from "./views/audits.js";
import { comparePage } from "./views/compare.js";
import { datasetPage, datasetsPage } from "./views/data.js";
import { jobPage, jobsPage } from "./views/jobs.js";
import { keysPage } from "./views/keys.js";
import { livePage } from "./views/live.js";
import { modelPage, modelsPage } from "./views/models.js";
import { newAuditPage } from "./views/new-audit.js";
import { newJobPage, newSearchPage } from "./views/new-job.js";
import { newPortfolioPage, portfolioPage, portfoliosPage } from "./views/portfolios.js";
import { searchesPage, searchPage } from "./views/searches.js";
import { noSuchPage, troublePage } from "./views/trouble.js";
import { uploadModelPage } from "./views/upload-model.js";

const ID = "(\\w[\\w.-]*)";
const ROUTES = [
  [`jobs/new(?:/${ID})?`, newJobPage],
  [`jobs/compare(?:/${ID})?(?:/${ID})?`, comparePage],
  [`jobs/${ID}`, jobPage],
  ["jobs", jobsPage],
  [`searches/new(?:/(jobs|searches)/${ID})?`, newSearchPage],
  [`searches/${ID}`, searchPage],
  ["searches", searchesPage],
  [`models/live/${ID}`, livePage],
  ["models/upload", uploadModelPage],
  [`models/${ID}`, modelPage],
  ["models", modelsPage],
  [`portfolios/new/model(?:/${ID})?`, newPortfolioPage],
  [`portfolios/${ID}`, portfolioPage],
  ["portfolios", portfoliosPage],
  ["audits/new", newAuditPage],
  [`audits/${ID}`, auditPage],
  ["audits", auditsPage],
  [`data/${ID}`, datasetPage],
  ["data", datasetsPage],
  ["keys", keysPage],
];
const main = document.querySelector("main");
let visit = null;

async function render(path, signal) {
  try {
    for (const [pattern, view] of ROUTES) {
      const match = path.match(`^${pattern}$`);
      if (match) return await view(signal, ...match.slice(1));
    }
    return noSuchPage();
  } catch (error) {
    return troublePage(error, show);
  }
}

async function show() {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  const path = location.hash.replace(/^#\/?/, "") || "jobs";
  main.ariaBusy = "true";
  const content = await render(path, signal);
  if (signal.aborted) return;
  const title = fill(main, content).querySelector("h1");
  main.ariaBusy = null;
  document.title = `${title.textContent} · fairshift`;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#/${path.split("/")[0]}` ? "page" : null;
  }
  scrollTo(0, 0);
  title.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
