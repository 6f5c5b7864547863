// Quarto's search looks for the whole query as one phrase. This keeps its box and its search.json, and has MiniSearch
// look for the words: in any order, and in any form, so that "install" finds "Installing".
const FILLERS = new Set("a an and are can do does for how i in is it my of on or the to what where why with".split(" "));
const FIELD_WEIGHTS = { title: 4, section: 3 }; // a heading says what a page is about; the text only mentions it
const CODE_PAGE_WEIGHT = 0.3; // a visitor's question is more often answered by the manual than by the code
const EXACT_NAME_WEIGHT = 10; // a search for a public name finds its reference page first
const LEAD_IN = 40; // characters of an excerpt before the first word that was found

/** A section's text from just before the first of these words. */
function excerpt(text, words) {
  const places = words.map((word) => text.toLowerCase().indexOf(word)).filter((place) => place >= 0);
  const start = text.lastIndexOf(" ", Math.min(...places) - LEAD_IN);
  return places.length && start > 0 ? `…${text.slice(start + 1)}` : text;
}

function weight({ href, title }, query) {
  if (title === query.trim()) return EXACT_NAME_WEIGHT;
  return /^(nbs\/(library|experiments)\/|CHANGELOG)/.test(href) ? CODE_PAGE_WEIGHT : 1;
}

async function buildIndex() {
  const [{ default: MiniSearch }, { stemmer }, sections] = await Promise.all([
    import("./vendor/minisearch.js"),
    import("./vendor/stemmer.js"),
    fetch(offsetURL("search.json")).then((response) => response.json()),
  ]);
  const index = new MiniSearch({
    fields: ["title", "section", "text"],
    processTerm: (word) => (FILLERS.has(word.toLowerCase()) ? null : stemmer(word)),
  });
  index.addAll(sections.map((section, id) => ({ ...section, id })));

  function search(query, { limit }) {
    const options = {
      boost: FIELD_WEIGHTS,
      boostDocument: (id) => weight(sections[id], query),
      prefix: (word, place, words) => place === words.length - 1, // the last word may be half typed
    };
    let found = index.search(query, { ...options, combineWith: "AND" });
    if (!found.length) found = index.search(query, { ...options, combineWith: "OR", fuzzy: true });
    return found.slice(0, limit).map(({ id, terms }) => ({
      item: { ...sections[id], text: excerpt(sections[id].text, terms) },
    }));
  }
  return { search };
}

// Quarto calls this function for its index, and expects the interface of Fuse. A test notices if that changes.
let building = null;
window.readSearchData = () => (building ??= buildIndex());
