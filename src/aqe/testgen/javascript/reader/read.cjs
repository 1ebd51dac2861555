// Reads the module without running it, and prints all that the engine and the workers need to know about it.
const fs = require("node:fs");
const ts = require("typescript");
const { Catalogue } = require("./catalogue.cjs");
const { examplesOf } = require("./examples.cjs");
const { Instrumenter } = require("./instrument.cjs");
const { Project } = require("./project.cjs");
const { STOCK } = require("./stock.cjs");
const { surroundingsOf } = require("./surroundings.cjs");

const TELLS_TIME = /\bDate\.now\b|\bnew Date(\(\)|(?!\s*\())|\bset(Timeout|Interval)\(|\bperformance\.now\b/;

function read(request) {
  const project = new Project(request.source);
  const { file, program } = project;
  const syntactic = program.getSyntacticDiagnostics(file);
  if (syntactic.length) {
    const [{ start, messageText }] = syntactic;
    const line = file.getLineAndCharacterOfPosition(start).line + 1;
    return { failed: `line ${line} does not compile: ${ts.flattenDiagnosticMessageText(messageText, " ")}` };
  }
  const { text, places, sites, mutants, comparisons, entries } = new Instrumenter(file);
  const catalogue = new Catalogue(project, entries);
  const commonJs = !ts.isExternalModule(file);
  // jest hoists its mocks only for `require`, and vitest only for `import`.
  const canMockModules = request.framework === "jest" ? !request.nativeModules : !commonJs;
  const surroundings = surroundingsOf(project, catalogue, { canMockModules });
  const tellsTime = TELLS_TIME.test(file.text);
  if (tellsTime) catalogue.addWaiting(request.framework === "jest" ? "jest" : "vi");
  const variables = file.statements
    .filter((each) => ts.isVariableStatement(each) && !(ts.getCombinedModifierFlags(each) & ts.ModifierFlags.Ambient))
    .flatMap((each) => each.declarationList.declarations)
    .filter(({ name, initializer }) => ts.isIdentifier(name) && !(initializer && ts.isRequireCall(initializer, true)));
  project.compile(file.fileName, `${text}\n;$aqe.state = () => [${variables.map(({ name }) => name.text)}];`);
  for (const test of request.tests) project.compile(test);
  for (const { from } of Object.values(catalogue.imports)) if (from.startsWith("/")) project.compile(from);
  const { module, imports, lineage, targets, hidden } = catalogue;
  const resolution = ts.getEmitModuleResolutionKind(project.declared);
  return {
    subject: {
      ...{ targets: [...targets.values()], places, comparisons, mutants, lineage, stock: STOCK, fixtures: [] },
      ...{ surroundings: surroundings.places, names: [], clock: tellsTime ? { Date: "stopped" } : {} },
    },
    ...{ source: file.fileName, module, imports, mocks: surroundings.mocks, hidden: [...hidden], sites, commonJs },
    modules: project.modules,
    examples: examplesOf(catalogue, [...request.tests, ...request.callSites], request.candidates),
    needsExtensions: [ts.ModuleResolutionKind.Node16, ts.ModuleResolutionKind.NodeNext].includes(resolution),
    ambientTypes: project.declared.types ?? null,
  };
}

process.stdout.write(JSON.stringify(read(JSON.parse(fs.readFileSync(0, "utf8")))));
