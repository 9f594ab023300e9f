import js from "@eslint/js";
import globals from "globals";

// Whatever an agent wrote must stay text, so nothing may parse markup.
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    files: ["templates/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-eval": "error",
      "no-restricted-syntax": ["error", ...markup.map((name) => `Identifier[name=${name}]`)],
    },
  },
  {
    files: ["tests/**/*.cjs"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
