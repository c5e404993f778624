// Compiled code, workers, the thread pool, a signal and a child, with output that never varies.
const { Worker } = require("worker_threads");
const { once } = require("events");
const { promisify } = require("util");

(async () => {
  let sum = 0;
  for (let n = 0; n < 1e6; n++) sum += [n, `${n}`][1].length;
  console.log(sum);
  const worker = new Worker("require('worker_threads').parentPort.postMessage(42)", { eval: true });
  console.log(await once(worker, "message"));
  console.log((await promisify(require("zlib").gzip)(Buffer.alloc(1e6))).length);
  const alive = setInterval(() => {}, 1000);
  const caught = once(process, "SIGUSR2");
  process.kill(process.pid, "SIGUSR2");
  console.log(await caught);
  clearInterval(alive);
  console.log(await promisify(require("child_process").exec)("echo child"));
})();
