// Runs existing test files inside the worker, to learn which places they reach and which mutants they kill.
// It knows the common part of jest's and vitest's API. A test that needs more fails here, and counts for nothing.
const { format } = require("node:util");
const { limited, settled } = require("./execute.cjs");
const { guard } = require("./guard.cjs");
const { FIRST_FEATURE } = require("./operators.cjs");

const PLENTY = 10_000_000;

const placesIn = (hits) => [...hits].filter((hit) => hit < FIRST_FEATURE);

/** Loads a test file against one copy of the module, and returns its tests. */
function collect(executor, file, copy) {
  const tests = [];
  let scope = { names: [], before: [], after: [], outer: null };
  const describe = (name, body) => {
    scope = { names: [...scope.names, name], before: [], after: [], outer: scope };
    body();
    scope = scope.outer;
  };
  const it = (name, body) => tests.push({ name: [...scope.names, name].join(" "), body, scope });
  for (const define of [describe, it]) {
    define.each = (rows) => (name, body) =>
      rows.forEach((row) => define(format(name), () => body(...(Array.isArray(row) ? row : [row]))));
    define.skip = define.todo = () => {};
  }
  const [before, after] = [(hook) => scope.before.push(hook), (hook) => scope.after.push(hook)];
  const { api } = executor.mocking;
  const { expect } = guard.loading(() => require("expect"));
  const globals = { describe, it, test: it, expect, jest: api, vi: api };
  Object.assign(globals, { beforeEach: before, beforeAll: before, afterEach: after, afterAll: after });
  Object.assign(globalThis, globals);
  for (const name of ["vitest", "@jest/globals"]) executor.modules.replaced.set(name, globals);
  executor.modules.load(file, new Map(copy.loaded));
  return tests;
}

async function runTest({ body, scope }) {
  const scopes = [];
  for (let each = scope; each; each = each.outer) scopes.push(each);
  const [before, after] = [scopes.toReversed().flatMap((each) => each.before), scopes.flatMap((each) => each.after)];
  for (const step of [...before, body, ...after]) await settled(limited(step, 2000));
}

/** Runs one test, or with no `index` only lists them. `failure` says why it did not pass. */
async function attempt(executor, file, index, limits) {
  const result = { tests: [] };
  let copy;
  try {
    copy = await executor.begin({ stopped: false, ...limits });
    result.tests = limited(() => collect(executor, file, copy), 10_000);
    if (index !== undefined) await runTest(result.tests[index]);
  } catch (error) {
    result.failure = String(error?.message ?? "did not finish").slice(0, 300);
  }
  const { hits, fuel } = executor.probes;
  const guarded = guard.tripped;
  if (copy) await executor.end(copy);
  return { ...result, guarded, hits: new Set(hits), fuel: limits.fuel - fuel };
}

async function survey(executor, { files, seconds, replacing }) {
  const deadline = process.uptime() + seconds;
  const [failures, reachedByFailures, killed] = [{}, {}, []];
  let passing = [];
  for (const file of files) {
    const { tests, failure } = await attempt(executor, file, undefined, { fuel: PLENTY });
    if (failure) failures[file] = failure;
    for (const [index, { name }] of tests.entries()) {
      if (process.uptime() > deadline) break;
      const run = await attempt(executor, file, index, { fuel: PLENTY });
      const id = `${file}::${name.replace(/ \(row %#\)$/, "")}`;
      if (run.guarded) continue;
      if (run.failure) {
        failures[id] = run.failure;
        reachedByFailures[id] = [...(reachedByFailures[id] ?? []), ...placesIn(run.hits)];
      } else passing.push({ file, index, id, hits: run.hits, fuel: run.fuel });
    }
  }
  // A failing row takes its whole table with it when it is replaced.
  if (replacing) passing = passing.filter(({ id }) => !(id in failures));
  for (const [mutant, place] of executor.reading.subject.mutants.entries()) {
    for (const test of passing.filter(({ hits }) => hits.has(place))) {
      if (process.uptime() > deadline) break;
      const run = await attempt(executor, test.file, test.index, { mutant, fuel: 2000 + 20 * test.fuel });
      if (run.failure && !run.guarded) {
        killed.push(mutant);
        passing = [test, ...passing.filter((other) => other !== test)]; // neighbouring mutants tend to die together
        break;
      }
    }
  }
  const reached = [...new Set(passing.flatMap(({ hits }) => placesIn(hits)))];
  return { reached, killed, failures, reached_by_failures: reachedByFailures };
}

module.exports = { survey };
