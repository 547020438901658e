// The map and its controls.

const MOST_NAMES = 48;
const LONGEST_DETAIL = 400;

const ui = Object.fromEntries(Array.from(document.querySelectorAll("[id]"), (found) => [found.id, found]));
const area = ui.map.parentElement;
const glColor = (color) => [...color.map((channel) => channel / 255), 1];

for (const name of ["paper", "text", "muted"]) document.body.style.setProperty(`--${name}`, css(data[name]));
document.documentElement.style.colorScheme = data.paper[0] < data.text[0] ? "dark" : "light";
if (data.title) document.title = ui.title.textContent = data.title;
ui.color.append(...columns.map((column, at) => new Option(column.name, at, false, at === data.color)));

// regl-scatterplot shows the square from -1 to 1.
const [low, high] = data.limits;
const radius = Math.max(high[0] - low[0], high[1] - low[1]) / 2;
const [xs, ys] = [0, 1].map((side) => {
  const along = (point) => data.basis[side].reduce((sum, part, axis) => sum + part * axes[axis][point], 0);
  return axes[side].map((value, point) => ((data.basis ? along(point) : value) - (low[side] + high[side]) / 2) / radius);
});

function homeDistance() {
  const [halfWidth, halfHeight] = [0, 1].map((side) => (high[side] - low[side]) / 2 / radius);
  return 1.06 * Math.max(halfHeight, (halfWidth * area.clientHeight) / area.clientWidth);
}

/** In steps of about 0.618 of the way round, so that rows sorted by class do not bury each other. */
function drawingOrder() {
  const divisor = (a, b) => (b ? divisor(b, a % b) : a);
  let step = Math.ceil(0.618 * pointCount);
  while (divisor(step, pointCount) > 1) step++;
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

  /** Runs one change at a time, since the plot refuses a change while it draws another. */
  change(action) {
    document.body.ariaBusy = true;
    const done = (this.latest = Promise.resolve(this.latest).then(action).catch(fail));
    done.then(() => (document.body.ariaBusy = this.latest !== done));
  }

  async recolor() {
    const column = (this.column = columns[ui.color.value]);
    const Legend = column.classes ? ClassLegend : ScaleLegend;
    this.legend = new Legend(column, () => this.change(() => this.filter()));
    this.showLegend();
    this.names = [];
    ui.names.replaceChildren();

    const spatialIndex = this.plot.get("spatialIndex");
    const points = Array.from(column.codes, (code, point) => [xs[point], ys[point], shadeOf(column, code)]);
    this.plot.set({ colorBy: "valueA", pointColor: column.palette.map(glColor) });
    await this.plot.draw(points, { zDataType: "categorical", spatialIndex });
    if (!spatialIndex) await this.plot.set({ pointOrder: drawingOrder() });

    const labels = column.places.map((point) => element("span", {}, column.classes[column.codes[point] - 1]));
    ui.names.append(...labels);
    this.names = labels.map((label, at) => ({ label, point: column.places[at], size: [label.offsetWidth, label.offsetHeight] }));
    this.placeNames();
    this.showSelection(this.selected);
  }

  async filter() {
    const { legend, column } = this;
    await (legend.isFiltering ? this.plot.filter(pointsWhere((point) => legend.shows(column.codes[point]))) : this.plot.unfilter());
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
    const count = `${grouped(points.length)} ${points.length === 1 ? "row" : "rows"} selected`;
    ui.selection.textContent = points.length ? count : this.query ? "No row matches" : "Shift-drag to select rows";
    ui.download.disabled = !points.length;
    ui.clear.disabled = !points.length && !this.query && !this.legend.isFiltering;
  }

  showDetails(point) {
    const shorten = (text) => (text.length > LONGEST_DETAIL ? `${text.slice(0, LONGEST_DETAIL)}…` : text);
    const entry = ({ name, text }) => [element("dt", {}, name), element("dd", {}, shorten(text(point)))];
    ui.details.replaceChildren(...fields.flatMap(entry));
    ui.details.hidden = false;
    const beside = (at, size, room) => `${Math.max(0, at + 14 + size < room ? at + 14 : at - 14 - size)}px`;
    const [x, y] = this.plot.getScreenPosition(point);
    ui.details.style.left = beside(x, ui.details.offsetWidth, area.clientWidth);
    ui.details.style.top = beside(y, ui.details.offsetHeight, area.clientHeight);
  }

  /** Larger classes come first, and a name that would cover another waits for a closer view. */
  placeNames() {
    const [taken, room] = [[], [area.clientWidth, area.clientHeight]];
    for (const { label, point, size } of this.names) {
      const at = this.plot.getScreenPosition(point);
      const covers = (other) => at.every((_, side) => 2 * Math.abs(at[side] - other.at[side]) < size[side] + other.size[side]);
      const isInView = at.every((place, side) => place > 0 && place < room[side]);
      label.hidden = !isInView || !this.legend.shows(this.column.codes[point]) || taken.length >= MOST_NAMES || taken.some(covers);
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
  viewer.change(async () => {
    await viewer.recolor();
    viewer.plot.select(data.highlighted);
    ui.summary.textContent = data.summary;
  });

  let typing;
  ui.search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => viewer.change(() => (viewer.showLegend(), viewer.search())), 200);
  };
  ui.color.onchange = () => viewer.change(() => viewer.recolor());
  ui.clear.onclick = () => viewer.change(() => viewer.clear());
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
