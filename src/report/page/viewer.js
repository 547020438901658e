// This script draws the map, and connects it to the controls.

const MAX_NAMES = 48;
// The tooltip cuts a value short after this many characters.
const MAX_DETAIL_LENGTH = 400;

// This holds each element that has an id, under that id.
const ui = Object.fromEntries(Array.from(document.querySelectorAll("[id]"), (found) => [found.id, found]));
const area = ui.map.parentElement;
const glColor = (color) => [...color.map((channel) => channel / 255), 1];

for (const name of ["paper", "text", "muted"]) document.body.style.setProperty(`--${name}`, cssColor(data[name]));
document.documentElement.style.colorScheme = data.paper[0] < data.text[0] ? "dark" : "light";
if (data.title) document.title = ui.title.textContent = data.title;
ui.color.append(...columns.map((column, at) => new Option(column.name, at, false, at === data.color)));

// regl-scatterplot shows the square from -1 to 1, so the points are centered and scaled to put the first view in it. A
// 3D map is first projected onto the camera's two directions.
const [low, high] = data.limits;
const radius = Math.max(high[0] - low[0], high[1] - low[1]) / 2;
const [xs, ys] = [0, 1].map((side) => {
  const along = (point) => data.basis[side].reduce((sum, part, axis) => sum + part * axes[axis][point], 0);
  const middle = (low[side] + high[side]) / 2;
  return axes[side].map((value, point) => ((data.basis ? along(point) : value) - middle) / radius);
});

/** Returns the camera distance at which the first view fits the canvas, with a margin. */
function homeDistance() {
  const [halfWidth, halfHeight] = [0, 1].map((side) => (high[side] - low[side]) / 2 / radius);
  return 1.06 * Math.max(halfHeight, (halfWidth * area.clientHeight) / area.clientWidth);
}

/**
 * Returns a scrambled order of the points, so that rows which are sorted by class do not bury each other. It steps
 * through them by about 0.618 of their number. The step is coprime to that number, so each point comes once.
 */
function drawingOrder() {
  const gcd = (a, b) => (b ? gcd(b, a % b) : a);
  let step = Math.ceil(0.618 * pointCount);
  while (gcd(step, pointCount) > 1) step++;
  return Array.from({ length: pointCount }, (_, at) => (at * step) % pointCount);
}

class Viewer {
  selected = [];
  names = [];

  constructor() {
    const size = data.pointSize ?? Math.min(11, Math.max(1, 130 * pointCount ** -0.36));
    this.plot = createScatterplot({
      canvas: ui.map,
      backgroundColor: glColor(data.paper),
      lassoColor: glColor(data.text),
      cameraDistance: homeDistance(),
      pointSize: size,
      pointSizeSelected: 1,
      pointOutlineWidth: 0,
      opacity: Math.min(0.8, 8 * pointCount ** -0.2),
      opacityInactiveScale: 0.12,
      actionKeyMap: { lasso: "shift", merge: "ctrl", remove: "alt" },
    });
    this.plot.subscribe("pointOver", (point) => this.showDetails(point));
    this.plot.subscribe("pointOut", () => (ui.details.hidden = true));
    this.plot.subscribe("select", ({ points }) => this.showSelection(points));
    this.plot.subscribe("deselect", () => this.showSelection([]));
    this.plot.subscribe("draw", () => this.placeNames());
  }

  /**
   * Queues an action behind the earlier ones, because the plot refuses a change while it draws another. The page is
   * marked as busy until the queue is empty.
   */
  enqueue(action) {
    document.body.ariaBusy = true;
    const done = Promise.resolve(this.latest).then(action).catch(fail);
    this.latest = done;
    done.then(() => (document.body.ariaBusy = this.latest !== done));
  }

  /** Draws the points in the colours of the chosen column, with its legend and its class names. */
  async recolor() {
    const column = columns[ui.color.value];
    this.column = column;
    const Legend = column.classes ? ClassLegend : ScaleLegend;
    this.legend = new Legend(column, () => this.enqueue(() => this.filter()));
    this.showLegend();
    this.names = [];
    ui.names.replaceChildren();

    // The positions never change, so later draws reuse the spatial index of the first.
    const spatialIndex = this.plot.get("spatialIndex");
    const points = Array.from(column.codes, (code, point) => [xs[point], ys[point], shadeOf(column, code)]);
    this.plot.set({ colorBy: "valueA", pointColor: column.palette.map(glColor) });
    await this.plot.draw(points, { zDataType: "categorical", spatialIndex });
    if (!spatialIndex) await this.plot.set({ pointOrder: drawingOrder() });

    const labels = column.places.map((point) => element("span", {}, column.classes[column.codes[point] - 1]));
    ui.names.append(...labels);
    this.names = labels.map((label, at) => ({
      label,
      point: column.places[at],
      size: [label.offsetWidth, label.offsetHeight],
    }));
    this.placeNames();
    this.showSelection(this.selected);
  }

