// Turns declared types, from TypeScript or JSDoc, into the engine's shapes.
const ts = require("typescript");
const { NULL, literal, ref } = require("../worker/nodes.cjs");
const { FAILURE, STOCK } = require("./stock.cjs");

const { TypeFlags: Is } = ts;
const [DEEPEST, MOST_FIELDS, SMALL_INTERFACE] = [5, 40, 6];
const ANY = { kind: "any", guessed: true };
const NUMBER = { kind: "union", parts: [{ kind: "int" }, { kind: "int" }, { kind: "float" }] };
const COLLABORATOR = /(Repo(sitory)?|Client|Service|Gateway|Store|Logger|Api|Provider|Connection|Pool)$/;
const VAGUE = Is.Any | Is.Unknown | Is.NonPrimitive | Is.Never;

const union = (parts) => (parts.length === 1 ? parts[0] : { kind: "union", parts });
const choice = (...choices) => ({ kind: "choice", choices });
const object = (name) => ({ kind: "object", name });

/**
 * A stand-in with these methods, each `{ path, awaited, result }`; a function's own path is empty.
 * Its name lists them for the printer.
 */
function mock(methods, data = {}) {
  const fields = { ...data };
  for (const { path, result } of methods) {
    const prefix = path ? `${path}.` : "";
    if (result) fields[`${prefix}return_value`] = { ...result, chance: 1 };
    if (result !== undefined) fields[`${prefix}side_effect`] = { ...choice(FAILURE), chance: 0.06 };
  }
  return {
    kind: "mock",
    name: methods.map(({ path, awaited }) => `${awaited ? "async " : ""}${path}()`).join(),
    fields,
  };
}

class Shapes {
  #open = [];

  /** `catalogue` names classes and enums, and adds the targets that build objects. */
  constructor(project, catalogue) {
    this.project = project;
    this.checker = project.checker;
    this.catalogue = catalogue;
    this.mentioned = new Set(project.file.text.match(/[\w$]+/g));
  }

  /** Whether the type says too little, so that the code's use of the value is the better guide. */
  isVague(declared) {
    const type = this.checker.getNonNullableType(this.checker.getBaseConstraintOfType(declared) ?? declared);
    const isBare = type.flags & Is.Object && !type.getProperties().length && !type.getCallSignatures().length;
    return Boolean(type.flags & (VAGUE | Is.TypeParameter) || (isBare && !type.getStringIndexType()));
  }

  of(declared, depth = 0) {
    const type = declared.flags & Is.Instantiable ? this.checker.getBaseConstraintOfType(declared) : declared;
    if (!type || type.flags & (Is.Any | Is.Unknown | Is.Never)) return ANY;
    if (type.flags & Is.Boolean) return { kind: "bool" };
    if (type.isUnion()) return this.#union(type, depth);
    const value = this.#constant(type);
    if (value) return choice(value);
    if (type.flags & (Is.Undefined | Is.Void)) return { kind: "none" };
    if (type.flags & Is.StringLike) return { kind: "str" };
    if (type.flags & Is.NumberLike) return NUMBER;
    if (type.flags & Is.BigIntLike) return object("builtins:bigint");
    if (type.flags & Is.ESSymbolLike) return object("builtins:symbol");
    const branded = type.isIntersection() && type.types.find((part) => part.flags & (Is.StringLike | Is.NumberLike));
    if (branded) return this.of(branded, depth);
    if (depth > DEEPEST || this.#open.filter((open) => open === type).length > 1)
      return { kind: "dict", name: "closed" };
    this.#open.push(type);
    const shape = this.#builtIn(type, depth + 1) ?? this.#structure(type, depth + 1);
    this.#open.pop();
    return shape;
  }

  /** What a mocked function answers. `result` is null where it returns nothing. */
  answer(signature, depth = 1) {
    const returned = signature.getReturnType();
    const type = this.checker.getAwaitedType(returned) ?? returned;
    return { awaited: type !== returned, result: type.flags & Is.Void ? null : this.of(type, depth) };
  }

  #constant(type) {
    const owner = type.flags & Is.EnumLiteral && type.symbol.valueDeclaration?.parent;
    const name = owner?.name && this.catalogue.refer(this.checker.getSymbolAtLocation(owner.name));
    if (name) return ref(`${name}.${type.symbol.name}`);
    if (type.flags & Is.Null) return NULL;
    if (type.flags & Is.BooleanLiteral) return literal(type.intrinsicName === "true");
    return type.flags & (Is.StringLiteral | Is.NumberLiteral) ? literal(type.value) : undefined;
  }

  #union(type, depth) {
    const constants = type.types.map((part) => part.flags & Is.Null || this.#constant(part));
    const others = type.types.filter((_, at) => !Array.isArray(constants[at])).slice(0, 12);
    const choices = constants.filter(Array.isArray);
    return union([...(choices.length ? [choice(...choices)] : []), ...others.map((part) => this.of(part, depth))]);
  }

