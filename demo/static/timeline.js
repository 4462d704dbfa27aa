// A click on a track, or on a spell in the list under it, takes root's video there.
function seekable(root) {
  root.addEventListener("click", ({ target, clientX }) => {
    const [video, track, spell] = [root.querySelector("video"), target.closest(".fz-track"), target.closest("[data-at]")];
    if (!video) return;
    if (spell) video.currentTime = spell.dataset.at;
    if (track) {
      const { left, width } = track.getBoundingClientRect();
      video.currentTime = ((clientX - left) / width) * track.dataset.seconds;
    }
  });
}
