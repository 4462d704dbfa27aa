// The clip stays in the browser, so another method or another try needs no new choice.
const output = part(".fz-output");
let clip = null;
let addresses = [];

function annotate() {
  if (!clip) return;
  const [file, method] = [clip, part("select").selectedOptions[0]];
  output.replaceChildren();
  addresses.splice(0).forEach(URL.revokeObjectURL);
  part(".fz-source").classList.add("fz-compact");
  act(async (turn) => {
    turn.tell(`Reading ${file.name} with ${method.dataset.title}`);
    const result = await turn.ask("video", { model: method.value, file });
    output.innerHTML = result.html;
    for (const link of output.querySelectorAll("a[data-file]")) {
      const blob = result[link.dataset.file];
      addresses.push((link.href = URL.createObjectURL(blob.slice(0, blob.size, link.type))));
    }
    part("video").src = part("[data-file=movie]").href;
  });
}

onFile((file) => {
  clip = file;
  annotate();
});
element.addEventListener("change", ({ target }) => target.matches("select") && annotate());
part("[data-cancel]").addEventListener("click", () => {
  latest.abort();
  say("", `Cancelled ${clip.name}.`, { again: annotate });
});
seekable(output);
