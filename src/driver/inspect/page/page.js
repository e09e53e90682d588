// report.cpp says what the data means. Text from a binary is only ever set as text, never as HTML.
"use strict";

const ROW_HEIGHT = 18;
const MOST_TABLE_ROWS = 500;
const MOST_NOTES = 500;
const MOST_BLOCKS = 60; // the layout takes the square of this

const $ = (selector) => document.querySelector(selector);
const hex = (number) => "0x" + number.toString(16).padStart(4, "0");

function html(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function clickable(node, action) {
  node.onclick = (event) => {
    event.stopPropagation();
    action();
  };
  return node;
}

class KernelView {
  constructor(summary) {
    Object.assign(this, JSON.parse(summary.element.nextElementSibling.textContent));
    this.pressure = this.pressure.flat();
    this.roles = new Map();
    this.instructions = [];
    this.rows = [];
    this.labels = new Map();
    const findings = new Map();
    for (const [index, , message] of this.findings) findings.set(index, [...(findings.get(index) ?? []), message]);
    for (const [text, index, offset, source] of this.lines) {
      if (source) this.rows.push({ text: "// " + source, style: "faint" });
      if (index === undefined) this.labels.set(text.slice(0, -1), this.rows.length);
      else this.instructions[index] = { text, offset, row: this.rows.length };
      this.rows.push({ text, index });
      for (const message of findings.get(index) ?? []) this.rows.push({ text: "    ▲ " + message, style: "finding" });
    }
    this.before = this.blocks.map(() => []);
    this.blocks.forEach(([, , , , next], index) => next.forEach((other) => this.before[other].push(index)));

    $("#extent").style.height = this.rows.length * ROW_HEIGHT + "px";
    $("#listing").scrollTop = 0;
    $("#listing").onscroll = () => this.drawRows();
    $("canvas").onclick = (event) => this.goTo(Math.floor((event.offsetX / event.target.clientWidth) * this.pressure.length));
    window.onresize = () => this.choose(this.index);
    this.showNotes(this.findings.length ? "Findings" : "No findings. Click a register or a scoreboard to see who writes and reads it.",
                   this.findings.map(([index, , message]) => [index, "finding", message]));
    this.choose(0);
  }

  choose(index) {
    this.index = index;
    this.drawRows();
    this.drawPlot();
    this.drawGraph(Math.max(this.blocks.findIndex(([first, end]) => first <= index && index < end), 0));
  }

  scrollTo(row) {
    $("#listing").scrollTop = row * ROW_HEIGHT - $("#listing").clientHeight / 3;
  }

  goTo(index) {
    if (this.instructions[index]) this.scrollTo(this.instructions[index].row);
    this.choose(index);
  }

  // Only the rows in sight exist.
  drawRows() {
    const first = Math.floor($("#listing").scrollTop / ROW_HEIGHT);
    const rows = this.rows.slice(first, first + $("#listing").clientHeight / ROW_HEIGHT + 2);
    $("#rows").style.top = first * ROW_HEIGHT + "px";
    $("#rows").replaceChildren(...rows.map(({ text, index, style }) => {
      if (index === undefined) return html("div", "row " + (style ?? ""), text);
      const margin = `${hex(this.instructions[index].offset)} ${String(this.pressure[index]).padStart(3)}  `;
      const role = this.roles.get(index) ?? (index === this.index ? "chosen" : "");
      return clickable(html("div", "row " + role, html("span", "faint", margin), ...this.pieces(text)), () => this.choose(index));
    }));
  }

  pieces(text) {
    const prefix = text.match(/^\[B[^\]]*(?=:.:S)/)?.[0] ?? "";
    const link = (word, action) => (action ? clickable(html("span", "name", word), action) : word);
    return [
      ...prefix.split(/(\d)/).map((word, i) => link(word, i % 2 && (() => this.showCounter(Number(word))))),
      ...text.slice(prefix.length).split(/(\.L\d+|\b[vsa]\[\d+:\d+\]|\w+)/).map((word) => link(word, this.actionFor(word))),
    ];
  }

  actionFor(word) {
    if (this.labels.has(word)) return () => this.goTo(this.rows.slice(this.labels.get(word)).find((row) => "index" in row && row.index >= 0)?.index ?? 0);
    const counter = this.counters.findIndex((name) => name.length > 2 && word.endsWith(name));
    if (counter >= 0) return () => this.showCounter(counter);
    const [, name, first = 0, last = first] = word.match(/^([A-Za-z]+)\[?(\d+)(?::(\d+)\])?$/) ?? [];
    const single = this.files.find(([own, , count]) => count === 1 && (own === word || own === word + "_lo"));
    const file = single ?? this.files.find(([own, , count]) => count > 1 && own === name);
    if (!file) return null;
    return () => this.showRegister(word, file[1] + (single ? 0 : Number(first)), single ? 1 : last - first + 1);
  }

  showRegister(name, first, count) {
    this.showRoles(name, "writer", "reader", (effects) => {
      const accesses = effects.slice(2).filter((access) => {
        const own = (access >> 1) & 1023;
        return own < first + count && first < own + (access >> 11);
      });
      return [accesses.some((access) => access & 1), accesses.some((access) => !(access & 1))];
    });
  }

  showCounter(counter) {
    const name = this.counters[counter].replace(/^B/, "Scoreboard ");
    this.showRoles(name, "signal", "wait", ([signals, waits]) => [(signals >> counter) & 1, (waits >> counter) & 1]);
  }

  showRoles(name, writer, reader, rolesOf) {
    const counts = [0, 0];
    this.roles.clear();
    this.effects.forEach((effects, index) => {
      const [writes, reads] = rolesOf(effects);
      counts[0] += writes;
      counts[1] += reads;
      if (writes || reads) this.roles.set(index, writes ? "writes" : "reads");
    });
    const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
    this.showNotes(`${name}: ${counted(counts[0], writer)}, ${counted(counts[1], reader)}`,
                   [...this.roles].map(([index, role]) => [index, role, this.instructions[index]?.text.replace(/^\[.*?\] +/, "")]));
    this.drawRows();
  }

  showNotes(title, notes) {
    $("#notes-title").textContent = title + (notes.length > MOST_NOTES ? `; the first ${MOST_NOTES} are listed` : "");
    $("#notes").replaceChildren(...notes.slice(0, MOST_NOTES).map(([index, style, text]) =>
      clickable(html("div", "row " + style, `${hex(this.instructions[index]?.offset ?? 0)}  ${text}`), () => this.goTo(index))));
  }

  drawPlot() {
    const canvas = $("canvas");
    const width = (canvas.width = canvas.clientWidth * devicePixelRatio);
    const height = (canvas.height = canvas.clientHeight * devicePixelRatio);
    const count = this.pressure.length;
    const peak = this.pressure.reduce((a, b) => Math.max(a, b), 0);
    $("#plot h2").textContent = `Live registers along the code: ${this.pressure[this.index] ?? 0} here, ${peak} at most`;
    const pen = canvas.getContext("2d");
    const bar = (colour, x, share, thickness = 1) => {
      pen.fillStyle = getComputedStyle(canvas).getPropertyValue(colour);
      pen.fillRect(x, height * (1 - share), thickness, height * share);
    };
    for (let x = 0; x < width; ++x) {
      const first = Math.floor((x * count) / width);
      const own = this.pressure.slice(first, Math.max(first + 1, Math.floor(((x + 1) * count) / width)));
      bar("--accent", x, own.reduce((a, b) => Math.max(a, b), 0) / Math.max(peak, 1));
    }
    for (const [index] of this.findings.slice(0, MOST_NOTES)) bar("--wrong", (index * width) / count, 1, 2);
    bar("--ink", (this.index * width) / count, 1, 2);
  }

  // Of a large graph, the blocks nearest to the chosen one.
  drawGraph(chosen) {
    const shown = new Set(this.blocks.length ? [chosen] : []);
    for (const index of shown) {
      for (const other of [...this.blocks[index][4], ...this.before[index]]) {
        if (shown.size < MOST_BLOCKS) shown.add(other);
      }
    }
    const reached = this.blocks.filter((block) => block[3]).length;
    $("#graph-title").textContent = shown.size < reached ? `${shown.size} of ${reached} blocks, around the chosen one` : `Blocks: ${shown.size}; those in loops are outlined`;

    const graph = new dagre.graphlib.Graph().setGraph({ ranksep: 22, nodesep: 16, edgesep: 8, marginx: 8, marginy: 8 });
    const order = [...shown].sort((a, b) => a - b);
    for (const index of order) graph.setNode(index, { width: 96, height: 20 });
    for (const index of order) this.blocks[index][4].forEach((next) => shown.has(next) && graph.setEdge(index, next, {}));
    dagre.layout(graph);

    const arrow = svg("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" }, svg("path", { d: "M0 0L8 4L0 8z" }));
    const edges = graph.edges().map((edge) =>
      svg("path", { d: "M" + graph.edge(edge).points.map(({ x, y }) => `${x} ${y}`).join("L"), "marker-end": "url(#arrow)" }));
    const nodes = order.map((index) => {
      const [first, end, depth] = this.blocks[index];
      const { x, y, width, height } = graph.node(index);
      return clickable(svg("g", { class: `${depth ? "loop" : ""} ${index === chosen ? "chosen" : ""}` },
                           svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 3 }),
                           svg("text", { x, y }, `${hex(this.instructions[first]?.offset ?? 0)} (${end - first})`)), () => this.goTo(first));
    });
    const { width, height } = order.length ? graph.graph() : { width: 0, height: 0 };
    $("#graph").replaceChildren(svg("svg", { width, height }, arrow, ...edges, ...nodes));
    $("#graph .chosen")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }
}

