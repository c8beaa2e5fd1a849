// Draws the page from its data. Strings only ever become text nodes and attribute values.
"use strict";
const byId = (id) => document.getElementById(id);
const { title, totals, headings: numbers, caveat, sharing, program, assembly, figures, nanoseconds } =
  JSON.parse(byId("data").textContent);
const { rows, repeats, buffers } = program;
const GUTTER = 64;
const BYTES = ["B", "kB", "MB", "GB", "TB"];
const TIMES = ["ns", "µs", "ms", "s"];

/** For each row, the elements that light up when it is chosen. */
const marks = rows.map(() => []);
const rowOf = [];
rows.forEach((row, number) => row.steps.forEach((step) => (rowOf[step] = number)));
const weights = nanoseconds ?? rowOf.map((number) => rows[number].bytes);
const weightOf = (row) => row.steps.reduce((sum, step) => sum + weights[step], 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 1);
const colour = (row) => (row.cores.length > 1 ? "both" : row.cores[0]);
const repeatOf = [];
for (const repeat of repeats) for (let at = 0; at < repeat.rows; at++) repeatOf[repeat.first + at] = repeat;

/** The numbers of the rows that the table shows, in their order. */
let shown = [];
let chosen;
let order = { column: 0, sign: 1 };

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
  node.addEventListener("click", () => {
    choose(number);
    byId("details").firstChild.scrollIntoView({ block: "nearest" });
  });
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

/** Round numbers from 0 to `most`, in the fitting one of `units`, each a thousand of the last. */
function drawAxis(chart, side, most, name, units = []) {
  const power = Math.max(0, Math.min(Math.floor(Math.log10(most) / 3), units.length - 1));
  const end = most / 1000 ** power;
  const decade = 10 ** Math.floor(Math.log10(end / 5));
  const round = [1, 2, 5, 10].map((factor) => factor * decade).find((step) => end / step <= 5);
  const step = power ? round : Math.max(1, round);
  const edge = side === "x" ? "left" : "bottom";
  for (let at = 0; at * step <= end; at++) {
    const style = `${edge}: ${(100 * at * step) / end}%`;
    chart.after(html("span", { class: `tick ${side}`, style }, Number((at * step).toPrecision(3))));
  }
  chart.after(html("span", { class: `axis ${side}` }, units.length ? `${name} (${units[power]})` : name));
}

/** Steps are as wide as their times, or all alike if nothing was measured. */
function drawCharts() {
  const [profile, arena, starts] = [byId("profile"), byId("arena"), [0]];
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
  const [heading, remark] = nanoseconds ? ["Time profile", "one run"] : ["Bytes moved", "--inputs adds times"];
  byId("profile-heading").append(heading, html("small", {}, remark));
  heights.forEach((height, step) => profile.append(box(step, step, 0, Math.max(2, (100 * height) / tallest))));
  const percent = (bytes) => (100 * bytes) / program.arena_bytes;
  for (const { first, last, offset, bytes } of buffers) {
    arena.append(box(first, last, percent(offset), percent(bytes), `${bytes} bytes at ${offset}`));
  }
  for (const chart of [profile, arena]) drawAxis(chart, "x", largest(starts), ...(nanoseconds ? ["time", TIMES] : ["step"]));
  drawAxis(profile, "y", tallest, ...(nanoseconds ? ["speed", ["GFLOP/s"]] : ["moved", BYTES]));
  drawAxis(arena, "y", largest([program.arena_bytes]), "address", BYTES);
}

const cellsOf = figures.map(({ calls, bytes, measured, divided }) => [calls, bytes, ...(measured ?? []), ...(divided ?? [])]);

/** Each has a heading, and what it sorts a row's number by. Figures start with the largest. */
const columns = [
  { name: "#", key: (number) => number },
  { name: "core", key: (number) => rows[number].cores.join(), isText: true },
  { name: "kernel", key: (number) => rows[number].name, isText: true },
  ...numbers.map((name, at) => {
    const exact = { bytes: (row) => row.bytes, time: weightOf, share: weightOf }[name];
    return { name, key: (number) => exact?.(rows[number]) ?? (parseFloat(cellsOf[number][at]) || 0), firstSign: -1 };
  }),
];

function drawHeadings() {
  const headings = columns.map(({ name, isText, firstSign }, column) => {
    const heading = html("th", { class: isText ? "text" : "" }, html("button", {}, name));
    heading.addEventListener("click", () => {
      order = { column, sign: order.column === column ? -order.sign : (firstSign ?? 1) };
      arrange();
    });
    return heading;
  });
  document.querySelector("thead").append(html("tr", {}, html("td"), ...headings));
}

