// Runs one case under the guard and its limits, and says what happened.
const { SourceMap } = require("node:module");
const { types } = require("node:util");
const vm = require("node:vm");
const { clock } = require("./clock.cjs");
const { Observer, isPortable, kindOf, readBody } = require("./facts.cjs");
const { guard } = require("./guard.cjs");
const { mocking } = require("./mocks.cjs");
const { Modules } = require("./modules.cjs");
const { Probes } = require("./probes.cjs");

const [FUEL, MILLISECONDS, LONGEST_STREAM, MOST_PROGRAMS, MOST_WAITS] = [30_000, 400, 500, 2000, 30];
const LOADING_FUEL = 50_000_000;
const TOO_SLOW = "does not finish in time";
// How built-in functions turn down a value of the right type; the engine knows such errors by Python's name for them.
const REJECTION = /^(SyntaxError|URIError|RangeError: (?!Maximum call|Invalid (string|array) length))/;

// A time limit costs a thread for each call. Fuel ends the project's own loops, so only input that may keep a pattern
// or a built-in function busy is given one.
const HUGE_INPUT = /\d{7}|\de\+|\.repeat\(/;
const LONG_TEXT = /[([ ]"(?:[^"\\]|\\.){28}/;

const BROWSER = /^(window|document|navigator|location|self|\w+Storage|HTML\w*Element|DOMParser) is not defined/;

class Stopped extends Error {}

const caller = new vm.Script("work()");
const callerScope = vm.createContext({});

/** Runs synchronous work, and interrupts it if it is stuck where no probe is. */
function limited(work, timeout = MILLISECONDS) {
  callerScope.work = work;
  try {
    return caller.runInContext(callerScope, { timeout, displayErrors: false });
  } catch (error) {
    throw error?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? new Stopped(TOO_SLOW) : error;
  }
}

/** The promise's value. One that waits for nothing stops the case; `onTimers` may run those that it waits for. */
async function settled(promise, onTimers = () => false) {
  const gaveUp = async () => {
    for (let round = 0; round < MOST_WAITS && !done; round++) {
      for (let turn = 0; turn < (clock.timers.size ? 1 : 20) && !done; turn++) await clock.nextTurn();
      if (!done && !clock.timers.size) await clock.pause(10);
      if (done || !clock.timers.size || !onTimers()) break;
    }
    if (!done) throw new Stopped(clock.timers.size ? "sleeps" : "never settles");
  };
  let done = false;
  const outcome = Promise.resolve(promise).finally(() => (done = true));
  return Promise.race([outcome, gaveUp().then(() => outcome)]);
}

class Executor {
  #programs = new Map();
  /** A loaded copy of the module for the original (-1), and for each mutant that acts as it loads. */
  #copies = new Map();
  #stray = false;
  /** Whether every case gets a time limit. */
  cautious = false;
  #atImport;

  constructor(reading) {
    this.reading = reading;
    this.probes = new Probes(reading.sites);
    this.mocking = mocking();
    this.modules = new Modules(reading, this.probes, this.mocking.api);
    this.map = new SourceMap(JSON.parse(reading.modules[reading.source].map));
    this.stopsClock = "Date" in reading.subject.clock;
    this.fakesTimers = "timers" in reading.subject.clock;
    process.on("unhandledRejection", () => (this.#stray = true));
    process.on("uncaughtException", () => (this.#stray = true));
  }

  #instantiate(milliseconds) {
    const whenDone = (ready) => ready && settled(ready);
    return this.modules.instantiate((work) => whenDone(limited(work, milliseconds)));
  }

  async load(milliseconds) {
    this.probes.fuel = LOADING_FUEL;
    this.#copies.set(-1, await this.#instantiate(milliseconds));
    this.mocks = this.modules.mocksAmong(this.#copies.get(-1).names);
    this.atImport = [0, ...this.probes.hits];
    this.#atImport = new Set(this.atImport);
  }

  forget() {
    this.#copies.clear();
  }

  /** Sets the stage for a case or a test, and returns its copy of the module. This throws if a mutant cannot load. */
  async begin({ mutant = -1, fuel = FUEL, seed = 0, stopped = this.stopsClock }) {
    const { probes } = this;
    const key = this.#atImport.has(this.reading.subject.mutants[mutant]) ? mutant : -1;
    guard.tripped = null;
    this.#stray = false;
    if (!this.#copies.has(key)) {
      Object.assign(probes, { mutant: key, fuel: 100 * FUEL });
      this.#copies.set(key, await this.#instantiate(5000));
    }
    Object.assign(probes, { mutant, fuel, hits: new Set(this.atImport), thrown: new Set() });
    clock.reset(stopped, seed);
    Error.stackTraceLimit = mutant < 0 ? 10 : 0; // taking one is slow, and only the original's is read
    guard.inCase = true;
    return { key, ...this.#copies.get(key) };
  }

  /** Clears up after `begin`. Returns whether the module's state had changed, and why the code may not be a test. */
  async end(copy) {
    await clock.nextTurn();
    let spoilt = this.#stray ? "leaves an error unhandled" : null;
    if (clock.timers.size && (clock.stoppedAt === null || !this.fakesTimers)) spoilt = "leaves a timer running";
    for (const name in {}) spoilt = delete Object.prototype[name] && "changes Object.prototype";
    Object.assign(this.probes, { mutant: -1, fuel: Infinity });
    guard.inCase = false;
    this.mocking.restore();
    const changed = copy.isChanged();
    if (changed) this.#copies.delete(copy.key);
    return { changed, stopped: guard.tripped ?? spoilt };
  }

  /** `observe` asks for the facts too. A trial that has `failed` holds what was thrown as its `error`. */
  async run(source, watched, { observe, milliseconds, ...limits }) {
    const trial = { types: [], drives: [], facts: [], hits: [], fuel: 0, seconds: 0 };
    const { probes } = this;
    let copy;
    try {
      copy = await this.begin(limits);
    } catch {
      return { ...trial, stopped: TOO_SLOW };
    }
    const [began, fuel] = [process.hrtime.bigint(), probes.fuel];
    const mayHang = this.cautious || HUGE_INPUT.test(source) || (probes.mutant < 0 && LONG_TEXT.test(source));
    const within = (work) => (mayHang ? limited(work, milliseconds) : work());
    const { steps, variables } = this.#program(source, watched)(copy.names, this.mocking.api, unusable);
    try {
      await this.#drive(steps, trial, copy, within);
    } catch (error) {
      Object.assign(trial, error instanceof Stopped ? { stopped: error.message } : { failed: true, error });
    }
    Object.assign(trial, { hits: [...probes.hits], fuel: fuel - probes.fuel, notes: probes.notes });
    trial.seconds = Number(process.hrtime.bigint() - began) / 1e9;
    if (probes.fuel < 0) trial.stopped = TOO_SLOW;
    Object.assign(probes, { fuel: FUEL, notes: null });
    const thrown = trial.failed && probes.thrown.has(trial.error) ? { error: trial.error } : {};
    if (trial.failed && !trial.stopped) trial.error = this.#failure(trial.error, copy);
    if (BROWSER.test(trial.error?.message)) trial.stopped = "needs a browser";
    const { result } = observe && !trial.stopped ? variables() : {};
    if (result?.[Symbol.toStringTag] === "Response") await settled(readBody(result)).catch(() => {});
    if (observe && !trial.stopped) trial.facts = this.#facts(copy, { ...variables(), ...thrown }, within);
    const { changed, stopped } = await this.end(copy);
    return { ...trial, changed, stopped: stopped ?? trial.stopped };
  }

  #program(source, watched) {
    if (!this.#programs.has(source)) {
      if (this.#programs.size > MOST_PROGRAMS) this.#programs.clear();
      const fields = Object.entries(watched).map(([name, variable]) => `${JSON.stringify(name)}: ${variable}`);
      const body = `"use strict"; $read = () => ({${fields}}); ${fields.length ? `var ${Object.values(watched)};` : ""}\n${source}\n`;
      const whole = `let $read; const vi = jest, { stubGlobal } = jest; with ($names) return { steps: (function* () {${body}})(), variables: () => $read() };`;
      this.#programs.set(source, new Function("$names", "jest", "$unusable", whole));
    }
    return this.#programs.get(source);
  }

  /** A program yields each step's value, with whether it is the last and what it is declared to make. */
  async #drive(steps, trial, copy, within) {
    let [value, makes, earlier] = [];
    const untilAwait = () => {
      for (;;) {
        if (trial.drives.length) trial.types.push(kindOf(value, this.reading.module, copy.names, makes));
        const waiting = new Set(clock.timers);
        const next = steps.next(value);
        if (next.done) return false;
        earlier = waiting;
        let isLast;
        [value, isLast, makes] = next.value;
        const isStream = isLast && typeof value?.next === "function";
        const drive = types.isPromise(value) ? "await" : isStream && value[Symbol.iterator] ? "list" : "";
        trial.drives.push(isStream && value[Symbol.asyncIterator] ? "async list" : drive);
        if (drive === "list") value = listed(value);
        else if (trial.drives.at(-1)) return true;
      }
    };
    const runTimers = () => {
      if (!this.fakesTimers || !trial.drives.at(-1).startsWith("await")) return false;
      trial.drives[trial.drives.length - 1] = "await timers";
      within(clock.advanceToNext);
      return true;
    };
    while (within(untilAwait)) value = await settled(types.isPromise(value) ? value : collected(value), runTimers);
    if (trial.drives.at(-1)) return;
    // What the last step put off until later is part of its work: a promise that it did not return, or a timer.
    const { steps: before } = this.probes;
    await new Promise(process.nextTick);
    if (this.probes.steps > before) trial.drives[trial.drives.length - 1] = "promises";
    else if (this.fakesTimers && [...clock.timers].some((timer) => !earlier.has(timer))) {
      trial.drives[trial.drives.length - 1] = "timers";
      within(clock.advanceToLast);
    }
  }

  #facts(copy, variables, within) {
    const mocks = new Map(this.mocks);
    if (globalThis.fetch.mock) mocks.set("fetch", globalThis.fetch);
    for (const [name, spy] of Object.entries(console)) if (spy?.mock) mocks.set(`console.${name}`, spy);
    try {
      return within(() => new Observer(this.reading, copy.names, variables).all(mocks));
    } catch {
      return [];
    }
  }

  /** The error that ended a case, and whether the project's own code meant to throw it. */
  #failure(error, copy) {
    const isError = error instanceof Error;
    const frames = [...String(isError ? error.stack : "").matchAll(/^ +at (?:.*\()?(.+?):(\d+):(\d+)\)?$/gm)];
    const own = frames.find(([, file]) => file === this.reading.source);
    const top = frames.find(([, file]) => !file.startsWith(__dirname))?.[1] ?? "";
    const message = [isError ? error.message : error].find((text) => typeof text === "string") ?? "";
    const isInjected = isError && message === "failed" && !this.probes.thrown.has(error);
    // A mock that was given no answer returns undefined, which is no fault of the code's.
    const isMisled = [...this.mocks.values()].some((mock) => mock.mock.calls.length && !mock.getMockImplementation());
    const bases = [];
    for (let kind = isError && error; (kind &&= Object.getPrototypeOf(kind));) bases.push(kind.constructor.name);
    const builtIn = bases.find((name) => name.endsWith("Error") && name in globalThis) ?? "Error";
    const exported = bases.find((name) => name in copy.names && !(name in Object.prototype) && name !== "Object");
    return {
      type: exported ? `${this.reading.module}:${exported}` : `builtins:${builtIn}`,
      bases:
        REJECTION.test(`${builtIn}: ${message}`) || error?.code === "ERR_INVALID_URL"
          ? [...bases, "ValueError"]
          : bases,
      message: message.slice(0, 1000),
      portable: message.length > 0 && message.length < 300 && isPortable(message),
      origin: isInjected
        ? "mock"
        : this.probes.thrown.has(error)
          ? "raise"
          : top in this.reading.modules && !isMisled
            ? "own"
            : "library",
      line: own ? (this.map.findEntry(own[2] - 1, own[3] - 1).originalLine ?? -1) + 1 : 0,
    };
  }
}

function unusable() {
  throw new Stopped("fails while its mocks are made");
}

function listed(stream) {
  const items = [];
  for (const item of stream) if (items.push(item) > LONGEST_STREAM) throw new Stopped("yields without end");
  return items;
}

async function collected(stream) {
  const items = [];
  for await (const item of stream) if (items.push(item) > LONGEST_STREAM) throw new Stopped("yields without end");
  return items;
}

module.exports = { BROWSER, Executor, FUEL, MILLISECONDS, TOO_SLOW, limited, settled };
