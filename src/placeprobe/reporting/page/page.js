// What the other scripts share. All that a reader chooses is kept in the address.
const DARK = matchMedia("(prefers-color-scheme: dark)");
const element = (id) => document.getElementById(id);
const make = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
/** Plotly reads some tags in any text. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const chosen = (key) => new URLSearchParams(location.search).get(key);
/** The address also leads to the section in which the choice was made. */
function chooseIn(section, changes) {
  const address = Object.assign(new URL(location), { hash: section });
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === "") address.searchParams.delete(key);
    else address.searchParams.set(key, value);
  }
  history.replaceState(null, "", address);
}
/** Set a selector from the address, or to its first option. */
function restore(select, key) {
  select.value = chosen(key) ?? "";
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

/** `prepare` is cheap and is done at once. `draw` waits until the target is about to be seen. */
function keepDrawn(target, prepare, draw) {
  let isNear = false;
  let width = target.clientWidth;
  const update = () => {
    prepare();
    if (isNear) draw();
  };
  const watcher = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      isNear = true;
      draw();
    },
    { rootMargin: "200px" },
  );
  prepare();
  watcher.observe(target);
  addEventListener("pageshow", (event) => event.persisted && update());
  addEventListener("popstate", update);
  addEventListener("beforeprint", draw);
  addEventListener("resize", () => {
    if (width !== target.clientWidth) update();
    width = target.clientWidth;
  });
  DARK.addEventListener("change", update);
  return update;
}

function plot(target, traces, layout, config) {
  const numbers = { exponentformat: "none", separatethousands: true };
  const axis = { gridcolor: colour("line"), zeroline: false, automargin: true, fixedrange: true, ...numbers };
  const themed = {
    width: target.clientWidth,
    height: target.clientHeight,
    paper_bgcolor: colour("page"),
    plot_bgcolor: colour("page"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: colour("text") },
    hoverlabel: { bgcolor: colour("shade"), bordercolor: colour("faint"), font: { color: colour("text") } },
    hovermode: "closest",
    margin: { l: 4, r: 4, t: 4, b: 4 },
    showlegend: false,
    dragmode: false,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  const plain = { displayModeBar: false, displaylogo: false, typesetMath: false, showTips: false };
  return Plotly.react(target, traces, themed, { ...plain, ...config });
}
