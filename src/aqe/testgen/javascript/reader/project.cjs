// The project as TypeScript sees it: its options, where imports lead, and its files compiled to CommonJS.
const fs = require("node:fs");
const { isBuiltin } = require("node:module");
const path = require("node:path");
const ts = require("typescript");
const { aliasesFor } = require("./aliases.cjs");

const SCRIPT = /\.[cm]?[jt]sx?$/;

/** The options of the nearest tsconfig.json or jsconfig.json; through its references, if it holds no files itself. */
function optionsFor(file) {
  const find = (name) => ts.findConfigFile(path.dirname(file), ts.sys.fileExists, name);
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} };
  const read = (config) => config && ts.getParsedCommandLineOfConfigFile(config, {}, host);
  const nearest = read(find("tsconfig.json") ?? find("jsconfig.json"));
  const referenced = (nearest?.projectReferences ?? []).map((each) => read(ts.resolveProjectReferencePath(each)));
  return { ...(referenced.find((each) => each?.fileNames.includes(file)) ?? nearest)?.options };
}

function walk(node, visit) {
  visit(node);
  ts.forEachChild(node, (child) => walk(child, visit));
}

function descendants(node, wanted) {
  const found = [];
  walk(node, (each) => wanted(each) && found.push(each));
  return found;
}

/** Whether the node only wraps an expression, and has the same value. */
const isTransparent = (node) =>
  [ts.isParenthesizedExpression, ts.isAssertionExpression, ts.isNonNullExpression, ts.isSatisfiesExpression].some(
    (is) => is(node),
  );
const packageOf = (specifier) => specifier.match(/^(@[^/]+\/)?[^/.][^/]*/)?.[0];
const unresolved = (specifier, from) => (specifier.startsWith(".") ? path.join(from, "..", specifier) : specifier);
const isDiscarded = ({ parent }) => ts.isExpressionStatement(ts.isAwaitExpression(parent) ? parent.parent : parent);

/** Whether a statement is in a function whose only effect is what it prints. */
function onlyPrints(statement) {
  const owner = ts.findAncestor(statement, ts.isFunctionLike);
  const isOther = (node) =>
    (ts.isReturnStatement(node) && node.expression) ||
    ts.isThrowStatement(node) ||
    (ts.isExpressionStatement(node) && !/^console\./.test(node.getText()));
  return Boolean(owner) && !descendants(owner, isOther).length;
}

