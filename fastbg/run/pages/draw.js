const KINDS = {
  region: { label: "Region", hint: "Click each corner, and then the first again." },
  ignore: { label: "Ignored area", hint: "Click each corner, and then the first again." },
  line: { label: "Line", ends: 2, hint: "Click the two ends. What crosses it is counted." },
  length: { label: "Length", ends: 2, hint: "Click the two ends, and then type how long that is." },
};
/** An outline with more corners is a circle, whose handles would hide it. */
const MOST_HANDLES = 64;
const canvas = $("#canvas svg");
const shapes = data.shapes;
let [tool, draft, grabbed] = ["region", null, null];

const quoted = (word) =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;
const ofKind = (...kinds) => shapes.filter((shape) => kinds.includes(shape.kind));

function pointAt(event) {
  const box = canvas.getBoundingClientRect();
  const within = (share, size) => Math.round(Math.min(Math.max(share, 0), 1) * size);
  return [
    within((event.clientX - box.left) / box.width, data.width),
    within((event.clientY - box.top) / box.height, data.height),
  ];
}

function paint() {
  const pixel = data.width / canvas.getBoundingClientRect().width;
  const drawn = [...shapes, ...(draft ? [draft] : [])].map((shape) => {
    const closed = shape !== draft && !KINDS[shape.kind].ends;
    const handles = (shape.points.length > MOST_HANDLES ? [] : shape.points).map(([cx, cy], index) =>
      Object.assign(element("circle", { cx, cy, r: 4 * pixel }), { corner: { shape, index } }),
    );
    const [x, y] = shape.points[0];
    const at = { x: x + 10 * pixel, y: y + 20 * pixel, "font-size": 14 * pixel };
    const outline = element(closed ? "polygon" : "polyline", { points: shape.points.join(" ") });
    return element("g", { class: shape.kind }, outline, element("text", at, shape.name), ...handles);
  });
  canvas.replaceChildren(...drawn);
  for (const button of document.querySelectorAll("[data-tool]")) {
    button.setAttribute("aria-pressed", button.dataset.tool === tool);
  }
  $("#hint").textContent = `${KINDS[tool].hint} Drag a corner to move it.`;
  $("#finish").disabled = !(draft?.points.length > 2);
  $("#undo").disabled = !draft && !shapes.length;
  offer();
}

/** Returns a file's text. A # would start a comment there, and lines need names of their own. */
function fileOf(chosen) {
  const taken = new Set();
  const rows = chosen.map((shape) => {
    let name = shape.name.replace(/(^|\s)#+(?=\s|$)|^\s*#+/g, " ").replace(/\s+/g, " ").trim();
    name = shape.kind === "ignore" ? "ignore" : name.replace(/^[#\s]+/, "") || shape.kind;
    while (shape.kind === "line" && taken.has(name)) name += "+";
    taken.add(name);
    return `${name}: ${shape.points.join(" ")}\n`;
  });
  return rows.join("");
}

function scale() {
  const [ruler] = ofKind("length");
  const length = ruler?.name.match(/^\s*(\d+[.,]?\d*|\.\d+)\s*(\p{L}+)\s*$/u);
  if (!length) return null;
  const [[x0, y0], [x1, y1]] = ruler.points;
  const size = Number(length[1].replace(",", ".")) / Math.hypot(x1 - x0, y1 - y0);
  return size > 0 && size < Infinity ? Number(size.toPrecision(5)) + length[2] : null;
}

function offer() {
  const options = new Map(data.replaceable);
  let remark = "";
  for (const [name, kinds] of [["regions", ["region", "ignore"]], ["lines", ["line"]]]) {
    const [box, text] = [$(`#${name}-file`), fileOf(ofKind(...kinds))];
    box.hidden = !text;
    box.querySelector("pre").textContent = text;
    box.querySelector("a").href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
    // Painted regions cannot be edited here, so they stay until others are drawn.
    const painted = name === "regions" && options.has("--regions") && !ofKind("region").length;
    if (text && painted && options.has("--ignore")) {
      remark = "# regions.txt takes the place of the painted --ignore, so draw its areas too\n";
    }
    if (text) options.set(painted ? "--ignore" : `--${name}`, `${name}.txt`);
  }
  if (scale()) options.set("--scale", scale());
  const words = [...data.command, ...[...options].flat(), "-o", "drawn"];
  $("#command").hidden = !shapes.length;
  $("#command pre").textContent = remark + words.map(quoted).join(" ");
}

function list() {
  const rows = shapes.map((shape) => {
    const { label } = KINDS[shape.kind];
    const name = element("input", { "aria-label": label, value: shape.name });
    name.placeholder = shape.kind === "length" ? "such as 2.5 m" : "name";
    name.hidden = shape.kind === "ignore";
    name.addEventListener("input", () => {
      shape.name = name.value;
      paint();
    });
    const remove = element("button", {}, "Remove");
    remove.addEventListener("click", () => discard(shape));
    return element("div", { class: `row ${shape.kind}` }, element("span", {}, label), name, remove);
  });
  $("#shapes").replaceChildren(...rows);
  paint();
}

function discard(shape) {
  shapes.splice(shapes.indexOf(shape), 1);
  list();
}

function finish() {
  if (draft.kind === "length") ofKind("length").forEach(discard);
  const isTaken = (name) => shapes.some((shape) => shape.name === name);
  let number = 1;
  while (isTaken(`${draft.kind} ${number}`)) number++;
  if (["region", "line"].includes(draft.kind)) draft.name = `${draft.kind} ${number}`;
  shapes.push(draft);
  draft = null;
  list();
}

canvas.addEventListener("pointerdown", (event) => {
  grabbed = event.target.corner ? { ...event.target.corner, from: pointAt(event) } : null;
  if (grabbed) canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  if (!grabbed || !event.buttons || (!grabbed.moved && `${pointAt(event)}` === `${grabbed.from}`)) return;
  grabbed.moved = true;
  grabbed.shape.points[grabbed.index] = pointAt(event);
  paint();
});
canvas.addEventListener("pointerup", (event) => {
  const corner = grabbed;
  grabbed = null;
  if (event.button || corner?.moved) return;
  if (corner && corner.shape === draft) return draft.points.length > 2 && finish();
  // A click on a finished shape's corner shares that corner.
  const point = corner ? [...corner.shape.points[corner.index]] : pointAt(event);
  draft ??= { kind: tool, name: "", points: [] };
  if (`${point}` !== `${draft.points.at(-1)}`) draft.points.push(point);
  if (draft.points.length === KINDS[tool].ends) finish();
  else paint();
});
for (const button of document.querySelectorAll("[data-tool]")) {
  button.addEventListener("click", () => {
    if (draft?.points.length > 2) finish();
    [tool, draft] = [button.dataset.tool, null];
    paint();
  });
}
$("#finish").addEventListener("click", finish);
$("#undo").addEventListener("click", () => {
  if (!draft) return discard(shapes.at(-1));
  draft.points.pop();
  if (!draft.points.length) draft = null;
  paint();
});
new ResizeObserver(paint).observe(canvas);
list();
