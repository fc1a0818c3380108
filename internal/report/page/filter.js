"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const filter = document.getElementById("filter");
const entries = all(".entry").map((element) => {
  const stack = element.closest(".stack").querySelector("summary").textContent.split(":")[0];
  return { element, text: [stack, element.dataset.workload, element.textContent].join(" ").toLowerCase() };
});

filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const { element, text } of entries) {
    element.hidden = !words.every((word) => text.includes(word));
  }
  for (const group of all("section, .stack")) {
    const found = all(".entry", group).some((element) => !element.hidden);
    group.hidden = words.length > 0 && !found;
    group.open ||= words.length > 0 && found;
  }

  const shown = entries.filter(({ element }) => !element.hidden).length;
  document.getElementById("count").value = words.length > 0 ? `${shown} of ${entries.length}` : "";
});

document.getElementById("unfold").addEventListener("click", () => all(".stack, details.entry").forEach((d) => (d.open = true)));
document.getElementById("fold").addEventListener("click", () => all("details.entry, .all").forEach((d) => (d.open = false)));
document.getElementById("tools").hidden = entries.length === 0;
