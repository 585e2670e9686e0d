// The search box. Every page reads well without it. The project's text only ever becomes text nodes.
(() => {
  "use strict";
  const MOST_SHOWN = 50;
  const root = new URL(".", document.currentScript.src);
  const box = document.querySelector(".search");
  const input = box.querySelector("input");
  const panel = box.querySelector(".found");
  const list = box.querySelector("[role=listbox]");
  const summary = box.querySelector("[role=status]");
  let records, isRequested, wantsFirst, selected = 0;

  // Case and accents do not count, and "film no" finds Film_No.
  const isAscii = /^[\0-\x7f]*$/;
  const fold = (text) => (isAscii.test(text) ? text : text.normalize("NFD").replace(/\p{M}/gu, "")).toLowerCase();
  const squeeze = (text) => text.replace(/[\s_]/g, "");

  // The index is read on first use, so that no page waits for it.
  function load() {
    if (isRequested) return;
    isRequested = true;
    const script = document.createElement("script");
    script.src = new URL("search.js", root);
    script.onload = () => {
      records = recordsOf(window.weaverIndex);
      if (document.activeElement === input) search();
      if (wantsFirst) follow();
    };
    script.onerror = () => { summary.textContent = "search.js is missing. Run weaver docs again."; };
    document.head.append(script);
  }

  function recordsOf(index) {
    const tables = [], columns = [], keys = new Map();
    for (const [name, kind, page, text, fields] of index) {
      const key = squeeze(fold(name));
      const table = { name, kind, page, text, key, short: key.slice(key.lastIndexOf(".") + 1), prose: fold(text) };
      tables.push(table);
      for (const field of fields) {
        const name = typeof field === "string" ? field : field[0], text = name === field ? "" : field[1];
        if (!keys.has(name)) keys.set(name, squeeze(fold(name)));
        const key = keys.get(name);
        columns.push({ name, table, text, key, short: key, prose: text && fold(text) });
      }
    }
    return tables.concat(columns);
  }

  // From 0, for its very name, to 4, for a word of its description; -1 for no match.
  function rank(record, whole, words) {
    const { key, short, table, prose } = record;
    if (key === whole || short === whole) return 0;
    if (key.startsWith(whole) || short.startsWith(whole)) return 1;
    let inName = 0, letters = 0, inProse = 0;
    for (const word of words) {
      if (key.includes(word)) { inName++; letters += word.length; }
      else if (table && table.key.includes(word)) continue;
      else if (prose.includes(word)) inProse++;
      else return -1;
    }
    if (inProse) return 4;
    if (letters === key.length) return 1; // a column's whole name, with some of its table's
    return inName === words.length ? 2 : inName ? 3 : -1;
  }

  function search() {
    const query = fold(input.value).trim();
    list.replaceChildren();
    show(Boolean(query));
    if (!query) return;
    if (!records) return load();
    const words = query.split(/[\s_.[\]]+/).filter(Boolean), whole = squeeze(query);
    const ranks = [[], [], [], [], []];
    for (const record of records) ranks[rank(record, whole, words.length ? words : [whole || query])]?.push(record);
    const count = ranks.reduce((sum, each) => sum + each.length, 0);
    const first = ranks.flatMap((each) => each.slice(0, MOST_SHOWN)).slice(0, MOST_SHOWN);
    list.append(...first.map((record, at) => option(record, at, words)));
    summary.textContent = count > MOST_SHOWN
      ? `The first ${MOST_SHOWN} of ${count.toLocaleString("en")}. Add a word, such as the table's name.`
      : count ? `${count} found` : "Nothing found";
    select(0);
  }

  function option(record, at, words) {
    const { name, table, text } = record;
    const link = document.createElement("a");
    link.href = new URL(`pages/${table ? `${table.page}#c-${encodeURIComponent(name)}` : record.page}`, root);
    link.id = `result-${at}`;
    link.tabIndex = -1;
    link.setAttribute("role", "option");
    link.append(
      marked("code", name, words),
      marked("small", table ? "Column" : record.kind, []),
      marked("small", table ? [table.name, text].filter(Boolean).join(" · ") : text, words),
    );
    return link;
  }

  function marked(tag, text, words) {
    const element = document.createElement(tag);
    const pattern = words.map((word) => word.replace(/[^\p{L}\p{N}]/gu, ".")).join("|");
    (pattern ? text.split(new RegExp(`(${pattern})`, "iu")) : [text]).forEach((part, at) => {
      const isMatch = at % 2 && words.includes(fold(part));
      element.append(isMatch ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
    });
    return element;
  }

  function select(at) {
    const options = list.children;
    input.removeAttribute("aria-activedescendant");
    if (!options.length) return;
    options[selected]?.removeAttribute("aria-selected");
    selected = (at + options.length) % options.length;
    options[selected].setAttribute("aria-selected", "true");
    input.setAttribute("aria-activedescendant", options[selected].id);
    options[selected].scrollIntoView({ block: "nearest" });
  }

  function show(isOpen) {
    panel.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  }

  function follow() {
    wantsFirst = !records;
    if (!panel.hidden) list.children[selected]?.click();
  }

  box.hidden = false;
  summary.textContent = "Reading the index…";
  input.addEventListener("focus", () => { load(); search(); });
  input.addEventListener("blur", () => show(false));
  input.addEventListener("input", search);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") select(selected + 1);
    else if (event.key === "ArrowUp") select(selected - 1);
    else if (event.key === "Enter") follow();
    else if (event.key === "Escape") { input.value = ""; input.blur(); }
    else return;
    event.preventDefault();
  });
  panel.addEventListener("mousedown", (event) => event.preventDefault()); // or the box would close before the click
  list.addEventListener("click", () => input.blur());
  document.addEventListener("keydown", (event) => {
    const hasModifier = event.ctrlKey || event.metaKey;
    if (hasModifier ? event.key === "k" : event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
      input.select();
    }
  });
  // Not every browser opens a folded list for a link into it.
  document.querySelectorAll("a.more").forEach((link) => link.addEventListener("click", () => {
    document.querySelector(link.hash).closest("details").open = true;
  }));
})();
