"use strict";
// A click on a heading sorts its table: numbers with the largest first, and the other way next time.
for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const before = heading.getAttribute("aria-sort");
    const descends = before ? before == "ascending" : heading.classList.contains("number");
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const words = new Intl.Collator("en", { numeric: true });
    const compare = (...rows) => {
      const [a, b] = rows.map((row) => row.cells[heading.cellIndex]);
      return a.dataset.value - b.dataset.value || words.compare(a.textContent, b.textContent);
    };
    body.append(...[...body.rows].sort((a, b) => (descends ? compare(b, a) : compare(a, b))));
  });
}
