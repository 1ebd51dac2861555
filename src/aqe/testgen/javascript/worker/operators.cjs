// What the instrumenter and the probes agree on: operators, and the mutants of each.

// Features from this number up are comparisons': each has a block of STRIDE, for its result and its distance.
const [FIRST_FEATURE, STRIDE] = [100_000, 16];

const COMPARISONS = new Set(["===", "!==", "==", "!=", "<", "<=", ">", ">=", "in"]);

// prettier-ignore
const EXCHANGED = {
  "===": ["!=="], "!==": ["==="], "==": ["!="], "!=": ["=="], in: [],
  "<": ["<=", ">="], "<=": ["<", ">"], ">": [">=", "<="], ">=": [">", "<"],
  "+": ["-"], "-": ["+"], "*": ["/"], "/": ["*"], "%": ["*"], "<<": [">>"], ">>": ["<<"], "&": ["|"], "|": ["&"],
};

const OPERATORS = {
  ...Object.fromEntries(Object.keys(EXCHANGED).map((symbol) => [symbol, Function("a", "b", `return a ${symbol} b`)])),
  true: () => true,
  false: () => false,
};

const SKIPPED = "(skipped)";

// Methods whose operands guide the search, or that have a mutant: the method that is called instead.
// prettier-ignore
const METHODS = {
  test: null, exec: null, match: null, matchAll: null, replace: null, replaceAll: null, search: null, split: null,
  includes: null, indexOf: null, lastIndexOf: null, has: null, get: null,
  startsWith: "endsWith", endsWith: "startsWith", toLowerCase: "toUpperCase", toUpperCase: "toLowerCase",
  some: "every", every: "some", min: "max", max: "min", floor: "ceil", ceil: "floor",
  trim: SKIPPED, slice: SKIPPED, substring: SKIPPED, filter: SKIPPED, sort: SKIPPED, reverse: SKIPPED,
};

/** A pattern and its flags, as the engine's generator of matching text reads them. */
function portablePattern({ source, flags }) {
  const classes = { Lu: "A-Z", Ll: "a-z", N: "0-9", Nd: "0-9" };
  const members = (name) => classes[name] ?? (name.startsWith("Upper") ? "A-Z" : "a-z");
  const property = /\\p\{([\w=]+)\}/g;
  const pattern = source
    .replace(/\[(?:\\.|[^\]])*\]/g, (set) => set.replace(property, (_, name) => members(name)))
    .replace(property, (_, name) => `[${members(name)}]`)
    .replace(/\(\?<(?=\w)/g, "(?P<");
  return [pattern, flags.includes("i") ? 2 : 0];
}

module.exports = { FIRST_FEATURE, STRIDE, COMPARISONS, EXCHANGED, OPERATORS, METHODS, SKIPPED, portablePattern };
