// Reads the module, and prints all that the engine and the workers need to know about it.
const fs = require("node:fs");
const ts = require("typescript");
const { Catalogue } = require("./catalogue.cjs");
const { examplesOf } = require("./examples.cjs");
const { Instrumenter } = require("./instrument.cjs");
const { environmentFor, loadTester } = require("./loading.cjs");
const { Project, descendants } = require("./project.cjs");
const { STOCK } = require("./stock.cjs");
const { surroundingsOf } = require("./surroundings.cjs");

const { writeSync } = fs;
const exit = process.reallyExit.bind(process);

function read(request) {
  const project = new Project(request.source);
  const { file, program } = project;
  const syntactic = program.getSyntacticDiagnostics(file);
  if (syntactic.length) {
    const [{ start, messageText }] = syntactic;
    const line = file.getLineAndCharacterOfPosition(start).line + 1;
    return { failed: `line ${line} does not compile: ${ts.flattenDiagnosticMessageText(messageText, " ")}` };
  }
  const { text, places, sites, mutants, comparisons, entries } = new Instrumenter(project);
  const variables = file.statements
    .filter((each) => ts.isVariableStatement(each) && !(ts.getCombinedModifierFlags(each) & ts.ModifierFlags.Ambient))
    .flatMap((each) => each.declarationList.declarations)
    .filter(({ name, initializer }) => ts.isIdentifier(name) && !(initializer && ts.isRequireCall(initializer, true)));
  project.compile(file.fileName, `${text}\n;$aqe.state = () => [${variables.map(({ name }) => name.text)}];`);
  project.canLoad = loadTester(project, sites);
  const catalogue = new Catalogue(project, entries);
  const [commonJs, isJest] = [!ts.isExternalModule(file), request.framework === "jest"];
  const api = isJest ? "jest" : "vi";
  // vitest cannot mock `require`, and a factory of jest's for a native module cannot load the real one.
  const abilities = { api, canMock: isJest || !commonJs, canMockPartly: !isJest || !request.nativeModules };
  const surroundings = surroundingsOf(catalogue, abilities);
  for (const test of request.tests) project.compile(test);
  for (const { from } of Object.values(catalogue.imports)) if (from.startsWith("/")) project.compile(from);
  const { module, imports, lineage, targets, hidden } = catalogue;
  const resolution = ts.getEmitModuleResolutionKind(project.declared);
  const reading = {
    subject: {
      ...{ targets: [...targets.values()], places, comparisons, mutants, lineage, stock: STOCK, fixtures: [] },
      ...{ surroundings: surroundings.places, names: [], clock: surroundings.clock },
    },
    ...{ source: file.fileName, module, imports, mocks: surroundings.mocks, hidden: [...hidden], sites, commonJs },
    modules: project.modules,
    awaits: descendants(file, ts.isAwaitExpression).some((node) => !ts.findAncestor(node, ts.isFunctionLike)),
    examples: examplesOf(catalogue, [...request.tests, ...request.callSites], request.candidates),
    needsExtensions: [ts.ModuleResolutionKind.Node16, ts.ModuleResolutionKind.NodeNext].includes(resolution),
    ambientTypes: project.declared.types ?? null,
  };
  return { ...reading, environment: environmentFor(reading, file.text) };
}

// The imports that were tried may have silenced the standard streams, or left work that would keep the process alive.
try {
  const answer = Buffer.from(JSON.stringify(read(JSON.parse(fs.readFileSync(0, "utf8")))));
  for (let sent = 0; sent < answer.length;) sent += writeSync(1, answer, sent);
  exit(0);
} catch (error) {
  writeSync(2, String(error?.stack));
  exit(1);
}
