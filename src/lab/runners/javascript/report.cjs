// @ts-check
// Node loads this before every program. jest and vitest have no variable that asks for a report,
// so the flags for one are added to their arguments here. The report lands in the runner's folder, beside this file.
const path = require("node:path");

/**
 * @param {string} program
 * @returns {string[]}
 */
function reportFlags(program) {
  /** @param {string} runner */
  const report = (runner) => path.join(__dirname, runner, `${process.pid}`);
  if (/^jest(\.c?js)?$/.test(program)) return ["--json", `--outputFile=${report("jest")}.json`];
  if (/^vitest(\.m?js)?$/.test(program)) return ["--reporter=default", "--reporter=junit", `--outputFile.junit=${report("vitest")}.xml`];
  return [];
}

const hasOwnReport = process.argv.some((argument) => argument.startsWith("--outputFile"));
const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
if (!hasOwnReport) process.argv.splice(end, 0, ...reportFlags(path.basename(process.argv[1] ?? "")));
