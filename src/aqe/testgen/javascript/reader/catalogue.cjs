// Finds what a test can call, and the names under which it imports things.
const path = require("node:path");
const ts = require("typescript");
const { isName, literal } = require("../worker/nodes.cjs");
const { portablePattern } = require("../worker/operators.cjs");
const { constant } = require("./instrument.cjs");
const { doesIo } = require("./doubles.cjs");
const { descendants } = require("./project.cjs");
const { ANY, Shapes, choice, isPublic, object, withoutUndefined } = require("./shapes.cjs");
const { actionsOf } = require("./stores.cjs");
const { Usage } = require("./usage.cjs");

const [MOST_LITERALS, MOST_QUOTED, MOST_REACHED, WHOLE] = [150, 20, 60, "="];
const WAITS = [1, 10, 1000, 60_000, 86_400_000];
const TAKEN = ["describe", "it", "expect", "jest", "vi", "result", "beforeEach", "afterEach", "collect"];

class Catalogue {
  targets = new Map();
  /** By local name: the file or package, and the export, which is `=` for all of `module.exports`. */
  imports = {};
  /** Members that a test may not read. */
  hidden = new Set();
  /** The declarations that each target's code can reach. */
  reach = new Map();
  lineage = {};
  #kinds = new Map();
  #constructors = new Map();

  constructor(project, entries) {
    Object.assign(this, { project, entries, checker: project.checker, file: project.file });
    this.module = stem(this.file.fileName);
    this.shapes = new Shapes(project, this);
    this.usage = new Usage(project, this);
    for (const { name, type, symbol } of this.#exportsOf(this.file)) {
      if (!name.startsWith("_")) this.#value(this.#imported(this.file, name, type.symbol), type, 0, symbol);
    }
    for (const { expression } of descendants(this.file, ts.isThrowStatement)) {
      this.refer(this.checker.getTypeAtLocation(expression).symbol); // so that tests can name the error's class
    }
    for (const node of descendants(this.file, (each) => ts.isPropertyDeclaration(each) || ts.isParameter(each))) {
      if (ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier) {
        this.hidden.add(node.name.getText());
      }
    }
  }

