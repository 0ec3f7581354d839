/** Only one page of events has elements, so any number of events stays quick. */
const PAGE = 60;
const BARS = 250;
const { recordings } = data;
const events = data.events.map((values) =>
  Object.fromEntries(data.columns.map((column, index) => [column, values[index]])),
);
let [chosen, page, span] = [[], 0, [0, 1]];

const count = (number) => number.toLocaleString("en");
const share = (time) => (time - span[0]) / (span[1] - span[0]);

function addOptions(select, names) {
  select.append(...names.map((name) => element("option", { value: name }, name)));
  select.parentElement.hidden = names.length < 2;
}

function cardOf(event) {
  const { name, address } = recordings[event.recording];
  const details = [name, event.region, `${event.seconds} s`, `${count(event.area)} px`];
  const caption = element("figcaption", {}, element("strong", {}, event.when));
  caption.append(` · ${details.filter(Boolean).join(" · ")}`);
  const image = element("img", { loading: "lazy", src: address + event.picture, alt: "" });
  const link = event.film ? { href: address + event.film, "data-film": "" } : { href: image.src };
  return element("a", { class: "card", ...link }, element("figure", {}, image, caption));
}

function turnTo(number) {
  page = number;
  const [first, stop] = [page * PAGE, Math.min((page + 1) * PAGE, chosen.length)];
  $(".gallery").replaceChildren(...chosen.slice(first, stop).map(cardOf));
  $("#count").textContent = chosen.length
    ? `${count(first + 1)} to ${count(stop)} of ${count(chosen.length)}`
    : "No events";
  $("#back").disabled = !page;
  $("#forth").disabled = $("#more").hidden = stop === chosen.length;
}

function labelOf(time, shown) {
  // The page's times of day have no zone, so they are written as they are.
  if (data.dated) return new Date(time * 1000).toISOString().slice(0, 19).replace("T", " ");
  return nearest(shown, time, (recording) => [recording.start, recording.end]).name;
}

function drawStrip(shown) {
  const totals = new Array(BARS).fill(0);
  for (const event of chosen) totals[Math.min(Math.floor(share(event.at) * BARS), BARS - 1)]++;
  const [most, width] = [Math.max(...totals), 1000 / BARS];
  const recorded = shown.map(({ start, end }) => `M${1000 * share(start)} 0H${1000 * share(end)}V100H${1000 * share(start)}Z`);
  const bars = totals.map((total, bar) =>
    total ? `M${bar * width} 100V${95 - (95 * total) / most}h${0.8 * width}V100Z` : "",
  );
  $("#strip").replaceChildren(
    element("path", { class: "recorded", d: recorded.join("") }),
    element("path", { d: bars.join("") }),
  );
  const times = shown.length ? [span[0], (span[0] + span[1]) / 2, span[1]] : [];
  $("#axis").replaceChildren(...times.map((time) => element("span", {}, labelOf(time, shown))));
}

function filter() {
  const [name, region, size] = ["#recording", "#region", "#size"].map((id) => $(id).value);
  const isShown = (recording) => !name || [recording.name, recording.group].includes(name);
  const shown = recordings.filter(isShown);
  chosen = events.filter(
    (event) =>
      isShown(recordings[event.recording]) &&
      (!region || event.region === region) &&
      event.area >= Number(size),
  );
  span = [
    shown.reduce((least, recording) => Math.min(least, recording.start), Infinity),
    shown.reduce((most, recording) => Math.max(most, recording.end), -Infinity),
  ];
  drawStrip(shown);
  turnTo(0);
}

$("#strip").addEventListener("click", (click) => {
  if (!chosen.length) return;
  const time = span[0] + across(click) * (span[1] - span[0]);
  const index = chosen.indexOf(nearest(chosen, time, (event) => [event.at, event.at]));
  turnTo(Math.floor(index / PAGE));
  const card = $(".gallery").children[index % PAGE];
  card.classList.add("chosen");
  card.scrollIntoView({ block: "nearest" });
});
$("#back").addEventListener("click", () => turnTo(page - 1));
$("#forth").addEventListener("click", () => turnTo(page + 1));
$("#more").addEventListener("click", () => {
  turnTo(page + 1);
  $("#filters").scrollIntoView();
});
$("#filters").addEventListener("input", filter);

const distinct = (names) => [...new Set(names)].filter(Boolean);
const groups = distinct(recordings.map((recording) => recording.group));
const names = distinct(recordings.map((recording) => recording.name));
addOptions($("#recording"), [...(groups.length > 1 ? groups : []), ...names]);
addOptions($("#region"), distinct(events.map((event) => event.region)).sort());
filter();
