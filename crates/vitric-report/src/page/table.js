// Tables that can be sorted. Rows are made a page at a time, which keeps large models quick.

const PAGE = 50;

// By table: the column that the reader has sorted by, and in which direction.
const sortings = {};

const byValue = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);

// A column has a title, a style, a value to sort by, and a cell. The first link in a row is where the row leads.
function table(id, columns, items, { rowStyle = () => "", empty = "Nothing matches the search." } = {}) {
  const sorting = sortings[id];
  const sorted = columns.find((it) => it.title === sorting?.title);
  const listed = sorted ? items.toSorted((a, b) => sorting.sign * byValue(sorted.value(a), sorted.value(b))) : items;
  const row = (item) => Object.assign(html("tr", { class: rowStyle(item) }, columns.map((it) => it.cell(item))), { item });
  const [body, more] = [html("tbody", {}), html("button", {})];
  const extend = () => {
    const added = listed.slice(body.children.length, body.children.length + PAGE).map(row);
    body.append(...added);
    more.textContent = `Show more (${whole(listed.length - body.children.length)} left)`;
    more.hidden = body.children.length === listed.length;
    return added;
  };
  more.onclick = () => {
    const [first] = extend();
    (first.querySelector("a") ?? Object.assign(first, { tabIndex: -1 })).focus();
  };
  const heading = (column, at) => {
    const button = html("button", {}, column.title);
    button.onclick = () => {
      const first = typeof (items[0] && column.value(items[0])) === "string" ? 1 : -1;
      sortings[id] = { title: column.title, sign: column === sorted ? -sorting.sign : first };
      table(id, columns, items, { rowStyle, empty });
      $(id).querySelectorAll("th button")[at].focus({ preventScroll: true });
    };
    const order = column === sorted ? { "aria-sort": sorting.sign > 0 ? "ascending" : "descending" } : {};
    return html("th", { class: column.style ?? "", ...order }, button);
  };
  const head = html("thead", {}, html("tr", {}, columns.map(heading)));
  put(id, html("table", {}, head, body), items.length ? more : html("p", { class: "note" }, empty)).scrollTop = 0;
  extend();
  // A table that shrank would move the page under the reader's eyes.
  $(id).style.minHeight = `${$(id).offsetHeight}px`;
}

const column = (title, style, value, content) => ({ title, style, value, cell: (item) => html("td", { class: style }, content(item)) });
const figures = (title, value, show) => column(title, "number", value, (item) => show(value(item), item));

