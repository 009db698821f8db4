"use strict";
// DATA comes from accesses_page.py. All of the user's text enters the page as text nodes.
const COLUMNS = 32, WIDEST_ROW = 66, MOST_ROWS = 40;
const byId = (id) => document.getElementById(id);
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const modulo = (number, size) => ((number % size) + size) % size;
const ascending = (numbers) => [...new Set(numbers)].sort((a, b) => a - b);
const range = (first, last) => Array.from({ length: last - first + 1 }, (_, step) => first + step);
const unitsOf = (offset, width, unit) => range(Math.floor(offset / unit), Math.floor((offset + width - 1) / unit));

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function requestsOf(kernel) {
  return kernel.requests.map(([number, warp, iterations, threads, offsets, width, cost, outside]) => {
    const site = kernel.sites[number];
    const lanes = threads.map((thread, place) => ({ thread, lane: thread % kernel.warpSize, offset: offsets[place] }));
    return { site, array: kernel.arrays[site.array], warp, iterations, lanes, width, cost, outside };
  });
}

// For each unit of memory that a request touches, the lanes that do.
function touched(request, unit) {
  const pairs = request.lanes.flatMap((lane) => unitsOf(lane.offset, request.width, unit).map((at) => ({ ...lane, at })));
  return groupBy(pairs, (pair) => pair.at);
}

const fewestSectors = (request) => Math.ceil((touched(request, request.width).size * request.width) / DATA.sector);
const bankOf = (offset) => modulo(Math.floor(offset / DATA.word), DATA.banks);

function isWasteful(request) {
  if (request.array.space === "shared") return request.cost > 0;
  return request.cost > fewestSectors(request) + 1 && request.lanes.length > 1;
}

function elementName(array, number) {
  const indices = [];
  for (const length of array.shape.slice(1).reverse()) {
    indices.unshift(modulo(number, length));
    number = Math.floor(number / length);
  }
  return array.name + [number, ...indices].map((index) => `[${index}]`).join("");
}

function laneCell(lanes, title, isBad) {
  const cell = make("td", isBad ? "touched bad" : "touched", lanes.length > 1 ? "*" : lanes[0].lane);
  cell.title = `${title}: thread ${ascending(lanes.map((lane) => lane.thread)).join(", ")}`;
  return cell;
}

function gridOf(columns, rows) {
  const head = make("tr", "", make("th"), ...range(0, columns - 1).map((n) => make("th", "", n % 4 ? "" : n)));
  return make("table", "grid", make("thead", "", head), make("tbody", "", ...rows));
}

function arrayGrid(request, crowded) {
  const { array } = request, size = array.element_size, cells = touched(request, size);
  const isShaped = array.shape.length > 1 && array.shape.at(-1) <= WIDEST_ROW;
  const columns = isShaped ? array.shape.at(-1) : COLUMNS;
  const count = array.shape.length ? array.shape.reduce((a, b) => a * b) : Infinity;
  const sectors = array.space === "global" ? touched(request, DATA.sector) : null;
  const needed = ascending([...cells.keys()].map((number) => Math.floor(number / columns)));
  const whole = Math.ceil(count / columns) <= MOST_ROWS ? range(0, Math.ceil(count / columns) - 1) : [];
  const numbers = ascending([...whole, ...needed]).slice(0, MOST_ROWS + COLUMNS);

  function cellOf(number) {
    const offset = number * size, isInside = number >= 0 && number < count;
    const where = sectors ? `sector ${Math.floor(offset / DATA.sector)}` : `bank ${bankOf(offset)}`;
    const title = elementName(array, number) + (array.space === "constant" ? "" : `, ${where}`);
    const isBad = cells.get(number)?.some((lane) => crowded.has(bankOf(lane.offset))) || (request.outside && !isInside);
    const cell = cells.has(number) ? laneCell(cells.get(number), title, isBad) : make("td", number < count ? "" : "absent");
    if (sectors && unitsOf(offset, size, DATA.sector).some((sector) => sectors.has(sector))) cell.classList.add("fetched");
    if (sectors && modulo(offset, DATA.sector) === 0) cell.classList.add("edge");
    cell.title ||= title;
    return cell;
  }

  const rows = numbers.map((row, place) => {
    const gap = place && numbers[place - 1] < row - 1 ? "\u22ee " : "";
    const label = make("th", "", gap + (isShaped ? `[${row}]` : row * columns));
    return make("tr", "", label, ...range(row * columns, (row + 1) * columns - 1).map(cellOf));
  });
  const grid = gridOf(columns, rows);
  grid.classList.add("cells");
  return grid;
}

