// @ts-check
// Node loads this before every program. jest and vitest have no variable that asks for a report,
// so the flags for one are added to their arguments here. The report lands beside this file.
const path = require("node:path");

/**
 * @param {string} program
 * @returns {string[]}
 */
function reportFlags(program) {
  const report = path.join(__dirname, `${process.pid}`);
  if (/^jest(\.c?js)?$/.test(program)) return ["--json", `--outputFile=${report}.json`];
  if (/^vitest(\.m?js)?$/.test(program)) return ["--reporter=default", "--reporter=junit", `--outputFile.junit=${report}.xml`];
  return [];
}

const hasOwnReport = process.argv.some((argument) => argument.startsWith("--outputFile"));
const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
if (!hasOwnReport) process.argv.splice(end, 0, ...reportFlags(path.basename(process.argv[1] ?? "")));
