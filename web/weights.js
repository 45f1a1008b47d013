// A weight widget for every connected input. The schema has the first four, and the others are made here.

import { grownInputs, numberOf, wiredInputs } from "./growing.js";
import { after, makeRoom, widgetNamed } from "./hooks.js";

const IN_SCHEMA = 4;

/** Its value is saved among the node's properties, so the schema's widgets keep their positions in the file. */
function addWeight(node, number) {
  const name = `weight_${number}`;
  const before = widgetNamed(node, `weight_${number - 1}`);
  const widget = node.addWidget("number", name, 1, () => {}, { ...before.options });
  widget.serialize = false;
  widget.value = node.properties[name] ?? 1;
  node.widgets.splice(node.widgets.indexOf(before) + 1, 0, node.widgets.pop());
  makeRoom(node);
}

const addedWeights = (node) => node.widgets.filter(({ name }) => Number(name.match(/^weight_(\d+)$/)?.[1]) > IN_SCHEMA);

export function growWeights(node) {
  const last = Math.max(IN_SCHEMA, ...wiredInputs(node).map(numberOf));
  for (let number = IN_SCHEMA + 1; number <= last; number++) {
    if (!widgetNamed(node, `weight_${number}`)) addWeight(node, number);
  }
  for (const widget of addedWeights(node).slice(last - IN_SCHEMA)) {
    node.properties[widget.name] = widget.value;
    node.removeWidget(widget);
  }
}

export function saveAddedWeights(node) {
  after(node, "onSerialize", (saved) => {
    for (const widget of addedWeights(node)) saved.properties[widget.name] = widget.value;
    // The host leaves a hole for each unsaved widget, but does not expect one when it reads the values back.
    saved.widgets_values = saved.widgets_values.flat(0);
  });
}

/** A wire that is dragged to another input takes its weight along. */
export function moveWeightsWithWires(node) {
  let lifted;
  after(node, "onConnectionsChange", (side, slot, isConnected, link) => {
    const input = node.inputs[slot];
    if (side !== LiteGraph.INPUT || !link || !grownInputs(node).includes(input)) return;
    const source = `${link.origin_id}:${link.origin_slot}`;
    const weight = widgetNamed(node, `weight_${numberOf(input)}`);
    if (!isConnected) {
      lifted ??= { source, value: weight?.value };
      queueMicrotask(() => (lifted = undefined));
    } else if (lifted?.source === source) {
      growWeights(node);
      widgetNamed(node, `weight_${numberOf(input)}`).value = lifted.value;
    }
  });
}
