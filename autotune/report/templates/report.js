const table = document.getElementById("problems");
if (table) {
  const problems = [...table.tBodies];
  const headings = [...table.tHead.rows[0].cells];
  const filter = document.getElementById("filter");
  const verdict = document.getElementById("verdict");
  const collator = new Intl.Collator(undefined, { numeric: true });

  const applyFilter = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const problem of problems) {
      const text = [...problem.rows[0].cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      const wanted = !verdict.value || problem.dataset.verdict === verdict.value;
      problem.hidden = !(wanted && words.every((word) => text.includes(word)));
    }
    const shown = problems.filter((problem) => !problem.hidden).length;
    document.getElementById("shown").value = `${shown} of ${problems.length}`;
  };

  // Numbers start with the largest, and a missing one is always last.
  const sortBy = (heading) => {
    const numeric = heading.classList.contains("number");
    const previous = heading.getAttribute("aria-sort");
    const descending = previous ? previous === "ascending" : numeric;
    const sign = descending ? -1 : 1;
    const cell = (problem) => problem.rows[0].cells[heading.cellIndex];
    const byNumber = (a, b) => (a && b ? sign * (a - b) : !a - !b);
    problems.sort((a, b) =>
      numeric
        ? byNumber(cell(a).dataset.value, cell(b).dataset.value)
        : sign * collator.compare(cell(a).textContent, cell(b).textContent),
    );
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    problems.forEach((problem) => table.append(problem));
  };

  const toggle = (row) => {
    const details = row.nextElementSibling;
    details.hidden = !details.hidden;
    row.querySelector("button").setAttribute("aria-expanded", !details.hidden);
  };

  headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  problems.forEach(({ rows: [row] }) => row.addEventListener("click", () => toggle(row)));
  filter.addEventListener("input", applyFilter);
  verdict.addEventListener("change", applyFilter);
  applyFilter();
}
