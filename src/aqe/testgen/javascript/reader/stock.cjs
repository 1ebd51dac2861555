// Ready-made values of built-in types. The search varies the numbers and text inside them.
const { NULL, code, dict, form, list, literal, ref } = require("../worker/nodes.cjs");

const made = (name, ...values) =>
  form(`new {0}(${values.map((_, at) => `{${at + 1}}`).join(", ")})`, ref(`builtins:${name}`), ...values);
const each = (...sources) => sources.map(code);
const bytes = (...numbers) => list(numbers.map(literal));

// Dates lie around the stopped clock, so that code which compares with the present takes each way.
const DATES = ["2024-06-15T12:00:00Z", "2024-06-14T09:30:00Z", "2024-06-16T12:00:00Z", "2020-01-31", "2030-12-01"];

const STOCK = {
  "builtins:Date": DATES.map((text) => code(`new Date("${text}")`)),
  "builtins:RegExp": each("/a/", "/[0-9]+/g", "/(.)(.*)/"),
  "builtins:Error": [made("Error", literal("failed")), made("TypeError", literal("failed"))],
  "builtins:URL": each('new URL("https://example.com/a?b=1")', 'new URL("http://localhost:8080")'),
  "builtins:URLSearchParams": [made("URLSearchParams", literal("a=1&b=2"))],
  "builtins:Uint8Array": [made("Uint8Array", bytes(1, 2, 3)), made("Uint8Array", bytes())],
  "builtins:ArrayBuffer": [made("ArrayBuffer", literal(4))],
  "builtins:Buffer": [form("Buffer.from({0})", literal("abc"))],
  "builtins:Map": [made("Map"), code('new Map([["a", 1]])')],
  "builtins:Set": [made("Set"), made("Set", bytes(1, 2))],
  "builtins:AbortSignal": each("new AbortController().signal", "AbortSignal.abort()"),
  "builtins:bigint": each("0n", "1n", "-5n", "1000n"),
  "builtins:symbol": each('Symbol.for("a")'),
  // The engine asks for these by name.
  any: [NULL, NULL, dict([]), code("Object.create(null)"), code("new (class Example {})()")],
  "function/0": each("() => 1", "() => undefined", '() => "a"'),
  "function/1": each("(x) => x", "String", "() => true", "() => false", "() => undefined"),
  "function/2": each("(a, b) => a === b", "(a) => a", "(_a, b) => b", "() => 0"),
  function: each("() => true", "() => undefined"),
  "special float": each("Infinity", "-Infinity", "NaN"),
  "long list": each("Array.from({ length: 100 }, (_, index) => index)"),
  "long text": each('"a".repeat(300)'),
};

const FAILURE = made("Error", literal("failed"));

module.exports = { DATES, FAILURE, STOCK };
