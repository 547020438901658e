// The page's rows: decoded, searched and written as CSV. A point is a row's place in the page.

const data = JSON.parse(document.getElementById("data").textContent);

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
const columns = data.columns.map((column) => ({ ...column, codes: unpack(column.codes), values: unpack(column.values) }));

/** The fewest digits that give back the number in its own precision. */
function numberText(values, point) {
  const value = values[point];
  if (Number.isNaN(value)) return "";
  for (let digits = 6; values instanceof Float32Array && digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(value);
}

const numberField = (name, values) => ({ name, text: (point) => numberText(values, point) });
const columnField = ({ name, classes, codes, values }) =>
  classes ? { name, text: (point) => classes[codes[point] - 1] ?? "" } : numberField(name, values);

const stored = columns.filter((column) => column.classes || column.values);
let rowName = "row";
while (stored.some((column) => column.name === rowName)) rowName = `map_${rowName}`;
const fields = [numberField(rowName, rows), ...stored.map(columnField)];
for (const [axis, values] of axes.entries()) {
  if (!stored.some((column) => column.name === "xyz"[axis])) fields.push(numberField("xyz"[axis], values));
}

function pointsWhere(test) {
  const points = [];
  for (let point = 0; point < pointCount; point++) if (test(point)) points.push(point);
  return points;
}

/** For each code of a column of classes, whether its name holds the query, in either case. */
function matchingCodes(column, query) {
  column.lowerCase ??= column.classes.map((name) => name.toLowerCase());
  const lower = query.toLowerCase();
  return [false, ...column.lowerCase.map((name) => name.includes(lower))];
}

/** The points whose text holds the query, or whose row number or value equals it. */
function search(query) {
  const number = Number(query);
  const tests = stored.map((column) => {
    const { codes, values } = column;
    const wanted = values ? values.constructor.of(number)[0] : matchingCodes(column, query);
    return values ? (point) => values[point] === wanted : (point) => wanted[codes[point]];
  });
  return pointsWhere((point) => rows[point] === number || tests.some((test) => test(point)));
}

/** Text that a spreadsheet would run as a formula gets an apostrophe, as in `qvis export`. */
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

