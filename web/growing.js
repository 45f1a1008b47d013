// Growing inputs, such as style_1, style_2 and so on, keep their numbers and their places.
//
// The host closes the gap that a deleted wire leaves, which would pair the later inputs with other weights, key frames
// or maps. It also restores pasted wires by position, after it has moved the grown inputs behind all others.

import { after } from "./hooks.js";

const groupOf = (input) => input.name.match(/^(\w+)\.\w+_\d+$/)?.[1];

export const numberOf = (input) => Number(input.name.match(/\d+$/)[0]);

export const grownInputs = (node) => node.inputs.filter(groupOf);

export const wiredInputs = (node) => grownInputs(node).filter((input) => input.link != null);

/** Puts the group together and in order, where its first input is. */
function regroup(node) {
  const grown = grownInputs(node).sort((a, b) => numberOf(a) - numberOf(b));
  const others = node.inputs.filter((input) => !groupOf(input));
  const place = node.inputs.findIndex(groupOf);
  node.inputs.splice(0, node.inputs.length, ...others.slice(0, place), ...grown, ...others.slice(place));
  node.inputs.forEach((input, slot) => {
    const link = node.graph?.links.get(input.link);
    if (link && String(link.target_id) === String(node.id)) link.target_slot = slot;
  });
}

/** Leaves one empty input at the end. */
function trim(node) {
  const grown = grownInputs(node);
  const spare = grown.findLastIndex((input) => input.link != null) + 1;
  for (const input of grown.slice(spare + 1)) node.removeInput(node.inputs.indexOf(input));
}

export function keepGrownInputsInPlace(node) {
  if (!grownInputs(node).length) return;
  const hostsHandler = node.onConnectionsChange;
  node.onConnectionsChange = function (side, slot, isConnected, ...rest) {
    const input = side === LiteGraph.INPUT && node.inputs[slot];
    if (isConnected || !input || !groupOf(input)) return hostsHandler.call(this, side, slot, isConnected, ...rest);
    // A wire that is being replaced or moved is connected again before this runs.
    queueMicrotask(() => trim(node));
  };
  after(node, "onConfigure", () => regroup(node));
}
