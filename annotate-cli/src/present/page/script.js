"use strict";
const search = document.querySelector("#search");
const graph = document.querySelector("#frames");
const frames = [...document.querySelectorAll("#frames button")];
const number = (element, name) => Number(element.style.getPropertyValue(name));

// The rows of a table as a tree. Those of the summary are all at its top.
function treeOf(table) {
  const open = [{ children: [] }];
  for (const row of table.tBodies[0].rows) {
    const node = { row, children: [] };
    open.length = Math.min(open.length, Number(row.dataset.depth) + 1);
    open.at(-1).children.push(node);
    open.push(node);
  }
  return open[0].children;
}

// Text goes by the alphabet, and numbers from the largest down. A second press reverses that.
function sort(table, heading) {
  const isText = heading.classList.contains("text");
  const before = heading.getAttribute("aria-sort");
  const ascends = before ? before === "descending" : isText;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
  const cell = (node) => node.row.cells[heading.cellIndex];
  const compare = isText
    ? (a, b) => cell(a).textContent.localeCompare(cell(b).textContent)
    : (a, b) => (cell(a).dataset.n ?? -1) - (cell(b).dataset.n ?? -1);
  const place = (nodes) => {
    for (const node of nodes.sort((a, b) => (ascends ? compare(a, b) : compare(b, a)))) {
      table.tBodies[0].append(node.row);
      place(node.children);
    }
  };
  place(treeOf(table));
}

// A row that matches keeps its callers.
function showMatches() {
  const wanted = search.value.trim().toLowerCase();
  const has = (element) => element.textContent.toLowerCase().includes(wanted);
  const show = ({ row, children }) => {
    row.hidden = !children.map(show).includes(true) && !has(row.cells[0]) && !has(row.cells[1]);
    return !row.hidden;
  };
  for (const table of document.querySelectorAll(".grid")) treeOf(table).forEach(show);
  for (const frame of frames) frame.classList.toggle("faded", !has(frame));
  for (const card of document.querySelectorAll(".card")) card.hidden = !has(card.querySelector("h3"));
}

let zoomed = null;
function zoom(frame) {
  zoomed = frame === zoomed ? null : frame;
  const [from, span] = zoomed ? [number(frame, "--left"), number(frame, "--width")] : [0, 100];
  graph.style.setProperty("--from", from);
  graph.style.setProperty("--span", span);
  for (const other of frames) {
    const left = number(other, "--left");
    other.hidden = left + number(other, "--width") < from + 0.01 || left > from + span - 0.01;
  }
}

if (search) {
  for (const heading of document.querySelectorAll(".grid th")) {
    heading.addEventListener("click", () => sort(heading.closest("table"), heading));
  }
  for (const frame of frames) frame.addEventListener("click", () => zoom(frame));
  search.addEventListener("input", showMatches);
  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
      event.preventDefault();
      search.focus();
    } else if (event.key === "Escape") {
      search.value = "";
      showMatches();
      zoom(null);
    }
  });
}
