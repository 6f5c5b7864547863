// Puts one large picture above each scene's table of four, with a divider and a choice of method.
import { addDivider } from "./divider.js";

const make = (tag, parent, fields = {}) => parent.appendChild(Object.assign(document.createElement(tag), fields));

for (const scene of document.querySelectorAll(".scene")) {
  const table = scene.querySelector("table");
  const [before, ...results] = table.querySelectorAll("img");
  const [, ...methods] = table.querySelectorAll("th");

  const frame = make("div", scene, { className: "frame" });
  const after = make("img", frame);
  make("img", frame, { src: before.src, alt: before.alt, className: "before" });
  make("span", frame, { textContent: "before" });
  const label = make("span", frame, { className: "after" });
  addDivider(frame);

  const choices = make("div", scene, { className: "choices" });
  for (const [place, result] of results.entries()) {
    const method = methods[place].textContent;
    const button = make("button", choices, { textContent: method, className: "btn btn-outline-primary btn-sm" });
    button.onclick = () => {
      after.src = result.src;
      after.alt = result.alt;
      label.textContent = `after ${method}`;
      for (const each of choices.children) {
        each.classList.toggle("active", each === button);
        each.setAttribute("aria-pressed", each === button);
      }
    };
  }
  choices.firstChild.click();
  scene.append(table);
}
