// The grid's keys and filters, and the viewer that shows a cell beside another cell of its task.
// Text from an agent or a suite is only ever put in text nodes, so it cannot become markup.

/**
 * @typedef {{kind: string, label: string, text: string}} Entry
 * @typedef {{path: string | null, text?: string, entries?: Entry[], absent?: string}} Evidence
 * @typedef {{title: string, command: string | null, passed: boolean | null, result: string,
 *            output: string}} TestRun
 * @typedef {{outcome: string, meaning: string | null, detail: string | null,
 *            failed_tests: string[], flags: string[], facts: [string, string][], tests: TestRun[],
 *            files: Record<string, Evidence | undefined>}} View
 * @typedef {{index: number, button: HTMLButtonElement, line: HTMLTableRowElement,
 *            task: string, arm: string, run: string}} Cell
 * @typedef {{cell: Cell, beside?: Cell, tab: string}} Choice
 */

/** Each tab's title, by its name in the address. @type {Record<string, string>} */
const TABS = {
  transcript: "Transcript",
  patch: "Patch",
  tests: "Test output",
  plan: "Plan",
  review: "Review",
};
const USUAL_TABS = ["transcript", "patch", "tests"];
/** If no failed test is named, a cell's header quotes this many of the last lines of output. */
const QUOTED_LINES = 5;
/** A tool's input or output starts folded if it has more lines than this. */
const OPEN_LINES = 16;

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
function find(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no #${id}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, unknown>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties = {}, children = []) {
  const element = document.createElement(tag);
  Object.assign(element, properties);
  for (const child of children) element.append(child);
  return element;
}

const grid = find("grid", HTMLTableElement);
const dialog = find("viewer", HTMLDialogElement);
const tabList = find("tabs", HTMLElement);
const panes = find("panes", HTMLElement);
const search = find("search", HTMLInputElement);
const differing = find("differing", HTMLInputElement);

const [heading, ...lines] = grid.rows;
const arms = [...heading.cells].slice(1).map((cell) => cell.dataset.arm ?? "");

/** @type {Cell[]} */
const cells = [];
for (const line of lines) {
  const task = line.dataset.task ?? "";
  arms.forEach((arm, column) => {
    for (const button of line.cells[column + 1].querySelectorAll("button")) {
      cells.push({ index: cells.length, button, line, task, arm, run: button.dataset.run ?? "" });
    }
  });
}

// The viewer

/** @type {Record<string, string[]>} */
const packed = {};

