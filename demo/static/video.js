// The server hands out each result once and deletes it, so the browser keeps its own copy.
let copies = new Map();

watch("value", async () => {
  const earlier = copies;
  copies = new Map();
  for (const node of element.querySelectorAll("[data-once]")) {
    const address = node.dataset.once;
    if (!copies.has(address)) {
      const copy = () => fetch(address).then((reply) => reply.blob()).then(URL.createObjectURL);
      copies.set(address, earlier.get(address) ?? copy());
    }
    copies.get(address).then((url) => (node[node.tagName === "A" ? "href" : "src"] = url));
  }
  for (const [address, copy] of earlier) if (!copies.has(address)) URL.revokeObjectURL(await copy);
});

element.addEventListener("click", (event) => {
  const track = event.target.closest(".fz-track");
  if (!track) return;
  const { left, width } = track.getBoundingClientRect();
  element.querySelector("video").currentTime = ((event.clientX - left) / width) * track.dataset.seconds;
});
