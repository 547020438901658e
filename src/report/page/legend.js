// The legend or colour bar, which also filters. Text from the data enters the page only as text nodes.

const MOST_LISTED = 200;

const css = (color) => `rgb(${color})`;
const grouped = (count) => count.toLocaleString("en");
/** A code's place in the palette. Classes past its end take its colours again. */
const shadeOf = (column, code) => code && 1 + ((code - 1) % (column.palette.length - 1));

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Clicking classes shows only those. Of too many to list, the search picks which are listed. */
class ClassLegend {
  chosen = new Set();

  constructor(column, onChange) {
    Object.assign(this, { column, onChange, counts: new Uint32Array(column.classes.length + 1) });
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
    let codes = Array.from(this.counts, (_, at) => (at + 1) % this.counts.length).filter((code) => this.counts[code]);
    const total = codes.length;
    if (total > MOST_LISTED) {
      const matches = query && matchingCodes(this.column, query);
      codes = codes.filter((code) => !matches || matches[code] || this.chosen.has(code));
      codes.sort((a, b) => this.chosen.has(b) - this.chosen.has(a) || this.counts[b] - this.counts[a]);
      codes = codes.slice(0, MOST_LISTED);
    }
    const more = total > codes.length ? [element("p", {}, `and ${grouped(total - codes.length)} more: search for them`)] : [];
    return [...codes.map((code) => this.button(code)), ...more];
  }

  button(code) {
    const name = this.column.classes[code - 1] ?? "missing";
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = css(this.column.palette[shadeOf(this.column, code)]);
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
      element("span", { className: "count" }, grouped(this.counts[code])),
    );
    return button;
  }
}

/** Two sliders keep a stretch of the scale. */
class ScaleLegend {
  constructor(column, onChange) {
    Object.assign(this, { column, onChange, last: column.palette.length - 1 });
    this.reset();
  }

  get isFiltering() {
    return this.from > 1 || this.to < this.last;
  }

  shows(code) {
    return !this.isFiltering || (this.from <= code && code <= this.to);
  }

  reset() {
    [this.from, this.to] = [1, this.last];
  }

  render() {
    const bar = element("div", { className: "bar" });
    for (const { at, text } of this.column.ticks) bar.appendChild(element("span", {}, text)).style.bottom = `${100 * at}%`;
    const paint = () => {
      const colors = this.column.palette.map((color, code) => css([...color, this.shows(code) ? 1 : 0.15]));
      bar.style.background = `linear-gradient(to top, ${colors.slice(1)})`;
    };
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

