// A link to #video, or an address that ends so, opens the tab of that name.
function openTab(hash) {
  const named = (tab) => `#${tab.textContent.trim().toLowerCase()}` === hash;
  const tab = [...document.querySelectorAll("[role=tab]")].find(named);
  tab?.click();
  return tab;
}

document.addEventListener("click", (event) => {
  const tab = openTab(event.target.closest?.("a")?.getAttribute("href"));
  if (!tab) return;
  event.preventDefault();
  tab.focus();
});
window.addEventListener("hashchange", () => openTab(location.hash));

// The tabs are drawn after the header, which runs this.
const drawing = new MutationObserver(() => openFirst());
function openFirst() {
  if (!location.hash || openTab(location.hash)) drawing.disconnect();
}
drawing.observe(document.body, { childList: true, subtree: true });
openFirst();
