// Finds what the module takes from outside itself, and that a test can set: mocked imports, settings and globals.
const ts = require("typescript");
const { dict, form, list, literal } = require("../worker/nodes.cjs");
const { doublesOf, runsLater } = require("./doubles.cjs");
const { descendants, isDiscarded, onlyPrints } = require("./project.cjs");
const { ANY, NOTHING, choice, union } = require("./shapes.cjs");

const RESPONSE = "new Response(JSON.stringify({0}), {{ status: {1} }})";
const BROWSER_GLOBAL = /^(window|document|navigator|location|(local|session)Storage)$/;
const TELLS_TIME = /\bDate\.now\b|\bnew Date(\(\)|(?!\s*\())|\bperformance\.now\b|["'](date-fns|dayjs|moment|luxon)/;
const SETS_TIMERS = /\bset(Timeout|Interval)\(|\b(debounce|throttle)\b/;
const SETTINGS = /^(config|env|settings|flags)(\.\w+)+$/i;

/** `places` are the engine's, each named by how it is set and what; `mocks` are the replaced imports. */
function surroundingsOf(catalogue, abilities) {
  const { file, checker, shapes, usage } = catalogue;
  const { mocks, calls, reads } = doublesOf(catalogue, abilities);
  const [uses, makers] = [new Map(), new Map()];
  const note = (place, node, shapeOf) => {
    uses.set(place, [...(uses.get(place) ?? []), node]);
    makers.set(place, shapeOf);
  };
  const isAwaited = (call) => shapes.answer(checker.getResolvedSignature(call)).awaited || usage.isAwaited(call);
  const awaited = new Set(calls.filter(({ call }) => isAwaited(call)).map(({ expression }) => expression));
  for (const { expression, call } of calls) {
    note(`${awaited.has(expression) ? "resolves" : "returns"}:${expression}`, call, (all) => answerOf(catalogue, all));
  }
  const valueOf = (all) => shapes.ofValue(checker.getTypeAtLocation(all[0]), all, all[0].name?.text ?? "");
  for (const { expression, node } of reads) note(`value:${expression}`, node, valueOf);

  const declarationOf = (name) => checker.getSymbolAtLocation(name)?.declarations?.[0];
  const isGlobal = (name) => declarationOf(name)?.getSourceFile() !== file;
  const setting = () => union([{ kind: "str" }, { kind: "str" }, NOTHING]);
  for (const node of descendants(
    file,
    (each) => !ts.isPartOfTypeNode(each) && ts.isExpression(each) && runsLater(each),
  )) {
    const [text, { parent }] = [node.getWidth() < 80 ? node.getText() : "", node];
    const isCalled = ts.isCallExpression(parent) && parent.expression === node;
    if (parent.name === node) continue;
    if (text === "fetch" && isCalled && isGlobal(node))
      note("fetch:fetch", node, (all) => responses(catalogue, all.length));
    else if (BROWSER_GLOBAL.test(text) && isGlobal(node)) {
      note(`global:${text}`, node, (all) => ({
        ...usage.of(all, 0, { bare: { kind: "dict", name: "closed" } }),
        chance: 0.85,
      }));
    } else if (text === "process.env") {
      const keys = parent.name?.elements?.map((each) => each.propertyName ?? each.name) ?? [
        parent.name ?? parent.argumentExpression,
      ];
      const isSpelt = (key) => key && (ts.isStringLiteral(key) || !ts.isElementAccessExpression(parent));
      for (const key of keys.filter(isSpelt)) if (/^\w+$/.test(key.text ?? "")) note(`env:${key.text}`, node, setting);
    } else if (/^console\.(log|info|warn|error)$/.test(text) && isCalled && onlyPrints(parent)) {
      note(`console:${node.name.text}`, node, () => NOTHING);
    } else if (SETTINGS.test(text) && !isCalled && isScalar(checker.getTypeAtLocation(node))) {
      const local = importedAs(catalogue, declarationOf(ts.getLeftmostAccessExpression(node)), mocks);
      if (local) note(`value:${text.replace(/^\w+/, local)}`, node, (all) => ({ ...valueOf(all), chance: 0.5 }));
    }
  }
  const running = runningFiles(catalogue.project, mocks);
  const draws = (text) => /\bMath\.random\b/.test(text);
  // Which call leads to a draw in another file is not known, so there it counts for all.
  const drawn = running.slice(1).some(draws)
    ? [file]
    : descendants(file, (node) => node.name?.text === "random" && draws(node.getText()));
  for (const node of drawn)
    note("random:random", node, () => ({ ...choice(...[0.5, 0, 0.25, 0.99].map(literal)), chance: 0.95 }));
  for (const [key, reach] of catalogue.reach) {
    const isReached = (node) => node === file || ts.findAncestor(node, (outer) => reach.includes(outer));
    catalogue.targets.get(key).surroundings = [...uses.keys()].filter((place) => uses.get(place).some(isReached));
  }
  const code = running.join("\n");
  const clock = SETS_TIMERS.test(code)
    ? { Date: "stopped", timers: "stopped" }
    : TELLS_TIME.test(code)
      ? { Date: "stopped" }
      : {};
  if (TELLS_TIME.test(file.text) || SETS_TIMERS.test(file.text)) catalogue.addWaiting(abilities.api);
  return {
    mocks,
    clock,
    places: Object.fromEntries([...makers].map(([place, shapeOf]) => [place, shapeOf(uses.get(place))])),
  };
}

/** The text of the module, then of each file of the project that runs with it. */
function runningFiles({ file, modules }, mocks) {
  const running = new Set([file.fileName]);
  for (const each of running) {
    for (const from of Object.values(modules[each].imports)) if (from in modules && !(from in mocks)) running.add(from);
  }
  return [...running].map((each) => ts.sys.readFile(each));
}

const isScalar = (type) =>
  (type.types ?? [type]).every(({ flags }) => flags & ts.TypeFlags.Primitive) && !type.isLiteral();

/** The test's name for something that the module imports from a file of the project which is not mocked. */
function importedAs(catalogue, declaration, mocks) {
  const statement = declaration && ts.findAncestor(declaration, ts.isImportDeclaration);
  const from = statement && catalogue.project.resolve(statement.moduleSpecifier.text, catalogue.file.fileName);
  if (!from || from in mocks || ts.isNamespaceImport(declaration)) return undefined;
  const name = ts.isImportClause(declaration) ? "default" : (declaration.propertyName ?? declaration.name).text;
  return catalogue.importAs(declaration.name.text, from, name);
}

/** What a mocked function gives at these calls: mostly an answer, and sometimes an error. */
function answerOf({ checker, shapes, usage }, calls) {
  const signature = checker.getResolvedSignature(calls[0]);
  const returned = checker.getAwaitedType(signature.getReturnType()) ?? signature.getReturnType();
  // A library's result has far more fields than the code reads.
  const isLibrary = signature.declaration?.getSourceFile().isDeclarationFile && !isScalar(returned);
  const name = calls[0].expression?.name?.text ?? calls[0].expression?.text ?? "";
  const answer = () => (isLibrary ? usage.of(calls, 0, { name }) : shapes.ofValue(returned, calls, name));
  const usual = shapes.reply(calls, () => (calls.every(isDiscarded) ? null : answer())) ?? NOTHING;
  return union([...Array(7).fill(usual), shapes.failure]);
}

function responses(catalogue, calls) {
  const isRead = (node) => ts.isCallExpression(node) && node.expression.name?.text === "json" && !node.arguments.length;
  const reads = descendants(catalogue.file, isRead);
  const body = reads.length ? catalogue.usage.of(reads) : ANY;
  const success = catalogue.builder("Response", "new Response(JSON.stringify({0}))", body);
  const refusal = catalogue.builder("refusal", "new Response(JSON.stringify({0}), {{ status: 400 }})", body);
  const failures = [404, 401, 429, 500].map((status) => form(RESPONSE, dict([]), literal(status)));
  const any = union([success, refusal, choice(form(RESPONSE, list([]), literal(200)), ...failures)]);
  const inTurn = () => catalogue.builder("in turn responses", "{0}", { kind: "fixed", parts: [success, any] });
  return union([success, success, success, any, any, catalogue.shapes.failure, ...(calls > 1 ? [inTurn()] : [])]);
}

module.exports = { surroundingsOf };
