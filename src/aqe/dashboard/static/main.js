import { byId, call, chip, count, empty, facts, fill, html, list, note, signed, when } from "./dom.js";
import { showAgents } from "./learning.js";
import { showMemories } from "./memories.js";

function task({ agentId, task, result, reward, success, durationMs, createdAt, reflection, critique, reused }) {
  return [
    html("div", { class: "heading" }, html("strong", { class: "clamp" }, task), chip(`reward ${signed(reward)}`, success ? "good" : "bad")),
    note(`${agentId} · ${when(createdAt)} · ${(durationMs / 1000).toFixed(1)} s`),
    html("p", { class: "clamp" }, result),
    (reflection || critique) && note(`${reflection} ${critique}`),
    reused.length > 0 && html("p", { class: "chips" }, "Reused", reused.map((text) => chip(text))),
  ];
}

function flaky({ testId, cause, failures, runs, explanation }) {
  return [html("div", { class: "heading" }, html("code", {}, testId), chip(cause, "bad")), note(`Failed ${failures} of ${runs} runs. ${explanation}`)];
}

async function refresh() {
  byId("error").hidden = true;
  const [overview, status, stored] = await Promise.all([
    call("project_overview"),
    call("learn_status"),
    call("patterns_list", { limit: 1 }),
  ]);
  document.title = `${overview.project} · Agentic QE`;
  fill("project", overview.project);
  fill("database", overview.database);
  fill("totals", facts([
    ["Tasks", count(status.tasks)],
    ["Experiences", count(status.totalExperiences)],
    ["Memories", count(stored.total)],
    ["Flaky tests", count(overview.flakyTotal)],
  ]));
  fill("recent", list(overview.tasks.map(task), empty("No agent has run yet.", "aqe test generate FILE")));
  fill("flaky", list(overview.flakyTests.map(flaky), empty("None are known.", "aqe run flaky-test-hunter")));
  await showAgents(status.agents);
}

for (const tab of document.querySelectorAll("nav button")) {
  tab.addEventListener("click", () => {
    for (const other of document.querySelectorAll("nav button")) {
      other.ariaCurrent = other === tab ? "page" : null;
      byId(other.dataset.page).hidden = other !== tab;
    }
    if (tab.dataset.page === "memories") showMemories();
  });
}

addEventListener("unhandledrejection", ({ reason }) => {
  fill("error", reason.message);
  byId("error").hidden = false;
});
addEventListener("forgotten", refresh);
addEventListener("hashchange", refresh);
byId("refresh").addEventListener("click", () => Promise.all([refresh(), byId("memories").hidden || showMemories()]));
refresh();
