const js = require("@eslint/js");

const globals = Object.fromEntries(["process", "console", "__filename"].map((name) => [name, "readonly"]));

module.exports = [js.configs.recommended, { languageOptions: { sourceType: "commonjs", globals } }];
