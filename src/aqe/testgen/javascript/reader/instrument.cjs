// Rewrites the module so that it reports to the probes, with every mutant compiled in. Lines keep their numbers.
const ts = require("typescript");
const { FIRST_FEATURE, STRIDE, COMPARISONS, EXCHANGED, METHODS } = require("../worker/operators.cjs");

const { onlyPrints } = require("./project.cjs");

const Kind = ts.SyntaxKind;
const LOGIC = { "&&": "||", "||": "&&", "??": "&&" };
const lineCount = (text) => text.split("\n").length;

/**
 * A site is a rewritten expression: the probes look up what it does there, and what each of its mutants does instead.
 * Operands are passed to the probe, never repeated, so the code grows in step with the source.
 */
class Instrumenter {
  places = [{ line: 1, parent: -1, condition: "this line is reached", function: "" }];
  sites = [];
  mutants = [];
  comparisons = [];
  entries = new Map();
  #place = 0;
  #function = "";
  #mutates = true;

  constructor(project) {
    this.file = project.file;
    this.constantOf = (node) => project.constantOf(node);
    this.text = this.#spliced(this.file, {}, 0);
  }

  #render(node) {
    if (isInert(node)) return node.getText();
    const text = this.#statement(node) ?? this.#expression(node) ?? this.#spliced(node);
    const lost = lineCount(node.getText()) - lineCount(text);
    return lost > 0 ? text.slice(0, -1) + "\n".repeat(lost) + text.slice(-1) : text;
  }

  /** The node's text with its children rewritten: by `special[field]`, where there is one. */
  #spliced(node, special = {}, at = node.getStart()) {
    let text = "";
    ts.forEachChild(node, (child) => {
      const field = Object.keys(special).find((name) => node[name] === child);
      text += this.file.text.slice(at, child.getStart()) + (field ? special[field](child) : this.#render(child));
      at = child.end;
    });
    return text + this.file.text.slice(at, node.end);
  }

  #operand(node) {
    return "\n".repeat(lineCount(this.file.text.slice(node.pos, node.getStart())) - 1) + `(${this.#render(node)})`;
  }

  #newPlace(node, condition) {
    const line = this.file.getLineAndCharacterOfPosition(node.getStart()).line + 1;
    return this.places.push({ line, parent: this.#place, condition, function: this.#function }) - 1;
  }

  #under(place, render) {
    const outer = this.#place;
    this.#place = place;
    const text = render();
    this.#place = outer;
    return text;
  }

  #unmutated(render) {
    const outer = this.#mutates;
    this.#mutates = false;
    const text = render();
    this.#mutates = outer;
    return text;
  }

  #site(does, changes = [], compares = false, ofCharacters = false) {
    const mutants = Object.fromEntries(
      (this.#mutates ? changes : []).map((change) => [this.mutants.push(this.#place) - 1, change]),
    );
    const feature = compares ? FIRST_FEATURE + STRIDE * this.comparisons.length : undefined;
    if (compares) this.comparisons.push([feature, this.#place]);
    return this.sites.push({ does, mutants, feature, ofCharacters }) - 1;
  }

  #fork(node, test) {
    const places = [this.#newPlace(node, spoken(test)), this.#newPlace(node, negated(test))];
    return [...places, (child) => ` $aqe.test(${this.#site(places, [true, false])}, ${this.#operand(child)})`];
  }

  #statement(node) {
    const within = (place) => (child) => this.#under(place, () => this.#render(child));
    if (ts.isFunctionLike(node) && node.body) return this.#functionLike(node);
    if (ts.isIfStatement(node)) {
      const [yes, no, expression] = this.#fork(node, node.expression);
      const text = this.#spliced(node, { expression, thenStatement: within(yes), elseStatement: within(no) });
      if (leaves(node.thenStatement) && !node.elseStatement) this.#place = no;
      return text;
    }
    if (ts.isIterationStatement(node, false)) {
      const body = this.#newPlace(node, "the loop runs");
      return this.#spliced(node, { statement: (child) => `{$aqe.hit(${body});${within(body)(child)}}` });
    }
    if (ts.isCatchClause(node)) {
      const caught = this.#newPlace(node, "an error is raised");
      return this.#spliced(node, { block: (child) => `{$aqe.hit(${caught});${within(caught)(child)}}` });
    }
    if (ts.isCaseClause(node) || ts.isDefaultClause(node)) return this.#clause(node);
    if (ts.isSwitchStatement(node)) {
      const labels = node.caseBlock.clauses
        .map((clause) => clause.expression && this.constantOf(clause.expression))
        .filter((v) => v !== undefined);
      const expression = (child) => `$aqe.among(${this.#site(labels, [], true)}, ${this.#operand(child)})`;
      return this.#spliced(node, { expression });
    }
    if (ts.isBlock(node)) return this.#under(this.#place, () => this.#spliced(node));
    if (ts.isExpressionStatement(node) && this.#function && !/^super\b/.test(node.getText())) {
      // Logging is not worth a test, but what it prints may still hold branches.
      const isLogging = /^(console|(this\.)?_?log(ger)?)\.\w+\(|^(debug|log)\(/.test(node.getText());
      if (isLogging && !onlyPrints(node)) return this.#unmutated(() => this.#spliced(node));
      return `{if ($aqe.value(${this.#site(null, [["to", false]])}, true)) ${this.#spliced(node)}}`;
    }
    if ((ts.isParameter(node) || ts.isBindingElement(node)) && node.initializer) {
      const place = this.#newPlace(node, `${ts.isIdentifier(node.name) ? node.name.text : "options"} is left out`);
      return this.#spliced(node, { initializer: (child) => `($aqe.hit(${place}), ${within(place)(child)})` });
    }
  }

  #functionLike(node) {
    const outer = this.#function;
    const name = ts.getNameOfDeclaration(node)?.getText() ?? (ts.isConstructorDeclaration(node) ? "constructor" : "");
    this.#function = [ts.isClassLike(node.parent) && node.parent.name?.text, name].filter(Boolean).join(".") || outer;
    this.#function ||= "a function";
    const entry = this.#newPlace(node, `${name || "the callback"} is called`);
    // Only a callback is reached by way of the code around it.
    if (name || !outer) this.places[entry].parent = -1;
    this.entries.set(node, entry);
    const body = (child) => {
      const text = this.#render(child);
      if (!ts.isBlock(child)) return `($aqe.hit(${entry}), ${text})`;
      return text.replace(/^\{(\s*["']use strict["'])?/, (start) => `${start};$aqe.hit(${entry});`);
    };
    const text = this.#under(entry, () => this.#spliced(node, { body }));
    this.#function = outer;
    return text;
  }

  #clause(node) {
    const subject = spoken(node.parent.parent.expression);
    const label = node.expression ? `case ${node.expression.getText()}:` : "default:";
    const place = this.#newPlace(node, `${subject} ${node.expression ? `=== ${spoken(node.expression)}` : "is other"}`);
    const trivia = (each) => this.file.text.slice(each.pos, each.getStart());
    const body = this.#under(place, () => node.statements.map((each) => trivia(each) + this.#render(each)).join(""));
    return `${label}$aqe.hit(${place});${body};`;
  }

  #expression(node) {
    if (ts.isConditionalExpression(node)) {
      const [yes, no, condition] = this.#fork(node, node.condition);
      const within = (place) => (child) => this.#under(place, () => this.#render(child));
      return this.#spliced(node, { condition, whenTrue: within(yes), whenFalse: within(no) });
    }
    if (ts.isBinaryExpression(node)) return this.#binary(node, node.operatorToken.getText());
    if (ts.isCallExpression(node) && ts.isPropertyAccessExpression(node.expression) && !mustStayChained(node)) {
      const { expression: owner, name } = node.expression;
      // As in a schema's `z.string().min(1)`, which is not `Math.min`.
      if (/^(min|max|floor|ceil)$/.test(name.text) && owner.getText() !== "Math") return undefined;
      if (!Object.hasOwn(METHODS, name.text) || owner.kind === Kind.SuperKeyword) return undefined;
      const site = this.#site(name.text, METHODS[name.text] ? [METHODS[name.text]] : [], true);
      const given = node.arguments.map((each) => (ts.isSpreadElement(each) ? this.#render(each) : this.#operand(each)));
      return ` $aqe.${ts.isOptionalChain(node) ? "callIfPresent" : "call"}(${site}, ${[this.#operand(owner), ...given].join(", ")})`;
    }
    if (ts.isElementAccessExpression(node) && ts.isIdentifier(node.expression)) {
      const key = (child) =>
        `$aqe.key(${this.#site(null, [], true)}, ${node.expression.text}, ${this.#operand(child)})`;
      return this.#spliced(node, { argumentExpression: key });
    }
    const changes = changesOf(node);
    return changes.length ? ` $aqe.value(${this.#site(null, changes)}, ${this.#spliced(node)})` : undefined;
  }

  #binary(node, symbol) {
    if (symbol in LOGIC) {
      const left = this.#operand(node.left);
      const condition = { "&&": spoken(node.left), "||": negated(node.left), "??": `${spoken(node.left)} is missing` };
      const place = this.#newPlace(node.right, condition[symbol]);
      const site = this.#site(symbol, [LOGIC[symbol]]);
      const right = this.#under(place, () => this.#operand(node.right));
      return ` $aqe.same($aqe.goesOn(${site}, ${left}) ? ($aqe.hit(${place}), ${right}) : $aqe.kept)`;
    }
    if (!(symbol in EXCHANGED) || ts.isPrivateIdentifier(node.left)) return undefined;
    const compares = COMPARISONS.has(symbol);
    // A comparison that is a whole condition already has mutants that fix its answer.
    const fixed = compares && !ts.isIfStatement(node.parent) && !ts.isConditionalExpression(node.parent);
    const changes = [...EXCHANGED[symbol], ...(fixed ? ["true", "false"] : [])];
    const ofCharacters = /charCode|codePoint|^(c|ch|char|code)$/i.test(node.left.getText());
    const site = this.#site(symbol, changes, compares && !ts.isTypeOfExpression(node.left), ofCharacters);
    return ` $aqe.operate(${site}, ${this.#operand(node.left)}, ${this.#operand(node.right)})`;
  }
}

/** Syntax that does not run, or that must stay as it is written. */
function isInert(node) {
  return (
    (ts.isTypeNode(node) && !ts.isExpressionWithTypeArguments(node)) ||
    [Kind.ImportDeclaration, Kind.ExportDeclaration, Kind.ImportEqualsDeclaration].includes(node.kind) ||
    [Kind.InterfaceDeclaration, Kind.TypeAliasDeclaration, Kind.EnumDeclaration, Kind.Decorator].includes(node.kind) ||
    (ts.isCallExpression(node) && /^(require|import)$/.test(node.expression.getText())) ||
    (ts.isLiteralExpression(node) && (node.parent.name === node || node.parent.propertyName === node)) ||
    (ts.isLiteralExpression(node) && (ts.isExpressionStatement(node.parent) || ts.isJsxAttribute(node.parent))) ||
    ts.isTaggedTemplateExpression(node) ||
    ts.isJsxText(node)
  );
}

/** An optional call may skip its arguments and what follows it. One like `name?.trim()` has neither. */
const mustStayChained = (call) =>
  ts.isOptionalChain(call) &&
  !(
    call.expression.questionDotToken &&
    !call.questionDotToken &&
    !call.arguments.length &&
    ts.isOutermostOptionalChain(call)
  );

/** What mutants make of a value: see `value` in the probes. */
function changesOf(node) {
  if (ts.isStringLiteralLike(node)) return [["to", node.text ? "" : "mutated"]];
  if (ts.isTemplateExpression(node)) return [["to", ""]];
  if (ts.isNumericLiteral(node)) return [["to", Number(node.text) + 1]];
  if (node.kind === Kind.TrueKeyword || node.kind === Kind.FalseKeyword) return [["not"]];
  if (ts.isPrefixUnaryExpression(node) && node.operator === Kind.ExclamationToken) return [["not"]];
  if (ts.isPrefixUnaryExpression(node) && node.operator === Kind.MinusToken) return [["minus"]];
  if (ts.isRegularExpressionLiteral(node)) return patternChanges(node.text.slice(1, node.text.lastIndexOf("/")));
  const isData = ts.isArrayLiteralExpression(node) || ts.isObjectLiteralExpression(node);
  if (!isData || ts.isAssignmentTarget(node) || !ts.findAncestor(node, ts.isFunctionLike)) return [];
  return (node.elements ?? node.properties).length ? [["empty"]] : [];
}

/** The pattern without one of its anchors or repetitions. */
function patternChanges(source) {
  return [...source.matchAll(/\\.|\[(?:\\.|[^\]])*\]|\(\?|([$^]|[+*?]\??)/g)]
    .filter((found) => found[1])
    .slice(0, 8)
    .map(({ index, 1: mark }) => ["pattern", source.slice(0, index) + source.slice(index + mark.length)]);
}

function constant(node) {
  if (node && ts.isNumericLiteral(node)) return Number(node.text);
  return node && ts.isStringLiteralLike(node) ? node.text : undefined;
}

function leaves(node) {
  if (ts.isBlock(node)) return node.statements.length > 0 && leaves(node.statements.at(-1));
  return [Kind.ReturnStatement, Kind.ThrowStatement, Kind.ContinueStatement, Kind.BreakStatement].includes(node.kind);
}

const isNegation = (node) => ts.isPrefixUnaryExpression(node) && node.operator === Kind.ExclamationToken;
const written = (node) => node.getText().replace(/\s+/g, " ");
const spoken = (node) => (isNegation(node) ? `not (${written(node.operand)})` : written(node));
const negated = (node) => (isNegation(node) ? written(node.operand) : `not (${written(node)})`);

module.exports = { Instrumenter, constant };
