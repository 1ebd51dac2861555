// Decides which imports are replaced by mocks, and writes the factory of each, for the worker and the test file alike.
const ts = require("typescript");
const { isName } = require("../worker/nodes.cjs");
const { descendants, isTransparent, unresolved } = require("./project.cjs");

// Besides I/O: hashing is slow by design, and no searched text is a signed token.
const IO_PACKAGE = new RegExp(
  "^(node:)?(fs|fs-extra|child_process|https?|net|dns|axios|got|ky|node-fetch|cross-fetch|ofetch|undici|superagent" +
    "|pg|postgres|mysql2?|mongodb|mongoose|(io)?redis|knex|kysely|sequelize|typeorm|better-sqlite3|drizzle-orm/[\\w-]+(?<!core)" +
    "|nodemailer|resend|twilio|stripe|openai|execa|bullmq|bull|kafkajs|amqplib|firebase(-admin)?|passport" +
    "|next/(headers|cache|navigation)|next-auth|bcrypt(js|-nodejs)?|argon2|jsonwebtoken|jose" +
    "|@(prisma|aws-sdk|supabase|clickhouse|sendgrid|google-cloud|octokit|sentry|upstash|clerk))(/|$)",
);
// A build step makes these, or a bundler reads them, so their absence is no mistake.
const BUILT = /generated|prisma|^(virtual:|\$app\/|\$env\/)|\.(s?css|less|svg|png|jpe?g|gif|webp|vue|svelte)(\?\w+)?$/;
const OF_DATA = /^(length|includes|split|trim|to(Lower|Upper)Case|(starts|ends)With|replace|map|forEach|then|catch)$/;
const [CALLED, BUILT_WITH_NEW, WHOLE] = ["()", "new", ["=", "*"]];

const isLink = (step) => step === CALLED || step === BUILT_WITH_NEW;
const runsLater = (node) =>
  !ts.findAncestor(node, ts.isDecorator) &&
  Boolean(ts.findAncestor(node, (outer) => ts.isFunctionLike(outer) || ts.isPropertyDeclaration(outer)));

/**
 * `mocks` has the factory for each replaced file or package. `calls` and `reads` are the uses that a test can steer,
 * each with the expression that it reaches them by.
 */
function doublesOf(catalogue, { api, canMock, canMockPartly }) {
  const { project, file } = catalogue;
  const found = { mocks: {}, calls: [], reads: [] };
  for (const [specifier, bindings] of canMock ? importsOf(file) : []) {
    const resolved = project.resolve(specifier, file.fileName);
    const from = resolved ?? unresolved(specifier, file.fileName);
    const traced = bindings.map((each) => ({ ...each, uses: usesOf(catalogue, each) })).filter((b) => b.uses.length);
    if (!(specifier in project.modules[file.fileName].imports)) continue; // only its types are used
    const isAbsent = !resolved && !project.isInstalled(specifier);
    const isMistake = specifier.startsWith(".") || project.dependsOn(specifier);
    if (isAbsent && isMistake && !BUILT.test(specifier) && !IO_PACKAGE.test(specifier)) continue;
    const isIo = doesIo(project, from);
    const acts = ({ steps, call }) => call && (!steps.some(isLink) || !resolved || ts.isAwaitExpression(call.parent));
    const acting = isIo ? traced.filter(({ uses }) => uses.some(acts)) : [];
    const isShared = Object.entries(project.modules).some(
      ([other, { imports }]) => other !== file.fileName && Object.values(imports).includes(from),
    );
    const isAllMocked = acting.length && acting.length === traced.length && !isShared;
    const loads = !isAllMocked && project.canLoad(from);
    if (loads && !(acting.length && canMockPartly)) continue;
    const root = { members: new Map() };
    const calls = [];
    for (const { name, node, uses } of loads ? acting : traced) {
      for (const use of uses) {
        const twig = [...(WHOLE.includes(name) ? [] : [name]), ...use.steps].reduce(branchOf, root);
        twig.use = twig.use?.call ? twig.use : use;
        const isRead =
          /^[a-z_]|^[A-Z_]+$/.test(use.steps.at(-1) ?? "") &&
          !use.steps.some(isLink) &&
          runsLater(use.node) &&
          !isFunction(project, use.node);
        if (!use.call && !(isRead && known(project, use) === undefined)) continue;
        const expression = use.steps.reduce(spelt, catalogue.importAs(node.text, from, name));
        (use.call ? calls : found.reads).push({ ...use, expression, twig });
      }
    }
    // A function that makes an object as the module loads must always make it.
    const steerable = calls.filter(({ twig }) => ![...twig.members.keys()].some(isLink));
    const callees = new Set(steerable.map(({ expression }) => expression));
    found.calls.push(...steerable);
    found.mocks[from] = { ...factoryOf(project, root, api), callees: [...callees], partial: loads, absent: isAbsent };
  }
  return { ...found, reads: found.reads.filter(({ twig }) => !twig.members.size && !twig.use.call) };
}