  #exportsOf(file) {
    const { checker } = this;
    if (!file.symbol) return [];
    const typeOf = (symbol) => checker.getTypeOfSymbol(symbol);
    const whole = typeOf(checker.resolveExternalModuleSymbol(file.symbol));
    const isOneValue = whole.getCallSignatures().length || whole.getConstructSignatures().length || whole.isClass();
    if (isOneValue) return [{ name: WHOLE, type: whole }];
    return whole.getProperties().map((symbol) => ({ name: symbol.name, type: typeOf(symbol), symbol }));
  }

  #imported(file, name, symbol) {
    const declared = symbol?.valueDeclaration && ts.getNameOfDeclaration(symbol.valueDeclaration)?.getText();
    const fallback = stem(file.fileName).replace(/\W+(\w?)/g, (_, letter) => letter.toUpperCase());
    const own = name === WHOLE || name === "default" ? [declared, fallback] : [name];
    return this.importAs(own.find((each) => each && isVariable(each)) ?? "subjectExport", file.fileName, name);
  }

  importAs(wanted, from, name) {
    const known = Object.entries(this.imports).find(([, each]) => each.from === from && each.name === name);
    let local = known?.[0] ?? wanted;
    while (!known && (Object.hasOwn(this.imports, local) || TAKEN.includes(local))) local += "_";
    this.imports[local] = { from, name };
    return local;
  }

  /** The engine's name for a class or an enum that the project exports, else nothing. */
  refer(symbol) {
    const file = symbol?.valueDeclaration?.getSourceFile();
    if (!file || file.isDeclarationFile || file.fileName.includes("/node_modules/")) return undefined;
    if (!this.project.canLoad(file.fileName)) return undefined;
    const found = this.#exportsOf(file).find(({ type }) => type.symbol?.valueDeclaration === symbol.valueDeclaration);
    return found && `${this.module}:${this.#imported(file, found.name, symbol)}`;
  }

  /** The kind of a class's instances, if a test can make one. */
  instanceKind(type) {
    const declaration = type.symbol?.valueDeclaration;
    const isClass = type.symbol?.flags & ts.SymbolFlags.Class;
    if (!isClass || this.#kinds.has(declaration)) return this.#kinds.get(declaration);
    const name = this.refer(type.symbol);
    if (name) this.#class(name.split(":")[1], this.checker.getTypeOfSymbol(type.symbol));
    return name;
  }

  canBuild(kind) {
    const makers = [...this.targets.values()].filter((target) => target.ref || target.template);
    return makers.some((target) => this.lineage[target.makes || target.may_make]?.includes(kind));
  }

  /** The shape of a built-in value that `template` makes from values of `shapes`. */
  builder(label, template, ...shapes) {
    const key = `builtins:${label}`;
    const parameters = shapes.map((shape, at) => ({
      name: `entries${at || ""}`,
      passing: "position",
      required: true,
      shape,
    }));
    this.targets.set(key, { key, name: label, own: false, parameters, template, makes: key });
    return object(key);
  }

  /** Lets time pass between the calls on each kind of object. */
  addWaiting(api) {
    for (const { name, makes } of [...this.targets.values()].filter((target) => target.own && target.makes)) {
      const key = `${makes}#waiting`;
      const parameters = [
        { name: "self", passing: "receiver", required: true, shape: object(makes) },
        { name: "milliseconds", passing: "position", required: true, shape: choice(...WAITS.map(literal)) },
      ];
      const template = `${api}.advanceTimersByTime({1})`;
      this.targets.set(key, { key, name: `${name}.waiting`, own: false, parameters, template, statement: true });
    }
  }

  #value(name, type, depth, symbol) {
    if (type.getConstructSignatures().length && type.symbol?.flags & ts.SymbolFlags.Class)
      return this.#class(name, type);
    const signature = this.#wrapped(symbol, type) ?? this.#signature(type);
    if (signature) this.#function(name, signature, { ref: `${this.module}:${name}` });
    const actions = actionsOf(this, name, type, this.#origin(symbol));
    for (const action of actions) this.#described(action);
    if (actions.length) return;
    if (type.getProperty("safeParse")) return this.#schema(name, type, this.#origin(symbol));
    if (depth > 0 || !(type.flags & ts.TypeFlags.Object) || this.checker.isArrayLikeType(type)) return;
    for (const member of type.getProperties().filter(isCallableByName)) {
      this.#value(`${name}.${member.name}`, this.checker.getTypeOfSymbol(member), depth + 1, member);
    }
  }

  /** How a function of this module is called; for overloads, by their implementation. */
  #signature(type) {
    const [first] = type.getCallSignatures();
    const declaration = type.symbol?.declarations?.find((each) => each.body) ?? first?.declaration;
    if (!first || declaration?.getSourceFile() !== this.file) return undefined;
    return type.getCallSignatures().length > 1 ? this.checker.getSignatureFromDeclaration(declaration) : first;
  }

  /** The expression that an export was made by. */
  #origin(symbol) {
    const declaration =
      symbol &&
      (symbol.declarations?.find(ts.isExportAssignment) ?? ts.skipAlias(symbol, this.checker).valueDeclaration);
    if (declaration?.getSourceFile() !== this.file) return undefined;
    if (ts.isShorthandPropertyAssignment(declaration))
      return this.#origin(this.checker.getShorthandAssignmentValueSymbol(declaration));
    if (ts.isBindingElement(declaration)) return undefined;
    const value = declaration.initializer ?? declaration.parent.right ?? declaration.right ?? declaration.expression;
    return value && ts.isIdentifier(value) ? this.#origin(this.checker.getSymbolAtLocation(value)) : value;
  }

  /** For `catchAsync(async (req, res) => ...)` or `memoize(f)`: the wrapper is called as the function inside is. */
  #wrapped(symbol, type) {
    const [origin, [outer]] = [this.#origin(symbol), type.getCallSignatures()];
    if (!origin || !ts.isCallExpression(origin) || ["getState", "typePrefix"].some((name) => type.getProperty(name)))
      return undefined;
    if (!outer && !(type.flags & ts.TypeFlags.Any && origin.arguments.some((each) => each.body))) return undefined;
    const given = origin.arguments.flatMap((each) => each.elements ?? [each]);
    const inside = given.map((each) => this.#signature(this.checker.getTypeAtLocation(each))).filter(Boolean);
    // A selector is called as its inputs are.
    const inner = type.getProperty("resultFunc") ? inside[0] : inside.at(-1);
    const further = outer?.parameters
      .slice(inner?.parameters.length)
      .filter((each) => !each.valueDeclaration?.dotDotDotToken);
    return inner && Object.assign(Object.create(inner), { parameters: [...inner.parameters, ...(further ?? [])] });
  }

  /** A zod schema is tested by parsing. */
  #schema(name, type, origin) {
    const input = type.getProperty("_input");
    if (!input || !origin) return;
    const parameters = [["input", this.checker.getTypeOfSymbol(input), []]];
    this.#described({ name, code: origin, template: `${name}.safeParse({0})`, parameters });
  }

  /** A target that a library calls the module's `code` for. Each parameter is a name, a type and its uses. */
  #described({ name, code, parameters, ...spelling }) {
    const [key, reach] = [`${this.module}:${name}`, this.#reachable(code)];
    const parameter = ([name, type, uses]) => ({
      name,
      passing: "position",
      required: true,
      shape: this.shapes.ofValue(type, uses, name),
    });
    const given = this.shapes.within(reach, () => parameters.map(parameter));
    const entry = this.entries.get(code) ?? -1;
    this.targets.set(key, {
      key,
      name,
      own: true,
      entry,
      parameters: given,
      ...spelling,
      ...literalsIn([...reach, this.file]),
    });
    this.reach.set(key, reach);
  }

  #function(name, signature, spelling, receiver) {
    const returned = this.checker.getAwaitedType(signature.getReturnType()) ?? signature.getReturnType();
    const made = this.#closure(signature.declaration, name) ?? (receiver ? undefined : this.#product(returned, name));
    const mayMake = this.instanceKind(this.checker.getNonNullableType(returned));
    this.#add(name, signature, { ...spelling, makes: made ?? "", may_make: mayMake ?? "" }, receiver);
  }

  /** The function that a function returns, such as a middleware. */
  #closure(declaration, factory) {
    const isOwn = (node) => ts.isReturnStatement(node) && ts.findAncestor(node, ts.isFunctionLike) === declaration;
    const results = declaration?.body
      ? [declaration.body, ...descendants(declaration, isOwn).map((node) => node.expression)]
      : [];
    const inner = results
      .filter((node) => node && !ts.isBlock(node))
      .map((node) => this.#signature(this.checker.getTypeAtLocation(node)))
      .find(
        (each) => each?.declaration.body && ts.findAncestor(each.declaration.parent, (outer) => outer === declaration),
      );
    if (!inner) return undefined;
    const kind = `${this.module}.${factory}:handler`;
    this.#add(factory, inner, { key: `${kind}#call` }, kind);
    return kind;
  }

  /** A factory's result: a plain object whose methods are closures of this module. */
  #product(type, factory) {
    const isMethod = (each) => this.checker.getTypeOfSymbol(each).getCallSignatures().length > 0;
    const methods = type.flags & ts.TypeFlags.Object ? type.getProperties().filter(isCallableByName) : [];
    const home = type.symbol?.declarations?.[0]?.getSourceFile();
    if (!home || home.isDeclarationFile || type.symbol.flags & ts.SymbolFlags.Class) return undefined;
    if (!methods.some(isMethod)) return undefined;
    const declared = (type.aliasSymbol ?? type.symbol).name;
    const name = declared.startsWith("__") ? factory.replace(/^(create|make|build)(?=[A-Z])/, "") : declared;
    const kind = `${this.module}:${name}`;
    for (const method of methods.filter(isMethod)) {
      const [signature] = this.checker.getTypeOfSymbol(method).getCallSignatures();
      this.#add(`${name}.${method.name}`, signature, { method: method.name, key: `${kind}#${method.name}` }, kind);
    }
    return kind;
  }

  #class(name, type) {
    const declaration = type.symbol.valueDeclaration;
    if (this.#kinds.has(declaration)) return;
    const kind = `${this.module}:${name}`;
    this.#kinds.set(declaration, kind);
    const own = declaration.getSourceFile() === this.file;
    const signature = type.getConstructSignatures().at(-1);
    if (!signature) return;
    const instance = signature.getReturnType();
    const bases = ((instance.target ?? instance).getBaseTypes() ?? []).map((base) => this.instanceKind(base));
    this.lineage[kind] = [kind, ...bases.flatMap((base) => this.lineage[base] ?? [])];
    const flags = [declaration, signature.declaration].map((each) => (each ? ts.getCombinedModifierFlags(each) : 0));
    if (!(flags[0] & ts.ModifierFlags.Abstract) && !(flags[1] & ts.ModifierFlags.NonPublicAccessibilityModifier)) {
      this.#add(name, signature, { ref: kind, method: "new", makes: kind, own });
      if (signature.declaration) this.#constructors.set(kind, { signature, declaration });
    }
    for (const member of type.getProperties().filter(isCallableByName)) {
      const [title, ref] = [`${name}.${member.name}`, `${kind}.${member.name}`];
      const method = this.#signature(this.checker.getTypeOfSymbol(member));
      const [foreign] = this.checker.getTypeOfSymbol(member).getCallSignatures();
      if (method) this.#function(title, method, { ref });
      else if (foreign?.getReturnType().symbol === instance.symbol)
        this.#add(title, foreign, { ref, own, makes: kind });
      if (foreign) this.#unwrapping(title, foreign, instance, kind);
    }
    if (own && !this.canBuild(kind)) this.#forced(name, signature, instance, kind);
    for (const member of instance.getProperties()) {
      if (!isPublic(member)) this.hidden.add(member.name);
      const isDeclaredHere = member.valueDeclaration?.parent === declaration || !bases.some(Boolean);
      if (own && isDeclaredHere && member.valueDeclaration?.getSourceFile() === this.file)
        this.#member(name, member, kind);
    }
  }

  /** A factory that gives its object inside a result, as in `User.create(props).getValue()`. */
  #unwrapping(factory, signature, instance, kind) {
    const wrapper = signature.getReturnType();
    const member = ["getValue", "unwrap", "_unsafeUnwrap", "value"]
      .map((name) => wrapper.getProperty(name))
      .find(Boolean);
    const type = member && this.checker.getTypeOfSymbol(member);
    const [getter] = type?.getCallSignatures() ?? [];
    if (!type || this.checker.getNonNullableType(getter?.getReturnType() ?? type).symbol !== instance.symbol) return;
    this.#maker(factory, signature, kind, (given) => `${factory}(${given}).${member.name}${getter ? "()" : ""}`);
  }

  /** An abstract class, or one with a private constructor, is built all the same, with mocks for what it lacks. */
  #forced(name, signature, instance, kind) {
    const isAbstract = ({ valueDeclaration }) =>
      ts.getCombinedModifierFlags(valueDeclaration) & ts.ModifierFlags.Abstract;
    const lacking = instance.getProperties().filter((member) => member.valueDeclaration && isAbstract(member));
    const field = (member) => [member.name, { ...this.shapes.of(this.checker.getTypeOfSymbol(member), 1), chance: 1 }];
    const spelling = (given, next) =>
      lacking.length ? `Object.assign(new ${name}(${given}), {${next}})` : `new ${name}(${given})`;
    const shape = { kind: "dict", name: "closed", fields: Object.fromEntries(lacking.map(field)) };
    const { parameters } = this.#maker(name, signature, kind, spelling);
    if (lacking.length) parameters.push({ name: "members", passing: "position", required: true, shape });
  }

  #maker(name, signature, kind, spelling) {
    const key = `${kind}#made by ${name}`;
    const count = signature.parameters.length;
    const given = signature.parameters.map((_, at) => `{${at}}`).join(", ");
    this.#add(name, signature, { key, own: false, makes: kind, template: spelling(given, count) });
    return this.targets.get(key);
  }

  #member(owner, member, kind) {
    const [name, key] = [`${owner}.${member.name}`, `${kind}#${member.name}`];
    const signatureOf = (declaration) => this.checker.getSignatureFromDeclaration(declaration);
    if (member.name.startsWith("__@iterator")) {
      const spelling = { key: `${kind}#iterator`, template: "[...{0}]" };
      this.#add(`${owner}.iteration`, signatureOf(member.valueDeclaration), spelling, kind);
    }
    if (!isCallableByName(member)) return;
    const [getter, setter] = [ts.isGetAccessor, ts.isSetAccessor].map((test) => member.declarations.find(test));
    if (getter) this.#add(name, signatureOf(getter), { key, template: `{0}.${member.name}` }, kind);
    if (setter) {
      const spelling = { key: `${key}=`, template: `{0}.${member.name} = {1}`, statement: true };
      this.#add(`${name}=`, signatureOf(setter), spelling, kind);
    }
    const method = !getter && this.#signature(this.checker.getTypeOfSymbol(member));
    if (method) this.#function(name, method, { key, method: member.name }, this.#fitFor(method, member.name, kind));
  }

  /**
   * The kind of object to call a method on. A service with no state of its own gets one for each method, whose
   * collaborators have only the members that this method uses.
   */
  #fitFor(method, name, kind) {
    const { signature, declaration } = this.#constructors.get(kind) ?? {};
    const isService = signature && this.targets.get(kind).parameters.some(({ shape }) => shape.kind === "mock");
    if (!isService || keepsState(declaration)) return kind;
    const narrow = kind.replace(":", `.${name}:`);
    const fields = declaration.members.filter((each) => ts.isPropertyDeclaration(each) && !each.initializer?.body);
    const reach = [method.declaration, signature.declaration, ...fields].flatMap((each) => this.#reachable(each));
    this.#add(
      this.targets.get(kind).name,
      signature,
      { key: narrow, ref: kind, method: "new", makes: narrow, own: false },
      undefined,
      reach,
    );
    return narrow;
  }

  #add(name, signature, { key = `${this.module}:${name}`, ...spelling }, receiver, scope) {
    const { declaration } = signature;
    const reach = this.#reachable(declaration?.body ? declaration : this.file);
    const target = { key, name, own: true, entry: this.entries.get(declaration) ?? -1, ...spelling };
    this.targets.set(key, target);
    const self = receiver ? [{ name: "self", passing: "receiver", required: true, shape: object(receiver) }] : [];
    // What an object is made from, any of its methods may use later.
    const users = scope ?? (spelling.makes || spelling.may_make ? [...reach, this.file] : reach);
    const given = this.shapes.within(users, () =>
      signature.parameters.map((symbol, at) => this.#parameter(symbol, at)),
    );
    target.parameters = [...self, ...given];
    const tags = signature.getJsDocTags().filter((tag) => tag.name === "throws");
    const comments = [signature.getDocumentationComment(this.checker), ...tags.map((tag) => tag.text)];
    target.doc = comments.map(ts.displayPartsToString).join("\n\n");
    const isParsing = (node) => ts.isCallExpression(node) && node.expression.getText() === "JSON.parse";
    const parsed = reach.flatMap((root) => descendants(root, isParsing));
    if (parsed.length) target.documents = [this.usage.of(parsed)];
    this.reach.set(key, reach);
    Object.assign(target, literalsIn([...reach, this.file]));
  }

  #parameter(symbol, at) {
    const node = symbol.valueDeclaration;
    const type = this.checker.getTypeOfSymbol(symbol);
    const isRest = !node || Boolean(node.dotDotDotToken);
    const isDeclared = node && Boolean(node.type ?? ts.getJSDocType(node) ?? !/\.[cm]?jsx?$/.test(this.file.fileName));
    const used = node && !isDeclared ? this.usage.of([node], 0, { name: symbol.name }) : ANY;
    const declared = used === ANY ? this.shapes.ofValue(type, node ? [node] : [], symbol.name) : used;
    const canBeLeftOut = isRest || this.checker.isOptionalParameter(node);
    const shape = canBeLeftOut ? withoutUndefined(declared) : declared;
    const siblings = node?.parent.parameters?.filter((other) => other !== node) ?? [];
    const isTaken = siblings.some(({ name }) => !ts.isIdentifier(name) || name.text === "options");
    const isOptional = isRest || this.checker.isOptionalParameter(node) || Boolean(node.initializer);
    return {
      name: symbol.name.startsWith("__") ? `options${isTaken ? at + 1 : ""}` : symbol.name.replace(/^self$/, "owner"),
      passing: isRest ? "rest" : "position",
      required: !isOptional && (isDeclared || at === 0 || !/^opt/.test(symbol.name)),
      shape: isRest && shape.kind !== "list" ? { kind: "list", parts: [ANY] } : shape,
    };
  }

  /** The declaration, and those of the functions and constants that it leads to, here and in files without I/O. */
  #reachable(start) {
    const found = new Set([start]);
    for (const declaration of found) {
      for (const name of descendants(declaration, ts.isMemberName)) {
        const symbol = this.checker.getSymbolAtLocation(name);
        const next = symbol && ts.skipAlias(symbol, this.checker).valueDeclaration;
        const isCode = next && (next.body || (next.initializer && !ts.findAncestor(next.parent, ts.isFunctionLike)));
        const home = isCode && next.getSourceFile();
        const isNear = () =>
          found.size < MOST_REACHED &&
          !home.isDeclarationFile &&
          !ts.isClassElement(next) &&
          !doesIo(this.project, home.fileName);
        if (home && !found.has(next) && (home === this.file || isNear())) found.add(next);
      }
    }
    return [...found];
  }
}

