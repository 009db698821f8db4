"use strict";
// A click on a heading sorts by that column: numbers from the largest down, and the other way on the next click.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const isNumber = "key" in body.rows[0].cells[column].dataset, order = heading.getAttribute("aria-sort");
      const descends = order ? order === "ascending" : isNumber && column > 0;
      const compare = (a, b) => (isNumber ? a.dataset.key - b.dataset.key : a.textContent.localeCompare(b.textContent));
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
      body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]) * (descends ? -1 : 1)));
    });
  });
}
