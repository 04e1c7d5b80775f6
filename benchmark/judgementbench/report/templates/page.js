"use strict";

const buttons = [...document.querySelectorAll(".views button")];
const figuresOf = new Map(
  [...document.querySelectorAll(".chart")].map((chart) => [chart, JSON.parse(chart.lastElementChild.textContent)]),
);
const LEAST_SCALE = 0.75;
const MOST_SCALE = 1.4;
const PNG_WIDTH = 3000;

// Labels are placed for a figure's own width, so the widest one that fits is scaled, and none is laid out again.
function draw(chart) {
  const figures = figuresOf.get(chart);
  const room = chart.clientWidth;
  if (!room) return;
  const figure = figures.find(({ layout }) => room >= LEAST_SCALE * layout.width) ?? figures.at(-1);
  const scale = Math.min(room / figure.layout.width, MOST_SCALE);
  const plot = chart.firstElementChild;
  if (chart.drawn !== figure) {
    chart.drawn = figure;
    plot.style.transform = "";
    plot.style.width = `${figure.layout.width}px`;
    Plotly.newPlot(plot, figure.data, figure.layout, { displayModeBar: false });
  }
  plot.style.transform = `scale(${scale})`;
  chart.style.height = `${scale * figure.layout.height}px`;
}

function drawVisible() {
  for (const chart of figuresOf.keys()) draw(chart);
  for (const hint of document.querySelectorAll(".if-scrolled")) {
    const box = hint.closest(".view").querySelector(".scroll");
    hint.hidden = box.scrollWidth <= box.clientWidth;
  }
}

function showViewInAddress() {
  const named = new URLSearchParams(location.search).get("view");
  const chosen = buttons.some((button) => button.value === named) ? named : "";
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = part.dataset.view !== chosen;
  for (const button of buttons) button.setAttribute("aria-pressed", button.value === chosen);
  drawVisible();
}

function choose({ currentTarget: button }) {
  const [address, before] = [new URL(location), button.getBoundingClientRect().top];
  address.hash = "";
  if (button.value) address.searchParams.set("view", button.value);
  else address.searchParams.delete("view");
  history.pushState(null, "", address);
  showViewInAddress();
  // What lies above it changes in height too.
  scrollBy(0, button.getBoundingClientRect().top - before);
}

function download(event) {
  const control = event.currentTarget;
  if (control.href && location.protocol !== "file:") return;
  event.preventDefault();
  const figure = JSON.parse(control.parentElement.querySelector("script").textContent);
  const { width, height } = figure.layout;
  const { format, name } = control.dataset;
  Plotly.downloadImage(figure, { format, width, height, filename: name, scale: format === "png" ? PNG_WIDTH / width : 1 });
}

for (const button of buttons) button.addEventListener("click", choose);
for (const control of document.querySelectorAll("[data-format]")) control.addEventListener("click", download);
addEventListener("popstate", showViewInAddress);
addEventListener("resize", drawVisible);
showViewInAddress();
// Drawing the charts can add a scroll bar, which takes some of their room.
drawVisible();
