// What every view shares. Gradio supplies `element`. The visitor's files and choices stay in the browser.
const SILENCE_MS = 20000; // the server speaks several times a second while it works
const LOST = "The connection to the server was lost.";
const part = (selector) => element.querySelector(selector);
const isShown = () => Boolean(element.offsetParent);
const bytesOf = (base64) => {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return bytes;
};

// Calls `shown` each time the view comes into sight, and `hidden` each time it leaves.
function whenShown(shown, hidden = () => {}) {
  let was = false;
  new ResizeObserver(() => {
    if (was !== isShown()) ((was = !was) ? shown : hidden)();
  }).observe(element);
}

// Calls `chosen` with a file that is picked, dropped or pasted.
function onFile(chosen) {
  const take = ([file]) => file && chosen(file);
  element.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    take(target.files);
    target.value = ""; // so that the same file can be chosen again
  });
  element.addEventListener("dragover", (event) => event.preventDefault());
  element.addEventListener("drop", (event) => {
    event.preventDefault();
    take(event.dataTransfer.files);
  });
  document.addEventListener("paste", (event) => isShown() && take(event.clipboardData.files));
}

// An error that trying again would not mend.
const refusal = (sentence) => Object.assign(new Error(sentence), { again: false });

// Posts `fields` to one of server/actions.py's handlers, and gives its result.
async function ask(name, fields, { signal, tell }) {
  const { file } = fields;
  const limit = Number(part(".fz-drop")?.dataset.limit);
  if (file?.size > limit) throw refusal(`${file.name} is over the limit of ${limit / 1e6} MB.`);
  await file?.slice(0, 1).arrayBuffer().catch(() => {
    throw refusal(`${file.name} can't be read from your device. Choose it again.`);
  });
  signal.throwIfAborted();

  const form = new FormData();
  for (const [key, value] of Object.entries(fields)) if (value != null) form.append(key, value);
  const request = new XMLHttpRequest(); // fetch can't say how far an upload is
  const pieces = {};
  let [read, last, silence] = [0, null, 0];
  const heard = (wait = SILENCE_MS) => {
    clearTimeout(silence);
    silence = setTimeout(() => request.abort(), wait);
  };
  const readLines = () => {
    heard();
    if (request.status !== 200) return;
    const fresh = request.responseText.slice(read);
    read += fresh.lastIndexOf("\n") + 1;
    for (const line of fresh.split("\n").slice(0, -1)) {
      last = JSON.parse(line);
      if (last.file) (pieces[last.file] ??= []).push(bytesOf(last.piece));
      if ("status" in last) tell(last.status, last.done);
    }
  };
  request.onprogress = request.onload = readLines;
  if (file) {
    request.upload.onprogress = ({ loaded, total }) => {
      heard(3 * SILENCE_MS); // what is sent can lie in the network's buffers for a long time
      loaded < total ? tell(`Uploading ${file.name}`, loaded / total) : tell();
    };
  }
  signal.addEventListener("abort", () => request.abort());
  request.open("POST", `page/${name}`);
  heard();
  await new Promise((ended) => {
    request.onloadend = ended;
    request.send(form);
  });
  clearTimeout(silence);

  signal.throwIfAborted();
  if (request.status && request.status !== 200) throw new Error(`The server refused the request (${request.status}).`);
  if (last?.error) throw Object.assign(new Error(last.error), last);
  if (!last?.result) throw new Error(LOST);
  for (const [key, bytes] of Object.entries(pieces)) last.result[key] = new Blob(bytes);
  return last.result;
}

// Fills the view's status line. `state` is "working", "failed" or "".
function say(state, sentence = "", { done, again } = {}) {
  const status = part(".fz-status");
  const [news, alarm] = [status.querySelector("[role=status]"), status.querySelector("[role=alert]")];
  const [bar, button] = [status.querySelector("progress"), status.querySelector("[data-again]")];
  const [used, unused] = state === "failed" ? [alarm, news] : [news, alarm];
  const focused = status.contains(document.activeElement);
  status.dataset.state = state;
  unused.textContent = "";
  if (used.textContent !== sentence) used.textContent = sentence;
  done == null ? bar.removeAttribute("value") : (bar.value = done);
  button.hidden = !again;
  button.onclick = again;
  if (state === "failed") status.scrollIntoView({ block: "nearest" });
  if (focused && !document.activeElement.offsetParent) status.focus({ preventScroll: true });
}

// Runs the view's latest action. The one before is aborted, so its answer can never arrive.
let latest = new AbortController();
async function act(work) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  let doing = "Working";
  const show = (sentence, done) => signal.aborted || say("working", `${sentence ?? doing}…`, { done });
  const turn = {
    signal,
    show, // a passing step; with no sentence, back to what `tell` said
    tell: (sentence, done) => show((doing = sentence), done),
    ask: (name, fields) => ask(name, fields, { signal, tell: show }),
  };
  try {
    show();
    await work(turn);
    if (!signal.aborted) say("");
  } catch (error) {
    const sentence = error instanceof TypeError ? LOST : error.message; // as fetch fails
    if (!signal.aborted) say("failed", sentence, { again: error.again !== false && (() => act(work)) });
  }
}