  #builtIn(type, depth) {
    const name = type.symbol?.name;
    const inner = () => (type.target ? this.checker.getTypeArguments(type) : []).map((each) => this.of(each, depth));
    if (this.checker.isTupleType(type)) return { kind: "fixed", parts: inner() };
    const file = type.symbol?.declarations?.[0]?.getSourceFile();
    if (!file || !(this.project.program.isSourceFileDefaultLibrary(file) || name === "Buffer")) return undefined;
    if (/^((Readonly)?Array|ArrayLike|Iterable)$/.test(name)) return { kind: "list", parts: inner().slice(0, 1) };
    if (/^(Readonly)?Set$/.test(name)) return { kind: "set", parts: inner().slice(0, 1) };
    const label = this.checker.typeToString(type);
    if (/^(Readonly)?Map$/.test(name)) {
      return this.catalogue.builder(label, "new Map({0})", {
        kind: "list",
        parts: [{ kind: "fixed", parts: inner() }],
      });
    }
    if (/^Promise(Like)?$/.test(name)) return this.catalogue.builder(label, "Promise.resolve({0})", inner()[0] ?? ANY);
    if (name === "Function") return { kind: "callable", name: "1" };
    if (name === "Object") return ANY;
    return `builtins:${name}` in STOCK ? object(`builtins:${name}`) : undefined;
  }

  #structure(type, depth) {
    const [signature] = type.getCallSignatures();
    if (signature) {
      const answer = this.answer(signature, depth);
      const plain = { kind: "callable", name: String(Math.min(signature.parameters.length, 2)) };
      const double = mock([{ path: "", ...answer, result: answer.result ?? undefined }]);
      return answer.result === ANY && !answer.awaited ? union([plain, double]) : double;
    }
    const members = type.getProperties().filter(isPublic);
    const methods = members.flatMap((each) =>
      this.#methods(each, each.name, members.length <= SMALL_INTERFACE && !type.isClass(), depth),
    );
    const isCollaborator = methods.some(({ awaited }) => awaited) || COLLABORATOR.test(type.symbol?.name ?? "");
    const isOwn = type.symbol?.valueDeclaration?.getSourceFile() === this.project.file;
    const made = (isOwn || !isCollaborator) && this.catalogue.instanceKind(type);
    if (made && (isOwn || this.catalogue.canBuild(made))) return object(made);
    const hasMethods = members.some((each) => each.flags & ts.SymbolFlags.Method && !isOptional(each));
    const isClass = type.symbol?.flags & ts.SymbolFlags.Class;
    if (methods.length && (hasMethods || isClass || (isCollaborator && members.length > SMALL_INTERFACE))) {
      const isData = ({ name }) => this.mentioned.has(name) && !methods.some(({ path }) => path.split(".")[0] === name);
      return mock(methods, this.#fields(members.filter(isData), depth));
    }
    const values = type.getStringIndexType() ?? type.getNumberIndexType();
    const fields = this.#fields(isClass ? members.filter(({ name }) => this.mentioned.has(name)) : members, depth);
    if (!values && members.length) return { kind: "dict", name: "closed", fields };
    return { kind: "dict", fields, parts: [{ kind: "str" }, values ? this.of(values, depth) : ANY] };
  }

  /** The member as a method, or the methods one level inside it, as in `db.user.find`. */
  #methods(member, path, evenUnused, depth) {
    const used = this.mentioned.has(member.name);
    if (!used && (!evenUnused || isOptional(member))) return [];
    const type = this.checker.getNonNullableType(this.checker.getTypeOfSymbol(member));
    const [signature] = type.getCallSignatures();
    if (signature) return [used ? { path, ...this.answer(signature, depth) } : { path }];
    const isCalled = ({ name }) => this.project.file.text.includes(`.${path}.${name}(`);
    const file = type.symbol?.declarations?.[0]?.getSourceFile();
    if (path.includes(".") || !file || this.project.program.isSourceFileDefaultLibrary(file)) return [];
    return type
      .getProperties()
      .filter(isCalled)
      .flatMap((each) => this.#methods(each, `${path}.${each.name}`, false, depth));
  }

  #fields(members, depth) {
    const isWanted = (each) => this.mentioned.has(each.name) || (members.length <= MOST_FIELDS && !isOptional(each));
    const wanted = members.length <= SMALL_INTERFACE ? members : members.filter(isWanted);
    const field = (each) => {
      const type = this.checker.getTypeOfSymbol(each);
      const shape = this.of(type, depth);
      if (!isOptional(each)) return { ...shape, chance: 1 };
      const given = withoutUndefined(shape);
      return { ...given, chance: given.kind === "mock" ? 0.8 : 0.45 };
    };
    return Object.fromEntries(wanted.map((each) => [each.name, field(each)]));
  }
}

function withoutUndefined(shape) {
  return shape.kind === "union" ? union(shape.parts.filter(({ kind }) => kind !== "none")) : shape;
}

const isOptional = (symbol) => Boolean(symbol.flags & ts.SymbolFlags.Optional);

function isPublic({ name, valueDeclaration }) {
  const flags = valueDeclaration ? ts.getCombinedModifierFlags(valueDeclaration) : 0;
  return !name.startsWith("#") && !name.startsWith("__") && !(flags & ts.ModifierFlags.NonPublicAccessibilityModifier);
}

module.exports = { ANY, NUMBER, Shapes, choice, isPublic, mock, object, union, withoutUndefined };
