// Photo, Compare and Neutralise. They share one photo and its chosen face; the other choices are each tab's own.
const visitor = (window.fzVisitor ??= Object.assign(new EventTarget(), { photo: null }));
const output = part(".fz-output");
let picks = {}; // a class, of the chosen face

// The upload belongs to the photo, not to a tab or a click, so neither interrupts it. All tabs can watch it.
function choosePhoto(name, fields) {
  const replaces = visitor.photo?.key;
  visitor.photo?.leaving.abort();
  visitor.photo = { name, fields: { ...fields, replaces }, leaving: new AbortController(), watchers: new Set() };
  visitor.dispatchEvent(new Event("photo"));
}

async function keyOf(photo, turn) {
  const tell = (...progress) => photo.watchers.forEach((show) => show(...progress));
  photo.watchers.add(turn.show);
  try {
    photo.key ??= (await (photo.sending ??= ask("keep", photo.fields, { signal: photo.leaving.signal, tell }))).key;
    return photo.key;
  } finally {
    photo.watchers.delete(turn.show);
    photo.sending = null;
  }
}

// The server forgets a photo after a while, and is then sent it again.
async function askAbout(photo, name, choices, turn) {
  const once = async () => turn.ask(name, { ...choices, key: await keyOf(photo, turn) });
  return once().catch((error) => {
    if (!error.gone) throw error;
    photo.key = null;
    return once();
  });
}

function show(html) {
  const focused = output.contains(document.activeElement) && document.activeElement.dataset;
  const scrolled = part(".fz-strip")?.scrollLeft ?? 0;
  output.innerHTML = html;
  output.classList.remove("fz-stale");
  part(".fz-slider input")?.setAttribute("value", parseInt(output.style.getPropertyValue("--at") || 50)); // it stays put
  const face = part(".fz-strip [aria-pressed=true]");
  if (face) {
    const strip = face.parentElement;
    const left = face.offsetLeft - strip.offsetLeft; // the strip stays where it was, if the chosen face shows there
    strip.scrollLeft = Math.min(left - 8, Math.max(scrolled, left + face.offsetWidth + 8 - strip.clientWidth));
  }
  if (!focused) return;
  const same = ({ dataset }) => dataset.pick === focused.pick && dataset.value === focused.value;
  ([...output.querySelectorAll("button")].find(same) ?? output).focus({ preventScroll: true });
}

function save({ name, file }) {
  const href = URL.createObjectURL(file.slice(0, file.size, name.endsWith(".png") ? "image/png" : "image/jpeg"));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// What is slow to draw comes in a second step. A download follows the drawing of the same choices,
// so it is always of what is shown.
function draw(download = false) {
  const { photo } = visitor;
  if (!photo || !isShown()) return;
  const method = part("select")?.selectedOptions[0];
  const [strength, every] = [part("[name=strength]")?.value, part("[name=every]:checked")?.value];
  const choices = { ...picks, face: photo.face, model: method?.value, strength, every };
  part(".fz-source").classList.add("fz-compact");
  act(async (turn) => {
    turn.tell(`Reading ${photo.name}${method ? ` with ${method.dataset.title}` : ""}`);
    if (output.matches(".fz-stale")) show((await askAbout(photo, output.dataset.view, choices, turn)).html);
    if (part("[data-next]")) {
      turn.tell(part("[data-next]").dataset.next);
      show((await askAbout(photo, output.dataset.view, { ...choices, next: true }, turn)).html);
    }
    if (!download) return;
    turn.tell(`Making the whole of ${photo.name}`);
    save(await askAbout(photo, "neutralised", choices, turn));
  });
}

function redraw() {
  latest.abort();
  output.classList.add("fz-stale");
  draw();
}

visitor.addEventListener("photo", () => {
  output.replaceChildren();
  visitor.dispatchEvent(new Event("face"));
});
visitor.addEventListener("face", () => {
  picks = {};
  redraw();
});
onFile((file) => choosePhoto(file.name, { file }));
whenShown(() => output.matches(".fz-stale") && draw());
element.addEventListener("change", ({ target }) => target.matches("select, [name]") && redraw());
element.addEventListener("input", ({ target }) => {
  if (target.name === "strength") target.nextElementSibling.textContent = `${target.value}%`;
  if (target.closest(".fz-slider")) output.style.setProperty("--at", `${target.value}%`);
});
element.addEventListener("click", ({ target }) => {
  const { pick, value } = target.closest("[data-pick]")?.dataset ?? {};
  if (pick === "example") choosePhoto(`${value}.jpg`, { example: value });
  else if (pick === "download") draw(true);
  else if (pick === "face") {
    visitor.photo.face = value;
    visitor.dispatchEvent(new Event("face"));
  } else if (pick) {
    picks[pick] = value;
    redraw();
  }
});