/** Whether a class's methods may change its fields. */
function keepsState(declaration) {
  const isChange = (node) =>
    ts.isPropertyAccessExpression(node) &&
    node.expression.kind === ts.SyntaxKind.ThisKeyword &&
    ts.isAssignmentTarget(node) &&
    !ts.findAncestor(node, ts.isConstructorDeclaration);
  const isCollection = ({ initializer }) => /^(\[\]|\{\}|new (Map|Set)\b)/.test(initializer?.getText());
  return descendants(declaration, isChange).length > 0 || declaration.members.some(isCollection);
}

/** The text, numbers and patterns in the code. The last root only fills in where the others have none. */
function literalsIn(roots) {
  const gather = (read) => {
    const each = roots.map((root) => descendants(root, (node) => read(node) !== undefined).map(read));
    const near = each.slice(0, -1).flat();
    return [...new Set(near.length ? near : each.at(-1))].slice(0, MOST_LITERALS);
  };
  const isText = (node) =>
    (ts.isStringLiteralLike(node) || ts.isTemplateLiteralToken(node) || ts.isPropertyAssignment(node.parent ?? node)) &&
    node.text?.length < 60 &&
    !ts.findAncestor(node, (outer) => ts.isThrowStatement(outer) || ts.isImportDeclaration(outer)) &&
    !ts.isTypeOfExpression(node.parent.left ?? node);
  const pattern = (text) => ({ source: text.slice(1, text.lastIndexOf("/")), flags: text.split("/").at(-1) });
  return {
    texts: [...new Set([...gather((node) => (isText(node) ? node.text : undefined)), ...quotedIn(roots.slice(0, -1))])],
    numbers: gather((node) => (ts.isNumericLiteral(node) ? constant(node) : undefined)).filter(Number.isFinite),
    patterns: gather((node) => (ts.isRegularExpressionLiteral(node) ? node.text : undefined))
      .map(pattern)
      .map(portablePattern),
  };
}

/** Short text that the code's comments quote, which is often a piece of its input. */
function quotedIn(roots) {
  const code = roots.map((root) => root.getFullText());
  const comments = code.join("").match(/\/\/ .*|\/\*[\s\S]*?\*\//g) ?? [];
  const quoted = comments.flatMap((comment) => [...comment.matchAll(/(?<!\w)([`"'])(.{1,24}?)\1(?!\w)/g)]);
  return quoted.map((found) => found[2].replaceAll("\\n", "\n").replaceAll("\\r", "\r")).slice(0, MOST_QUOTED);
}

function stem(file) {
  const { name, dir } = path.parse(file);
  return name === "index" ? path.basename(dir.replace(/\/(src|lib)$/, "")) : name.replaceAll(".", "-");
}

const isVariable = (text) =>
  isName(text) && text !== "exports" && !(ts.stringToToken(text) <= ts.SyntaxKind.LastReservedWord);
const isCallableByName = (symbol) => isPublic(symbol) && isName(symbol.name) && !/^(_|prototype$)/.test(symbol.name);

module.exports = { Catalogue };
