"use strict";

const views = [...document.querySelectorAll(".view")];
const buttons = [...document.querySelectorAll("nav button")];
const narrow = matchMedia("(max-width: 700px)");

function draw(target, figure) {
  if (target) Plotly.newPlot(target, figure.data, figure.layout, { responsive: true, displayModeBar: false });
}

// Plotly cannot measure a hidden element, so a view is drawn when it is shown.
function show(chosen) {
  views.forEach((view, index) => (view.hidden = index !== chosen));
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
  const view = views[chosen];
  const figures = JSON.parse(view.querySelector("script").textContent);
  draw(view.querySelector(".dots"), narrow.matches ? figures.narrowDots : figures.dots);
  draw(view.querySelector(".heat-map"), figures.heatMap);
}

buttons.forEach((button, index) => button.addEventListener("click", () => show(index)));
narrow.addEventListener("change", () => show(views.findIndex((view) => !view.hidden)));
show(0);
