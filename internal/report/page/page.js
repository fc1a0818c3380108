"use strict";
// The address is the only state. It has either the filters, as #stack=prod&change=delete&folds=open, or the ID of one change.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const form = document.getElementById("filters");
const choices = all("select", form);
const controls = [...choices, form.elements.find];
const stacks = all(".stack");
const entries = all(".entry");
const openAtFirst = new Set(all("details[open]"));

// A few matches are shown with their details.
const FEW = 5;

function filtersInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(controls.map(({ name }) => [name, given.get(name) ?? ""]));
}

const foldsInAddress = () => new URLSearchParams(location.hash.slice(1)).get("folds");

function addressOfForm(...more) {
  const set = controls.filter(({ value }) => value !== "").map(({ name, value }) => [name, value]);
  return "#" + new URLSearchParams([...set, ...more]);
}

const offers = (choice, word) => [...choice.options].some(({ value }) => value === word);

// A word that is one of the choices means just that, or an object of that very name. Any other is a part of a kind or a name.
function testOf(word) {
  const chosen = choices.filter((choice) => offers(choice, word));
  if (chosen.length === 0) {
    return ({ object }) => object.toLowerCase().includes(word.toLowerCase());
  }
  return (change) => chosen.some(({ name }) => change[name] === word) || change.object.endsWith("/" + word);
}

function reveal(element) {
  for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
}

function setFolds(choice) {
  if (choice === "open") {
    all("details").forEach((fold) => (fold.open = true));
  } else if (choice === "shut") {
    all(stacks.length > 1 ? "details" : "details:not(.stack)").forEach((fold) => (fold.open = false));
  }
}

function show() {
  const { find, ...exact } = filtersInAddress();
  const words = find.split(/\s+/).filter(Boolean);
  const chosen = Object.entries(exact).filter(([, value]) => value !== "");
  const namedStacks = [exact.stack, ...words].filter((name) => name !== "" && offers(form.elements.stack, name));
  const isFiltered = words.length + chosen.length > 0;
  const picksChanges = words.length + chosen.length > namedStacks.length;

  const tests = [...words.map(testOf), ...chosen.map(([name, value]) => (change) => change[name] === value)];
  for (const entry of entries) {
    const change = { ...entry.dataset, stack: entry.closest(".stack").dataset.stack };
    entry.hidden = !tests.every((test) => test(change));
  }
  const matches = entries.filter((entry) => !entry.hidden);

  const isEmpty = (part) => part.querySelector(".entry:not([hidden])") === null;
  for (const part of all("section, .group")) {
    part.hidden = isEmpty(part);
  }
  for (const overview of all(".overview")) {
    overview.hidden = overview.closest(".stack") ? picksChanges : isFiltered;
  }
  for (const fold of all("details")) {
    fold.open = openAtFirst.has(fold);
  }
  for (const stack of stacks) {
    const isNamed = namedStacks.includes(stack.dataset.stack);
    stack.hidden = isFiltered && !isNamed && isEmpty(stack);
    stack.open ||= isNamed;
  }
  if (picksChanges) {
    matches.forEach((entry) => reveal(matches.length <= FEW ? (entry.querySelector("details") ?? entry) : entry));
  }
  setFolds(foldsInAddress());

  document.getElementById("clear").hidden = !isFiltered;
  document.getElementById("count").value = isFiltered ? `${matches.length} of ${entries.length} changes` : "";
}

// A link may be to another report, which had other stacks or workloads.
function unknownChoices(filters) {
  const unknown = choices.filter((choice) => !offers(choice, filters[choice.name]));
  return unknown.map(({ name }) => `; this report has no ${name} "${filters[name]}"`).join("");
}

function followAddress() {
  const filters = filtersInAddress();
  for (const control of controls) {
    control.value = filters[control.name];
  }
  show();
  document.getElementById("count").value += unknownChoices(filters);

  const target = entries.find((entry) => entry.querySelector(".link").hash === location.hash);
  if (target) {
    reveal(target.querySelector("details") ?? target);
    target.scrollIntoView();
  } else if (location.hash !== "") {
    scrollTo(0, 0);
  }
}

// A choice is a step to go back from. So is a word, but not each of its letters.
let isTyping = false;
form.addEventListener("input", ({ target }) => {
  const isLetter = target === form.elements.find;
  history[isLetter && isTyping ? "replaceState" : "pushState"](null, "", addressOfForm());
  isTyping = isLetter;
  show();
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => {
  isTyping = false;
  followAddress();
});

for (const [button, choice] of Object.entries({ unfold: "open", fold: "shut" })) {
  document.getElementById(button).addEventListener("click", () => {
    history.replaceState(null, "", addressOfForm(["folds", choice]));
    setFolds(choice);
  });
}

form.hidden = entries.length === 0 && stacks.length < 2;
followAddress();
