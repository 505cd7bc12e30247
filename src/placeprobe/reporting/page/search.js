// Finding a place in any dataset, whatever its accents and punctuation.
/** Letters that Unicode does not take apart. */
const LETTERS = { ı: "i", ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", ə: "a", ß: "ss", æ: "ae", œ: "oe", þ: "th" };

const bare = (text) =>
  text
    .toLowerCase()
    .replaceAll("&", "and")
    .normalize("NFKD")
    .replace(/[^\p{L}\p{N}]|[ʻʼʽʾʿʹ]/gu, "")
    .replace(/[^a-z]/gu, (letter) => LETTERS[letter] ?? letter);

/** The best first: the name itself, its beginning, a part of it, and last the country. */
function search(datasets, query, preferred) {
  const wanted = bare(query);
  if (!wanted) return [];
  const found = datasets.flatMap((dataset) => {
    dataset.keys ??= ["name", "country"].map((field) => dataset.places[field].map(bare));
    const [names, countries] = dataset.keys;
    return names.flatMap((name, row) => {
      const tests = [
        name === wanted,
        name + countries[row] === wanted,
        name.startsWith(wanted),
        name.includes(wanted),
        countries[row] === wanted,
      ];
      const rank = tests.indexOf(true);
      return rank < 0 ? [] : [{ dataset, row, rank: 2 * rank + (dataset !== preferred) }];
    });
  });
  return found.sort((a, b) => a.rank - b.rank);
}
