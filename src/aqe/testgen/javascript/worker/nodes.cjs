// The engine's expression trees: [kind, label, parts]. Its `none` is undefined here.

const NONE = ["none", null, []];
const form = (template, ...parts) => ["form", template, parts];
const ref = (name) => ["ref", name, []];
const local = (name) => ["local", name, []];
const list = (items) => ["list", null, items];
const dict = (pairs) => ["dict", null, pairs.map((pair) => ["pair", null, pair])];
const code = (text) => form(text.replace(/[{}]/g, "$&$&"));
const NULL = ref("builtins:null");

function literal(value) {
  if (value === undefined || value === null) return value === null ? NULL : NONE;
  if (typeof value === "string") return ["str", value, []];
  if (typeof value === "boolean") return ["bool", value, []];
  if (typeof value === "bigint") return form(`${value}n`);
  if (Object.is(value, -0)) return form("-0");
  return Number.isFinite(value) ? [Number.isInteger(value) ? "int" : "float", value, []] : form(String(value));
}

const isName = (text) => /^[A-Za-z_$][\w$]*$/.test(text);
const member = (owner, key) => (isName(key) ? form(`{0}.${key}`, owner) : form("{0}[{1}]", owner, literal(key)));

module.exports = { NONE, NULL, code, dict, form, isName, list, literal, local, member, ref };
