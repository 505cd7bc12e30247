"use strict";
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const MOST_MATCHES = 8;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const chosenView = () => data.views[element("view").selectedIndex];
const chosenDataset = () => data.datasets[chosenView().dataset];
const km = (value) =>
  `${value.toLocaleString("en", { maximumFractionDigits: chosenDataset().digits })} km`;
const degrees = ({ latitude, longitude }) =>
  `${Math.abs(latitude).toFixed(1)}° ${latitude < 0 ? "S" : "N"}, ` +
  `${Math.abs(longitude).toFixed(1)}° ${longitude < 0 ? "W" : "E"}`;

/** The chosen model's places, each with its truth, its prediction and the error. */
function chosenPlaces() {
  const { places } = chosenDataset();
  const guesses = chosenView().models[element("model").selectedIndex];
  return guesses.place.map((row, i) => ({
    name: places.name[row],
    country: places.country[row],
    colour: places.colour[row],
    truth: { latitude: places.latitude[row], longitude: places.longitude[row] },
    guess: { latitude: guesses.latitude[i], longitude: guesses.longitude[i] },
    km: guesses.km[i],
  }));
}

function search(places, query) {
  const wanted = plain(query);
  if (!wanted) return [];
  const found = places.filter((place) => plain(place.name).includes(wanted));
  const exact = found.filter((place) => plain(place.name) === wanted);
  return exact.length ? exact : found;
}

function drawMap(canvas, places, position, colour, matches) {
  const { west, east, south, north, shape } = chosenDataset().frame;
  canvas.width = Math.min(1800, 1100 / shape);
  canvas.height = canvas.width * shape;
  canvas.style.width = `${canvas.width / 18}%`;
  const pen = canvas.getContext("2d");
  const xy = ({ latitude, longitude }) => [
    ((longitude - west) / (east - west)) * canvas.width,
    ((north - latitude) / (north - south)) * canvas.height,
  ];
  /** On the nearest turn of the globe, and on the edge if it lies beyond it. */
  const framed = ({ latitude, longitude }) => {
    const turned = longitude + 360 * Math.round(((west + east) / 2 - longitude) / 360);
    return {
      latitude: Math.min(Math.max(latitude, south), north),
      longitude: Math.min(Math.max(turned, west), east),
    };
  };
  const dot = (point, radius, fill) => {
    pen.beginPath();
    pen.arc(...xy(framed(point)), radius, 0, 2 * Math.PI);
    pen.fillStyle = fill;
    pen.fill();
  };
  const line = (points, stroke, width) => {
    pen.beginPath();
    points.forEach((point) => pen.lineTo(...xy(point)));
    Object.assign(pen, { strokeStyle: stroke, lineWidth: width });
    pen.stroke();
  };

  pen.globalAlpha = matches.length ? 0.3 : 0.8;
  for (const place of places) dot(place[position], places.length > 2000 ? 3 : 6, colour(place));
  pen.globalAlpha = 1;
  for (const coast of data.coastlines) {
    for (const turn of [-360, 0, 360]) {
      const point = (latitude, i) => ({ latitude, longitude: coast.longitude[i] + turn });
      line(coast.latitude.map(point), "#777", 1);
    }
  }
  pen.font = "24px system-ui, sans-serif";
  for (const place of matches) {
    line([place.truth, place.guess].map(framed), "#000", 2);
    dot(place.guess, 9, "#000");
    dot(place.guess, 6, "#fff");
    dot(place.truth, 7, "#000");
    const [x, y] = xy(framed(place.truth));
    pen.fillText(place.name, x + 12, y - 10);
  }
}

function errorColour(place) {
  const colours = data.errorColours;
  const share = Math.min(place.km / chosenView().largeError, 1);
  return colours[Math.round(share * (colours.length - 1))];
}

function showLegends() {
  const { grouping, legend } = chosenDataset();
  const entries = legend.flatMap(([name, colour]) => {
    const [entry, swatch] = ["span", "i"].map((tag) => document.createElement(tag));
    swatch.style.background = colour;
    entry.append(swatch, name);
    return [entry, " "];
  });
  element("regions").replaceChildren(`${grouping}: `, ...entries);
  element("large").textContent = km(chosenView().largeError);
}

function update() {
  const places = chosenPlaces();
  const query = element("search").value;
  const found = search(places, query);
  const matches = found.slice(0, MOST_MATCHES);
  const { count, meanKm } = chosenView().models[element("model").selectedIndex];
  const sample =
    places.length < count
      ? ` The maps and the search hold a random ${places.length.toLocaleString("en")} of them.`
      : "";
  element("summary").textContent = count
    ? `${element("model").value} places ${count.toLocaleString("en")} names ` +
      `with a mean error of ${km(meanKm)} (lowest seed).${sample}`
    : `${element("model").value} covers too few of these places.`;

  const lines = matches.map(
    (place) =>
      `${place.name}${place.country ? ` (${place.country})` : ""} is at ${degrees(place.truth)} ● ` +
      `and is put at ${degrees(place.guess)} ○, ${km(place.km)} away.`,
  );
  if (found.length > matches.length) lines.push(`${found.length - matches.length} more match.`);
  if (plain(query) && !found.length) lines.push("None of this model's places matches.");
  element("matches").replaceChildren(
    ...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
  showLegends();
  drawMap(element("predicted"), places, "guess", (place) => place.colour, matches);
  drawMap(element("errors"), places, "truth", errorColour, matches);
}

element("model").append(...data.models.map((label) => new Option(label)));
element("view").append(...data.views.map((view) => new Option(view.title)));
element("scale").style.background = `linear-gradient(to right, ${data.errorColours})`;
for (const id of ["model", "view", "search"]) element(id).addEventListener("input", update);
update();
