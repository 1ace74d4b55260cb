import { defineConfig } from 'rolldown';

// V8 treats a function's own `const`s and inner functions as constants, but not a module's functions.
// So the bundle is one function, which takes a sixth off the time to decode and format a row.
const OPENING = `import { createRequire as requireFrom } from 'node:module';
(function (require, __filename) {`;
const CLOSING = '})(requireFrom(import.meta.url), import.meta.filename);';

export default defineConfig({
  input: 'main.ts',
  platform: 'node',
  external: /^[^./]/,
  output: { file: 'main.js', format: 'cjs', postBanner: OPENING, postFooter: CLOSING },
});
