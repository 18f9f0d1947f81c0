const FILTER_FROM = 10; // rows
const collator = new Intl.Collator(undefined, { numeric: true });

function compare(a, b) {
  const difference = Number(a) - Number(b);
  return Number.isNaN(difference) ? collator.compare(a, b) : difference;
}

function sortBy(table, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const value = (row) => row.cells[heading.cellIndex].dataset.value ?? row.cells[heading.cellIndex].textContent;
  const blanksLast = (a, b) => (value(a) === "") - (value(b) === "");
  const body = table.tBodies[0];
  body.append(...[...body.rows].sort((a, b) => blanksLast(a, b) || sign * compare(value(a), value(b))));
}

function addFilter(box, rows) {
  const input = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter" });
  const count = Object.assign(document.createElement("output"), { textContent: `${rows.length} rows` });
  input.setAttribute("aria-label", `Filter: ${box.querySelector("h4").textContent}`);
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.textContent = `${input.value && `${rows.filter((row) => !row.hidden).length} of `}${rows.length} rows`;
  });
  box.querySelector(".table-head").append(count, input);
}

for (const box of document.querySelectorAll(".table")) {
  const table = box.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  if (rows.length >= FILTER_FROM) addFilter(box, rows);
  for (const heading of rows.length > 1 ? table.tHead.rows[0].cells : []) {
    const button = Object.assign(document.createElement("button"), { type: "button", title: "Sort" });
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
}

addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  for (const details of folded) details.open = true;
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});
