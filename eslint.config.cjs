const js = require("@eslint/js");

const globals = Object.fromEntries(["process", "console", "__filename"].map((name) => [name, "readonly"]));

module.exports = [
  { ignores: ["crates/web/assets/vendor/"] },
  js.configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals } },
  { files: ["crates/cli/tests/browser/*"], languageOptions: { globals: { Buffer: "readonly", URL: "readonly" } } },
  // tsc knows the browser's names, and checks them.
  { files: ["crates/web/assets/*.js"], rules: { "no-undef": "off" } },
];
