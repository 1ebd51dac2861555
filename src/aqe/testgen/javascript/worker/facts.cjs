// What can be asserted about the values that a case leaves behind. A fact is [relation, subject, expected].
const { NONE, code, dict, form, list, literal, local, member, ref } = require("./nodes.cjs");

const [DEEPEST, MOST_PARTS, MOST_FIELDS, LONGEST_TEXT, ITEMS_SHOWN] = [2, 120, 24, 800, 3];
const BY_TYPEOF = { string: "str", boolean: "bool", undefined: "undefined", bigint: "bigint", symbol: "symbol" };
const ANY_OF = { str: "String", int: "Number", float: "Number" };
const CONTAINING = "expect.objectContaining({0})";
const machinePaths = [];

const INEXPRESSIBLE = Symbol("inexpressible");
const isObject = (value) => typeof value === "object" && value !== null;
const isPlain = (value) => isObject(value) && [null, Object.prototype].includes(Object.getPrototypeOf(value));
const isStore = (value) => typeof value?.getState === "function" && typeof value.setState === "function";
const isData = (value) => isPlain(value) || Array.isArray(value);
const isMock = (value) => typeof value === "function" && value._isMockFunction === true;
const holdsMock = (value, depth = 0) =>
  isMock(value) || (depth < 2 && isPlain(value) && Object.values(value).some((each) => holdsMock(each, depth + 1)));

