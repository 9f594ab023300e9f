// A mocha reporter. It prints mocha's usual summary, and writes a report in jest's format beside this file.

// Tests may replace these with stubs.
const { writeFileSync } = require('fs');
const { inspect } = require('util');
const print = process.stdout.write.bind(process.stdout);
const { now } = Date;

const titles = (test) => (test.titlePath ? test.titlePath() : [test.fullTitle()]);

function runEveryTest(suite) {
  if (suite.bail) suite.bail(false);
  (suite.suites || []).forEach(runEveryTest);
}

module.exports = function Reporter(runner) {
  // A test that has passed may still fail, as when it calls `done` twice.
  const results = new Map();
  const failures = [];
  const began = now();
  let hasEnded = false;
  runEveryTest(runner.suite);

  runner.on('pass', (test) => results.has(test) || results.set(test, 'passed'));
  runner.on('pending', (test) => results.set(test, 'pending'));
  runner.on('fail', (test, error) => {
    results.set(test, 'failed');
    failures.push(`${titles(test).join(' ')}:\n     ${inspect(error)}`);
  });
  runner.on('end', () => {
    hasEnded = true;
    const count = (status) => [...results.values()].filter((it) => it === status).length;
    print(`\n  ${count('passed')} passing (${now() - began}ms)\n`);
    if (count('pending')) print(`  ${count('pending')} pending\n`);
    if (failures.length) print(`  ${failures.length} failing\n`);
    failures.forEach((failure, at) => print(`\n  ${at + 1}) ${failure}\n`));
  });
  process.on('exit', () => {
    const entry = (name, ancestorTitles, status) => ({
      name,
      assertionResults: [{ ancestorTitles, status }],
    });
    const testResults = [...results].map(([test, status]) =>
      entry(test.file || 'mocha', titles(test), status),
    );
    if (!hasEnded) testResults.push(entry('runner', ['finished'], 'failed'));
    writeFileSync(__filename.replace(/\.cjs$/, ''), JSON.stringify({ testResults }));
  });
};
