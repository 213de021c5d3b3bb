// Checks a style sheet's syntax, its properties and their values, and that its variables are defined and used.
"use strict";

const csstree = require("css-tree");
const path = process.argv[2];
const text = require("fs").readFileSync(path, "utf8");
const defined = new Map();
const used = new Set();

function complain(line, message) {
    console.error(`${path}:${line}: ${message}`);
    process.exitCode = 1;
}

const sheet = csstree.parse(text, { positions: true, onParseError: (error) => complain(error.line, error.message) });
csstree.walk(sheet, {
    visit: "Declaration",
    enter({ property, value, loc }) {
        if (property.startsWith("--")) {
            defined.set(property, csstree.generate(value));
            return;
        }
        const resolved = csstree.generate(value).replace(/var\((--[\w-]+)\)/g, (_, name) => {
            used.add(name);
            return ` ${defined.get(name)} `;
        });
        const { error } = csstree.lexer.matchProperty(property, resolved);
        if (error) {
            complain(loc.start.line, `${property}: ${resolved}: ${error.rawMessage || error.message}`);
        }
    },
});
[...defined.keys()].filter((name) => !used.has(name)).forEach((name) => complain(1, `${name} is never used`));
