// The little that the pack's nodes need in the editor beyond their schemas.

import { app } from "../../scripts/app.js";
import { keepControlsLive } from "./controls.js";
import { keepGrownInputsInPlace } from "./growing.js";
import { showNotes } from "./notes.js";
import { showSample } from "./samples.js";

app.registerExtension({
  name: "ot-style",
  nodeCreated(node) {
    if (!node.constructor.nodeData?.category.startsWith("OT Style")) return;
    keepGrownInputsInPlace(node);
    keepControlsLive(node);
    showNotes(node);
    if (node.comfyClass === "OTSample") showSample(node);
  },
});
