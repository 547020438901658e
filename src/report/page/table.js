// This script decodes the page's rows, searches them, and writes them as CSV. A point is an index into the page's
// arrays, which differs from its row number if the page holds only some rows. The three scripts are joined into one
// module, in the order table.js, legend.js and viewer.js, so they share their top-level names.

// `PageData` in mod.rs describes the fields.
const data = JSON.parse(document.getElementById("data").textContent);

/** Decodes a typed array from the name of its constructor and its bytes in base64. */
function unpack(packed) {
  if (!packed) return null;
  const text = atob(packed.base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new globalThis[packed.array](bytes.buffer);
}

const axes = data.axes.map(unpack);
const pointCount = axes[0].length;
const rows = unpack(data.rows) ?? new Uint32Array(pointCount).map((_, point) => point);
// Code 0 is a missing value, and class i has code i + 1.
const columns = data.columns.map((column) => ({
  ...column,
  codes: unpack(column.codes),
  values: unpack(column.values),
}));

/** Formats a point's value with the fewest digits that give it back in the array's own precision. */
function numberText(values, point) {
  const value = values[point];
  if (Number.isNaN(value)) return "";
  for (let digits = 6; values instanceof Float32Array && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

// A field is a column of the tooltip and of the CSV. It has a name, and a function that gives a point's text.
const numberField = (name, values) => ({ name, text: (point) => numberText(values, point) });
const columnField = ({ name, classes, codes, values }) =>
  classes ? { name, text: (point) => classes[codes[point] - 1] ?? "" } : numberField(name, values);

// The density has only levels, so it is neither shown as a field nor searched.
const dataColumns = columns.filter((column) => column.classes || column.values);
let rowName = "row";
while (dataColumns.some((column) => column.name === rowName)) rowName = `map_${rowName}`;
const fields = [numberField(rowName, rows), ...dataColumns.map(columnField)];
for (const [axis, values] of axes.entries()) {
  if (!dataColumns.some((column) => column.name === "xyz"[axis])) fields.push(numberField("xyz"[axis], values));
}

function pointsWhere(test) {
  const points = [];
  for (let point = 0; point < pointCount; point++) if (test(point)) points.push(point);
  return points;
}

/** Returns, for each code of a column of classes, whether its name contains the query, ignoring case. */
function matchingCodes(column, query) {
  column.lowerCase ??= column.classes.map((name) => name.toLowerCase());
  const lower = query.toLowerCase();
  return [false, ...column.lowerCase.map((name) => name.includes(lower))];
}

/** Returns the points whose text contains the query, or whose row number or value equals it. */
function search(query) {
  const number = Number(query);
  const tests = dataColumns.map((column) => {
    const { codes, values } = column;
    if (values) {
      // The number is rounded to the column's own precision.
      const wanted = values.constructor.of(number)[0];
      return (point) => values[point] === wanted;
    }
    const matches = matchingCodes(column, query);
    return (point) => matches[codes[point]];
  });
  return pointsWhere((point) => rows[point] === number || tests.some((test) => test(point)));
}

/** Quotes a cell if it needs that. Text that a spreadsheet would run gets an apostrophe, as in `qvis export`. */
function csvCell(text) {
  const isFormula = /^\s*[=+\-@＝＋－＠]./s.test(text) && !Number.isFinite(Number(text));
  const cell = isFormula ? `'${text}` : text;
  return /[,;\t"\n\r]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

function csv(points) {
  const line = (cellOf) => `${fields.map((field) => csvCell(cellOf(field))).join(",")}\n`;
  const lines = Array.from(Uint32Array.from(points).sort(), (point) => line((field) => field.text(point)));
  return new Blob([line((field) => field.name), lines.join("")], { type: "text/csv" });
}

