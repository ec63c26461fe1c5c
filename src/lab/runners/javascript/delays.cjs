// @ts-check
// Node preloads this hook into every program. It holds back some answers of the file system, of DNS and of `fetch`, as
// a busy disk or network would, so that operations which overlap finish in another order.
const dns = require("node:dns");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
// Tests may replace these with fakes later.
const { setTimeout } = require("node:timers");
const { uptime } = process;
const { random } = Math;

const CHANCE = 0.3;
const LONGEST_MS = 100;
// A program is held back for at most this long, plus this share of the time that passes. So a sound test still meets
// its own time limit.
const ALLOWANCE_MS = 500;
const SHARE = 0.1;

let allowanceMs = ALLOWANCE_MS;
let lastTimeMs = 0;

/** Whether the project's own code is among the callers. A test runner or a package manager has no races to show. */
function isCalledByProject() {
  const frames = String(new Error().stack).split("\n").slice(1);
  return frames.some((frame) => /:\d+:\d+/.test(frame) && !/node_modules|[ (]node:|delays\.cjs/.test(frame));
}

/** How long to hold back the answer to the current call, in milliseconds. */
function chooseDelay() {
  const nowMs = uptime() * 1000;
  allowanceMs = Math.min(ALLOWANCE_MS, allowanceMs + (nowMs - lastTimeMs) * SHARE);
  lastTimeMs = nowMs;
  if (allowanceMs <= 0 || random() >= CHANCE || !isCalledByProject()) return 0;
  const delay = random() * LONGEST_MS;
  allowanceMs -= delay;
  return delay;
}

/**
 * Replaces a function that answers through a callback or a promise. A proxy keeps the function's other properties.
 * @param {any} owner
 * @param {string} name
 */
function delayAnswers(owner, name) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, args) {
      const delay = chooseDelay();
      if (delay === 0) return Reflect.apply(original, self, args);
      const callback = args[args.length - 1];
      if (typeof callback === "function") {
        /** @param {unknown[]} answer */
        const lateCallback = (...answer) => setTimeout(callback, delay, ...answer);
        return Reflect.apply(original, self, [...args.slice(0, -1), lateCallback]);
      }
      const answer = Reflect.apply(original, self, args);
      return answer instanceof Promise ? answer.finally(() => new Promise((done) => setTimeout(done, delay))) : answer;
    },
  });
}

if (process.env.ONLY_REPORT_NODE) {
  try {
    fs.writeFileSync(path.join(__dirname, "observations", "node"), '{"record": "uses", "runtime": "node"}\n');
  } catch {
    // A lost report must not make the project's tests fail.
  }
} else {
  // A function that has a synchronous twin answers exactly once, unlike `watch` or a stream.
  for (const name of Object.keys(fs).filter((name) => `${name}Sync` in fs)) {
    delayAnswers(fs, name);
    delayAnswers(fs.promises, name);
  }
  delayAnswers(dns, "lookup");
  delayAnswers(dns.promises, "lookup");
  delayAnswers(globalThis, "fetch");
  syncBuiltinESMExports();
}
