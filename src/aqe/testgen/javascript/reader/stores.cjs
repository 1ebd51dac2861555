// The actions of Redux Toolkit slices and Zustand stores, whose code only the library calls.
const ts = require("typescript");
const { descendants } = require("./project.cjs");

const functionOf = (member) => [member, member?.initializer].find((node) => node?.body);
const optionOf = (call, name) => call.arguments[0]?.properties?.find((each) => each.name?.text === name);

/** Descriptions of targets, for an export that `origin` made. */
function actionsOf({ checker }, name, type, origin) {
  if (!origin) return [];
  if (type.getProperty("getState") && type.getProperty("setState")) return ofStore(checker, name, type, origin);
  const isReducer = origin.name?.text === "reducer";
  const slice = isReducer ? madeBy(checker, origin.expression) : origin;
  const isSlice = slice && ts.isCallExpression(slice) && slice.expression.getText() === "createSlice";
  return isSlice ? ofSlice(checker, isReducer ? name : `${name}.reducer`, slice) : [];
}

function madeBy(checker, name) {
  const symbol = checker.getSymbolAtLocation(name);
  return symbol && ts.skipAlias(symbol, checker).valueDeclaration?.initializer;
}

function ofSlice(checker, reducer, slice) {
  const prefix = checker.getTypeAtLocation(optionOf(slice, "name")?.initializer ?? slice).value;
  const own = (optionOf(slice, "reducers")?.initializer?.properties ?? []).map((member) => ({
    type: prefix && `${prefix}/${member.name?.text}`,
    code:
      functionOf(member) ?? functionOf(member.initializer?.properties?.find(({ name }) => name?.text === "reducer")),
  }));
  const isCase = (node) => ts.isCallExpression(node) && node.expression.name?.text === "addCase";
  const others = descendants(slice, isCase).map(({ arguments: [action, code] }) => {
    const label = madeBy(checker, action.expression ?? action)?.arguments?.[0]?.text;
    return { type: label && [label, action.name?.text].filter(Boolean).join("/"), code: functionOf(code) };
  });
  const described = ({ type, code }) => {
    const [state, action] = code.parameters;
    const initial = optionOf(slice, "initialState");
    const parameters = [
      ["state", checker.getTypeAtLocation(initial?.initializer ?? initial?.name ?? slice), state ? [state] : []],
    ];
    const isRead = (field) => action && new RegExp(`\\b${field}\\b`).test(code.getText());
    const fields = ["payload", "error", "meta"].filter(isRead);
    for (const field of fields) {
      const member = checker.getTypeAtLocation(action).getProperty(field);
      const uses = descendants(code, (node) => node.name?.text === field && !ts.isPropertyAssignment(node));
      parameters.push([field, member ? checker.getTypeOfSymbol(member) : checker.getAnyType(), uses]);
    }
    const given = fields.map((field, at) => `, ${field}: {${at + 1}}`).join("");
    return { name: type, code, parameters, template: `${reducer}({0}, {{ type: ${JSON.stringify(type)}${given} }})` };
  };
  return [...own, ...others].filter(({ type, code }) => type && code).map(described);
}

function ofStore(checker, store, type, origin) {
  const state = checker.getTypeOfSymbol(type.getProperty("getState")).getCallSignatures()[0]?.getReturnType();
  const isAction = (node) =>
    node.parent && ts.isObjectLiteralExpression(node.parent) && functionOf(node) && state?.getProperty(node.name?.text);
  return descendants(origin, isAction).map((member) => {
    const [code, name] = [functionOf(member), member.name.text];
    const parameters = code.parameters.map((each, at) => [
      each.name.text ?? `options${at + 1}`,
      checker.getTypeAtLocation(each),
      [each],
    ]);
    const given = parameters.map((_, at) => `{${at}}`).join(", ");
    return { name: `${store}.${name}`, code, parameters, template: `${store}.getState().${name}(${given})` };
  });
}

module.exports = { actionsOf };
