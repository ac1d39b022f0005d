document.addEventListener("click", (event) => {
  const header = event.target.closest("th");
  if (!header) return;
  const body = header.closest("table").tBodies[0];
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const sibling of header.parentNode.children) sibling.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const getText = (row) => row.cells[header.cellIndex].textContent;
  const parseNumber = (row) => parseFloat(getText(row).replace(/^<|,(?=\d{3})/g, ""));
  // Numeric cells sort before text and empty cells in both directions.
  const compareRows = (a, b) =>
    isNaN(parseNumber(a)) - isNaN(parseNumber(b)) ||
    direction * (parseNumber(a) - parseNumber(b) || getText(a).localeCompare(getText(b)));
  body.append(...[...body.rows].sort(compareRows));
});