function bankGrid(banks, crowded) {
  const cells = range(0, DATA.banks - 1).map((bank) => {
    const words = banks.get(bank) ?? [];
    const cell = make("td", words.length ? `touched${crowded.has(bank) ? " bad" : ""}` : "", words.length || "");
    cell.title = `bank ${bank}: ${plural(words.length, "word")}`;
    return cell;
  });
  const grid = gridOf(DATA.banks, [make("tr", "", make("th", "", "banks"), ...cells)]);
  grid.classList.add("banks");
  return grid;
}

function cardOf(request) {
  const { site, array, cost } = request, tone = isWasteful(request) ? "bad" : "good";
  const heading = make("h3", "", `${site.kind} `, make("code", "", site.element));
  const badge = (kind, text) => heading.append(make("span", `badge ${kind}`, text));
  if (cost !== null) badge(tone, plural(cost, array.space === "shared" ? "bank conflict" : "sector"));
  if (site.data) badge("unsure", "index depends on data");
  if (request.outside) badge("bad", "out of bounds");
  let legend = `${array.space} memory, ${plural(request.lanes.length, "lane")} of ${plural(request.width, "byte")}. `;
  legend += "A cell shows the lane that touches it, or * for several.";
  if (array.space !== "shared") {
    legend += array.space === "global" ? ` Tinted cells are fetched too, as part of a ${DATA.sector}-byte sector.` : "";
    return make("div", "card", heading, arrayGrid(request, new Set()), make("p", "legend", legend));
  }
  const banks = groupBy([...touched(request, DATA.word).keys()], (word) => modulo(word, DATA.banks));
  const crowded = new Set(cost ? [...banks.keys()].filter((bank) => banks.get(bank).length > 1) : []);
  legend += " A bank shows how many different words it must serve.";
  return make("div", "card", heading, bankGrid(banks, crowded), arrayGrid(request, crowded), make("p", "legend", legend));
}

const listings = document.querySelectorAll("#source .listing");
const lineOf = (site) => listings[site.file].children[site.line - 1];
let lines = new Map(), chosen = null;

function showRequests() {
  const own = (lines.get(chosen) ?? []).filter((request) => request.warp === Number(byId("warp").value));
  const turns = [...groupBy(own, (request) => request.iterations.join(", "))];
  const slider = byId("turn");
  slider.max = Math.max(turns.length - 1, 0);
  byId("turns").hidden = turns.length < 2;
  const [iteration, requests] = turns[slider.value] ?? ["", []];
  byId("turn-name").value = `${Number(slider.value) + 1} of ${turns.length} (iteration ${iteration})`;
  const nothing = make("p", "faint", chosen ? "This warp does not access memory on this line." : "Nothing is accessed.");
  byId("requests").replaceChildren(...(requests.length ? requests.slice(0, MOST_ROWS).map(cardOf) : [nothing]));
}

function chooseLine(line) {
  chosen?.classList.remove("chosen");
  chosen = line;
  chosen?.classList.add("chosen");
  byId("turn").value = 0;
  showRequests();
}

function showKernel() {
  const kernel = DATA.kernels[byId("kernel").value], requests = requestsOf(kernel);
  for (const line of lines.keys()) {
    line.classList.remove("traced", "wasteful");
    line.removeAttribute("tabindex");
  }
  lines = groupBy(requests, (request) => lineOf(request.site));
  lines.delete(undefined);
  for (const [line, own] of lines) {
    line.classList.add("traced");
    line.classList.toggle("wasteful", own.some(isWasteful));
    line.tabIndex = 0;
  }
  byId("launch").textContent = `${kernel.launch} Choose a marked line and a warp.`;
  byId("warp").replaceChildren(...ascending(requests.map((request) => request.warp)).map((warp) => new Option(warp)));
  chooseLine(document.querySelector(".wasteful") ?? document.querySelector(".traced"));
  chosen?.scrollIntoView({ block: "nearest" });
}

function pick(event) {
  const line = event.target.closest(".traced");
  if (line && (event.type === "click" || event.key === "Enter")) chooseLine(line);
}

byId("kernel").replaceChildren(...DATA.kernels.map((kernel, number) => new Option(kernel.name, number)));
byId("kernel").addEventListener("change", showKernel);
byId("warp").addEventListener("change", showRequests);
byId("turn").addEventListener("input", showRequests);
byId("source").addEventListener("click", pick);
byId("source").addEventListener("keydown", pick);
showKernel();
