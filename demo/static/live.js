// The camera shows at its own rate. One frame at a time is with the server; the rest are dropped.
const LONG_SIDE = 640;
const CHART_MS = 10000;
const part = (selector) => element.querySelector(selector);
const colour = (label) => getComputedStyle(part(`[data-label=${label}]`)).getPropertyValue("--hue");
const frame = document.createElement("canvas");
const heat = Object.assign(document.createElement("canvas"), { width: 48, height: 48 });
let running = null; // { camera, socket }
let history = []; // { at, lag, face } for each answer

function stop(message = "") {
  if (running) {
    running.camera?.getTracks().forEach((track) => track.stop());
    running.socket?.close();
  }
  running = null;
  part("video").srcObject = null;
  part(".fz-live").classList.remove("fz-running");
  part("button").textContent = "Start the camera";
  part("output").textContent = message;
}

function sendChoices() {
  const choices = { model: part("select").value, heat: part("input").checked };
  if (running?.socket?.readyState === WebSocket.OPEN) running.socket.send(JSON.stringify(choices));
}

async function start() {
  const mine = (running = {});
  const video = part("video");
  history = [];
  part("button").textContent = "Stop";
  try {
    mine.camera = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 640 } });
  } catch {
    return stop("The camera can't be opened. Allow it in your browser; it needs HTTPS or localhost.");
  }
  if (running !== mine) return mine.camera.getTracks().forEach((track) => track.stop());
  video.srcObject = mine.camera;
  part(".fz-live").classList.add("fz-running");

  const socket = (mine.socket = new WebSocket(new URL("live", location.href).href.replace(/^http/, "ws")));
  let [waiting, fresh, taken] = [true, false, 0];
  const sendNewest = () => {
    if (running !== mine || waiting || !fresh) return;
    [waiting, fresh, taken] = [true, false, performance.now()];
    const scale = Math.min(1, LONG_SIDE / Math.max(video.videoWidth, video.videoHeight));
    [frame.width, frame.height] = [video.videoWidth * scale, video.videoHeight * scale];
    frame.getContext("2d").drawImage(video, 0, 0, frame.width, frame.height);
    // toBlob waits for the browser to be idle, which can take longer than the whole round trip.
    const jpeg = atob(frame.toDataURL("image/jpeg", 0.85).split(",")[1]);
    const bytes = new Uint8Array(jpeg.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = jpeg.charCodeAt(index);
    socket.send(bytes);
  };
  const onFrame = () => {
    fresh = true;
    sendNewest();
    if (running === mine) video.requestVideoFrameCallback(onFrame);
  };
  video.requestVideoFrameCallback(onFrame);
  socket.onopen = () => {
    sendChoices();
    waiting = false;
  };
  socket.onclose = () => running === mine && stop("The connection to the server was lost.");
  socket.onmessage = ({ data }) => {
    const { faces, error } = JSON.parse(data);
    if (error) return stop(error);
    const at = performance.now();
    const followed = faces.find((face) => face.person === history.at(-1)?.face?.person) ?? faces[0];
    history = [...history.filter((point) => at - point.at < CHART_MS), { at, lag: at - taken, face: followed }];
    waiting = false;
    sendNewest();
    drawFaces(faces);
    drawChart(at);
  };
}

function drawFaces(faces) {
  const canvas = Object.assign(part(".fz-marks"), { width: frame.width, height: frame.height });
  const pen = canvas.getContext("2d");
  pen.font = "600 18px system-ui, sans-serif";
  pen.lineWidth = 3;
  for (const face of faces) {
    if (face.heat) {
      const pixels = new ImageData(48, 48);
      face.heat.forEach((level, index) => pixels.data.set([255, 230 - 0.8 * level, 0, 0.65 * level], 4 * index));
      heat.getContext("2d").putImageData(pixels, 0, 0);
      const [[a, c, e], [b, d, f]] = face.transform;
      const mirror = new DOMMatrix([-1, 0, 0, 1, canvas.width, 0]);
      pen.setTransform(mirror.multiply(new DOMMatrix([a, b, c, d, e, f]).inverse()));
      pen.drawImage(heat, 0, 0);
      pen.resetTransform();
    }
    const [left, y, width, height] = face.box;
    const x = canvas.width - left - width; // the picture is mirrored, as people expect of a camera
    const text = `${face.person} · ${face.smoothed_label}${face.uncertain ? "?" : ""}`;
    pen.strokeStyle = pen.fillStyle = colour(face.smoothed_label);
    pen.strokeRect(x, y, width, height);
    pen.fillRect(x - 1.5, Math.max(0, y - 26), pen.measureText(text).width + 14, 26);
    pen.fillStyle = "white";
    pen.fillText(text, x + 5, Math.max(0, y - 26) + 19);
  }
}

function drawChart(now) {
  const canvas = part(".fz-chart");
  const pen = canvas.getContext("2d");
  const { face } = history.at(-1);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.lineWidth = 4;
  for (const { dataset } of element.querySelectorAll("[data-label]")) {
    pen.strokeStyle = colour(dataset.label);
    pen.beginPath();
    let joined = false;
    for (const point of history) {
      const p = point.face?.smoothed_probabilities[dataset.label];
      const x = canvas.width * (1 - (now - point.at) / CHART_MS);
      if (p !== undefined) pen[joined ? "lineTo" : "moveTo"](x, 4 + (canvas.height - 8) * (1 - p));
      joined = p !== undefined;
    }
    pen.stroke();
  }
  part(".fz-who").textContent = face ? `: person ${face.person}, ${face.smoothed_label}` : ": no face";
  const recent = history.filter((point) => now - point.at < 1000);
  const lag = recent.reduce((sum, point) => sum + point.lag, 0) / recent.length;
  part("output").textContent = `${recent.length} frames a second, ${Math.round(lag)} ms behind`;
}

element.addEventListener("click", ({ target }) => target.matches("button") && (running ? stop() : start()));
element.addEventListener("change", sendChoices);
// Leaving the tab turns the camera off.
new ResizeObserver(() => running && !element.offsetParent && stop()).observe(element);
