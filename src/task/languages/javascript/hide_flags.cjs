// A jest reporter that reports nothing. jest may run the tests in its own process, where a test of
// a command-line parser would take wfbench's flags for its own.

module.exports = function Reporter() {
  const ours = /^--(json$|outputFile=|reporters=)/;
  process.argv = process.argv.filter((word) => !ours.test(word));
};