const heaviest = largest(rows.map(weightOf));
const lines = rows.map((row, number) => {
  const place = html("span", { class: "place" }, row.within.map((name) => `${name}: `).join(""));
  const bar = html("span", { class: `bar ${colour(row)}`, style: `width: ${(100 * weightOf(row)) / heaviest}%` });
  const line = html(
    "tr",
    { tabindex: 0 },
    html("td", { class: repeatOf[number] ? "repeat" : "" }),
    html("td", { class: "place" }, number),
    html("td", { class: "text" }, ...cores(row)),
    html("td", { class: "text name" }, place, row.name, bar),
    ...cellsOf[number].map((value) => html("td", {}, value)),
  );
  line.addEventListener("keydown", (event) => event.key === "Enter" && choose(number));
  return choosing(number, line);
});
const searchable = rows.map(({ name, kernel, cores: used, within, sources }) =>
  [name, kernel, ...used, ...within, ...sources.flatMap(({ text, origin }) => [text, origin])].join(" ").toLowerCase(),
);

/** Shows the rows that have every word of the search, in the order that was asked for. */
function arrange() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const matches = searchable.map((text) => words.every((word) => text.includes(word)));
  const keys = rows.map((_, number) => columns[order.column].key(number));
  shown = [...rows.keys()].filter((number) => matches[number]);
  shown.sort((a, b) => order.sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));

  const body = document.querySelector("tbody");
  body.replaceChildren();
  shown.forEach((number, at) => {
    const repeat = repeatOf[number];
    lines[number].firstChild.textContent = repeat && repeat !== repeatOf[shown[at - 1]] ? `×${repeat.rounds}` : "";
    body.append(lines[number]);
  });
  marks.forEach((nodes, number) => nodes.forEach((node) => node.classList.toggle("hidden", !matches[number])));
  document.querySelectorAll("thead th").forEach((heading, column) => {
    heading.ariaSort = column === order.column ? (order.sign > 0 ? "ascending" : "descending") : null;
  });
  byId("count").textContent = shown.length < rows.length ? `${shown.length} of ${rows.length}` : "";
  drawGraph();
}

/** A node beside each row, and an arc for each value that passes between two. */
function drawGraph() {
  const [graph, x] = [byId("edges"), GUTTER - 9];
  const table = document.querySelector("#graph table").getBoundingClientRect();
  const boxes = shown.map((number) => [number, lines[number].getBoundingClientRect()]);
  const heights = new Map(boxes.map(([number, { top, height }]) => [number, top + height / 2 - table.top]));
  graph.setAttribute("height", table.height);
  graph.replaceChildren();
  for (const [to, end] of heights) {
    for (const { from, is_transfer } of rows[to].reads.filter((edge) => heights.has(edge.from))) {
      const start = heights.get(from);
      const distance = Math.abs(end - start) || 26;
      // A curve gets three quarters of the way to its control points.
      const bulge = x - ((x - 2) / 0.75) * (distance / (distance + 70));
      const spread = from === to ? 14 : 0;
      const d = `M${x} ${start} C${bulge} ${start + spread} ${bulge} ${end - spread} ${x} ${end}`;
      const kinds = [is_transfer && "transfer", from >= to && "back", [from, to].includes(chosen) && "chosen"];
      graph.append(svg("path", { d, class: kinds.filter(Boolean).join(" ") }));
    }
  }
  for (const [number, cy] of heights) graph.append(svg("circle", { cx: x, cy, r: 6, class: colour(rows[number]) }));
}

function code(text) {
  const block = html("pre");
  for (const line of text.trimEnd().split("\n")) {
    block.append(html("span", { style: `--hang: ${Math.min(line.search(/\S|$/), 12) + 4}ch` }, `${line}\n`));
  }
  return block;
}

function choose(number) {
  for (const node of document.querySelectorAll(".chosen")) node.classList.remove("chosen");
  for (const node of marks[number]) node.classList.add("chosen");
  chosen = number;
  drawGraph();
  const row = rows[number];
  const sources = row.sources.map(
    ({ line, text, origin }) => `${line ? `${line}: ` : ""}${text}${origin ? `\n  ${origin}` : ""}`,
  );
  byId("details").replaceChildren(
    html("h2", {}, row.name),
    html("p", {}, ...cores(row)),
    html("h3", {}, row.steps.length > 1 ? `Source ops, in the first of ${row.steps.length} rounds` : "Source ops"),
    code(sources.join("\n") || "None: this copy keeps a value that would be overwritten."),
    html("h3", {}, "IR"),
    code(row.ir),
  );
  const symbol = figures[number].code;
  if (symbol) byId("details").append(html("h3", {}, `Assembly of ${symbol}`), code(assembly[symbol]));
}

drawHeader();
drawSharing();
drawCharts();
drawHeadings();
arrange();
byId("search").addEventListener("input", arrange);
// Names wrap, so rows change their heights with the window.
new ResizeObserver(drawGraph).observe(document.querySelector("#graph table"));
if (rows.length) choose(rows.reduce((best, row, at) => (weightOf(row) > weightOf(rows[best]) ? at : best), 0));
else byId("details").append("The program needs no kernel.");
