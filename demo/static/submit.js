// What is sent is the file that the page names at that moment. Receipts are only ever added.
const form = part("form");
const { benchmark } = form.elements;
const all = (selector) => element.querySelectorAll(selector);
let file = null;
let sending = false;
let benchmarkChosen = false;

function hold(chosen) {
  file = chosen;
  part(".fz-chosen").textContent = file ? `${file.name} is ready to submit.` : "";
}

function explain() {
  for (const section of all("[data-for]")) section.hidden = section.dataset.for !== benchmark.value;
}

function busy(now) {
  sending = now;
  part("[type=submit]").setAttribute("aria-disabled", now); // `disabled` would drop the keyboard's focus
}

async function send(turn) {
  const [chosen, fields] = [file, Object.fromEntries(new FormData(form))];
  if (!chosen) throw refusal("Choose a predictions file first.");
  busy(true);
  try {
    turn.tell(`Scoring ${chosen.name} on ${fields.benchmark}`);
    const { receipt } = await turn.ask("submit", { ...fields, file: chosen });
    part(".fz-receipts").insertAdjacentHTML("afterbegin", receipt);
    part(".fz-receipts").firstElementChild.scrollIntoView({ block: "nearest" });
    if (file === chosen) hold(null);
  } finally {
    busy(false);
  }
}

onFile((chosen) => {
  hold(chosen);
  if (!sending) say(""); // what was said was about another file
});
benchmark.addEventListener("input", () => {
  benchmarkChosen = true;
  explain();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!sending) act(send);
});
element.addEventListener("click", ({ target }) => {
  if (target.dataset.entry) history.replaceState(history.state, "", `?${target.dataset.entry}`);
});

whenShown(async () => {
  // An untouched form follows the benchmark that the board shows.
  const viewed = new URLSearchParams(location.search).get("benchmark");
  if (!benchmarkChosen && !file && [...benchmark.options].some(({ value }) => value === viewed)) benchmark.value = viewed;
  explain();
  const answer = await fetch("submit/standing").catch(() => null);
  if (!answer?.ok) return; // sending the form will say what is wrong
  const { account, keyless } = await answer.json();
  for (const notice of all("[data-keyless]")) notice.hidden = !keyless.includes(notice.dataset.keyless);
  for (const notice of all("[data-signed]")) notice.hidden = (notice.dataset.signed === "in") !== Boolean(account);
  part("[data-signed] b")?.replaceChildren(account);
});