/** @param {"cells" | "prompts"} list @param {number} index */
function unpack(list, index) {
  packed[list] ??= JSON.parse(find(list, HTMLScriptElement).text);
  const bytes = Uint8Array.from(atob(packed[list][index]), (byte) => byte.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
  return new Response(stream).json();
}

/** Links to a cell's files work only while the page is in the sweep folder. */
const isAtHome =
  location.protocol === "file:" &&
  decodeURIComponent(new URL(".", location.href).pathname) === `${document.body.dataset.home}/`;

/** What the viewer shows, or is about to show. @type {Choice | undefined} */
let shown;

/** @param {Cell} cell */
const othersOfTask = (cell) => cells.filter((it) => it.line === cell.line && it !== cell);

/** A solved cell if there is one, and of those the same run of another arm. @param {Cell} cell */
function usualCompanion(cell) {
  const fitness = (/** @type {Cell} */ { button, arm, run }) =>
    Number(button.matches(".solved")) * 16 +
    Number(!button.matches(".missing, .flagged")) * 8 +
    Number(arm !== cell.arm) * 2 +
    Number(run === cell.run);
  return othersOfTask(cell).sort((a, b) => fitness(b) - fitness(a))[0];
}

/** @param {string[]} parts */
const path = (...parts) => parts.map(encodeURIComponent).join("/");

/** Such as `#task/arm/0?beside=other/1&tab=patch`. Defaults are left out. @param {Choice} choice */
function address({ cell, beside, tab }) {
  const changes = [];
  if (beside && beside !== usualCompanion(cell)) changes.push(`beside=${path(beside.arm, beside.run)}`);
  if (tab !== USUAL_TABS[0]) changes.push(`tab=${tab}`);
  return `#${path(cell.task, cell.arm, cell.run)}${changes.length ? "?" : ""}${changes.join("&")}`;
}

function followAddress() {
  const [place, query] = location.hash.slice(1).split("?");
  const cell = place && cells.find((it) => path(it.task, it.arm, it.run) === place);
  if (!cell) {
    // A copy, so that a view that is still being unpacked is dropped.
    shown &&= { ...shown };
    return dialog.close();
  }
  const changes = new URLSearchParams(query);
  const beside = othersOfTask(cell).find((it) => `${it.arm}/${it.run}` === changes.get("beside"));
  show({ cell, beside, tab: changes.get("tab") ?? USUAL_TABS[0] });
}

/** Adds one step to the history, so that Back returns to the grid. @param {Cell} cell */
function open(cell) {
  const choice = { cell, tab: shown?.tab ?? USUAL_TABS[0] };
  if (!history.state?.fromGrid) history.pushState({ fromGrid: true }, "", address(choice));
  show(choice);
}

/** @param {Choice} wanted @returns {Promise<void>} */
async function show(wanted) {
  shown = wanted;
  const { cell, beside = usualCompanion(cell) } = wanted;
  const pair = beside ? [cell, beside] : [cell];
  /** @type {[string | null, ...View[]]} */
  const [prompt, ...views] = await Promise.all([
    unpack("prompts", cell.line.sectionRowIndex),
    ...pair.map((it) => unpack("cells", it.index)),
  ]);
  if (wanted !== shown) return;

  const isOffered = (/** @type {string} */ tab) =>
    USUAL_TABS.includes(tab) || views.some((view) => view.files[tab]);
  const tabs = Object.keys(TABS).filter(isOffered);
  const tab = tabs.includes(wanted.tab) ? wanted.tab : tabs[0];
  const focused = document.activeElement;

  find("viewer-title", HTMLElement).textContent = cell.task;
  find("viewer-run", HTMLElement).textContent = `Run ${cell.run}`;
  find("prompt", HTMLElement).hidden = !prompt;
  find("prompt-text", HTMLElement).textContent = prompt;
  tabList.replaceChildren(...tabs.map((name) => tabButton({ ...wanted, tab: name }, name === tab)));
  panes.ariaLabel = TABS[tab];
  panes.replaceChildren(
    ...pair.map((it, side) => {
      const name = it === cell ? title(it) : chooser(wanted, it);
      const parts = [cellHeader(it, name, views[side]), evidence(it, views[side], tab)];
      return make("section", { className: "pane", ariaLabel: title(it) }, parts);
    }),
  );
  history.replaceState(history.state, "", address({ ...wanted, tab }));

  // Redrawing removes the tab or the chooser that had the focus.
  const refocus = !dialog.open || !focused?.isConnected;
  if (!dialog.open) dialog.showModal();
  const successor = focused instanceof HTMLSelectElement ? "select" : "[aria-selected=true]";
  const target = dialog.querySelector(successor);
  if (refocus && target instanceof HTMLElement) target.focus();
}

/** @param {Cell} cell */
const title = ({ arm, run }) => `${arm}, run ${run}`;

/** @param {Choice} choice @param {boolean} selected */
function tabButton(choice, selected) {
  const state = { role: "tab", ariaSelected: String(selected), tabIndex: selected ? 0 : -1 };
  return make("button", { ...state, onclick: () => show(choice) }, [TABS[choice.tab]]);
}

/** @param {Choice} choice @param {Cell} chosen */
function chooser(choice, chosen) {
  const others = othersOfTask(choice.cell);
  const options = others.map(
    (it) => new Option(`${it.button.textContent} ${title(it)}`, title(it), false, it === chosen),
  );
  const select = make("select", { ariaLabel: "Cell to compare with" }, options);
  select.onchange = () => show({ ...choice, beside: others[select.selectedIndex] });
  return make("label", {}, [make("small", {}, ["Compared with "]), select]);
}

/** @param {Cell} cell @param {Node | string} name @param {View} view */
function cellHeader({ button }, name, view) {
  const outcome = `${button.textContent} ${view.outcome}`;
  const badge = make("span", { className: button.className.replace("cell", "badge") }, [outcome]);
  const facts = view.facts.map(([term, value]) =>
    make("div", {}, [make("dt", {}, [term]), make("dd", {}, [value])]),
  );
  const parts = [make("h3", {}, [name, badge]), ...causes(view), make("dl", {}, facts)];
  return make("div", { className: "about", tabIndex: 0 }, parts);
}

/** Why a cell failed, or why its pass is in doubt. @param {View} view */
function causes({ meaning, detail, failed_tests, flags, tests, files }) {
  const list = (/** @type {string} */ heading, /** @type {string[]} */ items) => [
    make("h4", {}, [heading]),
    make("ul", {}, items.map((item) => make("li", {}, [item]))),
  ];
  const failed = tests.find((test) => test.passed === false);
  const lastLines = failed && files[failed.output]?.text?.trimEnd().split("\n").slice(-QUOTED_LINES);
  const parts = [];
  if (meaning) parts.push(make("p", {}, [meaning]));
  if (detail) parts.push(make("pre", { className: "detail" }, [detail]));
  if (failed_tests.length) {
    parts.push(...list("Tests that failed", failed_tests));
  } else if (lastLines) {
    parts.push(make("h4", {}, ["End of the test output"]), make("pre", {}, [lastLines.join("\n")]));
  }
  if (flags.length) parts.push(...list("Read the patch before you believe this pass", flags));
  return parts.length ? [make("div", { className: "causes" }, parts)] : [];
}

/** @param {Cell} cell @param {View} view @param {string} tab */
function evidence(cell, { tests, files }, tab) {
  const parts =
    tab === "tests"
      ? tests.flatMap((test) => [...testRun(test), ...savedFile(test.output, files[test.output])])
      : savedFile(tab, files[tab]);
  if (parts.length === 0) parts.push(note(`This cell has no ${tab}.`));
  const region = { role: "group", ariaLabel: `${TABS[tab]} of ${title(cell)}`, tabIndex: 0 };
  return make("div", { className: "evidence", ...region }, parts);
}

/** @param {TestRun} test */
function testRun({ title, command, passed, result }) {
  const sign = passed === null ? "" : passed ? "✓ " : "✕ ";
  const className = passed === null ? "note" : passed ? "passed" : "failed";
  const typed = command ? [make("pre", { className: "typed" }, [command])] : [];
  return [make("h4", {}, [title]), ...typed, make("p", { className }, [sign, result])];
}

/** @param {string} kind @param {Evidence | undefined} file */
function savedFile(kind, file) {
  if (!file) return [];
  if (!file.path) return content(kind, file);
  const href = `./${path(...file.path.split("/"))}`;
  const source = isAtHome ? make("a", { href }, [file.path]) : file.path;
  return [...content(kind, file), note("In the sweep folder: ", source)];
}

/** @param {string} kind @param {Evidence} file @returns {HTMLElement[]} */
function content(kind, { entries, text, absent }) {
  if (entries?.length) return entries.map(entry);
  if (!text) return [note(absent ?? "The file is empty.")];
  return [kind === "patch" ? diff(text) : make("pre", {}, [text])];
}

/** @param {(Node | string)[]} children */
const note = (...children) => make("p", { className: "note" }, children);

/** @param {Entry} entry */
function entry({ kind, label, text }) {
  if (kind === "step") return make("p", { className: kind }, [label]);
  const length = text.trimEnd().split("\n").length;
  const open = length <= OPEN_LINES || !/^(call|result|reasoning)/.test(kind);
  const summary = make("summary", {}, [open ? label : `${label} (${length} lines)`]);
  const body = make("pre", {}, [text.trimEnd() || "(empty)"]);
  return make("details", { className: `entry ${kind}`, open }, [summary, body]);
}

/** @param {string} patch */
function diff(patch) {
  /** @type {Record<string, string | undefined>} */
  const styles = { "+": "added", "-": "removed", "@": "hunk" };
  let inHunk = false;
  const spans = patch.split(/(?<=\n)/).map((line) => {
    inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff --git"));
    return make("span", { className: inHunk ? (styles[line[0]] ?? "") : "header" }, [line]);
  });
  return make("pre", { className: "diff" }, spans);
}

/** Moves to another run of the same task and arm. @param {number} by */
function stepRun(by) {
  if (!shown) return;
  const { cell, beside, tab } = shown;
  const runs = cells.filter((it) => it.line === cell.line && it.arm === cell.arm);
  const next = runs.at((runs.indexOf(cell) + by) % runs.length) ?? cell;
  show({ cell: next, beside: beside === next ? undefined : beside, tab });
}

find("previous", HTMLElement).onclick = () => stepRun(-1);
find("next", HTMLElement).onclick = () => stepRun(1);
find("close", HTMLElement).onclick = () => dialog.close();
dialog.onclose = () => {
  if (history.state?.fromGrid) history.back();
  else history.replaceState(null, "", location.href.split("#")[0]);
  shown?.cell.button.focus();
};
tabList.addEventListener("keydown", ({ key, target }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  const tabs = [...tabList.querySelectorAll("button")];
  if (by) tabs.at((tabs.findIndex((tab) => tab === target) + by) % tabs.length)?.click();
});
addEventListener("hashchange", followAddress);
followAddress();

// The grid

/** The one cell that the Tab key stops at. @type {Cell | undefined} */
let tabStop;

/** @param {Cell | undefined} cell */
function moveTabStop(cell) {
  if (tabStop) tabStop.button.tabIndex = -1;
  tabStop = cell;
  if (tabStop) tabStop.button.tabIndex = 0;
}

/** @param {Event} event */
const cellOf = ({ target }) => cells.find((cell) => cell.button === target);

/** @param {Cell} from @param {string} key */
function neighbour(from, key) {
  const visible = cells.filter((cell) => !cell.line.hidden);
  const row = visible.filter((cell) => cell.line === from.line);
  const column = visible.filter((cell) => cell.arm === from.arm && cell.run === from.run);
  return {
    ArrowLeft: row[row.indexOf(from) - 1],
    ArrowRight: row[row.indexOf(from) + 1],
    ArrowUp: column[column.indexOf(from) - 1],
    ArrowDown: column[column.indexOf(from) + 1],
    Home: column.at(0),
    End: column.at(-1),
  }[key];
}

function filter() {
  const wanted = search.value.trim().toLowerCase();
  for (const line of lines) {
    const named = line.cells[0].textContent?.toLowerCase().includes(wanted);
    line.hidden = !named || (differing.checked && !line.classList.contains("differs"));
  }
  moveTabStop(cells.find((cell) => !cell.line.hidden));
}

grid.addEventListener("click", (event) => {
  const cell = cellOf(event);
  if (cell) open(cell);
});
grid.addEventListener("focusin", (event) => moveTabStop(cellOf(event)));
grid.addEventListener("keydown", (event) => {
  const from = cellOf(event);
  const to = from && !event.altKey && neighbour(from, event.key);
  if (!to) return;
  event.preventDefault();
  to.button.focus();
});
search.oninput = differing.onchange = filter;
filter();
