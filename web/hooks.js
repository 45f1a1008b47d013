// Helpers that the other scripts share.

/** Calls `extra` after one of an object's callbacks, with the same arguments. */
export function after(object, name, extra) {
  const original = object[name];
  object[name] = function (...args) {
    const result = original?.apply(this, args);
    extra(...args);
    return result;
  };
}

export const widgetNamed = (node, name) => node.widgets?.find((widget) => widget.name === name);

export const isWired = (node, name) => node.inputs.some((input) => input.name === name && input.link != null);

/** A widget that only shows something: it is neither saved nor sent with the prompt. */
export function addDisplay(node, name, element, options) {
  const widget = node.addDOMWidget(name, name, element, { serialize: false, hideOnZoom: false, ...options });
  widget.serialize = false;
  return widget;
}

/** Makes the node tall enough for what it now holds. */
export function makeRoom(node) {
  node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
  node.setDirtyCanvas(true, true);
}
