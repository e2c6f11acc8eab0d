// Offsets count UTF-16 code units, as the DOM's do.

const BLOCK = 4096;

export const plain = (text) => text.replace(/\r\n?/g, "\n").replaceAll("\0", "").toWellFormed();

export const countWords = (text) => text.match(/\S+/g)?.length ?? 0;

const splitsPair = (text, at) => (text.charCodeAt(at) & 0xfc00) === 0xdc00;

/** A slice that holds no half of a character. */
export function excerpt(text, start, end) {
  start = Math.max(start, 0);
  return text.slice(start + splitsPair(text, start), end - splitsPair(text, end));
}

/** How many units agree, where `slice` gives a text's units between two distances from one of its ends. */
function agreeing(before, after, most, slice) {
  let count = 0;
  for (const size of [BLOCK, 1]) {
    while (count + size <= most && slice(before, count, count + size) === slice(after, count, count + size)) count += size;
  }
  return count;
}

/** The one change that turns `before` into `after`. Its text ends at `caret` or later, if that is known. */
export function difference(before, after, caret = 0) {
  const shorter = Math.min(before.length, after.length);
  const fromEnd = (text, near, far) => text.slice(text.length - far, text.length - near);
  let tail = agreeing(before, after, Math.min(shorter, after.length - caret), fromEnd);
  tail -= splitsPair(after, after.length - tail);
  let start = agreeing(before, after, shorter - tail, (text, near, far) => text.slice(near, far));
  start -= splitsPair(before, start) || splitsPair(after, start);
  return { start, end: before.length - tail, text: after.slice(start, after.length - tail) };
}