  async filter() {
    const { legend, column } = this;
    if (legend.isFiltering) {
      await this.plot.filter(pointsWhere((point) => legend.shows(column.codes[point])));
    } else {
      await this.plot.unfilter();
    }
    if (this.query) this.search();
    this.showSelection(this.plot.get("selectedPoints"));
  }

  get query() {
    return ui.search.value.trim();
  }

  search() {
    this.plot.select(this.query ? search(this.query) : []);
    this.showSelection(this.plot.get("selectedPoints"));
  }

  async clear() {
    ui.search.value = "";
    this.plot.deselect();
    this.legend.reset();
    this.showLegend();
    await this.filter();
  }

  showLegend() {
    ui.legend.replaceChildren(...this.legend.render(this.query));
  }

  showSelection(points) {
    this.selected = points;
    const count = `${formatCount(points.length)} ${points.length === 1 ? "row" : "rows"} selected`;
    ui.selection.textContent = points.length ? count : this.query ? "No row matches" : "Shift-drag to select rows";
    ui.download.disabled = !points.length;
    ui.clear.disabled = !points.length && !this.query && !this.legend.isFiltering;
  }

  showDetails(point) {
    const shorten = (text) => (text.length > MAX_DETAIL_LENGTH ? `${text.slice(0, MAX_DETAIL_LENGTH)}…` : text);
    const entry = ({ name, text }) => [element("dt", {}, name), element("dd", {}, shorten(text(point)))];
    ui.details.replaceChildren(...fields.flatMap(entry));
    ui.details.hidden = false;
    // The tooltip goes after the point if there is room, and before it otherwise.
    const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
    const [x, y] = this.plot.getScreenPosition(point);
    ui.details.style.left = beside(x, ui.details.offsetWidth, area.clientWidth);
    ui.details.style.top = beside(y, ui.details.offsetHeight, area.clientHeight);
  }

  /**
   * Moves the class names to their points. Larger classes come first, and a name that would cover another is hidden
   * until the user zooms in.
   */
  placeNames() {
    const taken = [];
    const room = [area.clientWidth, area.clientHeight];
    for (const { label, point, size } of this.names) {
      const at = this.plot.getScreenPosition(point);
      const covers = (other) =>
        at.every((_, side) => 2 * Math.abs(at[side] - other.at[side]) < size[side] + other.size[side]);
      const isInView = at.every((place, side) => place > 0 && place < room[side]);
      const passesFilter = this.legend.shows(this.column.codes[point]);
      label.hidden = !isInView || !passesFilter || taken.length >= MAX_NAMES || taken.some(covers);
      if (!label.hidden) taken.push({ at, size });
      label.style.translate = `${at[0] - size[0] / 2}px ${at[1] - size[1] / 2}px`;
    }
  }
}

function fail(error) {
  ui.summary.textContent = `The map cannot be drawn. It needs a browser with WebGL. (${error.message})`;
  throw error;
}

function download(points) {
  const href = URL.createObjectURL(csv(points));
  element("a", { href, download: "selection.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function start() {
  const viewer = new Viewer();
  viewer.enqueue(async () => {
    await viewer.recolor();
    viewer.plot.select(data.highlighted);
    ui.summary.textContent = data.summary;
  });

  // The search waits for a pause in the typing.
  let searchTimer;
  const applySearch = () => {
    viewer.showLegend();
    viewer.search();
  };
  ui.search.oninput = () => {
    clearTimeout(searchTimer);
    searchTimer = setTimeout(() => viewer.enqueue(applySearch), 200);
  };
  ui.color.onchange = () => viewer.enqueue(() => viewer.recolor());
  ui.clear.onclick = () => viewer.enqueue(() => viewer.clear());
  ui.download.onclick = () => download(viewer.selected);
  ui.reset.onclick = () => viewer.plot.zoomToLocation([0, 0], homeDistance());
  ui.lasso.onclick = () => {
    ui.lasso.ariaPressed = ui.lasso.ariaPressed !== "true";
    viewer.plot.set({ mouseMode: ui.lasso.ariaPressed === "true" ? "lasso" : "panZoom" });
  };
}

try {
  start();
} catch (error) {
  fail(error);
}
