const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);

/** Returns a new element. Text stays text, since nothing here is parsed as markup. */
function element(name, attributes = {}, ...children) {
  const drawn = ["g", "path", "polygon", "polyline", "circle", "text"].includes(name);
  const made = drawn
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

/** Returns how far across an element a click fell, from 0 to 1. */
function across(event) {
  const box = event.currentTarget.getBoundingClientRect();
  return (event.clientX - box.left) / box.width;
}

/** Returns the item whose span, a start and an end, is nearest to a place. */
function nearest(items, place, spanOf) {
  const distance = (item) => Math.max(spanOf(item)[0] - place, place - spanOf(item)[1], 0);
  return items.reduce((best, item) => (distance(item) < distance(best) ? item : best));
}

const [viewer, film, picture] = ["#viewer", "#viewer video", "#viewer img"].map($);
let shown = null;

function showPicture(failed) {
  film.hidden = true;
  picture.hidden = !shown.querySelector("img");
  $("#viewer-note").hidden = !failed;
}

function show(card) {
  shown = card;
  picture.src = card.querySelector("img")?.src ?? "data:,";
  $("#viewer-title").textContent = card.querySelector("figcaption").textContent;
  $("#earlier").disabled = !card.previousElementSibling;
  $("#later").disabled = !card.nextElementSibling;
  film.pause();
  showPicture(false);
  if ("film" in card.dataset) {
    [film.hidden, picture.hidden, film.src] = [false, true, card.href];
    film.play().catch(() => {}); // the error event tells of a failure
  }
  if (!viewer.open) viewer.showModal();
}

film.addEventListener("error", () => showPicture(true));
viewer.addEventListener("close", () => film.pause());
$("#earlier").addEventListener("click", () => show(shown.previousElementSibling));
$("#later").addEventListener("click", () => show(shown.nextElementSibling));
$(".gallery")?.addEventListener("click", (event) => {
  const card = event.target.closest(".card");
  if (!card || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(card);
});
