// Sample Image shows its picture.

import { api } from "../../scripts/api.js";
import { addDisplay, after, widgetNamed } from "./hooks.js";

const NEW_SIZE = [280, 260];

export function showSample(node) {
  const picture = Object.assign(document.createElement("img"), { className: "ot-style-sample", draggable: false });
  Object.assign(picture.style, { width: "100%", height: "100%", objectFit: "contain", pointerEvents: "none" });
  const name = widgetNamed(node, "name");
  const load = () => (picture.src = api.apiURL(`/ot_style/sample?${new URLSearchParams({ filename: name.value })}`));
  // It takes what room there is, so a graph that was saved with small nodes keeps its layout.
  addDisplay(node, "picture", picture, { getMinHeight: () => 0 });
  node.setSize(NEW_SIZE);
  after(name, "callback", load);
  after(node, "onConfigure", load);
  load();
}
