// All text goes in as text nodes, so nothing that a model or a row holds can become markup.
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function control(field, text) {
  const input = field.options.length
    ? make("select", {}, ...field.options.map(([value, label]) => make("option", { value }, label)))
    : make("textarea", { rows: Math.min(6, 1 + Math.floor(text.length / 40)) });
  input.value = text;
  input.setAttribute("aria-label", field.name || "right answer");
  return input;
}

function render({ model, el }) {
  const drafts = new Map(); // what is typed and not yet saved outlives a redraw
  el.classList.add("nooa-review", "tex2jax_ignore", "mathjax_ignore");
  el.addEventListener("keydown", (event) => event.stopPropagation()); // not the notebook's shortcuts

  const button = (label, onclick, more = {}) => make("button", { onclick, ...more }, label);

  function line(row) {
    const inputs = row.fields.map((field) => {
      const key = `${row.position} ${field.name}`;
      const input = control(field, drafts.get(key) ?? field.text);
      input.oninput = () => drafts.set(key, input.value);
      return [field.name, input];
    });
    const typed = () => Object.fromEntries(inputs.map(([name, input]) => [name, input.value]));
    const given = Object.entries(row.inputs).map(([name, text]) =>
      make("div", {}, make("b", {}, `${name} `), text),
    );
    const sureness = row.sureness === null ? "" : row.sureness.toFixed(2);
    const actions = [
      button("Save", () => model.send({ accept: row.position, fields: typed() }), { name: `save ${row.position}` }),
      row.state ? button("Remove", () => model.send({ withdraw: row.position })) : "",
      make("div", { role: "status" }, row.state),
    ];
    const form = inputs.map(([name, input]) => make("label", {}, name, input));
    const problem = make("div", { className: "problem", role: "alert" }, row.problem);
    const cells = [[row.label], given, [row.result], [sureness], [...form, problem], actions];
    return make("tr", {}, ...cells.map((parts) => make("td", {}, ...parts)));
  }

  function draw() {
    const page = model.get("page");
    const focused = el.contains(document.activeElement) && document.activeElement.name;
    const turn = (label, number) =>
      button(label, () => model.send({ page: number }), { name: label, disabled: number < 0 || number >= page.pages });
    const heads = ["Row", "Input", "Result", "Sureness", "Right answer", ""];
    el.replaceChildren(
      make("header", {},
        make("b", {}, page.title),
        turn("Previous", page.number - 1),
        make("span", {}, `page ${page.number + 1} of ${page.pages}`),
        turn("Next", page.number + 1),
        make("span", {}, page.saved),
      ),
      make("table", {}, make("tr", {}, ...heads.map((head) => make("th", {}, head))), ...page.rows.map(line)),
    );
    if (focused) el.querySelector(`[name="${focused}"]`)?.focus();
  }

  model.on("change:page", draw);
  draw();
  return () => model.off("change:page", draw);
}

export default { render };