const COLUMNS = [
  ["Id", "order", (k) => k.id], ["Kernel", "name"], ["Architecture", "arch"], ["Instructions", "instructions"],
  ["Registers", "registers"], ["Shared", "shared"], ["Frame", "frame"],
  ["Occupancy, 256 threads a block", "warps", (k) => `${k.warps} of ${k.mostWarps}`], ["Limited by", "limit"], ["Findings", "findings"],
];

function start(file) {
  document.title = $("h1").textContent = file;
  const kernels = [...document.querySelectorAll(".summary")].map((element, order) => ({ ...JSON.parse(element.textContent), element, order }));
  let chosen = null;
  let sortedBy = "order";

  function drawTable() {
    const words = $("input").value.toLowerCase().split(/\s+/);
    const found = kernels.filter((k) => words.every((word) => `${k.id} ${k.name} ${k.arch}`.toLowerCase().includes(word)));
    $("tbody").replaceChildren(...found.slice(0, MOST_TABLE_ROWS).map((kernel) => {
      const cells = COLUMNS.map(([, key, text]) => html("td", "", text ? text(kernel) : kernel[key]));
      cells[1].title = kernel.name;
      return clickable(html("tr", kernel === chosen ? "chosen" : "", ...cells), () => open(kernel));
    }));
    if (found.length > MOST_TABLE_ROWS) $("tbody").append(html("tr", "faint", html("td", ""), html("td", "", `and ${found.length - MOST_TABLE_ROWS} more; search to find them`)));
  }

  function open(kernel) {
    chosen = kernel;
    drawTable();
    if (kernel) new KernelView(kernel);
  }

  function sortBy(key) {
    if (sortedBy === key) kernels.reverse();
    else kernels.sort((a, b) => (a[key] > b[key]) - (a[key] < b[key]));
    sortedBy = key;
    drawTable();
  }

  $("thead tr").append(...COLUMNS.map(([title, key]) => clickable(html("th", "", title), () => sortBy(key))));
  $("input").oninput = drawTable;
  open(kernels[0]);
}
