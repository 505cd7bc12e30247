// The panels of reporting/charts.py.
const ROW = 32;
const lineColour = (look) => COLOURS[look % COLOURS.length].replace("#000000", colour("text"));
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** On two lines at most. */
function wrapped(text, letters) {
  const cut = text.length > letters ? text.lastIndexOf(" ", letters) : -1;
  const lines = cut > 0 ? [text.slice(0, cut), text.slice(cut + 1)] : [text];
  return lines.map((line) => literal(shortened(line, letters))).join("<br>");
}

function drawRanking(target, { groups, winner, x_title }) {
  const letters = Math.min(Math.floor(target.clientWidth / 17), 32);
  const [ticks, headings, traces] = [[], [], []];
  const most = Math.max(...groups.flatMap(([, points]) => points.map((point) => point.value)));
  const inwards = (point) => (point.value < most / 2 ? "top right" : "top left");
  const side = (point) => (point.text.includes("n =") ? inwards(point) : "top center");
  let row = 0;
  for (const [title, points] of groups) {
    headings.push({ text: `<b>${title}</b>`, y: row++ });
    const shade = { Models: colour("accent"), Baselines: colour("faint") }[title] ?? colour("told");
    const isWinner = (point) => title === "Models" && point.label === winner;
    const y = points.map(() => row++);
    points.forEach((point, i) => ticks.push([y[i], wrapped(point.label, letters)]));
    traces.push({
      x: points.map((point) => point.value),
      y,
      mode: "markers+text",
      text: points.map((point) => point.text.replace(/ \(.*\)/, "")),
      textposition: points.map(side),
      textfont: { size: 11 },
      cliponaxis: false,
      hovertext: points.map((point) => `${literal(point.label)}<br>${point.text}`),
      hoverinfo: "text",
      marker: {
        color: shade,
        size: points.map((point) => (isWinner(point) ? 14 : 8)),
        symbol: points.map((point) => (isWinner(point) ? "star" : "circle")),
      },
      error_x: {
        array: points.map((point) => point.high - point.value),
        arrayminus: points.map((point) => point.value - point.low),
        color: shade,
        width: 0,
      },
    });
  }
  const look = { x: 0, xref: "paper", xanchor: "left", showarrow: false, bgcolor: colour("page") };
  plot(target, traces, {
    xaxis: { title: { text: literal(x_title) } },
    yaxis: {
      range: [row - 0.4, -0.5],
      tickvals: ticks.map(([y]) => y),
      ticktext: ticks.map(([, text]) => text),
      showgrid: false,
      tickfont: { size: 12 },
    },
    annotations: headings.map((heading) => ({ ...heading, ...look, yshift: 3 })),
  });
}

function drawCurves(target, { curves, level, x_title, y_title, is_log }) {
  const traces = curves.flatMap(({ label, look, x, points, is_dashed }) => [
    {
      x: [...x, ...[...x].reverse()],
      y: [...points.map((point) => point.low), ...points.map((point) => point.high).reverse()],
      mode: "none",
      fill: "toself",
      fillcolor: lineColour(look),
      opacity: 0.25 / Math.sqrt(curves.length),
      hoverinfo: "skip",
      showlegend: false,
      legendgroup: `${look}`,
    },
    {
      x,
      y: points.map((point) => point.value),
      name: literal(shortened(label, 30)),
      mode: "lines+markers",
      line: { color: lineColour(look), dash: is_dashed ? "dash" : "solid" },
      marker: { symbol: look % 5 },
      hovertext: points.map((point) => `${literal(label)}, ${point.label}<br>${point.text}`),
      hoverinfo: "text",
      legendgroup: `${look}`,
    },
  ]);
  if (level) {
    traces.push({
      x: [0, 1],
      y: [level.value, level.value],
      name: `Baseline: ${literal(shortened(level.label, 30))}`,
      mode: "lines",
      line: { color: colour("faint"), dash: "dot" },
      hovertext: `${literal(level.label)}<br>${level.text}`,
      hoverinfo: "text",
    });
  }
  plot(target, traces, {
    xaxis: { title: { text: x_title }, type: is_log ? "log" : "linear", dtick: is_log ? 1 : 0.25 },
    yaxis: { title: { text: literal(y_title) } },
    showlegend: true,
    legend: { orientation: "h", y: 1, yanchor: "bottom", tracegroupgap: 0 },
  });
}

for (const figure of document.querySelectorAll(".chart")) {
  const panels = JSON.parse(figure.querySelector("script").textContent);
  const [select, target] = [figure.querySelector("select"), figure.querySelector(".plot")];
  const key = figure.closest("section").id;
  const panel = () => panels[select.selectedIndex];
  const prepare = () => {
    restore(select, key);
    const { groups, note } = panel();
    // The page opens with the first note.
    figure.querySelector(".note").textContent = select.selectedIndex ? (note ?? "") : "";
    const rows = groups?.reduce((sum, [, points]) => sum + 1 + points.length, 0);
    target.style.height = `${groups ? 60 + ROW * rows : 420}px`;
  };
  select.append(...panels.map(({ title }) => new Option(title, title)));
  const draw = () => (panel().groups ? drawRanking : drawCurves)(target, panel());
  const update = keepDrawn(target, prepare, draw);
  select.addEventListener("change", () => {
    chooseIn(key, { [key]: select.value });
    update();
  });
}
