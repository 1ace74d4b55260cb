/** A file of test/cases or test/peers has one statement a line. Gives those before and after `-- changes`. */
export function splitScript(text: string): [before: string[], after: string[]] {
  const [before, after] = text
    .split(/^-- changes$/m)
    .map((part) => part.split('\n').filter((line) => line !== '' && !line.startsWith('--')));
  return [before, after];
}
