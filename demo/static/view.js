// Runs once for each view; Gradio supplies `element` and `trigger`.
element.addEventListener("click", (event) => {
  const picked = event.target.closest("[data-pick]");
  if (picked) trigger("select", { [picked.dataset.pick]: picked.dataset.value });
});
element.addEventListener("input", (event) => {
  event.target.closest(".fz-slider")?.style.setProperty("--at", `${event.target.value}%`);
});