class Project {
  constructor(source) {
    this.declared = optionsFor(source);
    this.options = {
      ...this.declared,
      ...{ allowJs: true, checkJs: true, noEmit: true, skipLibCheck: true, strictNullChecks: true, types: [] },
      ...{ module: ts.ModuleKind.Preserve, moduleResolution: ts.ModuleResolutionKind.Bundler, maxNodeModuleJsDepth: 0 },
      target: ts.ScriptTarget.ES2022,
      paths: { ...aliasesFor(source), ...this.declared.paths },
      pathsBasePath: this.declared.pathsBasePath ?? "/",
    };
    if (/\bBuffer\b|["']node:/.test(ts.sys.readFile(source))) this.options.types = ["node"];
    this.program = ts.createProgram([source], this.options);
    this.checker = this.program.getTypeChecker();
    this.file = this.program.getSourceFile(source);
    this.modules = {};
  }

  /** The project's own script that an import means, or nothing for a package. */
  resolve(specifier, from) {
    const options = { ...this.options, noDtsResolution: true, resolveJsonModule: true };
    const found = ts.resolveModuleName(specifier, from, options, ts.sys).resolvedModule?.resolvedFileName;
    return found && !found.includes("/node_modules/") ? found : undefined;
  }

  isInstalled(specifier) {
    const name = packageOf(specifier);
    const isIn = (folder) => fs.existsSync(path.join(folder, "node_modules", name)) || undefined;
    return isBuiltin(specifier) || Boolean(name && ts.forEachAncestorDirectory(this.file.fileName, isIn));
  }

  /** Whether `npm install` would supply it. */
  dependsOn(specifier) {
    const manifest = ts.findConfigFile(path.dirname(this.file.fileName), ts.sys.fileExists, "package.json");
    const { dependencies, devDependencies } = manifest ? ts.readJson(manifest, ts.sys) : {};
    return packageOf(specifier) in { ...dependencies, ...devDependencies };
  }

  /** The text or number that an expression always has: a literal's, an enum member's or a constant's. */
  constantOf(node) {
    const type = this.checker.getTypeAtLocation(node);
    if (type.isStringLiteral() || type.isNumberLiteral()) return type.value;
    const written = node.name && this.checker.getSymbolAtLocation(node)?.valueDeclaration?.initializer;
    if (written && ts.isStringLiteralLike(written)) return written.text;
    return /^[A-Z]\w*\.[A-Z_]+$/.test(node.getText()) && type.flags & ts.TypeFlags.Any ? node.name.text : undefined;
  }

  /** Compiles a file and all that it imports from the project. `text` stands in for the file's own. */
  compile(file, text = this.modules[file] ? "" : ts.sys.readFile(file)) {
    if (this.modules[file] || !SCRIPT.test(file) || text === undefined) return;
    const { experimentalDecorators, emitDecoratorMetadata, jsx, jsxImportSource, useDefineForClassFields, target } =
      this.declared;
    const { outputText, sourceMapText } = ts.transpileModule(text.replace(/^#!.*/, ""), {
      fileName: file.replace(/\.[cm]([jt]s)$/, ".$1"),
      compilerOptions: {
        ...{ module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022, esModuleInterop: true, sourceMap: true },
        ...{ experimentalDecorators, emitDecoratorMetadata, jsxImportSource },
        jsx: jsx === ts.JsxEmit.React ? jsx : ts.JsxEmit.ReactJSX,
        useDefineForClassFields: useDefineForClassFields ?? !(target < ts.ScriptTarget.ES2022),
      },
      transformers: { before: [forTheWorker] },
    });
    const imports = {};
    this.modules[file] = { code: outputText, imports, map: file === this.file.fileName ? sourceMapText : undefined };
    for (const { fileName: specifier } of ts.preProcessFile(outputText, true, true).importedFiles) {
      const found = this.resolve(specifier, file);
      imports[specifier] = found ? fs.realpathSync(found) : unresolved(specifier, file);
      if (found) this.compile(imports[specifier]);
    }
  }
}

/** Counts loop turns, supplies `import.meta`, and marks what is thrown on purpose, which no stack trace shows. */
function forTheWorker(context) {
  const { factory } = context;
  const probe = (name, ...given) => factory.createCallExpression(factory.createIdentifier(`$aqe.${name}`), [], given);
  const isRethrow = (node) =>
    ts.findAncestor(node, ts.isCatchClause)?.variableDeclaration?.name.getText() === node.expression.getText();
  const visit = (node) => {
    if (ts.isMetaProperty(node) && node.keywordToken === ts.SyntaxKind.ImportKeyword) {
      return factory.createIdentifier("$meta");
    }
    const visited = ts.visitEachChild(node, visit, context);
    if (ts.isBlock(node) && ts.isIterationStatement(node.parent, false)) {
      const turn = factory.createExpressionStatement(probe("turn"));
      return factory.updateBlock(visited, [turn, ...visited.statements]);
    }
    if (ts.isCallExpression(node) && /^(Promise\.)?reject$/.test(node.expression.getText()) && node.arguments[0]) {
      const isMade = !ts.isIdentifier(node.arguments[0]);
      if (isMade)
        return factory.updateCallExpression(visited, visited.expression, [], [probe("meant", visited.arguments[0])]);
    }
    if (!ts.isThrowStatement(node) || isRethrow(node)) return visited;
    return factory.updateThrowStatement(visited, probe("meant", visited.expression));
  };
  return visit;
}

module.exports = { Project, descendants, isDiscarded, isTransparent, onlyPrints, optionsFor, unresolved, walk };
