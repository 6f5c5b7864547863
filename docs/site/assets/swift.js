// The page's side of the worker: one picture at a time, in the order asked.
let worker = null;
let queue = Promise.resolve();

function ask(pixels, strength) {
  worker ??= new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  return new Promise((resolve, reject) => {
    function fail(reason) {
      worker.terminate(); // the next picture starts a fresh one
      worker = null;
      reject(new Error(reason));
    }
    worker.onmessage = ({ data }) => (data.failure ? fail(data.failure) : resolve(data));
    worker.onerror = (event) => fail(event.message ?? "its script did not load");
    worker.postMessage({ pixels, strength });
  });
}

/** Resolves to `{pixels, level}`: the dehazed copy of an ImageData, and its haze level. */
export function dehaze(pixels, strength) {
  const answer = queue.then(() => ask(pixels, strength));
  queue = answer.catch(() => {}); // the caller hears of a failure, and the next picture need not
  return answer;
}
