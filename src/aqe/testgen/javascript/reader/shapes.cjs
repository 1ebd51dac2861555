// Turns declared types, from TypeScript or JSDoc, into the engine's shapes.
const ts = require("typescript");
const { NULL, code, list, literal, ref } = require("../worker/nodes.cjs");
const { descendants, isDiscarded } = require("./project.cjs");
const { DATES, FAILURE, STOCK } = require("./stock.cjs");

const { TypeFlags: Is } = ts;
const [DEEPEST, MOST_FIELDS, SMALL_INTERFACE] = [5, 40, 6];
const ANY = { kind: "any", guessed: true };
const NUMBER = { kind: "union", parts: [{ kind: "int" }, { kind: "int" }, { kind: "float" }] };
const [TEXT, FLAG, NOTHING] = [{ kind: "str" }, { kind: "bool" }, { kind: "none" }];
const COLLABORATOR = /(Repo(sitory)?|Client|Service|Gateway|Store|Logger|Api|Provider|Connection|Pool)$/;
const VAGUE = Is.Any | Is.Unknown | Is.NonPrimitive | Is.Never;

const union = (parts) => (parts.length === 1 ? parts[0] : { kind: "union", parts });
const choice = (...choices) => ({ kind: "choice", choices });
const object = (name) => ({ kind: "object", name });

const DATE = object("builtins:Date");

const IS_ID = /(^id|_id|Id|ID)s?$/;
const IS_DATE = /(^date|Date|_date|[a-z]At|_at|[tT]imestamp)$/;

/** Ids come mostly from a pool of two, so that those which must match often do; and a date's text is a date. */
function fitted(shape, name) {
  if (shape.kind === "union" && shape !== NUMBER) return union(shape.parts.map((part) => fitted(part, name)));
  if (shape.kind === "list") return { ...shape, parts: shape.parts?.map((part) => fitted(part, name)) };
  const pool =
    shape === NUMBER
      ? IS_ID.test(name) && [1, 2]
      : shape === TEXT && (IS_ID.test(name) ? ["1", "2"] : IS_DATE.test(name) && DATES);
  return pool ? union([...Array(5).fill(choice(...pool.map(literal))), shape]) : shape;
}

/** What a value probably is, going by the name of its field or of the function that gives it. */
function byName(name) {
  if (/^(is|has|can|should|compare|exists)([A-Z_]|$)|^(enabled|active|ok|success|valid)$/.test(name)) return FLAG;
  if (/^(find|get|list|fetch)(Many|All)/.test(name)) return { kind: "list", parts: [byName("record")] };
  if (/^((find|create|update|upsert|save|insert)([A-Z]|$)|record$)/.test(name)) {
    return { kind: "dict", name: "closed", fields: { id: fitted(TEXT, "id") } };
  }
  if (IS_ID.test(name)) return fitted(name.endsWith("s") ? { kind: "list", parts: [TEXT] } : TEXT, name);
  if (IS_DATE.test(name)) return DATE;
  if (/(count|amount|total|price|quantity|size|limit|offset|shares|\bpage)$/i.test(name)) return NUMBER;
  return /(name|title|email|password|token|hash|url|slug|description|message|text|key)$/i.test(name) ? TEXT : ANY;
}

class Shapes {
  #open = [];
  #guessing = new Set();
  #failure;

  /** `catalogue` names classes and enums, and adds the targets that build objects. */
  constructor(project, catalogue) {
    this.project = project;
    this.checker = project.checker;
    this.catalogue = catalogue;
    this.mentioned = wordsIn([project.file]);
  }

  /** Has `work` make shapes for these declarations alone, leaving out the members that they never name. */
  within(declarations, work) {
    const outer = this.mentioned;
    this.mentioned = wordsIn(declarations);
    const result = work();
    this.mentioned = outer;
    return result;
  }