/** Text that is the same on every machine. The source of a function is not: each runner compiles it differently. */
const isPortable = (text) =>
  !/\$aqe|=>|function\b.*\{|class\b.*\{/.test(text) && !machinePaths.some((path) => text.includes(path));

/** The engine's name for a value's type. A plain object is what its factory is declared to make. */
function kindOf(value, module, names, makes) {
  if (typeof value === "function") return makes || "function";
  if (typeof value === "number") return Number.isInteger(value) ? "builtins:int" : "builtins:float";
  if (!isObject(value)) return `builtins:${BY_TYPEOF[typeof value] ?? "null"}`;
  if (Array.isArray(value)) return "builtins:list";
  if (isPlain(value)) return makes || "builtins:dict";
  const name = Object.keys(names).find((each) => names[each] === value.constructor);
  return name ? `${module}:${name}` : `builtins:${value.constructor?.name || "object"}`;
}

/** What responses hold, and the method that gives it. Reading one takes time, so it is done beforehand. */
const bodies = new WeakMap();

async function readBody(value) {
  const how = /json/.test(value.headers.get("content-type")) ? "json" : "text";
  bodies.set(value, [how, await value.clone()[how]()]);
}

class Observer {
  #left = 0;
  #isLoose = false;

  constructor({ module, hidden }, names, variables) {
    Object.assign(this, { module, hidden, names, variables });
  }

  /** `mocks` are those of modules and globals, by the expression that names each. */
  all(mocks) {
    const ofVariable = ([name, value]) =>
      name === "error"
        ? this.#thrown(value)
        : name !== "result" && holdsMock(value)
          ? this.#calls(local(name), value)
          : this.#of(local(name), value, 0);
    const variables = Object.entries(this.variables);
    // An object that only passes mocks on would repeat their facts.
    const isHolder = (value) =>
      isPlain(value) && Object.values(value).some((each) => isMock(each) && this.#known(each));
    return [
      ...variables.filter(([name, value]) => name === "result" || !isHolder(value)).flatMap(ofVariable),
      ...Object.keys(this.names)
        .filter((name) => isStore(this.names[name]))
        .flatMap((name) => this.#stateOf(name)),
      ...[...mocks].flatMap(([name, mock]) => this.#calls(["fixture", name, []], mock)),
    ];
  }

  #stateOf(store) {
    const data = Object.entries(this.names[store].getState()).filter(([, value]) => typeof value !== "function");
    return data.flatMap(([key, value]) => this.#of(member(["fixture", `${store}.getState()`, []], key), value, 1));
  }

  /** An error's own fields, such as a status or a code. */
  #thrown(error) {
    const keys = isObject(error) ? Object.keys(error).filter((key) => !/^(_|stack$|name$)/.test(key)) : [];
    if (isObject(error?.message) && !keys.includes("message")) keys.push("message");
    const facts = keys.map((key) => ["==", member(local("error"), key), this.#describe(error[key], true)]);
    return facts.filter(([, subject, expected]) => subject[2].length === 1 && expected && expected !== NONE);
  }

  #of(subject, value, depth) {
    const same = (subject[0] !== "local" || subject[1] === "result") && this.#known(value);
    const expected =
      this.#describe(value) ?? (isData(value) && !depth && !same ? this.#describe(value, true) : undefined);
    if (same && subject[0] === "local")
      return [["is", subject, same], ...(expected ? [["==", subject, expected]] : [])];
    if (expected) return [["==", subject, expected]];
    if (same) return [["is", subject, same]];
    if (depth > DEEPEST) return [];
    if (typeof value === "function") return depth ? [] : [["isinstance", subject, ref("builtins:function")]];
    const inner = (node, read) => {
      try {
        return this.#of(node, read(), depth + 1);
      } catch (error) {
        if (typeof error === "symbol") throw error;
        return [];
      }
    };
    if (typeof value === "string" && isPortable(value)) return inner(member(subject, "length"), () => value.length);
    if (Array.isArray(value)) {
      const items = value.slice(0, ITEMS_SHOWN).flatMap((item, at) => inner(form(`{0}[${at}]`, subject), () => item));
      return [...inner(member(subject, "length"), () => value.length), ...items];
    }
    return isObject(value) ? this.#object(subject, value, inner) : [];
  }

  #object(subject, value, inner) {
    const kind = kindOf(value, this.module, this.names);
    if (bodies.has(value)) {
      const [how, body] = bodies.get(value);
      const location = value.headers.get("location");
      return [
        ...inner(member(subject, "status"), () => value.status),
        ...(body === ""
          ? []
          : inner(form(`await {0}.${how}()`, subject), () => body).filter(([, asked]) => asked[1].startsWith("await"))),
        ...(location ? inner(form('{0}.headers.get("location")', subject), () => location) : []),
      ];
    }
    const isOurs = !kind.startsWith("builtins:");
    const isResult = subject[1] === "result" && Object.getPrototypeOf(value) !== null;
    const facts = isOurs || isResult ? [["isinstance", subject, ref(isOurs ? kind : "builtins:dict")]] : [];
    if (value[Symbol.iterator] && !value.next && !(value.length > MOST_PARTS)) {
      facts.push(...inner(form("[...{0}]", subject), () => [...value]));
    } else if (!isPlain(value) && !(value instanceof Error) && value.toString !== Object.prototype.toString) {
      facts.push(...inner(form("{0}.toString()", subject), () => value.toString()));
    }
    if (!isOurs && !isPlain(value) && kind.slice(9) in globalThis && !(value instanceof Error)) return facts;
    const getters = Object.entries(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(value) ?? {}));
    const names = [
      ...(value instanceof Error ? ["message"] : []),
      ...Object.keys(value),
      ...getters.filter(([, { get }]) => get).map(([name]) => name),
    ];
    const visible = names.filter((name) => !name.startsWith("_") && (isPlain(value) || !this.hidden.includes(name)));
    return [
      ...facts,
      ...visible.slice(0, MOST_FIELDS).flatMap((name) => inner(member(subject, name), () => value[name])),
    ];
  }

  #calls(subject, mock, depth = 0) {
    if (!isMock(mock)) {
      const members = depth < 2 && isPlain(mock) ? Object.entries(mock) : [];
      return members.flatMap(([name, each]) => this.#calls(member(subject, name), each, depth + 1));
    }
    const { calls } = mock.mock;
    const given = (call) =>
      call.map(
        (value) =>
          this.#describe(value) ?? this.#known(value) ?? this.#describe(value, true) ?? code("expect.anything()"),
      );
    if (!calls.length) return [["not_called", subject, NONE]];
    if (calls.length === 1) return [["called_with", subject, ["arguments", null, [NONE, ...given(calls[0])]]]];
    if (calls.length > ITEMS_SHOWN) return [["==", form("{0}.mock.calls.length", subject), literal(calls.length)]];
    return [["==", form("{0}.mock.calls", subject), list(calls.map((call) => list(given(call))))]];
  }

  /** A matcher for what no literal can spell: a function, or an instance of a class by its visible fields. */
  #loosely(value) {
    if (typeof value === "function") return code("expect.any(Function)");
    const keys = [...(value instanceof Error ? ["message"] : []), ...Object.keys(value)];
    const shown = keys.filter(
      (key) => !key.startsWith("_") && value[key] !== undefined && typeof value[key] !== "function",
    );
    if (!shown.length || shown.length > MOST_FIELDS || value[Symbol.iterator]) return code("expect.anything()");
    return form(CONTAINING, dict([...new Set(shown)].map((key) => [literal(key), this.#node(value[key])])));
  }

  #known(value) {
    if (!isObject(value) && typeof value !== "function") return undefined;
    const found = Object.entries(this.variables).find(([name, other]) => other === value && name !== "result");
    return found && local(found[0]);
  }

  /** An expression that `toEqual` finds equal to the value, if there is a short one. */
  #describe(value, isLoose = false) {
    [this.#left, this.#isLoose] = [MOST_PARTS, isLoose];
    try {
      return this.#node(value);
    } catch (error) {
      if (error !== INEXPRESSIBLE) throw error;
    }
  }

  #node(value) {
    if (--this.#left < 0 || typeof value === "symbol") throw INEXPRESSIBLE;
    if (typeof value === "function" && !this.#isLoose) throw INEXPRESSIBLE;
    if (typeof value === "function") return this.#loosely(value);
    if (typeof value === "string" && (value.length > LONGEST_TEXT || !isPortable(value))) throw INEXPRESSIBLE;
    if (typeof value === "number" && /\.\d{9}/.test(value) && Math.abs(value) > 1e-3 && Math.abs(value) < 1e9) {
      return form("expect.closeTo({0}, 5)", literal(Number(value.toFixed(6))));
    }
    if (!isObject(value)) return literal(value);
    const items = (each) => {
      if ((each.length ?? each.size) > MOST_PARTS) throw INEXPRESSIBLE;
      return list(Array.from(each, (item) => this.#node(item)));
    };
    const hasSymbols = Object.getOwnPropertySymbols(value).length > 0;
    if (hasSymbols && !this.#isLoose) throw INEXPRESSIBLE;
    if (hasSymbols) return this.#loosely(value);
    if (isPlain(value)) {
      const entries = Object.entries(value).filter(([, item]) => item !== undefined);
      return dict(entries.map(([key, item]) => [literal(key), this.#node(item)]));
    }
    const kind = Object.getPrototypeOf(value);
    if (kind === Array.prototype && value.length <= MOST_PARTS && Object.keys(value).length <= value.length)
      return items(value);
    if (kind === Set.prototype || kind === Map.prototype)
      return form(`new ${value.constructor.name}({0})`, items(value));
    if (kind === Date.prototype && !Number.isNaN(Number(value)))
      return form("new Date({0})", literal(value.toISOString()));
    if (kind === RegExp.prototype) return code(String(value));
    if (this.#isLoose) return this.#loosely(value);
    throw INEXPRESSIBLE;
  }
}

/** What two runs have in common: a field that differs, such as an id or a time, is matched by its type. */
function agreed(one, other, depth = 0) {
  if (matches(one, other)) return one;
  const [kind, label, parts] = one;
  if (depth && ANY_OF[kind] && ANY_OF[kind] === ANY_OF[other[0]]) return form(`expect.any(${ANY_OF[kind]})`);
  if (depth && label === "new Date({0})" && label === other[1]) return form("expect.any(Date)");
  const isWhole = ["dict", "pair", "list", "arguments"].includes(kind) || (label === CONTAINING && label === other[1]);
  if (!isWhole || kind !== other[0] || parts.length !== other[2].length) return undefined;
  if (kind === "pair" && !matches(parts[0], other[2][0])) return undefined;
  const merged = parts.map((part, at) => agreed(part, other[2][at], depth + 1));
  return merged.every(Boolean) ? [kind, label, merged] : undefined;
}

/** Whether the runner would accept the value `actual` where `expected` is asserted. */
function matches(expected, actual) {
  const [kind, label, parts] = expected;
  if (kind === "form" && label === "expect.anything()") return actual[0] !== "none" && actual[1] !== "builtins:null";
  if (label === CONTAINING && actual[1] === CONTAINING)
    return parts[0][2].every((part) => actual[2][0][2].some((each) => matches(part, each)));
  if (kind === "form" && label.startsWith("expect.any(") && label !== actual[1]) {
    return label === `expect.any(${actual[1] === "new Date({0})" ? "Date" : ANY_OF[actual[0]]})`;
  }
  if (kind !== actual[0] || label !== actual[1] || parts.length !== actual[2].length) return false;
  return parts.every(
    (part, at) => matches(part, actual[2][at]) || (kind === "dict" && actual[2].some((each) => matches(part, each))),
  );
}

module.exports = { Observer, agreed, isPortable, isStore, kindOf, machinePaths, matches, readBody };
