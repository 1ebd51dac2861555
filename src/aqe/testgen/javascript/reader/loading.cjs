// Finds out which imports a test could load, by loading them under the guard. The rest need stand-ins.
const { clock } = require("../worker/clock.cjs");
const { limited } = require("../worker/execute.cjs");
const { guard } = require("../worker/guard.cjs");
const { mocking } = require("../worker/mocks.cjs");
const { Modules } = require("../worker/modules.cjs");
const { Probes } = require("../worker/probes.cjs");

const MILLISECONDS = 15_000;

function attempt(work) {
  guard.tripped = null;
  try {
    limited(work, MILLISECONDS);
    return true;
  } catch {
    return false;
  }
}

/** Returns a function that says whether a file or package loads, and reaches for nothing outside as it does. */
function loadTester(project, sites) {
  guard.install();
  clock.install();
  const reading = { source: project.file.fileName, modules: project.modules, mocks: {} };
  const modules = new Modules(reading, new Probes(sites));
  const [known, loaded] = [new Map([[reading.source, true]]), new Map()];
  const loads = (from) => {
    if (from.startsWith("/")) project.compile(from);
    return attempt(() => modules.load(from, loaded));
  };
  return (from) => known.get(from) ?? known.set(from, loads(from)).get(from);
}

/** Values for the secrets and addresses that the module reads, if it loads only when they are set. */
function environmentFor(reading, text) {
  const names = [...text.matchAll(/process\.env\.(\w*(UR[LI]|SECRET|KEY|TOKEN|PASSWORD|HOST|_ID))\b/g)];
  const wanted = Object.fromEntries(
    names.map(([, name]) => [name, /UR[LI]$/.test(name) ? "https://example.com" : "test"]),
  );
  const loads = () =>
    attempt(() => new Modules(reading, new Probes(reading.sites), mocking().api).load(reading.source, new Map()));
  if (!names.length || reading.awaits || loads()) return {};
  Object.assign(process.env, wanted);
  return loads() ? wanted : {};
}

module.exports = { environmentFor, loadTester };
