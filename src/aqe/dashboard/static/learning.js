import { byId, call, chip, count, empty, fill, html, interval, list, note, percent, signed, svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [760, 250, 46, 14, 12, 28];
const MOST_ACTIONS = 8;

function chart(curve, baseline) {
  const rewards = [baseline, ...curve.map((point) => point.reward)];
  const step = Math.max(...rewards) - Math.min(...rewards) > 1 ? 0.5 : 0.25;
  const low = Math.floor(Math.min(...rewards) / step - 0.1) * step;
  const high = Math.ceil(Math.max(...rewards) / step + 0.1) * step;
  const [first, last] = [curve[0].tasks, curve.at(-1).tasks];
  const x = (tasks) => LEFT + ((tasks - first) / (last - first)) * (WIDTH - LEFT - RIGHT);
  const y = (reward) => TOP + ((high - reward) / (high - low)) * (HEIGHT - TOP - BOTTOM);
  const rule = (reward, kind) => svg("line", { class: kind, x1: LEFT, x2: WIDTH - RIGHT, y1: y(reward), y2: y(reward) });
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);
  const levels = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, index) => low + index * step);
  const points = curve.map((point) => `${x(point.tasks)},${y(point.reward)}`).join(" ");
  return svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Mean reward by task, against the baseline" },
    levels.map((level) => [rule(level, "grid"), label(signed(level), LEFT - 8, y(level) + 4, "end")]),
    svg("polygon", { class: "area", points: `${x(first)},${y(baseline)} ${points} ${x(last)},${y(baseline)}` }),
    rule(baseline, "baseline"),
    label("baseline", WIDTH - RIGHT, y(baseline) + 15, "end"),
    svg("polyline", { class: "line", points }),
    curve.map(({ tasks, reward }) =>
      svg("circle", { cx: x(tasks), cy: y(reward), r: 3 }, svg("title", {}, `Task ${tasks}: ${signed(reward)}`))),
    label(`task ${count(first)}`, LEFT, HEIGHT - 6, "start"),
    label(`task ${count(last)}`, WIDTH - RIGHT, HEIGHT - 6, "end"));
}

function progress({ curve, baseline, improvement, explorationRate }) {
  if (curve.length < 2) return empty("The curve starts after an agent's second task.", "aqe test generate FILE");
  const tone = improvement?.low > 0 ? "good" : improvement?.high < 0 ? "bad" : "";
  return [
    html("p", { class: "chips" },
      chip(improvement ? `Gain over the baseline ${interval(improvement)}` : "Too few tasks to measure a gain", tone),
      chip(`Exploration ${percent(explorationRate)}`)),
    chart(curve, baseline),
  ];
}

function heatTable({ states, statesLeftOut }) {
  if (!states.length) return empty("What each strategy is worth in each state will appear here.");
  // Each state's best action gets a column before any state's second best.
  const ranked = states.flatMap((state) => state.actions.map(({ action }, rank) => ({ action, rank })));
  const actions = [...new Set(ranked.sort((a, b) => a.rank - b.rank).map(({ action }) => action))];
  const shown = actions.slice(0, MOST_ACTIONS);
  const largest = Math.max(0.01, ...states.flatMap((state) => state.actions.map(({ qValue }) => Math.abs(qValue))));
  const cell = (state, action) => {
    const value = state.actions.find((known) => known.action === action);
    if (!value) return html("td", { class: "untried" }, "·");
    return html("td", {
      class: `${value.qValue < 0 ? "bad" : "good"} ${value === state.actions[0] ? "best" : ""}`,
      title: `Expected reward ${signed(value.expectedReward)}, from ${count(value.updateCount)} experiences`,
      "--strength": percent(0.06 + (0.4 * Math.abs(value.qValue)) / largest),
    }, signed(value.qValue));
  };
  const leftOut = [[statesLeftOut, "rarer states"], [actions.length - shown.length, "weaker strategies"]];
  return [
    html("div", { class: "scroll" }, html("table", {},
      html("tr", {}, html("th", { scope: "col" }, "State"), shown.map((action) => html("th", { scope: "col" }, action))),
      states.map((state) => html("tr", {}, html("th", { scope: "row" }, state.description), shown.map((action) => cell(state, action)))))),
    note("The outlined strategy has the best record.", leftOut.map(([number, what]) => number > 0 && ` ${count(number)} ${what} are left out.`)),
  ];
}

const pattern = (tone) => ({ pattern, usageCount, successRate }) => [
  html("p", {}, pattern),
  html("p", { class: "chips" }, chip(usageCount ? `${percent(successRate)} success` : "new", tone), `${count(usageCount)} uses`),
];

const experiment = ({ summary, difference, samplesA, samplesB }) => [
  html("strong", {}, summary),
  note(difference && `Reward ${interval(difference)}. `, `${count(samplesA)} and ${count(samplesB)} outcomes.`),
];

async function showAgent() {
  const agent = byId("agent").value || undefined;
  const [status, policy] = await Promise.all([call("learn_status", { agent }), agent ? call("learn_policy", { agent }) : { states: [] }]);
  if ((byId("agent").value || undefined) !== agent) return;
  const patterns = [...status.patterns.slice(0, 3).map(pattern("good")), ...status.failurePatterns.slice(0, 1).map(pattern("bad"))];
  fill("curve", progress(status));
  fill("policy", heatTable(policy));
  fill("discovered", list(patterns, empty("A strategy that keeps succeeding, or failing, becomes a pattern.")));
  fill("experiments", list(status.experiments.map(experiment), empty("Compare two strategies.", "aqe learn compare A B")));
}

export function showAgents(agents) {
  const select = byId("agent");
  const chosen = select.value;
  fill("agent", agents.map(({ agent }) => new Option(agent, agent, false, agent === chosen)));
  select.hidden = !agents.length;
  return showAgent();
}

byId("agent").addEventListener("change", showAgent);
