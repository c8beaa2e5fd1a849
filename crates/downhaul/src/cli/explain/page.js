// Draws the page from its data. Strings only ever become text nodes and attribute values.
"use strict";
const byId = (id) => document.getElementById(id);
const { title, totals, headings: numbers, caveat, sharing, program, assembly, figures, nanoseconds } =
  JSON.parse(byId("data").textContent);
const { rows, repeats, buffers } = program;
const ROW_HEIGHT = 26;
const GUTTER = 84;

/** For each row, the elements that light up when it is chosen. */
const marks = rows.map(() => []);
const rowOf = [];
rows.forEach((row, number) => row.steps.forEach((step) => (rowOf[step] = number)));
const weights = nanoseconds ?? rowOf.map((number) => rows[number].bytes);
const weightOf = (row) => row.steps.reduce((sum, step) => sum + weights[step], 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 1);
const colour = (row) => (row.cores.length > 1 ? "both" : row.cores[0]);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("edges").namespaceURI, tag), attributes, children);

function choosing(number, node) {
  marks[number].push(node);
  node.addEventListener("click", () => choose(number));
  return node;
}

function cores(row) {
  const pills = row.cores.map((core) => html("span", { class: `core ${core}` }, core));
  return pills.flatMap((pill, at) => (at ? [html("b", { class: "arrow" }, "›"), pill] : [pill]));
}

function drawHeader() {
  document.title = byId("title").textContent = title;
  for (const [value, name] of totals) {
    byId("totals").append(html("div", {}, html("dt", {}, name), html("dd", {}, value)));
  }
  if (caveat) byId("totals").after(html("p", { class: "caveat" }, caveat));
}

/** What each device holds, and what it sends. */
function drawSharing() {
  for (const { rows: lines, summary } of sharing ?? []) {
    const cells = (line, at) => line.map((cell) => html(at ? "td" : "th", {}, cell));
    const table = html("table", {}, ...lines.map((line, at) => html("tr", {}, ...cells(line, at))));
    byId("sharing").append(html("details", {}, html("summary", {}, summary), table));
  }
}

/** Steps are as wide as their times, or all alike if nothing was measured. */
function drawCharts() {
  const starts = [0];
  rowOf.forEach((_, step) => starts.push(starts[step] + (nanoseconds?.[step] ?? 1)));
  const scale = 1000 / largest(starts);
  const box = (first, last, bottom, height, label) => {
    const [x, row] = [starts[first] * scale, rows[rowOf[first]]];
    const shape = { x, width: starts[last + 1] * scale - x, y: 100 - bottom - height, height };
    return choosing(rowOf[first], svg("rect", { ...shape, class: colour(row) }, svg("title", {}, label ?? row.name)));
  };
  const rate = (number, step) => (rows[number].operations * figures[number].calls) / rows[number].steps.length / (weights[step] || 1);
  const heights = nanoseconds ? rowOf.map(rate) : weights;
  const tallest = largest(heights);
  const [heading, axes] = nanoseconds
    ? ["Time profile", `one run from left to right; the height is speed, up to ${tallest.toFixed(0)} GFLOP/s`]
    : ["Bytes moved", "step by step; --inputs adds times"];
  byId("profile-heading").append(heading, html("small", {}, axes));
  heights.forEach((height, step) => byId("profile").append(box(step, step, 0, 4 + (96 * height) / tallest)));
  const percent = (bytes) => (100 * bytes) / program.arena_bytes;
  for (const { first, last, offset, bytes } of buffers) {
    byId("arena").append(box(first, last, percent(offset), percent(bytes), `${bytes} bytes at ${offset}`));
  }
  for (const id of ["profile", "arena"]) byId(id).setAttribute("viewBox", "0 0 1000 100");
}

function drawTable() {
  const headings = ["", "core", "kernel"].map((name) => html("th", { class: "text" }, name));
  headings.push(...[...numbers, ""].map((name) => html("th", {}, name)));
  document.querySelector("thead").append(html("tr", {}, ...headings));
  const heaviest = largest(rows.map(weightOf));
  const starting = new Map(repeats.map((repeat) => [repeat.first, repeat]));
  rows.forEach((row, number) => {
    const { calls, bytes, measured, divided } = figures[number];
    const repeat = starting.get(number);
    const line = html("tr", { tabindex: 0 });
    if (repeat) line.append(html("td", { class: "repeat", rowspan: repeat.rows }, `×${repeat.rounds}`));
    else if (row.steps.length === 1) line.append(html("td"));
    const place = html("span", { class: "place" }, row.within.map((name) => `${name}: `).join(""));
    const bar = html("span", { class: `bar ${colour(row)}`, style: `width: ${(60 * weightOf(row)) / heaviest}px` });
    line.append(
      html("td", { class: "text" }, ...cores(row)),
      html("td", { class: "text" }, place, row.name),
      ...[calls, bytes, ...(measured ?? []), ...(divided ?? [])].map((value) => html("td", {}, value)),
      html("td", {}, bar),
    );
    line.addEventListener("keydown", (event) => event.key === "Enter" && choose(number));
    document.querySelector("tbody").append(choosing(number, line));
  });
}

/** A node beside each row, and an arc for each value that passes between two. */
function drawGraph() {
  const [graph, x, y] = [byId("edges"), GUTTER - 9, (number) => (number + 0.5) * ROW_HEIGHT];
  graph.setAttribute("height", rows.length * ROW_HEIGHT);
  rows.forEach((row, to) => {
    for (const { from, is_transfer } of row.reads) {
      const bulge = x - Math.min(96, 24 * Math.sqrt(Math.abs(to - from) || 1));
      const spread = from === to ? 14 : 0;
      const d = `M${x} ${y(from)} C${bulge} ${y(from) + spread} ${bulge} ${y(to) - spread} ${x} ${y(to)}`;
      const arc = svg("path", { d, class: `${is_transfer ? "transfer" : ""} ${from >= to ? "back" : ""}` });
      graph.append(arc);
      [from, to].forEach((end) => marks[end].push(arc));
    }
  });
  rows.forEach((row, number) => graph.append(svg("circle", { cx: x, cy: y(number), r: 6, class: colour(row) })));
}

function choose(number) {
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  for (const node of marks[number]) node.classList.add("chosen");
  const row = rows[number];
  const sources = row.sources.map(
    ({ line, text, origin }) => `${String(line ?? "").padStart(5)}  ${text}${origin ? `\n       ${origin}` : ""}`,
  );
  byId("details").replaceChildren(
    html("h2", {}, row.name),
    html("p", {}, ...cores(row)),
    html("h3", {}, row.steps.length > 1 ? `Source ops, in the first of ${row.steps.length} rounds` : "Source ops"),
    html("pre", {}, sources.join("\n") || "None: this copy keeps a value that would be overwritten."),
    html("h3", {}, "IR"),
    html("pre", {}, row.ir),
  );
  const { code } = figures[number];
  if (code) byId("details").append(html("h3", {}, `Assembly of ${code}`), html("pre", {}, assembly[code]));
}

drawHeader();
drawSharing();
drawCharts();
drawTable();
drawGraph();
if (rows.length) choose(rows.reduce((best, row, at) => (weightOf(row) > weightOf(rows[best]) ? at : best), 0));
else byId("details").append("The program needs no kernel.");
