"use strict";

const buttons = [...document.querySelectorAll("nav button")];
const narrow = matchMedia("(max-width: 700px)");
const figuresOf = new Map(
  [...document.querySelectorAll(".chart")].map((chart) => [chart, JSON.parse(chart.firstElementChild.textContent)]),
);

// Plotly cannot measure a hidden element, so a chart is drawn when it is shown.
function drawVisible() {
  for (const [chart, figures] of figuresOf) {
    const figure = (narrow.matches && figures.narrow) || figures.wide;
    if (chart.drawn !== figure && !chart.closest("[hidden], details:not([open])")) {
      chart.drawn = figure;
      // A responsive chart takes its box's height, which a grid would otherwise set from the text beside it.
      chart.style.height = `${figure.layout.height}px`;
      Plotly.newPlot(chart, figure.data, figure.layout, { responsive: true, displayModeBar: false });
    }
  }
}

function show(chosen) {
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = Number(part.dataset.view) !== chosen;
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", index === chosen));
  drawVisible();
}

buttons.forEach((button, index) => button.addEventListener("click", () => show(index)));
narrow.addEventListener("change", drawVisible);
document.addEventListener("toggle", drawVisible, true);
show(0);
