"use strict";
// Everything from the campaign goes in through `append`, as text.
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const SHAPES = ["svg", "path", "rect", "text"];

function make(tag, attributes, ...children) {
  const node = SHAPES.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const number = (value) => Math.round(value).toLocaleString("en");
const duration = (seconds) => (seconds < 5400 ? `${number(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`);

function plot(svg, column) {
  const points = [[0, 0], ...data.history.map((row) => [row[0], row[column]])];
  const [right, top] = [0, 1].map((axis) => Math.max(1, ...points.map((point) => point[axis])));
  const line = points.map(([x, y]) => `${56 + (296 * x) / right} ${122 - (108 * y) / top}`).join(" L ");
  svg.setAttribute("viewBox", "0 0 360 142");
  svg.append(
    make("path", { class: "axis", d: "M 56 10 V 122 H 354" }),
    make("path", { class: "curve", d: `M ${line}` }),
    make("text", { x: 50, y: 18, "text-anchor": "end" }, number(top)),
    make("text", { x: 50, y: 125, "text-anchor": "end" }, "0"),
    make("text", { x: 354, y: 137, "text-anchor": "end" }, `${duration(right)} of job time`),
  );
}

function listCounts(details, counts, words) {
  const entries = Object.entries(counts).sort(([a], [b]) => a.localeCompare(b));
  details.firstChild.append(`${entries.filter(([, count]) => count).length} of ${entries.length} ${words}`);
  details.lastChild.append(
    ...entries.map(([name, count]) => make("span", { class: count ? "" : "missed" }, `${name} ${number(count)}`)),
  );
}

function graph(nodes) {
  const [width, height] = [190, 62];
  const rows = [];
  const places = [];
  for (const node of nodes) {
    const row = Math.max(-1, ...node.args.map((arg) => places[arg].row)) + 1;
    rows[row] = (rows[row] || 0) + 1;
    places.push({ row, column: rows[row] - 1 });
  }
  const widest = Math.max(...rows);
  const centre = ({ row, column }) => [(column + 0.5 + (widest - rows[row]) / 2) * width, row * height + 20];
  const svg = make("svg", { class: "graph", width: widest * width, height: rows.length * height - 20 });
  nodes.forEach((node, index) => {
    const [x, y] = centre(places[index]);
    for (const arg of node.args) svg.prepend(make("path", { class: "edge", d: `M ${centre(places[arg])} L ${x} ${y - 18}` }));
    svg.append(
      make("rect", { class: node.kind, x: x - 90, y: y - 18, width: 180, height: 36, rx: 6 }),
      make("text", { x, y: y + (node.type ? -3 : 4), "text-anchor": "middle", "font-weight": 600 }, node.label),
      make("text", { x, y: y + 11, "text-anchor": "middle" }, node.type),
    );
  });
  return svg;
}

function grid(cells) {
  const unique = (column) => [...new Set(cells.map((cell) => cell[column]))];
  const head = make("tr", {}, ...["opt_level", ...unique(1)].map((text) => make("th", {}, text)));
  const rows = unique(0).map((executor) =>
    make("tr", {}, make("th", {}, executor),
      ...cells.filter((cell) => cell[0] === executor).map((cell) => make("td", { class: cell[2] }, cell[2]))),
  );
  return make("table", { class: "grid" }, head, ...rows);
}

function detail(finding) {
  const report = make("pre", {}, finding.report);
  const copy = make("button", { class: "copy" }, "Copy the report");
  copy.onclick = async () => {
    getSelection().selectAllChildren(report);
    try {
      await navigator.clipboard.writeText(finding.report);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected: press Ctrl-C";
    }
  };
  const pictures = make("div", { class: "pictures" });
  if (finding.graph.length) pictures.append(graph(finding.graph));
  if (finding.grid.length) pictures.append(grid(finding.grid));
  const cell = make("td", { colspan: Object.keys(COLUMNS).length }, pictures, copy, " ", finding.mark, report);
  return make("tr", { class: "detail" }, cell);
}

const COLUMNS = {
  id: (finding) => finding.id,
  kind: (finding) => finding.kind,
  state: (finding) => finding.state,
  title: (finding) => finding.title,
  calls: (finding) => finding.operators.length,
  hits: (finding) => finding.hits,
};

function row(finding) {
  const classes = `finding ${finding.kind} ${finding.open ? "" : "closed"}`;
  const cells = Object.entries(COLUMNS).map(([name, value]) => make("td", { class: name }, value(finding)));
  const node = make("tr", { class: classes, tabindex: 0 }, ...cells);
  node.onclick = () => (node.nextSibling?.className === "detail" ? node.nextSibling.remove() : node.after(detail(finding)));
  node.onkeydown = (event) => event.key === "Enter" && node.click();
  return node;
}

function drawTable() {
  const words = $("#filter").value.toLowerCase().split(/\s+/);
  const shown = data.findings.filter((finding) => {
    const text = [finding.id, finding.title, finding.state, finding.culprit, ...finding.operators].join(" ").toLowerCase();
    const isWanted = ["", finding.kind].includes($("#kind").value) && (finding.open || !$("#open").checked);
    return isWanted && words.every((word) => text.includes(word));
  });
  $("#findings tbody").replaceChildren(...shown.map(row));
  $("#shown").textContent = `${shown.length} of ${data.findings.length}`;
}

function sortBy(heading, value) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  data.findings.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
  drawTable();
}

const fresh = data.findings.filter((finding) => finding.state.startsWith("new")).length;
$("#summary").append(
  `${data.tvm} · ${number(data.programs)} programs · ${data.findings.length} findings, ${fresh} of them new · ` +
    `${data.pending} failures await reduction · as of ${data.written}`,
);
plot($("#found"), 3);
plot($("#coverage"), 2);
const total = Object.values(data.seconds).reduce((sum, seconds) => sum + seconds, 0) || 1;
for (const [name, seconds] of Object.entries(data.seconds).sort((a, b) => b[1] - a[1])) {
  const bar = make("progress", { value: seconds, max: total });
  $("#time").append(make("div", {}, `${number((100 * seconds) / total)}% ${name}`, bar));
}
listCounts($("#operators"), data.operators, "operators were compared with their reference");
listCounts($("#passes"), data.passes, "passes changed a program");
for (const [name, value] of Object.entries(COLUMNS)) {
  const heading = make("th", {}, make("button", {}, name[0].toUpperCase() + name.slice(1)));
  heading.onclick = () => sortBy(heading, value);
  $("#findings thead tr").append(heading);
}
$("#kind").append(...[...new Set(data.findings.map((finding) => finding.kind))].map((kind) => make("option", {}, kind)));
for (const control of ["#filter", "#kind", "#open"]) $(control).oninput = drawTable;
drawTable();
