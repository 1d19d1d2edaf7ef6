// A proof is some columns, and the best tree without them or null. It holds without more columns
// too, as long as its tree asks none of those.
const { trees, proofs, isComplete } = JSON.parse(document.getElementById("choices").textContent);
const boxes = [...document.querySelectorAll("#tests input")];

function show() {
  const absent = new Set(boxes.filter((box) => !box.checked).map((box) => Number(box.value)));
  const fits = (index) => trees[index].columns.every((column) => !absent.has(column));
  const proof = proofs.find(
    ([columns, index]) => columns.every((c) => absent.has(c)) && (index === null || fits(index)),
  );
  const left = [...trees.keys()].filter(fits).sort((a, b) => trees[a].objective - trees[b].objective);
  const shown = proof ? proof[1] : (left[0] ?? null);
  const cases = proof && isComplete ? ["best", "none"] : ["unproven", "unknown"];
  for (const line of document.querySelectorAll("[data-case]")) {
    line.hidden = line.dataset.case !== cases[shown === null ? 1 : 0];
  }
  for (const section of document.querySelectorAll("[data-tree]")) {
    section.hidden = Number(section.dataset.tree) !== shown;
  }
}

for (const box of boxes) box.addEventListener("change", show);
show();
