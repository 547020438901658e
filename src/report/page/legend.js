// This script makes the legend or colour bar, which also filters the points. Text from the data enters the page only as
// text nodes, never as markup.

const MAX_LISTED = 200;

const cssColor = (color) => `rgb(${color})`;
const formatCount = (count) => count.toLocaleString("en");
/** Returns a code's index in the palette. Classes beyond the palette's end reuse its colours. */
const shadeOf = (column, code) => code && 1 + ((code - 1) % (column.palette.length - 1));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * This legend lists classes. Once the user clicks some, only those are shown on the map. If there are too many to list,
 * the search chooses which are listed.
 */
class ClassLegend {
  chosen = new Set();

  constructor(column, onChange) {
    this.column = column;
    this.onChange = onChange;
    this.counts = new Uint32Array(column.classes.length + 1);
    for (const code of column.codes) this.counts[code]++;
  }

  get isFiltering() {
    return this.chosen.size > 0;
  }

  shows(code) {
    return !this.isFiltering || this.chosen.has(code);
  }

  reset() {
    this.chosen.clear();
  }

  render(query) {
    // The codes start at 1 and wrap around, so that the missing values come last.
    let codes = Array.from(this.counts, (_, at) => (at + 1) % this.counts.length).filter((code) => this.counts[code]);
    const total = codes.length;
    if (total > MAX_LISTED) {
      const matches = query && matchingCodes(this.column, query);
      codes = codes.filter((code) => !matches || matches[code] || this.chosen.has(code));
      codes.sort((a, b) => this.chosen.has(b) - this.chosen.has(a) || this.counts[b] - this.counts[a]);
      codes = codes.slice(0, MAX_LISTED);
    }
    const entries = codes.map((code) => this.button(code));
    const unlisted = total - codes.length;
    if (unlisted > 0) entries.push(element("p", {}, `and ${formatCount(unlisted)} more: search for them`));
    return entries;
  }

  button(code) {
    const name = this.column.classes[code - 1] ?? "missing";
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = cssColor(this.column.palette[shadeOf(this.column, code)]);
    const onclick = () => {
      if (!this.chosen.delete(code)) this.chosen.add(code);
      button.ariaPressed = this.chosen.has(code);
      this.onChange();
    };
    const button = element(
      "button",
      { className: "class", title: name, ariaPressed: this.chosen.has(code), onclick },
      swatch,
      element("span", { className: "name" }, name),
      element("span", { className: "count" }, formatCount(this.counts[code])),
    );
    return button;
  }
}

/** This legend is a colour bar with two sliders. Only the points whose level lies between them are shown. */
class ScaleLegend {
  constructor(column, onChange) {
    this.column = column;
    this.onChange = onChange;
    this.last = column.palette.length - 1;
    this.reset();
  }

  get isFiltering() {
    return this.from > 1 || this.to < this.last;
  }

  shows(code) {
    return !this.isFiltering || (this.from <= code && code <= this.to);
  }

  reset() {
    this.from = 1;
    this.to = this.last;
  }

  render() {
    const bar = element("div", { className: "bar" });
    for (const { at, text } of this.column.ticks) {
      const tick = element("span", {}, text);
      tick.style.bottom = `${100 * at}%`;
      bar.append(tick);
    }
    const paint = () => {
      const colors = this.column.palette.map((color, code) => cssColor([...color, this.shows(code) ? 1 : 0.15]));
      bar.style.background = `linear-gradient(to top, ${colors.slice(1)})`;
    };
    // `end` is "from" or "to", which is both the slider's label and the property that it sets.
    const slider = (end) => {
      const oninput = (event) => {
        this[end] = event.target.valueAsNumber;
        paint();
      };
      const properties = { type: "range", min: 1, max: this.last, value: this[end], oninput, onchange: this.onChange };
      return element("label", { className: "field" }, end, element("input", properties));
    };
    paint();
    return [bar, slider("from"), slider("to")];
  }
}

