// Guesses the shape of a value that has no declared type, from what the code does with it.
const ts = require("typescript");
const { NULL, literal } = require("../worker/nodes.cjs");
const { isDiscarded, isTransparent, walk } = require("./project.cjs");
const { ANY, DATE, FLAG, NUMBER, TEXT, byName, choice, fitted, object, union } = require("./shapes.cjs");
const { STOCK } = require("./stock.cjs");

const [DEEPEST, DEEPEST_WRAPPING, MOST_FIELDS] = [5, 3, 300];
const [LIST, TABLE, CALLABLE] = [{ kind: "list" }, { kind: "dict" }, { kind: "callable", name: "1" }];
const [DOCUMENT, NUMERAL] = [{ kind: "str", name: "json" }, choice(...["0", "1", "25", "-1", "1.5"].map(literal))];
const BY_TYPEOF = { string: TEXT, number: NUMBER, boolean: FLAG, function: CALLABLE, object: TABLE };
const BY_PROTOTYPE = [
  [String, TEXT],
  [Array, LIST],
  [Number, NUMBER],
  [Date, DATE],
  [RegExp, object("builtins:RegExp")],
];
// In a path into a value: any item of an array, or any value of an object.
const ITEM = "[]";
const WITH_CALLBACK = /^(map|filter|forEach|find|findLast|findIndex|some|every|flatMap|sort|toSorted)$/;
const [SAME_ITEMS, ONE_ITEM] = [/^(filter|slice|concat|sort|toSorted|reverse)$/, /^(find|findLast|at|pop|shift)$/];
const SAME_VALUE = /^(Promise\.(all|resolve)|Array\.from|Object\.(freeze|assign)|structuredClone)$/;

class Usage {
  #references = new Map();
  #indexed = new Set();
  /** A recursive structure would otherwise have fields without end. */
  #room = MOST_FIELDS;

  constructor(project, catalogue) {
    Object.assign(this, { project, checker: project.checker, catalogue });
    this.#index(project.file);
  }

