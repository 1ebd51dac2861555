// Finds what a test can call, and the names under which it imports things.
const path = require("node:path");
const ts = require("typescript");
const { isName, literal } = require("../worker/nodes.cjs");
const { portablePattern } = require("../worker/operators.cjs");
const { constant } = require("./instrument.cjs");
const { descendants } = require("./project.cjs");
const { ANY, Shapes, choice, isPublic, object, withoutUndefined } = require("./shapes.cjs");
const { Usage } = require("./usage.cjs");

const [MOST_LITERALS, MOST_QUOTED, WHOLE] = [150, 20, "="];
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

  constructor(project, entries) {
    Object.assign(this, { project, entries, checker: project.checker, file: project.file });
    this.module = stem(this.file.fileName);
    this.shapes = new Shapes(project, this);
    this.usage = new Usage(project, this);
    for (const { name, type } of this.#exportsOf(this.file)) {
      if (!name.startsWith("_")) this.#value(this.#imported(this.file, name, type.symbol), type, 0);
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
    return whole.getProperties().map((symbol) => ({ name: symbol.name, type: typeOf(symbol) }));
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
    const makers = [...this.targets.values()].filter((target) => target.ref);
    return makers.some((target) => this.lineage[target.makes || target.may_make]?.includes(kind));
  }

  /** The shape of a built-in value that `template` makes from one of `shape`. */
  builder(label, template, shape) {
    const key = `builtins:${label}`;
    const parameters = [{ name: "entries", passing: "position", required: true, shape }];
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

  #value(name, type, depth) {
    if (type.getConstructSignatures().length && type.symbol?.flags & ts.SymbolFlags.Class)
      return this.#class(name, type);
    const signature = this.#signature(type);
    if (signature) this.#function(name, signature, { ref: `${this.module}:${name}` });
    if (depth > 0 || !(type.flags & ts.TypeFlags.Object) || this.checker.isArrayLikeType(type)) return;
    for (const member of type.getProperties().filter(isCallableByName)) {
      this.#value(`${name}.${member.name}`, this.checker.getTypeOfSymbol(member), depth + 1);
    }
  }

  /** How a function of this module is called; for overloads, by their implementation. */
  #signature(type) {
    const [first] = type.getCallSignatures();
    const declaration = type.symbol?.declarations?.find((each) => each.body) ?? first?.declaration;
    if (!first || declaration?.getSourceFile() !== this.file) return undefined;
    return type.getCallSignatures().length > 1 ? this.checker.getSignatureFromDeclaration(declaration) : first;
  }

  #function(name, signature, spelling, receiver) {
    const returned = this.checker.getAwaitedType(signature.getReturnType()) ?? signature.getReturnType();
    const made = receiver ? undefined : this.#product(returned, name);
    const mayMake = this.instanceKind(this.checker.getNonNullableType(returned));
    this.#add(name, signature, { ...spelling, makes: made ?? "", may_make: mayMake ?? "" }, receiver);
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
    }
    for (const member of type.getProperties().filter(isCallableByName)) {
      const [title, ref] = [`${name}.${member.name}`, `${kind}.${member.name}`];
      const method = this.#signature(this.checker.getTypeOfSymbol(member));
      const [foreign] = this.checker.getTypeOfSymbol(member).getCallSignatures();
      if (method) this.#function(title, method, { ref });
      else if (foreign?.getReturnType().symbol === instance.symbol)
        this.#add(title, foreign, { ref, own, makes: kind });
    }
    for (const member of instance.getProperties()) {
      if (!isPublic(member)) this.hidden.add(member.name);
      const isDeclaredHere = member.valueDeclaration?.parent === declaration || !bases.some(Boolean);
      if (own && isDeclaredHere && member.valueDeclaration?.getSourceFile() === this.file)
        this.#member(name, member, kind);
    }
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
    if (method) this.#function(name, method, { key, method: member.name }, kind);
  }

  #add(name, signature, { key = `${this.module}:${name}`, ...spelling }, receiver) {
    const { declaration } = signature;
    const target = { key, name, own: true, entry: this.entries.get(declaration) ?? -1, ...spelling };
    this.targets.set(key, target);
    const self = receiver ? [{ name: "self", passing: "receiver", required: true, shape: object(receiver) }] : [];
    target.parameters = [...self, ...signature.parameters.map((symbol, at) => this.#parameter(symbol, at))];
    const tags = signature.getJsDocTags().filter((tag) => tag.name === "throws");
    const comments = [signature.getDocumentationComment(this.checker), ...tags.map((tag) => tag.text)];
    target.doc = comments.map(ts.displayPartsToString).join("\n\n");
    const reach = this.#reachable(declaration?.body ? declaration : this.file);
    this.reach.set(key, reach);
    Object.assign(target, literalsIn([...reach, this.file]));
  }

  #parameter(symbol, at) {
    const node = symbol.valueDeclaration;
    const type = this.checker.getTypeOfSymbol(symbol);
    const isRest = !node || Boolean(node.dotDotDotToken);
    const isDeclared = node && Boolean(node.type ?? ts.getJSDocType(node) ?? !/\.[cm]?jsx?$/.test(this.file.fileName));
    const declared = withoutUndefined(this.shapes.of(type));
    const used = node && (!isDeclared || this.shapes.isVague(type)) ? this.usage.of([node]) : ANY;
    const shape = used === ANY ? declared : used;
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

  /** The declaration, and those of the module's functions and constants that it leads to. */
  #reachable(start) {
    const found = new Set([start]);
    for (const declaration of found) {
      for (const name of descendants(declaration, ts.isMemberName)) {
        const next = this.checker.getSymbolAtLocation(name)?.valueDeclaration;
        const isCode = next && (next.body || (next.initializer && !ts.findAncestor(next.parent, ts.isFunctionLike)));
        if (isCode && next.getSourceFile() === this.file) found.add(next);
      }
    }
    return [...found];
  }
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
