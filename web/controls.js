// Greys out each widget that, as the node is wired and set, would change nothing.

import { numberOf, wiredInputs } from "./growing.js";
import { after, isWired, widgetNamed } from "./hooks.js";
import { growWeights, moveWeightsWithWires, saveAddedWeights } from "./weights.js";

const BY_SCALES = ["seed", "variation", "keep_tones", "match", "marks"];
const STROKES = [...BY_SCALES, "brush_size", "refine", "top_level", "order", "wrap"];

function idleWidgets(node) {
  // The value on a wire is not known until the graph runs.
  const holds = (name, test) => widgetNamed(node, name) && !isWired(node, name) && test(widgetNamed(node, name).value);
  const idle = [];
  if (holds("source_stats", (value) => value !== "target_frame")) idle.push("target_index");
  if (holds("rule", (value) => value !== "soft")) idle.push("softness");
  if (widgetNamed(node, "edge_width")) {
    idle.push(...(isWired(node, "mask") ? ["t", "frames"] : ["edge_width"]));
    if (holds("frames", (value) => value > 1)) idle.push("t");
  }
  if (node.comfyClass === "OTCoarseToFine") {
    const content = node.graph?.links.get(node.inputs[0].link);
    const isLatent = content?.type === "LATENT";
    const isBundled = !isLatent && !isWired(node, "codec");
    if (!isBundled || holds("order", (value) => value !== "single_pass")) idle.push(...BY_SCALES);
    if (isBundled && holds("photographic", Boolean)) idle.push(...STROKES);
  }
  if (node.comfyClass === "OTLevelStrengths" && node.graph) {
    const painters = node.getOutputNodes(0) ?? [];
    const startsLower = (painter) => !isWired(painter, "top_level") && widgetNamed(painter, "top_level")?.value < 5;
    if (painters.length && painters.every(startsLower)) idle.push("level_5");
  }
  return idle;
}

function refresh(node) {
  if (widgetNamed(node, "weight_1")) growWeights(node);
  const idle = idleWidgets(node);
  const weighed = isWired(node, "weights") ? [] : wiredInputs(node);
  const liveWeights = weighed.map((input) => `weight_${numberOf(input)}`);
  // The host lets a seed's control follow its seed.
  const followers = node.widgets.flatMap((widget) => widget.linkedWidgets ?? []);
  for (const widget of node.widgets.filter((widget) => !followers.includes(widget))) {
    const isWeight = /^weight_\d+$/.test(widget.name);
    widget.disabled = isWeight ? !liveWeights.includes(widget.name) : idle.includes(widget.name);
  }
  node.setDirtyCanvas(true, true);
  const levels = node.graph && node.getInputNode(node.findInputSlot("level_strengths"));
  if (levels?.comfyClass === "OTLevelStrengths") refresh(levels);
}

export function keepControlsLive(node) {
  if (!node.widgets?.length) return;
  if (widgetNamed(node, "weight_1")) {
    saveAddedWeights(node);
    moveWeightsWithWires(node);
  }
  // While a node is being loaded or rewired, its inputs and values are not yet whole.
  const refreshSoon = () => queueMicrotask(() => refresh(node));
  for (const event of ["onAdded", "onConfigure", "onConnectionsChange"]) after(node, event, refreshSoon);
  for (const widget of node.widgets) after(widget, "callback", refreshSoon);
}