  #index(file) {
    if (this.#indexed.has(file)) return;
    this.#indexed.add(file);
    walk(file, (node) => {
      const key = this.#key(node);
      if (key) add(this.#references, key, node);
      const name = ts.isPropertyAccessExpression(node) || ts.isBindingElement(node) ? fieldOf(node) : undefined;
      if (name) add(this.#references, `.${name}`, node);
    });
  }

  /** What tells one variable, or one field of `this`, from another. */
  #key(node) {
    if (ts.isPropertyAccessExpression(node) && node.expression.kind === ts.SyntaxKind.ThisKeyword)
      return node.getText();
    if (!ts.isIdentifier(node)) return undefined;
    if (ts.isShorthandPropertyAssignment(node.parent))
      return this.checker.getShorthandAssignmentValueSymbol(node.parent);
    return node.parent.name === node ? undefined : this.checker.getSymbolAtLocation(node);
  }

  /** The uses of a variable, or of a field of `this`. */
  referencesTo(name) {
    this.#index(name.getSourceFile());
    const isField =
      ts.isPropertyDeclaration(name.parent) || ts.isParameterPropertyDeclaration(name.parent, name.parent.parent);
    const keys = [this.#key(name) ?? this.checker.getSymbolAtLocation(name), isField && `this.${name.text}`];
    return keys.flatMap((key) => this.#references.get(key) ?? []);
  }

  /** Wherever a field of this name is read, whatever holds it. */
  readsOf(name) {
    return this.#references.get(`.${name}`) ?? [];
  }

  isAwaited(call) {
    const { parent } = call;
    const isGathered = ts.isArrayLiteralExpression(parent) && /^Promise\./.test(parent.parent.expression?.getText());
    return ts.isAwaitExpression(parent) || /^(then|catch|finally)$/.test(parent.name?.text) || isGathered;
  }

  /** The shape of what these expressions or declarations hold. `bare` is the answer where the code gives no clue. */
  of(nodes, depth = 0, { name = "", bare = byName(name) } = {}) {
    const clues = this.#clues(nodes);
    const inner = (holders, key) => (depth < DEEPEST ? this.of(holders, depth + 1, { name: key }) : byName(key));
    const fields = this.fieldsOf(nodes, depth, clues);
    const method = ([path, calls]) => ({
      path,
      awaited: calls.some((call) => this.isAwaited(call)),
      result: this.catalogue.shapes.reply(calls, () => (calls.every(isDiscarded) ? null : inner(calls, path))),
    });
    const { kinds } = clues;
    const mayBeText = clues.isSequence && (clues.isSpread || !kinds.has(LIST)) && !/[^su]s$/.test(name);
    if (clues.items.length && !kinds.has(TABLE)) kinds.add(LIST);
    // Text and arrays share members such as `length`, so those count only where nothing else tells.
    if (clues.isSequence && !kinds.has(TEXT)) kinds.add(LIST);
    if (mayBeText) kinds.add(TEXT);
    const isStructured = clues.fields.size || clues.calls.size;
    if (clues.printed && !kinds.size && !isStructured && bare === ANY) kinds.add(TEXT);
    const item = clues.items.length ? inner(clues.items, name.replace(/s$/, "")) : ANY;
    const filled = (kind) =>
      kind === LIST
        ? { ...LIST, parts: [item] }
        : kind === TABLE
          ? { ...TABLE, fields, parts: [TEXT, item] }
          : fitted(kind, name);
    const parts = [...kinds].map(filled);
    const isBuilt = parts.some(({ kind }) => kind === "object");
    if (clues.calls.size && !isBuilt) {
      parts.push(this.catalogue.shapes.mock([...clues.calls].map(method), clues.calls.has("") ? {} : fields));
    } else if (clues.fields.size && !isBuilt && !kinds.has(TABLE)) {
      parts.push({ kind: "dict", name: "closed", fields: { ...clues.declared?.fields, ...fields } });
    } else if (clues.declared && !parts.length) parts.push(clues.declared);
    const isGuess = !parts.length;
    if (isGuess && bare !== ANY) parts.push(bare);
    else if (isGuess && clues.tested) parts.push(depth ? TEXT : ANY, FLAG);
    else if (isGuess && clues.choices.length) parts.push(ANY);
    if (!parts.length) return ANY;
    const canBeNull =
      clues.tested && parts[0] !== FLAG && (isStructured || isGuess || !depth || nodes.some(ts.isCallExpression));
    const choices = [...clues.choices, ...(canBeNull ? [NULL] : [])];
    const all = choices.length ? [...parts, ...(isStructured ? parts : []), choice(...choices)] : parts;
    return { ...union(all), guessed: true, isTested: clues.tested };
  }

  /** What a declared type leaves unsaid: the formats that text is parsed in, and whether the value is tested. */
  hintsOf(nodes) {
    const { kinds, tested } = this.#clues(nodes, { declared: ANY });
    const formats = [
      kinds.has(DOCUMENT) && DOCUMENT,
      kinds.has(DATE) && fitted(TEXT, "date"),
      kinds.has(NUMBER) && NUMERAL,
    ];
    return { formats: formats.filter(Boolean), isTested: tested };
  }

  fieldsOf(nodes, depth = 0, clues = this.#clues(nodes)) {
    if (!depth) this.#room = MOST_FIELDS;
    const field = ([name, uses]) => {
      const shape = depth < DEEPEST && this.#room-- > 0 ? this.of(uses, depth + 1, { name }) : byName(name);
      return [name, { ...shape, chance: shape.isTested ? 0.7 : 0.97 }];
    };
    return Object.fromEntries([...clues.fields].map(field));
  }

  #clues(nodes, known = {}) {
    const clues = { kinds: new Set(), choices: [], fields: new Map(), calls: new Map(), items: [], seen: new Map() };
    this.#all(nodes, Object.assign(clues, known), []);
    return clues;
  }

  /** The value is in `node`: itself, or under the keys of `path`, the outermost first. */
  #follow(node, clues, path) {
    const seen = clues.seen.get(node) ?? clues.seen.set(node, new Set()).get(node);
    if (seen.has(String(path)) || path.length > DEEPEST_WRAPPING) return;
    seen.add(String(path));
    this.#index(node.getSourceFile());
    if (!ts.isParameter(node) && !ts.isVariableDeclaration(node) && !ts.isBindingElement(node)) {
      if (!path.length) this.#typed(ts.isExpression(node) && this.checker.getContextualType(node), clues);
      return this.#flows(node, node.parent, clues, path) || (!path.length && this.#use(node, node.parent, clues));
    }
    if (node.initializer && !ts.isVariableDeclaration(node) && !path.length) {
      this.#like(node.initializer, clues);
      clues.tested = true;
    }
    if (ts.isIdentifier(node.name)) return this.#all(this.referencesTo(node.name), clues, path);
    node.name.elements.forEach((element, at) => {
      if (element.dotDotDotToken) this.#follow(element, clues, path);
      else if (element.name)
        this.#inside(ts.isArrayBindingPattern(node.name) ? at : fieldOf(element), element, clues, path);
    });
  }

  #all(nodes, clues, path) {
    for (const node of nodes) if (node) this.#follow(node, clues, path);
    return true;
  }

