// Turns code that people wrote into cases: the caller's candidates, examples in comments, tests and call sites.
const ts = require("typescript");
const { NONE, NULL, code, dict, form, list, literal, ref } = require("../worker/nodes.cjs");
const { constant } = require("./instrument.cjs");
const { descendants } = require("./project.cjs");

const MOST_STEPS = 12;
const GLOBAL =
  /^(Date|Map|Set|RegExp|\w*Error|Buffer|URL|Math|Number|String|Object|Array|Symbol|JSON|Promise|NaN|Infinity|\w+Array)$/;

class Unreadable extends Error {}

/** Reads one scope. Each call of the module ends a case, which starts with the steps before it. */
class Converter {
  cases = [];
  #steps = [];
  #variables = new Map();

  constructor(catalogue, strict) {
    Object.assign(this, { catalogue, strict, targets: [...catalogue.targets.values()] });
  }

  read(text, name = "example.ts") {
    const file = ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true);
    const [problem] = file.parseDiagnostics;
    if (problem && this.strict) throw new Unreadable(`It does not parse: ${problem.messageText}`);
    this.#visit(file);
    return this.cases;
  }

  #visit(node) {
    if (ts.isFunctionLike(node)) {
      const outer = [[...this.#steps], new Map(this.#variables)];
      ts.forEachChild(node, (child) => this.#visit(child));
      if (!/^before/.test(node.parent.expression?.getText() ?? "")) [this.#steps, this.#variables] = outer;
      return;
    }
    const isAssignment = ts.isBinaryExpression(node) && node.operatorToken.kind === ts.SyntaxKind.EqualsToken;
    const [name, value] = isAssignment ? [node.left, node.right] : [node.name, node.initializer];
    const binds = (isAssignment || ts.isVariableDeclaration(node)) && value && ts.isIdentifier(name);
    const isTesting = /^(await )?(expect|describe|it|test|assert|console|require|before|after)(Each|All)?\b/;
    const isUse =
      ts.isCallOrNewExpression(node) || (ts.isPropertyAccessExpression(node) && node.parent.expression !== node);
    if ((binds || isUse) && !isTesting.test((binds ? value : node).getText())) {
      try {
        return this.#step(this.#convert(binds ? value : node), binds && name.text);
      } catch (error) {
        if (this.strict || !(error instanceof Unreadable)) throw error;
        if (binds) this.#variables.delete(name.text);
      }
    }
    ts.forEachChild(node, (child) => this.#visit(child));
  }

  #step(value, name) {
    const calls = (node) => node[0] === "call" || node[0] === "var" || node[2].some(calls);
    if (!calls(value)) return void (name && this.#variables.set(name, value));
    const number = this.#steps.length;
    this.cases.push([...this.#steps, [number, value]]);
    const isOnObject = JSON.stringify(value).includes('["var",');
    if (number < MOST_STEPS && (name || isOnObject)) {
      this.#steps.push([number, value]);
      if (name) this.#variables.set(name, ["var", number, []]);
    }
  }

  #convert(node) {
    const convert = (each) => this.#convert(each);
    const text = node.getText();
    if (constant(node) !== undefined) return literal(constant(node));
    if (/^-[\d.]+$/.test(text)) return literal(Number(text));
    const keyword = { true: literal(true), false: literal(false), null: NULL, undefined: NONE };
    if (Object.hasOwn(keyword, text)) return keyword[text];
    if (this.#variables.has(text)) return this.#variables.get(text);
    const wrappers = [ts.isAwaitExpression, ts.isParenthesizedExpression, ts.isAsExpression, ts.isNonNullExpression];
    if (wrappers.some((test) => test(node))) return convert(node.expression);
    if (ts.isArrayLiteralExpression(node) && !node.elements.some(ts.isSpreadElement))
      return list(node.elements.map(convert));
    const isEntry = (each) =>
      each.name?.text !== undefined && (each.initializer || ts.isShorthandPropertyAssignment(each));
    if (ts.isObjectLiteralExpression(node) && node.properties.every(isEntry)) {
      return dict(node.properties.map((each) => [literal(each.name.text), convert(each.initializer ?? each.name)]));
    }
    const call = ts.isCallOrNewExpression(node) && this.#call(node);
    if (call) return call;
    if (/^[\w$.]+$/.test(text) && Object.hasOwn(this.catalogue.imports, text.split(".")[0])) {
      return ref(`${this.catalogue.module}:${text}`);
    }
    if (ts.isPropertyAccessExpression(node)) return form(`{0}.${node.name.text}`, convert(node.expression));
    return this.#verbatim(node);
  }

  #call(node) {
    const [callee, given] = [node.expression, [...(node.arguments ?? [])]];
    const name = callee.name?.text ?? callee.getText();
    const free = this.targets.filter((each) => each.ref && (each.method === "new") === ts.isNewExpression(node));
    let target = free.find((each) => each.name === callee.getText());
    const isOnValue =
      callee.name && (this.#variables.has(callee.expression.getText()) || !ts.isIdentifier(callee.expression));
    if (!target && isOnValue) {
      target = this.targets.find((each) => each.method === name);
      if (target) given.unshift(callee.expression);
    } else if (!GLOBAL.test(callee.getText().split(".")[0]))
      target ??= free.find((each) => each.name.split(".").at(-1) === name);
    if (!target) return undefined;
    const parts = target.parameters.flatMap(({ name: label, passing, required }, at) => {
      if (at >= given.length) return required ? [["arg", label, [NONE]]] : [];
      const value =
        passing === "rest" ? list(given.slice(at).map((each) => this.#convert(each))) : this.#convert(given[at]);
      return [["arg", label, [value]]];
    });
    return ["call", target.key, parts];
  }

  /** Any other expression is kept as it is written, provided that every name in it is known. */
  #verbatim(node) {
    const names = descendants(node, ts.isIdentifier).filter((name) => !ts.isPartOfTypeNode(name));
    const declared = names.filter((name) => name.parent.name === name && !ts.isPropertyAccessExpression(name.parent));
    const isFree = (name) => name.parent.name !== name && !declared.some(({ text }) => text === name.text);
    const free = names.filter((name) => isFree(name) && !GLOBAL.test(name.text) && name.text !== "undefined");
    const unknown = free.find(({ text }) => !this.#variables.has(text) && !Object.hasOwn(this.catalogue.imports, text));
    if (unknown || ts.isSpreadElement(node))
      throw new Unreadable(`The name ${(unknown ?? node).getText()} is not known.`);
    const target = ts.ScriptTarget.ESNext;
    const plain = ts.transpile(`(${node.getText()})`, { target, removeComments: true }).trim().slice(0, -1);
    const used = [...new Set(free.map(({ text }) => text))].filter((text) => this.#variables.has(text));
    const slot = (template, text, at) =>
      template.replace(RegExp(`(?<![\\w$.])${text.replaceAll("$", "\\$")}\\b(?!:)`, "g"), `{${at}}`);
    return form(used.reduce(slot, code(plain)[1]), ...used.map((text) => this.#variables.get(text)));
  }
}

function examplesOf(catalogue, files, candidates) {
  const comments = catalogue.file.text.match(/\/\*\*[\s\S]*?\*\//g) ?? [];
  const documented = comments
    .flatMap((comment) => comment.replace(/^\s*\*\/?/gm, "").match(/(?<=@example|```\w*\n)[^@]+/g) ?? [])
    .flatMap((text) => new Converter(catalogue, false).read(text.replace(/```\w*/g, "")));
  const candidate = (text) => {
    try {
      return { cases: new Converter(catalogue, true).read(text), problem: null };
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      return { cases: [], problem: error.message };
    }
  };
  const elsewhere = files.flatMap((file) => new Converter(catalogue, false).read(ts.sys.readFile(file), file));
  return { documented, elsewhere, candidates: candidates.map(candidate) };
}

module.exports = { examplesOf };
