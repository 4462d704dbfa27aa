// The board's table. Entries' text only ever becomes text nodes and attribute values.
function node(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) made.setAttribute(name, value);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

const UNSEEN = new URLSearchParams(part(".fz-board").dataset.unseen); // their names and titles
const fixed = (places, unit = 1) => (value) => (value / unit).toFixed(places);

// `first` is the direction of a column's first sort, which puts the best on top.
const COLUMNS = [
  { key: "accuracy", title: "Accuracy", first: -1, show: fixed(2), shaded: true },
  { key: "mean_recall", title: "Mean recall", first: -1, show: fixed(1), shaded: true },
  { key: "accuracy_low", title: "95% interval", first: -1, show: (low, row) => `${low.toFixed(1)}–${row.accuracy_high.toFixed(1)}` },
  ...[...UNSEEN].map(([key, title]) => ({ key, title, first: -1, show: fixed(1) })),
  { key: "beats_next", title: "Beats next", first: -1, show: String, hint: (row) => `Against ${row.next}` },
  { key: "macro_f1", title: "Macro F1", first: -1, show: fixed(1) },
  { key: "calibration_error", title: "Calibration error", first: 1, show: fixed(1) },
  { key: "runtime_ratio", title: "Time ÷ reference", first: 1, show: fixed(3) },
  { key: "one_face_ms", title: "ms a face", first: 1, show: fixed(2) },
  { key: "parameters", title: "M parameters", first: 1, show: fixed(2, 1e6) },
  { key: "macs", title: "MMAC", first: 1, show: fixed(0, 1e6) },
  { key: "training_data", title: "Training data", first: 1, show: (text) => node("bdi", { title: text }, text) },
];

function head(columns, order) {
  const cell = ({ key, title, first }, place) => {
    const direction = order.key === key ? (order.direction > 0 ? "ascending" : "descending") : null;
    const button = node("button", { type: "button", "data-sort": key, "data-first": first, id: `sort-${key}` }, title);
    return node("th", { scope: "col", class: place, "aria-sort": direction }, button);
  };
  const rank = cell({ key: "place", title: "Rank", first: 1 }, "fz-rank");
  const name = cell({ key: "name", title: "Name", first: 1 }, "fz-name");
  return node("thead", {}, node("tr", {}, rank, name, ...columns.map((column) => cell(column))));
}

function nameCell(row, open, withTier) {
  const name = node("bdi", {}, ...row.name.split(/(?=\.)/).flatMap((piece) => [node("wbr"), piece]));
  const button = node("button", { type: "button", id: `entry-${row.place}`, "aria-expanded": open, title: row.name }, name);
  const link = { href: row.link, target: "_blank", rel: "noopener nofollow ugc", "aria-label": `Page of ${row.name}` };
  const marks = [
    withTier && row.tier,
    row.owner && `by ${row.owner}`,
    row.trained_under_damage && "trained under this damage",
    row.trained_on && UNSEEN.has(row.benchmark) && "trained on this dataset",
    row.other_pixels && "on another copy",
    row.datasets && !row.rank && "unranked",
  ];
  return node(
    "th",
    { scope: "row", class: "fz-name" },
    node("div", {}, button, row.link && node("a", link, "↗")),
    ...marks.filter(Boolean).map((text) => node("small", {}, text)),
  );
}

function entry(row, columns, open, withTier) {
  const cells = columns.map(({ key, show, shaded, hint }) =>
    row[key] == null
      ? node("td", {}, "–")
      : node("td", { style: shaded && `--share: ${row[key] / 100}`, title: hint?.(row) }, show(row[key], row)),
  );
  const rank = node("td", { class: "fz-rank" }, row.rank ?? "–");
  return node("tr", { "data-place": row.place }, rank, nameCell(row, open, withTier), ...cells);
}

// A row that spans the table, whose content stays in view as the table scrolls sideways.
const across = (columns, kind, ...content) =>
  node("tr", { class: kind }, node("td", { colspan: columns.length + 2 }, node("div", {}, ...content)));

// `groups` have a name, a meaning, rows and a limit. `opened` holds the details of the rows that show theirs.
function drawTable(table, columns, groups, order, opened) {
  const focused = table.contains(document.activeElement) && document.activeElement.id;
  const bodies = groups.map(({ name, meaning, rows, limit }) => {
    const lines = rows.slice(0, limit).flatMap((row) => {
      const details = opened.get(row);
      return [entry(row, columns, Boolean(details), !meaning), details && across(columns, "fz-details", details)];
    });
    const heading = meaning && across(columns, "fz-group", node("b", {}, name), `: ${meaning}`);
    const left = rows.length - limit;
    const more = { type: "button", class: "fz-link", "data-more": name };
    const rest = left > 0 && across(columns, "fz-more", node("button", more, `Show more (${left.toLocaleString("en")} left)`));
    return node("tbody", {}, heading, ...lines, rest);
  });
  table.replaceChildren(head(columns, order), ...bodies);
  table.parentElement.classList.toggle("fz-long", table.querySelectorAll("[data-place]").length > 25);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}
