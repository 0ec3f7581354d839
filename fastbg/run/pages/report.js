$("#activity").addEventListener("click", (event) => {
  const cards = [...document.querySelectorAll(".card")];
  const place = across(event) * event.currentTarget.viewBox.baseVal.width;
  if (cards.length) location.hash = nearest(cards, place, (c) => [c.dataset.from, c.dataset.to]).id;
});