  /** `node` holds what lies under `key`: a field's name, a position, or any item. */
  #inside(key, node, clues, path) {
    const isItem = key === ITEM || typeof key === "number";
    if (!node || key === undefined) return true;
    if (!path.length) isItem ? clues.items.push(node) : add(clues.fields, key, node);
    else if (path[0] === key || (isItem && path[0] === ITEM) || (key === ITEM && typeof path[0] === "number"))
      this.#follow(node, clues, path.slice(1));
    return true;
  }

  /** Follows the value to wherever it is passed on, wrapped or unwrapped. Returns whether that is all that happens. */
  #flows(node, parent, clues, path) {
    const on = (next, way = path) => this.#all([next], clues, way);
    if (ts.isAsExpression(parent) && !path.length) this.#typed(this.checker.getTypeAtLocation(parent), clues);
    if (isTransparent(parent) || ts.isAwaitExpression(parent)) return on(parent);
    if (ts.isPropertyAssignment(parent) || ts.isShorthandPropertyAssignment(parent))
      return on(parent.parent, [parent.name.text, ...path]);
    if (parent.initializer === node) return on(parent);
    if (ts.isConditionalExpression(parent) && parent.condition !== node) return on(parent);
    if (ts.isArrayLiteralExpression(parent)) return on(parent, [parent.elements.indexOf(node), ...path]);
    if (ts.isSpreadElement(parent) && !path.length) clues.isSequence = clues.isSpread = true;
    if (ts.isSpreadAssignment(parent) && !path.length) clues.declared ??= byName("record");
    if (ts.isSpreadAssignment(parent) || ts.isSpreadElement(parent))
      return ts.isCallExpression(parent.parent) || on(parent.parent);
    if (ts.isReturnStatement(parent) || parent.body === node)
      return this.#returned(ts.findAncestor(parent, ts.isFunctionLike), clues, path);
    if (ts.isForOfStatement(parent)) return this.#inside(ITEM, parent.initializer.declarations?.[0], clues, path);
    if (ts.isPropertyAccessExpression(parent)) return this.#member(parent, clues, path);
    if (ts.isCallOrNewExpression(parent) && parent.expression !== node)
      return this.#argument(node, parent, clues, path);
    if (ts.isElementAccessExpression(parent) && parent.expression === node) {
      const key = this.project.constantOf(parent.argumentExpression);
      const isIndex = /^([ijk]|index|idx)\b|\.length\b/.test(parent.argumentExpression.getText());
      if (key === undefined && !isIndex && !path.length) clues.kinds.add(TABLE);
      return this.#inside(key ?? ITEM, parent, clues, path);
    }
    const symbol = ts.isBinaryExpression(parent) && parent.operatorToken.getText();
    if (symbol === "=" && parent.right === node) this.#all(this.referencesTo(parent.left), clues, path);
    if (symbol === "||" || symbol === "??" || (symbol === "&&" && parent.right === node)) on(parent);
    return false;
  }

  #returned(owner, clues, path) {
    const method = ts.isCallExpression(owner?.parent ?? this.project.file) && owner.parent.expression.name?.text;
    if (method)
      return this.#all(
        /^(map|flatMap|then)$/.test(method) ? [owner.parent] : [],
        clues,
        method === "map" ? [ITEM, ...path] : path,
      );
    const name = owner && ts.getNameOfDeclaration(owner);
    const callees = !name ? [] : ts.isMethodDeclaration(owner) ? this.readsOf(name.text) : this.referencesTo(name);
    const calls = callees.filter((each) => ts.isCallExpression(each.parent) && each.parent.expression === each);
    return this.#all(
      calls.map(({ parent }) => parent),
      clues,
      path,
    );
  }

  #use(node, parent, clues) {
    if (ts.isBinaryExpression(parent)) this.#operand(node, parent, clues);
    else if (ts.isCallOrNewExpression(parent)) add(clues.calls, "", parent);
    else if (ts.isTypeOfExpression(parent)) {
      const kind = BY_TYPEOF[parent.parent.right?.text];
      if (kind) clues.kinds.add(kind);
      else clues.tested = true;
    } else if (ts.isForInStatement(parent)) clues.kinds.add(TABLE);
    else if (ts.isSwitchStatement(parent)) {
      parent.caseBlock.clauses.forEach(({ expression }) => expression && this.#like(expression, clues));
    } else if (ts.isTemplateSpan(parent) || ts.isElementAccessExpression(parent)) clues.printed = true;
    else if (ts.isPrefixUnaryExpression(parent) && parent.operator !== ts.SyntaxKind.ExclamationToken)
      clues.kinds.add(NUMBER);
    else if (ts.isIfStatement(parent) || ts.isPrefixUnaryExpression(parent) || parent.condition === node) {
      clues.tested = true;
    }
  }

  #member(access, clues, path) {
    const name = access.name.text;
    const call = ts.isCallExpression(access.parent) && access.parent.expression === access && access.parent;
    const given = (call && call.arguments[0] && this.#parametersOf(call.arguments[0])) || [];
    if (access.questionDotToken && !path.length) clues.tested = true;
    if (call && name === "then") return this.#all([given[0]], clues, path);
    if (call && /^(catch|finally)$/.test(name)) return this.#all([call], clues, path);
    // A collaborator may well have a `find` or a `filter`, but only an array's takes a function.
    const isOwnMethod =
      call &&
      ((WITH_CALLBACK.test(name) &&
        !given.length &&
        call.arguments.length &&
        !/^[A-Z]/.test(call.arguments[0].getText())) ||
        this.isAwaited(call));
    const isOf = ([type]) => Object.hasOwn(type.prototype, name) && !isOwnMethod && (call || name === "length");
    const owners = BY_PROTOTYPE.filter(isOf).map(([, kind]) => kind);
    if (name in Object.prototype) clues.printed ||= !path.length;
    else if (owners.length) {
      if (!path.length) owners.length > 1 ? (clues.isSequence = true) : clues.kinds.add(owners[0]);
      const items =
        name === "reduce"
          ? given.slice(1, 2)
          : WITH_CALLBACK.test(name)
            ? given.slice(0, /sort/i.test(name) ? 2 : 1)
            : [];
      for (const item of [...items, ONE_ITEM.test(name) && call]) this.#inside(ITEM, item, clues, path);
      if (SAME_ITEMS.test(name) || /^(trim|to(Lower|Upper)Case)$/.test(name)) this.#follow(call, clues, path);
    } else if (!call) this.#inside(name, access, clues, path);
    else if (path.length) return true;
    else if (/^(call|apply|bind)$/.test(name)) clues.kinds.add(CALLABLE);
    else add(clues.calls, name, call);
    return true;
  }

  /** Those of a function that is written in place, or named. */
  #parametersOf(callback) {
    const declaration = this.checker.getTypeAtLocation(callback).getCallSignatures()[0]?.declaration;
    return declaration?.body ? declaration.parameters : [];
  }

  #operand(node, parent, clues) {
    const symbol = parent.operatorToken.getText();
    const other = parent.left === node ? parent.right : parent.left;
    if (symbol === "instanceof" && parent.left === node) {
      const [signature] = this.checker.getTypeAtLocation(other).getConstructSignatures();
      const stocked = `builtins:${other.getText()}`;
      const kind = stocked in STOCK ? stocked : signature && this.catalogue.instanceKind(signature.getReturnType());
      if (kind) clues.kinds.add(object(kind));
    } else if (symbol === "in") {
      const key = this.project.constantOf(parent.left);
      if (parent.left === node) clues.printed = true;
      else key === undefined ? clues.kinds.add(TABLE) : add(clues.fields, key, parent);
    } else if (/^(\|\||\?\?|&&)=?$/.test(symbol)) {
      clues.tested = true;
      if (symbol !== "&&" && parent.left === node) this.#like(other, clues);
    } else if (/^([-*/%]=?|[<>]=?|\*\*|<<|>>>?)$/.test(symbol)) {
      clues.kinds.add(this.checker.getTypeAtLocation(other).symbol?.name === "Date" ? DATE : NUMBER);
    } else if (symbol !== "=" || parent.left === node) this.#like(other, clues);
  }

  #argument(node, call, clues, path) {
    const [callee, isItself] = [call.expression.getText(), !path.length];
    if (SAME_VALUE.test(callee)) return this.#all([call], clues, path);
    if (/^Object\.(keys|values|entries)$/.test(callee)) {
      if (isItself) clues.kinds.add(TABLE);
      const loop = call.parent.initializer?.declarations?.[0] ?? call.parent.parent.arguments?.[0]?.parameters?.[0];
      return this.#inside(ITEM, callee.endsWith("values") ? loop : loop?.name.elements?.[1], clues, path);
    }
    if (call.expression.name?.text === "push")
      return this.#all(this.referencesTo(call.expression.expression), clues, [ITEM, ...path]);
    if (isItself && callee === "Array.isArray") clues.kinds.add(LIST);
    // The cases of `match(value).with("a", ...).with("b", ...)`.
    for (let link = call; isItself && link.parent.name?.text === "with"; link = link.parent.parent) {
      if (link.parent.parent.arguments?.length) this.#like(link.parent.parent.arguments[0], clues);
    }
    if (isItself && callee === "JSON.parse") clues.kinds.add(DOCUMENT);
    if (isItself && /^(Date(\.parse)?|dayjs|moment|parseISO)$/.test(callee)) clues.kinds.add(DATE);
    if (isItself && callee === "Number") clues.kinds.add(NUMBER);
    const schema =
      /\.(safeP|p)arse(Async)?$/.test(callee) && this.checker.getTypeAtLocation(call.expression.expression);
    const input = isItself && schema && schema.getProperty("_input");
    if (input) clues.declared ??= this.catalogue.shapes.of(this.checker.getTypeOfSymbol(input), 1);
    const parameter =
      this.checker.getResolvedSignature(call)?.parameters[call.arguments.indexOf(node)]?.valueDeclaration;
    return this.#all(parameter?.getSourceFile().isDeclarationFile === false ? [parameter] : [], clues, path);
  }

  /** The value is compared with this expression, or defaults to it. */
  #like(node, clues) {
    const value = this.project.constantOf(node);
    if (value !== undefined) clues.choices.push(literal(value));
    if (/^(null|undefined)$/.test(node.getText())) clues.tested = true;
    if (node.kind === ts.SyntaxKind.NullKeyword) clues.choices.push(NULL);
    if (ts.isArrayLiteralExpression(node)) clues.kinds.add(LIST);
    else if (!ts.isObjectLiteralExpression(node)) this.#typed(this.checker.getTypeAtLocation(node), clues);
  }

  /** The value goes where this type is wanted. */
  #typed(declared, clues) {
    const { shapes } = this.catalogue;
    if (!declared || shapes.isVague(declared)) return;
    const type = this.checker.getNonNullableType(declared);
    if (type.flags & ts.TypeFlags.StringLike) clues.kinds.add(TEXT);
    else if (type.flags & ts.TypeFlags.NumberLike) clues.kinds.add(NUMBER);
    else if (type.flags & ts.TypeFlags.BooleanLike) clues.kinds.add(FLAG);
    else clues.declared ??= shapes.ofWanted(type);
  }
}

const fieldOf = (node) => (node.propertyName ?? node.name).text;

function add(groups, key, node) {
  (groups.get(key) ?? groups.set(key, []).get(key)).push(node);
}

module.exports = { Usage };
