// The page that dehazes a visitor's photo. Work takes a while, so an answer is shown only if it is still wanted.
import { addDivider } from "./divider.js";
import { paint, readPhoto, Refusal, resultFile } from "./photo.js";
import { dehaze } from "./swift.js";

const part = (name) => document.getElementById(`try-${name}`);
const sizeInWords = ({ width, height }) => `${width} × ${height}`;

let chosen = null; // the newest file
let photo = null; // its pixels, once they are read
let refreshing = false;
let saving = false;

function say(message, state) {
  part("status").textContent = message;
  part("page").dataset.state = state;
}

function complain(file, error) {
  if (error instanceof Refusal) {
    say(`${file.name} ${error.message}`, "failed");
  } else {
    say(`Swift could not run. Check your connection and try again, or try a smaller photo. (${error.message})`, "failed");
  }
}

function show({ pixels, level }, strength) {
  paint(part("before"), photo.preview);
  paint(part("after"), pixels);
  part("frame").style.setProperty("--aspect", pixels.width / pixels.height);
  part("label").textContent = `after, strength ${strength.toFixed(1)}`;
  part("level").textContent = level.toFixed(2);
  let about = `${photo.file.name}, ${sizeInWords(photo.size)}.`;
  if (photo.full.width * photo.full.height < photo.size.width * photo.size.height) {
    about += ` That is more than this page works on, so the download is reduced to ${sizeInWords(photo.full)}.`;
  }
  say(`${about} The download has no tags.`, "done");
  if (part("result").hidden) {
    part("result").hidden = false;
    part("status").scrollIntoView({ block: "nearest" });
  }
}

/** Bring the preview up to date. What was asked for in the meantime is done next, and what lay between is skipped. */
async function refresh() {
  if (!photo) return;
  say(`Working on ${photo.file.name}…`, "working");
  if (refreshing) return;
  const subject = photo;
  const strength = part("strength").valueAsNumber;
  refreshing = true;
  const answer = await dehaze(subject.preview, strength).catch((error) => ({ error }));
  refreshing = false;
  if (subject !== photo || strength !== part("strength").valueAsNumber) {
    refresh();
  } else if (answer.error) {
    part("result").hidden = true;
    complain(subject.file, answer.error);
  } else {
    show(answer, strength);
  }
}

/** Start on a file. `bring` gets it, which for the sample takes a while. */
async function choose(name, bring) {
  const choice = { name };
  chosen = choice;
  photo = null;
  part("result").hidden = true;
  say(`Reading ${name}…`, "working");
  try {
    const read = await readPhoto(await bring());
    if (chosen !== choice) return;
    photo = read;
    refresh();
  } catch (error) {
    if (chosen === choice) complain(choice, error);
  }
}

function chooseFirst([file]) {
  if (file) choose(file.name, () => file);
}

function chooseSample() {
  const name = "mountain.jpg";
  choose(name, async () => {
    const response = await fetch(`gallery/${name}`);
    return new File([await response.blob()], name);
  });
}

/** Save the photo at the strength that it has now, whatever the visitor goes on to do. */
async function download() {
  if (saving) return;
  const { file, full } = photo;
  const button = part("download");
  const label = button.textContent;
  saving = true;
  button.textContent = "Preparing…";
  try {
    const { pixels } = await dehaze(full, part("strength").valueAsNumber);
    const result = await resultFile(pixels, file);
    const link = part("saved");
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(result);
    link.download = result.name;
    link.click();
  } catch (error) {
    complain(file, error);
  }
  saving = false;
  button.textContent = label;
}

function showStrength() {
  part("strength-value").textContent = part("strength").valueAsNumber.toFixed(1);
}

part("choose").onclick = () => part("file").click();
part("file").onchange = ({ target }) => {
  chooseFirst(target.files);
  target.value = ""; // so that the same file can be chosen again
};
part("sample").onclick = chooseSample;
part("download").onclick = download;
part("strength").oninput = () => {
  showStrength();
  refresh();
};
// Anywhere on the page, since a drop that misses would make the browser leave the page for the file.
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  chooseFirst(event.dataTransfer.files);
};

addDivider(part("frame"));
showStrength();
document.getElementById("needs-the-site").remove();
part("page").hidden = false;
