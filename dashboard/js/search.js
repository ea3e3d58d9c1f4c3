// What a user types to find something. control/daemon/search.c does the same for connections.

const isInsideNumber = (text, at) => at > 0 && /\d\d/.test(text.slice(at - 1, at + 1));

function hasWord(text, pieces) {
  let at = 0;
  return pieces.every((piece, index) => {
    const splitsNumber = () =>
      (index === 0 && isInsideNumber(text, at)) ||
      (index === pieces.length - 1 && isInsideNumber(text, at + piece.length));
    while ((at = text.indexOf(piece, at)) >= 0 && piece && splitsNumber()) at++;
    if (at < 0) return false;
    at += piece.length;
    return true;
  });
}

/**
 * Gives a test of whether each word of `search` is in one of some texts. Letter case does not
 * count, `*` stands for any text, and a word neither begins nor ends inside a number.
 */
export function finderOf(search) {
  const words = (search.toLowerCase().match(/\S+/g) ?? []).map((word) => word.split("*"));
  return (texts) =>
    words.every((word) => texts.some((text) => text && hasWord(String(text).toLowerCase(), word)));
}
