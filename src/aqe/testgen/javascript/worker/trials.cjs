// The engine's questions about a case: what does it do, and which mutants does it expose?
const { clock } = require("./clock.cjs");
const { FUEL, MILLISECONDS, TOO_SLOW } = require("./execute.cjs");
const { agreed, matches } = require("./facts.cjs");

// What exposed a mutant, where it is not the check with that number.
const [OUTCOME, MESSAGE] = [-1, -2];
const LATER = 97_445_123_457;

const sourceOf = ({ setup, act }) => `${setup}\n${act}`;
const isSameQuestion = (one, other) => one[0] === other[0] && matches(one[1], other[1]);
const holds = (fact, facts) => facts.some((other) => isSameQuestion(fact, other) && matches(fact[2], other[2]));
/** A mutant that the guard stopped might pass where there is no guard. */
const exposes = ({ stopped }) => !stopped || stopped === TOO_SLOW || stopped === "never settles";
/** Far more than the original needed, yet little enough that an endless mutant costs a few milliseconds. */
const allowance = ({ fuel, seconds }) => ({ fuel: 500 + 20 * fuel, milliseconds: Math.ceil(100 + 10_000 * seconds) });

function outcome({ hits, types, fuel, seconds, drives, stopped, failed, error }) {
  return {
    hits,
    types,
    fuel,
    seconds,
    drives,
    stopped: stopped ?? undefined,
    error: failed && !stopped ? error : undefined,
  };
}

class Trials {
  constructor(executor, twin) {
    Object.assign(this, { executor, seed: twin ? 2 : 0, places: executor.reading.subject.mutants });
    clock.shift = twin ? LATER / 3 : 0;
  }

  #run(program, options, source = sourceOf(program)) {
    return this.executor.run(source, program.watched, { seed: this.seed, ...options });
  }

  /** `suspects` are the mutants among the request's that seem to change what the case does. */
  async run(program, { mutants, demand, patience }) {
    const limits = { fuel: FUEL * patience, milliseconds: MILLISECONDS * Math.min(patience, 4) };
    const trial = await this.#run(program, { ...limits, observe: mutants.length > 0 });
    const reply = { ...outcome(trial), suspects: [] };
    const reached = mutants.filter((mutant) => trial.hits.includes(this.places[mutant]));
    const isAccident = trial.failed && !["raise", "mock"].includes(trial.error.origin);
    const fallsShort = demand && (reached.length < mutants.length || !demand.every((at) => trial.hits.includes(at)));
    if (trial.stopped || (isAccident && !demand) || fallsShort) return reply;
    for (const mutant of reached) {
      const changed = await this.#run(program, { ...allowance(trial), mutant, observe: true });
      const differs =
        changed.stopped ||
        changed.failed !== trial.failed ||
        changed.error?.message !== trial.error?.message ||
        !trial.facts.every((fact) => holds(fact, changed.facts));
      if (exposes(changed) && differs) reply.suspects.push(mutant);
      else if (demand) break;
    }
    return reply;
  }

  /** Also reports the operands and the facts, each marked if the last step brought it about. */
  async observe(program) {
    this.executor.probes.notes = new Map();
    const trial = await this.#run(program, { observe: true });
    const reply = { ...outcome(trial), chance: clock.drewRandom, changed: trial.changed ? ["module"] : [], facts: [] };
    if (trial.stopped) return reply;
    clock.shift += LATER;
    const again = await this.#run(program, { observe: true, seed: this.seed + 1 });
    clock.shift -= LATER;
    const before = await this.#run(program, { observe: true }, program.setup);
    for (const fact of trial.facts) {
      const other = again.facts.find((each) => isSameQuestion(fact, each));
      const expected = other && agreed(fact[2], other[2]);
      const isResult = JSON.stringify(fact[1]).includes('["local","result"');
      if (isResult && trial.failed) continue;
      if (expected)
        reply.facts.push([fact[0], fact[1], expected, isResult || !holds([fact[0], fact[1], expected], before.facts)]);
    }
    return { ...reply, setup_hits: before.hits, operands: [...trial.notes.values()].flat() };
  }

  /** For each mutant that the program's checks expose, which of them do. */
  async judge(program, { seconds }) {
    const [checks, kills] = [program.checks.map((check) => JSON.parse(check)), []];
    const deadline = process.uptime() + seconds;
    for (const [tried, mutant] of program.mutants.entries()) {
      if (process.uptime() > deadline) return { kills, tried };
      const trial = await this.#run(program, { ...allowance(program), mutant, observe: true });
      const failing = exposes(trial) ? failingChecks(trial, program, checks) : [];
      if (failing.length) kills.push([mutant, failing]);
    }
    return { kills };
  }
}

function failingChecks(trial, { error, finished }, checks) {
  if (trial.stopped || trial.types.length !== finished || Boolean(trial.failed) !== Boolean(error)) return [OUTCOME];
  if (error && !error.message && error.type !== trial.error.type && error.type !== "builtins:Error") return [OUTCOME];
  const isOfType = (check) => check[0] === "isinstance" && check[2][1] === trial.types.at(-1);
  const failing = checks.flatMap((check, at) => (isOfType(check) || holds(check, trial.facts) ? [] : [at]));
  return error?.message && !trial.error.message.includes(error.message) ? [MESSAGE, ...failing] : failing;
}

module.exports = { Trials };
