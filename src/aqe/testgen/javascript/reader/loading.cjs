// Finds out which imports a test could load, by loading them under the guard. The rest need stand-ins.
const { clock } = require("../worker/clock.cjs");
const { limited } = require("../worker/execute.cjs");
const { guard } = require("../worker/guard.cjs");
const { Modules } = require("../worker/modules.cjs");
const { Probes } = require("../worker/probes.cjs");

const MILLISECONDS = 15_000;

/** Returns a function that says whether a file or package loads, and reaches for nothing outside as it does. */
function loadTester(project, sites) {
  guard.install();
  clock.install();
  const reading = { source: project.file.fileName, modules: project.modules, mocks: {} };
  const modules = new Modules(reading, new Probes(sites));
  const [known, loaded] = [new Map([[reading.source, true]]), new Map()];
  const attempt = (from) => {
    guard.tripped = null;
    try {
      if (from.startsWith("/")) project.compile(from);
      limited(() => modules.load(from, loaded), MILLISECONDS);
      return true;
    } catch {
      return false;
    }
  };
  return (from) => known.get(from) ?? known.set(from, attempt(from)).get(from);
}

module.exports = { loadTester };
