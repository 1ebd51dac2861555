// What instrumented code calls: it notes the places reached and the operands compared, and applies the active mutant.
const { OPERATORS, SKIPPED, portablePattern } = require("./operators.cjs");

const [NOTES_PER_SITE, LARGEST_TABLE, LONGEST_OPERAND] = [4, 60, 300];
const TEXT_RELATIONS = { startsWith: "startswith", endsWith: "endswith" };

/** The code ran longer than the case is allowed. Counting turns, unlike timing, repeats exactly. */
const OUT_OF_FUEL = Symbol("out of fuel");

const isPlain = (value) =>
  typeof value === "string" ? value.length <= LONGEST_OPERAND : typeof value === "number" && Math.abs(value) < 1e120;

class Probes {
  hits = new Set();
  /** Operands by site, kept only when asked for. */
  notes = null;
  fuel = Infinity;
  mutant = -1;
  /** Rises whenever the module runs a statement or works out a value. */
  steps = 0;
  /** The left operand of the last `&&`, `||` or `??`. */
  kept;
  /** What the project's code last threw on purpose. */
  thrown = new Set();
  /** Gives the values of the module's own variables. */
  state;

  constructor(sites) {
    this.sites = sites;
  }

  hit(place) {
    this.hits.add(place);
    this.turn();
  }

  turn() {
    this.steps++;
    if (--this.fuel < 0) throw OUT_OF_FUEL;
  }

  meant(error) {
    this.thrown.add(error);
    return error;
  }

  same(value) {
    return value;
  }

  test(site, value) {
    const { does, mutants } = this.sites[site];
    const holds = mutants[this.mutant] ?? value;
    this.hits.add(does[holds ? 0 : 1]);
    return holds;
  }

  goesOn(site, left) {
    const { does, mutants } = this.sites[site];
    const symbol = mutants[this.mutant] ?? does;
    this.kept = left;
    return symbol === "&&" ? left : symbol === "||" ? !left : left === null || left === undefined;
  }

  value(site, value) {
    this.steps++;
    const change = this.sites[site].mutants[this.mutant];
    switch (change?.[0]) {
      case "to":
        return change[1];
      case "not":
        return !value;
      case "minus":
        return -value;
      case "empty":
        return Array.isArray(value) ? [] : {};
      case "pattern":
        return new RegExp(change[1], value.flags);
      default:
        return value;
    }
  }

  operate(site, left, right) {
    const { does, mutants, feature, ofCharacters } = this.sites[site];
    const result = OPERATORS[mutants[this.mutant] ?? does](left, right);
    if (feature === undefined) return result;
    this.hits.add(feature + result);
    if (typeof left === "number" && typeof right === "number") {
      const gap = Math.abs(left - right);
      this.hits.add(feature + 2 + (gap === 0 ? 0 : gap <= 1 ? 1 : gap < 10 ? 2 : 3) + (left >= right ? 0 : 4));
    }
    if (this.notes && does === "in") this.key(site, right, left);
    else if (this.notes && isPlain(right)) this.#note(feature, "compare", left, right);
    if (this.notes && ofCharacters && typeof left === "number" && typeof right === "number") {
      this.#note(feature, "compare", left ? String.fromCharCode(left) : "", String.fromCharCode(right));
    }
    return result;
  }

  among(site, value) {
    if (this.notes) this.#member(this.sites[site].feature, value, this.sites[site].does);
    return value;
  }

  key(site, table, key) {
    if (this.notes && table && typeof table === "object" && !Array.isArray(table) && !ArrayBuffer.isView(table)) {
      this.#member(this.sites[site].feature, key, Object.keys(table));
    }
    return key;
  }

  call(site, owner, ...given) {
    const { does, mutants, feature } = this.sites[site];
    const name = mutants[this.mutant] ?? does;
    if (name === SKIPPED) return owner;
    if (this.notes) this.#operands(feature, name, owner, given[0]);
    const result = owner[name](...given);
    if (result === null || typeof result === "boolean") this.hits.add(feature + Boolean(result));
    return result;
  }

  callIfPresent(site, owner) {
    return owner === null || owner === undefined ? undefined : this.call(site, owner);
  }

  #operands(feature, name, owner, first) {
    if (owner instanceof RegExp) this.#note(feature, "regex", first, portablePattern(owner));
    else if (owner instanceof Map || owner instanceof Set) this.#member(feature, first, [...owner.keys()]);
    else if (Array.isArray(owner) && /includes|ndexOf/.test(name)) this.#member(feature, first, owner);
    else if (first instanceof RegExp) this.#note(feature, "regex", owner, portablePattern(first));
    else if (typeof first === "string" && typeof owner === "string") {
      this.#note(feature, TEXT_RELATIONS[name] ?? "contains", owner, first);
    }
  }

  #member(feature, value, members) {
    this.#note(feature, "in", value, members.slice(0, LARGEST_TABLE).filter(isPlain));
  }

  #note(feature, relation, left, right) {
    const kept = this.notes.get(feature) ?? [];
    if (kept.length < NOTES_PER_SITE && isPlain(left))
      this.notes.set(feature, [...kept, [feature, relation, left, right]]);
  }
}

module.exports = { OUT_OF_FUEL, Probes };
