// Guesses the shape of a value that has no declared type, from what the code does with it.
const ts = require("typescript");
const { NULL, literal } = require("../worker/nodes.cjs");
const { constant } = require("./instrument.cjs");
const { walk } = require("./project.cjs");
const { ANY, NUMBER, choice, mock, object, union } = require("./shapes.cjs");
const { STOCK } = require("./stock.cjs");

const DEEPEST = 3;
const [TEXT, FLAG, LIST] = [{ kind: "str" }, { kind: "bool" }, { kind: "list" }];
const CALLABLE = { kind: "callable", name: "1" };
const BY_TYPEOF = { string: TEXT, number: NUMBER, boolean: FLAG, function: CALLABLE, object: { kind: "dict" } };
const BY_PROTOTYPE = [
  [String, TEXT],
  [Array, LIST],
  [Number, NUMBER],
  [Date, object("builtins:Date")],
  [RegExp, object("builtins:RegExp")],
];
const WITH_CALLBACK = /^(map|filter|forEach|find|findIndex|some|every|flatMap|sort)$/;

class Usage {
  #references = new Map();
  #indexed = new Set();

  constructor(project, catalogue) {
    Object.assign(this, { checker: project.checker, catalogue });
  }

  #index(file) {
    if (this.#indexed.has(file)) return;
    this.#indexed.add(file);
    walk(file, (node) => {
      const key = this.#key(node);
      if (key) this.#references.set(key, [...(this.#references.get(key) ?? []), node]);
    });
  }

