// What Live draws from each answer: boxes over the camera's picture, and one person's last ten seconds.
const CHART_MS = 10000;
const [marks, chart, legend] = [".fz-marks", ".fz-chart", ".fz-legend"].map(part);
let points = []; // { at, lag, face } for each answer

function forget() {
  points = [];
  for (const canvas of [marks, chart]) canvas.getContext("2d").reset();
  for (const text of [part(".fz-who"), part(".fz-rate"), legend]) text.replaceChildren();
}

async function drawAnswer({ faces, classes }, { lag, size, title }) {
  const at = performance.now();
  const face = faces.find(({ person }) => person === points.at(-1)?.face?.person) ?? faces[0];
  const mine = (points = [...points.filter((point) => at - point.at < CHART_MS), { at, lag, face }]);
  drawChart(classes, at);
  drawLegend(classes, face);
  const recent = points.filter((point) => at - point.at < 1000);
  const behind = Math.round(recent.reduce((sum, point) => sum + point.lag, 0) / recent.length);
  const rate = lag > 1000 ? "under 1 frame" : recent.length === 1 ? "1 frame" : `${recent.length} frames`;
  part(".fz-who").textContent = face ? `: person ${face.person}, ${face.smoothed_label}` : ": no face";
  part(".fz-rate").textContent = `Your camera · ${title} · ${rate} a second, ${behind} ms behind`;

  const decode = ({ heat }) => heat && createImageBitmap(new Blob([bytesOf(heat.split(",")[1])]));
  const heats = await Promise.all(faces.map(decode));
  if (points === mine) drawFaces(faces, heats, new Map(classes), size);
}

function drawFaces(faces, heats, colours, { width, height }) {
  const pen = Object.assign(marks, { width, height }).getContext("2d");
  const unit = Math.max(1, (0.75 * width) / marks.clientWidth); // captions stay readable on a phone
  faces.forEach((face, index) => {
    if (!heats[index]) return;
    const [[a, c, e], [b, d, f]] = face.transform;
    const mirror = new DOMMatrix([-1, 0, 0, 1, width, 0]);
    pen.setTransform(mirror.multiply(new DOMMatrix([a, b, c, d, e, f]).inverse()));
    pen.drawImage(heats[index], 0, 0);
    pen.resetTransform();
  });
  pen.font = `600 ${18 * unit}px system-ui, sans-serif`;
  pen.lineWidth = 3;
  for (const face of faces) {
    const [left, y, w, h] = face.box;
    const x = width - left - w; // the picture is mirrored, as people expect of a camera
    const text = `${face.person} · ${face.smoothed_label}${face.uncertain ? "?" : ""}`;
    const [top, long] = [Math.max(0, y - 26 * unit), pen.measureText(text).width + 14];
    const start = Math.max(0, Math.min(x - 1.5, width - long));
    pen.strokeStyle = pen.fillStyle = colours.get(face.smoothed_label);
    pen.strokeRect(x, y, w, h);
    pen.fillRect(start, top, long, 26 * unit);
    pen.fillStyle = "white";
    pen.fillText(text, start + 7, top + 19 * unit);
  }
}

function drawChart(classes, now) {
  const pen = chart.getContext("2d");
  pen.reset();
  pen.font = "22px system-ui, sans-serif";
  pen.fillStyle = getComputedStyle(chart).getPropertyValue("--fz-soft");
  pen.fillText("100%", 10, 30);
  pen.fillText("50%", 10, chart.height / 2 - 8);
  pen.fillText("0%", 10, chart.height - 14);
  pen.fillRect(0, chart.height / 2, chart.width, 0.5);
  pen.lineWidth = 4;
  for (const [label, colour] of classes) {
    pen.strokeStyle = colour;
    pen.beginPath();
    let joined = false;
    for (const point of points) {
      const p = point.face?.smoothed_probabilities[label];
      const x = chart.width * (1 - (now - point.at) / CHART_MS);
      if (p !== undefined) pen[joined ? "lineTo" : "moveTo"](x, 4 + (chart.height - 8) * (1 - p));
      joined = p !== undefined;
    }
    pen.stroke();
  }
}

// It gives the chart's latest values in words too.
function drawLegend(classes, face) {
  const keys = classes.map(([label, colour]) => {
    const key = Object.assign(document.createElement("span"), { className: "fz-key" });
    key.style.setProperty("--hue", colour);
    key.textContent = face ? `${label} ${Math.round(100 * face.smoothed_probabilities[label])}%` : label;
    return key;
  });
  legend.replaceChildren(...keys);
}
