// What jest's and vitest's plugins share: the plan in AQE_PLAN, and the results as lines of JSON.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");

const plan = JSON.parse(fs.readFileSync(process.env.AQE_PLAN, "utf8"));
const relative = (file) => path.relative(plan.root, file);
const digest = (text) => createHash("sha256").update(text).digest("hex");
const REVERSED = 0;

function write(event) {
  fs.appendFileSync(plan.output, JSON.stringify(event) + "\n");
}

/** `names` are the describe blocks and the test; none for a fault of the whole file. */
function writeCase(file, names, fields, errorText = "") {
  const details = stripVTControlCharacters(errorText).trim();
  const message = details.split(/\n\s+at /)[0].trim();
  const id = relative(file) + (names.length ? "::" + names.join(" > ") : "");
  write({ event: "case", id, message, details: details.slice(0, 8000), ...fields });
}

/** The test files that the plan wants, likeliest to fail first. Ties keep the runner's own order. */
function arrange(entries, fileOf) {
  const skipped = new Set(plan.skip);
  const isWanted = (file) =>
    !skipped.has(file) &&
    (!plan.files.length || plan.files.some((place) => place === "." || file === place || file.startsWith(place + "/")));
  const chosen = entries.filter((entry) => isWanted(relative(fileOf(entry))));
  if (plan.serial) {
    // Probes compare runs, so the order follows the plan's seed and never the runner's cache of earlier runs.
    const key = (entry) => (plan.shuffle ? digest(plan.shuffle + relative(fileOf(entry))) : fileOf(entry));
    chosen.sort((a, b) => key(a).localeCompare(key(b)));
    return plan.shuffle === REVERSED ? chosen.reverse() : chosen;
  }
  if (!plan.priority) return chosen;
  const { risk, related, unseen } = plan.priority;
  const worst = new Map();
  for (const [id, value] of Object.entries(risk)) {
    const file = id.split("::")[0];
    worst.set(file, Math.max(value, worst.get(file) ?? 0));
  }
  const score = (file) => (worst.get(file) ?? unseen) + (related[file] ?? 0);
  return chosen.sort((a, b) => score(relative(fileOf(b))) - score(relative(fileOf(a))));
}

module.exports = { plan, write, writeCase, arrange };