  /** What tells one variable, or one field of `this`, from another. */
  #key(node) {
    if (ts.isPropertyAccessExpression(node) && node.expression.kind === ts.SyntaxKind.ThisKeyword)
      return node.getText();
    return ts.isIdentifier(node) && node.parent.name !== node ? this.checker.getSymbolAtLocation(node) : undefined;
  }

  referencesTo(name) {
    this.#index(name.getSourceFile());
    return this.#references.get(this.checker.getSymbolAtLocation(name)) ?? [];
  }

  /** The shape of what these expressions or declarations hold. */
  of(nodes, depth = 0) {
    const clues = { kinds: new Set(), choices: [], fields: new Map(), calls: new Map(), items: [], seen: new Set() };
    for (const node of nodes) this.#follow(node, clues);
    const inner = (holders) => (depth < DEEPEST ? this.of(holders, depth + 1) : ANY);
    const fields = Object.fromEntries([...clues.fields].map(([key, uses]) => [key, { ...inner(uses), chance: 0.7 }]));
    const method = ([path, calls]) => ({
      path,
      awaited: calls.some((call) => ts.isAwaitExpression(call.parent) || call.parent.name?.text === "then"),
      result: calls.every(isDiscarded) ? null : inner(calls),
    });
    if (clues.items.length) clues.kinds.add(LIST);
    const parts = [...clues.kinds].map((kind) => (kind === LIST ? { ...LIST, parts: [inner(clues.items)] } : kind));
    const isBuilt = parts.some(({ kind }) => kind === "object");
    if (clues.calls.size && !isBuilt) parts.push(mock([...clues.calls].map(method), clues.calls.has("") ? {} : fields));
    else if (clues.fields.size && !isBuilt) parts.push({ kind: "dict", name: "closed", fields });
    if (clues.tested && (clues.fields.size || clues.calls.size)) clues.choices.push(NULL);
    if (clues.choices.length) parts.push(choice(...clues.choices));
    if (!parts.length && clues.tested) parts.push(FLAG, ...(depth ? [] : [ANY]));
    if (parts.length === 1 && parts[0].kind === "choice") parts.push(ANY);
    return parts.length ? { ...union(parts), guessed: true } : ANY;
  }

  #follow(node, clues) {
    if (clues.seen.has(node)) return;
    clues.seen.add(node);
    this.#index(node.getSourceFile());
    if (!ts.isParameter(node) && !ts.isVariableDeclaration(node) && !ts.isBindingElement(node)) {
      return this.#use(node, node.parent, clues);
    }
    if (node.initializer && !ts.isVariableDeclaration(node)) this.#like(node.initializer, clues);
    if (ts.isIdentifier(node.name)) return this.referencesTo(node.name).forEach((use) => this.#follow(use, clues));
    for (const element of node.name.elements.filter((each) => each.name && !each.dotDotDotToken)) {
      if (ts.isArrayBindingPattern(node.name)) clues.items.push(element);
      else add(clues.fields, (element.propertyName ?? element.name).text, element);
    }
  }

  #use(node, parent, clues) {
    const passesOn = [ts.isParenthesizedExpression, ts.isAwaitExpression, ts.isAsExpression, ts.isNonNullExpression];
    if (passesOn.some((test) => test(parent)) || parent.initializer === node) return this.#follow(parent, clues);
    if (ts.isPropertyAccessExpression(parent)) return this.#member(parent, clues);
    if (ts.isBinaryExpression(parent)) return this.#operand(node, parent, clues);
    if (ts.isCallOrNewExpression(parent)) return this.#argument(node, parent, clues);
    if (ts.isSpreadAssignment(parent)) return this.#follow(parent.parent, clues);
    if (ts.isTypeOfExpression(parent)) {
      const kind = BY_TYPEOF[constant(parent.parent.right)];
      if (kind) clues.kinds.add(kind);
    } else if (ts.isForOfStatement(parent)) clues.items.push(...(parent.initializer.declarations ?? []));
    else if (ts.isElementAccessExpression(parent) && parent.expression === node) {
      if (/^(\d+|[ijk]|index)\b/.test(parent.argumentExpression.getText())) clues.items.push(parent);
    } else if (ts.isSwitchStatement(parent)) {
      parent.caseBlock.clauses.forEach(({ expression }) => expression && this.#like(expression, clues));
    } else if (ts.isTemplateSpan(parent)) clues.kinds.add(TEXT);
    else if (ts.isIfStatement(parent) || ts.isPrefixUnaryExpression(parent) || parent.condition === node) {
      clues.tested = true;
    }
  }

  #member(access, clues) {
    const name = access.name.text;
    const call = ts.isCallExpression(access.parent) && access.parent.expression === access && access.parent;
    const owners = BY_PROTOTYPE.filter(([type]) => Object.hasOwn(type.prototype, name) && (call || name === "length"));
    if (name in Object.prototype) return;
    if (owners.length) {
      owners.forEach(([, kind]) => clues.kinds.add(kind));
      const item = WITH_CALLBACK.test(name) ? 0 : name === "reduce" ? 1 : -1;
      const parameter = call && call.arguments[0]?.parameters?.[item];
      if (parameter) clues.items.push(parameter);
    } else if (/^(call|apply|bind)$/.test(name)) clues.kinds.add(CALLABLE);
    else if (call) add(clues.calls, name, call);
    else add(clues.fields, name, access);
  }

  #operand(node, parent, clues) {
    const symbol = parent.operatorToken.getText();
    const other = parent.left === node ? parent.right : parent.left;
    if (symbol === "=") {
      if (parent.right === node) this.#references.get(this.#key(other))?.forEach((use) => this.#follow(use, clues));
      else this.#like(other, clues);
    } else if (symbol === "instanceof" && parent.left === node) {
      const [signature] = this.checker.getTypeAtLocation(other).getConstructSignatures();
      const stocked = `builtins:${other.getText()}`;
      const kind = stocked in STOCK ? stocked : signature && this.catalogue.instanceKind(signature.getReturnType());
      if (kind) clues.kinds.add(object(kind));
    } else if (/^(\|\||\?\?|&&)$/.test(symbol)) {
      clues.tested = true;
      if (symbol !== "&&" && parent.left === node) this.#like(other, clues);
      if (symbol !== "&&" || parent.right === node) this.#follow(parent, clues);
    } else if (/^([-*/%]=?|[<>]=?|\*\*|<<|>>>?)$/.test(symbol)) clues.kinds.add(NUMBER);
    else this.#like(other, clues);
  }

  #argument(node, call, clues) {
    if (call.expression === node) return add(clues.calls, "", call);
    if (call.expression.getText() === "Array.isArray") return clues.kinds.add(LIST);
    const signature = this.checker.getResolvedSignature(call);
    const parameter = signature?.parameters[call.arguments.indexOf(node)];
    if (parameter?.valueDeclaration?.getSourceFile().isDeclarationFile === false)
      this.#follow(parameter.valueDeclaration, clues);
    if (parameter) this.#typed(this.checker.getTypeOfSymbol(parameter), clues);
  }

  /** The value is compared with this expression, or defaults to it. */
  #like(node, clues) {
    if (constant(node) !== undefined) clues.choices.push(literal(constant(node)));
    if (node.kind === ts.SyntaxKind.NullKeyword) clues.choices.push(NULL);
    this.#typed(this.checker.getTypeAtLocation(node), clues);
  }

  #typed({ flags }, clues) {
    if (flags & ts.TypeFlags.StringLike) clues.kinds.add(TEXT);
    if (flags & ts.TypeFlags.NumberLike) clues.kinds.add(NUMBER);
    if (flags & ts.TypeFlags.BooleanLike) clues.kinds.add(FLAG);
  }
}

function add(groups, key, node) {
  groups.set(key, [...(groups.get(key) ?? []), node]);
}

const isDiscarded = ({ parent }) => ts.isExpressionStatement(ts.isAwaitExpression(parent) ? parent.parent : parent);

module.exports = { Usage, isDiscarded };
