// What makes a drawn figure hard to read: text that is cut off, or that meets other text, a mark or a line.
(root) => {
  const frame = (root.querySelector(".main-svg") ?? root).getBoundingClientRect();
  const all = (selector) => [...root.querySelectorAll(selector)];
  const texts = all("text")
    .filter((text) => text.textContent.trim() && !text.closest(".scatterlayer"))
    .map((text) => {
      const { left, right, top, bottom } = text.getBoundingClientRect();
      return { left, right, top: top + 1, bottom: bottom - 1, words: text.textContent.slice(0, 60) };
    });
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const marks = all(".scatterlayer .point, .scatterlayer text, circle").map((mark) => mark.getBoundingClientRect());

  // Every line here is a path of straight pieces, but for the ring, which counts as a mark.
  // The band behind a highlighted row has no line.
  const isBand = (path) => path.closest(".shapelayer") && parseFloat(getComputedStyle(path).strokeWidth) === 0;
  const dots = [];
  for (const path of all("path").filter((path) => !path.matches(".point") && !path.closest("defs") && !isBand(path))) {
    const steps = path.getAttribute("d") ?? "";
    if (/A/.test(steps)) marks.push(path.getBoundingClientRect());
    else for (const [from, to] of pieces(steps, path.getScreenCTM())) {
      const count = Math.ceil(Math.hypot(to.x - from.x, to.y - from.y) / 2) + 1;
      for (let step = 0; step <= count; step++) {
        dots.push([from.x + ((to.x - from.x) * step) / count, from.y + ((to.y - from.y) * step) / count]);
      }
    }
  }

  const faults = [];
  texts.forEach((text, index) => {
    const { left, right, top, bottom, words } = text;
    if (left < frame.left - 1 || right > frame.right + 1 || top < frame.top - 1 || bottom > frame.bottom + 1) {
      faults.push(`cut off: ${words}`);
    }
    for (const other of texts.slice(0, index)) if (meet(text, other)) faults.push(`over "${other.words}": ${words}`);
    if (marks.some((mark) => meet(text, mark))) faults.push(`over a mark: ${words}`);
    if (dots.some(([x, y]) => left < x && x < right && top < y && y < bottom)) faults.push(`crosses a line: ${words}`);
  });
  return texts.length ? faults : ["nothing was drawn"];

  function* pieces(steps, toScreen) {
    let [x, y] = [0, 0];
    for (const [, command, numbers] of steps.matchAll(/([MLHVmlhv])([^A-Zmlhvz]*)/g)) {
      const from = new DOMPoint(x, y).matrixTransform(toScreen);
      const [first, second] = numbers.split(/[ ,]+/).map(Number);
      const [baseX, baseY] = command === command.toLowerCase() ? [x, y] : [0, 0];
      if (/h/i.test(command)) x = baseX + first;
      else if (/v/i.test(command)) y = baseY + first;
      else [x, y] = [baseX + first, baseY + second];
      if (!/m/i.test(command)) yield [from, new DOMPoint(x, y).matrixTransform(toScreen)];
    }
  }
}