const branchOf = ({ members }, step) => members.get(step) ?? members.set(step, { members: new Map() }).get(step);
const spelt = (text, step) => (step === CALLED ? `${text}()` : isLink(step) ? `new ${text}()` : `${text}.${step}`);

/** The imports and top-level `require` calls by specifier, with the export that each name is bound to. */
function importsOf(file) {
  const found = new Map();
  const add = (specifier, bindings) => found.set(specifier, [...(found.get(specifier) ?? []), ...bindings]);
  const named = (elements) =>
    elements.map(({ propertyName, name }) => ({ name: (propertyName ?? name).text, node: name }));
  for (const { moduleSpecifier, importClause: clause } of file.statements.filter(ts.isImportDeclaration)) {
    add(moduleSpecifier.text, [
      ...(clause?.name ? [{ name: "default", node: clause.name }] : []),
      ...(clause?.namedBindings?.name ? [{ name: "*", node: clause.namedBindings.name }] : []),
      ...named(clause?.namedBindings?.elements ?? []),
    ]);
  }
  for (const { moduleSpecifier } of file.statements.filter(ts.isExportDeclaration))
    if (moduleSpecifier) add(moduleSpecifier.text, []);
  for (const { name, initializer } of file.statements.flatMap((each) => each.declarationList?.declarations ?? [])) {
    if (!initializer || !ts.isRequireCall(initializer, true)) continue;
    add(initializer.arguments[0].text, name.elements ? named(name.elements) : [{ name: "=", node: name }]);
  }
  return found;
}

function usesOf(catalogue, { node }) {
  const { project, file, checker } = catalogue;
  // Decorator metadata turns a class that is only named as a type into a value.
  const isEmitted = (use) =>
    project.declared.emitDecoratorMetadata &&
    checker.getTypeAtLocation(use).isClass() &&
    descendants(file, ts.isDecorator).length > 0;
  const isType = (use) => ts.isPartOfTypeNode(use) || ts.isQualifiedName(use.parent) || ts.isPartOfTypeQuery(use);
  const uses = catalogue.usage.referencesTo(node).filter((use) => !isType(use) || isEmitted(use));
  return uses.flatMap((use) => trace(catalogue, use, []));
}

/**
 * Where an imported value leads, through members and variables: to a `call`, or to a use as data. `steps` are the
 * members on the way, with a link for each object that is made with `new` or as the module loads.
 */
function trace(catalogue, node, steps) {
  const { parent } = node;
  const asData = [{ steps, node }];
  if (steps.length > 6) return asData;
  if (isTransparent(parent) || ts.isAwaitExpression(parent)) return trace(catalogue, parent, steps);
  if (ts.isPropertyAccessExpression(parent) && parent.expression === node) {
    const isData = OF_DATA.test(parent.name.text) || isPrimitive(catalogue.checker, node);
    return isData ? asData : trace(catalogue, parent, [...steps, parent.name.text]);
  }
  if ((ts.isCallOrNewExpression(parent) && parent.expression === node) || parent.tag === node) {
    if (!ts.isNewExpression(parent) && runsLater(parent)) return [{ steps, node, call: parent }];
    const link = [...steps, ts.isNewExpression(parent) ? BUILT_WITH_NEW : CALLED];
    const onward = trace(catalogue, parent, link).filter((use) => use.call || isLink(use.steps.at(-1)));
    return [{ steps: link, node: parent }, ...onward];
  }
  const isAssigned = ts.isAssignmentExpression(parent, true) && parent.right === node;
  const holder = isAssigned
    ? parent.left
    : parent.initializer === node && !ts.isPropertyAssignment(parent) && parent.name;
  const through = (name, way) =>
    ts.isObjectBindingPattern(name)
      ? name.elements.flatMap((each) => through(each.name, [...way, (each.propertyName ?? each.name).text]))
      : catalogue.usage
          .referencesTo(name)
          .flatMap((use) => (use.parent.left === use ? [] : trace(catalogue, use, way)));
  const isAlias = holder && holder.getText() !== node.getText();
  const onward = isAlias ? through(holder, steps) : [];
  return onward.some(({ call }) => call) || ts.isObjectBindingPattern(holder || node) ? onward : asData;
}

