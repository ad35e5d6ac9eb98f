// Measures graphile-worker by the method of ../../method.rs. `batch` is the size of its local queue (0 for none),
// `concurrency` how many jobs it runs at once, and `pool` its connections.
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [BULK_JOBS, SUBMITTERS, PING, PAUSE_MS] = [1000, 64, -1, 5];
const [connectionString, ...words] = process.argv.slice(2);
const settings = { jobs: 100000, seconds: 1, batch: 500, concurrency: 24, pool: 10 };
for (const [name, number] of words.filter((word) => word.includes("=")).map((word) => word.split("="))) {
  settings[name] = Number(number);
}

const logger = new Logger(() => () => {});
const utils = await makeWorkerUtils({ connectionString, logger, maxPoolSize: settings.pool });
await utils.migrate();
const sql = (text) => utils.withPgClient((client) => client.query(text));
const submit = (number) => utils.addJob("noop", { number });
const perSecond = (count, since) => Math.round((count * 1000) / (performance.now() - since));
const lasts = (since) => performance.now() - since < settings.seconds * 1000;

let handled = 0;
let onPing;
function startWorker() {
  const noop = ({ number }) => void (number === PING ? onPing(performance.now()) : handled++);
  const batching = { localQueue: { size: settings.batch }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  const worker = { concurrentJobs: settings.concurrency, maxPoolSize: 25, ...(settings.batch ? batching : {}) };
  return run({ connectionString, logger, taskList: { noop }, preset: { worker } });
}

async function submitFrom(submitters) {
  const started = performance.now();
  let submitted = 0;
  const submitter = async () => {
    while (lasts(started)) await submit(submitted++);
  };
  await Promise.all(Array.from({ length: submitters }, submitter));
  return perSecond(submitted, started);
}

async function bulk() {
  const started = performance.now();
  for (let first = 0; first < settings.jobs; first += BULK_JOBS) {
    const job = (_, offset) => ({ identifier: "noop", payload: { number: first + offset } });
    await utils.addJobs(Array.from({ length: Math.min(BULK_JOBS, settings.jobs - first) }, job));
  }
  return perSecond(settings.jobs, started);
}

async function drain() {
  await sql("ANALYZE graphile_worker._private_jobs");
  const started = performance.now();
  const worker = await startWorker();
  const hasJobs = async () => (await sql("SELECT 1 FROM graphile_worker._private_jobs LIMIT 1")).rowCount > 0;
  while (handled < settings.jobs || (await hasJobs())) await sleep(PAUSE_MS);
  const rate = perSecond(settings.jobs, started);
  await worker.stop();
  return rate;
}

async function latency() {
  const worker = await startWorker();
  const waits = [];
  for (const started = performance.now(); waits.length === 0 || lasts(started); ) {
    await sleep(PAUSE_MS);
    const ping = new Promise((resolve) => (onPing = resolve));
    const sent = performance.now();
    await submit(PING);
    waits.push((await ping) - sent);
  }
  await worker.stop();
  return waits.sort((one, other) => one - other)[waits.length >> 1];
}

const measures = { single: () => submitFrom(1), concurrent: () => submitFrom(SUBMITTERS), bulk, drain, latency };
const figures = {};
for (const name of words.filter((word) => !word.includes("="))) figures[name] = await measures[name]();
console.log(JSON.stringify(figures));
process.exit(0);
