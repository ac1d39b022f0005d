const viewer = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const button = event.target.closest(".enlarge");
  if (viewer.open) viewer.close();
  else if (button) {
    viewer.querySelector("div").replaceChildren(button.firstChild.cloneNode());
    viewer.showModal();
  }
});
