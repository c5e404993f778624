"use strict";
// Only the first sites are laid out, and a stack's frames are copied in when it is unfolded, so
// the page stays quick however many findings it holds.
const PAGE = 100;
const frames = [...document.getElementById("frames").content.children];
const filters = document.getElementById("filters");
const more = document.getElementById("more");
const sites = [...document.querySelectorAll(".site")];
const words = (text) => (text ? text.split(" ") : []);
let limit = PAGE;

function filter() {
  const kinds = new Set([...filters.querySelectorAll("[name=kind]:checked")].map((box) => box.value));
  const context = filters.elements.context.value;
  const text = filters.elements.text.value.trim().toLowerCase();
  const holdsText = (element) => element.textContent.toLowerCase().includes(text);
  const frameHoldsText = text ? frames.map(holdsText) : [];
  let matches = 0;
  for (const site of sites) {
    const named = !text || holdsText(site.firstElementChild);
    let any = false;
    for (const stack of site.getElementsByClassName("stack")) {
      const data = stack.dataset;
      const wanted =
        kinds.has(data.kind) &&
        (!context || data.context === context) &&
        (named || holdsText(stack.firstElementChild) || words(data.frames).some((n) => frameHoldsText[n]));
      stack.hidden = !wanted;
      any ||= wanted;
    }
    site.hidden = !any || ++matches > limit;
  }
  for (const heading of document.querySelectorAll(".owner")) {
    let site = heading.nextElementSibling;
    while (site.matches(".site[hidden]")) site = site.nextElementSibling;
    heading.hidden = !site.matches(".site");
  }
  for (const series of document.querySelectorAll("#timeline g")) {
    series.style.opacity = kinds.has(series.dataset.kind) ? 1 : 0.12;
  }
  document.getElementById("shown").textContent = `${Math.min(matches, limit)} of ${sites.length} shown`;
  more.hidden = matches <= limit;
}

function unfold(stack) {
  if (!stack.matches(".stack[open]") || stack.querySelector("ol")) return;
  const list = Object.assign(document.createElement("ol"), { className: "frames", start: 0 });
  list.append(...words(stack.dataset.frames).map((n) => frames[n].cloneNode(true)));
  stack.append(list);
}

document.addEventListener("toggle", (event) => unfold(event.target), true);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  limit = PAGE;
  filter();
});
more.addEventListener("click", () => {
  limit += 5 * PAGE;
  filter();
});
filter();
