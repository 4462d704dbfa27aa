// Searching and sorting the board's rows.
const words = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").match(/[\p{L}\p{N}]+/gu) ?? [];

// Matches the word with one letter wrong, missing or extra, or with two swapped.
function nearly(word) {
  const letters = [...word];
  if (letters.length < 4) return word;
  const spliced = (at, count, put) => [...letters.slice(0, at), put, ...letters.slice(at + count)].join("");
  const forms = letters.flatMap((letter, at) => [
    spliced(at, 1, ".?"),
    spliced(at, 0, "."),
    spliced(at, 2, (letters[at + 1] ?? "") + letter),
  ]);
  return forms.join("|");
}

// Case, accents, spaces, punctuation and the words' order don't count. A slip is forgiven if nothing else matches.
function search(rows, text) {
  const matching = (pattern) => {
    const wanted = words(text).map((word) => new RegExp(pattern(word), "u"));
    return rows.filter((row) =>
      wanted.every((word) =>
        word.test((row.words ??= [row.name, row.title, row.owner, row.id].map((s) => words(s ?? "").join("")).join(" "))),
      ),
    );
  };
  const found = matching((word) => word);
  return found.length ? { found, exact: true } : { found: matching(nearly), exact: false };
}

const alphabet = new Intl.Collator(undefined, { numeric: true });

// Blanks come last in both directions, and ties keep the order of rank.
function sorted(rows, key, direction) {
  return [...rows].sort(({ [key]: a }, { [key]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "string" ? alphabet.compare(a, b) : a - b);
  });
}
