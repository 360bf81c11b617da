"use strict";
const { once } = require("events");
const { Worker, isMainThread, parentPort } = require("worker_threads");
const zlib = require("zlib");

// V8 turns a WebAssembly load that is out of bounds into an exception through SIGSEGV.
function loadOutOfBounds() {
  const module = [
    [0, 97, 115, 109, 1, 0, 0, 0], // The header.
    [1, 5, 1, 96, 0, 1, 127], // One type: () -> i32.
    [3, 2, 1, 0], // One function of that type.
    [5, 3, 1, 0, 1], // One page of memory.
    [7, 5, 1, 1, 102, 0, 0], // The function is exported as f.
    [10, 11, 1, 9, 0, 65, 128, 128, 8, 40, 2, 0, 11], // It loads from the third page.
  ];
  try {
    new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(module.flat()))).exports.f();
  } catch (error) {
    return error.name;
  }
}

async function main() {
  // A worker allocates each buffer, and this thread frees it.
  const messages = await Promise.all([0, 1].map(() => once(new Worker(__filename), "message")));
  const records = messages.flatMap(([packed]) => JSON.parse(zlib.gunzipSync(packed)));
  console.log(`${records.reduce((sum, record) => sum + record.number, 0)} ${loadOutOfBounds()}`);
  process.stdin.resume();
}

if (isMainThread) {
  main();
} else {
  const records = Array.from({ length: 20000 }, (_, number) => ({
    number,
    text: Buffer.alloc(1 + (number % 200), "x").toString("base64"),
  }));
  parentPort.postMessage(zlib.gzipSync(JSON.stringify(records)));
}
