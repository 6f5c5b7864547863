// The line between before and after. A range input holds its place, which gives it a keyboard and a spoken name.
const INTENT = 8; // the pixels that a finger must move sideways before it counts as dragging, not scrolling

/** Add the divider to a `.frame`. It uncovers the frame's `.before`. */
export function addDivider(frame) {
  const slider = Object.assign(document.createElement("input"), { type: "range", value: 50 });
  slider.setAttribute("aria-label", "Where before meets after");
  const line = Object.assign(document.createElement("div"), { className: "divider" });
  frame.append(slider, line);

  const show = () => frame.style.setProperty("--split", `${slider.value}%`);
  function moveTo(event) {
    const { left, width } = frame.getBoundingClientRect();
    slider.value = (100 * (event.clientX - left)) / width;
    show();
  }

  let pressed = null;
  let dragging = false;
  slider.oninput = show;
  frame.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pressed = event;
    dragging = event.pointerType === "mouse";
    frame.setPointerCapture(event.pointerId);
  };
  frame.onpointermove = (event) => {
    if (!pressed) return;
    const sideways = Math.abs(event.clientX - pressed.clientX);
    const upOrDown = Math.abs(event.clientY - pressed.clientY);
    dragging ||= sideways > Math.max(INTENT, upOrDown);
    if (dragging) moveTo(event);
  };
  frame.onpointerup = (event) => {
    if (pressed) moveTo(event);
    pressed = null;
  };
  frame.onpointercancel = () => {
    pressed = null; // the browser has taken the touch for scrolling
  };
}