function isPrimitive(checker, node) {
  const type = checker.getNonNullableType(checker.getTypeAtLocation(node));
  return Boolean(type.flags & (ts.TypeFlags.StringLike | ts.TypeFlags.NumberLike)) || checker.isArrayType(type);
}

function doesIo(project, from, seen = new Set([project.file.fileName])) {
  if (!from.startsWith("/")) return IO_PACKAGE.test(from);
  if (seen.has(from) || seen.size > 200) return false;
  seen.add(from);
  project.compile(from);
  const { code = "", imports = {} } = project.modules[from] ?? {};
  return (
    /\b(await|return|=>) fetch\(/.test(code) ||
    Object.entries(imports).some(([specifier, file]) =>
      doesIo(project, IO_PACKAGE.test(specifier) ? specifier : file, seen),
    )
  );
}

/** The source of a value that is known without loading its file. */
function known({ checker }, { steps, node }) {
  const type = checker.getTypeAtLocation(node);
  if (type.isLiteral()) return JSON.stringify(type.value);
  const symbol = checker.getSymbolAtLocation(node);
  const initializer = symbol && ts.skipAlias(symbol, checker).valueDeclaration?.initializer;
  const written = initializer && ts.skipOuterExpressions(initializer);
  const isComputed = (each) =>
    isTransparent(each) ||
    ts.isFunctionLike(each) ||
    ts.isShorthandPropertyAssignment(each) ||
    (ts.isIdentifier(each) && each.parent.name !== each);
  const isSetting = node.name && !/^[A-Z]/.test(node.getText()) && !/^[A-Z]/.test(node.name.text);
  if (written && !isSetting && written.getWidth() < 1000 && !descendants(written, isComputed).length)
    return written.getText();
  // The members of a generated enum, such as Prisma's, are their own names.
  const isMember = /^[A-Z]\w*\.[A-Z]\w*$/.test(node.getText()) && type.flags & ts.TypeFlags.Any;
  return isMember && !/(Error|Exception)$/.test(steps.at(-1)) ? JSON.stringify(steps.at(-1)) : undefined;
}

/** The `value` that the factory returns, and the `locals` that it declares first. */
function factoryOf(project, root, api) {
  const locals = [];
  const written = ({ members, use }, name) => {
    const link = [...members.keys()].find(isLink);
    const entries = [...members]
      .filter(([step]) => !isLink(step))
      .map(([step, branch]) => `${isName(step) ? step : JSON.stringify(step)}: ${written(branch, step)}`);
    const maker = link ? linked(members.get(link), link, name) : use?.call && `${api}.fn()`;
    if (maker) return entries.length ? `Object.assign(${maker}, { ${entries} })` : maker;
    return entries.length || !use ? `{ ${entries} }` : (known(project, use) ?? placeholder(project, use, name));
  };
  const linked = (made, link, name) => {
    if (!made.members.size && link === BUILT_WITH_NEW) return classNamed(name);
    if (!made.members.size && !made.use?.call)
      return ts.isDecorator(made.use.node.parent) ? "() => () => {}" : "() => ({})";
    const value = written(made, name);
    const local = `instance${locals.length ? locals.length + 1 : ""}`;
    locals.push(`const ${local} = ${value};`);
    return link === CALLED ? `() => ${local}` : `function () { return ${local}; }`;
  };
  return { value: written(root, ""), locals };
}

const isFunction = ({ checker }, node) => checker.getTypeAtLocation(node).getCallSignatures().length > 0;
const classNamed = (name) => (/(Error|Exception)$/.test(name) ? "class extends Error {}" : "class {}");

function placeholder({ checker }, { node }, name) {
  const type = checker.getNonNullableType(checker.getTypeAtLocation(node));
  if (ts.isDecorator(node.parent) || isFunction({ checker }, node)) return "() => {}";
  if (/^[A-Z][a-z]/.test(name === "default" ? node.getText() : name)) return classNamed(name);
  if (type.flags & ts.TypeFlags.NumberLike) return "1";
  if (type.flags & ts.TypeFlags.BooleanLike) return "false";
  return checker.isArrayType(type) ? "[]" : type.flags & ts.TypeFlags.Object ? "{}" : JSON.stringify(name);
}

module.exports = { doesIo, doublesOf, runsLater };
