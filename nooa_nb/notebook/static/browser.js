// The trace browser, for a notebook and for `nooa-nb view`.
// Trace text only ever becomes text nodes, and media only loads from its own bytes.

const KINDS = { run: "run", method: "method", request: "model", tool: "tool" };
const INLINE = /^data:(image|audio|video|application)\/([\w-]+);base64,/;
const LONGEST_TEXT = 20000;
const PYTHON = new RegExp(
  [
    /(#.*)/,
    /("""[^]*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')/,
    /\b(and|as|async|await|class|def|elif|else|except|for|from|if|import|in|is|lambda|not|or|raise|return|try|while|with|None|True|False)\b/,
    /\b(\d[\d_.]*)/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);

function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag || "div");
  node.className = classes.filter(Boolean).map((name) => `nt-${name}`).join(" ");
  Object.assign(node, properties);
  node.append(...children.flat(9).filter((child) => child || child === 0));
  return node;
}

const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const facts = (...parts) => parts.filter(Boolean).join(" · ");
const money = (cost) => (cost ? `$${cost < 0.1 ? +cost.toPrecision(2) : cost.toFixed(2)}` : "");
const tokens = (usage) => (usage && usage[0] + usage[1] ? count(usage[0] + usage[1], "token") : "");

function duration({ start, end }) {
  if (end == null) return "not ended";
  const seconds = end - start;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${(seconds / 60).toFixed(1)} min`;
}

function clock(seconds) {
  const time = new Date(seconds * 1000);
  const today = time.toDateString() === new Date().toDateString();
  const day = today ? {} : { month: "short", day: "numeric" };
  return time.toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", hour12: false });
}

// Details

function marked(text, query) {
  if (!query) return [text];
  const pattern = new RegExp(`(${query.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, index) => (index % 2 ? h("mark", {}, part) : part));
}

function highlighted(source, query) {
  const nodes = [];
  let done = 0;
  for (const found of source.matchAll(PYTHON)) {
    const kind = ["comment", "string", "keyword", "number"][found.slice(1).findIndex(Boolean)];
    nodes.push(marked(source.slice(done, found.index), query));
    nodes.push(h(`span.${kind}`, {}, marked(found[0], query)));
    done = found.index + found[0].length;
  }
  return [nodes, marked(source.slice(done), query)];
}

function text(value, query, style = "", draw = marked) {
  if (!value) return null;
  const whole = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const node = h(`pre.${style}`, {}, draw(whole.slice(0, LONGEST_TEXT), query));
  if (whole.length > LONGEST_TEXT) {
    const onclick = () => node.replaceChildren(whole);
    node.append(h("button.more", { onclick }, `Show all ${count(whole.length, "character")}`));
  }
  return node;
}

function media(source, label = "") {
  const [, family, format] = INLINE.exec(source || "") || [];
  let player = null;
  if (family === "image") player = h("img", { src: source, alt: label });
  else if (family === "audio" || family === "video") player = h(family, { src: source, controls: true });
  else if (format === "pdf") {
    const bytes = Uint8Array.from(atob(source.split(",")[1]), (letter) => letter.charCodeAt(0));
    const src = URL.createObjectURL(new Blob([bytes], { type: "application/pdf" }));
    player = h("embed", { src, type: "application/pdf" });
  }
  const caption = player || source ? label || (player ? "" : source) : `${label} (not saved)`;
  return h("figure", {}, player, h("figcaption.faint", {}, caption));
}

function section(title, ...body) {
  const filled = body.flat(9).filter(Boolean);
  return filled.length ? h("section", {}, h(".label", {}, title), filled) : null;
}

function call({ name, arguments: given }, query) {
  if (typeof given?.code === "string") return section("Code", text(given.code, query, "code", highlighted));
  return section(`Call of ${name}`, text(given, query, "code"));
}

function part(item, query) {
  if (item.input_audio) {
    const { format, data } = item.input_audio;
    return media(`data:audio/${format};base64,${data}`);
  }
  if (item.image_url) return media(item.image_url.url);
  return item.file ? media(item.file.file_data ?? item.file.file_id) : text(item.text, query);
}

function message({ role, content, tool_calls: calls = [] }, isOpen, query) {
  const parts = Array.isArray(content) ? content : [{ text: content }];
  const start = parts[0]?.text || calls[0]?.function.arguments || "";
  const summary = h("summary", {}, h("b", {}, role), h("span.faint", {}, start.slice(0, 200)));
  const node = h("details", {}, summary);
  node.ontoggle = () => {
    if (node.children.length > 1) return;
    const made = calls.map((each) => text(`${each.function.name}(${each.function.arguments})`, query, "code"));
    node.append(h("", {}, parts.map((item) => part(item, query)), made));
  };
  node.open = isOpen;
  return node;
}

function request({ messages = [], left_out: leftOut, ...settings }, query) {
  const rest = h("details", {}, h("summary", {}, h("b", {}, "settings"),
    h("span.faint", {}, Object.keys(settings).join(", "))), text(settings, query, "code"));
  return section(
    `Sent: ${count(messages.length + (leftOut || 0), "message")}`,
    leftOut && h(".faint", {}, `Not saved with this cell: ${count(leftOut, "earlier message")}.`),
    messages.map((each, index) => message(each, index === messages.length - 1, query)),
    Object.keys(settings).length && rest,
  );
}

function event(tagged, query, failed) {
  const [kind, fields] = Object.entries(tagged)[0];
  const titles = { task: "Task", reply: "Reply", result: "Output", feedback: "Sent back", answer: "Result" };
  return [
    section("Reasoning", text(fields.reasoning, query, "faint")),
    section(
      titles[kind] + (fields.cut_short ? " (cut short)" : ""),
      text(fields.text, query, kind !== "result" ? "words" : failed ? "failure" : "output"),
      (fields.media || []).map((item) => media(item.source, item.label)),
    ),
    section("Context", text(fields.context, query, "output")),
    (fields.calls || []).map((each) => call(each, query)),
  ];
}

function detail(span, query) {
  const [sent, written, cached, cost] = span.usage || [];
  const used = span.usage && facts(`${number(sent)} tokens in`, cached && `${number(cached)} cached`,
    `${number(written)} out`, cost == null ? "price unknown" : money(cost));
  const isInOutput = span.events.some((each) => each.result?.text?.includes(span.error));
  return [
    h(".heading", {}, badge(span), h("b", {}, span.name), h("span.faint", {}, facts(duration(span), used))),
    span.kind === "method" && h(".faint", {}, "Plain Python. Its arguments and result are not recorded."),
    span.call && call(span.call, query),
    !isInOutput && section("Error", text(span.error, query, "failure")),
    span.events.map((each) => event(each, query, span.error)),
    span.request && request(span.request, query),
  ];
}

const kindOf = (span) => (span.kind in KINDS ? span.kind : "method");
const badge = (span) => h(`span.badge.${span.error ? "failed" : kindOf(span)}`, {}, KINDS[kindOf(span)]);

// Redraws only on a change, so that scrolling, open messages and players are left alone.
function redraw(node, data, draw) {
  const key = JSON.stringify(data);
  if (node.drawn === key) return false;
  node.drawn = key;
  node.replaceChildren(...[draw()].flat(9).filter(Boolean));
  return true;
}

function reveal(list) {
  const chosen = list.querySelector("[aria-selected=true]");
  if (!chosen || chosen.dataset.id === list.revealed) return;
  list.revealed = chosen.dataset.id;
  const above = chosen.offsetTop, below = above + chosen.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, below), above);
}

// `send(state)` asks for a view, and the function returned draws one.
export function mount(el, send, state = {}) {
  state = { query: "", errors: false, limit: 100, turn: 0, panes: [{}], ...structuredClone(state) };
  let view = { runs: [], panes: [], notes: [] }, details = [], typing;

  function change(changes) {
    state = { ...state, ...changes, turn: state.turn + 1 };
    root.classList.add("nt-waiting");
    send(state);
    draw();
  }
  const setPane = (index, pane) => change({ panes: Object.assign([...state.panes], { [index]: pane }) });
  const adjust = (index, changes) =>
    setPane(index, { ...state.panes[index], run: view.panes[index].run.id, ...changes });
  const runOf = (index) => state.panes[index]?.run ?? view.panes[index]?.run.id;
  const spanOf = (index) => state.panes[index]?.span ?? view.panes[index]?.span;
  const comparing = () => state.panes.length > 1;
  const filter = (changes) =>
    change({ ...changes, panes: state.panes.map((_, index) => (comparing() ? { run: runOf(index) } : {})) });

  function compare() {
    if (comparing()) return change({ panes: state.panes.slice(0, 1) });
    const at = view.runs.findIndex((run) => run.id === runOf(0));
    const other = view.runs[at + 1] ?? view.runs[at - 1];
    if (other) change({ panes: [{ ...state.panes[0], run: runOf(0) }, { run: other.id }] });
  }

  function fold(index, id, closing) {
    const closed = (state.panes[index].closed || []).filter((each) => each !== id);
    adjust(index, { closed: closing ? [...closed, id] : closed });
  }

  const search = h("input.search", {
    type: "search", placeholder: "Search prompts, code and output", ariaLabel: "Search", value: state.query,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => filter({ query: search.value }), 120);
    },
  });
  const errors = h("button", { onclick: () => filter({ errors: !state.errors }) }, "Errors only");
  const sideBySide = h("button", { onclick: compare }, "Compare");
  const title = h(".title"), notes = h(".notes"), empty = h(".empty");
  const runs = h(".runs", { tabIndex: 0, role: "listbox", ariaLabel: "Runs" });
  const panes = [0, 1].map(() => {
    const parts = {
      head: h(".heading.totals"),
      tree: h(".tree", { tabIndex: 0, role: "tree", ariaLabel: "Spans" }),
      detail: h(".detail", { tabIndex: 0, role: "region", ariaLabel: "Details" }),
    };
    return { ...parts, node: h(".pane", {}, Object.values(parts)) };
  });
  const hints = [["↑↓", "move"], ["←→", "fold"], ["/", "search"], ["e", "errors"], ["c", "compare"]];
  const root = h(".root", { onkeydown },
    h(".bar", {}, title, search, errors, sideBySide), notes,
    h(".body", {}, runs, panes.map((pane) => pane.node), empty),
    h(".hints", {}, hints.map(([key, does]) => h("span", {}, h("kbd", {}, key), does)),
      h("span.busy", {}, "Waiting for an answer…")));
  root.dataset.lmSuppressShortcuts = "true";
  el.append(root);

  function onkeydown(key) {
    if (key.ctrlKey || key.metaKey || key.altKey) return;
    key.stopPropagation(); // the notebook has its own meaning for these letters
    const index = panes.findIndex((pane) => pane.tree === key.target);
    const step = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, End: 1e9, Home: -1e9 }[key.key];
    const after = (items, id) =>
      items[Math.max(0, Math.min(items.length - 1, items.findIndex((item) => item.id === id) + step))]?.id;
    const last = state.panes.length - 1;
    if (key.target === search) {
      if (!["Enter", "ArrowDown", "Escape"].includes(key.key)) return;
      runs.focus();
    } else if (key.key === "/") search.focus();
    else if (key.key === "e") errors.click();
    else if (key.key === "c") compare();
    else if (key.target === runs && step) setPane(last, { run: after(view.runs, runOf(last)) });
    else if (key.target === runs && ["Enter", "ArrowRight"].includes(key.key)) panes[0].tree.focus();
    else if (index >= 0 && step) adjust(index, { span: after(view.panes[index].rows, spanOf(index)) });
    else if (index >= 0 && ["ArrowLeft", "ArrowRight"].includes(key.key)) fold(index, spanOf(index), key.key === "ArrowLeft");
    else if (index >= 0 && key.key === "Enter") panes[index].detail.focus();
    else if (key.key === "Escape") runs.focus();
    else return;
    key.preventDefault();
  }

  function runItem(run) {
    const side = [runOf(0), comparing() && runOf(1)].lastIndexOf(run.id);
    const onclick = () => setPane(state.panes.length - 1, { run: run.id });
    const status = run.end == null ? "open" : run.error ? "failed" : run.errors ? "mended" : "tool";
    const item = h(".item", { role: "option", ariaSelected: String(side >= 0), onclick },
      h(".line", {}, h(`span.dot.${status}`), h("b", {}, run.name),
        comparing() && side >= 0 && h("span.badge.run", {}, "AB"[side]), h("span.faint.end", {}, clock(run.start))),
      h(".clip", {}, run.summary),
      h(".clip.faint", {}, facts(run.session, duration(run), tokens(run.usage), run.errors && count(run.errors, "error"))));
    item.dataset.id = run.id;
    return item;
  }

  function spanRow(index, row, run) {
    const whole = Math.max(run.last - run.start, 1e-6);
    const isClosed = Boolean(state.panes[index].closed?.includes(row.id));
    const bar = h(`span.time.${row.error ? "failed" : row.end == null ? "open" : kindOf(row)}`);
    bar.style.left = `${Math.min(99, (100 * (row.start - run.start)) / whole)}%`;
    bar.style.width = `${(100 * ((row.end ?? run.last) - row.start)) / whole}%`;
    const onclick = (click) => (click.stopPropagation(), fold(index, row.id, !isClosed));
    const name = h(".line", {}, h("span.twist", row.opens ? { onclick } : {}, row.opens && (isClosed ? "▸" : "▾")),
      badge(row), h("span.name", {}, row.name), h("span.clip.faint", {}, row.error || row.summary));
    name.style.paddingLeft = `${Math.min(row.depth, 12) * 14}px`;
    const node = h(`.row.${row.hit ? "hit" : ""}`, {
      role: "treeitem", ariaLevel: row.depth + 1, ariaSelected: String(row.id === spanOf(index)),
      ariaExpanded: row.opens ? String(!isClosed) : null, onclick: () => adjust(index, { span: row.id }),
    }, name, h(".track", {}, bar), h("span.faint.end", {}, duration(row)));
    node.dataset.id = row.id;
    return node;
  }

  function drawPane({ node, head, tree, detail: area }, index) {
    const pane = index < state.panes.length && view.panes[index];
    node.hidden = !pane;
    if (!pane) return;
    const { run, rows, more } = pane;
    redraw(head, [run, comparing()], () => [comparing() && h("span.badge.run", {}, "AB"[index]), h("b", {}, run.name),
      h("span.faint.clip", {}, facts(duration(run), count(run.spans, "span"), tokens(run.usage), money(run.usage?.[3])))]);
    const onclick = () => adjust(index, { limit: rows.length + 500 });
    redraw(tree, [pane, state.panes[index]], () => [rows.map((row) => spanRow(index, row, run)),
      more && h("button.more", { onclick }, "More spans")]);
    reveal(tree);
    const query = state.query.trim(), span = details[index];
    if (span && redraw(area, [span, query], () => detail(span, query)) && area.span !== span.id) {
      area.span = span.id;
      area.scrollTop = 0;
    }
  }

  function draw() {
    errors.ariaPressed = String(state.errors);
    sideBySide.ariaPressed = String(comparing());
    sideBySide.disabled = view.runs.length < 2 && !comparing();
    root.classList.toggle("nt-comparing", comparing());
    title.replaceChildren(h("b", {}, view.title), h("span.faint", {}, count(view.total || 0, "run")));
    notes.replaceChildren(...view.notes.map((note) => h("", {}, note)));
    const onclick = () => change({ limit: state.limit + 300 });
    redraw(runs, [view.runs, runOf(0), comparing() && runOf(1)], () => [view.runs.map(runItem),
      view.more && h("button.more", { onclick }, "More runs")]);
    reveal(runs);
    panes.forEach(drawPane);
    empty.hidden = view.panes.length > 0;
    empty.textContent = view.total ? "No run matches." : "No runs yet. They appear here as they start.";
  }

  return (newView, newDetails) => {
    [view, details] = [newView, newDetails];
    if (view.turn >= state.turn) root.classList.remove("nt-waiting");
    draw();
  };
}

export default {
  render({ model, el }) {
    const send = (state) => {
      model.set("state", state);
      model.save_changes();
    };
    const draw = mount(el, send, model.get("state"));
    const update = () => draw(model.get("view"), model.get("details"));
    model.on("change:view", update);
    model.on("change:details", update);
    update();
  },
};
