// Runs Swift's exported ONNX file off the page's thread, so that the page stays responsive.
import * as ort from "./vendor/ort.wasm.bundle.min.mjs";

ort.env.wasm.numThreads = 1; // more need headers that a plain file server does not send
const loading = ort.InferenceSession.create(new URL("swift.onnx", import.meta.url).href);

/** Copy red, green and blue between two arrays whose pixels take 3 or 4 bytes. */
function copyColours(from, fromStep, to, toStep) {
  for (let source = 0, target = 0; source < from.length; source += fromStep, target += toStep) {
    to[target] = from[source];
    to[target + 1] = from[source + 1];
    to[target + 2] = from[source + 2];
  }
}

/** Give what is fully transparent the darkest visible colour, as the library does, so that it is not taken for scene. */
function fillHidden(rgb, rgba) {
  const count = rgba.length / 4;
  const isHidden = (pixel) => rgba[4 * pixel + 3] === 0;
  let darkest = [0, 0, 0];
  let least = Infinity;
  for (let pixel = 0; pixel < count; pixel++) {
    const brightness = Math.max(rgb[3 * pixel], rgb[3 * pixel + 1], rgb[3 * pixel + 2]);
    if (brightness < least && !isHidden(pixel)) {
      least = brightness;
      darkest = rgb.slice(3 * pixel, 3 * pixel + 3);
    }
  }
  for (let pixel = 0; pixel < count; pixel++) {
    if (isHidden(pixel)) rgb.set(darkest, 3 * pixel);
  }
}

/** Dehaze an ImageData in place, which leaves its alpha as it was. */
async function dehaze(pixels, strength) {
  const session = await loading;
  const rgb = new Uint8Array(pixels.width * pixels.height * 3);
  copyColours(pixels.data, 4, rgb, 3);
  fillHidden(rgb, pixels.data);
  const { dehazed, level } = await session.run({
    image: new ort.Tensor("uint8", rgb, [1, pixels.height, pixels.width, 3]),
    strength: new ort.Tensor("float32", [strength]),
  });
  copyColours(dehazed.data, 3, pixels.data, 4);
  return { pixels, level: level.data[0] };
}

onmessage = async ({ data: { pixels, strength } }) => {
  try {
    postMessage(await dehaze(pixels, strength), [pixels.data.buffer]);
  } catch (error) {
    postMessage({ failure: String(error) });
  }
};
