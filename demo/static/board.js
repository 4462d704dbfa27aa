// The board's state and controls. The benchmark and the search are kept in the address, so that a view can be shared.
const PAGE = 50;
const form = part("form");
const { benchmark, size, search: query } = form.elements;
const [table, chart] = [part("table"), part(".fz-scatter")];

let board = { name: null, rows: [], columns: [] }; // what is on the page, which the controls may be ahead of
let order = { key: "place", direction: 1 };
let limits = {};
let groups = [];
let shown = [];
const opened = new Map();

function draw() {
  const tiers = [...form.elements.tier].filter((box) => box.checked);
  const small = (row) => !size.value || row.parameters < size.value * 1e6;
  const kept = board.rows.filter((row) => small(row) && tiers.some((box) => box.value === row.tier));
  const { found, exact } = search(kept, query.value);
  shown = found;

  // In the order of rank each tier stands apart; any other order runs through them all.
  const ordered = sorted(shown, order.key, order.direction);
  const ofTier = ({ value, dataset }) => ({ name: value, ...dataset, rows: ordered.filter((row) => row.tier === value) });
  groups = (order.key === "place" ? tiers.map(ofTier) : [{ name: "all", rows: ordered }])
    .filter((group) => group.rows.length)
    .map((group) => ({ ...group, limit: limits[group.name] ?? PAGE }));
  drawTable(table, board.columns, groups, order, opened);
  drawChart(chart, shown);

  const [some, all] = [shown, board.rows].map((rows) => rows.length.toLocaleString("en"));
  part(".fz-count").textContent = shown.length
    ? `${exact ? "" : "No exact match; the nearest: "}${some === all ? "" : `${some} of `}${all} entries. Choose a name for details, or a heading to sort.`
    : "No entry matches here. Try another benchmark, or fewer filters.";
  part(".fz-sheet").hidden = !shown.length;
}

function load() {
  act(async (turn) => {
    const name = benchmark.value;
    if (name !== board.name) part(".fz-ranking").hidden = true; // other rows must not stand under this name
    turn.tell(`Loading ${benchmark.selectedOptions[0].text}`);
    const answer = await fetch(`board/${name}`, { signal: turn.signal });
    if (!answer.ok) throw new Error("The board could not be loaded.");
    const rows = (await answer.json()).map((row, place) => ({ ...row.datasets, ...row, benchmark: name, place }));
    board = { name, rows, columns: COLUMNS.filter(({ key }) => rows.some((row) => row[key] != null)) };
    if (order.key !== "name" && !board.columns.some(({ key }) => key === order.key)) order = { key: "place", direction: 1 };
    limits = {};
    opened.clear();
    for (const about of element.querySelectorAll("[data-about]")) about.hidden = about.dataset.about !== name;
    part("[data-download]").href = `download/board/${name}`;
    part(".fz-ranking").hidden = false;
    draw();
  });
}

async function open(row) {
  const details = node("div", { class: "fz-panels" }, "Loading…");
  opened.set(row, details);
  draw();
  try {
    const answer = await fetch(`board/${board.name}/details?${new URLSearchParams({ name: row.name, tier: row.tier })}`);
    if (answer.ok) details.innerHTML = await answer.text();
    else details.textContent = "This entry is no longer on the board.";
  } catch {
    details.textContent = `${LOST} Close this and try again.`;
  }
  if (!details.isConnected || document.activeElement.id !== `entry-${row.place}`) return; // the visitor has moved on
  const [sheet, left] = [table.parentElement, table.parentElement.scrollLeft];
  for (const seen of [details, document.activeElement.closest("th")]) seen.scrollIntoView({ block: "nearest" });
  sheet.scrollLeft = left;
}

function remember() {
  const address = new URL(location);
  for (const { name, value } of [benchmark, query]) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(history.state, "", address);
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  limits = {};
  remember();
  if (target === benchmark) load();
  else draw();
});

element.addEventListener("click", ({ target }) => {
  const { sort, first, more, benchmark: other } = target.closest("button")?.dataset ?? {};
  const row = !target.closest("a") && board.rows[target.closest("[data-place]")?.dataset.place];
  if (sort) {
    order = { key: sort, direction: order.key === sort ? -order.direction : Number(first) };
    draw();
    part(".fz-sheet").scrollTop = 0;
  } else if (more) {
    const { rows, limit } = groups.find(({ name }) => name === more);
    limits[more] = limit + 4 * PAGE;
    draw();
    part(`#entry-${rows[limit].place}`).focus();
  } else if (other) {
    benchmark.value = other;
    benchmark.focus();
    remember();
    load();
  } else if (row && table.contains(target) && opened.delete(row)) {
    draw();
  } else if (row) {
    const { name, rows, limit } = groups.find((group) => group.rows.includes(row));
    limits[name] = Math.max(limit, rows.indexOf(row) + 1); // a point of the chart may be far down the table
    open(row);
    part(`#entry-${row.place}`).focus();
  }
});

let chartWidth;
new ResizeObserver(() => {
  if (chartWidth !== element.clientWidth) requestAnimationFrame(() => drawChart(chart, shown));
  chartWidth = element.clientWidth;
}).observe(element);

whenShown(() => {
  const asked = new URLSearchParams(location.search);
  if ([...benchmark.options].some(({ value }) => value === asked.get("benchmark"))) benchmark.value = asked.get("benchmark");
  if (query.value !== (asked.get("search") ?? "")) {
    // A link to an entry, which no earlier filter may hide.
    [query.value, size.value] = [asked.get("search") ?? "", ""];
    for (const box of form.elements.tier) box.checked = true;
  }
  load();
});
