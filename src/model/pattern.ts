// Regular expressions and replacements as Kafka Connect's users write them, which is Java's way.
import { messageOf } from './errors.js';

const IGNORE_CASE = '(?i)';
const QUOTED_OR_ESCAPE = /\\Q(.*?)(?:\\E|$)|\\(.)/gs;
/** Java gives these escapes a meaning, and JavaScript would take them as plain letters. */
const JAVA_ESCAPES = 'aeAGhHNpPRVXzZ';
const CLASS_INTERSECTION = /\[[^\]]*&&/;
const REFERENCE = /\\(.)|\$(\d+)|\$\{(\w+)\}|[$\\]/gs;

/** Compiles a pattern that must match all of a text. Throws a SyntaxError that says what is wrong with it. */
export function wholeMatch(pattern: string, ignoreCase = false): RegExp {
  const { source, flags } = anyMatch(pattern, ignoreCase);
  return new RegExp(`^(?:${source})$`, flags);
}

/**
 * Gives a function that rewrites a text which the pattern matches as a whole, and gives undefined for any other.
 * The replacement may hold `$1`, `${name}` and `\$`. Throws a SyntaxError if either of the two is wrong.
 */
export function rewriter(pattern: string, replacement: string): (text: string) => string | undefined {
  const whole = wholeMatch(pattern);
  // Connect tests the whole text and then replaces the first match, which a lazy pattern can make a shorter one.
  const first = anyMatch(pattern);
  const template = toTemplate(replacement, first);
  return (text) => (whole.test(text) ? text.replace(first, template) : undefined);
}

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** As `wholeMatch`, for a pattern that may match a part of a text. */
export function anyMatch(pattern: string, ignoreCase = false): RegExp {
  const flagged = pattern.startsWith(IGNORE_CASE);
  const source = pattern
    .slice(flagged ? IGNORE_CASE.length : 0)
    .replace(QUOTED_OR_ESCAPE, (escape, quoted: string | undefined, letter: string) => {
      if (quoted !== undefined) return escapePattern(quoted);
      if (JAVA_ESCAPES.includes(letter)) throw new SyntaxError(`${escape} is not supported`);
      return escape;
    });
  if (CLASS_INTERSECTION.test(source)) throw new SyntaxError('&& in a character class is not supported');
  try {
    return new RegExp(source, flagged || ignoreCase ? 'is' : 's');
  } catch (error) {
    throw new SyntaxError(messageOf(error).split(': ').at(-1), { cause: error });
  }
}

/** The replacement as `String.replace` takes it. */
function toTemplate(replacement: string, pattern: RegExp): string {
  // An empty first alternative matches without running the pattern, and the match lists its groups.
  const { length, groups = {} } = new RegExp(`|${pattern.source}`).exec('') as RegExpExecArray;
  return replacement.replace(REFERENCE, (reference, escaped?: string, digits?: string, name?: string) => {
    if (escaped !== undefined) return escaped === '$' ? '$$' : escaped;
    if (name !== undefined && name in groups) return `$<${name}>`;
    if (digits === undefined || Number(digits[0]) >= length) {
      throw new SyntaxError(`${reference} names no group of the pattern`);
    }
    // A second digit belongs to the group's number only if there is such a group.
    const used = Number(digits.slice(0, 2)) < length ? 2 : 1;
    const group = digits.slice(0, used);
    return (Number(group) === 0 ? '$&' : `$${group.padStart(2, '0')}`) + digits.slice(used);
  });
}
