// Reading and writing photos with the browser's own codecs. They turn a photo upright and convert it to sRGB.
const MOST_PIXELS = 2 ** 28; // the library's limit too; decoded, that is a gigabyte
const PREVIEW_PIXELS = 1600 * 1200; // enough for the page, and quick enough to follow the strength
// The browser needs about 150 MB a megapixel. A computer has that for a camera's usual photo; a phone may close the tab.
const DOWNLOAD_PIXELS = matchMedia("(pointer: coarse)").matches ? 2560 * 1920 : 4096 * 3072;
const LONGEST_SIDE = 16384; // every browser's canvas can have this side
const JPEG_QUALITY = 0.95;

/** A file that cannot be used. The message is for the visitor, and follows the file's name. */
export class Refusal extends Error {}

function unreadable(file) {
  const format = /\.(hei[cf]|tiff?)$/i.exec(file.name)?.[1].toUpperCase();
  if (format) {
    return new Refusal(`is ${format}, which this browser could not read. Save it as JPEG, or use the installed program.`);
  }
  return new Refusal("is not a picture that this browser can read. Choose a JPEG, PNG, WebP or AVIF photo.");
}

/** The upright width and height. An image element reads them without decoding the pixels. */
function sizeOf(file) {
  const image = new Image();
  return new Promise((resolve, reject) => {
    image.onload = () => resolve({ width: image.naturalWidth, height: image.naturalHeight });
    image.onerror = () => reject(unreadable(file));
    image.src = URL.createObjectURL(file);
  }).finally(() => URL.revokeObjectURL(image.src));
}

/** A bitmap's pixels, reduced if there are more than `mostPixels`. */
function pixelsOf(bitmap, mostPixels) {
  const { width, height } = bitmap;
  const scale = Math.min(1, Math.sqrt(mostPixels / (width * height)), LONGEST_SIDE / Math.max(width, height));
  const canvas = document.createElement("canvas");
  canvas.width = Math.max(1, Math.floor(width * scale));
  canvas.height = Math.max(1, Math.floor(height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

/** A file as a photo: its `size`, and its pixels for the `preview` and, as `full`, for the download. */
export async function readPhoto(file) {
  const size = await sizeOf(file);
  if (size.width * size.height > MOST_PIXELS) {
    const limit = Math.floor(MOST_PIXELS / 1e6);
    throw new Refusal(`is ${size.width} × ${size.height}, which is over the limit of ${limit} megapixels.`);
  }
  const bitmap = await createImageBitmap(file).catch(() => {
    throw unreadable(file);
  });
  try {
    return { file, size, preview: pixelsOf(bitmap, PREVIEW_PIXELS), full: pixelsOf(bitmap, DOWNLOAD_PIXELS) };
  } finally {
    bitmap.close();
  }
}

export function paint(canvas, pixels) {
  canvas.width = pixels.width;
  canvas.height = pixels.height;
  canvas.getContext("2d").putImageData(pixels, 0, 0);
}

function isOpaque({ data }) {
  for (let alpha = 3; alpha < data.length; alpha += 4) {
    if (data[alpha] < 255) return false;
  }
  return true;
}

/** The result for `original` as a file: PNG for a PNG and for transparency, and otherwise JPEG. */
export async function resultFile(pixels, original) {
  const asPng = /\.png$/i.test(original.name) || !isOpaque(pixels);
  const [type, suffix] = asPng ? ["image/png", "png"] : ["image/jpeg", "jpg"];
  const canvas = document.createElement("canvas");
  paint(canvas, pixels);
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, type, JPEG_QUALITY));
  if (!blob) throw new Error("the browser could not encode the result");
  const stem = original.name.replace(/\.[^.]*$/, "");
  return new File([blob], `${stem}-dehazed.${suffix}`, { type });
}
