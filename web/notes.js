// Shows on a node what its last run had to say, and offers the file that it wrote.

import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { addDisplay, after, makeRoom, widgetNamed } from "./hooks.js";

const NAME = "notes";
const LINE_HEIGHT = 16;
const LETTER_WIDTH = 7;
const MARGINS = 24;

function line(tag, text, color) {
  const element = Object.assign(document.createElement(tag), { textContent: text });
  Object.assign(element.style, { display: "block", color, overflowWrap: "anywhere" });
  return element;
}

function fileLink(filename, route) {
  const link = line("a", `Download ${filename}`, "#7ab8ff");
  return Object.assign(link, { href: api.apiURL(`${route}?${new URLSearchParams({ filename })}`), download: filename });
}

function show(node, box, lines) {
  box.replaceChildren(...lines);
  const widget = widgetNamed(node, NAME);
  if (widget && !lines.length) node.removeWidget(widget);
  if (!lines.length) return;
  const rowsOf = (element) => Math.ceil((element.textContent.length * LETTER_WIDTH) / (node.size[0] - MARGINS));
  const getMinHeight = () => MARGINS + LINE_HEIGHT * [...box.children].reduce((sum, child) => sum + rowsOf(child), 0);
  if (!widget) addDisplay(node, NAME, box, { getMinHeight });
  makeRoom(node);
}

export function showNotes(node) {
  const box = Object.assign(document.createElement("div"), { className: "ot-style-notes" });
  Object.assign(box.style, { font: `12px/${LINE_HEIGHT}px sans-serif`, overflowY: "auto" });
  // A node with nothing to say sends nothing, so an old note must go before the run.
  if (!node.constructor.nodeData.output_node) after(node, "onExecutionStart", () => show(node, box, []));
  after(node, "onExecuted", (output) => {
    const notes = output?.notes ?? [];
    const files = output?.route ? [fileLink(output.text[0], output.route[0])] : [];
    show(node, box, [...notes.map((note) => line("div", note, "#f0b040")), ...files]);
    if (node.collapsed || node.graph !== app.canvas.graph) {
      const toast = { severity: "warn", summary: node.title, life: 8000 };
      for (const detail of notes) app.extensionManager.toast.add({ ...toast, detail });
    }
  });
}
