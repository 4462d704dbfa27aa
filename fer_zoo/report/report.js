const all = (selector) => [...document.querySelectorAll(selector)];

all(".clip").forEach((clip) => seekable(clip));

for (const bar of all(".bars button")) {
  bar.onclick = () => {
    const chosen = bar.getAttribute("aria-pressed") === "false";
    for (const other of all(".bars button")) other.setAttribute("aria-pressed", chosen && other === bar);
    for (const photo of all(".gallery figure")) photo.hidden = chosen && !photo.dataset.labels.split(" ").includes(bar.dataset.label);
  };
}

for (const photo of all(".gallery figure > button")) {
  photo.onclick = () => {
    const dialog = document.querySelector("dialog");
    dialog.querySelector("button").replaceChildren(photo.firstElementChild.cloneNode());
    dialog.onclick = () => dialog.close();
    dialog.showModal();
  };
}
