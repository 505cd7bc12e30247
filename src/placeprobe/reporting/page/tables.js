// A click on a column's header sorts by it, and a second reverses that.
function leadingNumber(cell) {
  const text = cell.textContent.replaceAll(",", "").replace("−", "-");
  return Number(text.match(/^-?\d+(\.\d+)?(e-?\d+)?/)?.[0]);
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (first, second) => {
    const cells = [first, second].map((row) => row.cells[header.cellIndex]);
    const [a, b] = cells.map(leadingNumber);
    if (Number.isNaN(a) !== Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1; // Those with none go last.
    return sign * (a - b || cells[0].textContent.localeCompare(cells[1].textContent));
  };
  body.append(...[...body.rows].sort(compare));
}

for (const header of document.querySelectorAll("thead th")) {
  header.append(make("button", { type: "button" }, ...header.childNodes));
  header.addEventListener("click", () => sortBy(header));
}
