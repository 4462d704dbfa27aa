// Accuracy against time, drawn at the page's own width so that its text keeps its size.
const MOST_SUBMITTED = 12;
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function drawn(parent, tag, attributes, text = "") {
  const made = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

const overlap = (a, b) => a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
const within = (a, b) => a.x >= b.x && a.y >= b.y && a.x + a.width <= b.x + b.width && a.y + a.height <= b.y + b.height;

// The free place for a label that is nearest to its point, if there is one.
function freePlace({ x, y }, width, height, area, taken) {
  for (const gap of [8, 18, 30, 44, 60, 80, 104]) {
    const [right, left, middle] = [x + gap, x - gap - width, y - height / 2];
    const centre = Math.min(Math.max(x - width / 2, area.x), area.x + area.width - width);
    const [above, below] = [y - gap - height, y + gap];
    const places = [[right, middle], [left, middle], [centre, above], [centre, below]];
    places.push([x + 6, above], [x + 6, below], [x - 6 - width, above], [x - 6 - width, below]);
    const free = places
      .map(([x, y]) => ({ x, y, width, height }))
      .find((box) => within(box, area) && !taken.some((other) => overlap(box, other)));
    if (free) return free;
  }
}

function drawAxes(svg, rows, area) {
  const times = rows.map((row) => Math.log10(row.runtime_ratio));
  const [fast, slow] = [Math.min(...times) - 0.2, Math.max(...times) + 0.2];
  const figures = rows.map((row) => row.accuracy);
  const step = [1, 2, 5, 10, 20].find((size) => Math.max(...figures) - Math.min(...figures) <= 6 * size);
  const low = Math.floor(Math.min(...figures) / step - 0.25) * step;
  const high = Math.ceil(Math.max(...figures) / step + 0.25) * step;
  const toX = (ratio) => area.x + (area.width * (Math.log10(ratio) - fast)) / (slow - fast);
  const toY = (accuracy) => area.y + (area.height * (high - accuracy)) / (high - low);
  const bottom = area.y + area.height;

  for (let figure = Math.max(low, 0); figure <= Math.min(high, 100); figure += step) {
    drawn(svg, "path", { class: "fz-grid", d: `M${area.x} ${toY(figure)}h${area.width}` });
    drawn(svg, "text", { x: area.x - 6, y: toY(figure) + 4, "text-anchor": "end" }, `${figure}%`);
  }
  const multiples = area.width / (slow - fast) > 150 ? [1, 2, 5] : [1];
  for (let power = Math.floor(fast), last = -Infinity; power < slow; power++) {
    for (const ratio of multiples.map((multiple) => multiple * 10 ** power)) {
      const x = toX(ratio);
      if (x < Math.max(area.x, last + 44) || x > area.x + area.width - 10) continue;
      drawn(svg, "path", { class: "fz-grid", d: `M${x} ${area.y}V${bottom}` });
      drawn(svg, "text", { x: (last = x), y: bottom + 16, "text-anchor": "middle" }, threeDigits.format(ratio));
    }
  }
  const title = "← faster · time for one face ÷ the reference's";
  drawn(svg, "text", { x: area.x + area.width / 2, y: bottom + 36, "text-anchor": "middle" }, title);
  return rows.map((row) => ({ row, x: toX(row.runtime_ratio), y: toY(row.accuracy) }));
}

function drawLabels(svg, points, area, lines) {
  const taken = [...lines, ...points.map(({ x, y }) => ({ x: x - 6, y: y - 6, width: 12, height: 12 }))];
  for (const point of points) {
    const letters = [...point.row.name];
    const name = letters.length > 24 ? `${letters.slice(0, 23).join("")}…` : point.row.name;
    const label = drawn(svg, "text", { class: "fz-label" }, name);
    const box = freePlace(point, label.getComputedTextLength() + 4, 16, area, taken);
    if (!box) {
      label.remove(); // the point still tells its name
      continue;
    }
    taken.push(box);
    label.setAttribute("x", box.x + 2);
    label.setAttribute("y", box.y + 12);
    const x = Math.min(Math.max(point.x, box.x), box.x + box.width);
    const y = Math.min(Math.max(point.y, box.y), box.y + box.height);
    svg.prepend(drawn(svg, "path", { class: "fz-leader", d: `M${point.x} ${point.y}L${x} ${y}` }));
  }
}

function drawChart(figure, shown) {
  const timed = shown.filter((row) => row.runtime_ratio && row.rank);
  const submitted = timed.filter((row) => row.tier !== "reproduced");
  const rows = [...timed.filter((row) => row.tier === "reproduced"), ...submitted.slice(0, MOST_SUBMITTED)];
  figure.hidden = !rows.length;
  const [svg, width, height] = [figure.querySelector("svg"), figure.clientWidth, 400];
  if (!width) return;
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const area = { x: 40, y: 10, width: width - 44, height: height - 54 };
  const points = drawAxes(svg, rows, area);

  const front = points.filter(({ row }) => row.front).sort((a, b) => a.x - b.x);
  drawn(svg, "path", { class: "fz-front", d: front.map(({ x, y }, n) => (n ? `H${x}V${y}` : `M${x} ${y}`)).join("") });
  const steps = front.slice(1).flatMap(({ x, y }, n) => [
    { x: front[n].x, y: front[n].y, width: x - front[n].x, height: 0 },
    { x, y, width: 0, height: front[n].y - y },
  ]);
  drawLabels(svg, points, area, steps);
  const told = ({ row }) => `${row.name}: ${row.accuracy}% in ${threeDigits.format(row.runtime_ratio)} of the reference's time`;
  for (const point of points.toReversed()) {
    const { row, x, y } = point;
    const shape = row.tier === "reproduced" ? "m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0" : "m0-6l6 6-6 6-6-6z";
    const mark = drawn(svg, "path", { class: `fz-point fz-${row.tier}`, "data-place": row.place, d: `M${x} ${y}${shape}` });
    drawn(mark, "title", {}, told(point));
  }
  svg.setAttribute("aria-label", points.map(told).join(". "));
  const which = submitted.length > MOST_SUBMITTED ? `The best ${MOST_SUBMITTED} submissions` : "Submissions";
  figure.querySelector("figcaption").textContent = [
    "Up and to the left is better. Choose a point to open its row.",
    points.some(({ row }) => row.tier === "reproduced") ? "● Timed by us." : "",
    submitted.length ? `◆ ${which}, timed by their submitters.` : "",
    front.length > 1 ? "The dashed line is the Pareto front: we timed nothing both faster and more accurate." : "",
  ].join(" ");
}
