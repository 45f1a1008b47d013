// Edits a graph as a user's gestures do. The tests call these as `editor.add(...)`.

window.editor = {
  node: (title) => app.graph.findNodeByTitle(title),

  widget: (title, name) => editor.node(title).widgets.find((widget) => widget.name === name),

  async settle() {
    for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
  },

  async add(type, title, values = {}) {
    const node = LiteGraph.createNode(type);
    Object.assign(node, { title, pos: [300 + 30 * app.graph._nodes.length, 200] });
    app.graph.add(node);
    await editor.set(title, values);
  },

  async set(title, values) {
    for (const [name, value] of Object.entries(values)) {
      editor.widget(title, name).setValue(value, { node: editor.node(title), canvas: app.canvas });
    }
    await editor.settle();
  },

  async wire(from, to, input, output = 0) {
    const target = editor.node(to);
    const slot = target.inputs.findIndex(({ name }) => name.split(".").at(-1) === input);
    if (!editor.node(from).connect(output, target, slot)) throw Error(`${from} does not go to ${input}`);
    await editor.settle();
  },

  async drag(title, from, to) {
    const node = editor.node(title);
    const [old, wanted] = [from, to].map((end) => node.inputs.find(({ name }) => name.endsWith(`.${end}`)));
    const connector = app.canvas.linkConnector;
    connector.moveInputLink(app.graph, old);
    connector._dropOnInput(node, wanted);
    connector.reset();
    await editor.settle();
  },

  select: (titles) => app.canvas.selectItems(titles?.map(editor.node)),

  /** Each node's inputs as the server would get them, with wires under their source's title. */
  async prompt() {
    await editor.settle();
    const { output } = await app.graphToPrompt();
    const named = ([name, x]) => [name.split(".").at(-1), Array.isArray(x) ? output[x[0]]._meta.title : x];
    const inputsOf = (node) => Object.fromEntries(Object.entries(node.inputs).map(named));
    return Object.fromEntries(Object.values(output).map((node) => [node._meta.title, inputsOf(node)]));
  },

  idle: (title) => editor.node(title).widgets.filter((widget) => widget.disabled).map((widget) => widget.name),

  async reload() {
    await app.loadGraphData(JSON.parse(JSON.stringify(app.graph.serialize())));
    await editor.settle();
  },

  /** The node library pastes a blueprint's nodes in this way. */
  async addBlueprint(name, title) {
    const listed = await (await app.api.fetchApi("/global_subgraphs")).json();
    const id = Object.keys(listed).find((key) => listed[key].name === name);
    const { nodes, definitions } = JSON.parse((await (await app.api.fetchApi(`/global_subgraphs/${id}`)).json()).data);
    const { created } = app.canvas._deserializeItems({ nodes, subgraphs: definitions.subgraphs }, { position: [0, 0] });
    created[0].title = title;
    await editor.settle();
  },
};
