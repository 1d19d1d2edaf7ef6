const [form, asked, answer] = ["form", "asked", "answer"].map((id) => document.getElementById(id));
const splits = JSON.parse(document.getElementById("splits").textContent);
const fields = new Map();
for (const field of document.importNode(document.getElementById("fields").content, true).children) {
  fields.set(Number(field.dataset.feature), field);
}
const item = (node) => document.querySelector(`.optitrees [data-node="${node}"]`);

// A number or a level's index; NaN for "unknown"; undefined until there is a usable answer.
function valueOf(field) {
  const select = field.querySelector("select");
  if (select) return select.value === "" ? undefined : Number(select.value);
  const [box, unknown] = field.querySelectorAll("input");
  const text = box.value.trim();
  // A comma is refused, since 1,500 is read in two ways.
  const valid = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text) && isFinite(text);
  box.disabled = unknown.checked;
  box.setAttribute("aria-invalid", Boolean(text) && !valid && !unknown.checked);
  if (unknown.checked) return NaN;
  return valid ? Number(text) : undefined;
}

// Terms are added from first to last, as `predict` adds them.
function goesLeft(split, values) {
  if (values.some(Number.isNaN)) return split.missing;
  if (split.codes) return split.codes.includes(values[0]);
  const terms = split.coefficients.map((c, k) => (Array.isArray(c) ? c[values[k]] : c * values[k]));
  const sum = terms.reduce((total, term) => total + term);
  return Number.isNaN(sum) ? split.missing : sum <= (split.high ?? Infinity);
}

// Follow the answers from the root, as far as they go.
function walk() {
  const path = [0];
  const needed = new Set();
  for (let split = splits[0]; split; split = splits[path.at(-1)]) {
    const values = [];
    for (const feature of split.features) {
      const field = fields.get(feature);
      needed.add(field);
      values.push(valueOf(field));
      if (values.at(-1) === undefined) return { path, needed, waiting: field };
      if (Number.isNaN(values.at(-1))) break;
    }
    path.push(split.children[goesLeft(split, values) ? 0 : 1]);
  }
  return { path, needed };
}

function update() {
  const { path, needed, waiting } = walk();
  // Only the fields after the one being edited change, so it keeps the focus.
  [...needed].forEach((field, k) => {
    if (asked.children[k] !== field) asked.insertBefore(field, asked.children[k] ?? null);
  });
  while (asked.children.length > needed.size) asked.lastElementChild.remove();
  for (const taken of document.querySelectorAll(".taken")) taken.classList.remove("taken");
  for (const node of path.slice(1)) item(node).classList.add("taken");
  form.closest(".questions")?.classList.toggle("answered", !waiting);
  if (!waiting) {
    answer.replaceChildren("Prediction:", item(path.at(-1)).querySelector(".outcome").cloneNode(true));
  } else if (waiting.querySelector("[aria-invalid=true]")) {
    answer.textContent = "Write a number in digits, with a point for decimals, such as 1500 or 2.5.";
  } else {
    answer.textContent = `Next: ${waiting.querySelector("legend").textContent}`;
  }
}

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => {
  event.preventDefault(); // which would leave the answers to the questions that are not shown
  for (const field of fields.values()) {
    for (const control of field.elements) {
      if (control.type === "checkbox") control.checked = false;
      else control.value = "";
    }
  }
  update();
  asked.querySelector("input, select")?.focus();
});
update();
