// Finds what the module takes from outside itself, and that a test must stand in for: I/O, fetch and the environment.
const ts = require("typescript");
const { dict, form, list, literal } = require("../worker/nodes.cjs");
const { descendants } = require("./project.cjs");
const { ANY, choice, union } = require("./shapes.cjs");
const { FAILURE } = require("./stock.cjs");
const { isDiscarded } = require("./usage.cjs");

const IO_PACKAGE = new RegExp(
  "^(node:)?(fs|fs-extra|child_process|https?|net|dns|axios|got|ky|node-fetch|undici|superagent|pg|mysql2?|mongodb" +
    "|mongoose|(io)?redis|knex|sequelize|typeorm|better-sqlite3|nodemailer|stripe|execa|@prisma|@aws-sdk|@supabase)(/|$)",
);
const RESPONSE = "new Response(JSON.stringify({0}), {{ status: {1} }})";

/** `places` are the engine's; `mocks` gives for each mocked import the paths that are called on it. */
function surroundingsOf(project, catalogue, { canMockModules }) {
  const { file } = project;
  const found = { places: {}, uses: {}, mocks: {} };
  const note = (place, shape, nodes) => {
    found.places[place] = shape;
    found.uses[place] = [...(found.uses[place] ?? []), ...nodes];
  };
  for (const { specifier, bindings } of canMockModules ? importsOf(file) : []) {
    const from = project.resolve(specifier, file.fileName) ?? specifier;
    const uses = bindings.flatMap(({ name, node }) => valueUses(catalogue, node).map((use) => ({ name, node, use })));
    const calls = uses.map(({ use }) => callThrough(use));
    if (!uses.length || !calls.every(Boolean) || !doesIo(project, from, new Set([file.fileName]))) continue;
    uses.forEach(({ name, node, use }, at) => {
      const local = catalogue.importAs(node.text, from, name);
      const callee =
        local +
        calls[at].expression
          .getText()
          .slice(use.getWidth())
          .replace(/[\s?!]/g, "");
      found.mocks[local] = [...new Set([...(found.mocks[local] ?? []), callee])];
      const { awaited, result } = answerOf(catalogue, calls[at]);
      const usual = result ?? { kind: "none" };
      note(`${awaited ? "resolves" : "returns"}:${callee}`, union([usual, usual, usual, choice(FAILURE)]), [use]);
    });
  }
  const isGlobal = (name) => project.checker.getSymbolAtLocation(name)?.declarations?.[0]?.getSourceFile() !== file;
  const isFetch = ({ expression }) => expression.getText() === "fetch" && isGlobal(expression);
  const fetches = descendants(file, (node) => ts.isCallExpression(node) && isFetch(node));
  if (fetches.length) note("fetch:fetch", responses(catalogue), fetches);
  for (const node of descendants(file, ts.isPropertyAccessExpression)) {
    if (node.expression.getText() === "process.env" && ts.findAncestor(node, ts.isFunctionLike)) {
      note(`env:${node.name.text}`, union([{ kind: "str" }, { kind: "str" }, { kind: "none" }]), [node]);
    }
  }
  for (const [key, reach] of catalogue.reach) {
    const isReached = (node) => reach.some(({ pos, end }) => pos <= node.pos && node.end <= end);
    catalogue.targets.get(key).surroundings = Object.keys(found.uses).filter((at) => found.uses[at].some(isReached));
  }
  return found;
}

/** Each import or top-level `require`, with the export that each of its names is bound to. */
function importsOf(file) {
  const named = (elements) =>
    elements.map((each) => ({ name: (each.propertyName ?? each.name).text, node: each.name }));
  const imports = file.statements.filter(ts.isImportDeclaration).map(({ moduleSpecifier, importClause: clause }) => ({
    specifier: moduleSpecifier.text,
    bindings: [
      ...(clause?.name ? [{ name: "default", node: clause.name }] : []),
      ...(clause?.namedBindings?.name ? [{ name: "*", node: clause.namedBindings.name }] : []),
      ...named(clause?.namedBindings?.elements ?? []),
    ],
  }));
  const required = file.statements
    .flatMap((statement) => statement.declarationList?.declarations ?? [])
    .filter(({ initializer }) => initializer && ts.isRequireCall(initializer, true))
    .map(({ name, initializer }) => ({
      specifier: initializer.arguments[0].text,
      bindings: name.elements ? named(name.elements) : [{ name: "=", node: name }],
    }));
  return [...imports, ...required];
}

const valueUses = (catalogue, name) => catalogue.usage.referencesTo(name).filter((use) => !ts.isPartOfTypeNode(use));

/** The call that a name leads to, as `db` does in `db.user.find()`, unless it is made as the module loads. */
function callThrough(name) {
  let node = name;
  while (ts.isPropertyAccessExpression(node.parent)) node = node.parent;
  const isCall = ts.isCallExpression(node.parent) && node.parent.expression === node;
  return isCall && ts.findAncestor(node, ts.isFunctionLike) ? node.parent : undefined;
}

function doesIo(project, from, seen) {
  if (!from.startsWith("/")) return IO_PACKAGE.test(from);
  if (seen.has(from) || seen.size > 200) return false;
  seen.add(from);
  const text = ts.sys.readFile(from);
  const imported = ts.preProcessFile(text, true, true).importedFiles.map(({ fileName }) => fileName);
  return (
    /\bawait fetch\(|\breturn fetch\(/.test(text) ||
    imported.some((each) => doesIo(project, project.resolve(each, from) ?? each, seen))
  );
}

function answerOf({ checker, shapes, usage }, call) {
  const declared = shapes.answer(checker.getResolvedSignature(call));
  const awaited = declared.awaited || ts.isAwaitExpression(call.parent);
  if (isDiscarded(call)) return { awaited, result: null };
  // A library's result has far more fields than the code reads.
  const home = checker.getResolvedSignature(call).declaration?.getSourceFile();
  const used = declared.result === ANY || home?.isDeclarationFile ? usage.of([call]) : ANY;
  return { awaited, result: used === ANY ? declared.result : used };
}

function responses(catalogue) {
  const reads = descendants(
    catalogue.file,
    (node) => ts.isCallExpression(node) && /\.json$/.test(node.expression.getText()),
  );
  const body = reads.length ? catalogue.usage.of(reads) : ANY;
  const success = catalogue.builder("Response", "new Response(JSON.stringify({0}))", body);
  const failures = [404, 401, 429, 500].map((status) => form(RESPONSE, dict([]), literal(status)));
  return union([success, success, choice(FAILURE, form(RESPONSE, list([]), literal(200)), ...failures)]);
}

module.exports = { surroundingsOf };
