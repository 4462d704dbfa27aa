// The camera shows at its own rate. One frame at a time is with the server; the rest are dropped.
const LONG_SIDE = 640;
const STALE_MS = 2000; // of silence, after which the last answer is wiped
const CAMERA_FAULTS = {
  NotAllowedError: "The browser was not allowed to use the camera. Allow it for this page.",
  NotFoundError: "No camera was found. Plug one in.",
  NotReadableError: "The camera is busy. Close any other program that is using it.",
  AbortError: "The camera did not start. Close any other program that is using it.",
};
const [video, button, method, heatWanted] = ["video", ".fz-primary", "select", ".fz-toggle"].map(part);
const frame = document.createElement("canvas");
let running = null; // { camera, socket, watch }

function stop(state = "", sentence = "") {
  running?.camera?.getTracks().forEach((track) => track.stop());
  running?.socket?.close();
  clearInterval(running?.watch);
  running = video.srcObject = null;
  part(".fz-live").classList.remove("fz-running");
  button.textContent = "Start the camera";
  forget();
  say(state, sentence, { again: state === "failed" && start });
}

function sendChoices() {
  const choices = { model: method.value, heat: heatWanted.checked };
  if (running?.socket?.readyState === WebSocket.OPEN) running.socket.send(JSON.stringify(choices));
}

async function start() {
  if (!navigator.mediaDevices) return stop("failed", "Browsers allow a camera only on HTTPS or localhost.");
  const mine = (running = {});
  const fail = (sentence) => running === mine && stop("failed", sentence);
  button.textContent = "Stop";
  say("working", "Opening the camera…");
  try {
    mine.camera = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user", width: 640 } });
  } catch ({ name }) {
    return fail(CAMERA_FAULTS[name] ?? `The camera can't be opened (${name}).`);
  }
  if (running !== mine) return mine.camera.getTracks().forEach((track) => track.stop());
  mine.camera.getVideoTracks()[0].onended = () => fail("The camera was unplugged or switched off.");
  video.srcObject = mine.camera;
  part(".fz-live").classList.add("fz-running");
  converse(mine, fail);
}

function converse(mine, fail) {
  const socket = (mine.socket = new WebSocket(new URL("live", location.href).href.replace(/^http/, "ws")));
  let [waiting, sentTime] = [true, null];
  let [taken, heard] = Array(2).fill(performance.now());

  function sendNewest() {
    if (running !== mine || waiting || !video.videoWidth || video.currentTime === sentTime) return;
    [waiting, sentTime] = [true, video.currentTime];
    taken = heard = performance.now();
    const scale = Math.min(1, LONG_SIDE / Math.max(video.videoWidth, video.videoHeight));
    [frame.width, frame.height] = [video.videoWidth * scale, video.videoHeight * scale];
    frame.getContext("2d").drawImage(video, 0, 0, frame.width, frame.height);
    // toBlob waits for the browser to be idle, which can take longer than the whole round trip.
    socket.send(bytesOf(frame.toDataURL("image/jpeg", 0.85).split(",")[1]));
  }
  function onFrame() {
    sendNewest();
    if (running === mine) video.requestVideoFrameCallback(onFrame);
  }
  onFrame();

  // A connection or a camera can fall silent without closing.
  mine.watch = setInterval(() => {
    sendNewest(); // a video that is scrolled out of sight gets no frame callbacks
    const now = performance.now();
    if (now - heard > SILENCE_MS) return fail(waiting ? LOST : "The camera sends no picture.");
    if (now - heard < STALE_MS) return;
    forget();
    say("working", `Waiting for the ${waiting ? "server" : "camera"}…`);
  }, 250);

  socket.onopen = () => {
    sendChoices();
    waiting = false;
  };
  socket.onclose = () => fail(LOST);
  socket.onmessage = ({ data }) => {
    if (running !== mine) return;
    const answer = JSON.parse(data);
    heard = performance.now();
    if (answer.error) return fail(answer.error);
    if (answer.status) say("working", `${answer.status}…`, answer);
    if (!answer.faces) return;
    waiting = false;
    const lag = heard - taken;
    sendNewest();
    if (answer.model !== method.value) return; // asked before the method changed
    say("");
    drawAnswer(answer, { lag, size: frame, title: method.selectedOptions[0].dataset.title });
  };
}

button.addEventListener("click", () => (running ? stop() : start()));
heatWanted.addEventListener("change", sendChoices);
method.addEventListener("change", () => {
  forget();
  sendChoices();
  if (running) say("working", `Changing to ${method.selectedOptions[0].dataset.title}…`);
});
const leave = () => running && stop("", "The camera was turned off when you left this tab.");
whenShown(() => {}, leave);
document.addEventListener("visibilitychange", () => document.hidden && leave());
