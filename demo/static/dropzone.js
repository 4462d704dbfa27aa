// Uploads a chosen, dropped or pasted file, then tells the server where it is.
const part = (selector) => element.querySelector(selector);

function send(file) {
  if (!file) return;
  const status = part("output");
  const limit = Number(part(".fz-drop").dataset.limit);
  if (file.size > limit) {
    status.textContent = `${file.name} is over the limit of ${limit / 1e6} MB.`;
    return;
  }
  const form = new FormData();
  form.append("files", file);
  const request = new XMLHttpRequest();
  request.open("POST", "gradio_api/upload");
  request.upload.onprogress = ({ loaded, total }) => {
    status.textContent = `Uploading, ${Math.round((100 * loaded) / total)}%`;
  };
  request.onloadend = () => {
    const stored = request.status === 200;
    status.textContent = stored ? "" : request.responseText || "The upload failed. Try again.";
    if (stored) trigger("upload", { upload: JSON.parse(request.responseText)[0] });
  };
  request.send(form);
}

element.addEventListener("change", ({ target }) => {
  send(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
element.addEventListener("dragover", (event) => event.preventDefault());
element.addEventListener("drop", (event) => {
  event.preventDefault();
  send(event.dataTransfer.files[0]);
});
document.addEventListener("paste", (event) => {
  if (element.offsetParent) send(event.clipboardData.files[0]);
});
element.addEventListener("click", (event) => {
  const example = event.target.closest("[data-example]")?.dataset.example;
  if (example) trigger("select", { example });
});
