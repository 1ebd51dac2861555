import { byId, call, chip, count, empty, facts, fill, html, list, note, percent, when } from "./dom.js";

const PAGE = 20;
const TYPES = { reasoning_memory: "lesson", failure_pattern: "failure pattern" };
const form = byId("search");
let offset = 0;
let latest = 0;

const meter = (name, value) =>
  html("div", { class: "meter", "--value": percent(Math.min(1, value)) }, html("span", {}, name), html("i", {}), html("b", {}, value.toFixed(2)));

function forgetButton(id) {
  const button = html("button", { class: "danger" }, "Forget");
  button.addEventListener("click", async () => {
    if (!confirm("Forget this memory for good?")) return;
    await call("learn_forget", { ids: [id] });
    fill("detail", empty("The memory is forgotten."));
    dispatchEvent(new Event("forgotten"));
    await showMemories();
  });
  return button;
}

async function inspect(id, match) {
  const { pattern: memory, links } = await call("patterns_show", { id });
  for (const row of document.querySelectorAll("#found .row")) row.ariaCurrent = row.dataset.id === id ? "true" : null;
  const link = ({ id, heading, relation }) =>
    html("button", { class: "row heading", onclick: () => inspect(id) }, heading, chip(relation.replace("_", " "), relation === "contradicts" ? "bad" : ""));
  fill("detail",
    html("div", { class: "heading" }, html("h2", {}, memory.heading), forgetButton(memory.id)),
    memory.description && html("p", {}, memory.description),
    html("pre", {}, memory.pattern),
    match && [html("h3", {}, "Why it matched"), meter("score", match.score), Object.entries(match.components).map((part) => meter(...part))],
    html("dl", { class: "facts" }, facts([
      ["Origin", memory.origin],
      ["Type", TYPES[memory.type] ?? memory.type],
      ["Confidence", percent(memory.confidence)],
      ["Uses", memory.usageCount && `${count(memory.usageCount)}, ${percent(memory.successRate ?? 0)} good`],
      ["Domain", memory.domain],
      ["Framework", memory.framework],
      ["Agent", memory.agentId],
      ["Written", when(memory.createdAt)],
      ["Expires", memory.expiresAt && when(memory.expiresAt)],
      ["Superseded by", memory.supersededBy],
      ["Id", memory.id],
    ])),
    links.length > 0 && [html("h3", {}, "Links"), list(links.map(link))],
    memory.metadata && [html("h3", {}, "Metadata"), html("pre", {}, JSON.stringify(memory.metadata, null, 2))]);
  byId("detail").scrollIntoView({ block: "nearest" });
}

function row({ id, domain, supersededBy }, heading, figure, match) {
  return html("button", { class: "row", "data-id": id, onclick: () => inspect(id, match) },
    html("span", { class: "clamp" }, heading),
    html("span", { class: "chips" }, figure, domain && chip(domain), supersededBy && chip("superseded", "bad")));
}

async function search(query) {
  const { memories, notice } = await call("reasoningbank_retrieve", { query, k: PAGE, minConfidence: 0 });
  const rows = memories.map((memory) => row(memory, memory.title, `score ${memory.score.toFixed(2)}`, memory));
  return [notice && note(notice), list(rows, empty("No memory answers that."))];
}

async function browse(sort) {
  const { patterns, total } = await call("patterns_list", { sort, offset, limit: PAGE });
  const turn = (text, to) => html("button", { class: "plain", onclick: () => showMemories(to) }, text);
  const rows = patterns.map((memory) => row(memory, memory.heading, `${TYPES[memory.type] ?? memory.type} · ${percent(memory.confidence)}`));
  return [
    list(rows, empty("Nothing is remembered here yet.", 'aqe patterns add "Dates are stored in UTC"')),
    (total > PAGE || offset > 0) && html("div", { class: "pager" },
      note(`${count(offset + 1)} to ${count(offset + patterns.length)} of ${count(total)}`),
      offset > 0 && turn("Previous", offset - PAGE),
      offset + PAGE < total && turn("Next", offset + PAGE)),
  ];
}

export async function showMemories(from = offset) {
  offset = from;
  const request = ++latest;
  const query = form.query.value.trim();
  byId("found").ariaBusy = "true";
  const content = await (query ? search(query) : browse(form.sort.value)).finally(() => (byId("found").ariaBusy = null));
  if (request === latest) fill("found", content);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  showMemories(0);
});
form.sort.addEventListener("change", () => showMemories(0));
form.query.addEventListener("input", () => form.query.value || showMemories(0));
fill("detail", empty("Choose a memory to see where it came from and what it is linked to."));