  /**
   * A stand-in with these methods, each `{ path, awaited, chains, result }`; a function's own path is empty.
   * Its name lists them for the printer.
   */
  mock(methods, data = {}) {
    const fields = { ...data };
    for (const { path, result } of methods) {
      const prefix = path ? `${path}.` : "";
      if (result) fields[`${prefix}return_value`] = { ...result, chance: 1 };
      if (result !== undefined) fields[`${prefix}side_effect`] = { ...this.failure, chance: 0.05 };
    }
    const spelt = ({ path, awaited, chains }) => `${awaited ? "async " : chains ? "this " : ""}${path}()`;
    return { kind: "mock", name: methods.map(spelt).join(), fields };
  }

  /** What a mock throws: an error, and whatever else the module's handlers look for. */
  get failure() {
    if (this.#failure) return this.#failure;
    const plain = (this.#failure = choice(FAILURE));
    const { file } = this.project;
    const caught = (node) =>
      node.variableDeclaration ??
      (node.expression?.name?.text === "catch" ? node.arguments?.[0]?.parameters?.[0] : undefined);
    const handled = descendants(file, caught).map(caught);
    const used = this.catalogue.usage.of(handled);
    const errors = (used.kind === "union" ? used.parts : [used]).filter(
      ({ kind, name }) => kind === "object" && !name.startsWith("builtins:"),
    );
    const { name, stack, ...fields } = this.catalogue.usage.fieldsOf(handled);
    if (Object.keys(fields).some((key) => key !== "message") || name) {
      const details = { kind: "dict", name: "closed", fields: { ...fields, ...(name && { name }) } };
      delete details.fields.message;
      errors.push(this.catalogue.builder("failure", 'Object.assign(new Error("failed"), {0})', details));
    }
    if (/instanceof Error\b/.test(file.text)) errors.push(choice(code('"failed"')));
    return (this.#failure = union([plain, ...errors]));
  }

  /** By its declared type; where that says too little, by what the code does with it at `uses`. */
  ofValue(type, uses, name, depth = 0) {
    const { usage } = this.catalogue;
    const [bare, declared] = [this.checker.getNonNullableType(type), this.of(type, depth)];
    const isTable = (part) =>
      part.flags & Is.Object && part.getStringIndexType() && !this.checker.isArrayLikeType(part);
    const table = (bare.types ?? [bare]).find(isTable);
    if (!(this.isVague(type) || table) || this.#guessing.has(name)) {
      const { formats, isTested } = usage.hintsOf(uses);
      // Without strict null checks, only the code shows that an object may be missing.
      const isMissed = isTested && type === bare && type.flags & Is.Object;
      if (isMissed) return union([declared, declared, declared, choice(NULL)]);
      const usual = [fitted(declared, name), ...(bare.flags & Is.String ? formats : [])];
      return union(
        bare.flags & Is.String && isTested ? [...usual, ...usual, ...usual, ...usual, choice(literal(""))] : usual,
      );
    }
    this.#guessing.add(name);
    const used = this.isVague(type)
      ? usage.of(uses, Math.min(depth, 1), { name, bare: bare.flags & Is.Object ? ANY : undefined })
      : ANY;
    const read = used === ANY && table ? usage.fieldsOf(uses) : {};
    this.#guessing.delete(name);
    if (used !== ANY || !table) return used === ANY ? declared : used;
    // The keys that the code asks a table for, as in `request.headers.authorization`.
    const values = table.getStringIndexType();
    const field = ([key, shape]) => [
      key,
      { ...(this.isVague(values) ? shape : withoutUndefined(fitted(this.of(values, depth + 1), key))), chance: 0.7 },
    ];
    const fields = Object.fromEntries(Object.entries(read).map(field));
    const widened = (shape) => (shape.kind === "dict" ? { ...shape, fields: { ...fields, ...shape.fields } } : shape);
    return declared.kind === "union" ? union(declared.parts.map(widened)) : widened(declared);
  }

  /** The shape of a type that a value is passed as, unless it is a library's, which may be vast. */
  ofWanted(type) {
    const parts = type.types ?? [type];
    if (parts.some(({ symbol }) => symbol?.name === "Date")) return DATE;
    const isForeign = (part) =>
      !this.checker.isArrayType(part) && (isLibrarys(part) || part.getCallSignatures().length);
    return parts.some(isForeign) || this.#open.length > 2 ? undefined : this.of(type, 2);
  }

  /** Whether the type says too little, so that the code's use of the value is the better guide. */
  isVague(declared) {
    const type = this.checker.getNonNullableType(this.checker.getBaseConstraintOfType(declared) ?? declared);
    if (type.flags & Is.Instantiable || type.types?.some(({ flags }) => flags & Is.Instantiable)) return true;
    const inner = this.checker.isArrayType(type) ? type.getNumberIndexType() : type.getStringIndexType();
    if (inner?.flags & (Is.Any | Is.Unknown) && (this.checker.isArrayType(type) || !type.getProperties().length))
      return true;
    const isBare = type.flags & Is.Object && !type.getProperties().length && !type.getCallSignatures().length;
    return Boolean(type.flags & (VAGUE | Is.TypeParameter) || (isBare && !type.getStringIndexType()));
  }

  of(declared, depth = 0) {
    const type = declared.flags & Is.Instantiable ? this.checker.getBaseConstraintOfType(declared) : declared;
    if (!type || type.flags & (Is.Any | Is.Unknown | Is.Never)) return ANY;
    if (type.flags & Is.Boolean) return FLAG;
    if (type.isUnion()) return this.#union(type, depth);
    const value = this.#constant(type);
    if (value) return choice(value);
    if (type.flags & (Is.Undefined | Is.Void)) return NOTHING;
    if (type.flags & Is.StringLike) return TEXT;
    if (type.flags & Is.NumberLike) return NUMBER;
    if (type.flags & Is.BigIntLike) return object("builtins:bigint");
    if (type.flags & Is.ESSymbolLike) return object("builtins:symbol");
    const branded = type.isIntersection() && type.types.find((part) => part.flags & (Is.StringLike | Is.NumberLike));
    if (branded) return this.of(branded, depth);
    // A tree gets two levels. Entities that refer to each other are not gone round again.
    const isTree = !type.isClass() || this.#open.findLast((open) => open.isClass()) === type;
    if (depth > DEEPEST || this.#open.filter((open) => open === type).length > Number(isTree))
      return { kind: "dict", name: "closed" };
    this.#open.push(type);
    const shape = this.#builtIn(type, depth + 1) ?? this.#structure(type, depth + 1);
    this.#open.pop();
    return shape;
  }

  /** What a mocked function answers. `result` is null where it returns nothing. */
  answer(signature, depth = 1, member = undefined) {
    const returned = signature.getReturnType();
    const type = this.checker.getAwaitedType(returned) ?? returned;
    const name = member?.name ?? "";
    const calls = (member ? this.#readsOf(member) : []).map(({ parent }) => parent).filter(ts.isCallExpression);
    const isIgnored = type.flags & Is.Void || (calls.length && calls.every(isDiscarded));
    const isPromise = (returned.types ?? [returned]).some((part) => part.getProperty("then"));
    const awaited = isPromise || calls.some((call) => this.catalogue.usage.isAwaited(call));
    return { awaited, result: this.reply(calls, () => (isIgnored ? null : this.ofValue(type, calls, name, depth))) };
  }

  /** How a mock responds to these calls: by calling the function that it is given, or else with `answerOf()`. */
  reply(calls, answerOf) {
    const callbackIn = (node) => this.checker.getTypeAtLocation(node).getCallSignatures()[0]?.declaration;
    const isOurs = (node) => callbackIn(node)?.body && callbackIn(node).getSourceFile() === this.project.file;
    const call = calls.find((each) => each.arguments?.some(isOurs));
    if (!call || this.#guessing.has(call)) return this.#inTurn(answerOf(), calls);
    this.#guessing.add(call);
    const at = call.arguments.findIndex(isOurs);
    const parts = callbackIn(call.arguments[at]).parameters.map((node) =>
      /^(e|err|error)$/.test(node.name.text)
        ? choice(NULL, NULL, FAILURE)
        : this.ofValue(this.checker.getTypeAtLocation(node), [node], node.name.text ?? "", 1),
    );
    this.#guessing.delete(call);
    const skipped = call.arguments
      .slice(0, at)
      .map((_, index) => `_${"abcdefghij"[index]}, `)
      .join("");
    const template = `(${skipped}callback) => callback(${parts.map((_, index) => `{${index}}`).join(", ")})`;
    const callingBack = this.catalogue.builder(`calling back ${this.catalogue.targets.size}`, template, ...parts);
    const others = calls.filter((each) => !each.arguments?.some(isOurs));
    return others.length ? union([callingBack, answerOf() ?? NOTHING]) : callingBack;
  }

  /** Where one function makes several of these calls, they may also get different answers. */
  #inTurn(answer, calls) {
    const owners = calls.map((call) => ts.findAncestor(call, ts.isFunctionLike));
    const callees = calls.map((call) => (call.expression ?? call.tag).getText());
    const repeats = (_, at) =>
      owners.some((owner, other) => other < at && owner === owners[at] && callees[other] === callees[at]);
    if (!answer || !calls.some(repeats)) return answer;
    const answers = { kind: "fixed", parts: [answer, answer] };
    return union([answer, this.catalogue.builder(`in turn ${this.catalogue.targets.size}`, "{0}", answers)]);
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
      const double = this.mock([{ path: "", ...answer, result: answer.result ?? undefined }]);
      return answer.result === ANY && !answer.awaited ? union([plain, double]) : double;
    }
    const members = type.getProperties().filter(isPublic);
    const methods = members.flatMap((each) =>
      this.#methods(type, each, each.name, members.length <= SMALL_INTERFACE && !type.isClass(), depth),
    );
    const isAsync = (each) =>
      each.flags & ts.SymbolFlags.Method &&
      this.checker.getTypeOfSymbol(each).getCallSignatures()[0]?.getReturnType().symbol?.name === "Promise";
    const isCollaborator =
      methods.some(({ awaited }) => awaited) ||
      COLLABORATOR.test(type.symbol?.name ?? "") ||
      (!isLibrarys(type) && members.every(isAsync) && members.length > 0);
    const isOwn = type.symbol?.valueDeclaration?.getSourceFile() === this.project.file;
    const hasMethods = members.some((each) => each.flags & ts.SymbolFlags.Method && !isOptional(each));
    const isClass = type.symbol?.flags & ts.SymbolFlags.Class;
    // A DTO or an entity has its fields set from outside, so a new one would be empty.
    const isBlank = ({ valueDeclaration: field }) => field && ts.isPropertyDeclaration(field) && !field.initializer;
    const isRecord =
      isClass &&
      members.some(isBlank) &&
      !this.checker.getTypeOfSymbol(type.symbol).getConstructSignatures()[0]?.minArgumentCount;
    const made = (isOwn || !(isCollaborator || isRecord)) && this.catalogue.instanceKind(type);
    if (made && (isOwn || this.catalogue.canBuild(made))) return object(made);
    if (methods.length && (hasMethods || isClass || (isCollaborator && members.length > SMALL_INTERFACE))) {
      const isData = ({ name }) => this.mentioned.has(name) && !methods.some(({ path }) => path.split(".")[0] === name);
      return this.mock(methods, this.#fields(members.filter(isData), depth));
    }
    const isRead = (each) =>
      this.mentioned.has(each.name) || (isClass && !isCollaborator && members.length <= SMALL_INTERFACE && !hasMethods);
    const values = type.getStringIndexType() ?? type.getNumberIndexType();
    const fields = this.#fields(isClass || isLibrarys(type) || hasMethods ? members.filter(isRead) : members, depth);
    if (!values && members.length) return { kind: "dict", name: "closed", fields };
    return { kind: "dict", fields, parts: [{ kind: "str" }, values ? this.of(values, depth) : ANY] };
  }

  /** The member as a method, or the methods one level inside it, as in `db.user.find`. */
  #methods(owner, member, path, evenUnused, depth) {
    const used = this.mentioned.has(member.name);
    if (!used && (!evenUnused || isOptional(member))) return [];
    const type = this.checker.getNonNullableType(this.checker.getTypeOfSymbol(member));
    const [signature] = type.getCallSignatures();
    const isAccessed = used && this.catalogue.usage.readsOf(member.name).length;
    if (signature && !isAccessed && isLibrarys(owner)) return [];
    const chains = signature && owner.symbol && signature.getReturnType().symbol === owner.symbol;
    if (signature) return [used && !chains ? { path, ...this.answer(signature, depth, member) } : { path, chains }];
    const isCalled = ({ name }) => this.project.file.text.includes(`.${path}.${name}(`);
    const file = type.symbol?.declarations?.[0]?.getSourceFile();
    if (path.includes(".") || !file || this.project.program.isSourceFileDefaultLibrary(file)) return [];
    return type
      .getProperties()
      .filter(isCalled)
      .flatMap((each) => this.#methods(type, each, `${path}.${each.name}`, false, depth));
  }

  /** Not those of another type's member with the same name, such as `Array.from` for a field `from`. */
  #readsOf({ name, valueDeclaration }) {
    const isSame = (read) =>
      [undefined, valueDeclaration].includes(this.checker.getSymbolAtLocation(read)?.valueDeclaration);
    return this.catalogue.usage.readsOf(name).filter(isSame);
  }

  /** For a field that the type requires and the code never reads. */
  #emptiest(type) {
    if (type.types?.some(({ flags }) => flags & Is.Null)) return choice(NULL);
    return this.checker.isArrayType(type) ? choice(list([])) : undefined;
  }

  #fields(members, depth) {
    const isWanted = (each) => this.mentioned.has(each.name) || (members.length <= MOST_FIELDS && !isOptional(each));
    const wanted = members.length <= SMALL_INTERFACE ? members : members.filter(isWanted);
    const field = (each) => {
      const type = this.checker.getTypeOfSymbol(each);
      const isFiller = members.length > SMALL_INTERFACE && !this.mentioned.has(each.name);
      const shape = (isFiller && this.#emptiest(type)) || this.ofValue(type, this.#readsOf(each), each.name, depth);
      if (!isOptional(each)) return { ...shape, chance: 1 };
      const given = withoutUndefined(shape);
      return { ...given, chance: given.kind === "mock" ? 0.8 : 0.55 };
    };
    return Object.fromEntries(wanted.map((each) => [each.name, field(each)]));
  }
}

function withoutUndefined(shape) {
  return shape.kind === "union" ? union(shape.parts.filter(({ kind }) => kind !== "none")) : shape;
}

const wordsIn = (nodes) =>
  new Set(
    nodes
      .flatMap((root) => descendants(root, (node) => ts.isMemberName(node) || ts.isStringLiteralLike(node)))
      .map(({ text }) => text),
  );
const isLibrarys = (type) =>
  /\/node_modules\//.test(type.symbol?.declarations?.[0]?.getSourceFile().fileName) &&
  !(ts.getObjectFlags(type) & ts.ObjectFlags.Mapped);
const isOptional = (symbol) => Boolean(symbol.flags & ts.SymbolFlags.Optional);

function isPublic({ name, valueDeclaration }) {
  const flags = valueDeclaration ? ts.getCombinedModifierFlags(valueDeclaration) : 0;
  return !name.startsWith("#") && !name.startsWith("__") && !(flags & ts.ModifierFlags.NonPublicAccessibilityModifier);
}

module.exports = {
  ANY,
  DATE,
  FLAG,
  NOTHING,
  NUMBER,
  Shapes,
  TEXT,
  byName,
  choice,
  fitted,
  isPublic,
  object,
  union,
  withoutUndefined,
};
