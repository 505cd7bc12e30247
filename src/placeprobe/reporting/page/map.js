// The map, the search's matches, and every model's answer for the chosen place.
function startMap(data) {
  const MOST_MATCHES = 8;
  const WIDEST = 400; // degrees of longitude
  const [map, selects] = [element("map"), ["model", "rival", "view", "dots"].map(element)];
  const choose = (changes) => chooseIn(map.closest("section").id, changes);
  const view = () => data.views[element("view").selectedIndex];
  const dataset = () => data.datasets.find(({ name }) => name === view().dataset);
  const modelIn = (id) => data.models.findIndex(({ name }) => name === element(id).value);
  const place = () => (dataset().places.name[chosen("place")] ? Number(chosen("place")) : null);
  const compared = () => [...new Set([modelIn("model"), modelIn("rival")])].filter((i) => i >= 0);
  const errorColours = () => data.errorColours.slice(DARK.matches ? 2 : 0); // The first are all but black.

  const formats = []; // Making one takes far longer than using it.
  function figures(value, digits = 0) {
    formats[digits] ??= new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
    return formats[digits].format(value);
  }
  const km = (value) => `${figures(value, dataset().digits)} km`;
  const position = ({ latitude, longitude }, row) =>
    `${figures(Math.abs(latitude[row]), dataset().decimals)}° ${latitude[row] < 0 ? "S" : "N"}, ` +
    `${figures(Math.abs(longitude[row]), dataset().decimals)}° ${longitude[row] < 0 ? "W" : "E"}`;
  const named = ({ name, country }, row) =>
    country[row] && country[row] !== name[row] ? `${name[row]}, ${country[row]}` : name[row];

  /** A longitude on the turn of the globe that is nearest to another. */
  const near = (longitude, other) => longitude + 360 * Math.round((other - longitude) / 360);
  const middle = ([west, east] = shownBox()) => (west + east) / 2;

  /** The chosen place, and then where each compared model puts it, the short way round. */
  function ends() {
    const [{ places }, row] = [dataset(), place()];
    if (row === null) return [];
    const truth = { x: near(places.longitude[row], middle()), y: places.latitude[row] };
    const guesses = compared().filter((i) => view().models[i].km[row] !== null);
    const guess = (i) => {
      const { latitude, longitude } = view().models[i];
      return { x: near(longitude[row], truth.x), y: latitude[row], model: i };
    };
    return [truth, ...guesses.map(guess)];
  }

  function shownBox() {
    const zoom = chosen("zoom")?.split("_").map(Number);
    const { west, east, south, north } = dataset().frame;
    return zoom?.length === 4 && zoom.every(Number.isFinite) ? zoom : [west, east, south, north];
  }

  const keepZoom = (box) => choose({ zoom: box.map((value) => +value.toFixed(4)).join("_") });

  function zoomToPlace() {
    choose({ zoom: null });
    const { west, east } = dataset().frame;
    const [xs, ys] = ["x", "y"].map((axis) => ends().map((end) => end[axis]));
    const span = (values) => Math.max(...values) - Math.min(...values);
    const margin = Math.max(span(xs) / 4, span(ys) / 4, (east - west) / 20);
    keepZoom([xs, ys].flatMap((values) => [Math.min(...values) - margin, Math.max(...values) + margin]));
  }

  function coasts() {
    const turns = [-360, 0, 360];
    const lines = (values) => turns.flatMap((turn) => data.coastlines.flatMap((c) => [...values(c, turn), null]));
    return {
      x: lines((coast, turn) => coast.longitude.map((x) => x + turn)),
      y: lines((coast) => coast.latitude),
      mode: "lines",
      line: { color: colour("faint"), width: 0.6 },
      hoverinfo: "skip",
    };
  }

  function dots() {
    const [{ places }, guesses] = [dataset(), view().models[modelIn("model")]];
    const rows = [...guesses.km.keys()].filter((row) => guesses.km[row] !== null);
    const showsErrors = element("dots").value === "errors";
    const [at, centre] = [showsErrors ? places : guesses, middle()];
    const errors = (row) =>
      compared()
        .filter((i) => view().models[i].km[row] !== null)
        .map((i) => `<br>${literal(data.models[i].label)}: ${km(view().models[i].km[row])}`);
    return {
      x: rows.map((row) => near(at.longitude[row], centre)),
      y: rows.map((row) => at.latitude[row]),
      customdata: rows,
      mode: "markers",
      hovertext: rows.map((row) => literal(named(places, row)) + errors(row).join("")),
      hoverinfo: "text",
      marker: {
        size: (rows.length > 2000 ? 5 : 8) * Math.min(1, 0.3 + map.clientWidth / 1000),
        color: rows.map((row) => (showsErrors ? guesses.km[row] : places.colour[row])),
        colorscale: errorColours().map((each, i, all) => [i / (all.length - 1), each]),
        cmin: 0,
        cmax: view().largeError,
        opacity: place() === null ? 0.85 : 0.6,
      },
    };
  }

  function journeys() {
    const [truth, ...guesses] = ends();
    return guesses.map((guess) => {
      const shade = colour(guess.model === modelIn("model") ? "text" : "rival");
      return {
        x: [truth.x, guess.x],
        y: [truth.y, guess.y],
        mode: "lines+markers",
        line: { color: shade, width: 2 },
        marker: { color: [colour("text"), colour("page")], size: 10, line: { color: shade, width: 2 } },
        hovertext: [named(dataset().places, place()), data.models[guess.model].label].map(literal),
        hoverinfo: "text",
      };
    });
  }

  /** One label, away from the line, and towards the middle so that no edge cuts it. */
  function label() {
    const [truth, guess] = ends();
    if (!truth) return [];
    return [
      {
        ...truth,
        text: literal(shortened(dataset().places.name[place()], 24)),
        xanchor: truth.x > middle() ? "right" : "left",
        yshift: guess?.y > truth.y ? -18 : 18,
        showarrow: false,
        bgcolor: colour("page"),
        bordercolor: colour("faint"),
      },
    ];
  }

  /** After a drag or a zoom. The dots cover one turn of the globe, so they may have to move. */
  function follow() {
    const [west, east] = map.layout.xaxis.range;
    if (east - west > WIDEST) return change({ zoom: null });
    const turn = near(middle([west, east]), 0) - middle([west, east]);
    keepZoom([west + turn, east + turn, ...map.layout.yaxis.range]);
    if (turn || west < drawnAround - 180 || east > drawnAround + 180) draw();
  }

  let [isWired, drawnAround] = [false, 0];
  function draw() {
    const box = shownBox();
    drawnAround = middle();
    const axis = { visible: false, fixedrange: false };
    const layout = {
      xaxis: { ...axis, range: box.slice(0, 2) },
      yaxis: { ...axis, range: box.slice(2), scaleanchor: "x", scaleratio: 1 / dataset().frame.squeeze },
      annotations: label(),
      dragmode: "pan",
      margin: { l: 0, r: 0, t: 0, b: 0 },
      modebar: { bgcolor: colour("shade"), color: colour("text"), activecolor: colour("accent") },
    };
    const whole = { name: "whole", title: "Show all", icon: Plotly.Icons.home, click: () => change({ zoom: null }) };
    const config = { scrollZoom: true, doubleClick: false, displayModeBar: true };
    plot(map, [coasts(), dots(), ...journeys()], layout, { ...config, modeBarButtons: [["zoomIn2d", "zoomOut2d", whole]] });
    if (isWired) return;
    isWired = true;
    map.on("plotly_relayout", follow);
    // With the whole map in view, scrolling down moves the page.
    map.addEventListener("wheel", (event) => event.deltaY > 0 && !chosen("zoom") && event.stopPropagation(), true);
    map.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (customdata === undefined) return;
      choose({ place: customdata });
      const [[west, east], [south, north]] = [map.layout.xaxis.range, map.layout.yaxis.range];
      if (ends().some(({ x, y }) => x < west || x > east || y < south || y > north)) zoomToPlace();
      update();
    });
  }

  function describeMap() {
    const { grouping, legend, count, places, frame } = dataset();
    const swatch = (background, className = "") => make("i", { className, style: `background: ${background}` });
    const scale = swatch(`linear-gradient(to right, ${errorColours()})`, "scale");
    const regions = legend.flatMap(([name, shade]) => [make("span", {}, swatch(shade), name), " "]);
    const parts = { errors: ["Error: 0 ", scale, ` ${km(view().largeError)} or more.`], guesses: [`True ${grouping}: `, ...regions] };
    element("legend").replaceChildren(...parts[element("dots").value]);

    const [model, guesses] = [data.models[modelIn("model")], view().models[modelIn("model")]];
    const sample = ` The map and the search hold a random ${figures(places.name.length)} of the places.`;
    element("summary").textContent = guesses.count
      ? `${model.label} places ${figures(guesses.count)} names with a mean error of ${km(guesses.meanKm)} ` +
        `(with one seed).${places.name.length < count ? sample : ""}`
      : `${model.label} covers too few of these places.`;
    const shape = (frame.north - frame.south) / ((frame.east - frame.west) * frame.squeeze);
    map.style.height = `${Math.min(Math.max(map.clientWidth * shape, 280), 560)}px`;
  }

  function describePlace() {
    const [card, row, { places }] = [element("place"), place(), dataset()];
    card.hidden = row === null;
    if (card.hidden) return;
    const marks = ends().length > 1 ? " (●). A ring shows where it is put." : ".";
    card.querySelector("p").textContent = `${named(places, row)} is at ${position(places, row)}${marks}`;
    const line = (guesses, i) => {
      const cells = guesses.km[row] === null ? ["–", "not placed"] : [figures(guesses.km[row], dataset().digits), position(guesses, row)];
      const className = ["own", "rival"][compared().indexOf(i)] ?? "";
      const { label, isBaseline } = data.models[i];
      const name = make("td", {}, isBaseline ? `Baseline: ${label}` : label);
      return make("tr", { className }, name, ...cells.map((text) => make("td", { className: "number" }, text)));
    };
    card.querySelector("tbody").replaceChildren(...view().models.map(line));
  }

  /** A place of another dataset brings its view, with the same split if it has that. */
  function goTo({ dataset: { name }, row }) {
    const own = data.views.filter((each) => each.dataset === name);
    choose({ view: (own.find(({ split }) => split === view().split) ?? own[0]).name, place: row });
    restore(element("view"), "view");
    zoomToPlace();
    update();
  }

  function listMatches() {
    const query = element("search").value;
    const found = search(data.datasets, query, dataset());
    const item = (match) => {
      const text = named(match.dataset.places, match.row) + (data.datasets.length > 1 ? ` (${match.dataset.name})` : "");
      return make("button", { type: "button", onclick: () => goTo(match) }, text);
    };
    const items = found.slice(0, MOST_MATCHES).map(item);
    if (found.length > MOST_MATCHES) items.push(`and ${figures(found.length - MOST_MATCHES)} more`);
    if (bare(query) && !found.length) items.push("No place in any dataset matches.");
    element("matches").replaceChildren(...items.map((each) => make("li", {}, each)));
    return found;
  }

  function prepare() {
    for (const select of selects) restore(select, select.id);
    describeMap();
    describePlace();
  }

  function change(changes) {
    choose(changes);
    update();
  }

  const options = (isBaseline) =>
    data.models.filter((model) => model.isBaseline === isBaseline).map(({ label, name }) => new Option(label, name));
  for (const id of ["model", "rival"]) {
    element(id).append(...options(false), make("optgroup", { label: "Baselines" }, ...options(true)));
  }
  element("view").append(...data.views.map(({ title, name }) => new Option(title, name)));
  const update = keepDrawn(map, prepare, draw);

  for (const select of selects) {
    select.addEventListener("change", () => {
      const before = data.views.find(({ name }) => name === chosen("view")) ?? data.views[0];
      if (before.dataset !== view().dataset) choose({ place: null, zoom: null });
      choose({ [select.id]: select.value });
      if (select.id !== "dots" && place() !== null) zoomToPlace();
      update();
    });
  }
  addEventListener("keydown", ({ key }) => key === "Escape" && place() !== null && change({ place: null }));
  let typing;
  element("search").addEventListener("input", () => {
    const [best] = listMatches();
    clearTimeout(typing);
    typing = setTimeout(() => (best ? goTo(best) : change({ place: null, zoom: null })), 150);
  });
}

if (element("places")) startMap(JSON.parse(element("places").textContent));
